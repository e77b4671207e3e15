//! Saves the table, so that another process can carry on after a driver is lost.

use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;

use super::clean_up::delete_under;
use super::{Role, Tracker};
use crate::client::{Client, Context};
use crate::error::{Error, Result};
use crate::format::snapshot::{self, Snapshot};
use crate::limits::{self, MAX_MESSAGE_BYTES};
use crate::store::Root;

const MAX_ESCAPED_NAME_BYTES: usize = 200;

impl Tracker {
    /// The whole table as bytes. Metadata is in it as it was given, and is not encrypted.
    pub fn snapshot(&self) -> Result<Vec<u8>> {
        self.0.context.check_process()?;
        let table = self.0.table.read();
        let shuffles = table.shuffles.values().map(|entry| (&entry.shuffle, &entry.outputs));
        let packs: Vec<_> = table.shuffles.values().flat_map(|entry| entry.packs.all()).collect();
        Snapshot::encode(&self.0.application, shuffles, &packs)
    }

    /// Carries on the application that made `snapshot`. Call [`verify`](Self::verify) for each
    /// shuffle next, and run the maps that are then [`missing`](Self::missing).
    pub fn restore(client: &Client, snapshot: &[u8]) -> Result<Self> {
        client.0.check_process()?;
        let Snapshot { application, shuffles, packs } = Snapshot::decode(snapshot)?;
        let tracker = Self::empty(client, application, Role::LaterDriver);
        for (shuffle, outputs) in shuffles {
            tracker.register_shuffle(shuffle.id(), shuffle.maps(), shuffle.partitions())?;
            for output in outputs {
                tracker.replace(&output.location, &output.metadata)?;
            }
        }
        // A pack only saves requests, so one in a root that has been retired is left out.
        for pack in packs.iter().filter(|pack| client.0.stores.by_id(pack.id.root).is_some()) {
            tracker.register_pack(pack)?;
        }
        Ok(tracker)
    }

    /// Stores a snapshot under `name`, in place of any other. A crash leaves the old one or the new
    /// one, whole. Names are shared by all applications of a root.
    pub async fn save(&self, name: &str) -> Result<()> {
        let prefix = snapshot_prefix(name)?;
        // A write cannot be called back, so a cancelled save goes on, and keeps its turn.
        self.run_as_driver(|tracker| async { tokio::spawn(tracker.save_in_turn(prefix)).await? })
            .await
    }

    async fn save_in_turn(self, prefix: String) -> Result<()> {
        let mut own_snapshots = self.0.snapshots.lock().await;
        let key = snapshot_key(&prefix);
        own_snapshots.insert(prefix);
        let mut roots = roots_in_order(&self.0.context);
        if let Some(first) = roots.next() {
            first.overwrite(&key, self.snapshot()?.into()).await?;
        }
        // An older copy must not come back when the roots are put in another order.
        for other in roots {
            other.delete(vec![key.clone()]).await?;
        }
        Ok(())
    }

    /// [Restores](Self::restore) the snapshot saved under `name`, if there is one.
    pub async fn load(client: &Client, name: &str) -> Result<Option<Self>> {
        let (prefix, owner) = (snapshot_prefix(name)?, client.clone());
        let load = async move {
            let Some((url, bytes)) = fetch(&owner.0, &prefix).await? else { return Ok(None) };
            let tracker = Self::restore(&owner, &bytes).map_err(|error| error.context(url))?;
            tracker.0.snapshots.lock().await.insert(prefix);
            Ok(Some(tracker))
        };
        client.0.runtime.run(load).await
    }

    /// Deletes the snapshot saved under `name`, if there is one.
    pub async fn delete_snapshot(&self, name: &str) -> Result<()> {
        let prefix = snapshot_prefix(name)?;
        self.run_as_driver(|tracker| async move {
            let mut own_snapshots = tracker.0.snapshots.lock().await;
            delete_under(tracker.0.context.clone(), vec![prefix.clone()]).await?;
            own_snapshots.remove(&prefix);
            Ok(())
        })
        .await
    }

    pub(super) async fn delete_own_snapshots(&self) -> Result<()> {
        let mut own_snapshots = self.0.snapshots.lock().await;
        for prefix in own_snapshots.iter() {
            if !self.is_taken_over(prefix).await? {
                delete_under(self.0.context.clone(), vec![prefix.clone()]).await?;
            }
        }
        own_snapshots.clear();
        Ok(())
    }

    /// Whether another application has since saved under the same name.
    async fn is_taken_over(&self, prefix: &str) -> Result<bool> {
        let saved = fetch(&self.0.context, prefix).await?;
        let saved = saved.and_then(|(_, bytes)| Snapshot::decode(&bytes).ok());
        Ok(saved.is_some_and(|snapshot| snapshot.application != self.0.application))
    }
}

/// A saved snapshot's URL and bytes.
async fn fetch(context: &Context, prefix: &str) -> Result<Option<(String, Bytes)>> {
    let key = snapshot_key(prefix);
    for root in roots_in_order(context) {
        if let Some(bytes) = root.get(&key, MAX_MESSAGE_BYTES).await? {
            return Ok(Some((root.url(&key), bytes)));
        }
    }
    Ok(None)
}

/// Snapshots are saved to the first of these, and looked for in all.
fn roots_in_order(context: &Context) -> impl Iterator<Item = &Arc<Root>> {
    context.writable_roots().chain(context.stores.all().iter().filter(|root| root.is_draining()))
}

/// A snapshot has a prefix to itself, so that deleting it also takes what a crashed save left.
fn snapshot_key(prefix: &str) -> String {
    format!("{prefix}/latest")
}

/// Escapes the name, so that any text is one key segment and no two names share one.
fn snapshot_prefix(name: &str) -> Result<String> {
    if name.is_empty() {
        return Err(Error::invalid("a snapshot's name cannot be empty"));
    }
    let mut escaped = String::new();
    for byte in name.bytes().take(MAX_ESCAPED_NAME_BYTES + 1) {
        if matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-') {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "_{byte:02x}");
        }
    }
    let what = "bytes in a snapshot's name (3 for each outside a-z, 0-9 and -)";
    limits::check(what, escaped.len().max(name.len()), MAX_ESCAPED_NAME_BYTES)?;
    Ok(format!("{}/{escaped}", snapshot::FOLDER))
}
