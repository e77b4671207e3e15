//! Records chosen writers and readers, so that `dovetail replay` can run them again.
//!
//! A task appends [`events`] to a [`spool`] on local disk, from which a background task
//! [`upload`]s them. So a task never waits for the trace root, and never hears of its failures.

pub mod events;
pub mod frames;
mod labels;
pub mod outline;
mod recording;
mod spool;
pub(crate) mod stored;
mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::fork::Shared;
use crate::base::limits::MIB;
use crate::base::logging::warning;
use crate::base::random;
use crate::encryption;
use crate::format::shuffle::ShuffleKey;
use crate::resources::Resources;
use crate::settings::Settings;
use crate::store::{CustomStores, Root, Stores};
use frames::Frames;
pub(crate) use labels::Labels;
use outline::{Role, Start};
pub(crate) use recording::Recording;
use spool::Spool;
use upload::Upload;

/// Each trace holds a file and a buffer until it is stored.
const MAX_OPEN_TRACES: usize = 256;
const UPLOADS_SIDE_BY_SIDE: usize = 4;
/// What each trace takes from `trace.total-size` at least, so that it also bounds their number.
const LEAST_CHARGE: usize = MIB;

/// What is left of `trace.total-size`.
struct Allowance(AtomicUsize);

impl Allowance {
    fn charge(&self, bytes: usize) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

/// What a client's traces share.
pub(crate) struct Tracer {
    root: Result<Arc<Root>>,
    allowance: Arc<Allowance>,
    open: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
}

impl Tracer {
    /// `None` if tracing is off. A root that cannot be opened fails the traces, not the client.
    pub(crate) fn new(
        settings: &Settings,
        custom: &CustomStores,
        runtime: &Handle,
    ) -> Option<Self> {
        let roots = vec![settings.trace.root.clone()?];
        let own = Settings { roots, draining_roots: Vec::new(), ..settings.clone() };
        // With counters of its own, so that the shuffle's figures are the same as without it.
        let stores = Stores::open(&own, custom, runtime.clone(), Arc::default());
        Some(Self {
            root: stores.map(|stores| stores.all()[0].clone()),
            allowance: Arc::new(Allowance(settings.trace.total_size.into())),
            open: Arc::new(Semaphore::new(MAX_OPEN_TRACES)),
            uploads: Arc::new(Semaphore::new(UPLOADS_SIDE_BY_SIDE)),
        })
    }

    /// Starts to record a writer or reader, if the settings choose it.
    pub(crate) fn start(
        &self,
        resources: &Shared<Resources>,
        labels: &Labels,
        shuffle: &ShuffleKey,
        role: Role,
    ) -> Option<Box<Recording>> {
        let (settings, stores, counters) =
            (&resources.settings, &resources.stores, &resources.counters);
        let start = Start {
            id: 0,
            time: SystemTime::now(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            shuffle: shuffle.clone(),
            labels: labels.clone(),
            role,
            roots: stores.all().iter().map(|root| root.url("")).collect(),
            settings: settings.trace.tuning.clone(),
            is_shuffle_encrypted: settings.encryption_key.is_some(),
            encryption: None,
        };
        if !start.is_in(&settings.trace.choice) {
            return None;
        }
        let task = start.to_string();
        let recording = self.record(resources, start).inspect_err(|error| {
            match error.kind() {
                ErrorKind::LimitExceeded => counters.traces_skipped.add(1),
                _ => counters.traces_failed.add(1),
            }
            warning!("{task} is not traced: {error}");
        });
        recording.ok().map(Box::new)
    }

    fn record(&self, resources: &Shared<Resources>, mut start: Start) -> Result<Recording> {
        let (settings, counters) = (&resources.settings, &resources.counters);
        let runtime = &resources.runtime;
        let root = self.root.clone()?;
        if settings.is_key_random && settings.trace.key.is_none() {
            return Err(Error::invalid(
                "its rows are encrypted with a random key, so nobody could replay it: set \
                 `trace.key`",
            ));
        }
        let place = self.open.clone().try_acquire_owned().map_err(|_| {
            Error::limit(format!("{MAX_OPEN_TRACES} traces are still being recorded or stored"))
        })?;
        if !self.allowance.charge(LEAST_CHARGE) {
            return Err(Error::limit("this process has used up `trace.total-size`"));
        }
        start.id = random::nonce()?;
        let key = settings.trace.key.as_ref().or(settings.encryption_key.as_ref());
        let (encryption, cipher) = key.map(encryption::start).transpose()?.unzip();
        start.encryption = encryption;
        let bytes = start.to_bytes();
        let spool = Arc::new(Spool::new(&settings.spill_dirs, Frames::new(&bytes, cipher))?);
        let upload = Upload {
            root,
            folder: stored::folder_of(&start),
            task: start.to_string(),
            spool: spool.clone(),
            turns: self.uploads.clone(),
            counters: counters.clone(),
        };
        runtime.spawn_finishing(async move {
            upload.run(bytes).await;
            drop(place);
        });
        Ok(Recording::new(resources, self.allowance.clone(), start.id, spool))
    }
}
