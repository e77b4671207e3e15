//! Arrow batches of several shapes, beside one LZ4 IPC file a partition written with arrow-rs.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{RecordBatch, UInt32Array};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_select::coalesce::BatchCoalescer;
use arrow_select::take::take_record_batch;
use dovetail::WriterOptions;
use futures::executor::block_on;

use crate::columns::{self, Maker};
use crate::table::Table;
use crate::{Job, Outcome, Trial, compare, partition_of, timed};

const BATCH_ROWS: usize = 8192;
/// The pieces that the joining peer writes, which it holds about 35 MB to gather at 200 partitions.
const JOINED_ROWS: usize = 1024;

/// Batches, and the partition of each of their rows.
type Input = [(RecordBatch, Vec<u32>)];

const CASES: [(&str, Maker, u32); 6] = [
    ("lineitem", columns::lineitem, 200),
    ("lineitem", columns::lineitem, 2000),
    ("strings", columns::strings, 200),
    ("sparse", columns::sparse, 200),
    ("nested", columns::nested, 200),
    ("random", columns::random, 200),
];

/// Runs the cases whose titles hold `only`.
pub fn run(table: &Table, only: &str) -> Outcome {
    for (name, make, partitions) in CASES {
        let title = format!("{name} as Arrow batches, {partitions} partitions");
        if title.contains(only) {
            run_case(&title, &input(table, make, partitions)?, partitions)?;
        }
    }
    Ok(())
}

fn input(table: &Table, make: Maker, partitions: u32) -> Outcome<Vec<(RecordBatch, Vec<u32>)>> {
    let rows = table.order_keys.len();
    let one = |first: usize| {
        let batch = make(table, first..rows.min(first + BATCH_ROWS))?;
        let each = keys(&batch).iter().map(|&key| partition_of(key, partitions)).collect();
        Ok((batch, each))
    };
    (0..rows).step_by(BATCH_ROWS).map(one).collect()
}

fn run_case(title: &str, input: &Input, partitions: u32) -> Outcome {
    let buffers = input.iter().flat_map(|(batch, _)| batch.columns());
    let raw_bytes = buffers.map(|column| column.to_data().get_slice_memory_size());
    compare(
        title,
        raw_bytes.sum::<Result<_, _>>()?,
        &[
            ("IPC files, pieces joined, not synced", &|at| {
                ipc_files(input, at, partitions, JOINED_ROWS)
            }),
            ("IPC files, piece by piece, not synced", &|at| ipc_files(input, at, partitions, 0)),
            ("Dovetail", &|at| dovetail(input, at, partitions, "true")),
            ("Dovetail, arrow.validate=false", &|at| dovetail(input, at, partitions, "false")),
        ],
    )
}

fn keys(batch: &RecordBatch) -> &[i64] {
    batch.column(0).as_primitive::<Int64Type>().values()
}

/// A sum of the keys' low halves, to check that every row came back.
fn checksum(batch: &RecordBatch) -> i64 {
    keys(batch).iter().map(|key| key & 0xffff_ffff).sum()
}

fn check(input: &Input, sum: i64) -> Outcome {
    let expected: i64 = input.iter().map(|(batch, _)| checksum(batch)).sum();
    if sum == expected { Ok(()) } else { Err("the rows came back changed".into()) }
}

fn dovetail(input: &Input, root: &Path, partitions: u32, validate: &str) -> Outcome<Trial> {
    let job = Job::new(root, partitions, &[("arrow.validate", validate)])?;
    let (write_seconds, commit) = timed(|| {
        let (options, schema) = (WriterOptions::default(), input[0].0.schema());
        let mut writer = job.client.arrow_writer(&job.shuffle, 0, 0, options, schema)?;
        for (batch, partitions) in input {
            block_on(writer.write_rows(partitions, batch))?;
        }
        Ok(block_on(writer.commit())?)
    })?;
    let (plans, stored_bytes) = job.register(&commit)?;
    let (read_seconds, ()) = timed(|| {
        let mut sum = 0;
        for plan in plans {
            let mut reader = job.client.arrow_reader(&[plan])?;
            while let Some((_, batch)) = block_on(reader.next())? {
                sum += checksum(&batch);
            }
        }
        check(input, sum)
    })?;
    Ok(Trial { write_seconds, read_seconds, stored_bytes })
}

/// Joins each partition's pieces into batches of `joined_rows`, unless that is 0.
fn ipc_files(input: &Input, folder: &Path, partitions: u32, joined_rows: usize) -> Outcome<Trial> {
    let paths: Vec<_> = (0..partitions).map(|p| folder.join(p.to_string())).collect();
    let (write_seconds, ()) = timed(|| {
        let schema = input[0].0.schema();
        let lz4 =
            IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
        let mut files = Vec::new();
        for path in &paths {
            let file = BufWriter::with_capacity(1 << 16, File::create(path)?);
            let writer = FileWriter::try_new_with_options(file, &schema, lz4.clone())?;
            files.push((writer, BatchCoalescer::new(schema.clone(), joined_rows.max(1))));
        }
        for (batch, partitions) in input {
            let mut rows = vec![Vec::new(); paths.len()];
            (0..).zip(partitions).for_each(|(row, &p)| rows[p as usize].push(row));
            let sorted = take_record_batch(batch, &UInt32Array::from(rows.concat()))?;
            let mut start = 0;
            for ((writer, joiner), rows) in
                files.iter_mut().zip(&rows).filter(|(_, rows)| !rows.is_empty())
            {
                let piece = sorted.slice(start, rows.len());
                start += rows.len();
                if joined_rows == 0 {
                    writer.write(&piece)?;
                } else {
                    joiner.push_batch(piece)?;
                    std::iter::from_fn(|| joiner.next_completed_batch())
                        .try_for_each(|b| writer.write(&b))?;
                }
            }
        }
        for (mut writer, mut joiner) in files {
            joiner.finish_buffered_batch()?;
            joiner.next_completed_batch().iter().try_for_each(|batch| writer.write(batch))?;
            writer.finish()?;
        }
        Ok(())
    })?;
    let (read_seconds, ()) = timed(|| {
        let mut sum = 0;
        for path in &paths {
            for batch in FileReader::try_new_buffered(File::open(path)?, None)? {
                sum += checksum(&batch?);
            }
        }
        check(input, sum)
    })?;
    let stored_bytes = paths.iter().map(|path| Ok(path.metadata()?.len())).sum::<Outcome<_>>()?;
    Ok(Trial { write_seconds, read_seconds, stored_bytes })
}
