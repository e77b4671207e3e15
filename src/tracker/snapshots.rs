//! Turns the table into a snapshot and back, so that another process can carry on after a driver
//! is lost.

use std::collections::BTreeSet;

use super::slot::{Saved, Slot};
use super::{Role, Tracker};
use crate::base::error::{Error, Result};
use crate::client::Client;
use crate::encryption;
use crate::format::snapshot::Snapshot;
use crate::resources::Resources;

impl Tracker {
    /// The whole table as bytes. Metadata is in it as it was given, and is not encrypted. With
    /// `encryption.key` the bytes are signed, so that no one without it can change them unseen.
    ///
    /// Bytes that are kept outside the store do not keep a sweep away, and go stale after
    /// [`relocate`](Self::relocate). What [`save`](Self::save) stores has neither fault.
    pub fn snapshot(&self) -> Result<Vec<u8>> {
        self.resources().check_process()?;
        self.require_resumable()?;
        self.require_key_if(self.was_signed())?;
        Ok(self.snapshot_and_roots()?.0)
    }

    /// Carries on the application that made `snapshot`. Call [`verify`](Self::verify) for each
    /// shuffle next, and run the maps that are then [`missing`](Self::missing).
    pub fn restore(client: &Client, snapshot: &[u8]) -> Result<Self> {
        client.resources.check_process()?;
        let decoded = Snapshot::decode(snapshot)?;
        encryption::check_snapshot(
            client.resources.settings.encryption_key.as_ref(),
            &decoded,
            snapshot,
        )?;
        let was_signed = encryption::is_signed(&decoded, snapshot);
        Self::resume(client, decoded, was_signed)
    }

    /// [Restores](Self::restore) the snapshot saved under `name`, if there is one, whichever
    /// application saved it. [`application`](Self::application) tells which did, and
    /// [`load_for`](Self::load_for) requires an owner.
    ///
    /// A client without `encryption.key` can load a signed snapshot and delete its application,
    /// but cannot save, snapshot or relocate it.
    pub async fn load(client: &Client, name: &str) -> Result<Option<Self>> {
        Self::load_checked(client, name, None).await
    }

    /// Like [`load`](Self::load), but refuses the snapshot of any other application. `application`
    /// is the text that [`new`](Self::new) was given, which stands for all runs that were given
    /// it, or one run's [name](Self::application). With `encryption.key`, it also refuses a
    /// snapshot that has neither a signature nor an output, since anyone could have made it.
    pub async fn load_for(client: &Client, name: &str, application: &str) -> Result<Option<Self>> {
        Self::load_checked(client, name, Some(application.to_owned())).await
    }

    async fn load_checked(
        client: &Client,
        name: &str,
        required: Option<String>,
    ) -> Result<Option<Self>> {
        let (slot, owner) = (Slot::named(name)?, client.clone());
        let load = async move {
            let Some(saved) = fetch(&owner.resources, &slot).await? else { return Ok(None) };
            let (url, was_signed) = (saved.url.clone(), saved.is_signed());
            let master = owner.resources.settings.encryption_key.as_ref();
            let snapshot = saved.authenticated(master)?;
            // Outputs show the key when they are registered.
            if required.is_some() && master.is_some() && !was_signed && snapshot.roots().is_empty()
            {
                return Err(Error::denied(format!(
                    "{url} has no signature and no output, so anyone could have made it: if \
                     release 0.1.0 saved it, `load` it and `save` it again"
                )));
            }
            if let Some(required) = required.filter(|required| !snapshot.is_of(required)) {
                return Err(Error::invalid(format!(
                    "{url} is the snapshot of another application, {}, and not of {required:?}",
                    snapshot.application.name()
                )));
            }
            let tracker =
                Self::resume(&owner, snapshot, was_signed).map_err(|error| error.context(url))?;
            tracker.0.snapshots.lock().await.insert(slot, None);
            tracker.hold_lease_for_snapshot();
            Ok(Some(tracker))
        };
        client.resources.runtime.run(load).await
    }

    fn resume(client: &Client, snapshot: Snapshot, was_signed: bool) -> Result<Self> {
        let Snapshot { application, label_checksum, shuffles, packs } = snapshot;
        let tracker =
            Self::empty(client, application, label_checksum, Role::LaterDriver { was_signed });
        for (shuffle, outputs) in shuffles {
            // As it was saved, since that says which forms of output it takes.
            tracker.0.table.write().add_shuffle(shuffle.clone())?;
            tracker.register_shuffle(shuffle.id(), shuffle.maps(), shuffle.partitions())?;
            for output in outputs {
                tracker.replace(&output.location, &output.metadata)?;
            }
        }
        // A pack only saves requests, so one in a root that has been retired is left out.
        for pack in
            packs.iter().filter(|pack| client.resources.stores.by_id(pack.id.root).is_some())
        {
            tracker.register_pack(pack)?;
        }
        Ok(tracker)
    }

    /// A snapshot, and the ids of the roots in which it has outputs.
    pub(super) fn snapshot_and_roots(&self) -> Result<(Vec<u8>, BTreeSet<u32>)> {
        let table = self.0.table.read();
        let entries = || table.shuffles.values();
        let shuffles = entries().map(|entry| (&entry.shuffle, entry.outputs.values()));
        let packs: Vec<_> = entries().flat_map(|entry| entry.packs.all()).collect();
        let bytes = Snapshot::encode(&self.0.application, self.0.label_checksum, shuffles, &packs)?;
        let locations = entries().flat_map(|entry| entry.locations());
        Ok((self.signed(bytes)?, locations.map(|location| location.0.root).collect()))
    }

    pub(super) fn signed(&self, snapshot: Vec<u8>) -> Result<Vec<u8>> {
        let master = self.resources().settings.encryption_key.as_ref();
        encryption::sign_snapshot(master, &self.0.application, snapshot)
    }

    pub(super) fn was_signed(&self) -> bool {
        self.0.role == Role::LaterDriver { was_signed: true }
    }

    /// What replaces a signed snapshot must be signed, or the holders of the key would refuse it.
    pub(super) fn require_key_if(&self, is_signed: bool) -> Result<()> {
        if is_signed && self.resources().settings.encryption_key.is_none() {
            return Err(Error::denied(
                "the application's snapshot is signed, and `encryption.key` is not set",
            ));
        }
        Ok(())
    }

    pub(super) fn require_resumable(&self) -> Result<()> {
        if self.0.role == Role::OnlyDriver {
            return Err(Error::invalid(
                "a reaper's tracker has no snapshots, since its outputs go when its driver dies",
            ));
        }
        Ok(())
    }
}

/// The first whole copy in the order of the roots, or else the first that cannot be read.
pub(super) async fn fetch(resources: &Resources, slot: &Slot) -> Result<Option<Saved>> {
    let mut unreadable = None;
    for root in resources.stores.all() {
        match slot.read(root).await? {
            Some(saved) if saved.snapshot.is_ok() => return Ok(Some(saved)),
            other => unreadable = unreadable.or(other),
        }
    }
    Ok(unreadable)
}
