//! Rows in Spark's layout through a whole writer and reader, beside LZ4 alone as Spark applies it.

use std::path::Path;

use dovetail::{Batch, WriterOptions};
use futures::executor::block_on;
use lz4_flex::block::{compress, decompress_into};

use crate::table::{Column, Table};
use crate::{Job, Outcome, Trial, compare, partition_of, timed};

/// Spark compresses each partition in blocks of this size.
const SPARK_BLOCK_BYTES: usize = 32 << 10;
const BATCH_ROWS: usize = 1024;

#[derive(Default)]
struct Rows {
    data: Vec<u8>,
    lengths: Vec<u32>,
    keys: Vec<i64>,
    fixed_width: u32,
}

pub fn run(table: &Table) -> Outcome {
    let two_longs = (0..5_000_000).collect::<Vec<i64>>();
    let columns = [1, 7].map(|factor| Column::Long(two_longs.iter().map(|n| n * factor).collect()));
    let narrow = Table { order_keys: two_longs, columns: columns.into() };
    for (name, table) in [("lineitem", table), ("two longs", &narrow)] {
        let rows = &unsafe_rows(table);
        for count in [200, 2000] {
            let partitions: Vec<_> =
                rows.keys.iter().map(|&key| partition_of(key, count)).collect();
            let streams = spark_streams(rows, &partitions, count);
            compare(
                &format!("{name} as UnsafeRows, {count} partitions"),
                rows.data.len(),
                &[
                    ("LZ4 alone, on grouped rows in memory", &|_| lz4_alone(&streams)),
                    ("Dovetail, rows", &|at| dovetail(rows, &partitions, count, 0, at)),
                    ("Dovetail, planes", &|at| {
                        dovetail(rows, &partitions, count, rows.fixed_width, at)
                    }),
                ],
            )?;
        }
    }
    Ok(())
}

/// A word of null bits, a word for each column, then the strings, each padded to whole words.
fn unsafe_rows(table: &Table) -> Rows {
    let width = 8 + 8 * table.columns.len();
    let mut rows =
        Rows { keys: table.order_keys.clone(), fixed_width: width as u32, ..Rows::default() };
    for i in 0..table.order_keys.len() {
        let mut row = vec![0; width];
        for (field, column) in (1..).zip(&table.columns) {
            let word = match column {
                Column::Long(values) | Column::Decimal(values) => values[i] as u64,
                Column::Int(values) | Column::Date(values) => u64::from(values[i] as u32),
                Column::Text(values) => {
                    let offset = row.len();
                    row.extend(values[i].as_bytes());
                    row.resize(row.len().next_multiple_of(8), 0);
                    (offset as u64) << 32 | values[i].len() as u64
                }
            };
            row[8 * field..][..8].copy_from_slice(&word.to_le_bytes());
        }
        rows.lengths.push(row.len() as u32);
        rows.data.extend(row);
    }
    rows
}

/// Each partition's rows, each after its length.
fn spark_streams(rows: &Rows, partitions: &[u32], count: u32) -> Vec<Vec<u8>> {
    let mut streams = vec![Vec::new(); count as usize];
    let mut rest = rows.data.as_slice();
    for (&length, &partition) in rows.lengths.iter().zip(partitions) {
        let row;
        (row, rest) = rest.split_at(length as usize);
        streams[partition as usize].extend(length.to_be_bytes().iter().chain(row));
    }
    streams
}

fn lz4_alone(streams: &[Vec<u8>]) -> Outcome<Trial> {
    let blocks = streams.iter().flat_map(|stream| stream.chunks(SPARK_BLOCK_BYTES));
    let (write_seconds, blocks) = timed(|| Ok(blocks.map(compress).collect::<Vec<_>>()))?;
    let (read_seconds, ()) = timed(|| {
        let mut out = vec![0; SPARK_BLOCK_BYTES];
        Ok(blocks.iter().try_for_each(|block| decompress_into(block, &mut out).map(drop))?)
    })?;
    let stored_bytes = blocks.iter().map(|block| block.len() as u64).sum();
    Ok(Trial { write_seconds, read_seconds, stored_bytes })
}

fn dovetail(
    rows: &Rows,
    partitions: &[u32],
    count: u32,
    width: u32,
    root: &Path,
) -> Outcome<Trial> {
    let job = Job::new(root, count, &[])?;
    let (write_seconds, commit) = timed(|| {
        let options = WriterOptions::default().fixed_width(width);
        let mut writer = job.client.writer(&job.shuffle, 0, 0, options)?;
        let mut rest = rows.data.as_slice();
        for (lengths, partitions) in
            rows.lengths.chunks(BATCH_ROWS).zip(partitions.chunks(BATCH_ROWS))
        {
            let data;
            (data, rest) = rest.split_at(lengths.iter().sum::<u32>() as usize);
            block_on(writer.write_batch(Batch::new(data, lengths, partitions)?))?;
        }
        Ok(block_on(writer.commit())?)
    })?;
    let (plans, stored_bytes) = job.register(&commit)?;
    let (read_seconds, read) = timed(|| {
        let mut reader = job.client.reader(&plans)?;
        let mut read = (0, 0);
        while let Some(records) = block_on(reader.next())? {
            read = (read.0 + records.lengths().len(), read.1 + records.data().len());
        }
        Ok(read)
    })?;
    if read != (rows.lengths.len(), rows.data.len()) {
        return Err("the rows came back changed".into());
    }
    Ok(Trial { write_seconds, read_seconds, stored_bytes })
}
