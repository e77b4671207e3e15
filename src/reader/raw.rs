//! Reads blocks as they are stored, for a merge: verified, but not decrypted or decoded.

use std::future::poll_fn;
use std::task::{Poll, ready};

use super::ReadContext;
use super::read_ahead::ReadAhead;
use super::source::{Source, Wanted};
use super::verify::check_block;
use crate::base::error::Result;
use crate::base::fork::Shared;
use crate::format::index::Extent;
use crate::format::wire::Parsed;

/// Gives `take` each wanted extent and its bytes, in no set order.
pub(crate) async fn copy_extents(
    context: &Shared<ReadContext>,
    wanted: Vec<Wanted>,
    mut take: impl FnMut(&Source, Extent, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut ahead = ReadAhead::new(context, &context.resources.memory.account(), wanted);
    poll_fn(|cx| {
        while let Some((piece, bytes)) = ready!(ahead.poll_piece(cx))? {
            match check_extent(&piece.source, piece.rest, bytes) {
                Ok(()) => {
                    take(&piece.source, piece.rest, bytes)?;
                    ahead.pop_piece(cx)?;
                }
                Err(reason) => {
                    let damage = piece.source.damaged(piece.rest.offset, bytes.len(), reason);
                    ahead.refetch_piece(damage)?;
                }
            }
        }
        Poll::Ready(Ok(()))
    })
    .await
}

fn check_extent(source: &Source, mut rest: Extent, bytes: &mut [u8]) -> Parsed<()> {
    while rest.length > 0 {
        let start = bytes.len() - rest.length as usize;
        (_, rest) = check_block(source, &rest, &mut bytes[start..])?;
    }
    Ok(())
}
