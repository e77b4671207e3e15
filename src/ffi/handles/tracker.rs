//! A tracker, and those of its calls that become operations.

use std::ops::Range;

use super::table::{self, Object};
use super::{ClientHandle, Handle, Operation, Reply};
use crate::{Error, Result, Tracker};

pub(crate) struct TrackerHandle {
    pub tracker: Tracker,
    client: ClientHandle,
}

impl TrackerHandle {
    pub(crate) fn open(client: &ClientHandle, tracker: Tracker) -> Handle {
        table::insert(Self { tracker, client: client.clone() })
    }

    pub(crate) fn load(client: &ClientHandle, name: String, application: Option<String>) -> Handle {
        let (loader, owner) = (client.client.clone(), client.clone());
        let work = async move {
            match application {
                Some(application) => Tracker::load_for(&loader, &name, &application).await,
                None => Tracker::load(&loader, &name).await,
            }
        };
        Operation::start(client, work, move |tracker: Option<Tracker>| {
            Reply::numbers(tracker.map(|tracker| Self::open(&owner, tracker)))
        })
    }

    pub(crate) fn application(&self) -> Result<Reply> {
        Ok(Reply::item(self.tracker.application().as_bytes().to_vec()))
    }

    pub(crate) fn plan_range(
        &self,
        shuffle: u32,
        maps: Range<u32>,
        partitions: Range<u32>,
    ) -> Result<Reply> {
        // As an iterator it would be empty, and the mistake would read as no records.
        if maps.start > maps.end {
            return Err(Error::invalid(format!("the range of maps {maps:?} runs backwards")));
        }
        self.plan(shuffle, maps, partitions)
    }

    pub(crate) fn plan(
        &self,
        shuffle: u32,
        maps: impl IntoIterator<Item = u32>,
        partitions: Range<u32>,
    ) -> Result<Reply> {
        Ok(Reply::item(self.tracker.plan(shuffle, maps, partitions)?.to_bytes()))
    }

    pub(crate) fn sizes(&self, shuffle: u32) -> Handle {
        let tracker = self.tracker.clone();
        let work = async move { tracker.sizes(shuffle).await };
        Operation::start(&self.client, work, |sizes| Reply { sizes, ..Reply::default() })
    }

    pub(crate) fn verify(&self, shuffle: u32) -> Handle {
        let tracker = self.tracker.clone();
        Operation::start(&self.client, async move { tracker.verify(shuffle).await }, Reply::numbers)
    }

    pub(crate) fn relocate(&self) -> Handle {
        let tracker = self.tracker.clone();
        let work = async move { tracker.relocate().await };
        Operation::start(&self.client, work, |moved| Reply::numbers([moved]))
    }

    pub(crate) fn save(&self, name: String) -> Handle {
        let tracker = self.tracker.clone();
        Operation::start(&self.client, async move { tracker.save(&name).await }, Reply::from)
    }

    pub(crate) fn delete_snapshot(&self, name: String) -> Handle {
        let tracker = self.tracker.clone();
        let work = async move { tracker.delete_snapshot(&name).await };
        Operation::start(&self.client, work, Reply::from)
    }

    pub(crate) fn delete_shuffle(&self, shuffle: u32) -> Handle {
        let tracker = self.tracker.clone();
        let work = async move { tracker.delete_shuffle(shuffle).await };
        Operation::start(&self.client, work, Reply::from)
    }

    pub(crate) fn delete_all(&self) -> Handle {
        let tracker = self.tracker.clone();
        Operation::start(&self.client, async move { tracker.delete_all().await }, Reply::from)
    }
}

impl Object for TrackerHandle {
    fn name() -> &'static str {
        "a tracker"
    }
}
