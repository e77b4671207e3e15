//! Where a replay keeps its objects, and how it checks what is read from them.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Instant;

use futures::executor::block_on;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::admin::interrupt;
use crate::base::error::{Error, Result};
use crate::base::random;
use crate::client::Client;
use crate::format::plan::{Part, Plan};
use crate::format::shuffle::{Application, ShuffleKey};
use crate::store::Root;
use crate::trace::events::Digest;
use crate::trace::outline::Figures;
use crate::writer::Commit;

/// By map and partition.
pub(super) type Digests = BTreeMap<(u32, u32), Digest>;

/// One run of a task.
pub struct Replayed {
    pub figures: Figures,
    /// How many of the task's records the run was compared with.
    pub compared: u64,
    pub difference: Option<String>,
}

pub(super) struct Scratch {
    pub client: Client,
    pub shuffle: ShuffleKey,
    /// What to delete.
    pub keys: Vec<String>,
    interrupt: CancellationToken,
    _folder: Option<TempDir>,
}

impl Scratch {
    /// With no `root`, it is a temporary folder.
    pub(super) fn open(
        mut settings: Vec<(String, String)>,
        root: Option<&str>,
        interrupt: CancellationToken,
    ) -> Result<Self> {
        let (root, folder) = match root {
            Some(root) => (root.to_owned(), None),
            None => {
                let mut builder = tempfile::Builder::new();
                builder.prefix("dovetail-replay-").permissions(Permissions::from_mode(0o700));
                let folder = builder.tempdir().map_err(|error| {
                    Error::unavailable(format!("cannot make a temporary folder: {error}"))
                })?;
                (folder.path().display().to_string(), Some(folder))
            }
        };
        settings.push(("root".to_owned(), root));
        let client = Client::new(settings)?;
        if client.resources.stores.all().len() > 1 {
            return Err(Error::invalid("--scratch takes one root"));
        }
        let application = Application::new("replay", random::nonce()?, 1);
        let shuffle = ShuffleKey { application, id: 0 };
        Ok(Self { client, shuffle, keys: Vec::new(), interrupt, _folder: folder })
    }

    pub(super) fn root(&self) -> &Arc<Root> {
        &self.client.resources.stores.all()[0]
    }

    /// Notes a new object, and gives the part of a plan that reads all of it.
    pub(super) fn keep(&mut self, commit: &Commit) -> Result<Part> {
        self.keys.push(commit.location.id().key());
        commit.location.select(&(0..commit.location.0.footer.partitions))
    }

    /// Reads the parts, and finds the first map and partition whose records are not those
    /// `expected`. Unless that `is_all`, more records may follow them.
    pub(super) fn compare(
        &self,
        parts: Vec<Part>,
        expected: &Digests,
        is_all: bool,
        name: impl Fn(u32, u32) -> String,
    ) -> Result<Replayed> {
        let (mut found, mut figures, mut nanos) = (Digests::new(), Figures::default(), 0);
        let of =
            |digests: &Digests, cell: &(u32, u32)| digests.get(cell).copied().unwrap_or_default();
        let plans = [Plan::of(&self.shuffle, parts)];
        let mut reader = timed(&mut nanos, || self.client.reader(&plans))?;
        loop {
            let next = interrupt::unless(&self.interrupt, reader.next());
            let Some(records) = timed(&mut nanos, || block_on(next))? else { break };
            figures.records += records.lengths().len() as u64;
            figures.record_bytes += records.data().len() as u64;
            let cell = (records.source().map, records.partition());
            let most = if is_all { u64::MAX } else { of(expected, &cell).records };
            let digest = found.entry(cell).or_default();
            let wanted = usize::try_from(most - digest.records).unwrap_or(usize::MAX);
            records.iter().take(wanted).for_each(|record| digest.add(record));
        }
        let stats = reader.stats();
        (figures.stored_bytes, figures.requests) = (stats.stored_bytes, stats.requests);
        (figures.wait_nanos, figures.peak_memory) = (stats.wait_nanos, reader.peak_memory());
        figures.busy_nanos = nanos.saturating_sub(stats.wait_nanos);

        let mut cells = expected.keys().chain(found.keys());
        let difference = cells.find(|cell| of(expected, cell) != of(&found, cell)).map(|cell| {
            let name = name(cell.0, cell.1);
            match (of(&found, cell).records, of(expected, cell).records) {
                (now, then) if now == then => format!("{name} has other records, or another order"),
                (now, then) => format!("{name} has {now} records, and had {then}"),
            }
        });
        Ok(Replayed {
            figures,
            compared: expected.values().map(|one| one.records).sum(),
            difference,
        })
    }

    pub(super) fn clean(mut self) -> Result<()> {
        let keys = std::mem::take(&mut self.keys);
        if keys.is_empty() {
            return Ok(());
        }
        self.client.resources.runtime.handle.block_on(self.root().delete(keys))
    }
}

/// Adds the time that `work` takes to `nanos`.
pub(super) fn timed<T>(nanos: &mut u64, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    *nanos += began.elapsed().as_nanos() as u64;
    result
}
