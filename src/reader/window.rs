//! A window is the ranges that are fetched together, into one buffer.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use super::source::Source;
use crate::client::Context;
use crate::error::Result;
use crate::format::index::Extent;
use crate::limits::KIB;
use crate::memory::{Account, Buffer};
use crate::store::{Fetch, Read};

const MAX_READS: usize = 64;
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

impl Piece {
    /// The bytes between `previous` and this, if one read should take both.
    fn gap_after(&self, previous: &Self) -> Option<usize> {
        let widest = if self.source.root.is_file_system() { 0 } else { MAX_REMOTE_GAP };
        let gap = self.rest.offset.checked_sub(previous.rest.end())?;
        (Arc::ptr_eq(&self.source, &previous.source) && gap <= widest).then_some(gap as usize)
    }
}

/// How many pieces from the front of a queue make up a window, and its length.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pieces: usize,
    pub bytes: usize,
}

impl Layout {
    /// Stays within `limit` bytes, unless the first piece alone is larger.
    pub(super) fn of(queue: &VecDeque<Piece>, limit: usize) -> Self {
        let (mut layout, mut whole_reads, mut reads) = (Self::default(), Self::default(), 0);
        for (index, piece) in queue.iter().enumerate() {
            let gap = index.checked_sub(1).and_then(|previous| piece.gap_after(&queue[previous]));
            if gap.is_none() {
                whole_reads = layout;
                reads += 1;
            }
            let bytes = layout.bytes + gap.unwrap_or(0) + piece.rest.length as usize;
            if index > 0 && (bytes > limit || reads > MAX_READS) {
                // Cutting a read in two would cost a request.
                return if whole_reads.pieces > 0 { whole_reads } else { layout };
            }
            layout = Self { pieces: index + 1, bytes };
        }
        layout
    }
}

enum Contents {
    Fetching(Fetch<Buffer>),
    Ready(Buffer),
}

pub(super) struct Window {
    pub pieces: VecDeque<Piece>,
    /// The object of each read, to name in an error.
    sources: Vec<Arc<Source>>,
    contents: Contents,
}

impl Window {
    /// Takes the layout's pieces from `queue`, and starts to fetch them.
    pub(super) fn start(
        context: &Context,
        account: &Arc<Account>,
        queue: &mut VecDeque<Piece>,
        layout: Layout,
    ) -> Result<Self> {
        let buffer = Buffer::new(account, layout.bytes)?;
        let mut pieces = VecDeque::with_capacity(layout.pieces);
        let (mut reads, mut sources, mut filled) = (Vec::<Read>::new(), Vec::new(), 0);
        for mut piece in queue.drain(..layout.pieces) {
            let length = piece.rest.length as usize;
            match pieces.back().and_then(|previous| piece.gap_after(previous)).zip(reads.last_mut())
            {
                Some((gap, read)) => {
                    read.length += gap + length;
                    filled += gap;
                }
                None => {
                    reads.push(piece.source.read(piece.rest.offset, length));
                    sources.push(piece.source.clone());
                }
            }
            piece.position = filled;
            filled += length;
            pieces.push_back(piece);
        }
        let contents = Contents::Fetching(context.stores.fetch(reads, buffer));
        Ok(Self { pieces, sources, contents })
    }

    pub(super) fn requests(&self) -> usize {
        self.sources.len()
    }

    pub(super) fn poll_fetched(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if let Contents::Fetching(fetch) = &mut self.contents {
            let fetched = ready!(Pin::new(fetch).poll(cx));
            let buffer = fetched.map_err(|(read, error)| self.sources[read].blame(error))?;
            self.contents = Contents::Ready(buffer);
        }
        Poll::Ready(Ok(()))
    }

    /// The first piece and its bytes, once fetched.
    pub(super) fn front(&mut self) -> Option<Fetched<'_>> {
        let Contents::Ready(buffer) = &mut self.contents else { return None };
        let piece = self.pieces.front_mut()?;
        let bytes = &mut buffer[piece.position..][..piece.rest.length as usize];
        Some((piece, bytes))
    }
}
