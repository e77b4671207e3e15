//! A client and its ready queue.

use std::ops::Range;
use std::sync::Arc;

use super::log_queue::keep_log_lines;
use super::signal::{ReadyQueue, Signal};
use super::table::{self, Object};
use super::{Deadline, Handle, Operation, Reply};
use crate::{Client, Error, Location, Pack, Plan, Result, Shuffle};

/// Each handle made from a client holds a clone, so they can be freed in any order.
#[derive(Clone)]
pub(crate) struct ClientHandle {
    pub client: Client,
    queue: Arc<ReadyQueue>,
    /// A client that was made from another only borrows the queue.
    owns_queue: bool,
}

impl ClientHandle {
    pub(crate) fn open(settings: Vec<(&str, &str)>) -> Result<Handle> {
        keep_log_lines();
        let client = Client::new(settings)?;
        Ok(table::insert(Self { client, queue: Arc::new(ReadyQueue::new()), owns_queue: true }))
    }

    pub(crate) fn metered(&self) -> Handle {
        table::insert(Self { client: self.client.metered(), owns_queue: false, ..self.clone() })
    }

    pub(crate) fn labelled(&self, labels: Vec<(&str, &str)>) -> Result<Handle> {
        let client = self.client.labelled(labels)?;
        Ok(table::insert(Self { client, owns_queue: false, queue: self.queue.clone() }))
    }

    pub(crate) fn confidential(&self) -> Result<Handle> {
        let client = self.client.confidential()?;
        Ok(table::insert(Self { client, owns_queue: false, queue: self.queue.clone() }))
    }

    pub(super) fn new_signal(&self) -> Signal {
        Signal::new(&self.queue)
    }

    pub(crate) fn next_ready(&self, deadline: Deadline) -> Result<Option<Handle>> {
        if !self.owns_queue {
            return Err(Error::invalid(
                "the handles of a client that was made from another become ready on its parent",
            ));
        }
        self.queue.pop(deadline)
    }

    pub(crate) fn counters(&self) -> Reply {
        let counters = self.client.counters().into_iter();
        let (items, numbers) = counters.map(|(name, value)| (Vec::from(name), value)).unzip();
        Reply { items, numbers, ..Reply::default() }
    }

    pub(crate) fn check(&self) -> Handle {
        let client = self.client.clone();
        Operation::start(self, async move { client.check().await }, Reply::from)
    }

    pub(crate) fn locate(
        &self,
        shuffle: Shuffle,
        map: u32,
        attempt: u64,
        nonce: u64,
        inline_bytes: usize,
    ) -> Handle {
        let client = self.client.clone();
        let work =
            async move { client.locate_inline(&shuffle, map, attempt, nonce, inline_bytes).await };
        Operation::start(self, work, |location: Location| Reply::item(location.to_bytes()))
    }

    pub(crate) fn merge(&self, locations: Vec<Location>, partitions: Range<u32>) -> Handle {
        let client = self.client.clone();
        let work = async move { client.merge(&locations, partitions).await };
        Operation::start(self, work, |pack: Pack| Reply::item(pack.to_bytes()))
    }

    pub(crate) fn split(&self, plan: Plan, max_bytes: u64) -> Handle {
        let client = self.client.clone();
        let work = async move { client.split(&plan, max_bytes).await };
        Operation::start(self, work, |pieces: Vec<Plan>| Reply {
            items: pieces.iter().map(Plan::to_bytes).collect(),
            ..Reply::default()
        })
    }
}

impl Object for ClientHandle {
    fn name() -> &'static str {
        "a client"
    }

    fn cancel(&self) {
        if self.owns_queue {
            self.queue.close();
        }
    }

    fn memory_used(&self) -> u64 {
        self.client.counters().get("memory.used").copied().unwrap_or(0)
    }
}
