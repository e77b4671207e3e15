//! A window is the ranges that are fetched together, into one buffer.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use tokio_util::task::AbortOnDropHandle;

use super::ReadContext;
use super::packed::PackedSection;
use super::shared;
use super::source::{Source, Stored};
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::base::limits::KIB;
use crate::format::block;
use crate::format::index::Extent;
use crate::memory::{Account, Buffer};
use crate::store::{Fetch, Read};

const MAX_READS: usize = 64;
/// These need no request each.
const MAX_READS_OF_COPIES: usize = 1024;
/// Receiving this much that is not wanted costs less than another request.
const MAX_REMOTE_GAP: u64 = 128 * KIB as u64;

/// What is left of an extent.
pub(super) struct Piece {
    pub source: Arc<Source>,
    pub rest: Extent,
    /// Where the rest starts in its window's buffer.
    pub position: usize,
    pub refetches: u32,
}

/// A piece and its bytes.
pub(super) type Fetched<'a> = (&'a mut Piece, &'a mut [u8]);

/// A range that is to be fetched.
pub(super) enum Item {
    Piece(Piece),
    /// Once fetched, it is replaced by the pieces that it holds.
    Section(PackedSection),
}

impl Item {
    pub(super) fn stored(&self) -> &Stored {
        match self {
            Self::Piece(piece) => &piece.source.stored,
            Self::Section(packed) => packed.stored(),
        }
    }

    /// Its offset in its object, and its length.
    fn place(&self) -> (u64, usize) {
        match self {
            Self::Piece(Piece { rest, .. }) => (rest.offset, rest.length as usize),
            Self::Section(PackedSection { section, .. }) => {
                (section.offset, section.length as usize)
            }
        }
    }

    fn set_position(&mut self, position: usize) {
        match self {
            Self::Piece(piece) => piece.position = position,
            Self::Section(packed) => packed.position = position,
        }
    }

    pub(super) fn is_on_file_system(&self) -> bool {
        self.stored().root.is_file_system()
    }

    pub(super) fn as_section(&self) -> Option<&PackedSection> {
        match self {
            Self::Piece(_) => None,
            Self::Section(packed) => Some(packed),
        }
    }

    /// Whether it is in a pack that has been given up.
    pub(super) fn is_abandoned(&self) -> bool {
        self.as_section().is_some_and(PackedSection::is_abandoned)
    }

    pub(super) fn is_in_object_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.stored(), other.stored())
    }

    /// The bytes between `previous` and this, if one read should take both.
    fn gap_after(&self, previous: &Self) -> Option<usize> {
        // Not whether the copy is still worth trying, which can change while a window is laid out.
        let is_near = self.is_on_file_system() || self.stored().shortcut.is_some();
        let widest = if is_near { 0 } else { MAX_REMOTE_GAP };
        let (offset, length) = previous.place();
        let gap = self.place().0.checked_sub(offset + length as u64)?;
        (self.is_in_object_of(previous) && gap <= widest).then_some(gap as usize)
    }
}

/// How many items from the front of a queue make up a window, and its length.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    items: usize,
    pub bytes: usize,
    /// Whether it is only the start of one piece.
    is_cut: bool,
}

impl Layout {
    /// Stays within `limit` bytes, unless the first item alone is larger.
    pub(super) fn of(queue: &VecDeque<Item>, limit: usize) -> Self {
        let (mut layout, mut whole_reads, mut reads) = (Self::default(), Self::default(), 0);
        // The caller can decode its own copies while peers answer, and both before a store does.
        let kind = |item: &Item| item.stored().holder().as_ref().map(std::mem::discriminant);
        let first_kind = queue.front().and_then(kind);
        let most_reads = if first_kind.is_some() { MAX_READS_OF_COPIES } else { MAX_READS };
        for (index, item) in queue.iter().enumerate() {
            if index > 0 && kind(item) != first_kind {
                break;
            }
            let gap = index.checked_sub(1).and_then(|previous| item.gap_after(&queue[previous]));
            if gap.is_none() {
                whole_reads = layout;
                reads += 1;
            }
            let bytes = layout.bytes + gap.unwrap_or(0) + item.place().1;
            if index > 0 && (bytes > limit || reads > most_reads) {
                // Cutting a read in two would cost a request.
                return if whole_reads.items > 0 { whole_reads } else { layout };
            }
            layout = Self { items: index + 1, bytes, is_cut: false };
        }
        layout
    }

    /// As `of`, but takes only the start of a first piece that is larger.
    pub(super) fn cut_to(queue: &VecDeque<Item>, limit: usize) -> Self {
        match queue.front() {
            Some(Item::Piece(Piece { rest, .. }))
                if rest.length as usize > limit && rest.blocks > 1 =>
            {
                Self { items: 1, bytes: limit, is_cut: true }
            }
            _ => Self::of(queue, limit),
        }
    }
}

/// On failure, which read failed, and why.
type Outcome = Result<Buffer, (usize, Error)>;

enum Contents {
    Fetching(Fetch<Buffer>),
    Sharing(AbortOnDropHandle<Outcome>),
    Ready(Buffer),
}

pub(super) struct Window {
    pub items: VecDeque<Item>,
    /// Each read's first item.
    read_starts: Vec<usize>,
    requests: usize,
    contents: Contents,
    /// Where the fetched bytes end, if that is before the end of its one piece.
    cut_at: Option<usize>,
}

impl Window {
    /// Takes the layout's items from `queue`, and starts to fetch them. Reads may be shared with
    /// other readers, in spans of `span_bytes`.
    pub(super) fn start(
        context: &Shared<ReadContext>,
        account: &Arc<Account>,
        queue: &mut VecDeque<Item>,
        layout: Layout,
        span_bytes: Option<usize>,
    ) -> Result<Self> {
        let buffer = Buffer::new(account, layout.bytes)?;
        let mut items = VecDeque::with_capacity(layout.items);
        let (mut reads, mut read_starts, mut filled) = (Vec::<Read>::new(), Vec::new(), 0);
        for mut item in queue.drain(..layout.items) {
            let (offset, length) = item.place();
            let length = length.min(layout.bytes);
            match items.back().and_then(|previous| item.gap_after(previous)).zip(reads.last_mut()) {
                Some((gap, read)) => {
                    read.length += gap + length;
                    filled += gap;
                }
                None => {
                    reads.push(item.stored().read(offset, length));
                    read_starts.push(items.len());
                }
            }
            item.set_position(filled);
            filled += length;
            items.push_back(item);
        }
        let span_for = |(read, &start): (&Read, &usize)| {
            let blocks_end = items[start].stored().blocks_end;
            let width = span_bytes.filter(|_| read.shortcut.is_none());
            let spans = |width| context.shared_reads.spans_for(context, read, blocks_end, width);
            width.and_then(spans).unwrap_or_default()
        };
        let spans: Vec<_> = reads.iter().zip(&read_starts).map(span_for).collect();
        let requests = reads.iter().filter(|read| read.shortcut.is_none()).count();
        let contents = if spans.iter().any(|spans| !spans.is_empty()) {
            let reads = reads.into_iter().zip(spans).collect();
            Contents::Sharing(context.resources.runtime.spawn(shared::fetch(
                context.clone(),
                reads,
                buffer,
            )))
        } else {
            Contents::Fetching(context.resources.stores.fetch(reads, buffer))
        };
        let cut_at = layout.is_cut.then_some(layout.bytes);
        Ok(Self { items, read_starts, requests, contents, cut_at })
    }

    pub(super) fn is_cut(&self) -> bool {
        self.cut_at.is_some()
    }

    /// Once a cut window has no whole block left: the least to fetch for the next one.
    pub(super) fn shortfall(&mut self) -> Option<usize> {
        self.cut_at?;
        let (piece, bytes) = self.front_piece()?;
        match block::stated_length(bytes) {
            Some(length) => (length > bytes.len()).then_some(length),
            // At the start a header is whole, so it is damaged, which the reader will find.
            None => (piece.position > 0).then_some(0),
        }
    }

    pub(super) fn requests(&self) -> usize {
        self.requests
    }

    /// On failure, gives the place in `items` of one that could not be fetched. The window must
    /// not be polled after that.
    pub(super) fn poll_fetched(
        &mut self,
        cx: &mut task::Context<'_>,
    ) -> Poll<Result<(), (usize, Error)>> {
        let fetched = match &mut self.contents {
            Contents::Fetching(fetch) => ready!(Pin::new(fetch).poll(cx)),
            Contents::Sharing(task) => {
                ready!(Pin::new(task).poll(cx)).unwrap_or_else(|error| Err((0, error.into())))
            }
            Contents::Ready(_) => return Poll::Ready(Ok(())),
        };
        let buffer = fetched.map_err(|(read, error)| (self.read_starts[read], error))?;
        self.contents = Contents::Ready(buffer);
        Poll::Ready(Ok(()))
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.contents, Contents::Ready(_))
    }

    /// The first item and its bytes, if it is a piece and has been fetched.
    pub(super) fn front_piece(&mut self) -> Option<Fetched<'_>> {
        let Contents::Ready(buffer) = &mut self.contents else { return None };
        let Item::Piece(piece) = self.items.front_mut()? else { return None };
        let end = self.cut_at.unwrap_or(piece.position + piece.rest.length as usize);
        let bytes = &mut buffer[piece.position..end];
        Some((piece, bytes))
    }

    /// The first item and the whole buffer, if it is a section and has been fetched.
    pub(super) fn front_section(&self) -> Option<(&PackedSection, &[u8])> {
        let Contents::Ready(buffer) = &self.contents else { return None };
        Some((self.items.front()?.as_section()?, buffer))
    }
}
