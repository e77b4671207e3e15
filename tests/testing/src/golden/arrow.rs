//! An output of Arrow batches.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_schema::{DataType, Field, UnionFields};
use dovetail::{Tracker, WriterOptions};

use super::{NONCE, keep};
use crate::job::{block_on, client_on};

pub fn batch() -> RecordBatch {
    let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
    let columns: [(_, ArrayRef); 3] = [
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("view", Arc::new(StringViewArray::from(vec!["", "short", "too long to be inline"]))),
        ("dictionary", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Has a column for each form of each stream, and for each shape of type.
pub fn in_every_form() -> RecordBatch {
    let rows = || 0..600_i64;
    let noise = |row: i64| xxhash_rust::xxh3::xxh3_64(&row.to_le_bytes()).cast_signed();
    let numbers = |value: &dyn Fn(i64) -> i64| Int64Array::from_iter_values(rows().map(value));
    let texts = |text: &dyn Fn(i64) -> String| StringArray::from_iter_values(rows().map(text));
    let sparse = Int32Array::from_iter(rows().map(|row| (row % 9 == 0).then_some(row as i32)));
    let flags = BooleanArray::from_iter(rows().map(|row| (row % 5 > 0).then_some(row % 3 == 0)));
    let pairs = rows().map(|row| (row % 4 > 0).then_some([Some(row as i32), None]));
    let members =
        [Field::new("n", DataType::Int32, true), Field::new("b", DataType::Boolean, true)];
    let union = UnionArray::try_new(
        UnionFields::from_iter([3, 5].into_iter().zip(members.map(Arc::new))),
        rows().map(|row| [3, 5][row as usize % 2]).collect(),
        Some(rows().map(|row| row as i32).collect()),
        vec![Arc::new(sparse.clone()), Arc::new(flags.clone())],
    );
    let small = batch();
    let repeated = |column: &ArrayRef| {
        let picks = UInt32Array::from_iter_values(rows().map(|row| row as u32 % 3));
        arrow_select::take::take(column, &picks, None).unwrap()
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(numbers(&noise)),
        Arc::new(numbers(&|row| noise(row) % 5000)),
        Arc::new(numbers(&|row| -row * 1000 + noise(row) % 2)),
        Arc::new(numbers(&|row| noise(noise(row) % 4))),
        Arc::new(Decimal128Array::from_iter_values(rows().map(|row| (noise(row) % 99).into()))),
        Arc::new(Decimal128Array::from_iter_values(rows().map(|row| i128::from(row % 9) << 90))),
        Arc::new(texts(&|row| format!("a long text that starts the same {row}"))),
        Arc::new(texts(&|row| format!("{}", noise(row)))),
        Arc::new(StructArray::try_from(vec![("flag", Arc::new(flags) as ArrayRef)]).unwrap()),
        Arc::new(sparse),
        Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(pairs, 2)),
        Arc::new(union.unwrap()),
        Arc::new(RunArray::<Int32Type>::from_iter(
            rows().map(|row| ["a", "b"][row as usize / 300]),
        )),
        Arc::new(NullArray::new(600)),
    ];
    let columns = columns.into_iter().chain(small.columns().iter().map(repeated));
    RecordBatch::try_from_iter(columns.enumerate().map(|(i, it)| (format!("c{i}"), it))).unwrap()
}

pub(super) fn write(folder: &Path, batch: &RecordBatch) {
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Tracker::new(&client, "golden").unwrap().register_shuffle(0, 1, 2).unwrap();
    keep(folder, "shuffle", &shuffle.to_bytes());
    let options = WriterOptions::default().nonce(NONCE);
    let mut writer = client.arrow_writer(&shuffle, 0, 0, options, batch.schema()).unwrap();
    block_on(writer.write(1, batch)).unwrap();
    block_on(writer.commit()).unwrap();
}
