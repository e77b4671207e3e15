//! Lets a client's readers share requests for neighbouring partitions.
//!
//! It is read-ahead across readers. When a small read comes just after the client's last read of
//! the same object, it is widened, and the surplus is kept for the readers that follow. So is a
//! larger read, once the client is seen to want half of the bytes. While readers use one such span,
//! the next is fetched. A client that is given distant partitions never widens, so it fetches
//! nothing in vain.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::ReadContext;
use super::span::Span;
use super::streak::Streak;
use crate::base::error::Error;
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

/// What is known of one object.
struct Entry {
    /// Where its latest read or span ends.
    end: u64,
    /// At most two, back to back.
    spans: Vec<Arc<Span>>,
    /// Fetches the last of them before any reader wants it.
    prefetch: Option<AbortOnDropHandle<()>>,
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

    /// The spans that together serve `read`, if any do or should. None passes `blocks_end`.
    pub(super) fn spans_for(
        &self,
        context: &ReadContext,
        read: &Read,
        blocks_end: u64,
        width: usize,
    ) -> Option<Vec<Arc<Span>>> {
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
                let entry = Entry { end, spans: Vec::new(), prefetch: None, streak, used };
                table.entries.insert(key, entry);
                table.recount();
                self.sweep_later(context, &mut table);
            }
            return None;
        };
        entry.used = used;
        let disorder = 2 * width.min(NEAR_SPAN_BYTES.max(LEAST_USES * read.length as u64));
        let is_near = end.abs_diff(entry.streak.end()) <= MAX_STRIDE.min(width / LEAST_USES);
        let is_in_streak = entry.streak.add(read.offset..end, disorder);
        if let Some(spans) = entry.spans_that_serve(read) {
            context.resources.counters.shared_gets.add(1);
            let (offset, reach) = (entry.end, entry.reach(is_near, width));
            let length = reach.min(blocks_end.saturating_sub(offset)) as usize;
            if length > 0 && entry.pass(read) {
                self.prefetch(context, &mut table, Read { offset, length, ..read.clone() });
            }
            return Some(spans);
        }
        if end <= entry.end && is_in_streak {
            // A task that lags must not set the others back.
            return None;
        }
        let widened = entry.widen(read, blocks_end, width);
        (entry.end, entry.spans, entry.prefetch) = (end, Vec::new(), None);
        let (offset, length) =
            widened.filter(|&(_, length)| table.make_room(Buffer::size_for(length)))?;
        let span = Span::new(Read { offset, length, ..read.clone() }, &self.account)?;
        // Making room may have dropped the entry. Then only this read uses the span.
        if let Some(entry) = table.entries.get_mut(&key) {
            (entry.end, entry.spans) = (span.read.end(), vec![span.clone()]);
        }
        table.recount();
        Some(vec![span])
    }

    /// Starts on an object's next span, if the memory is free without dropping any other.
    fn prefetch(&self, context: &ReadContext, table: &mut Table, read: Read) {
        if table.grant.cover(Buffer::size_for(read.length))
            && let Some(entry) = table.entries.get_mut(&(read.root.id(), read.key.clone()))
            && let Some(span) = Span::new(read, &self.account)
        {
            entry.end = span.read.end();
            entry.spans.push(span.clone());
            let stores = context.resources.stores.clone();
            let fetch = async move { drop(span.fetch(&stores).await) };
            // The span before may still be on its way, and a reader is waiting for it.
            let earlier = entry.prefetch.replace(context.resources.runtime.spawn(fetch));
            earlier.map(AbortOnDropHandle::detach);
        }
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
    fn spans_that_serve(&self, read: &Read) -> Option<Vec<Arc<Span>>> {
        let spans: Vec<_> = self.spans.iter().filter(|span| span.overlaps(read)).cloned().collect();
        let (start, end) = (spans.first()?.read.offset, spans.last()?.read.end());
        let has_failed = spans.iter().any(|span| span.has_failed());
        (!has_failed && start <= read.offset && read.end() <= end).then_some(spans)
    }

    /// Drops the spans that `read` has passed, and says whether it ends in the last one.
    fn pass(&mut self, read: &Read) -> bool {
        self.spans.retain(|span| span.read.end() > read.end());
        self.spans.len() < 2
    }

    /// How long the next span should be.
    fn reach(&self, is_near: bool, width: u64) -> u64 {
        self.streak.read_ahead().max(if is_near { NEAR_SPAN_BYTES } else { 0 }).min(width)
    }

    /// The offset and length of a span for `read`, if one would serve another such read too.
    fn widen(&self, read: &Read, blocks_end: u64, width: u64) -> Option<(u64, usize)> {
        // From the last read's end, since tasks that start together arrive in any order.
        let (offset, end) = (read.offset.min(self.end), read.end());
        let is_near = end - offset <= MAX_STRIDE.min(width / LEAST_USES);
        let span_end = blocks_end.min(offset + self.reach(is_near, width));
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

/// As `Stores::fetch`, but a read that has spans is served from them.
pub(super) async fn fetch(
    context: Shared<ReadContext>,
    reads: Vec<(Read, Vec<Arc<Span>>)>,
    buffer: Buffer,
) -> Result<Buffer, (usize, Error)> {
    let context = &*context;
    let own: Vec<usize> = (0..reads.len()).filter(|&place| reads[place].1.is_empty()).collect();
    let direct = context
        .resources
        .stores
        .fetch(own.iter().map(|&place| reads[place].0.clone()).collect(), buffer);
    let direct = async {
        direct.await.map_err(|(index, error)| (own.get(index).copied().unwrap_or(0), error))
    };
    let shared = try_join_all(reads.iter().enumerate().map(|(place, (read, spans))| async move {
        let mut pieces = Vec::new();
        for span in spans {
            let piece = span.bytes_of(&context.resources.stores, read).await;
            pieces.push(piece.map_err(|error| (place, error))?);
        }
        Ok(pieces)
    }));
    let (mut buffer, shared) = futures::future::try_join(direct, shared).await?;

    // The direct reads lie back to back at the front. From the last, move each to its place.
    let mut from: usize = own.iter().map(|&place| reads[place].0.length).sum();
    let mut to: usize = reads.iter().map(|(read, _)| read.length).sum();
    for ((read, _), shared) in reads.iter().zip(shared).rev() {
        if shared.is_empty() {
            (from, to) = (from - read.length, to - read.length);
            buffer.copy_within(from..from + read.length, to);
        }
        for piece in shared.into_iter().rev() {
            to -= piece.len();
            buffer[to..][..piece.len()].copy_from_slice(piece);
        }
    }
    Ok(buffer)
}
