//! Seeded arrays of any Arrow type, sliced at every level.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, LargeBinaryArray, LargeStringArray, StringArray,
    StringViewArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, FieldRef, IntervalUnit, TimeUnit, UnionFields, UnionMode};
use fastrand::Rng;

pub fn dictionary(key: DataType, value: DataType) -> DataType {
    Dictionary(key.into(), value.into())
}

fn field(name: &str, data_type: DataType) -> FieldRef {
    Field::new(name, data_type, true).into()
}

pub fn flat_types() -> Vec<DataType> {
    let mut types = vec![Null, Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    types.extend([Float16, Float32, Float64, Date32, Date64, Duration(TimeUnit::Second)]);
    types.extend([Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, -3), Decimal256(76, 9)]);
    types.extend([Time32(TimeUnit::Millisecond), Time64(TimeUnit::Nanosecond)]);
    types.push(Timestamp(TimeUnit::Microsecond, Some("Asia/Tokyo".into())));
    let units = [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano];
    types.extend(units.map(Interval));
    types.extend([Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, FixedSizeBinary(5)]);
    types
}

/// Each way to put `inner` inside another type.
pub fn nested_types(inner: &DataType) -> Vec<DataType> {
    let item = field("element", inner.clone());
    let pair = [field("number", Int32), item.clone()];
    let members = UnionFields::from_iter([7, 2].into_iter().zip(pair.clone()));
    let entry = Struct(vec![Field::new("key", Int16, false).into(), item.clone()].into());
    let mut types = vec![
        List(item.clone()),
        LargeList(item.clone()),
        ListView(item.clone()),
        LargeListView(item.clone()),
        FixedSizeList(item.clone(), 2),
        Struct(pair.into()),
        Map(Field::new("pairs", entry, false).into(), false),
        Union(members.clone(), UnionMode::Sparse),
        Union(members, UnionMode::Dense),
        RunEndEncoded(Field::new("run_ends", Int32, false).into(), field("values", inner.clone())),
    ];
    if !matches!(inner, Dictionary(..)) {
        types.push(dictionary(Int8, inner.clone()));
    }
    types
}

pub fn random_array(rng: &mut Rng, field: &Field, len: usize) -> ArrayRef {
    let skipped = rng.usize(..10);
    let nulls = if field.is_nullable() { [0.0, 0.2, 0.2, 1.0][rng.usize(..4)] } else { 0.0 };
    unsliced(rng, field.data_type(), skipped + len + 1, nulls).slice(skipped, len)
}

fn integers(values: &[usize], width: usize) -> Buffer {
    let bytes =
        values.iter().flat_map(|&value| (value as u64).to_le_bytes().into_iter().take(width));
    Buffer::from(bytes.collect::<Vec<u8>>())
}

fn unsliced(rng: &mut Rng, data_type: &DataType, len: usize, nulls: f32) -> ArrayRef {
    let valid: NullBuffer = (0..len).map(|_| rng.f32() >= nulls).collect();
    let texts = valid.iter().map(|valid| valid.then(|| "é0".repeat(rng.usize(..9))));
    match data_type {
        Utf8 => Arc::new(StringArray::from_iter(texts)),
        LargeUtf8 => Arc::new(LargeStringArray::from_iter(texts)),
        Utf8View => Arc::new(StringViewArray::from_iter(texts)),
        Binary => Arc::new(BinaryArray::from_iter(texts)),
        LargeBinary => Arc::new(LargeBinaryArray::from_iter(texts)),
        BinaryView => Arc::new(BinaryViewArray::from_iter(texts)),
        _ => {
            let (buffers, children) = parts(rng, data_type, len);
            let has_nulls = !matches!(data_type, Null | Union(..) | RunEndEncoded(..));
            let data = ArrayData::builder(data_type.clone())
                .len(len)
                .nulls(has_nulls.then_some(valid))
                .buffers(buffers)
                .child_data(children.iter().map(|child| child.to_data()).collect());
            make_array(data.align_buffers(true).build().unwrap())
        }
    }
}

fn parts(rng: &mut Rng, data_type: &DataType, len: usize) -> (Vec<Buffer>, Vec<ArrayRef>) {
    let below = |rng: &mut Rng, limit| (0..len).map(|_| rng.usize(..limit)).collect::<Vec<_>>();
    let width = if matches!(data_type, LargeList(_) | LargeListView(_)) { 8 } else { 4 };
    match data_type {
        Null => (vec![], vec![]),
        List(item) | LargeList(item) | Map(item, _) => {
            let mut offsets = [below(rng, 2 * len), vec![2 * len]].concat();
            offsets.sort_unstable();
            (vec![integers(&offsets, width)], vec![random_array(rng, item, 2 * len)])
        }
        ListView(item) | LargeListView(item) => {
            let buffers = [len, 4].map(|limit| integers(&below(rng, limit), width));
            (buffers.into(), vec![random_array(rng, item, len + 4)])
        }
        FixedSizeList(item, size) => (vec![], vec![random_array(rng, item, len * *size as usize)]),
        Struct(fields) => (vec![], fields.iter().map(|f| random_array(rng, f, len)).collect()),
        Union(fields, mode) => {
            let ids: Vec<_> = below(rng, 2).iter().map(|&i| [7, 2][i]).collect();
            let mut buffers = vec![integers(&ids, 1)];
            if *mode == UnionMode::Dense {
                buffers.push(integers(&(0..len).collect::<Vec<_>>(), 4));
            }
            (buffers, fields.iter().map(|(_, f)| random_array(rng, f, len)).collect())
        }
        RunEndEncoded(_, value) => {
            let ends = (1..=len as i32).filter(|&end| end == len as i32 || rng.bool());
            let ends = arrow_array::Int32Array::from_iter_values(ends);
            let values = random_array(rng, value, ends.len());
            (vec![], vec![Arc::new(ends), values])
        }
        Dictionary(key, value) => {
            let entries = rng.usize(1..100);
            let keys = integers(&below(rng, entries), key.primitive_width().unwrap());
            (vec![keys], vec![random_array(rng, &field("", (**value).clone()), entries)])
        }
        _ => {
            let mut bytes = vec![0; len * data_type.primitive_width().unwrap_or(5)];
            rng.fill(&mut bytes);
            (vec![bytes.into()], vec![])
        }
    }
}
