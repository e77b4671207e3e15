//! An output of Arrow batches.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{ArrayRef, DictionaryArray, ListArray, RecordBatch, StringViewArray};
use dovetail::{Tracker, WriterOptions};

use super::{NONCE, keep};
use crate::job::{block_on, client_on};

pub fn batch() -> RecordBatch {
    let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
    let columns: [(_, ArrayRef); 3] = [
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("view", Arc::new(StringViewArray::from(vec!["", "short", "too long to be inline"]))),
        ("dictionary", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(super) fn write(folder: &Path) {
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Tracker::new(&client, "golden").unwrap().register_shuffle(0, 1, 2).unwrap();
    keep(folder, "shuffle", &shuffle.to_bytes());
    let options = WriterOptions::default().nonce(NONCE);
    let mut writer = client.arrow_writer(&shuffle, 0, 0, options, batch().schema()).unwrap();
    block_on(writer.write(1, &batch())).unwrap();
    block_on(writer.commit()).unwrap();
}
