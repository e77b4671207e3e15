//! Copies rows from Arrow arrays.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, GenericByteViewArray, OffsetSizeTrait};
use arrow_buffer::BooleanBuffer;
use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_schema::{ArrowError, DataType};

use super::parts::bytes_of_values;
use super::{Column, Indirect, Values};
use crate::arrow::gather::{Gathered, Pick, gather};
use crate::codec::buffer::{Buffer, set_word};

type Ranges<'a> = &'a [Range<usize>];

/// The bytes that may still be copied. It is under 2 GiB, so that all bounds fit their type.
pub(in crate::arrow) struct Room(pub usize);

impl Room {
    /// Call it before the copy, since a few views or lists can stand for any number of bytes.
    pub(super) fn spend(&mut self, count: usize, each: usize) -> Gathered<()> {
        let left = self.0.checked_sub(count.saturating_mul(each));
        self.0 = left.ok_or_else(|| ArrowError::MemoryError("the rows are too large".into()))?;
        Ok(())
    }
}

fn total(ranges: Ranges) -> usize {
    ranges.iter().fold(0, |sum, range| sum.saturating_add(range.len()))
}

impl Column {
    /// Adds some rows of a batch's columns. After an error it can only be cleared.
    pub(in crate::arrow) fn import_rows(
        &mut self,
        columns: &[ArrayRef],
        rows: Range<usize>,
        room: &mut Room,
    ) -> Gathered<()> {
        room.spend(rows.len(), self.row_bytes)?;
        if let Values::Fields(_, children) = &mut self.values {
            for (child, column) in children.iter_mut().zip(columns) {
                child.import(column, std::slice::from_ref(&rows), room)?;
            }
        }
        self.count_rows(rows.len());
        Ok(())
    }

    pub(super) fn import(
        &mut self,
        array: &dyn Array,
        ranges: Ranges,
        room: &mut Room,
    ) -> Gathered<()> {
        let rows = total(ranges);
        room.spend(rows, self.row_bytes)?;
        match &mut self.values {
            Values::Nulls => {}
            Values::Flags(flags) => spread_bits(array.as_boolean().values(), ranges, flags),
            Values::Fixed(width, bytes) => {
                let data = array.to_data();
                copy_ranges(&data.buffers()[0][data.offset() * *width..], *width, ranges, bytes);
            }
            Values::Strings(bounds, text) => import_strings(array, ranges, bounds, text, room)?,
            Values::Lists(bounds, items) => {
                let (values, inner) = import_lists(array, ranges, bounds);
                items.import(values, &inner, room)?;
            }
            Values::Fields(each, children) => {
                let inner: Vec<_> =
                    ranges.iter().map(|it| it.start * *each..it.end * *each).collect();
                let arrays = match array.as_fixed_size_list_opt() {
                    Some(lists) => std::slice::from_ref(lists.values()),
                    None => array.as_struct().columns(),
                };
                for (child, array) in children.iter_mut().zip(arrays) {
                    child.import(array, &inner, room)?;
                }
            }
            Values::Indirect(indirect) => {
                indirect.import(array, ranges, room)?;
                self.rows += rows;
                return Ok(());
            }
        }
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            spread_bits(nulls.inner(), ranges, self.spelt_out_validity());
        }
        self.count_rows(rows);
        Ok(())
    }
}

impl Indirect {
    fn import(&mut self, array: &dyn Array, ranges: Ranges, room: &mut Room) -> Gathered<()> {
        room.spend(total(ranges), size_of::<(u32, u32)>())?;
        let picks: Vec<Pick> = ranges.iter().cloned().flatten().map(|row| (0, row)).collect();
        let copy = gather(&self.field, &[array], &picks)?;
        room.spend(bytes_of_values(&self.field, &copy.to_data()), 1)?;
        self.picks.extend((0..picks.len() as u32).map(|row| (self.sources.len() as u32, row)));
        self.sources.push(copy);
        Ok(())
    }
}

fn copy_ranges(from: &[u8], width: usize, ranges: Ranges, to: &mut Buffer) {
    let mut out = to.extend(total(ranges) * width);
    for range in ranges {
        let bytes = &from[range.start * width..range.end * width];
        out.split_off_mut(..bytes.len()).expect("there is room for all").copy_from_slice(bytes);
    }
}

/// Makes each bit a byte.
fn spread_bits(bits: &BooleanBuffer, ranges: Ranges, to: &mut Buffer) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let spread = |byte: u8| {
        let own_bits = (u64::from(byte) * EACH_BYTE) & 0x8040_2010_0804_0201;
        (own_bits + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE
    };
    for range in ranges {
        let chunks = BitChunks::new(bits.values(), bits.offset() + range.start, range.len());
        // The last word may be padding, for which the slack has room.
        for (chunk, out) in chunks.iter_padded().zip(to.extend(range.len()).chunks_exact_mut(64)) {
            for (i, byte) in chunk.to_le_bytes().into_iter().enumerate() {
                set_word(out, 8 * i, spread(byte));
            }
        }
    }
}

fn import_strings(
    array: &dyn Array,
    ranges: Ranges,
    bounds: &mut Vec<u32>,
    text: &mut Buffer,
    room: &mut Room,
) -> Gathered<()> {
    let mut small = |offsets| by_offsets::<i32>(array, offsets, ranges, bounds);
    let (bytes, inner) = match array.data_type() {
        DataType::Utf8 => {
            let strings = array.as_string();
            (strings.value_data(), small(strings.value_offsets()))
        }
        DataType::Binary => {
            let strings = array.as_binary();
            (strings.value_data(), small(strings.value_offsets()))
        }
        DataType::LargeUtf8 => {
            let strings = array.as_string::<i64>();
            (strings.value_data(), by_offsets(array, strings.value_offsets(), ranges, bounds))
        }
        DataType::LargeBinary => {
            let strings = array.as_binary::<i64>();
            (strings.value_data(), by_offsets(array, strings.value_offsets(), ranges, bounds))
        }
        DataType::Utf8View => {
            return import_views(array.as_string_view(), ranges, bounds, text, room);
        }
        _ => return import_views(array.as_binary_view(), ranges, bounds, text, room),
    };
    room.spend(total(&inner), 1)?;
    copy_ranges(bytes, 1, &inner, text);
    Ok(())
}

fn import_views<T: ByteViewType>(
    views: &GenericByteViewArray<T>,
    ranges: Ranges,
    bounds: &mut Vec<u32>,
    text: &mut Buffer,
    room: &mut Room,
) -> Gathered<()> {
    for row in ranges.iter().cloned().flatten() {
        let bytes: &[u8] = if views.is_valid(row) { views.value(row).as_ref() } else { &[] };
        room.spend(bytes.len(), 1)?;
        text.extend(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        bounds.push(text.len() as u32);
    }
    Ok(())
}

/// Gives the lists' items, and the ranges of them that the rows have.
fn import_lists<'a>(
    array: &'a dyn Array,
    ranges: Ranges,
    bounds: &mut Vec<u32>,
) -> (&'a dyn Array, Vec<Range<usize>>) {
    fn lists<'a, O: OffsetSizeTrait>(
        array: &'a dyn Array,
        ranges: Ranges,
        bounds: &mut Vec<u32>,
    ) -> (&'a dyn Array, Vec<Range<usize>>) {
        if let Some(lists) = array.as_list_opt::<O>() {
            return (lists.values(), by_offsets(array, lists.value_offsets(), ranges, bounds));
        }
        let views = array.as_list_view::<O>();
        let items = |row: usize| {
            let start = views.offsets()[row].as_usize();
            start..start + views.sizes()[row].as_usize()
        };
        (views.values(), row_by_row(array, items, ranges, bounds))
    }
    match array.data_type() {
        DataType::List(_) | DataType::ListView(_) => lists::<i32>(array, ranges, bounds),
        DataType::LargeList(_) | DataType::LargeListView(_) => lists::<i64>(array, ranges, bounds),
        _ => {
            let maps = array.as_map();
            (maps.entries(), by_offsets(array, maps.value_offsets(), ranges, bounds))
        }
    }
}

/// Adds the rows' bounds, and gives the ranges of their items. If bounds wrap around, the room for
/// the items runs out.
fn by_offsets<O: OffsetSizeTrait>(
    array: &dyn Array,
    offsets: &[O],
    ranges: Ranges,
    bounds: &mut Vec<u32>,
) -> Vec<Range<usize>> {
    let items = |rows: Range<usize>| offsets[rows.start].as_usize()..offsets[rows.end].as_usize();
    if array.null_count() > 0 && hides_items(array, offsets, ranges) {
        return row_by_row(array, |row| items(row..row + 1), ranges, bounds);
    }
    let add = |rows: &Range<usize>| {
        let shift = bounds[bounds.len() - 1].wrapping_sub(offsets[rows.start].as_usize() as u32);
        let ends = &offsets[rows.start + 1..=rows.end];
        bounds.extend(ends.iter().map(|end| shift.wrapping_add(end.as_usize() as u32)));
        items(rows.clone())
    };
    ranges.iter().map(add).collect()
}

fn hides_items<O: OffsetSizeTrait>(array: &dyn Array, offsets: &[O], ranges: Ranges) -> bool {
    let Some(nulls) = array.nulls() else { return false };
    ranges.iter().any(|rows| {
        let chunks = BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len());
        let (starts, ends) = (&offsets[rows.clone()], &offsets[rows.start + 1..]);
        chunks.iter_padded().zip(starts.chunks(64).zip(ends.chunks(64))).any(
            |(valid, (starts, ends))| {
                let pairs = (0..).zip(starts.iter().zip(ends));
                pairs.fold(0, |filled, (i, (start, end))| filled | u64::from(start != end) << i)
                    & !valid
                    != 0
            },
        )
    })
}

fn row_by_row(
    array: &dyn Array,
    items: impl Fn(usize) -> Range<usize>,
    ranges: Ranges,
    bounds: &mut Vec<u32>,
) -> Vec<Range<usize>> {
    let (mut inner, mut end) = (Vec::<Range<usize>>::new(), bounds[bounds.len() - 1]);
    let nulls = array.nulls();
    for row in ranges.iter().cloned().flatten() {
        let own = if nulls.is_none_or(|nulls| nulls.is_valid(row)) { items(row) } else { 0..0 };
        end = end.wrapping_add(own.len() as u32);
        bounds.push(end);
        match inner.last_mut() {
            _ if own.is_empty() => {}
            Some(last) if last.end == own.start => last.end = own.end,
            _ => inner.push(own),
        }
    }
    inner
}
