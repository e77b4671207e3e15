//! DataFusion execution plans that write and read a Dovetail shuffle.
//!
//! The engine's driver keeps a [`dovetail::Tracker`], and carries the bytes of shuffles, locations
//! and plans between its processes. A map task runs a [`ShuffleWriteExec`], and a reduce task a
//! [`ShuffleReadExec`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use datafusion::physical_expr::expressions::col;
//! use datafusion::physical_plan::collect;
//! use datafusion::prelude::SessionContext;
//! use dovetail::{Client, Tracker, WriterOptions};
//! use dovetail_datafusion::{Maps, ShuffleReadExec, ShuffleWriteExec};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let root = folder.path().to_str().unwrap();
//! let client = Client::new([("root", root)])?;
//! let tracker = Tracker::new(&client, "numbers")?;
//! let shuffle = tracker.register_shuffle(0, 1, 8)?; // id, maps, partitions
//!
//! let session = SessionContext::new();
//! let input = session.sql("SELECT * FROM range(1000)").await?.create_physical_plan().await?;
//! let (schema, keys) = (input.schema(), vec![col("value", &input.schema())?]);
//! let maps = Maps { shuffle, first: 0, attempt: 0, options: WriterOptions::default() };
//! let writer = ShuffleWriteExec::try_new(&client, input, keys, maps)?;
//! tracker.register(&writer.write(0, session.task_ctx()).await?.location, b"")?;
//!
//! let halves = vec![vec![tracker.plan(0, [0], 0..4)?], vec![tracker.plan(0, [0], 4..8)?]];
//! let reader = Arc::new(ShuffleReadExec::new(&client, schema, halves));
//! let batches = collect(reader, session.task_ctx()).await?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 1000);
//! # Ok(tracker.delete_all().await?)
//! # }
//! ```

mod booking;
mod bridge;
mod read;
mod scan;
mod write;

use datafusion::error::DataFusionError;
pub use read::ShuffleReadExec;
pub use write::{Maps, ShuffleWriteExec};

/// Dovetail's own error, if that is what failed a plan. Its kind says whether to try the task
/// again, or to run a map again.
pub fn cause(error: &DataFusionError) -> Option<&dovetail::Error> {
    match error.find_root() {
        DataFusionError::External(error) => error.downcast_ref(),
        _ => None,
    }
}

/// Wraps an error so that [`cause`] finds it.
pub fn external(error: dovetail::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
