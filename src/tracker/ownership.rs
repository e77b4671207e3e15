//! Whether a snapshot is still needed by another application.

use std::sync::Arc;
use std::time::SystemTime;

use futures::TryStreamExt;
use futures::future::try_join_all;

use super::Tracker;
use crate::base::error::{Error, Result};
use crate::format::lease::{self, Lease};
use crate::format::shuffle::Application;
use crate::format::snapshot::Snapshot;
use crate::store::Root;

impl Tracker {
    /// Fails if the snapshot is that of another application, which is alive or has outputs.
    pub(super) async fn require_unneeded(
        &self,
        url: &str,
        snapshot: &Snapshot,
        now: SystemTime,
    ) -> Result<()> {
        let (owner, stores) = (&snapshot.application, &self.resources().stores);
        if *owner == self.0.application {
            return Ok(());
        }
        let refusal = |reason: &str| {
            Err(Error::invalid(format!(
                "{url} is the snapshot of another application, {}, which {reason}: use another \
                 name, or end that application with `load` and `delete_all`",
                owner.name()
            )))
        };
        let mut outputs = snapshot.shuffles.iter().flat_map(|(_, outputs)| outputs);
        if outputs.any(|output| output.location.is_inline()) {
            return refusal("has outputs inside it");
        }
        for root in stores.all() {
            if has_outputs(root, owner).await? {
                return refusal("still has outputs");
            }
            if is_alive(root, owner, now).await? {
                return refusal("is alive");
            }
        }
        if snapshot.roots().iter().any(|root| stores.by_id(*root).is_none()) {
            return refusal("has outputs outside the configured roots");
        }
        Ok(())
    }
}

async fn has_outputs(root: &Arc<Root>, application: &Application) -> Result<bool> {
    let mut looks = Vec::new();
    for prefix in application.key_prefixes() {
        looks.push(has_objects(root, prefix));
    }
    Ok(try_join_all(looks).await?.contains(&true))
}

/// Some stores list a folder as an empty object.
async fn has_objects(root: &Arc<Root>, prefix: String) -> Result<bool> {
    let mut pages = root.scan(prefix, |_| true);
    while let Some(page) = pages.try_next().await? {
        if page.iter().any(|entry| entry.bytes > 0) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A lease that cannot be read is taken to last as long as any can.
async fn is_alive(root: &Root, application: &Application, now: SystemTime) -> Result<bool> {
    let key = lease::key(application.name());
    let (_, files) = root.children(&lease::prefix(application.name())).await?;
    let Some(file) = files.into_iter().find(|file| file.key == key) else { return Ok(false) };
    let Some(bytes) = root.get(&key, lease::MAX_BYTES).await? else { return Ok(false) };
    let timeout = Lease::from_bytes(&bytes).map_or(lease::MAX_TIMEOUT, |lease| lease.timeout);
    Ok(now.duration_since(file.modified).unwrap_or_default() <= timeout)
}
