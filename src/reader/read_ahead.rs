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
use super::ReadContext;
use super::gather::{Gathered, Holders};
use super::lookup::{Found, Lookup};
use super::packed::{Opened, PackedSection};
use super::source::Wanted;
use super::window::{Fetched, Item, Layout, Piece, Window};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::fork::Shared;
use crate::base::limits::MIB;
use crate::base::logging::warning;
use crate::format::index::Extent;
use crate::format::plan::Plan;
use crate::memory::{Account, Buffer, Grant, Role};
use crate::store::{Holder, Lead};

/// A reader may always have one window of this size.
const FLOOR_BYTES: usize = Role::Reader.floor();
/// For copies and on a file system no larger one is used, so that it is still in the cache when it is decoded.
const SMALL_WINDOW_BYTES: usize = MIB;
/// The top of the range that Amazon advises for one GET.
const LARGE_WINDOW_BYTES: usize = 16 * MIB;
const FILE_WINDOWS: usize = 4;
const REMOTE_WINDOWS: usize = 8;
/// Lookups pause while this many items wait for a window.
const ENOUGH_ITEMS: usize = 256;

pub(super) struct ReadAhead {
    context: Shared<ReadContext>,
    account: Arc<Account>,
    grant: Grant,
    wanted: VecDeque<Wanted>,
    lookup: Option<AbortOnDropHandle<Result<Vec<Found>>>>,
    items: VecDeque<Item>,
    windows: VecDeque<Window>,
    /// How wide a read may be made for other readers, if it may.
    span_bytes: Option<usize>,
    /// Whether a piece may come a few blocks at a time.
    may_cut: bool,
    /// By map.
    pub leads: Vec<(u32, Arc<Lead>)>,
    pub requests: u64,
}

impl ReadAhead {
    pub(super) fn new(
        context: &Shared<ReadContext>,
        account: &Arc<Account>,
        wanted: Vec<Wanted>,
    ) -> Self {
        Self {
            context: context.clone(),
            account: account.clone(),
            grant: Grant::new(account, Role::Reader, None),
            wanted: wanted.into(),
            lookup: None,
            items: VecDeque::new(),
            windows: VecDeque::new(),
            span_bytes: None,
            may_cut: false,
            leads: Vec::new(),
            requests: 0,
        }
    }

    /// Reads through the plans' packs, and shares reads if the settings allow.
    pub(super) fn of_plans(
        context: &Shared<ReadContext>,
        account: &Arc<Account>,
        plans: &[Plan],
        holders: &Holders,
    ) -> Result<Self> {
        let mut gathered = Gathered::new(&context.resources, plans, holders)?;
        let (mut items, mut packs) = (VecDeque::new(), 0);
        for pack in plans.iter().flat_map(|plan| &plan.packs) {
            let sections = gathered.take_for(&context.resources, pack);
            packs += usize::from(!sections.is_empty());
            items.extend(sections.into_iter().map(Item::Section));
        }
        context.resources.counters.packs_read.add(packs as u64);
        let mut wanted = gathered.wanted;
        wanted.retain(|wanted| !wanted.selections.is_empty());
        // Each peer then gets few requests, and not all readers start with the same peer.
        let stride = fastrand::u32(..) | 1;
        wanted.sort_by_cached_key(|wanted| match wanted.source.stored.holder() {
            Some(Holder::Own) => (0, 0),
            Some(Holder::Peer(peer)) => (1, peer.wrapping_mul(stride)),
            None => (2, 0),
        });
        let lead = |Wanted { source, .. }: &Wanted| {
            Some((source.object.id.output.map, source.stored.lead()?.clone()))
        };
        let leads = wanted.iter().filter_map(lead).collect();
        let stored = wanted.iter().filter(|wanted| !wanted.source.stored.has_shortcut()).count();
        let span_bytes = context.shared_reads.width_for(stored + packs);
        let span_bytes = context.resources.settings.merge.shares_reads.then_some(span_bytes);
        Ok(Self { items, span_bytes, leads, may_cut: true, ..Self::new(context, account, wanted) })
    }

    /// The next unread piece and its bytes, or `None` at the end. With plans, those may be only its
    /// first blocks.
    pub(super) fn poll_piece(
        &mut self,
        cx: &mut task::Context<'_>,
    ) -> Poll<Result<Option<Fetched<'_>>>> {
        loop {
            self.start_work_if_waiting(cx)?;
            let Some(window) = self.windows.front_mut() else {
                return if self.lookup.is_some() { Poll::Pending } else { Poll::Ready(Ok(None)) };
            };
            match ready!(window.poll_fetched(cx)) {
                Err((item, error)) => self.go_on_without(item, error)?,
                Ok(()) if window.front_section().is_some() => self.open_section(),
                Ok(()) => match window.shortfall() {
                    Some(least) => self.fetch_past_cut(least)?,
                    None => break,
                },
            }
        }
        Poll::Ready(Ok(self.windows.front_mut().and_then(Window::front_piece)))
    }

    /// Moves past the first piece. Frees its window, and starts more, if that was the last.
    pub(super) fn pop_piece(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        self.take_item();
        self.start_work_if_waiting(cx)
    }

    /// Fetches the rest of the first piece again, since `damage` may have happened on the way.
    pub(super) fn refetch_piece(&mut self, damage: Error) -> Result<()> {
        let mut piece = match self.take_item() {
            Some(Item::Piece(piece)) if piece.refetches < REFETCHES => piece,
            _ => return Err(damage),
        };
        piece.refetches += 1;
        piece.source.stored.distrust_copy(&self.context.resources);
        warning!("damaged bytes are fetched again: {damage}");
        self.context.resources.counters.retries.add(1);
        self.fetch_first(VecDeque::from([Item::Piece(piece)]))
    }

    /// Cancels all I/O and frees all memory.
    pub(super) fn stop(&mut self) {
        (self.wanted, self.lookup, self.items, self.windows) = Default::default();
        self.grant.release();
    }

    fn take_item(&mut self) -> Option<Item> {
        let item = self.windows.front_mut()?.items.pop_front();
        self.windows.pop_front_if(|window| window.items.is_empty());
        item
    }

    /// Replaces the first window, which was cut, with one of `least` bytes or more.
    fn fetch_past_cut(&mut self, least: usize) -> Result<()> {
        let mut rest = VecDeque::from_iter(self.take_item());
        let whole = Layout::of(&rest, 0);
        let is_covered = self.grant.cover(Buffer::size_for(whole.bytes));
        let layout = if is_covered { whole } else { Layout::cut_to(&rest, least.max(FLOOR_BYTES)) };
        let window = Window::start(&self.context, &self.account, &mut rest, layout, None)?;
        self.requests += window.requests() as u64;
        self.windows.push_front(window);
        Ok(())
    }

    /// Fetches `items` ahead of all others, and from the store itself. Each object gets its own
    /// window, so that further lost packs are found side by side.
    fn fetch_first(&mut self, mut items: VecDeque<Item>) -> Result<()> {
        let mut place = 0;
        while let Some(first) = items.front() {
            let count = items.iter().take_while(|item| item.is_in_object_of(first)).count();
            let mut of_object: VecDeque<_> = items.drain(..count).collect();
            while !of_object.is_empty() {
                let layout = Layout::of(&of_object, LARGE_WINDOW_BYTES);
                let window =
                    Window::start(&self.context, &self.account, &mut of_object, layout, None)?;
                self.requests += window.requests() as u64;
                self.windows.insert(place, window);
                place += 1;
            }
        }
        Ok(())
    }

    /// Replaces the first item, a fetched section, with its pieces.
    fn open_section(&mut self) {
        let Some(mut window) = self.windows.pop_front() else { return };
        let section = window.front_section().filter(|(packed, _)| !packed.is_abandoned());
        let opened = section.and_then(|(packed, buffer)| packed.open(buffer).ok());
        match (window.items.pop_front(), opened) {
            (_, Some(Opened { pieces, elsewhere })) => {
                pieces
                    .into_iter()
                    .rev()
                    .for_each(|piece| window.items.push_front(Item::Piece(piece)));
                elsewhere.into_iter().for_each(|found| self.queue(found));
            }
            (Some(Item::Section(packed)), None) => {
                if !packed.is_abandoned() {
                    warning!("a pack is damaged, and its maps' own objects are read");
                }
                packed.abandon().into_iter().for_each(|rest| self.fall_back_on(rest))
            }
            _ => {}
        }
        if !window.items.is_empty() {
            self.windows.push_front(window);
        }
    }

    /// After the first window's fetch has failed at one of its items. Only a pack can be spared.
    fn go_on_without(&mut self, failed: usize, error: Error) -> Result<()> {
        let Some(Window { mut items, .. }) = self.windows.pop_front() else { return Err(error) };
        let root = match &items[failed] {
            Item::Piece(piece) => return Err(piece.source.blame(error)),
            Item::Section(packed) => packed.stored().root.id(),
        };
        warning!("a pack is given up, and its maps' own objects are read: {error}");
        // If the root is out, each of its packs would take the whole `retry.timeout` to fail.
        let is_out = error.kind() == ErrorKind::Unavailable;
        let is_given_up = |packed: &&PackedSection| {
            std::ptr::eq(packed.stored(), items[failed].stored())
                || (is_out && packed.stored().root.id() == root)
        };
        // In the order of reading, so that each pack is given up at its first unopened section.
        let later = self.windows.iter().flat_map(|window| &window.items).chain(&self.items);
        let sections = items.iter().chain(later).filter_map(Item::as_section);
        let rests: Vec<_> =
            sections.filter(is_given_up).filter_map(PackedSection::abandon).collect();
        rests.into_iter().for_each(|rest| self.fall_back_on(rest));
        items.retain(|item| !item.is_abandoned());
        self.fetch_first(items)
    }

    /// After a pack has been given up.
    fn fall_back_on(&mut self, rest: Vec<Wanted>) {
        self.context.resources.counters.packs_abandoned.add(1);
        self.wanted.extend(rest);
        self.items.retain(|item| !item.is_abandoned());
        self.windows.retain(|window| !window.items.iter().all(Item::is_abandoned));
    }

    fn start_work_if_waiting(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        if self.windows.front().is_some_and(Window::is_ready) {
            Ok(())
        } else {
            self.start_work(cx)
        }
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
            } else if self.wanted.is_empty() || self.items.len() >= ENOUGH_ITEMS {
                return Ok(());
            } else {
                let lookup = Lookup::start(&self.context, &mut self.wanted)?;
                if lookup.needs_io() {
                    self.requests += lookup.requests() as u64;
                    let context = self.context.clone();
                    let finish = async move { lookup.finish(&context).await };
                    self.lookup = Some(self.context.resources.runtime.spawn(finish));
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
        self.items.extend(extents.into_iter().map(piece).map(Item::Piece));
    }

    fn start_window(&mut self) -> Result<bool> {
        let Some(first) = self.items.front() else { return Ok(false) };
        let (most_windows, mut limit) = if first.stored().holder().is_some() {
            (REMOTE_WINDOWS, SMALL_WINDOW_BYTES)
        } else if first.is_on_file_system() {
            (FILE_WINDOWS, SMALL_WINDOW_BYTES)
        } else {
            let limit = (self.grant.share() / 4).next_power_of_two();
            (REMOTE_WINDOWS, limit.clamp(FLOOR_BYTES, LARGE_WINDOW_BYTES))
        };
        if self.windows.len() >= most_windows || self.windows.front().is_some_and(Window::is_cut) {
            return Ok(false);
        }
        let mut layout = Layout::of(&self.items, limit);
        while !self.grant.cover(Buffer::size_for(layout.bytes)) {
            if !self.windows.is_empty() {
                return Ok(false);
            } else if limit <= FLOOR_BYTES {
                if self.may_cut {
                    layout = Layout::cut_to(&self.items, FLOOR_BYTES);
                }
                break;
            }
            limit /= 2;
            layout = Layout::of(&self.items, limit);
        }
        let window =
            Window::start(&self.context, &self.account, &mut self.items, layout, self.span_bytes)?;
        self.requests += window.requests() as u64;
        self.windows.push_back(window);
        Ok(true)
    }
}
