//! Lets a client's readers share requests for neighbouring partitions.
//!
//! It is read-ahead across readers. When a small read comes just after the client's last read of
//! the same object, it is widened, and the surplus is kept for the readers that follow. So is a
//! larger read, once the client is seen to want nearly every byte. A client that is given distant
//! partitions never widens, so it fetches nothing in vain.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::ReadContext;
use super::streak::Streak;
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::base::limits::{KIB, MIB};
use crate::memory::{Account, Buffer, Charge, Grant, Memory, Role};
use crate::store::Read;

/// The most bytes that are fetched for each request saved.
const MAX_STRIDE: u64 = 64 * KIB as u64;
/// How far a read is widened when it is only near the last.
const NEAR_SPAN_BYTES: u64 = 512 * KIB as u64;
const MAX_SPAN_BYTES: usize = 4 * MIB;
/// A span should serve at least this many reads.
const LEAST_USES: u64 = 3;
/// The map's slot, the key's text and the allocator's headers.
const ENTRY_OVERHEAD: usize = 240;
/// An object that has not been read for this long is forgotten.
const IDLE_TIME: Duration = Duration::from_secs(20);

/// A widened read. The first reader to want it fetches it, and if that one leaves, the next.
pub(super) struct Span {
    read: Read,
    /// Allocated with the span, so that it is inside the grant.
    spare: Mutex<Option<Buffer>>,
    /// A failure is shared too, or each waiter would retry for the whole `retry.timeout` in turn.
    bytes: OnceCell<Result<Buffer>>,
}

/// What is known of one object.
struct Entry {
    /// Where its latest read or span ends.
    end: u64,
    span: Option<Arc<Span>>,
    streak: Streak,
    used: Instant,
}

struct Table {
    entries: HashMap<(u32, Arc<str>), Entry>,
    charge: Charge,
    grant: Grant,
    is_swept: bool,
}

pub(crate) struct SharedReads {
    account: Arc<Account>,
    capacity: usize,
    table: Arc<Mutex<Table>>,
}

impl SharedReads {
    pub(crate) fn new(memory: &Arc<Memory>) -> Self {
        let account = memory.account();
        let table = Table {
            entries: HashMap::new(),
            charge: Charge::new(&account, 0),
            grant: Grant::new(&account, Role::SharedReads, None),
            is_swept: false,
        };
        let capacity = table.grant.share();
        Self { account, capacity, table: Arc::new(Mutex::new(table)) }
    }

    /// How wide the spans of a reader of this many objects may be. Two such shuffles fit at once.
    pub(super) fn width_for(&self, objects: usize) -> usize {
        let share = (self.capacity / 2 / objects.max(1)).saturating_sub(ENTRY_OVERHEAD);
        if share >= 64 * KIB { (1 << share.ilog2()).min(MAX_SPAN_BYTES) } else { share }
    }

    /// The span that serves `read`, if one does or should. No span passes `blocks_end`.
    pub(super) fn span_for(
        &self,
        context: &ReadContext,
        read: &Read,
        blocks_end: u64,
        width: usize,
    ) -> Option<Arc<Span>> {
        let (width, end) = (width as u64, read.end());
        if read.length as u64 > width / LEAST_USES || end > blocks_end || read.root.is_file_system()
        {
            return None;
        }
        let (mut table, key) = (self.table.lock(), (read.root.id(), read.key.clone()));
        let used = Instant::now();
        let Some(entry) = table.entries.get_mut(&key) else {
            if table.make_room(ENTRY_OVERHEAD) {
                let streak = Streak::new(read.offset..end);
                table.entries.insert(key, Entry { end, span: None, streak, used });
                table.recount();
                self.sweep_later(context, &mut table);
            }
            return None;
        };
        entry.used = used;
        let disorder = 2 * width.min(NEAR_SPAN_BYTES.max(LEAST_USES * read.length as u64));
        let is_in_streak = entry.streak.add(read.offset..end, disorder);
        if let Some(span) = entry.span.as_ref().filter(|span| span.can_serve(read)) {
            context.resources.counters.shared_gets.add(1);
            return Some(span.clone());
        }
        if end <= entry.end && is_in_streak {
            // A task that lags must not set the others back.
            return None;
        }
        let widened = entry.widen(read, blocks_end, width);
        (entry.end, entry.span) = (end, None);
        let (offset, length) =
            widened.filter(|&(_, length)| table.make_room(Buffer::size_for(length)))?;
        let span = Arc::new(Span {
            read: Read { offset, length, ..read.clone() },
            spare: Mutex::new(Some(Buffer::new(&self.account, length).ok()?)),
            bytes: OnceCell::new(),
        });
        // Making room may have dropped the entry. Then only this read uses the span.
        if let Some(entry) = table.entries.get_mut(&key) {
            (entry.end, entry.span) = (span.read.end(), Some(span.clone()));
        }
        table.recount();
        Some(span)
    }

    /// Gives the memory back once the readers have gone.
    fn sweep_later(&self, context: &ReadContext, table: &mut Table) {
        if !std::mem::replace(&mut table.is_swept, true) {
            context.resources.runtime.handle.spawn(sweep(Arc::downgrade(&self.table)));
        }
    }
}

async fn sweep(table: Weak<Mutex<Table>>) {
    loop {
        tokio::time::sleep(IDLE_TIME / 2).await;
        let Some(table) = table.upgrade() else { return };
        let mut table = table.lock();
        table.entries.retain(|_, entry| entry.used.elapsed() < IDLE_TIME);
        table.entries.shrink_to_fit();
        table.recount();
    }
}

impl Entry {
    /// The offset and length of a span for `read`, if one would serve another such read too.
    fn widen(&self, read: &Read, blocks_end: u64, width: u64) -> Option<(u64, usize)> {
        // From the last read's end, since tasks that start together arrive in any order.
        let (offset, end) = (read.offset.min(self.end), read.end());
        let is_near = end - offset <= MAX_STRIDE.min(width / LEAST_USES);
        let reach = self.streak.read_ahead().max(if is_near { NEAR_SPAN_BYTES } else { 0 });
        let span_end = blocks_end.min(offset + reach.min(width));
        let next_end = blocks_end.min(end + read.length as u64);
        let serves_next = self.end < end && end < next_end && next_end <= span_end;
        serves_next.then(|| (offset, (span_end - offset) as usize))
    }
}

impl Table {
    /// If the grant is refused, forgets the half of the objects that were read longest ago.
    fn make_room(&mut self, bytes: usize) -> bool {
        if self.grant.cover(bytes) {
            return true;
        }
        let mut times: Vec<_> = self.entries.values().map(|entry| entry.used).collect();
        if !times.is_empty() {
            let middle = times.len() / 2;
            let median = *times.select_nth_unstable(middle).1;
            self.entries.retain(|_, entry| entry.used > median);
            self.recount();
        }
        self.grant.cover(bytes)
    }

    fn recount(&mut self) {
        self.charge.set(self.entries.len() * ENTRY_OVERHEAD);
        self.grant.cover(0);
    }
}

impl Span {
    fn can_serve(&self, read: &Read) -> bool {
        let has_failed = matches!(self.bytes.get(), Some(Err(_)));
        !has_failed && self.read.offset <= read.offset && read.end() <= self.read.end()
    }

    async fn bytes_of(&self, context: &ReadContext, read: &Read) -> Result<&[u8]> {
        let fetch = || async {
            let spare = self.spare.lock().take();
            let fresh = || Buffer::new(&context.shared_reads.account, self.read.length);
            let fetch = context
                .resources
                .stores
                .fetch(vec![self.read.clone()], spare.map_or_else(fresh, Ok)?);
            fetch.await.map_err(|(_, error)| error)
        };
        let bytes = self.bytes.get_or_init(fetch).await.as_ref().map_err(Error::clone)?;
        Ok(&bytes[(read.offset - self.read.offset) as usize..][..read.length])
    }
}

/// As `Stores::fetch`, but a read that has a span is served from it.
pub(super) async fn fetch(
    context: Shared<ReadContext>,
    reads: Vec<(Read, Option<Arc<Span>>)>,
    buffer: Buffer,
) -> Result<Buffer, (usize, Error)> {
    let context = &*context;
    let own: Vec<usize> = (0..reads.len()).filter(|&place| reads[place].1.is_none()).collect();
    let direct = context
        .resources
        .stores
        .fetch(own.iter().map(|&place| reads[place].0.clone()).collect(), buffer);
    let direct = async {
        direct.await.map_err(|(index, error)| (own.get(index).copied().unwrap_or(0), error))
    };
    let shared = try_join_all(reads.iter().enumerate().map(|(place, (read, span))| async move {
        let Some(span) = span else { return Ok(None) };
        span.bytes_of(context, read).await.map(Some).map_err(|error| (place, error))
    }));
    let (mut buffer, shared) = futures::future::try_join(direct, shared).await?;

    // The direct reads lie back to back at the front. From the last, move each to its place.
    let mut from: usize = own.iter().map(|&place| reads[place].0.length).sum();
    let mut to: usize = reads.iter().map(|(read, _)| read.length).sum();
    for ((read, _), shared) in reads.iter().zip(shared).rev() {
        to -= read.length;
        if let Some(bytes) = shared {
            buffer[to..][..read.length].copy_from_slice(bytes);
        } else {
            from -= read.length;
            buffer.copy_within(from..from + read.length, to);
        }
    }
    Ok(buffer)
}
