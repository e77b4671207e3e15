//! Gathers dictionary arrays, giving the result a dictionary of just the values that it uses.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{Array, ArrayRef, DictionaryArray, PrimitiveArray, downcast_integer};
use arrow_buffer::ArrowNativeType;
use arrow_cmp::make_comparator;
use arrow_schema::{ArrowError, DataType, Field, SortOptions};
use arrow_select::interleave::interleave;

use super::gather::{Gathered, Pick, children, gather};

pub(super) fn gather_dictionary(field: &Field, sources: &[&dyn Array], picks: &[Pick]) -> Gathered {
    macro_rules! with_key {
        ($key:ty) => {
            gather_with_key::<$key>(field.dict_is_ordered() == Some(true), sources, picks)
        };
    }
    let key_type: &DataType = sources[0].as_any_dictionary().keys().data_type();
    downcast_integer! {
        key_type => (with_key),
        _ => Err(ArrowError::InvalidArgumentError(format!("{key_type} is no type for keys")))
    }
}

fn gather_with_key<K: ArrowDictionaryKeyType>(
    is_ordered: bool,
    sources: &[&dyn Array],
    picks: &[Pick],
) -> Gathered {
    let keys = interleave(&children(sources, |source| source.as_dictionary::<K>().keys()), picks)?;
    let keys = keys.as_primitive::<K>();
    let dictionaries = children(sources, |source| source.as_dictionary::<K>().values());
    let value = Field::new("", dictionaries[0].data_type().clone(), true);
    if is_ordered {
        return Ok(Arc::new(DictionaryArray::try_new(
            keys.clone(),
            whole(&value, &dictionaries)?,
        )?));
    }

    // Sorting costs the same however large the sources' dictionaries are, unlike a table of them.
    let entry = |(key, pick): (Option<K::Native>, &Pick)| Some((pick.0, key?.as_usize()));
    let mut used: Vec<Pick> = keys.iter().zip(picks).filter_map(entry).collect();
    used.sort_unstable();
    used.dedup();
    let values = gather(&value, &dictionaries, &used)?;
    let (values, numbers) = match sources {
        [_] => (values, (0..used.len()).collect()),
        _ => distinct(&value, values)?,
    };
    K::Native::from_usize(values.len().saturating_sub(1))
        .ok_or(ArrowError::DictionaryKeyOverflowError)?;
    let number = |entry| numbers[used.partition_point(|&earlier| earlier < entry)];
    let renumbered = keys.iter().zip(picks).map(|row| entry(row).map_or(0, number));
    let renumbered = renumbered.map(K::Native::usize_as).collect();
    let keys = PrimitiveArray::<K>::new(renumbered, keys.nulls().cloned());
    Ok(Arc::new(DictionaryArray::try_new(keys, values)?))
}

/// An ordered dictionary ranks its values by their place, so it is neither pruned nor merged.
fn whole(value: &Field, dictionaries: &[&dyn Array]) -> Gathered {
    let first = dictionaries[0];
    if dictionaries[1..].iter().any(|&other| other != first) {
        return Err(ArrowError::ComputeError("ordered dictionaries differ".into()));
    }
    gather(value, &[first], &(0..first.len()).map(|row| (0, row)).collect::<Vec<_>>())
}

/// The distinct values, and where among them each of `values` went.
fn distinct(value: &Field, values: ArrayRef) -> Gathered<(ArrayRef, Vec<usize>)> {
    let compare = make_comparator(&values, &values, SortOptions::default())?;
    let mut rows: Vec<usize> = (0..values.len()).collect();
    rows.sort_unstable_by(|&a, &b| compare(a, b));
    let (mut kept, mut numbers) = (Vec::new(), vec![0; rows.len()]);
    for equal in rows.chunk_by(|&a, &b| compare(a, b).is_eq()) {
        equal.iter().for_each(|&row| numbers[row] = kept.len());
        kept.push((0, equal[0]));
    }
    Ok((gather(value, &[&values], &kept)?, numbers))
}
