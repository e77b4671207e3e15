//! What is stored, in how many records, and with how much memory.

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int16Type, Int32Type};
use arrow_array::{
    BinaryArray, DictionaryArray, Int8Array, Int16Array, Int32Array, Int64Array, LargeListArray,
    ListViewArray, NullArray, RecordBatch, RunArray, StringArray, StringViewArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};
use dovetail::{Commit, ErrorKind};
use futures::executor::block_on;

use super::{Job, batch_of};

fn names(range: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    range.map(|i| format!("a name too long to inline {i:06}"))
}

fn records(commit: &Commit) -> u64 {
    commit.sizes.iter().map(|size| size.records).sum()
}

fn record_bytes(commit: &Commit) -> u64 {
    commit.sizes.iter().map(|size| size.record_bytes).sum()
}

#[test]
fn values_that_no_row_uses_are_not_stored() {
    let values = Arc::new(StringArray::from_iter_values(names(0..20_000)));
    let spread = || (0..1000).map(|i| i * 20);
    let item = Arc::new(Field::new("item", DataType::Utf8, false));
    for batch in [
        batch_of(StringViewArray::from_iter_values(names(0..20_000)).slice(700, 1000)),
        batch_of(DictionaryArray::new(Int32Array::from_iter_values(spread()), values.clone())),
        batch_of(ListViewArray::new(item, spread().collect(), vec![1; 1000].into(), values, None)),
    ] {
        let job = Job::new(1, 20, &[]);
        let batches = [batch];
        let stored = record_bytes(&job.deal(&batches));
        assert!(stored < 1000 * 48 + 20 * 600, "{stored} bytes of {:?}", batches[0].schema());
        job.assert_dealt(&batches, &job.read(job.plan()));
    }
}

#[test]
fn small_batches_are_joined_and_their_dictionaries_merged() {
    let batch = |first: usize| {
        let values = Arc::new(StringArray::from_iter_values(names(first % 9..first % 9 + 7)));
        batch_of(DictionaryArray::new(
            (0..200).map(|i| (i % 7) as i8).collect::<Int8Array>(),
            values,
        ))
    };
    let job = Job::new(1, 200, &[]);
    let batches: Vec<_> = (0..150).map(batch).collect();
    assert_eq!(records(&job.deal(&batches)), 200);
    let pieces = job.read(job.plan());
    assert!(pieces.iter().all(|(_, b)| b.column(0).as_any_dictionary().values().len() == 9));
    job.assert_dealt(&batches, &pieces);
}

#[test]
fn rows_find_their_way_among_millions_of_partitions() {
    let job = Job::new(1, 1 << 25, &[]);
    let ids = [0, 1, 255, 256, 257, 1 << 16, 1 << 24, (1 << 25) - 1];
    let batch = batch_of(Int64Array::from_iter_values(0..800));
    let mut writer = job.writer(0, batch.schema());
    block_on(writer.write_rows(&ids.repeat(100), &batch)).unwrap();
    job.commit(writer);
    let rows_from = |first| batch_of(Int64Array::from_iter_values((first..800).step_by(ids.len())));
    assert_eq!(job.read(job.plan()), ids.into_iter().zip((0..).map(rows_from)).collect::<Vec<_>>());
}

#[test]
fn rows_that_do_not_fit_one_array_go_in_several() {
    let many_values = |number: usize| {
        let values = StringArray::from_iter_values(names(number * 100..number * 100 + 100));
        batch_of(DictionaryArray::<Int8Type>::new((0..100).collect(), Arc::new(values)))
    };
    let long_run = |number: usize| {
        let (ends, values) = (Int16Array::from(vec![9000]), Int64Array::from(vec![number as i64]));
        batch_of(RunArray::<Int16Type>::try_new(&ends, &values).unwrap())
    };
    for batches in [[0, 1, 2, 3].map(many_values), [0, 1, 2, 3].map(long_run)] {
        let job = Job::new(1, 1, &[]);
        assert!(records(&job.deal(&batches)) > 1);
        job.assert_dealt(&batches, &job.read(job.plan()));
    }
}

#[test]
fn an_ordered_dictionary_comes_back_whole() {
    let ranked = |ranks: &StringArray| {
        let column =
            DictionaryArray::<Int32Type>::new(vec![1; 500].into(), Arc::new(ranks.clone()));
        let field = batch_of(column.clone()).schema().field(0).clone().with_dict_is_ordered(true);
        RecordBatch::try_new(Schema::new(vec![field]).into(), vec![Arc::new(column)]).unwrap()
    };
    let large = StringArray::from_iter_values(names(0..10_000));
    let small = StringArray::from(vec!["low", "medium", "high"]);
    let job = Job::new(1, 1, &[]);
    let batches = [&large, &large, &small].map(ranked);
    assert!(records(&job.deal(&batches)) <= 4);
    let pieces = job.read(job.plan());
    for (_, piece) in &pieces {
        assert_eq!(piece.schema().field(0).dict_is_ordered(), Some(true));
        assert!(
            [&large, &small].contains(&piece.column(0).as_any_dictionary().values().as_string())
        );
    }
    job.assert_dealt(&batches, &pieces);
}

#[test]
fn each_piece_of_a_split_plan_can_be_read_alone() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut batch = |_| {
        let noise = (0..8).map(|_| (0..30_000).map(|_| rng.u8(..)).collect::<Vec<_>>());
        let values = Arc::new(BinaryArray::from_iter_values(noise));
        batch_of(DictionaryArray::<Int8Type>::new((0..8).collect(), values))
    };
    let job = Job::new(1, 1, &[]);
    let batches: Vec<_> = (0..20).map(&mut batch).collect();
    job.deal(&batches);
    let plans = block_on(job.client.split(&job.plan(), 1)).unwrap();
    assert!(plans.len() > 2);
    job.assert_dealt(
        &batches,
        &plans.into_iter().flat_map(|plan| job.read(plan)).collect::<Vec<_>>(),
    );
}

#[test]
fn a_batch_far_over_the_budget_is_written_within_it() {
    let job = Job::new(1, 50, &[("memory", "8m"), ("compression", "none")]);
    let row = |i: u32| [i.to_le_bytes(); 1000].concat();
    let batches = [batch_of(BinaryArray::from_iter_values((0..10_000).map(row)))];
    assert!(job.deal(&batches).peak_memory <= 8 << 20);
    assert_eq!(job.client.counters()["memory.used"], 0);
    job.assert_dealt(&batches, &job.read(job.plan()));
}

#[test]
fn a_few_huge_rows_among_small_ones_do_not_make_one_huge_record() {
    let job = Job::new(1, 1, &[("compression", "none")]);
    let row = |i: usize| vec![i as u8; if (5000..5004).contains(&i) { 3 << 20 } else { 1 }];
    let batches = [batch_of(BinaryArray::from_iter_values((0..6000).map(row)))];
    job.deal(&batches);
    let pieces = job.read(job.plan());
    assert!(pieces.iter().all(|(_, b)| b.column(0).as_binary::<i32>().values().len() <= 8 << 20));
    job.assert_dealt(&batches, &pieces);
}

#[test]
fn sizes_count_rows_in_a_commit_and_at_the_tracker() {
    let job = Job::new(1, 2, &[("compression", "none")]);
    let row = |i: usize| vec![i as u8; if i == 7 { 3 << 20 } else { 2 }];
    let commit = job.deal(&[batch_of(BinaryArray::from_iter_values((0..200_001).map(row)))]);
    let pieces = job.read(job.plan());
    for size in &commit.sizes {
        let own = pieces.iter().filter(|(partition, _)| *partition == size.partition);
        assert_eq!(size.records, own.count() as u64);
    }
    let found = commit.sizes.iter().map(|size| (size.rows, size.record_bytes));
    assert_eq!(Vec::from_iter(found), [(100_001, 600_006), (100_000, 599_998 + (3 << 20))]);
    assert_eq!(block_on(job.tracker.sizes(0)).unwrap(), commit.sizes);
}

#[test]
fn views_that_share_a_long_value_are_written_within_the_budget() {
    let job = Job::new(1, 3, &[("memory", "8m")]);
    let values = (0..2000).map(|row| if row < 1000 { String::new() } else { "x".repeat(50_000) });
    let mut views = StringViewBuilder::new().with_deduplicate_strings();
    views.extend(values.map(Some));
    let batches = [batch_of(views.finish())];
    assert!(job.deal(&batches).peak_memory <= 8 << 20);
    job.assert_dealt(&batches, &job.read(job.plan()));
}

#[test]
fn a_row_over_the_limit_is_refused_before_it_is_copied() {
    let item = Arc::new(Field::new("item", DataType::Null, true));
    let offsets = OffsetBuffer::from_lengths([1 << 40]);
    let batch =
        batch_of(LargeListArray::new(item, offsets, Arc::new(NullArray::new(1 << 40)), None));
    let job = Job::new(1, 1, &[]);
    let error = block_on(job.writer(0, batch.schema()).write(0, &batch)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
}

#[test]
fn a_client_fetches_a_schema_once() {
    let job = Job::new(1, 1, &[]);
    job.deal(&[batch_of(Int64Array::from_iter_values(0..10))]);
    let requests_of_a_read = || {
        let before = job.client.counters()["requests.get"];
        job.read(job.plan());
        job.client.counters()["requests.get"] - before
    };
    assert_eq!([requests_of_a_read(), requests_of_a_read()], [2, 1]);
}
