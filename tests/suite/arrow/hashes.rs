//! Hashes of rows: of a whole output, and for picking partitions.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float32Array, Float64Array, Int8Array, Int64Array,
    RecordBatch, StringArray, StringViewArray,
};
use arrow_cmp::make_comparator;
use arrow_schema::{DataType, Field};
use dovetail::WriterOptions;
use dovetail::arrow::hash_partitions;
use fastrand::Rng;
use futures::executor::block_on;

use super::arrays::{flat_types, nested_types, random_array};
use super::{Job, batch_of};

fn content_hash(job: &Job, writes: &[(u32, RecordBatch)]) -> u64 {
    let (options, schema) = (WriterOptions::default().content_hash(true), writes[0].1.schema());
    let mut writer = job.client.arrow_writer(&job.shuffle, 0, 1, options, schema).unwrap();
    writes.iter().for_each(|(partition, batch)| block_on(writer.write(*partition, batch)).unwrap());
    block_on(writer.commit()).unwrap().content_hash.unwrap()
}

/// Rows that come back lack what their nulls and slices hid, and have other dictionaries.
#[test]
fn a_content_hash_sees_rows_and_partitions_but_not_order_or_layout() {
    let mut rng = Rng::with_seed(0);
    for data_type in [flat_types(), nested_types(&DataType::Utf8View)].concat() {
        let job = Job::new(1, 2, &[]);
        let batch = batch_of(random_array(&mut rng, &Field::new("x", data_type, true), 60));
        let whole = content_hash(&job, &[(0, batch.clone())]);
        let mut writer = job.writer(0, batch.schema());
        block_on(writer.write(0, &batch)).unwrap();
        assert_eq!(job.commit(writer).content_hash, None);
        let (_, back) = job.read(job.plan()).remove(0);
        let (first, rest) = (back.slice(0, 13), back.slice(13, 47));
        assert_eq!(content_hash(&job, &[(0, rest.clone()), (0, first.clone())]), whole);
        assert_ne!(content_hash(&job, &[(0, rest), (1, first)]), whole);
        let compare = make_comparator(back.column(0), back.column(0), Default::default()).unwrap();
        for row in 1..5 {
            let changed = content_hash(&job, &[(0, back.slice(row, 1)), (0, back.slice(1, 59))]);
            assert_eq!(changed == whole, compare(0, row).is_eq(), "row {row} of {back:?}");
        }
    }
}

fn partitions(column: impl Array + 'static) -> Vec<u32> {
    hash_partitions(&[Arc::new(column) as ArrayRef], 1000).unwrap()
}

/// Processes of different releases may write one shuffle, so these numbers never change.
#[test]
fn equal_keys_get_the_same_partition_in_any_type() {
    let (numbers, names) =
        ([Some(-1), Some(7), None], [Some("a"), None, Some("longer than a view")]);
    assert_eq!(partitions(Int8Array::from_iter(numbers)), [893, 389, 41]);
    assert_eq!(
        partitions(Int64Array::from_iter(numbers.map(|it| it.map(i64::from)))),
        [893, 389, 41]
    );
    assert_eq!(partitions(StringArray::from_iter(names)), [858, 41, 145]);
    assert_eq!(partitions(StringViewArray::from_iter(names)), [858, 41, 145]);
    assert_eq!(partitions(DictionaryArray::<Int8Type>::from_iter(names)), [858, 41, 145]);
    assert_eq!(
        partitions(Float32Array::from(vec![-0.0, f32::NAN, 1.5])),
        partitions(Float64Array::from(vec![0.0, -f64::NAN, 1.5]))
    );
}

#[test]
fn keys_in_a_pattern_are_spread_evenly() {
    let mut counts = [0; 1000];
    for partition in partitions(Int64Array::from_iter_values((0..200_000).map(|key| key * 1000))) {
        counts[partition as usize] += 1;
    }
    assert!(counts.iter().all(|count| (130..270).contains(count)));
}
