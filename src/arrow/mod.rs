//! Arrow record batches, stored column by column.
//!
//! ```
//! use std::sync::Arc;
//!
//! use dovetail::arrow::arrow_array::{ArrayRef, Int64Array, RecordBatch};
//! use dovetail::{Client, Tracker, WriterOptions};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let root = folder.path().to_str().unwrap();
//! # futures::executor::block_on(async {
//! let client = Client::new([("root", root)])?;
//! let tracker = Tracker::new(&client, "odds-and-evens")?;
//! let shuffle = tracker.register_shuffle(0, 1, 2)?;
//!
//! let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3, 4, 5]));
//! let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
//! let mut writer = client.arrow_writer(&shuffle, 0, 0, WriterOptions::default(), batch.schema())?;
//! writer.write_rows(&[1, 0, 1, 0, 1], &batch).await?;
//! tracker.register(&writer.commit().await?.location, b"")?;
//!
//! let mut reader = client.arrow_reader(&[tracker.plan(0, [0], 1..2)?])?;
//! let (partition, odds) = reader.next().await?.unwrap();
//! assert_eq!(partition, 1);
//! assert_eq!(odds.column(0).as_ref(), &Int64Array::from(vec![1, 3, 5]));
//! # Ok::<(), dovetail::Error>(())
//! # }).unwrap();
//! ```

pub(crate) mod columns;
mod dictionary;
mod foreign;
mod gather;
mod hash;
pub(crate) mod ipc;
mod pool;
mod reader;
mod stage;
mod unchecked;
mod writer;

pub use foreign::{import_batch, import_schema};
pub use hash::hash_partitions;
pub use reader::ArrowReader;
pub(crate) use stage::{Partitions, Stage};
pub use writer::ArrowWriter;
/// The versions of the Arrow crates that this module's types come from.
pub use {arrow_array, arrow_schema};
