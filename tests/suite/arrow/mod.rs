//! Arrow batches through the Rust API.

mod c_api;
mod foreign;
mod golden;
mod hashes;
mod refusals;
mod sizes;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_cmp::make_comparator;
use arrow_schema::{DataType, Field, Schema, SchemaRef, SortOptions};
use dovetail::arrow::ArrowWriter;
use dovetail::{Client, Commit, Plan, Shuffle, Tracker, WriterOptions};
use dovetail_testing::arrays;
use fastrand::Rng;
use futures::executor::block_on;
use tempfile::TempDir;

use arrays::{dictionary, flat_types, nested_types, random_array};

struct Job {
    client: Client,
    tracker: Tracker,
    shuffle: Shuffle,
    folder: TempDir,
}

impl Job {
    fn new(maps: u32, partitions: u32, settings: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = [("root", folder.path().to_str().unwrap()), crate::support::job::NO_LEASE];
        let client = Client::new(root.iter().chain(settings).copied()).unwrap();
        let tracker = Tracker::new(&client, "arrow").unwrap();
        let shuffle = tracker.register_shuffle(0, maps, partitions).unwrap();
        Self { client, tracker, shuffle, folder }
    }

    fn writer(&self, map: u32, schema: SchemaRef) -> ArrowWriter {
        self.client.arrow_writer(&self.shuffle, map, 0, WriterOptions::default(), schema).unwrap()
    }

    fn commit(&self, writer: ArrowWriter) -> Commit {
        let commit = block_on(writer.commit()).unwrap();
        self.tracker.register(&commit.location, b"").unwrap();
        commit
    }

    /// Writes map 0, dealing out the rows of each batch in turn.
    fn deal(&self, batches: &[RecordBatch]) -> Commit {
        let mut writer = self.writer(0, batches[0].schema());
        for batch in batches {
            let partitions = (0..self.shuffle.partitions()).cycle().take(batch.num_rows());
            block_on(writer.write_rows(&partitions.collect::<Vec<_>>(), batch)).unwrap();
        }
        self.commit(writer)
    }

    fn plan(&self) -> Plan {
        self.tracker.plan(0, 0..self.shuffle.maps(), 0..self.shuffle.partitions()).unwrap()
    }

    fn read(&self, plan: Plan) -> Vec<(u32, RecordBatch)> {
        let mut reader = self.client.arrow_reader(&[plan]).unwrap();
        std::iter::from_fn(|| block_on(reader.next()).unwrap()).collect()
    }

    /// Checks what comes back after `deal`.
    fn assert_dealt(&self, batches: &[RecordBatch], pieces: &[(u32, RecordBatch)]) {
        let step = self.shuffle.partitions() as usize;
        for partition in 0..step {
            let rows = |batch: &RecordBatch| (partition..batch.num_rows()).step_by(step);
            let mut expected = batches.iter().flat_map(|b| rows(b).map(move |row| (b, row)));
            for (_, piece) in pieces.iter().filter(|(p, _)| *p as usize == partition) {
                for row in 0..piece.num_rows() {
                    assert_same_row((piece, row), expected.next().expect("too many rows"));
                }
            }
            assert!(expected.next().is_none(), "too few rows");
        }
    }
}

fn batch_of(column: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", Arc::new(column) as ArrayRef, true)]).unwrap()
}

fn assert_same_row((got, row): (&RecordBatch, usize), (expected, original): (&RecordBatch, usize)) {
    assert_eq!(got.schema(), expected.schema());
    for (got, expected) in got.columns().iter().zip(expected.columns()) {
        let compare = make_comparator(got, expected, SortOptions::default()).unwrap();
        assert!(compare(row, original).is_eq(), "a value of {} changed", got.data_type());
    }
}

/// Two maps write batches in both ways. A row's first column says which it is.
fn round_trip(seed: u64, most_rows: u32, types: Vec<DataType>, settings: &[(&str, &str)]) {
    const BATCHES: u32 = 6;
    let mut rng = Rng::with_seed(seed);
    let columns = types.into_iter().enumerate().map(|(i, t)| Field::new(format!("c{i}"), t, true));
    let fields: Vec<_> =
        [Field::new("id", DataType::UInt32, false)].into_iter().chain(columns).collect();
    let metadata = (0..9).map(|i| (format!("key {i}"), "välue".to_string()));
    let schema =
        Schema::new_with_metadata(fields, metadata.collect::<std::collections::HashMap<_, _>>());
    let schema = Arc::new(schema);

    let job = Job::new(2, 3, settings);
    let mut writers = [0, 1].map(|map| job.writer(map, schema.clone()));
    let mut written = Vec::new();
    for number in 0..BATCHES {
        let rows = if number == 1 { 0 } else { rng.u32(1..most_rows) };
        let ids = UInt32Array::from_iter_values((0..rows).map(|row| number * most_rows + row));
        let mut columns: Vec<ArrayRef> = vec![Arc::new(ids)];
        columns
            .extend(schema.fields()[1..].iter().map(|f| random_array(&mut rng, f, rows as usize)));
        let batch = RecordBatch::try_new(schema.clone(), columns).unwrap();
        let mut partitions: Vec<u32> = (0..rows).map(|_| rng.u32(..3)).collect();
        let writer = &mut writers[number as usize % 2];
        if number % 3 == 2 {
            partitions.fill(1);
            block_on(writer.write(1, &batch)).unwrap();
        } else {
            block_on(writer.write_rows(&partitions, &batch)).unwrap();
        }
        written.push((batch, partitions));
    }
    writers.into_iter().for_each(|writer| drop(job.commit(writer)));

    let mut last_ids = [[None; 3]; 2];
    let mut rows = 0;
    for (partition, piece) in job.read(job.plan()) {
        piece.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        for (row, &id) in piece.column(0).as_primitive::<UInt32Type>().values().iter().enumerate() {
            let (number, original) = ((id / most_rows) as usize, (id % most_rows) as usize);
            let (batch, partitions) = &written[number];
            assert_eq!(partitions[original], partition);
            assert!(last_ids[number % 2][partition as usize].replace(id) < Some(id));
            assert_same_row((&piece, row), (batch, original));
            rows += 1;
        }
    }
    assert_eq!(rows, written.iter().map(|(batch, _)| batch.num_rows()).sum::<usize>());
}

#[test]
fn every_type_round_trips_alone_and_nested() {
    round_trip(0, 40, flat_types(), &[]);
    round_trip(1, 40, flat_types(), &[("arrow.validate", "false"), ("compression", "zstd")]);
    for (seed, inner) in (2..).zip(flat_types()) {
        round_trip(seed, 40, nested_types(&inner), &[]);
    }
}

/// The pool is emptied many times, and its blocks are spilled.
#[test]
fn every_type_round_trips_in_little_memory() {
    let types =
        || [flat_types(), nested_types(&DataType::Utf8), nested_types(&DataType::Int64)].concat();
    let key = "00".repeat(32);
    round_trip(0, 600, types(), &[("memory", "2m")]);
    round_trip(
        1,
        600,
        types(),
        &[("memory", "2m"), ("compression", "none"), ("encryption.key", &key)],
    );
}

#[test]
fn every_nesting_of_two_levels_round_trips() {
    let leaves =
        [DataType::Boolean, DataType::Utf8View, dictionary(DataType::UInt16, DataType::Utf8)];
    for (seed, inner) in (0..).zip(leaves.iter().flat_map(nested_types)) {
        round_trip(seed, 40, nested_types(&inner), &[]);
    }
}

#[test]
fn batches_with_no_columns_keep_their_row_counts() {
    let job = Job::new(1, 3, &[]);
    let options = RecordBatchOptions::new().with_row_count(Some(100_000));
    let batch =
        RecordBatch::try_new_with_options(Schema::empty().into(), vec![], &options).unwrap();
    job.deal(&[batch]);
    let mut rows = [0; 3];
    job.read(job.plan()).iter().for_each(|(p, piece)| rows[*p as usize] += piece.num_rows());
    assert_eq!(rows, [33_334, 33_333, 33_333]);
}

#[test]
fn an_output_with_no_rows_still_has_its_schema() {
    let job = Job::new(1, 2, &[]);
    let batch = batch_of(UInt32Array::from_iter_values([]));
    assert!(job.deal(std::slice::from_ref(&batch)).sizes.is_empty());
    let mut reader = job.client.arrow_reader(&[job.plan()]).unwrap();
    assert_eq!(block_on(reader.next()).unwrap(), None);
    assert_eq!(block_on(reader.schema()).unwrap(), batch.schema());

    let mut of_no_maps = job.client.arrow_reader(&[]).unwrap();
    assert!(block_on(of_no_maps.schema()).unwrap().fields().is_empty());
}
