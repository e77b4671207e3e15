//! The Arrow output that format version 1 stored must open whole in this release.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{ArrayRef, DictionaryArray, ListArray, RecordBatch, StringViewArray};
use dovetail::{Shuffle, Tracker, WriterOptions};
use futures::executor::block_on;

use crate::support::job::client_on;

const NONCE: u64 = 0x0123_4567_89ab_cdef;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1/arrow")
}

fn batch() -> RecordBatch {
    let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
    let columns: [(_, ArrayRef); 3] = [
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("view", Arc::new(StringViewArray::from(vec!["", "short", "too long to be inline"]))),
        ("dictionary", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn the_kept_output_opens_whole() {
    let client = client_on(&folder().join("root"), &[]);
    let shuffle = Shuffle::from_bytes(&fs::read(folder().join("shuffle")).unwrap()).unwrap();
    let tracker = Tracker::mirror(&client, &shuffle).unwrap();
    tracker.register(&block_on(client.locate(&shuffle, 0, 0, NONCE)).unwrap(), b"").unwrap();
    let mut reader = client.arrow_reader(&[tracker.plan(0, [0], 0..2).unwrap()]).unwrap();
    assert_eq!(block_on(reader.next()).unwrap(), Some((1, batch())));
    assert_eq!(block_on(reader.next()).unwrap(), None);
}

#[test]
#[ignore = "writes the golden Arrow output of a new format version"]
fn write_current_version() {
    fs::create_dir(folder()).expect("golden files are never replaced");
    let client = client_on(&folder().join("root"), &[]);
    let shuffle = Tracker::new(&client, "golden").unwrap().register_shuffle(0, 1, 2).unwrap();
    fs::write(folder().join("shuffle"), shuffle.to_bytes()).unwrap();
    let options = WriterOptions::default().nonce(NONCE);
    let mut writer = client.arrow_writer(&shuffle, 0, 0, options, batch().schema()).unwrap();
    block_on(writer.write(1, &batch())).unwrap();
    block_on(writer.commit()).unwrap();
}
