//! Finds the registered outputs that the store no longer has.

use futures::{StreamExt, TryStreamExt, stream};

use super::Tracker;
use crate::base::error::{ErrorKind, Result};
use crate::base::fork::Shared;
use crate::format::footer::MAX_FOOTER_BYTES;
use crate::format::location::{Location, Placement};
use crate::reader;
use crate::resources::Resources;
use crate::store::Root;

const CHECKED_TOGETHER: usize = 64;

impl Tracker {
    /// Reads the footer of each registered output. Unregisters those that are gone, cut short or
    /// not what was registered, and returns their maps in order. Damage inside blocks shows only
    /// when they are read.
    ///
    /// If the store cannot answer, this fails and unregisters nothing.
    pub async fn verify(&self, shuffle: u32) -> Result<Vec<u32>> {
        self.resources().check_process()?;
        let locations: Vec<Location> =
            self.0.table.read().get(shuffle)?.locations().cloned().collect();
        let resources = self.resources().clone();
        let checks = stream::iter(locations)
            .map(move |location| keep_if_lost(resources.clone(), location))
            .buffer_unordered(CHECKED_TOGETHER)
            .try_collect::<Vec<_>>();
        let lost = self.resources().runtime.run(checks).await?;

        let mut table = self.0.table.write();
        let mut maps = Vec::new();
        for location in lost.into_iter().flatten() {
            if table.still_at(&location).is_some() {
                table.entry_for(&location)?.outputs.remove(&location.map());
                maps.push(location.map());
            }
        }
        maps.sort_unstable();
        Ok(maps)
    }
}

async fn keep_if_lost(
    resources: Shared<Resources>,
    location: Location,
) -> Result<Option<Location>> {
    if location.is_inline() {
        return Ok(None);
    }
    let root = resources.root_of(location.id(), location.0.root)?;
    let is_whole = is_whole_in(&resources, root, &location).await;
    Ok((!is_whole.map_err(|error| location.id().blame(error))?).then_some(location))
}

/// Whether `root` has an object with the location's key, length and footer.
pub(super) async fn is_whole_in(
    resources: &Resources,
    root: &Root,
    location: &Location,
) -> Result<bool> {
    let Placement { footer, object_length, .. } = &*location.0;
    let tail_bytes = (object_length - footer.index.end()).min(MAX_FOOTER_BYTES as u64) as usize;
    match reader::read_footer(resources, root, location.id(), tail_bytes).await {
        Ok((found, length)) => Ok(found == *footer && length == *object_length),
        Err(error) => match error.kind() {
            ErrorKind::OutputLost | ErrorKind::OutputCorrupt => Ok(false),
            _ => Err(error),
        },
    }
}
