//! Keeps index lookups and windows running ahead of the caller, inside the budget.
//!
//! Only the caller's polls start work, and each window is received whole. So a caller may pause
//! for any time without holding a connection, and an abandoned reader costs nothing further.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use tokio_util::task::AbortOnDropHandle;

use super::REFETCHES;
use super::lookup::{Found, Lookup};
use super::source::Wanted;
use super::window::{Fetched, Layout, Piece, Window};
use crate::client::Context;
use crate::error::{Error, Result};
use crate::format::index::Extent;
use crate::limits::MIB;
use crate::memory::{Account, Buffer, Lease, Role};

/// A reader may always have one window of this size. On a file system no larger one is used, so
/// that it is still in the cache when it is decoded.
const SMALL_WINDOW_BYTES: usize = MIB;
/// The top of the range that Amazon advises for one GET.
const LARGE_WINDOW_BYTES: usize = 16 * MIB;
const FILE_WINDOWS: usize = 4;
const REMOTE_WINDOWS: usize = 8;
/// Lookups pause while this many pieces wait for a window.
const ENOUGH_PIECES: usize = 256;

pub(super) struct ReadAhead {
    context: Arc<Context>,
    account: Arc<Account>,
    lease: Lease,
    wanted: VecDeque<Wanted>,
    lookup: Option<AbortOnDropHandle<Result<Vec<Found>>>>,
    pieces: VecDeque<Piece>,
    windows: VecDeque<Window>,
    pub requests: u64,
}

impl ReadAhead {
    pub(super) fn new(context: &Arc<Context>, account: &Arc<Account>, wanted: Vec<Wanted>) -> Self {
        Self {
            context: context.clone(),
            account: account.clone(),
            lease: Lease::new(account, Role::Reader, None),
            wanted: wanted.into(),
            lookup: None,
            pieces: VecDeque::new(),
            windows: VecDeque::new(),
            requests: 0,
        }
    }

    /// The next unread piece and its bytes, or `None` at the end.
    pub(super) fn poll_piece(
        &mut self,
        cx: &mut task::Context<'_>,
    ) -> Poll<Result<Option<Fetched<'_>>>> {
        if self.windows.front_mut().and_then(Window::front).is_none() {
            self.start_work(cx)?;
        }
        match self.windows.front_mut() {
            Some(window) => {
                ready!(window.poll_fetched(cx))?;
                Poll::Ready(Ok(window.front()))
            }
            None if self.lookup.is_some() => Poll::Pending,
            None => Poll::Ready(Ok(None)),
        }
    }

    /// Moves past the first piece. Frees its window, and starts more, if that was the last.
    pub(super) fn pop_piece(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        self.take_piece();
        if self.windows.front_mut().and_then(Window::front).is_none() {
            self.start_work(cx)?;
        }
        Ok(())
    }

    /// Fetches the rest of the first piece again, since `damage` may have happened on the way.
    pub(super) fn refetch_piece(&mut self, damage: Error) -> Result<()> {
        let mut piece = match self.take_piece() {
            Some(piece) if piece.refetches < REFETCHES => piece,
            _ => return Err(damage),
        };
        piece.refetches += 1;
        self.context.counters.retries.add(1);
        let queue = &mut VecDeque::from([piece]);
        let window = Window::start(&self.context, &self.account, queue, Layout::of(queue, 0))?;
        self.requests += 1;
        self.windows.push_front(window);
        Ok(())
    }

    /// Cancels all I/O and frees all memory.
    pub(super) fn stop(&mut self) {
        (self.wanted, self.lookup, self.pieces, self.windows) = Default::default();
        self.lease.release();
    }

    fn take_piece(&mut self) -> Option<Piece> {
        let piece = self.windows.front_mut()?.pieces.pop_front();
        self.windows.pop_front_if(|window| window.pieces.is_empty());
        piece
    }

    pub(super) fn start_work(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        loop {
            self.find_pieces(cx)?;
            if !self.start_window()? {
                return Ok(());
            }
        }
    }

    fn find_pieces(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        loop {
            let found = if let Some(running) = &mut self.lookup {
                let Poll::Ready(found) = Pin::new(running).poll(cx) else { return Ok(()) };
                self.lookup = None;
                found??
            } else if self.wanted.is_empty() || self.pieces.len() >= ENOUGH_PIECES {
                return Ok(());
            } else {
                let lookup = Lookup::start(&self.context, &mut self.wanted)?;
                if lookup.requests() > 0 {
                    self.requests += lookup.requests() as u64;
                    let context = self.context.clone();
                    let finish = async move { lookup.finish(&context).await };
                    self.lookup = Some(self.context.runtime.spawn(finish));
                    continue;
                }
                lookup.into_found()?
            };
            found.into_iter().for_each(|found| self.queue(found));
        }
    }

    /// Reads go in the object's order, which joins most ranges. But a record's fragments can lie
    /// in several runs, and must come one after another.
    fn queue(&mut self, Found { source, mut extents }: Found) {
        if !extents.iter().any(Extent::is_fragment) {
            extents.sort_by_key(|extent| extent.offset);
        }
        let piece = |rest| Piece { source: source.clone(), rest, position: 0, refetches: 0 };
        self.pieces.extend(extents.into_iter().map(piece));
    }

    fn start_window(&mut self) -> Result<bool> {
        let Some(first) = self.pieces.front() else { return Ok(false) };
        let (most_windows, limit) = if first.source.root.is_file_system() {
            (FILE_WINDOWS, SMALL_WINDOW_BYTES)
        } else {
            let limit = (self.lease.share() / 4).next_power_of_two();
            (REMOTE_WINDOWS, limit.clamp(SMALL_WINDOW_BYTES, LARGE_WINDOW_BYTES))
        };
        if self.windows.len() >= most_windows {
            return Ok(false);
        }
        let mut layout = Layout::of(&self.pieces, limit);
        let size = Buffer::size_for(layout.bytes);
        if self.account.used.now() + size > SMALL_WINDOW_BYTES && !self.lease.cover(size) {
            if !self.windows.is_empty() {
                return Ok(false);
            }
            layout = Layout::of(&self.pieces, SMALL_WINDOW_BYTES);
        }
        let window = Window::start(&self.context, &self.account, &mut self.pieces, layout)?;
        self.requests += window.requests() as u64;
        self.windows.push_back(window);
        Ok(true)
    }
}
