//! The owner of the settings, the stores and the memory budget.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::ObjectStore;

use crate::counters::{Counters, Meter};
use crate::error::{Error, MapAttempt, Result};
use crate::fork::Owned;
use crate::format::location::Location;
use crate::format::object::ObjectId;
use crate::format::pack::Pack;
use crate::format::plan::Plan;
use crate::format::shuffle::Shuffle;
use crate::memory::Memory;
use crate::merge::{self, ExtentQuota};
use crate::reader::{self, PageCache, Reader, SharedReads};
use crate::runtime::Runtime;
use crate::settings::Settings;
use crate::store::{CustomStores, Root, Stores};
use crate::trace::{Labels, Tracer};
use crate::writer::{Writer, WriterOptions};

/// Where writers, readers and trackers come from. Make one for each process: they share its
/// connections, threads and memory budget.
///
/// Clones are the same client, and each handle keeps its client alive. Futures run on any executor.
///
/// In a child made by `fork()`, calls on an inherited client and its handles fail, and dropping
/// them leaves the parent's work alone. The child can make a client of its own.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Context>, Meter, Labels);

/// All that a client's handles share. A child that inherits it never drops it.
pub(crate) struct Context(Owned<Shared>);

impl Deref for Context {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// A clone shares all but the settings.
#[derive(Clone)]
pub(crate) struct Shared {
    pub settings: Settings,
    pub stores: Arc<Stores>,
    pub memory: Arc<Memory>,
    pub counters: Arc<Counters>,
    pub pages: PageCache,
    pub shared_reads: Arc<SharedReads>,
    pub merge_quota: Arc<ExtentQuota>,
    /// `None` while tracing is off.
    pub tracer: Option<Arc<Tracer>>,
    pub runtime: Arc<Runtime>,
}

impl Client {
    /// Makes a client from named settings, of which only `root` is needed. It sends no request.
    ///
    /// ```
    /// let client = dovetail::Client::new([("root", "/mnt/shuffle"), ("memory", "512 MB")])?;
    /// assert_eq!(client.counters()["memory.budget"], 512 << 20);
    ///
    /// let misspelt = dovetail::Client::new([("root", "/mnt/shuffle"), ("memroy", "1g")]);
    /// assert!(misspelt.unwrap_err().to_string().contains("memroy"));
    /// # Ok::<(), dovetail::Error>(())
    /// ```
    pub fn new(
        settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        Self::open(Settings::parse(settings)?, &CustomStores::new())
    }

    /// Like [`Client::new`], with stores of the caller's own. The root `custom://NAME/PREFIX` is in
    /// the store of that name, which every client of the application must be given.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use dovetail::object_store::{ObjectStore, memory::InMemory};
    ///
    /// let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    /// let settings = [("root", "custom://mine/shuffle")];
    /// let client = dovetail::Client::with_stores(settings, [("mine", store)])?;
    /// futures::executor::block_on(client.check())?;
    /// # Ok::<(), dovetail::Error>(())
    /// ```
    pub fn with_stores(
        settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        stores: impl IntoIterator<Item = (impl Into<String>, Arc<dyn ObjectStore>)>,
    ) -> Result<Self> {
        let mut custom = CustomStores::new();
        for (name, store) in stores {
            let name = name.into();
            if custom.insert(name.clone(), store).is_some() {
                return Err(Error::invalid(format!("two stores are named {name:?}")));
            }
        }
        Self::open(Settings::parse(settings)?, &custom)
    }

    fn open(settings: Settings, custom: &CustomStores) -> Result<Self> {
        let runtime = Runtime::new(settings.threads)?;
        let counters = Arc::new(Counters::default());
        let stores = Stores::open(&settings, custom, runtime.handle.clone(), counters.clone())?;
        let memory = Memory::new(settings.memory, settings.memory_tasks);
        let pages = PageCache::new(&memory);
        runtime.handle.spawn(give_back_idle_memory(memory.clone(), pages.clone()));
        Ok(Self(
            Arc::new(Context(Owned::new(Shared {
                pages,
                shared_reads: SharedReads::new(&memory).into(),
                merge_quota: ExtentQuota::new(memory.budget).into(),
                tracer: Tracer::new(&settings, custom, &runtime.handle).map(Arc::new),
                settings,
                stores: stores.into(),
                memory,
                counters,
                runtime: runtime.into(),
            }))),
            Meter::default(),
            Labels::default(),
        ))
    }

    /// Writes, reads, deletes and lists in each root that takes new data, so that a bad
    /// root, key or endpoint is found before any task runs. A root that is only down is no error
    /// while another works: it is avoided, and counted in `roots.down`.
    pub async fn check(&self) -> Result<()> {
        let context = self.0.clone();
        self.0.runtime.run(async move { context.stores.check().await }).await
    }

    /// The client's figures by name. All but those for memory and roots are totals since it was made.
    /// `docs/monitoring.md` lists them.
    pub fn counters(&self) -> BTreeMap<&'static str, u64> {
        let Memory { budget, used, .. } = &*self.0.memory;
        let gauges = [
            ("memory.budget", *budget as u64),
            ("memory.used", used.now() as u64),
            ("memory.idle", self.0.memory.idle_bytes() as u64),
            ("memory.peak", used.peak() as u64),
            ("roots.down", self.0.stores.count_down() as u64),
        ];
        self.1.counters().unwrap_or(&self.0.counters).named().chain(gauges).collect()
    }

    /// A client that shares all that this one has, but whose [totals](Self::counters) count only
    /// the writers, readers and merges made from it: one for a stage, say. They also count for the
    /// client that [`Client::new`] made.
    pub fn metered(&self) -> Self {
        Self(self.0.clone(), Meter::new(), self.2.clone())
    }

    /// The same client, but that traces of the writers and readers made from it carry these
    /// labels too. The settings `trace.query`, `trace.stage` and `trace.task` choose by the labels
    /// `query`, `stage` and `task`. Labels are stored in the clear, and any may be empty or missing.
    ///
    /// ```
    /// let client = dovetail::Client::new([("root", "/mnt/shuffle")])?;
    /// let for_task = client.labelled([("query", "q7"), ("stage", "3"), ("task", "17")])?;
    /// # Ok::<(), dovetail::Error>(())
    /// ```
    pub fn labelled(
        &self,
        labels: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        self.0.check_process()?;
        Ok(Self(self.0.clone(), self.1.clone(), self.2.with(labels)?))
    }

    /// A client that shares all that this one has, for outputs that only this process will read.
    ///
    /// Unless `encryption.key` is set, it encrypts under a random key that never leaves memory, so
    /// only it and the clients made from it can read what it writes. Its tasks are then traced
    /// only under a `trace.key`. It also passes over `default.compression`, by which an engine
    /// says that its records come compressed or encrypted.
    pub fn confidential(&self) -> Result<Self> {
        self.0.check_process()?;
        let shared = Shared { settings: self.0.settings.confidential()?, ..Shared::clone(&self.0) };
        Ok(Self(Arc::new(Context(Owned::new(shared))), self.1.clone(), self.2.clone()))
    }

    /// Starts the output of one attempt of one map.
    pub fn writer(
        &self,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
    ) -> Result<Writer> {
        self.0.check_process()?;
        shuffle.check_map(map)?;
        let _metered = self.1.enter();
        let writer = Writer::new(&self.0, shuffle, MapAttempt { map, attempt }, options.clone())?;
        Ok(writer.traced(&self.2, shuffle, &options))
    }

    /// Starts to read everything in `plans`, joining their neighbouring ranges.
    ///
    /// Plans that name two attempts of one map, or point outside this client's roots, are refused.
    /// Plans that overlap fail the read, before any record is repeated.
    pub fn reader(&self, plans: &[Plan]) -> Result<Reader> {
        self.0.check_process()?;
        let _metered = self.1.enter();
        Ok(Reader::new(&self.0, plans)?.traced(&self.2, plans))
    }

    /// Rebuilds a committed output's location from its footer, for an engine that has no way to
    /// carry it from the task. `nonce` is what the writer had as [`WriterOptions::nonce`].
    pub async fn locate(
        &self,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        nonce: u64,
    ) -> Result<Location> {
        shuffle.check_map(map)?;
        let id =
            ObjectId { shuffle: shuffle.key.clone(), output: MapAttempt { map, attempt }, nonce };
        self.0.runtime.run(reader::locate(self.0.clone(), shuffle.clone(), id)).await
    }

    /// Cuts a plan into pieces that together read the same records, in order.
    ///
    /// A map's part of a partition can be cut about once a MiB, between records. A piece is over
    /// `max_bytes` of stored data only if it cannot be cut. A plan with no records has no pieces.
    /// The pieces read the maps' own objects, and no packs.
    pub async fn split(&self, plan: &Plan, max_bytes: u64) -> Result<Vec<Plan>> {
        self.0.check_process()?;
        reader::split(&self.0, plan, max_bytes).await
    }

    /// Copies `partitions` of some outputs of one shuffle into a pack, from which a reader gets
    /// all their blocks with one request. Give the result to [`Tracker::register_pack`].
    ///
    /// Blocks are verified, but not decoded or decrypted, so this needs no key. What a map has in
    /// a partition is copied if it is at most 1 MiB; otherwise the pack says where it is. What does
    /// not fit the budget passes through `spill.dir`. A merge that fails, is dropped, or passes
    /// `merge.timeout` changes nothing.
    ///
    /// [`Tracker::register_pack`]: crate::Tracker::register_pack
    pub async fn merge(&self, locations: &[Location], partitions: Range<u32>) -> Result<Pack> {
        self.0.check_process()?;
        self.1.clone().run(merge::merge(&self.0, locations, partitions)).await
    }

    pub(crate) fn runtime(&self) -> &tokio::runtime::Handle {
        &self.0.runtime.handle
    }

    /// The attachment that all of a plan's maps wrote, if they wrote one.
    pub(crate) async fn attachment(&self, plan: &Plan) -> Result<Option<Bytes>> {
        reader::attachment(&self.0, plan).await
    }
}

/// Runs until the client's threads stop.
async fn give_back_idle_memory(memory: Arc<Memory>, pages: PageCache) {
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        pages.clear_if_idle();
        memory.release_idle();
    }
}

impl Context {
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

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roots: Vec<_> = self.0.stores.all().iter().map(|root| root.url("")).collect();
        formatter.debug_struct("Client").field("roots", &roots).finish_non_exhaustive()
    }
}
