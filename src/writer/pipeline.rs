//! Moves records from the arena, through blocks held in memory, to the background's I/O.
//!
//! Encoding runs on the caller's thread, so a task's work stays on the core that it was given.
//! The only thing waited for is this writer's own job, which needs no caller's help to finish.

use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::{Duration, Instant};

use super::arena::{Arena, RECORD_OVERHEAD};
use super::background::Background;
use super::blocks::{BlockMaker, Progress};
use super::chunks::ChunkWriter;
use super::object::{self, Description, Held, Stored, Window};
use super::policy::{
    Backlog, FLOOR_ARENA_BYTES, LEAST_SHARE_FOR_PARTS, Policy, chunk_bytes, series_of_columns,
};
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::format::block::Columns;
use crate::memory::{Account, Grant, Role, SMALL_CHUNK_BYTES};
use crate::resources::Resources;

/// A call answers "pending" this often, so that a slow codec or a huge batch delays no cancel.
pub(crate) const LONGEST_POLL: Duration = Duration::from_millis(200);
/// What a spill takes while it is written, and a series while it is closed.
const SLACK_BYTES: usize = 2 * SMALL_CHUNK_BYTES;

pub(super) struct Pipeline {
    resources: Shared<Resources>,
    account: Arc<Account>,
    grant: Grant,
    policy: Policy,
    arena: Arena,
    /// Set while the arena is being encoded.
    flush: Option<Progress>,
    /// When the current poll began to encode.
    encoding_since: Option<Instant>,
    /// The size of the blocks from the latest flush, as a forecast of the next.
    flushed_bytes: usize,
    /// Columns skip the arena. This stands in for its size once they come.
    series_of_columns: usize,
    last_partition: u32,
    blocks: BlockMaker,
    open_series: ChunkWriter,
    held: Held,
    held_bytes: u64,
    spilled_bytes: u64,
    background: Background,
    /// Taken when the last job starts.
    description: Option<Description>,
}

impl Pipeline {
    pub(super) fn new(
        resources: &Shared<Resources>,
        account: &Arc<Account>,
        policy: Policy,
        blocks: BlockMaker,
        background: Background,
        description: Description,
    ) -> Result<Self> {
        Ok(Self {
            resources: resources.clone(),
            account: account.clone(),
            grant: Grant::new(account, Role::Writer, resources.settings.writer_memory),
            policy,
            // The attachment has a partition of its own.
            arena: Arena::new(account, description.partitions as usize + 1)?,
            flush: None,
            encoding_since: None,
            flushed_bytes: 0,
            series_of_columns: 0,
            last_partition: 0,
            blocks,
            open_series: ChunkWriter::new(account),
            held: Vec::new(),
            held_bytes: 0,
            spilled_bytes: 0,
            background,
            description: Some(description),
        })
    }

    pub(super) fn inline(&mut self, bytes: usize) {
        if let Some(description) = &mut self.description {
            description.inline_bytes = bytes.min(self.resources.settings.inline_size) as u64;
        }
    }

    pub(super) fn begin_poll(&mut self) {
        self.encoding_since = None;
    }

    /// Gives the arena once it has room for a record of this length.
    pub(super) fn poll_arena(
        &mut self,
        cx: &mut task::Context<'_>,
        length: usize,
    ) -> Poll<Result<&mut Arena>> {
        while self.flush.is_some() || !self.arena.make_room(length) {
            if self.flush.is_some() || !self.grow_arena(length + RECORD_OVERHEAD)? {
                ready!(self.poll_flush(cx))?;
                self.plan_ahead(cx)?;
            }
        }
        Poll::Ready(Ok(&mut self.arena))
    }

    /// Adds one block. A series ends when it is long enough, or when the partitions start again.
    pub(super) fn poll_columns(
        &mut self,
        cx: &mut task::Context<'_>,
        columns: Columns<'_>,
        fragment: bool,
    ) -> Poll<Result<()>> {
        if columns.partition < self.last_partition || self.flushed_bytes >= self.series_of_columns {
            self.close_series()?;
            self.series_of_columns = series_of_columns(self.grant.share());
            self.hand_off_early(cx)?;
            self.start_series()?;
        }
        self.last_partition = columns.partition;
        ready!(self.poll_room_for_blocks(cx))?;
        let before = self.open_series.len();
        self.blocks.write_columns(columns, fragment, &mut self.open_series)?;
        self.count_added(before);
        self.description.iter_mut().for_each(|description| description.has_columns = true);
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_finish(
        &mut self,
        cx: &mut task::Context<'_>,
        attachment_hash: Option<u64>,
    ) -> Poll<Result<Stored>> {
        if self.description.is_some() {
            ready!(self.poll_flush(cx))?;
            self.resize_arena(0)?;
            ready!(self.background.poll_idle(cx))?;
        }
        if let Some(description) = self.description.take() {
            let backlog = self.backlog();
            let at_once = !self.background.has_started() && self.policy.can_store_at_once(backlog);
            let held = self.take_held()?;
            // Blocks that are in memory already cost little more while they upload.
            let is_in_memory = backlog.spilled == 0;
            let window = Window {
                bytes: self.grant.share() / if is_in_memory { 1 } else { 2 },
                is_covered: self.grant.cover(0)
                    && is_in_memory
                    && self.grant.cover(object::bytes_to_join(&held)),
            };
            let description = Description { attachment_hash, ..description };
            self.background.start(&self.resources.runtime, move |object| {
                object.finish(held, window, at_once, description).map(Some)
            });
        }
        let stored = ready!(self.background.poll_idle(cx))?;
        Poll::Ready(stored.ok_or_else(|| Error::internal("a writer was committed twice")))
    }

    /// Frees all that the caller's side holds.
    pub(super) fn into_background(self) -> Background {
        self.background
    }

    pub(super) fn share(&self) -> usize {
        self.grant.share()
    }

    pub(super) fn can_hold(&mut self, extra: usize) -> bool {
        self.grant.cover(extra + SLACK_BYTES)
    }

    /// Keeps as much again for the arena's blocks, or others could leave it room only for tiny
    /// spills.
    fn resize_arena(&mut self, capacity: usize) -> Result<()> {
        if capacity < self.arena.capacity() {
            self.arena.resize(&self.account, 0)?;
        }
        self.grant.keep(2 * capacity + SLACK_BYTES);
        self.arena.resize(&self.account, capacity)
    }

    fn grow_arena(&mut self, needed: usize) -> Result<bool> {
        let capacity = self.arena.capacity();
        let mut grown = self.policy.grown_arena(capacity, self.grant.share());
        // A larger arena is no use without room for the blocks that it turns into.
        while grown > capacity && grown > FLOOR_ARENA_BYTES && !self.can_hold(2 * grown - capacity)
        {
            grown /= 2;
        }
        if self.arena.is_empty() {
            grown = grown.max(needed);
        }
        if grown > capacity {
            self.resize_arena(grown)?;
        }
        Ok(grown > capacity)
    }

    fn poll_flush(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        let started = *self.encoding_since.get_or_insert_with(Instant::now);
        if self.flush.is_none() && !self.arena.is_empty() {
            self.flush = Some(Progress::new(self.arena.group()));
            self.start_series()?;
        }
        while self.flush.is_some() {
            if started.elapsed() > LONGEST_POLL {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            ready!(self.poll_room_for_blocks(cx))?;
            self.encode_some()?;
        }
        Poll::Ready(Ok(()))
    }

    fn series_bytes(&self) -> usize {
        self.arena.capacity().max(self.series_of_columns)
    }

    fn chunk_bytes(&self) -> usize {
        chunk_bytes(self.series_bytes())
    }

    fn start_series(&mut self) -> Result<()> {
        self.close_series()?;
        self.flushed_bytes = 0;
        self.open_series = ChunkWriter::with_chunks_of(&self.account, self.chunk_bytes());
        Ok(())
    }

    /// The open series had `before` bytes.
    fn count_added(&mut self, before: usize) {
        let added = self.open_series.len() - before;
        self.flushed_bytes += added;
        self.held_bytes += added as u64;
    }

    fn encode_some(&mut self) -> Result<()> {
        let step = self.chunk_bytes();
        let Some(progress) = &mut self.flush else { return Ok(()) };
        let before = self.open_series.len();
        self.blocks.encode(&self.arena, progress, step, &mut self.open_series)?;
        let is_done = progress.is_done();
        self.count_added(before);
        if is_done {
            self.flush = None;
            self.arena.clear();
            self.close_series()?;
        }
        Ok(())
    }

    fn poll_room_for_blocks(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        loop {
            let is_busy = self.background.poll_idle(cx)?.is_pending();
            if self.can_hold(2 * self.chunk_bytes()) {
                return Poll::Ready(Ok(()));
            } else if is_busy {
                return Poll::Pending;
            } else if !self.holds_enough_to_hand_off() {
                return Poll::Ready(Ok(()));
            }
            self.hand_off()?;
        }
    }

    /// After a flush: starts the I/O that the next would wait for, to run while the arena fills.
    fn plan_ahead(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        self.policy.note_flush(self.arena.capacity(), self.flushed_bytes);
        let share = self.grant.share();
        if let Some(capacity) = self.policy.shrunk_arena(self.arena.capacity(), share) {
            self.resize_arena(capacity)?;
        }
        self.hand_off_early(cx)
    }

    fn hand_off_early(&mut self, cx: &mut task::Context<'_>) -> Result<()> {
        let share = self.grant.share();
        let is_pressed = !self.can_hold(self.flushed_bytes);
        if self.background.poll_idle(cx)?.is_ready()
            && self.holds_enough_to_hand_off()
            && (is_pressed
                || (self.policy.should_run_early(self.backlog(), share) && self.may_run()))
        {
            self.hand_off()?;
        }
        Ok(())
    }

    fn holds_enough_to_hand_off(&self) -> bool {
        self.held_bytes >= (self.series_bytes() / 4).min(4 * self.chunk_bytes()) as u64
    }

    fn may_run(&self) -> bool {
        !(self.policy.uploads_in_parts() && self.grant.is_crowded_below(LEAST_SHARE_FOR_PARTS))
    }

    fn backlog(&self) -> Backlog {
        let partitions = self.blocks.partitions_seen();
        Backlog { held: self.held_bytes, spilled: self.spilled_bytes, partitions }
    }

    fn hand_off(&mut self) -> Result<()> {
        let backlog = self.backlog();
        let held = self.take_held()?;
        let runtime = &self.resources.runtime;
        if self.policy.is_worth_a_run(backlog) && self.may_run() {
            let window = Window { bytes: self.grant.share() / 3, is_covered: false };
            self.spilled_bytes = 0;
            self.background.start(runtime, move |object| object.run(held, window).map(|()| None));
        } else {
            self.spilled_bytes += backlog.held;
            self.background.start(runtime, move |object| object.spill(held).map(|()| None));
        }
        Ok(())
    }

    fn close_series(&mut self) -> Result<()> {
        if self.open_series.len() > 0 {
            self.held.push(self.open_series.take_all()?);
        }
        Ok(())
    }

    fn take_held(&mut self) -> Result<Held> {
        self.close_series()?;
        self.held_bytes = 0;
        Ok(std::mem::take(&mut self.held))
    }
}
