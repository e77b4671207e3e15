//! Copies the rows of an array that can be seen, and nothing that lies under a null.
//!
//! Only the source's shape is taken on trust. The copy is validated as it is built.

use std::ops::Range;

use arrow_array::{OffsetSizeTrait, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, UnionFields, UnionMode};

use super::hidden::without_hidden;
use super::picks::{Picks, Run};
use crate::arrow::gather::{Gathered, narrow};

/// An array's buffers and children.
type Parts = (Vec<Buffer>, Vec<ArrayData>);

pub(super) fn copy_visible(data: &ArrayData, picks: &Picks) -> Gathered<ArrayData> {
    use DataType::*;
    if picks.runs().iter().any(|run| matches!(run, Run::Rows(rows) if rows.end > data.len())) {
        return Err(bad_offset());
    }
    let picks = &picks.rows().map(|row| row.filter(|&row| data.is_valid(row))).collect();
    let (data_type, children) = (data.data_type(), data.child_data());
    let (buffers, children) = match data_type {
        Null => Parts::default(),
        Boolean => (vec![bits(data, picks)], vec![]),
        Utf8 | Binary => bytes::<i32>(data, picks)?,
        LargeUtf8 | LargeBinary => bytes::<i64>(data, picks)?,
        Utf8View | BinaryView => {
            let views = fixed(data, size_of::<u128>(), picks);
            ([&[views], &data.buffers()[1..]].concat(), vec![])
        }
        FixedSizeBinary(width) => (vec![fixed(data, width.as_usize(), picks)], vec![]),
        List(item) | Map(item, _) => lists::<i32>(data, item, picks)?,
        LargeList(item) => lists::<i64>(data, item, picks)?,
        ListView(item) => list_views::<i32>(data, item, picks)?,
        LargeListView(item) => list_views::<i64>(data, item, picks)?,
        FixedSizeList(item, size) => {
            let items = picks.in_child(data.offset(), size.as_usize());
            (vec![], vec![child(item, &children[0], &items)?])
        }
        Struct(fields) => {
            let rows = picks.in_child(data.offset(), 1);
            let columns = fields.iter().zip(children).map(|(field, it)| child(field, it, &rows));
            (vec![], columns.collect::<Gathered<_>>()?)
        }
        Union(fields, mode) => union(data, fields, *mode, picks)?,
        RunEndEncoded(ends, _) => match ends.data_type() {
            Int16 => runs::<i16>(data, picks)?,
            Int32 => runs::<i32>(data, picks)?,
            _ => runs::<i64>(data, picks)?,
        },
        Dictionary(key, _) => (
            vec![fixed(data, width(key)?, picks)],
            vec![without_hidden(children[0].clone(), true)?],
        ),
        _ => (vec![fixed(data, width(data_type)?, picks)], vec![]),
    };
    let has_bitmap = !matches!(data_type, Null | Union(..) | RunEndEncoded(..));
    let nulls = has_bitmap.then(|| picks.rows().map(|row| row.is_some()).collect::<NullBuffer>());
    let builder = ArrayData::builder(data_type.clone()).len(picks.len()).nulls(nulls);
    builder.buffers(buffers).child_data(children).build()
}

fn bad_offset() -> ArrowError {
    ArrowError::InvalidArgumentError("an offset is out of order or out of bounds".into())
}

fn width(data_type: &DataType) -> Gathered<usize> {
    let unknown = || ArrowError::NotYetImplemented(format!("the type {data_type}"));
    data_type.primitive_width().ok_or_else(unknown)
}

/// Copies a child, which may be null only where its field or its parent allows that.
fn child(field: &Field, data: &ArrayData, picks: &Picks) -> Gathered<ArrayData> {
    let copy = copy_visible(data, picks)?;
    if !field.is_nullable()
        && let Some(nulls) = make_array(copy.clone()).logical_nulls()
        && picks.rows().zip(&nulls).any(|(row, is_valid)| row.is_some() && !is_valid)
    {
        let message = format!("the field {:?} has nulls, but is not nullable", field.name());
        return Err(ArrowError::InvalidArgumentError(message));
    }
    Ok(copy)
}

fn bits(data: &ArrayData, picks: &Picks) -> Buffer {
    let values = BooleanBuffer::new(data.buffers()[0].clone(), data.offset(), data.len());
    let picked = picks.rows().map(|row| row.is_some_and(|row| values.value(row)));
    picked.collect::<BooleanBuffer>().into_inner()
}

fn fixed(data: &ArrayData, width: usize, picks: &Picks) -> Buffer {
    let mut copy = MutableBuffer::with_capacity(picks.len() * width);
    for run in picks.in_child(data.offset(), width).runs() {
        match run {
            Run::Rows(bytes) => copy.extend_from_slice(&data.buffers()[0][bytes.clone()]),
            Run::Nulls(count) => copy.extend_zeros(*count),
        }
    }
    copy.into()
}

/// The picked rows' items, and the offsets that the rows have once those are copied.
fn items<O: OffsetSizeTrait>(
    picks: &Picks,
    range: impl Fn(usize) -> Range<O>,
) -> Gathered<(Vec<O>, Picks)> {
    let (mut offsets, mut items) = (vec![O::zero()], Picks::default());
    for row in picks.rows() {
        let Range { start, end } = row.map_or(O::zero()..O::zero(), &range);
        if start < O::zero() || end < start {
            return Err(bad_offset());
        }
        items.push(Run::Rows(start.as_usize()..end.as_usize()));
        offsets.push(narrow(items.len())?);
    }
    Ok((offsets, items))
}

fn between<O: OffsetSizeTrait>(data: &ArrayData, row: usize) -> Range<O> {
    let offsets = data.buffer::<O>(0);
    offsets[row]..offsets[row + 1]
}

fn bytes<O: OffsetSizeTrait>(data: &ArrayData, picks: &Picks) -> Gathered<Parts> {
    let (offsets, bytes) = items(picks, |row| between::<O>(data, row))?;
    let mut copy = Vec::new();
    for run in bytes.runs() {
        if let Run::Rows(range) = run {
            copy.extend_from_slice(data.buffers()[1].get(range.clone()).ok_or_else(bad_offset)?);
        }
    }
    Ok((vec![Buffer::from_vec(offsets), Buffer::from_vec(copy)], vec![]))
}

fn lists<O: OffsetSizeTrait>(data: &ArrayData, item: &Field, picks: &Picks) -> Gathered<Parts> {
    let (offsets, items) = items(picks, |row| between::<O>(data, row))?;
    Ok((vec![Buffer::from_vec(offsets)], vec![child(item, &data.child_data()[0], &items)?]))
}

fn list_views<O: OffsetSizeTrait>(
    data: &ArrayData,
    item: &Field,
    picks: &Picks,
) -> Gathered<Parts> {
    let (starts, sizes) = (data.buffer::<O>(0), data.buffer::<O>(1));
    let (mut offsets, items) = items(picks, |row| starts[row]..starts[row] + sizes[row])?;
    let sizes = offsets.windows(2).map(|pair| pair[1] - pair[0]).collect();
    offsets.pop();
    Ok((vec![Buffer::from_vec(offsets), sizes], vec![child(item, &data.child_data()[0], &items)?]))
}

/// A union has no nulls of its own, so a hidden row becomes a null of its first member.
fn union(
    data: &ArrayData,
    fields: &UnionFields,
    mode: UnionMode,
    picks: &Picks,
) -> Gathered<Parts> {
    let first = fields.iter().next().map_or(0, |(id, _)| id);
    let ids: Vec<i8> =
        picks.rows().map(|row| row.map_or(first, |row| data.buffer(0)[row])).collect();
    let (mut offsets, mut members) = (vec![0_i32; picks.len()], Vec::new());
    for ((id, _), member) in fields.iter().zip(data.child_data()) {
        let mut own = Picks::default();
        for (i, row) in picks.rows().enumerate() {
            match mode {
                UnionMode::Sparse => {
                    own.push_row(row.filter(|_| ids[i] == id).map(|row| data.offset() + row));
                }
                UnionMode::Dense if ids[i] == id => {
                    offsets[i] = narrow(own.len())?;
                    let at =
                        |row: usize| data.buffer::<i32>(1)[row].to_usize().ok_or_else(bad_offset);
                    own.push_row(row.map(at).transpose()?);
                }
                UnionMode::Dense => {}
            }
        }
        members.push(copy_visible(member, &own)?);
    }
    let offsets = (mode == UnionMode::Dense).then(|| Buffer::from_vec(offsets));
    Ok(([Buffer::from_vec(ids)].into_iter().chain(offsets).collect(), members))
}

fn runs<R: ArrowNativeType>(data: &ArrayData, picks: &Picks) -> Gathered<Parts> {
    let (old_ends, values) = (&data.child_data()[0], &data.child_data()[1]);
    data.validate_values()?;
    let run_of = |row: usize| {
        let ends = &old_ends.buffer::<R>(0)[..old_ends.len()];
        ends.partition_point(|end| end.as_usize() <= data.offset() + row)
    };
    let (mut ends, mut picked, mut last) = (Vec::<R>::new(), Picks::default(), None);
    for (i, run) in picks.rows().map(|row| row.map(run_of)).enumerate() {
        if last.replace(run) == Some(run) {
            ends.pop();
        } else {
            picked.push_row(run);
        }
        ends.push(narrow(i + 1)?);
    }
    let new_ends = ArrayData::builder(old_ends.data_type().clone()).len(ends.len());
    let new_ends = new_ends.add_buffer(Buffer::from_vec(ends)).build()?;
    Ok((vec![], vec![new_ends, copy_visible(values, &picked)?]))
}
