//! Finds what a null or a slice hides in an array from another Arrow library.
//!
//! Arrow's specification lets anything lie there: bytes that are not text, a view of no buffer, a
//! null in a required child. Rust's Arrow refuses such arrays, and its kernels panic on them.

use arrow_array::OffsetSizeTrait;
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};

use super::picks::Picks;
use super::visible::copy_visible;
use crate::arrow::gather::Gathered;

/// The same values in an array that Rust's Arrow can hold, which is a copy only if it must be.
/// The array must have passed [`ArrayData::validate`]. With `validate`, its values are checked too.
pub(super) fn without_hidden(data: ArrayData, validate: bool) -> Gathered<ArrayData> {
    let is_invalid =
        || if validate { data.validate_full().is_err() } else { is_invalid_under_nulls(&data) };
    if may_hide_faults(&data) || is_invalid() {
        // This fails if the fault is in a row that can be seen.
        return copy_visible(&data, &Picks::all(data.len()));
    }
    Ok(data)
}

/// Validates only those children of which a parent may hide some rows.
fn is_invalid_under_nulls(data: &ArrayData) -> bool {
    let hides_rows = match data.data_type() {
        DataType::Dictionary(..) => false,
        DataType::Union(..) => true,
        _ => data.null_count() > 0,
    };
    data.child_data().iter().any(|child| {
        if hides_rows { child.validate_full().is_err() } else { is_invalid_under_nulls(child) }
    })
}

/// Looks only at nulls, so it costs little. It also finds some that validation lets pass.
fn may_hide_faults(data: &ArrayData) -> bool {
    use DataType::*;
    let children = data.child_data();
    let is_faulty = match data.data_type() {
        Utf8 => has_stale_text::<i32>(data),
        LargeUtf8 => has_stale_text::<i64>(data),
        Utf8View | BinaryView => null_rows(data).any(|row| data.buffer::<u128>(0)[row] != 0),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | Map(item, _)
        | FixedSizeList(item, _) => !item.is_nullable() && may_have_nulls(&children[0]),
        Struct(fields) => {
            fields.iter().zip(children).any(|(field, child)| has_bare_nulls(data, field, child))
        }
        _ => false,
    };
    is_faulty || children.iter().any(may_hide_faults)
}

fn null_rows(data: &ArrayData) -> impl Iterator<Item = usize> {
    let flags = data.nulls().into_iter().flat_map(|nulls| nulls.iter().enumerate());
    flags.filter(|(_, is_valid)| !is_valid).map(|(row, _)| row)
}

fn has_stale_text<O: OffsetSizeTrait>(data: &ArrayData) -> bool {
    null_rows(data).any(|row| {
        let offsets = data.buffer::<O>(0);
        let bytes = data.buffers()[1].get(offsets[row].as_usize()..offsets[row + 1].as_usize());
        bytes.is_none_or(|bytes| str::from_utf8(bytes).is_err())
    })
}

fn may_have_nulls(data: &ArrayData) -> bool {
    data.null_count() > 0 || may_refer_to_nulls(data)
}

/// Some types have rows that are null without a bit that says so.
fn may_refer_to_nulls(data: &ArrayData) -> bool {
    match data.data_type() {
        DataType::Null => !data.is_empty(),
        DataType::Dictionary(..) | DataType::Union(..) | DataType::RunEndEncoded(..) => {
            data.child_data().iter().any(may_have_nulls)
        }
        _ => false,
    }
}

/// Whether a required child may be null in a row where its own parent is not.
fn has_bare_nulls(parent: &ArrayData, field: &Field, child: &ArrayData) -> bool {
    let is_bare = |nulls: &NullBuffer| {
        let nulls = nulls.slice(parent.offset(), parent.len());
        parent.nulls().map_or(nulls.null_count() > 0, |mask| !mask.contains(&nulls))
    };
    !field.is_nullable() && (may_refer_to_nulls(child) || child.nulls().is_some_and(is_bare))
}
