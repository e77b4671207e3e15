//! Takes a dictionary, a union or a run-end array apart into arrays, and puts it together again.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int8Array, Int32Array, make_array};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{ArrowError, DataType, Field, UnionMode};

use crate::arrow::gather::Gathered;

/// The fields of a type's parts.
pub(super) fn fields(data_type: &DataType) -> Vec<Field> {
    let unnamed = |data_type: &DataType| Field::new("", data_type.clone(), true);
    match data_type {
        DataType::Dictionary(key, value) => vec![unnamed(key), unnamed(value)],
        DataType::RunEndEncoded(ends, value) => vec![Field::clone(ends), Field::clone(value)],
        DataType::Union(members, mode) => {
            let offsets = (*mode == UnionMode::Dense).then(|| unnamed(&DataType::Int32));
            let members = members.iter().map(|(_, member)| Field::clone(member));
            [unnamed(&DataType::Int8)].into_iter().chain(offsets).chain(members).collect()
        }
        _ => Vec::new(),
    }
}

/// The array must not be a slice.
pub(super) fn split(array: &ArrayRef) -> Vec<ArrayRef> {
    let mut parts: Vec<ArrayRef> = Vec::new();
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        parts.push(make_array(dictionary.keys().to_data()));
    } else if let Some(union) = array.as_union_opt() {
        parts.push(Arc::new(Int8Array::new(union.type_ids().clone(), None)));
        if let Some(offsets) = union.offsets() {
            parts.push(Arc::new(Int32Array::new(offsets.clone(), None)));
        }
    }
    parts.extend(array.to_data().child_data().iter().cloned().map(make_array));
    parts
}

pub(super) fn join(
    data_type: &DataType,
    rows: usize,
    mut parts: Vec<ArrayData>,
) -> Gathered<ArrayDataBuilder> {
    let children = parts.split_off(match data_type {
        DataType::Union(_, UnionMode::Dense) => 2,
        DataType::RunEndEncoded(..) => 0,
        _ => 1,
    });
    let mut builder = ArrayData::builder(data_type.clone()).len(rows).child_data(children);
    for own in parts {
        let Some(buffer) = own.buffers().first().filter(|_| own.len() == rows) else {
            return Err(ArrowError::ParseError("an array's parts do not match".into()));
        };
        builder = builder.add_buffer(buffer.clone()).nulls(own.nulls().cloned());
    }
    Ok(builder)
}

/// Leaves out what would not shrink with fewer rows, or chunks would dwindle to one row.
pub(super) fn bytes_of_values(field: &Field, data: &ArrayData) -> usize {
    use DataType::*;
    let child = |(field, data): (&Field, &ArrayData)| bytes_of_values(field, data);
    let children = data.child_data();
    let inside = match field.data_type() {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            child((item, &children[0]))
        }
        FixedSizeList(item, _) | Map(item, _) => child((item, &children[0])),
        Struct(fields) => fields.iter().map(|field| &**field).zip(children).map(child).sum(),
        Union(fields, _) => fields.iter().map(|(_, field)| &**field).zip(children).map(child).sum(),
        RunEndEncoded(ends, value) => child((ends, &children[0])) + child((value, &children[1])),
        Dictionary(_, value) if field.dict_is_ordered() != Some(true) => {
            child((&Field::new("", (**value).clone(), true), &children[0]))
        }
        _ => 0,
    };
    inside + data.buffers().iter().map(|buffer| buffer.len()).sum::<usize>()
}
