//! What all of a client's handles work with: its settings, stores, memory and threads.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use crate::base::counters::Counters;
use crate::base::error::{Error, Result};
use crate::base::runtime::Runtime;
use crate::format::object::ObjectId;
use crate::memory::Memory;
use crate::settings::Settings;
use crate::store::{CustomStores, Root, Stores};

/// How often a cache with copies looks at whether its disks are filling up.
const DISK_CHECK: Duration = Duration::from_millis(500);

/// A clone shares all but the settings.
#[derive(Clone)]
pub(crate) struct Resources {
    pub settings: Settings,
    pub stores: Arc<Stores>,
    pub memory: Arc<Memory>,
    pub counters: Arc<Counters>,
    /// Last, since dropping it waits for clean-up.
    pub runtime: Arc<Runtime>,
}

impl Resources {
    /// Starts threads of its own, unless it is lent a `runtime`. It sends no request.
    pub(crate) fn open(
        settings: Settings,
        custom: &CustomStores,
        runtime: Option<Handle>,
    ) -> Result<Self> {
        let runtime = match runtime {
            Some(handle) => Runtime::borrowed(handle)?,
            None => Runtime::new(settings.threads)?,
        };
        let counters = Arc::new(Counters::default());
        let stores = Stores::open(&settings, custom, runtime.handle.clone(), counters.clone())?;
        let cache = stores.cache.clone();
        runtime.repeat(DISK_CHECK, move || {
            if cache.used() > 0 {
                let cache = cache.clone();
                tokio::task::spawn_blocking(move || cache.yield_to_disks());
            }
        });
        let memory = Memory::new(settings.memory, settings.memory_tasks);
        Ok(Self { settings, stores: stores.into(), memory, counters, runtime: runtime.into() })
    }

    /// Fails in a child that inherited the client.
    pub(crate) fn check_process(&self) -> Result<()> {
        self.runtime.origin.check()
    }

    pub(crate) fn writable_roots(&self) -> impl Iterator<Item = &Arc<Root>> {
        self.stores.all().iter().filter(|root| !root.is_draining())
    }

    /// The root that a location or plan names, which must be one of this client's.
    pub(crate) fn root_of(&self, id: &ObjectId, root: u32) -> Result<&Arc<Root>> {
        self.stores.by_id(root).ok_or_else(|| {
            Error::invalid(format!(
                "{id} is outside the configured roots: give this client the writer's root, \
                 spelt the same, in `root` or `draining-root`"
            ))
        })
    }
}
