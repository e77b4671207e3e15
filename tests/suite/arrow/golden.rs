//! The Arrow outputs that format version 1 stored must open whole in this release.

use std::fs;

use arrow_array::RecordBatch;
use dovetail::{Shuffle, Tracker};
use dovetail_testing::golden::arrow::{batch, in_every_form};
use dovetail_testing::golden::{NONCE, folder};

use crate::support::job::{block_on, client_on};

#[test]
fn the_kept_output_of_ipc_records_opens_whole() {
    assert_opens("arrow", batch(), 0);
}

#[test]
fn the_kept_output_of_columns_opens_whole() {
    assert_opens("columns", in_every_form(), 600);
}

fn assert_opens(set: &str, batch: RecordBatch, counted_rows: u64) {
    let folder = folder(1, set);
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Shuffle::from_bytes(&fs::read(folder.join("shuffle")).unwrap()).unwrap();
    let tracker = Tracker::mirror(&client, &shuffle).unwrap();
    tracker.register(&block_on(client.locate(&shuffle, 0, 0, NONCE)).unwrap(), b"").unwrap();
    let mut reader = client.arrow_reader(&[tracker.plan(0, [0], 0..2).unwrap()]).unwrap();
    assert_eq!(block_on(reader.next()).unwrap(), Some((1, batch)));
    let size = block_on(tracker.sizes(0)).unwrap()[0];
    assert_eq!((size.records, size.rows), (1, counted_rows));
    assert_eq!(block_on(reader.next()).unwrap(), None);
}
