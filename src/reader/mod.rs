//! Runs plans: fetches ranges ahead of the caller, and verifies and decodes on its thread.

mod attachment;
mod context;
mod gather;
mod locate;
mod lookup;
mod packed;
mod page_cache;
mod raw;
mod read_ahead;
mod records;
mod shared;
mod source;
mod span;
mod split;
mod streak;
mod stream;
mod traced;
mod verify;
mod window;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{self, Poll, Waker, ready};

pub(crate) use attachment::attachment;
pub(crate) use context::ReadContext;
pub(crate) use gather::Holders;
pub(crate) use locate::{locate, read_footer, refetch_damage};
pub(crate) use lookup::{Found, Lookup};
pub(crate) use raw::copy_extents;
pub use records::{OwnedRecords, Records};
pub(crate) use source::{Source, Wanted};
pub(crate) use split::split;

use crate::base::counters::{Meter, WaitClock};
use crate::base::error::{Error, Result};
use crate::base::fork::Owned;
use crate::base::fork::Shared;
use crate::format::plan::Plan;
use crate::memory::Account;
use crate::trace::Recording;
use crate::trace::events::Event;
use read_ahead::ReadAhead;
use records::Decoded;
use verify::{Keys, Verified};

/// Damaged bytes are fetched again this often before the object itself is blamed.
const REFETCHES: u32 = 3;

/// Reads the records of some plans. Those of one map and partition come in the order written.
///
/// Missing or damaged data is an error that names the shuffle and map, never an early end. An error
/// is final: each later call repeats it. A missing or damaged pack is no error: the reader goes
/// on from the maps' own objects. Dropping a reader cancels its requests.
pub struct Reader {
    context: Shared<ReadContext>,
    account: Arc<Account>,
    ahead: Owned<ReadAhead>,
    keys: Keys,
    decoded: Decoded,
    /// How many records `next` has lent out.
    lent: usize,
    failure: Option<Error>,
    stored_bytes: u64,
    waits: WaitClock,
    meter: Meter,
    trace: Owned<Option<Box<Recording>>>,
}

/// What a reader has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReaderStats {
    /// The length of the blocks decoded. It adds up to what the writers reported.
    pub stored_bytes: u64,
    /// How many ranges it has asked the store for, of blocks and of indexes.
    pub requests: u64,
    /// How long it has kept its caller waiting.
    pub wait_nanos: u64,
}

impl Reader {
    pub(crate) fn new(
        context: &Shared<ReadContext>,
        plans: &[Plan],
        holders: &Holders,
    ) -> Result<Self> {
        let account = context.resources.memory.account();
        let mut ahead = ReadAhead::of_plans(context, &account, plans, holders)?;
        let started = ahead.start_work(&mut task::Context::from_waker(Waker::noop()));
        let mut reader = Self {
            context: context.clone(),
            ahead: Owned::new(ahead),
            keys: Keys::new(context.resources.settings.encryption_key.clone()),
            decoded: Decoded::new(&account),
            account,
            lent: 0,
            failure: None,
            stored_bytes: 0,
            waits: WaitClock::default(),
            meter: Meter::current(),
            trace: Owned::new(None),
        };
        // Whether a lookup has failed by now is a matter of timing, so only reads report it.
        if let Err(error) = started {
            reader.fail(error);
        }
        Ok(reader)
    }

    /// The next records, or `None` once all have been read. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Records<'_>>> {
        self.check_process()?;
        let lent = std::mem::take(&mut self.lent);
        self.consume(lent);
        if !poll_fn(|cx| self.poll_fill(cx)).await? {
            return Ok(None);
        }
        self.lent = self.records().lengths().len();
        Ok(Some(self.records()))
    }

    /// The bytes that this reader holds, including those being fetched.
    pub fn memory_used(&self) -> u64 {
        self.account.used.now() as u64
    }

    /// What it has done so far.
    pub fn stats(&self) -> ReaderStats {
        ReaderStats {
            stored_bytes: self.stored_bytes,
            requests: self.ahead.requests,
            wait_nanos: self.waits.total_nanos,
        }
    }

    /// The maps whose copies it has found to be missing or damaged. Later readers need not try them.
    pub fn missed_copies(&self) -> Vec<u32> {
        self.ahead.leads.iter().filter(|(_, lead)| lead.is_gone()).map(|(map, _)| *map).collect()
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        self.context.resources.check_process()
    }

    /// Ready with `true` once `records` has some, or with `false` at the end.
    pub(crate) fn poll_fill(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<bool>> {
        if let Some(failure) = &self.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let _metered = self.meter.enter();
        self.waits.resume(&self.context.resources.counters);
        let outcome =
            if self.trace.is_some() { self.poll_records_traced(cx) } else { self.poll_records(cx) };
        self.waits.pause_if(outcome.is_pending());
        outcome.map_err(|error| self.fail(error))
    }

    /// The decoded records that have not been consumed.
    pub(crate) fn records(&self) -> Records<'_> {
        self.decoded.records()
    }

    /// Moves past the first `count` of `records`.
    pub(crate) fn consume(&mut self, count: usize) {
        if let Some(trace) = &mut *self.trace {
            trace.add_output(self.decoded.records().iter().take(count));
        }
        self.decoded.consume(count);
    }

    fn fail(&mut self, error: Error) -> Error {
        self.ahead.stop();
        self.decoded = Decoded::new(&self.account);
        self.failure.insert(error).clone()
    }

    fn poll_records(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<bool>> {
        while self.records().lengths().is_empty() {
            let Some((piece, bytes)) = ready!(self.ahead.poll_piece(cx))? else {
                self.ahead.stop();
                if self.decoded.is_inside_record() {
                    let error = Error::corrupt("the plan ends in the middle of a large record");
                    return Poll::Ready(Err(self.records().blame(error)));
                }
                return Poll::Ready(Ok(false));
            };
            let cipher = self.keys.cipher_for(&piece.source)?;
            let decoded = verify::open_block(piece, bytes, cipher).and_then(|block| {
                let Verified { header, body, rest } = block;
                let id = &piece.source.object.id;
                if let Some(trace) = &mut *self.trace {
                    trace.add(&Event::Block { source: id.output, header, body });
                }
                self.decoded.decode(header, body, id).map(|()| rest)
            });
            match decoded {
                Ok(rest) => {
                    self.decoded.join_pieces().map_err(|error| piece.source.blame(error))?;
                    let block_bytes = piece.rest.length - rest.length;
                    self.stored_bytes += u64::from(block_bytes);
                    piece.position += block_bytes as usize;
                    (piece.rest, piece.refetches) = (rest, 0);
                    if rest.length == 0 {
                        self.ahead.pop_piece(cx)?;
                    }
                }
                Err(reason) => {
                    let (offset, length) = (piece.rest.offset, piece.rest.length as usize);
                    let damage = piece.source.damaged(offset, length, reason);
                    self.ahead.refetch_piece(damage)?;
                }
            }
        }
        Poll::Ready(Ok(true))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Reader").field(&self.stats()).finish()
    }
}
