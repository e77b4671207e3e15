//! The driver's table of map outputs, and the work on the store that only a driver does.

mod claim;
mod clean_up;
mod copy;
mod cost;
mod lease;
mod merging;
mod ownership;
mod packs;
mod plans;
mod proposals;
mod relocate;
mod saving;
mod slot;
mod snapshots;
mod table;
mod verify;

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use crate::base::error::{Error, Result};
use crate::base::fork::Owned;
use crate::base::fork::Shared;
use crate::base::limits::{self, MAX_METADATA_BYTES};
use crate::client::Client;
use crate::encryption;
use crate::format::location::Location;
use crate::format::shuffle::{Application, Shuffle, ShuffleKey};
use crate::format::snapshot::{self, MapOutput};
use crate::resources::Resources;
use lease::Keeper;
use saving::OwnSlots;
use table::Table;

/// Records which attempt of each map counts, and plans reads from those.
///
/// **Of two attempts of one map, the first registered wins**, until the engine calls
/// [`replace`](Self::replace) or [`unregister`](Self::unregister). A plan names its attempts, so it
/// reads the same records whatever the tracker is told later. Objects of losing and replaced
/// attempts stay until their shuffle is deleted.
///
/// While it has a shuffle or a saved snapshot, it keeps a lease in each root, which tells
/// `dovetail sweep` and other applications that this one is alive.
///
/// Clones are the same tracker, and any thread may use it. Dropping it deletes nothing, but lets
/// the lease run out.
#[derive(Clone)]
pub struct Tracker(Arc<Owned<State>>);

/// Tells whether a tracker is still open, and does not keep it so.
pub(crate) struct Watch(Weak<Owned<State>>);

impl Watch {
    pub(crate) fn is_open(&self) -> bool {
        self.0.strong_count() > 0
    }
}

struct State {
    client: Client,
    application: Application,
    label_checksum: Option<u32>,
    role: Role,
    table: RwLock<Table>,
    /// Started and stopped under the table's lock.
    lease: Keeper,
    /// Held while saving, so the last save is the newest.
    snapshots: tokio::sync::Mutex<OwnSlots>,
    relocating: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    FirstDriver,
    /// It carries on from a snapshot.
    LaterDriver {
        was_signed: bool,
    },
    /// Of a disposable application.
    OnlyDriver,
    Mirror,
}

impl Tracker {
    /// Starts an application. `application` is any text that helps people to find its data, and
    /// may repeat or be empty: a random number is added to it.
    pub fn new(client: &Client, application: &str) -> Result<Self> {
        client.resources.check_process()?;
        let label_checksum = Some(snapshot::label_checksum(application));
        let settings = &client.resources.settings;
        loop {
            let nonce = encryption::name_nonce(settings.encryption_key.as_ref())?;
            let named = Application::new(application, nonce, settings.prefixes);
            if !Application::is_disposable(named.name()) {
                return Ok(Self::empty(client, named, label_checksum, Role::FirstDriver));
            }
        }
    }

    pub(crate) fn disposable(client: &Client, application: &str, serial: u32) -> Self {
        let application =
            Application::disposable(application, serial, client.resources.settings.prefixes);
        Self::empty(client, application, None, Role::OnlyDriver)
    }

    /// Makes a table for one shuffle in a process other than its driver, which is given the
    /// locations and plans for itself. A mirror cannot delete, move or save anything.
    pub fn mirror(client: &Client, shuffle: &Shuffle) -> Result<Self> {
        client.resources.check_process()?;
        let mirror = Self::empty(client, shuffle.key.application.clone(), None, Role::Mirror);
        mirror.0.table.write().add_shuffle(shuffle.clone())?;
        Ok(mirror)
    }

    fn resources(&self) -> &Shared<Resources> {
        &self.0.client.resources
    }

    fn empty(
        client: &Client,
        application: Application,
        label_checksum: Option<u32>,
        role: Role,
    ) -> Self {
        let (table, snapshots, relocating) = Default::default();
        let lease = match role {
            Role::Mirror => Keeper::default(),
            _ => Keeper::new(client, &application, role),
        };
        Self(Arc::new(Owned::new(State {
            client: client.clone(),
            application,
            label_checksum,
            role,
            table,
            lease,
            snapshots,
            relocating,
        })))
    }

    /// The application's name, as it stands in keys and in `dovetail ls`. It is unique, and stays
    /// the same for each driver that carries on from a snapshot.
    pub fn application(&self) -> &str {
        self.0.application.name()
    }

    /// Adds a shuffle, and returns the descriptor that its writers need.
    ///
    /// Registering it again changes nothing, except that `maps` may grow. Older descriptors stay
    /// good for their maps.
    pub fn register_shuffle(&self, id: u32, maps: u32, partitions: u32) -> Result<Shuffle> {
        self.resources().check_process()?;
        let shuffle = Shuffle::new(self.shuffle_key(id), maps, partitions)?;
        let mut table = self.0.table.write();
        let shuffle = table.add_shuffle(shuffle)?;
        if maps > 0 {
            self.0.lease.hold();
        }
        Ok(shuffle)
    }

    /// The descriptor that [`register_shuffle`](Self::register_shuffle) would give, with no lease
    /// written for it. An engine whose outputs may all be [inline](Location::is_inline) can leave
    /// registering until one is not.
    pub fn describe_shuffle(&self, id: u32, maps: u32, partitions: u32) -> Result<Shuffle> {
        self.resources().check_process()?;
        Shuffle::new(self.shuffle_key(id), maps, partitions)
    }

    /// A registered shuffle's descriptor. Here and in all other calls but
    /// [`delete_shuffle`](Self::delete_shuffle), an unknown shuffle is
    /// [`OutputLost`](crate::ErrorKind::OutputLost).
    pub fn shuffle(&self, id: u32) -> Result<Shuffle> {
        self.resources().check_process()?;
        Ok(self.0.table.read().get(id)?.shuffle.clone())
    }

    /// The ids of the registered shuffles, in order.
    pub fn shuffles(&self) -> Vec<u32> {
        self.0.table.read().shuffles.keys().copied().collect()
    }

    /// Records a map's output, with up to 64 KiB of the caller's own. Returns `false`, and changes
    /// nothing, if another attempt is registered. Registering the winner again returns `true`.
    pub fn register(&self, location: &Location, metadata: &[u8]) -> Result<bool> {
        self.resources().check_process()?;
        let output = self.admit(location, metadata)?;
        let mut table = self.0.table.write();
        let entry = table.entry_for(location)?;
        if let Some(winner) = entry.outputs.get(&location.map()) {
            return Ok(winner.location.id() == location.id());
        }
        entry.insert(output);
        Ok(true)
    }

    /// Records a map's output in place of any other.
    pub fn replace(&self, location: &Location, metadata: &[u8]) -> Result<()> {
        self.resources().check_process()?;
        let output = self.admit(location, metadata)?;
        self.0.table.write().entry_for(location)?.insert(output);
        Ok(())
    }

    /// Forgets a map's output, so that the map is missing. Returns false, and changes nothing,
    /// unless this attempt is the registered one: a late report must not remove a good rerun.
    pub fn unregister(&self, shuffle: u32, map: u32, attempt: u64) -> Result<bool> {
        self.resources().check_process()?;
        let mut table = self.0.table.write();
        let entry = table.get_mut(shuffle)?;
        entry.shuffle.check_map(map)?;
        let registered = entry.outputs.get(&map).map(|output| output.location.attempt());
        Ok(registered == Some(attempt) && entry.outputs.remove(&map).is_some())
    }

    /// A map's registered output, if it has one.
    pub fn output(&self, shuffle: u32, map: u32) -> Result<Option<MapOutput>> {
        self.resources().check_process()?;
        let table = self.0.table.read();
        let entry = table.get(shuffle)?;
        entry.shuffle.check_map(map)?;
        Ok(entry.outputs.get(&map).cloned())
    }

    /// The maps that have no registered output, in order.
    pub fn missing(&self, shuffle: u32) -> Result<Vec<u32>> {
        self.resources().check_process()?;
        let table = self.0.table.read();
        let entry = table.get(shuffle)?;
        Ok((0..entry.shuffle.maps()).filter(|map| !entry.outputs.contains_key(map)).collect())
    }

    pub(crate) fn watch(&self) -> Watch {
        Watch(Arc::downgrade(&self.0))
    }

    fn shuffle_key(&self, id: u32) -> ShuffleKey {
        ShuffleKey { application: self.0.application.clone(), id }
    }

    fn admit(&self, location: &Location, metadata: &[u8]) -> Result<MapOutput> {
        limits::check("bytes of metadata", metadata.len(), MAX_METADATA_BYTES)?;
        self.resources().root_of(location.id(), location.0.root)?;
        if let Some(master) = &self.resources().settings.encryption_key {
            let shuffle = self.shuffle(location.shuffle())?;
            let checked = encryption::check_output(master, &shuffle, &location.0.footer);
            checked.map_err(|error| location.id().blame(error))?;
        }
        Ok(MapOutput { location: location.clone(), metadata: metadata.to_vec() })
    }

    /// Runs work that changes the store, which only the driver's tracker may do.
    async fn run_as_driver<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.resources().check_process()?;
        if self.0.role == Role::Mirror {
            return Err(Error::invalid("a mirror tracker cannot delete, move or save anything"));
        }
        self.resources().runtime.run(work(self.clone())).await
    }
}

impl fmt::Debug for Tracker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tracker({})", self.0.application.name())
    }
}
