//! Hashes rows by their values, the same in every process and release.
//!
//! A value's layout makes no difference: a string hashes the same behind offsets, a view or a
//! dictionary's key, and an integer the same in any width.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type, RunEndIndexType};
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, RecordBatch, RunArray, downcast_run_array};
use arrow_schema::DataType;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

const NULL: u64 = 0x6e75_6c6c_6e75_6c6c;

/// A partition for each row, by the hash of its values in `keys`. Equal keys get the same partition
/// in every process, also if their types differ in width or layout. Nulls are equal to each other,
/// and so are NaNs, and zeros of either sign. Times must have the same unit, and decimals the same scale.
pub fn hash_partitions(keys: &[ArrayRef], partitions: u32) -> Result<Vec<u32>> {
    let rows = keys.first().ok_or_else(|| Error::invalid("no key columns were given"))?.len();
    if keys.iter().any(|key| key.len() != rows) {
        return Err(Error::invalid("the key columns differ in length"));
    }
    if partitions == 0 {
        return Err(Error::invalid("there must be at least one partition"));
    }
    let scaled = |hash: u64| ((u128::from(hash) * u128::from(partitions)) >> u64::BITS) as u32;
    Ok(of_fields(keys, rows).into_iter().map(scaled).collect())
}

/// A sum, so that it is the same in any order, of hashes that depend on the partition.
pub(super) fn content_hash(batch: &RecordBatch, partitions: impl Iterator<Item = u32>) -> u64 {
    let rows = of_fields(batch.columns(), batch.num_rows()).into_iter().zip(partitions);
    rows.fold(0, |sum, (row, partition)| sum.wrapping_add(combine(row, partition.into())))
}

/// The last step of SplitMix64, in which each bit of the input changes half of the output's.
fn combine(hash: u64, value: u64) -> u64 {
    let mixed = (hash.rotate_left(29) ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

fn of_fields(columns: &[ArrayRef], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for column in columns {
        hashes.iter_mut().zip(of_values(column)).for_each(|(hash, it)| *hash = combine(*hash, it));
    }
    hashes
}

/// A word for each row, which is yet to be mixed.
fn of_values(array: &dyn Array) -> Vec<u64> {
    use DataType::*;
    let mut words = match array.data_type() {
        Null => vec![NULL; array.len()],
        Boolean => array.as_boolean().values().iter().map(u64::from).collect(),
        Float16 => of_floats(array.as_primitive::<Float16Type>().values()),
        Float32 => of_floats(array.as_primitive::<Float32Type>().values()),
        Float64 => of_floats(array.as_primitive::<Float64Type>().values()),
        Utf8 => of_strings(array.as_string::<i32>()),
        LargeUtf8 => of_strings(array.as_string::<i64>()),
        Utf8View => of_strings(array.as_string_view()),
        Binary => of_strings(array.as_binary::<i32>()),
        LargeBinary => of_strings(array.as_binary::<i64>()),
        BinaryView => of_strings(array.as_binary_view()),
        FixedSizeBinary(_) => of_strings(array.as_fixed_size_binary()),
        List(_) | ListView(_) => of_lists::<i32>(array),
        LargeList(_) | LargeListView(_) => of_lists::<i64>(array),
        Map(..) => of_items(array, array.as_map().entries(), between(array.as_map().offsets())),
        FixedSizeList(..) => {
            let (lists, each) =
                (array.as_fixed_size_list(), array.as_fixed_size_list().value_length());
            of_items(array, lists.values(), |row| row * each as usize..(row + 1) * each as usize)
        }
        Struct(_) => of_fields(array.as_struct().columns(), array.len()),
        Dictionary(..) => of_dictionary(array),
        Union(..) => of_union(array),
        RunEndEncoded(..) => downcast_run_array!(array => of_runs(array), _ => Vec::new()),
        _ => of_integers(array),
    };
    if let Some(nulls) = array.nulls() {
        words
            .iter_mut()
            .zip(nulls)
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(it, _)| *it = NULL);
    }
    words
}

fn of_integers(array: &dyn Array) -> Vec<u64> {
    fn each<const W: usize>(bytes: &[u8], is_signed: bool) -> Vec<u64> {
        let word = |value: &[u8; W]| {
            let (low, high) = value.split_at(W.min(8));
            let fill = if is_signed && low[low.len() - 1] >= 0x80 { u8::MAX } else { 0 };
            let mut word = [fill; 8];
            word[..low.len()].copy_from_slice(low);
            if high.iter().all(|&byte| byte == fill) {
                u64::from_le_bytes(word)
            } else {
                xxh3_64(without_sign_extension(value))
            }
        };
        bytes.as_chunks().0.iter().map(word).collect()
    }
    let (data, is_signed) = (array.to_data(), !array.data_type().is_unsigned_integer());
    let width = array.data_type().primitive_width().unwrap_or_default();
    let bytes = &data.buffers()[0][data.offset() * width..][..data.len() * width];
    match width {
        1 => each::<1>(bytes, is_signed),
        2 => each::<2>(bytes, is_signed),
        4 => each::<4>(bytes, is_signed),
        8 => each::<8>(bytes, is_signed),
        16 => each::<16>(bytes, is_signed),
        _ => each::<32>(bytes, is_signed),
    }
}

/// A decimal of 32 bytes as one of 16, if it fits.
fn without_sign_extension(value: &[u8]) -> &[u8] {
    let (low, high) = value.split_at(value.len().min(size_of::<i128>()));
    let fill = (low[low.len() - 1].cast_signed() >> 7).cast_unsigned();
    if high.iter().all(|&byte| byte == fill) { low } else { value }
}

fn of_floats<F: Copy + Into<f64>>(values: &[F]) -> Vec<u64> {
    // Adding zero makes a negative zero positive.
    let word = |value: f64| if value.is_nan() { !NULL } else { (value + 0.0).to_bits() };
    values.iter().map(|&value| word(value.into())).collect()
}

fn of_strings<S: AsRef<[u8]>>(strings: impl IntoIterator<Item = Option<S>>) -> Vec<u64> {
    strings.into_iter().map(|string| string.map_or(NULL, |it| xxh3_64(it.as_ref()))).collect()
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
    |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
}

fn of_lists<O: OffsetSizeTrait>(array: &dyn Array) -> Vec<u64> {
    if let Some(lists) = array.as_list_opt::<O>() {
        return of_items(array, lists.values(), between(lists.offsets()));
    }
    let views = array.as_list_view::<O>();
    of_items(array, views.values(), |row| {
        let start = views.offsets()[row].as_usize();
        start..start + views.sizes()[row].as_usize()
    })
}

/// Hashes only the stretch of `items` that the lists use, since they may be a slice of far more.
fn of_items(
    lists: &dyn Array,
    items: &dyn Array,
    range: impl Fn(usize) -> Range<usize>,
) -> Vec<u64> {
    let ranges = || (0..lists.len()).map(|row| Some(range(row)).filter(|_| lists.is_valid(row)));
    let start = ranges().flatten().map(|it| it.start).min().unwrap_or(0);
    let end = ranges().flatten().map(|it| it.end).max().unwrap_or(0);
    let words = of_values(&items.slice(start, end - start));
    let of_list = |it: Range<usize>| {
        words[it.start - start..it.end - start].iter().fold(0, |hash, &word| combine(hash, word))
    };
    ranges().map(|range| range.map_or(NULL, of_list)).collect()
}

fn of_dictionary(array: &dyn Array) -> Vec<u64> {
    let dictionary = array.as_any_dictionary();
    let (values, keys) = (of_values(dictionary.values()), of_integers(dictionary.keys()));
    keys.into_iter().map(|key| values.get(key as usize).copied().unwrap_or(NULL)).collect()
}

fn of_union(array: &dyn Array) -> Vec<u64> {
    let union = array.as_union();
    let mut members = vec![Vec::new(); 1 << i8::BITS];
    for (id, _) in union.fields().iter() {
        members[usize::from(id.cast_unsigned())] = of_values(union.child(id));
    }
    let of_row = |row| {
        let id = union.type_id(row).cast_unsigned();
        combine(members[usize::from(id)][union.value_offset(row)], id.into())
    };
    (0..union.len()).map(of_row).collect()
}

fn of_runs<R: RunEndIndexType>(runs: &RunArray<R>) -> Vec<u64> {
    let values = of_values(runs.values());
    (0..runs.len()).map(|row| values[runs.get_physical_index(row)]).collect()
}
