//! The Arrow output that format version 1 stored must open whole in this release.

use std::fs;

use dovetail::{Shuffle, Tracker};
use dovetail_testing::golden::arrow::batch;
use dovetail_testing::golden::{NONCE, folder};

use crate::support::job::{block_on, client_on};

#[test]
fn the_kept_output_opens_whole() {
    let folder = folder(1, "arrow");
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Shuffle::from_bytes(&fs::read(folder.join("shuffle")).unwrap()).unwrap();
    let tracker = Tracker::mirror(&client, &shuffle).unwrap();
    tracker.register(&block_on(client.locate(&shuffle, 0, 0, NONCE)).unwrap(), b"").unwrap();
    let mut reader = client.arrow_reader(&[tracker.plan(0, [0], 0..2).unwrap()]).unwrap();
    assert_eq!(block_on(reader.next()).unwrap(), Some((1, batch())));
    assert_eq!(block_on(reader.next()).unwrap(), None);
}
