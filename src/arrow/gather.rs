//! Copies chosen rows into new arrays that hold nothing else.
//!
//! Arrow's own kernels do that for plain types. For dictionaries and views they keep all the
//! sources' values, which would then be stored again with every small piece.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, PrimitiveArray, StructArray, UnionArray, make_array, new_empty_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, UnionFields, UnionMode};
use arrow_select::interleave::interleave;

use super::dictionary::gather_dictionary;

/// Which source, and which of its rows.
pub(super) type Pick = (usize, usize);
pub type Gathered<T = ArrayRef> = Result<T, ArrowError>;

/// Whether Arrow's kernels copy exactly the chosen rows of this type.
fn is_plain(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            is_plain(item.data_type())
        }
        Struct(fields) => fields.iter().all(|field| is_plain(field.data_type())),
        Dictionary(..) | Utf8View | BinaryView | ListView(_) | LargeListView(_) => false,
        RunEndEncoded(..) | Union(..) => false,
        _ => true,
    }
}

/// Fails if the rows do not fit one array, as when they need more keys than the key type has.
pub(super) fn gather(field: &Field, sources: &[&dyn Array], picks: &[Pick]) -> Gathered {
    let data_type = field.data_type();
    if picks.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    let nulls = || gather_nulls(sources, picks);
    Ok(match data_type {
        _ if is_plain(data_type) => interleave(sources, picks)?,
        DataType::Utf8View => Arc::new(interleave(sources, picks)?.as_string_view().gc()),
        DataType::BinaryView => Arc::new(interleave(sources, picks)?.as_binary_view().gc()),
        DataType::Dictionary(..) => gather_dictionary(field, sources, picks)?,
        DataType::List(item) => gather_list::<i32>(item, sources, picks)?,
        DataType::LargeList(item) => gather_list::<i64>(item, sources, picks)?,
        DataType::ListView(item) => gather_list_view::<i32>(item, sources, picks)?,
        DataType::LargeListView(item) => gather_list_view::<i64>(item, sources, picks)?,
        DataType::FixedSizeList(item, size) => {
            let len = size.as_usize();
            let lists = children(sources, |source| source.as_fixed_size_list().values());
            let (_, items) =
                gather_items::<i64>(item, &lists, picks, |(_, row)| row * len..(row + 1) * len)?;
            let (item, count) = (item.clone(), picks.len());
            Arc::new(FixedSizeListArray::try_new_with_length(item, *size, items, nulls(), count)?)
        }
        DataType::Map(entry, sorted) => {
            let maps = children(sources, |source| source.as_map().entries());
            let range = |(source, row): Pick| between(sources[source].as_map().offsets(), row);
            let (offsets, entries) = gather_items(entry, &maps, picks, range)?;
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls(), *sorted)?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(i, field)| {
                gather(field, &children(sources, |source| source.as_struct().column(i)), picks)
            });
            let (columns, count) = (columns.collect::<Gathered<_>>()?, picks.len());
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls(), count)?)
        }
        DataType::Union(fields, mode) => gather_union(fields, *mode, sources, picks)?,
        DataType::RunEndEncoded(ends, value) => match ends.data_type() {
            DataType::Int16 => gather_runs::<Int16Type>(value, sources, picks)?,
            DataType::Int32 => gather_runs::<Int32Type>(value, sources, picks)?,
            _ => gather_runs::<Int64Type>(value, sources, picks)?,
        },
        _ => return Err(ArrowError::NotYetImplemented(format!("the type {data_type}"))),
    })
}

pub(super) fn children<'a>(
    sources: &[&'a dyn Array],
    child: impl Fn(&'a dyn Array) -> &'a dyn Array,
) -> Vec<&'a dyn Array> {
    sources.iter().copied().map(child).collect()
}

fn gather_nulls(sources: &[&dyn Array], picks: &[Pick]) -> Option<NullBuffer> {
    let any = sources.iter().any(|source| source.null_count() > 0);
    any.then(|| picks.iter().map(|&(source, row)| sources[source].is_valid(row)).collect())
}

fn between<O: OffsetSizeTrait>(offsets: &[O], row: usize) -> Range<usize> {
    offsets[row].as_usize()..offsets[row + 1].as_usize()
}

pub(super) fn narrow<N: ArrowNativeType>(offset: usize) -> Gathered<N> {
    N::from_usize(offset).ok_or(ArrowError::OffsetOverflowError(offset))
}

/// Gathers the `range` of items that each picked list has.
fn gather_items<O: OffsetSizeTrait>(
    item: &Field,
    sources: &[&dyn Array],
    picks: &[Pick],
    range: impl Fn(Pick) -> Range<usize>,
) -> Gathered<(OffsetBuffer<O>, ArrayRef)> {
    let mut offsets = vec![O::usize_as(0)];
    let mut items = Vec::new();
    for &pick in picks {
        items.extend(range(pick).map(|row| (pick.0, row)));
        offsets.push(narrow(items.len())?);
    }
    Ok((OffsetBuffer::new(offsets.into()), gather(item, sources, &items)?))
}

fn gather_list<O: OffsetSizeTrait>(
    item: &FieldRef,
    sources: &[&dyn Array],
    picks: &[Pick],
) -> Gathered {
    let lists = children(sources, |source| source.as_list::<O>().values());
    let range = |(source, row): Pick| between(sources[source].as_list::<O>().offsets(), row);
    let (offsets, items) = gather_items::<O>(item, &lists, picks, range)?;
    let nulls = gather_nulls(sources, picks);
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, nulls)?))
}

fn gather_list_view<O: OffsetSizeTrait>(
    item: &FieldRef,
    sources: &[&dyn Array],
    picks: &[Pick],
) -> Gathered {
    let lists = children(sources, |source| source.as_list_view::<O>().values());
    let (offsets, items) = gather_items::<O>(item, &lists, picks, |(source, row)| {
        let list = sources[source].as_list_view::<O>();
        let start = list.offsets()[row].as_usize();
        start..start + if list.is_valid(row) { list.sizes()[row].as_usize() } else { 0 }
    })?;
    let sizes = offsets.lengths().map(O::usize_as).collect();
    let starts = offsets.into_inner().slice(0, picks.len());
    let nulls = gather_nulls(sources, picks);
    Ok(Arc::new(GenericListViewArray::try_new(item.clone(), starts, sizes, items, nulls)?))
}

fn gather_union(
    fields: &UnionFields,
    mode: UnionMode,
    sources: &[&dyn Array],
    picks: &[Pick],
) -> Gathered {
    let unions: Vec<_> = sources.iter().map(|source| source.as_union()).collect();
    let ids: Vec<i8> = picks.iter().map(|&(source, row)| unions[source].type_id(row)).collect();
    let mut offsets = (mode == UnionMode::Dense).then(|| vec![0; picks.len()]);
    let mut members = Vec::new();
    for (id, field) in fields.iter() {
        let member = children(sources, |source| source.as_union().child(id));
        let Some(offsets) = &mut offsets else {
            members.push(gather(field, &member, picks)?);
            continue;
        };
        let mut own = Vec::new();
        for (i, &(source, row)) in picks.iter().enumerate().filter(|&(i, _)| ids[i] == id) {
            offsets[i] = narrow(own.len())?;
            own.push((source, unions[source].value_offset(row)));
        }
        members.push(gather(field, &member, &own)?);
    }
    Ok(Arc::new(UnionArray::try_new(fields.clone(), ids.into(), offsets.map(Into::into), members)?))
}

fn gather_runs<R: RunEndIndexType>(
    value: &Field,
    sources: &[&dyn Array],
    picks: &[Pick],
) -> Gathered {
    let arrays: Vec<_> = sources.iter().map(|source| source.as_run::<R>()).collect();
    let (mut runs, mut ends) = (Vec::new(), Vec::new());
    for (i, &(source, row)) in picks.iter().enumerate() {
        let run = (source, arrays[source].get_physical_index(row));
        if runs.last() == Some(&run) {
            ends.pop();
        } else {
            runs.push(run);
        }
        ends.push(narrow(i + 1)?);
    }
    let values = gather(value, &children(sources, |source| source.as_run::<R>().values()), &runs)?;
    // `RunArray::try_new` would rename the type's fields.
    let data = ArrayData::builder(sources[0].data_type().clone())
        .len(picks.len())
        .add_child_data(PrimitiveArray::<R>::new(ends.into(), None).into_data())
        .add_child_data(values.into_data());
    Ok(make_array(data.build()?))
}
