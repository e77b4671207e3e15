//! Lets running drivers delete what dead ones left, where nobody could carry on from it.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::reaping;
use crate::base::error::Result;
use crate::base::fork::Owned;
use crate::base::logging::warning;
use crate::base::random;
use crate::client::Client;
use crate::store::Root;
use crate::tracker::{Tracker, Watch};

const PASSES_PER_TIMEOUT: u32 = 6;
/// Beyond `lease.delay`. A job's first requests go out undisturbed, and a short job still has a pass.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// A reaper's own applications, by name. Those whose trackers are open are known to be alive.
type Started = Mutex<HashMap<String, Watch>>;

/// For an engine whose jobs die with their driver, as Spark's and Trino's do.
///
/// It starts **disposable** applications, which nobody can resume. From the first on, until it is
/// dropped, it also deletes in the background the disposable applications of any process that have
/// died in the client's roots. It never touches one that [`Tracker::new`] started. With
/// `lease.timeout=off` it deletes nothing, and its applications are never reaped.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let client = dovetail::Client::new([("root", folder.path().to_str().unwrap())])?;
/// let reaper = dovetail::Reaper::new(&client)?;
/// let tracker = reaper.tracker("query-7")?;
/// assert!(tracker.snapshot().is_err());
/// # Ok::<(), dovetail::Error>(())
/// ```
pub struct Reaper {
    /// Before the client, whose end waits for the work that this stops.
    reaping: Owned<OnceLock<DropGuard>>,
    client: Client,
    /// It counts up from a random number, so that no two of these applications share a name.
    serial: AtomicU32,
    started: Arc<Started>,
}

impl Reaper {
    /// Makes a reaper. It sends no request.
    pub fn new(client: &Client) -> Result<Self> {
        client.resources.check_process()?;
        let serial = u32::from_le_bytes(random::bytes()?).into();
        Ok(Self {
            reaping: Owned::new(OnceLock::new()),
            client: client.clone(),
            serial,
            started: Arc::default(),
        })
    }

    /// Like [`Tracker::new`], but the application is disposable, and so has no snapshots.
    pub fn tracker(&self, application: &str) -> Result<Tracker> {
        self.client.resources.check_process()?;
        let Some(timeout) = self.client.resources.settings.lease_timeout else {
            return Tracker::new(&self.client, application);
        };
        self.reaping.get_or_init(|| self.start(timeout));
        let tracker =
            Tracker::disposable(&self.client, application, self.serial.fetch_add(1, Relaxed));
        self.started.lock().insert(tracker.application().to_owned(), tracker.watch());
        Ok(tracker)
    }

    /// On a thread of its own, so that no listing is worked through on those that tasks wait for.
    fn start(&self, lease_timeout: Duration) -> DropGuard {
        let resources = &self.client.resources;
        let interval = (lease_timeout / PASSES_PER_TIMEOUT).max(SHORTEST_PAUSE);
        let first_pause = (resources.settings.lease_delay + FIRST_PAUSE).min(interval);
        let (roots, runtime) =
            (resources.stores.all().to_vec(), self.client.resources.runtime.handle.clone());
        let (stop, started) = (CancellationToken::new(), self.started.clone());
        let guard = stop.clone().drop_guard();
        drop(resources.runtime.spawn_to_completion(move || {
            runtime.block_on(stop.run_until_cancelled(run(
                &roots,
                &started,
                first_pause,
                interval,
            )));
        }));
        guard
    }
}

async fn run(roots: &[Arc<Root>], started: &Started, mut pause: Duration, interval: Duration) {
    loop {
        tokio::time::sleep(pause).await;
        started.lock().retain(|_, tracker| tracker.is_open());
        let is_own = |name: &str| started.lock().contains_key(name);
        let next_due = reaping::pass(roots, is_own).await.unwrap_or_else(|error| {
            warning!("cannot look for dead applications: {error}");
            None
        });
        let wanted = next_due.map_or(interval, |due| (due + SHORTEST_PAUSE).min(interval));
        // Drivers that started together should not keep doing the same work together.
        pause = wanted.mul_f64(1.0 + fastrand::f64() / 8.0);
    }
}

impl fmt::Debug for Reaper {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reaper").field("client", &self.client).finish_non_exhaustive()
    }
}
