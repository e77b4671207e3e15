//! A root in an object store: retries, limits and checks around `object_store`.
//!
//! What is special to one kind of store is behind [`Service`], which [`s3`] implements.

mod failure;
mod retry;
mod s3;
mod transport;
mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, GetResult, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::runtime::Handle;

use super::errors;
use crate::counters::Counters;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Settings;
use failure::{Cause, Failure};
use retry::{Attempts, Requests, Verb};
pub(super) use s3::S3;
pub(super) use upload::RemoteUpload;

const BULK_DELETE_KEYS: usize = 1000;
const DELETES_SIDE_BY_SIDE: usize = 16;

/// One bucket. Each call is a single attempt: the stores' own retries are off.
#[async_trait]
pub(super) trait Service: Send + Sync {
    fn objects(&self) -> &dyn ObjectStore;

    fn uploads(&self) -> &dyn MultipartStore;

    fn pages(&self) -> &dyn PaginatedListStore;

    /// Deletes an object without the bulk call, which not every store has.
    async fn delete_one(&self, path: &Path) -> Result<(), Failure>;

    /// The ids of the unfinished multipart uploads of exactly this object.
    async fn open_uploads(&self, path: &Path) -> Result<Vec<String>, Failure>;
}

pub(super) struct Remote {
    service: Box<dyn Service>,
    /// Empty, or ending in a slash.
    prefix: String,
    requests: Requests,
    lacks_bulk_delete: AtomicBool,
    part_size: usize,
    runtime: Handle,
}

impl Remote {
    pub(super) fn new(
        service: Box<dyn Service>,
        prefix: &str,
        settings: &Settings,
        runtime: &Handle,
        counters: &Arc<Counters>,
    ) -> Self {
        Self {
            service,
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            requests: Requests::new(settings, counters.clone()),
            lacks_bulk_delete: AtomicBool::new(false),
            part_size: settings.part_size,
            runtime: runtime.clone(),
        }
    }

    /// Fills the target. A body that breaks off is taken up again where it ended.
    pub(super) async fn read(&self, key: &str, offset: u64, target: &mut [u8]) -> Result<()> {
        let path = self.path(key)?;
        let mut attempts = self.requests.patient(Verb::Get);
        let mut filled = 0;
        while filled < target.len() {
            let before = filled;
            let turn = attempts.turn().await;
            let attempt = self.read_once(&path, offset, target, &mut filled);
            if let Err(failure) = attempts.send(turn, attempt).await {
                if filled > before {
                    attempts.made_progress();
                }
                attempts.back_off(failure).await?;
            }
        }
        Ok(())
    }

    async fn read_once(
        &self,
        path: &Path,
        offset: u64,
        target: &mut [u8],
        filled: &mut usize,
    ) -> Result<(), Failure> {
        let range = offset + *filled as u64..offset + target.len() as u64;
        let reply = self.start_get(path, Some(range.clone().into())).await?;
        if reply.meta.size < range.end {
            return Err(errors::cut_short(Some(reply.meta.size)).into());
        }
        self.receive(reply, target, filled).await
    }

    pub(super) async fn read_tail(&self, key: &str, max: usize) -> Result<(u64, Bytes)> {
        let path = self.path(key)?;
        Ok(self.requests.patient(Verb::Get).run(|| self.read_tail_once(&path, max)).await?)
    }

    async fn read_tail_once(&self, path: &Path, max: usize) -> Result<(u64, Bytes), Failure> {
        let reply = match self.start_get(path, Some(GetRange::Suffix(max.max(1) as u64))).await {
            // Only an empty object has no last byte.
            Err(failure) if failure.cause == Cause::NoRange => return Ok((0, Bytes::new())),
            reply => reply?,
        };
        let length = reply.meta.size;
        let tail = self.receive_all(reply).await?;
        Ok((length, tail.slice(tail.len().saturating_sub(max)..)))
    }

    /// Starts again after a failure, since the object may have been replaced meanwhile.
    pub(super) async fn get(&self, key: &str, max: usize) -> Result<Option<Bytes>> {
        let path = self.path(key)?;
        let attempt = || async {
            let reply = self.start_get(&path, None).await?;
            if reply.meta.size > max as u64 {
                return Err(errors::too_long(reply.meta.size, max).into());
            }
            self.receive_all(reply).await
        };
        match self.requests.patient(Verb::Get).run(attempt).await {
            Err(failure) if failure.cause == Cause::NoObject => Ok(None),
            content => Ok(Some(content?)),
        }
    }

    async fn start_get(&self, path: &Path, range: Option<GetRange>) -> Result<GetResult, Failure> {
        let options = GetOptions { range, ..GetOptions::default() };
        Ok(self.service.objects().get_opts(path, options).await?)
    }

    async fn receive_all(&self, reply: GetResult) -> Result<Bytes, Failure> {
        let mut content = vec![0; (reply.range.end - reply.range.start) as usize];
        self.receive(reply, &mut content, &mut 0).await?;
        Ok(content.into())
    }

    /// Copies a body to the rest of the target, which it must fit exactly.
    async fn receive(
        &self,
        reply: GetResult,
        target: &mut [u8],
        filled: &mut usize,
    ) -> Result<(), Failure> {
        let start = *filled;
        let mut body = reply.into_stream();
        while let Some(piece) = body.next().await {
            let piece = piece?;
            self.requests.counters.bytes_read.add(piece.len() as u64);
            let Some(room) = target.get_mut(*filled..*filled + piece.len()) else {
                *filled = start;
                return Err(Failure::new(Cause::Broken, "the reply is longer than its range"));
            };
            room.copy_from_slice(&piece);
            *filled += piece.len();
        }
        match target.len() - *filled {
            0 => Ok(()),
            left => Err(Failure::new(Cause::Broken, format!("the reply ended {left} bytes early"))),
        }
    }

    pub(super) async fn overwrite(&self, key: &str, content: Bytes) -> Result<()> {
        let (path, content) = (self.path(key)?, PutPayload::from(content));
        Ok(self.requests.patient(Verb::Put).run(|| self.put_once(&path, &content)).await?)
    }

    async fn put_once(&self, path: &Path, content: &PutPayload) -> Result<(), Failure> {
        self.service.objects().put(path, content.clone()).await?;
        self.requests.counters.bytes_written.add(content.content_length() as u64);
        Ok(())
    }

    pub(super) async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let slash = if prefix.is_empty() { "" } else { "/" };
        let start = format!("{}{prefix}{slash}", self.prefix);
        let mut keys = Vec::new();
        let mut page_token = None;
        loop {
            let attempt = || async {
                let page_token = page_token.clone();
                let options = PaginatedListOptions { page_token, ..Default::default() };
                Ok(self.service.pages().list_paginated(Some(&start), options).await?)
            };
            let page = self.requests.patient(Verb::List).run(attempt).await?;
            for object in &page.result.objects {
                let name = object.location.as_ref();
                if name.starts_with(&start) {
                    keys.push(name[self.prefix.len()..].to_owned());
                }
            }
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(keys);
            }
        }
    }

    pub(super) async fn delete(&self, keys: &[String]) -> Result<()> {
        let paths = keys.iter().map(|key| self.path(key)).collect::<Result<Vec<_>>>()?;
        let batches: Vec<_> =
            paths.chunks(BULK_DELETE_KEYS).map(|batch| self.delete_batch(batch)).collect();
        Ok(run_all(batches).await?)
    }

    /// Deletes in bulk, and one by one whatever that leaves.
    async fn delete_batch(&self, paths: &[Path]) -> Result<(), Failure> {
        let mut left: Vec<&Path> = paths.iter().collect();
        if paths.len() > 1 && !self.lacks_bulk_delete.load(Ordering::Relaxed) {
            match self.requests.patient(Verb::Delete).run(|| self.delete_bulk_once(paths)).await {
                Ok(refused) => left = refused,
                Err(failure) if failure.is_passing() => return Err(failure),
                // This may pass, or be true of single deletes too.
                Err(failure) if failure.cause == Cause::Final(ErrorKind::AccessDenied) => {}
                Err(_) => self.lacks_bulk_delete.store(true, Ordering::Relaxed),
            }
        }
        let mut deletes = Vec::new();
        for path in left {
            deletes.push(self.delete_one(path, self.requests.patient(Verb::Delete)));
        }
        run_all(deletes).await
    }

    /// Returns the objects that the store kept.
    async fn delete_bulk_once<'a>(&self, paths: &'a [Path]) -> Result<Vec<&'a Path>, Failure> {
        let owned: Vec<_> = paths.iter().cloned().map(Ok).collect();
        let replies = self.service.objects().delete_stream(futures::stream::iter(owned).boxed());
        let mut replies: Vec<_> = replies.collect().await;
        if replies.len() != paths.len() {
            // The request failed as a whole.
            replies.pop().transpose()?;
            return Ok(paths.iter().collect());
        }
        let kept = paths.iter().zip(replies).filter(|(_, reply)| reply.is_err());
        Ok(kept.map(|(path, _)| path).collect())
    }

    async fn delete_one(&self, path: &Path, attempts: Attempts<'_>) -> Result<(), Failure> {
        match attempts.run(|| self.service.delete_one(path)).await {
            Err(failure) if failure.cause == Cause::NoObject => Ok(()),
            result => result,
        }
    }

    pub(super) async fn check(&self, key: &str) -> Result<()> {
        let path = self.path(key)?;
        let probe = PutPayload::from(key.to_owned());
        self.requests.brief(Verb::Put).run(|| self.put_once(&path, &probe)).await?;
        // Only a part is read, since a store that ignores ranges is of no use.
        let end = &key.as_bytes()[1..];
        let read = || self.read_tail_once(&path, end.len());
        let read = self.requests.brief(Verb::Get).run(read).await.map_err(Error::from);
        let deleted = self.delete_one(&path, self.requests.brief(Verb::Delete)).await;
        match read {
            Ok((_, tail)) if tail == end => {
                deleted.map_err(|failure| Error::from(failure).context("cannot delete a probe"))
            }
            Err(error) if error.kind() != ErrorKind::OutputLost => {
                Err(error.context("cannot read a probe"))
            }
            _ => Err(errors::probe_changed()),
        }
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}{key}", self.prefix))
            .map_err(|error| Error::invalid(error.to_string()))
    }
}

/// Runs deletes side by side. One that is refused does not stop the rest; a store that is down does.
async fn run_all(deletes: Vec<impl Future<Output = Result<(), Failure>>>) -> Result<(), Failure> {
    let mut running = futures::stream::iter(deletes).buffer_unordered(DELETES_SIDE_BY_SIDE);
    let mut outcome = Ok(());
    while let Some(result) = running.next().await {
        if result.as_ref().is_err_and(Failure::is_passing) {
            return result;
        }
        outcome = outcome.and(result);
    }
    outcome
}
