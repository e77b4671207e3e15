//! Shuffle on object storage, with no shuffle servers.
//!
//! Each map task gives its records to a [`Writer`], which stores them as one object and returns a
//! [`Location`]. The engine carries locations to its [`Tracker`], which turns "these maps, these
//! partitions" into a [`Plan`]. A [`Reader`] runs plans. All come from a [`Client`], and all that
//! must cross between processes has `to_bytes` and `from_bytes`.
//!
//! ```
//! use dovetail::{Client, Tracker, WriterOptions};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let root = folder.path().to_str().unwrap();
//! # futures::executor::block_on(async {
//! let client = Client::new([("root", root)])?;
//! let tracker = Tracker::new(&client, "word-lengths")?;
//! let shuffle = tracker.register_shuffle(0, 2, 8)?; // id, maps, partitions
//!
//! for (map, text) in (0..).zip(["to be or not", "that is the question"]) {
//!     let mut writer = client.writer(&shuffle, map, 0, WriterOptions::default())?;
//!     for word in text.split(' ') {
//!         writer.write(word.len() as u32 % 8, word.as_bytes()).await?;
//!     }
//!     tracker.register(&writer.commit().await?.location, b"")?;
//! }
//!
//! let mut reader = client.reader(&[tracker.plan(0, 0..2, 3..4)?])?;
//! let mut words = Vec::new();
//! while let Some(records) = reader.next().await? {
//!     words.extend(records.iter().map(<[u8]>::to_vec));
//! }
//! assert_eq!(words, [b"not", b"the"]);
//!
//! tracker.delete_all().await
//! # }).unwrap();
//! ```
//!
//! After a driver is lost, a new one carries on from the last snapshot:
//!
//! ```
//! # use dovetail::{Client, Tracker, WriterOptions};
//! # let folder = tempfile::tempdir().unwrap();
//! # futures::executor::block_on(async {
//! # let client = Client::new([("root", folder.path().to_str().unwrap())])?;
//! let tracker = Tracker::new(&client, "nightly")?;
//! let shuffle = tracker.register_shuffle(0, 3, 10)?;
//! let commit = client.writer(&shuffle, 1, 0, WriterOptions::default())?.commit().await?;
//! tracker.register(&commit.location, b"")?;
//! tracker.save("checkpoint").await?;
//! drop(tracker);
//!
//! let tracker = Tracker::load_for(&client, "checkpoint", "nightly").await?.expect("it was saved");
//! tracker.verify(0).await?;
//! assert_eq!(tracker.missing(0)?, [0, 2]);
//! # Ok::<(), dovetail::Error>(())
//! # }).unwrap();
//! ```
//!
//! # Features
//!
//! All are on by default. An engine that embeds the crate can turn them off, and builds much less.
//!
//! | Feature | Adds |
//! |---|---|
//! | `arrow` | Writers and readers of Arrow record batches |
//! | `hdfs` | `hdfs://` roots |
//! | `ffi` | The exports for C and Java, and the two features above |
//! | `cli` | The `dovetail` command |

// Much that is private to the crate is there for the handles of C and Java.
#![cfg_attr(not(feature = "ffi"), allow(dead_code, unused_imports))]
// What `internals` shows is no API, and is not held to the rules for one.
#![cfg_attr(
    feature = "internals",
    allow(missing_docs, clippy::new_without_default, clippy::len_without_is_empty)
)]

#[doc(hidden)]
pub mod admin;
#[cfg(feature = "arrow")]
pub mod arrow;
mod base;
mod client;
mod codec;
mod encryption;
#[cfg(feature = "ffi")]
mod ffi;
mod format;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod memory;
mod merge;
mod reader;
mod resources;
#[allow(missing_docs, reason = "only `admin` shows any of it")]
mod settings;
mod store;
#[allow(missing_docs, reason = "only `admin` shows any of it")]
mod trace;
mod tracker;
mod writer;

pub use admin::Reaper;
pub use base::error::{Error, ErrorKind, MapAttempt, Result};
pub use client::{Client, ClientBuilder};
pub use format::index::PartitionSize;
pub use format::location::Location;
pub use format::pack::Pack;
pub use format::plan::Plan;
pub use format::shuffle::Shuffle;
pub use format::snapshot::MapOutput;
pub use merge::Merge;
/// The version of the crate whose stores [`Client::with_stores`] takes.
pub use object_store;
pub use reader::{OwnedRecords, Reader, ReaderStats, Records};
pub use store::PeerRequest;
pub use tracker::Tracker;
pub use writer::{Batch, Commit, PendingUpload, Writer, WriterOptions};
