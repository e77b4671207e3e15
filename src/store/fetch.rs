//! Byte ranges, read in the background into one buffer, from the nearest place that has them.

use std::collections::BTreeMap;
use std::ops::DerefMut;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::copies::{Holder, Lead, Want};
use super::folder::{Call, Folder, RangeReader};
use super::root::Backend;
use super::{Root, Stores, errors, key};
use crate::base::counters::{metered, metered_call};
use crate::base::error::Error;
use crate::format::inlined::Inlined;
use crate::format::peer::MAX_ASKED_BYTES;

/// How many of one fetch's requests wait for a turn at once, so that fetches take turns too.
const SIDE_BY_SIDE: usize = 256;

/// One range of one object.
#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub root: Arc<Root>,
    pub key: Arc<str>,
    pub offset: u64,
    pub length: usize,
    /// What is tried before the root.
    pub shortcut: Option<Shortcut>,
}

/// A way to an object's bytes that asks no store.
#[derive(Clone, Debug)]
pub(crate) enum Shortcut {
    Inlined(Arc<Inlined>),
    Copy(Arc<Lead>),
}

/// On failure, the place of the read in the list, and its error.
type Outcome<T> = Result<T, (usize, Error)>;

/// Running reads, which give their buffer back. Any executor may poll it; dropping it cancels.
pub(crate) struct Fetch<B>(State<B>);

enum State<B> {
    Done(Option<Outcome<B>>),
    Running(AbortOnDropHandle<Outcome<B>>),
    /// All that is left is in one folder, which needs no task in between.
    InFolder(Box<(Call<Outcome<B>>, FirstFile)>),
}

impl<B: DerefMut<Target = [u8]> + Send + 'static> Fetch<B> {
    pub(super) fn start(stores: &Arc<Stores>, reads: Vec<Read>, buffer: B) -> Self {
        if let Err(failure) = check(&reads, buffer.len()) {
            return Self(State::Done(Some(Err(failure))));
        }
        let is_filled = vec![false; reads.len()];
        let mut job = Job { stores: stores.clone(), reads, is_filled, buffer };
        job.take_what_is_at_hand();
        if job.open().next().is_none() {
            return Self(State::Done(Some(Ok(job.buffer))));
        }
        if let Some(first) = job.first_file().filter(|first| first.folder.mount.has_room())
            && job.open().all(|gap| gap.read.is_in(&first.folder) && gap.read.lead().is_none())
        {
            let folder = first.folder.clone();
            let call = first.folder.mount.start(move || Ok(job.read_files(&folder)?.buffer));
            return Self(State::InFolder(Box::new((call, first))));
        }
        Self(State::Running(AbortOnDropHandle::new(stores.runtime.spawn(metered(job.run())))))
    }
}

impl<B: Unpin> Future for Fetch<B> {
    type Output = Outcome<B>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(match &mut self.0 {
            State::Done(outcome) => outcome.take().expect("a fetch is polled to its end only once"),
            State::Running(task) => {
                ready!(Pin::new(task).poll(context)).unwrap_or_else(|error| Err((0, error.into())))
            }
            State::InFolder(running) => {
                let (call, first) = &mut **running;
                ready!(Pin::new(call).poll(context)).map_err(|error| first.failed(error)).flatten()
            }
        })
    }
}

struct Job<B> {
    stores: Arc<Stores>,
    reads: Vec<Read>,
    is_filled: Vec<bool>,
    buffer: B,
}

/// The first read that a folder has to serve, which is the one named if the mount hangs.
struct FirstFile {
    place: usize,
    read: Read,
    folder: Arc<Folder>,
}

impl FirstFile {
    fn failed(&self, error: Error) -> (usize, Error) {
        self.read.failed(self.place, error)
    }
}

/// A read that has not been served, and its piece of the buffer.
struct Gap<'a> {
    place: usize,
    read: &'a Read,
    target: &'a mut [u8],
    is_filled: &'a mut bool,
}

impl<B: DerefMut<Target = [u8]> + Send + 'static> Job<B> {
    fn open(&mut self) -> impl Iterator<Item = Gap<'_>> {
        let mut rest = &mut self.buffer[..];
        let all = self.reads.iter().zip(&mut self.is_filled).enumerate();
        all.filter_map(move |(place, (read, is_filled))| {
            let target = rest.split_off_mut(..read.length)?;
            (!*is_filled).then_some(Gap { place, read, target, is_filled })
        })
    }

    /// On the caller's thread, since a hand-over to another would take longer than this.
    fn take_what_is_at_hand(&mut self) {
        let stores = self.stores.clone();
        for Gap { read, target, is_filled, .. } in self.open() {
            let counter = match &read.shortcut {
                Some(Shortcut::Inlined(inlined)) => {
                    *is_filled = inlined.fill(read.offset, target);
                    &stores.counters.bytes_inline
                }
                _ if read.is_of_own_copy() => {
                    let file = stores.cache.open(&read.key, read.offset, read.length);
                    *is_filled = file.is_some_and(|file| file.read_if_cached(read.offset, target));
                    &stores.counters.bytes_from_copies
                }
                _ => continue,
            };
            counter.add(if *is_filled { read.length as u64 } else { 0 });
        }
    }

    async fn run(mut self) -> Outcome<B> {
        if self.open().any(|gap| gap.read.is_of_own_copy()) {
            let task = tokio::task::spawn_blocking(metered_call(|| self.read_own_copies()));
            self = task.await.map_err(|error| (0, error.into()))?;
        }
        self.ask_peers().await;
        let missed = self.open().filter(|gap| gap.read.lead().is_some()).count();
        self.stores.counters.missed_copies.add(missed as u64);
        while let Some(first) = self.first_file() {
            let folder = first.folder.clone();
            let read = first.folder.mount.run(move || self.read_files(&folder)).await;
            self = read.map_err(|error| first.failed(error))??;
        }
        self.read_remotes().await?;
        Ok(self.buffer)
    }

    fn read_own_copies(mut self) -> Self {
        let stores = self.stores.clone();
        for Gap { read, target, is_filled, .. } in self.open() {
            if let Some(lead) = read.lead().filter(|lead| lead.holder == Holder::Own) {
                *is_filled = stores.cache.read(&read.key, read.offset, target);
                if *is_filled {
                    stores.counters.bytes_from_copies.add(read.length as u64);
                } else {
                    lead.note_gone();
                }
            }
        }
        self
    }

    async fn ask_peers(&mut self) {
        let stores = self.stores.clone();
        let (mut growing, mut requests) = (BTreeMap::<u32, (usize, Vec<_>)>::new(), Vec::new());
        for Gap { read, target, is_filled, .. } in self.open() {
            let Some(lead) = read.lead().filter(|_| read.length <= MAX_ASKED_BYTES) else {
                continue;
            };
            let Holder::Peer(peer) = lead.holder else { continue };
            let (bytes, wants) = growing.entry(peer).or_default();
            if *bytes + read.length > MAX_ASKED_BYTES {
                requests.push((peer, std::mem::take(wants)));
                *bytes = 0;
            }
            *bytes += read.length;
            wants.push(Want { lead, key: &read.key, offset: read.offset, target, is_filled });
        }
        requests.extend(growing.into_iter().map(|(peer, (_, wants))| (peer, wants)));
        let mut asks = Vec::new();
        for (peer, wants) in requests {
            asks.push(stores.peers.ask(peer, wants, &stores.counters));
        }
        join_all(asks).await;
    }

    fn first_file(&mut self) -> Option<FirstFile> {
        self.open().find_map(|Gap { place, read, .. }| match &read.root.backend {
            Backend::Folder(folder) => {
                Some(FirstFile { place, read: read.clone(), folder: folder.clone() })
            }
            Backend::Remote(_) => None,
        })
    }

    fn read_files(mut self, folder: &Arc<Folder>) -> Outcome<Self> {
        let mut files = RangeReader::new(folder);
        for Gap { place, read, target, is_filled } in self.open() {
            if read.is_in(folder) {
                files
                    .read(&read.key, read.offset, target)
                    .map_err(|error| read.failed(place, error))?;
                *is_filled = true;
            }
        }
        Ok(self)
    }

    async fn read_remotes(&mut self) -> Outcome<()> {
        let mut requests = Vec::new();
        for Gap { place, read, target, .. } in self.open() {
            if let Backend::Remote(remote) = &read.root.backend {
                requests.push(async move {
                    // Boxed, so that a read takes little memory until its turn.
                    let result = Box::pin(remote.read(&read.key, read.offset, target)).await;
                    result.map_err(|error| read.failed(place, error))
                });
            }
        }
        futures::stream::iter(requests).buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }
}

fn check(reads: &[Read], mut room: usize) -> Outcome<()> {
    for (place, read) in reads.iter().enumerate() {
        key::check(&read.key).map_err(|error| (place, error))?;
        if read.end() > i64::MAX as u64 {
            return Err(read.failed(place, errors::cut_short(None)));
        }
        let overrun = || (place, Error::internal("a read overruns its buffer"));
        room = room.checked_sub(read.length).ok_or_else(overrun)?;
    }
    Ok(())
}

impl Read {
    /// From the root itself.
    pub(crate) fn stored(
        root: &Arc<Root>,
        key: impl Into<Arc<str>>,
        offset: u64,
        length: usize,
    ) -> Self {
        Self { root: root.clone(), key: key.into(), offset, length, shortcut: None }
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset.saturating_add(self.length as u64)
    }

    fn lead(&self) -> Option<&Lead> {
        match &self.shortcut {
            Some(Shortcut::Copy(lead)) => Some(lead),
            _ => None,
        }
    }

    fn is_in(&self, folder: &Arc<Folder>) -> bool {
        matches!(&self.root.backend, Backend::Folder(own) if Arc::ptr_eq(own, folder))
    }

    fn is_of_own_copy(&self) -> bool {
        self.lead().is_some_and(|lead| lead.holder == Holder::Own)
    }

    fn failed(&self, place: usize, error: Error) -> (usize, Error) {
        let action = format!("read bytes {}..{} of", self.offset, self.end());
        (place, self.root.failed(&action, &self.key, error))
    }
}
