//! A reaper, and the trackers that it starts.

use super::table::{self, Object};
use super::{ClientHandle, Handle, TrackerHandle};
use crate::{Reaper, Result};

pub(crate) struct ReaperHandle {
    reaper: Reaper,
    client: ClientHandle,
}

impl ReaperHandle {
    pub(crate) fn open(client: &ClientHandle) -> Result<Handle> {
        Ok(table::insert(Self { reaper: Reaper::new(&client.client)?, client: client.clone() }))
    }

    pub(crate) fn tracker(&self, application: &str) -> Result<Handle> {
        Ok(TrackerHandle::open(&self.client, self.reaper.tracker(application)?))
    }
}

impl Object for ReaperHandle {
    fn name() -> &'static str {
        "a reaper"
    }
}
