//! The tables that the Arrow benchmark shuffles. The first column of each is its key.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int64Type;
use arrow_array::*;
use fastrand::Rng;

use crate::Outcome;
use crate::table::{Column, Table};

pub type Maker = fn(&Table, Range<usize>) -> Outcome<RecordBatch>;

pub fn lineitem(table: &Table, rows: Range<usize>) -> Outcome<RecordBatch> {
    let columns = table.columns.iter().enumerate().map(|(i, column)| {
        let rows = rows.clone();
        let array: ArrayRef = match column {
            Column::Long(values) => Arc::new(Int64Array::from(values[rows].to_vec())),
            Column::Int(values) => Arc::new(Int32Array::from(values[rows].to_vec())),
            Column::Date(values) => Arc::new(Date32Array::from(values[rows].to_vec())),
            Column::Text(values) => Arc::new(StringArray::from_iter_values(&values[rows])),
            Column::Decimal(values) => {
                let wide =
                    Decimal128Array::from_iter_values(values[rows].iter().map(|&v| v.into()));
                Arc::new(wide.with_precision_and_scale(15, 2)?)
            }
        };
        Ok((format!("c{i}"), array))
    });
    Ok(RecordBatch::try_from_iter(columns.collect::<Outcome<Vec<_>>>()?)?)
}

/// Seeded keys in no order, and then `columns`.
fn keyed(
    rows: Range<usize>,
    columns: impl FnOnce(&mut Rng) -> Vec<ArrayRef>,
) -> Outcome<RecordBatch> {
    let mut random = Rng::with_seed(rows.start as u64);
    let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.map(|_| random.i64(..))));
    let all = [keys].into_iter().chain(columns(&mut random)).enumerate();
    Ok(RecordBatch::try_from_iter_with_nullable(all.map(|(i, it)| (format!("c{i}"), it, true)))?)
}

fn comments(table: &Table) -> &[String] {
    let Column::Text(comments) = &table.columns[15] else { unreachable!("lineitem ends in text") };
    comments
}

/// Prose, URLs, UUIDs, and one of a thousand names.
pub fn strings(table: &Table, rows: Range<usize>) -> Outcome<RecordBatch> {
    let text = comments(table);
    keyed(rows.clone(), |random| {
        let mut column = |value: &dyn Fn(&mut Rng, usize) -> String| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(rows.clone().map(|row| value(random, row))))
        };
        vec![
            column(&|_, row| text[row].repeat(1 + row % 2) + &text[row / 2]),
            column(&|it, _| {
                format!("https://example.com/shop/{}/item?id={}", it.u8(..), it.u32(..))
            }),
            column(&|it, _| format!("{:032x}", it.u128(..))),
            column(&|it, _| text[it.usize(..1000)].clone()),
        ]
    })
}

/// Twelve columns, in which nine values of ten are null.
pub fn sparse(table: &Table, rows: Range<usize>) -> Outcome<RecordBatch> {
    let text = comments(table);
    keyed(rows.clone(), |random| {
        let column = |number| -> ArrayRef {
            let kept =
                rows.clone().map(|_| (random.u8(..10) == 0).then(|| random.usize(..100_000)));
            match number % 3 {
                0 => Arc::new(Int64Array::from_iter(kept.map(|it| Some(it? as i64)))),
                1 => Arc::new(Float64Array::from_iter(kept.map(|it| Some(it? as f64 / 100.0)))),
                _ => Arc::new(StringArray::from_iter(kept.map(|it| Some(&text[it? % text.len()])))),
            }
        };
        (0..12).map(column).collect()
    })
}

/// A list of numbers, a struct of lineitem's columns, and a map.
pub fn nested(table: &Table, rows: Range<usize>) -> Outcome<RecordBatch> {
    let inner = StructArray::from(lineitem(table, rows.clone())?.project(&[1, 5, 10, 14])?);
    keyed(rows.clone(), |random| {
        let lists = rows.clone().map(|_| {
            let items: Vec<_> =
                (0..random.u8(..10)).map(|_| Some(random.i64(0..1 << 20))).collect();
            (random.u8(..20) > 0).then_some(items)
        });
        let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(lists);
        let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        for _ in rows.clone() {
            for key in ["colour", "size", "weight", "rating"].iter().take(random.usize(..5)) {
                maps.keys().append_value(key);
                maps.values().append_value(random.i32(0..500));
            }
            maps.append(true).expect("each key has a value");
        }
        vec![Arc::new(lists), Arc::new(inner), Arc::new(maps.finish())]
    })
}

/// Nothing in it compresses.
pub fn random(_: &Table, rows: Range<usize>) -> Outcome<RecordBatch> {
    keyed(rows.clone(), |random| {
        let mut numbers = || -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(rows.clone().map(|_| random.i64(..))))
        };
        let mut columns: Vec<_> = (0..7).map(|_| numbers()).collect();
        let bytes =
            rows.clone().map(|_| (0..random.u8(32..96)).map(|_| random.u8(..)).collect::<Vec<_>>());
        columns.push(Arc::new(BinaryArray::from_iter_values(bytes)));
        columns
    })
}
