//! Finds out whether a client's roots and spill folders can do all that jobs need.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::progress::Progress;
use super::trial::{Step, Trial, try_spilling};
use crate::base::error::{Error, Result};
use crate::client::Client;
pub use crate::store::Retention;

pub struct RootReport {
    pub url: String,
    /// Those that need a failed one are left out, and so are those that were interrupted.
    pub steps: Vec<Step>,
    /// What keeps deleted objects, or why the store did not say. `None` if it was not asked.
    pub retention: Option<Result<Vec<Retention>>>,
}

impl RootReport {
    /// The first failure that would stop a job.
    pub fn failure(&self) -> Option<&Error> {
        self.steps
            .iter()
            .filter(|step| !step.is_optional)
            .find_map(|step| step.outcome.as_ref().err())
    }
}

/// Gives a trial for each root, to be run once with the counter of its steps. `large_bytes` is the
/// size of the object that measures throughput.
pub fn roots(
    client: &Client,
    large_bytes: usize,
    interrupt: &CancellationToken,
) -> impl Iterator<Item = impl FnOnce(&Progress) -> RootReport> {
    let roots = client.resources.stores.all().iter().take_while(|_| !interrupt.is_cancelled());
    roots.map(move |root| {
        move |progress: &Progress| Trial::new(client, root, interrupt, progress).run(large_bytes)
    })
}

/// Each `spill.dir`, with its failure if it has one.
pub fn spill_dirs(client: &Client) -> Vec<(PathBuf, Option<Error>)> {
    let folders = client.resources.settings.spill_dirs.iter();
    folders.map(|folder| (folder.clone(), try_spilling(folder).err())).collect()
}
