//! Wrong calls, and outputs that are not what the reader needs.

use std::fs;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use dovetail::{ErrorKind, MapAttempt, Result, WriterOptions};
use futures::executor::block_on;

use super::arrays::dictionary;
use super::{Job, batch_of};
use crate::support::job::files;

#[track_caller]
fn assert_invalid<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

fn named(name: &str, column: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(column) as ArrayRef)]).unwrap()
}

#[test]
fn a_refused_batch_leaves_the_writer_as_it_was() {
    let job = Job::new(1, 2, &[]);
    let good = named("x", Int32Array::from(vec![1, 2]));
    let mut writer = job.writer(0, good.schema());
    block_on(async {
        assert_invalid(writer.write(2, &good).await, "no partition 2");
        assert_invalid(writer.write_rows(&[0, 7], &good).await, "no partition 7");
        assert_invalid(writer.write_rows(&[0], &good).await, "1 partitions were given for 2 rows");
        for (batch, cause) in [
            (named("y", Int32Array::from(vec![1])), "\"y\""),
            (named("x", Int64Array::from(vec![1])), "Int64"),
            (named("x", Int32Array::from(vec![None])), "not nullable"),
            (good.project(&[0, 0]).unwrap(), "2 columns"),
        ] {
            assert_invalid(writer.write(0, &batch).await, cause);
        }
        writer.write(1, &good).await.unwrap();
    });
    job.commit(writer);
    assert_eq!(job.read(job.plan()), [(1, good)]);
}

#[test]
fn what_cannot_be_stored_is_refused_at_the_start() {
    let job = Job::new(1, 1, &[]);
    let open = |options, fields: Vec<Field>| {
        job.client.arrow_writer(&job.shuffle, 0, 0, options, Schema::new(fields).into())
    };
    let twice = dictionary(DataType::Int8, dictionary(DataType::Int8, DataType::Utf8));
    let list = Field::new_list("list", Field::new("twice", twice, true), true);
    assert_invalid(open(WriterOptions::default(), vec![list]), "\"twice\" is a dictionary of a");

    let nested = |depth| {
        let leaf = Field::new("leaf", DataType::Int8, true);
        vec![(0..depth).fold(leaf, |item, _| Field::new_list("list", item, true))]
    };
    assert!(open(WriterOptions::default(), nested(60)).is_ok());
    assert_invalid(open(WriterOptions::default(), nested(64)), "nested too deeply");
}

#[test]
fn outputs_of_other_schemas_or_plain_records_are_refused() {
    let job = Job::new(3, 1, &[]);
    for (map, name) in [(0, "x"), (1, "y")] {
        let batch = named(name, Int32Array::from(vec![1]));
        let mut writer = job.writer(map, batch.schema());
        block_on(writer.write(0, &batch)).unwrap();
        job.commit(writer);
    }
    let mut plain = job.client.writer(&job.shuffle, 2, 0, WriterOptions::default()).unwrap();
    block_on(plain.write(0, b"bytes")).unwrap();
    job.tracker.register(&block_on(plain.commit()).unwrap().location, b"").unwrap();

    let plan = |map| job.tracker.plan(0, [map], 0..1).unwrap();
    assert_invalid(job.client.arrow_reader(&[plan(0), plan(1)]), "different schemas");
    assert_invalid(job.client.arrow_reader(&[plan(2)]), "not written as Arrow");
}

#[test]
fn a_lost_or_damaged_output_is_an_error_that_names_the_map() {
    for kind in [ErrorKind::OutputLost, ErrorKind::OutputCorrupt] {
        let job = Job::new(1, 1, &[("arrow.validate", "false"), ("compression", "none")]);
        job.deal(&[batch_of(Int32Array::from_iter_values(0..1000))]);
        let file = files(job.folder.path()).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        bytes[2000] ^= 1;
        fs::remove_file(&file).unwrap();
        if kind == ErrorKind::OutputCorrupt {
            fs::write(&file, bytes).unwrap();
        }
        let mut reader = job.client.arrow_reader(&[job.plan()]).unwrap();
        for _ in 0..2 {
            let error = block_on(reader.next()).unwrap_err();
            assert_eq!(
                (error.kind(), error.output()),
                (kind, Some(MapAttempt { map: 0, attempt: 0 }))
            );
        }
    }
}

#[test]
fn an_aborted_writer_leaves_nothing() {
    let job = Job::new(1, 1, &[("memory", "1m"), ("compression", "none")]);
    let batch = batch_of(StringArray::from_iter_values((0..3000).map(|_| "x".repeat(1000))));
    let mut writer = job.writer(0, batch.schema());
    block_on(writer.write(0, &batch)).unwrap();
    assert!(writer.memory_used() > 0);
    block_on(writer.abort());
    assert_eq!((files(job.folder.path()), job.client.counters()["memory.used"]), (vec![], 0));
}

#[test]
fn a_batch_does_not_lose_its_extension_type_to_the_writers_schema() {
    let typed = |name: Option<&str>| {
        let metadata = name.map(|name| ("ARROW:extension:name".to_owned(), name.to_owned()));
        let metadata: std::collections::HashMap<_, _> = metadata.into_iter().collect();
        let schema =
            Schema::new(vec![Field::new("x", DataType::Utf8, true).with_metadata(metadata)]);
        RecordBatch::try_new(schema.into(), vec![Arc::new(StringArray::from(vec!["{}"]))]).unwrap()
    };
    let (job, json) = (Job::new(1, 1, &[]), typed(Some("arrow.json")));
    for other in [None, Some("other")] {
        let mut writer = job.writer(0, typed(other).schema());
        assert_invalid(block_on(writer.write(0, &json)), "extension type \"arrow.json\"");
    }
    let mut writer = job.writer(0, json.schema());
    block_on(writer.write(0, &typed(None))).unwrap();
    job.commit(writer);
    assert_eq!(job.read(job.plan()), [(0, json)]);
}
