//! Composes the layers below it, and hands out their writers, readers and merges.

mod builder;
mod copies;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStore;

use crate::base::counters::Meter;
use crate::base::error::{MapAttempt, Result};
use crate::base::fork::{Shared, share};
use crate::format::location::Location;
use crate::format::object::ObjectId;
use crate::format::pack::Pack;
use crate::format::plan::Plan;
use crate::format::shuffle::Shuffle;
use crate::memory::Memory;
use crate::merge::{self, ExtentQuota};
use crate::reader::{self, Holders, ReadContext, Reader};
use crate::resources::Resources;
use crate::trace::{Labels, Tracer};
use crate::writer::{Writer, WriterOptions};
pub use builder::ClientBuilder;

/// Where writers, readers and trackers come from. Make one for each process: they share its
/// connections, threads and memory budget.
///
/// Clones are the same client, and each handle keeps its client alive. Futures run on any executor.
///
/// In a child made by `fork()`, calls on an inherited client and its handles fail, and dropping
/// them leaves the parent's work alone. The child can make a client of its own.
#[derive(Clone)]
pub struct Client {
    meter: Meter,
    pub(crate) labels: Labels,
    /// `None` while tracing is off.
    tracer: Shared<Option<Tracer>>,
    pub(crate) merge_quota: ExtentQuota,
    pub(crate) reading: Shared<ReadContext>,
    pub(crate) resources: Shared<Resources>,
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
        Self::builder().build(settings)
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
        let add = |builder: ClientBuilder, (name, store)| builder.store(name, store);
        stores.into_iter().fold(Self::builder(), add).build(settings)
    }

    /// Starts a client that takes more than settings, such as the caller's Tokio runtime.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Writes, reads, deletes and lists in each root that takes new data, so that a bad
    /// root, key or endpoint is found before any task runs. A root that is only down is no error
    /// while another works: it is avoided, and counted in `roots.down`.
    pub async fn check(&self) -> Result<()> {
        let resources = self.resources.clone();
        self.resources.runtime.run(async move { resources.stores.check().await }).await
    }

    /// The client's figures by name. All but those for memory, the cache and roots are totals since it was made.
    /// `docs/monitoring.md` lists them.
    pub fn counters(&self) -> BTreeMap<&'static str, u64> {
        let Memory { budget, used, .. } = &*self.resources.memory;
        let gauges = [
            ("memory.budget", *budget as u64),
            ("memory.used", used.now() as u64),
            ("memory.idle", self.resources.memory.idle_bytes() as u64),
            ("memory.peak", used.peak() as u64),
            ("cache.used", self.resources.stores.cache.used()),
            ("roots.down", self.resources.stores.count_down() as u64),
        ];
        self.meter.counters().unwrap_or(&self.resources.counters).named().chain(gauges).collect()
    }

    /// A client that shares all that this one has, but whose [totals](Self::counters) count only
    /// the writers, readers and merges made from it: one for a stage, say. They also count for the
    /// client that [`Client::new`] made.
    pub fn metered(&self) -> Self {
        Self { meter: Meter::new(), ..self.clone() }
    }

    /// The same client, but that traces of the writers and readers made from it carry these
    /// labels too. The settings `trace.query`, `trace.stage` and `trace.task` choose by the labels
    /// `query`, `stage` and `task`. Labels are stored in the clear, and any may be empty or missing.
    ///
    /// `dovetail ls` shows the labels `name` and `user` of the client that an application's tracker
    /// or reaper was made from. With no `user`, it shows the process's.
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
        self.resources.check_process()?;
        Ok(Self { labels: self.labels.with(labels)?, ..self.clone() })
    }

    /// A client that shares all that this one has, for outputs that only this process will read.
    ///
    /// Unless `encryption.key` is set, it encrypts under a random key that never leaves memory, so
    /// only it and the clients made from it can read what it writes. Its tasks are then traced
    /// only under a `trace.key`. It also passes over `default.compression`, by which an engine
    /// says that its records come compressed or encrypted.
    pub fn confidential(&self) -> Result<Self> {
        self.resources.check_process()?;
        let settings = self.resources.settings.confidential()?;
        let resources = share(Resources { settings, ..Resources::clone(&self.resources) });
        Ok(Self { reading: share(self.reading.with(resources.clone())), resources, ..self.clone() })
    }

    /// Starts the output of one attempt of one map.
    pub fn writer(
        &self,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
    ) -> Result<Writer> {
        self.resources.check_process()?;
        shuffle.check_map(map)?;
        let _metered = self.meter.enter();
        let writer =
            Writer::new(&self.resources, shuffle, MapAttempt { map, attempt }, options.clone())?;
        Ok(writer.traced(self.tracer(), &self.labels, shuffle, &options))
    }

    /// Starts to read everything in `plans`, joining their neighbouring ranges.
    ///
    /// Plans that name two attempts of one map, or point outside this client's roots, are refused.
    /// Plans that overlap fail the read, before any record is repeated.
    pub fn reader(&self, plans: &[Plan]) -> Result<Reader> {
        self.open_reader(plans, &Holders::new())
    }

    fn open_reader(&self, plans: &[Plan], holders: &Holders) -> Result<Reader> {
        self.resources.check_process()?;
        let _metered = self.meter.enter();
        Ok(Reader::new(&self.reading, plans, holders)?.traced(self.tracer(), &self.labels, plans))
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
        self.locate_inline(shuffle, map, attempt, nonce, 0).await
    }

    /// Like [`locate`](Self::locate), with the same one request. An object of up to `bytes`, and
    /// up to `inline.size`, comes whole [in its location](Location::is_inline).
    pub async fn locate_inline(
        &self,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        nonce: u64,
        bytes: usize,
    ) -> Result<Location> {
        shuffle.check_map(map)?;
        let bytes = bytes.min(self.resources.settings.inline_size);
        let id =
            ObjectId { shuffle: shuffle.key.clone(), output: MapAttempt { map, attempt }, nonce };
        self.resources
            .runtime
            .run(reader::locate(self.resources.clone(), shuffle.clone(), id, bytes))
            .await
    }

    /// Cuts a plan into pieces that together read the same records, in order.
    ///
    /// A map's part of a partition can be cut about once a MiB, between records. A piece is over
    /// `max_bytes` of stored data only if it cannot be cut. A plan with no records has no pieces.
    /// The pieces read the maps' own objects, and no packs.
    pub async fn split(&self, plan: &Plan, max_bytes: u64) -> Result<Vec<Plan>> {
        self.resources.check_process()?;
        reader::split(&self.reading, plan, max_bytes).await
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
        self.resources.check_process()?;
        self.meter
            .clone()
            .run(merge::merge(&self.reading, &self.merge_quota, locations, partitions))
            .await
    }

    fn tracer(&self) -> Option<&Tracer> {
        Option::as_ref(&self.tracer)
    }

    /// The attachment that all of a plan's maps wrote, if they wrote one.
    pub(crate) async fn attachment(&self, plan: &Plan) -> Result<Option<Bytes>> {
        reader::attachment(&self.reading, plan).await
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roots: Vec<_> = self.resources.stores.all().iter().map(|root| root.url("")).collect();
        formatter.debug_struct("Client").field("roots", &roots).finish_non_exhaustive()
    }
}
