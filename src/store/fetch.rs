//! Byte ranges, read in the background into one buffer.

use std::ops::DerefMut;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::folder::RangeReader;
use super::root::Backend;
use super::{Root, errors, key};
use crate::base::counters::{metered, metered_call};
use crate::base::error::Error;

/// How many of one fetch's requests wait for a turn at once, so that fetches take turns too.
const SIDE_BY_SIDE: usize = 256;

/// One range of one object.
#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub root: Arc<Root>,
    pub key: Arc<str>,
    pub offset: u64,
    pub length: usize,
}

/// On failure, the place of the read in the list, and its error.
type Outcome<T> = Result<T, (usize, Error)>;

/// Running reads, which give their buffer back. Any executor may poll it; dropping it cancels.
pub(crate) struct Fetch<B> {
    task: AbortOnDropHandle<Outcome<B>>,
    /// A blocking task cannot be aborted once it runs, so it watches a token.
    _stop_files: DropGuard,
}

impl<B: DerefMut<Target = [u8]> + Send + 'static> Fetch<B> {
    pub(super) fn start(runtime: &Handle, reads: Vec<Read>, mut buffer: B) -> Self {
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        let file_reads = reads.iter().filter(|read| read.root.is_file_system()).count();
        let all_files = file_reads == reads.len();
        let reads = Arc::new(reads);
        let read_files = {
            let reads = reads.clone();
            move |mut buffer: B| read_files(&reads, &mut buffer, &stop).map(|()| buffer)
        };
        let task = if all_files {
            runtime.spawn_blocking(metered_call(move || read_files(buffer)))
        } else {
            runtime.spawn(metered(async move {
                if file_reads > 0 {
                    let files =
                        tokio::task::spawn_blocking(metered_call(move || read_files(buffer)));
                    buffer = files.await.map_err(|error| (0, error.into()))??;
                }
                read_remotes(&reads, &mut buffer).await?;
                Ok(buffer)
            }))
        };
        Self { task: AbortOnDropHandle::new(task), _stop_files: guard }
    }
}

impl<B> Future for Fetch<B> {
    type Output = Outcome<B>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let joined = ready!(Pin::new(&mut self.task).poll(context));
        Poll::Ready(joined.unwrap_or_else(|error| Err((0, error.into()))))
    }
}

fn read_files(reads: &[Read], buffer: &mut [u8], stop: &CancellationToken) -> Outcome<()> {
    let mut files: Option<RangeReader> = None;
    for (place, (read, target)) in reads.iter().zip(share_out(reads, buffer)?).enumerate() {
        if stop.is_cancelled() {
            return Err((place, errors::cancelled()));
        }
        if let Backend::Folder(folder) = &read.root.backend {
            files.take_if(|files| !files.is_of(folder));
            files
                .get_or_insert_with(|| RangeReader::new(folder))
                .read(&read.key, read.offset, target)
                .map_err(|error| read.failed(place, error))?;
        }
    }
    Ok(())
}

async fn read_remotes(reads: &[Read], buffer: &mut [u8]) -> Outcome<()> {
    let mut requests = Vec::new();
    for (place, (read, target)) in reads.iter().zip(share_out(reads, buffer)?).enumerate() {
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

/// Checks each read, and gives it its piece of the buffer.
fn share_out<'a>(reads: &[Read], mut buffer: &'a mut [u8]) -> Outcome<Vec<&'a mut [u8]>> {
    let mut pieces = Vec::with_capacity(reads.len());
    for (place, read) in reads.iter().enumerate() {
        key::check(&read.key).map_err(|error| (place, error))?;
        if read.offset.saturating_add(read.length as u64) > i64::MAX as u64 {
            return Err(read.failed(place, errors::cut_short(None)));
        }
        let piece = buffer.split_off_mut(..read.length);
        pieces.push(piece.ok_or_else(|| (place, Error::internal("a read overruns its buffer")))?);
    }
    Ok(pieces)
}

impl Read {
    pub(crate) fn end(&self) -> u64 {
        self.offset.saturating_add(self.length as u64)
    }

    fn failed(&self, place: usize, error: Error) -> (usize, Error) {
        let action = format!("read bytes {}..{} of", self.offset, self.end());
        (place, self.root.failed(&action, &self.key, error))
    }
}
