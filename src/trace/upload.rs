//! Stores a trace while its task runs, so that a killed process leaves all but its last moments.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::outline::End;
use super::spool::Spool;
use super::stored::{END, START};
use crate::base::counters::Counters;
use crate::base::error::Result;
use crate::base::logging::{info, warning};
use crate::store::Root;

/// How long events wait for a part to fill.
const FLUSH_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Upload {
    pub root: Arc<Root>,
    pub folder: String,
    pub task: String,
    pub spool: Arc<Spool>,
    /// Bounds the parts that all of a client's traces have in memory.
    pub turns: Arc<Semaphore>,
    pub counters: Arc<Counters>,
}

impl Upload {
    pub(super) async fn run(self, start: Vec<u8>) {
        let (task, url) = (&self.task, self.root.url(&self.folder));
        match self.store(start).await {
            Ok(End { cut: None, .. }) => {
                info!("{task} is traced in {url}");
                self.counters.traces_written.add(1);
            }
            Ok(End { cut: Some(reason), .. }) => {
                warning!("the trace of {task} in {url} is cut short: {reason}");
                self.counters.traces_cut.add(1);
                self.counters.traces_written.add(1);
            }
            Err(error) => {
                let _ = self.with_spool(Spool::refuse_more).await;
                warning!("the trace of {task} is given up: {error}");
                self.counters.traces_failed.add(1);
            }
        }
    }

    async fn store(&self, start: Vec<u8>) -> Result<End> {
        self.put(START, start).await?;
        let mut stored = 0;
        loop {
            if timeout(FLUSH_PAUSE, self.spool.changed.notified()).await.is_err() {
                self.with_spool(Spool::flush).await?;
            }
            let (parts, end) = self.with_spool(Spool::take).await?;
            let numbers = stored..stored + parts.len();
            stored = numbers.end;
            try_join_all(numbers.zip(parts).map(|(number, part)| self.put_part(number, part)))
                .await?;
            if let Some(end) = end {
                return self.put(END, end.to_bytes()).await.map(|()| end);
            }
        }
    }

    async fn put_part(&self, number: usize, part: Range<u64>) -> Result<()> {
        let _turn = self.turns.acquire().await;
        let bytes = self.with_spool(|spool| spool.remove(part)).await??;
        self.put(&number.to_string(), bytes).await
    }

    /// The task holds the spool while it writes to disk, which must not stall an I/O thread.
    async fn with_spool<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Spool) -> T + Send + 'static,
    ) -> Result<T> {
        let spool = self.spool.clone();
        Ok(spawn_blocking(move || call(&spool)).await?)
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.root.overwrite(&format!("{}/{name}", self.folder), bytes.into()).await
    }
}
