//! A root in an object store: retries, limits and checks around `object_store`.
//!
//! What is special to one kind of store is behind [`Service`], which [`connect`] chooses.

mod alluxio;
mod attempt;
mod azure;
mod bearer;
mod checksum;
mod connect;
mod custom;
mod expiring;
mod failure;
mod folders;
mod gcs;
#[cfg(feature = "hdfs")]
mod hdfs;
mod listing;
mod race;
mod read;
mod replies;
mod retry;
mod s3;
mod service;
mod transport;
mod turns;
mod upload;
mod variables;
mod xml;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use futures::StreamExt;
use object_store::PutPayload;
use object_store::path::Path;
use tokio::runtime::Handle;

use super::health::Health;
use super::{Retention, errors};
use crate::base::counters::Counters;
use crate::base::error::{Error, ErrorKind, Result};
use crate::settings::Settings;
pub(crate) use connect::CustomStores;
pub(super) use connect::connect;
use failure::{Cause, Failure, carried_by};
use retry::{Attempts, Requests, Verb};
pub(crate) use s3::Zone;
use service::Service;
pub(super) use upload::RemoteUpload;

/// Some stores answer every bulk delete with a server error, and still take single ones.
const BULK_DELETE_RETRIES: usize = 3;
const DELETES_SIDE_BY_SIDE: usize = 16;
/// A probe can be damaged on its way, like any other reply.
const PROBE_READS: usize = 4;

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
        health: &Arc<Health>,
    ) -> Self {
        Self {
            service,
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            requests: Requests::new(settings, counters.clone(), health.clone()),
            lacks_bulk_delete: AtomicBool::new(false),
            part_size: settings.part_size,
            runtime: runtime.clone(),
        }
    }

    pub(super) fn replaces_atomically(&self) -> bool {
        self.service.replaces_atomically()
    }

    pub(super) async fn overwrite(&self, key: &str, content: Bytes) -> Result<()> {
        let (path, content) = (self.path(key)?, PutPayload::from(content));
        Ok(self.requests.patient(Verb::Put).run(|| self.put_once(&path, &content)).await?)
    }

    pub(super) async fn overwrite_briefly(&self, key: &str, content: Bytes) -> Result<()> {
        let (path, content) = (self.path(key)?, PutPayload::from(content));
        Ok(self.requests.brief(Verb::Put).run(|| self.put_once(&path, &content)).await?)
    }

    async fn put_once(&self, path: &Path, content: &PutPayload) -> Result<(), Failure> {
        self.service
            .objects()
            .put_opts(path, content.clone(), self.service.attributes().into())
            .await?;
        self.requests.counters.bytes_written.add(content.content_length() as u64);
        Ok(())
    }

    pub(super) async fn delete(&self, keys: &[String]) -> Result<()> {
        let paths = keys.iter().map(|key| self.path(key)).collect::<Result<Vec<_>>>()?;
        let batches: Vec<_> = paths
            .chunks(self.service.bulk_delete_keys())
            .map(|batch| self.delete_batch(batch))
            .collect();
        run_all(batches).await?;
        Ok(self.remove_empty_folders(keys).await?)
    }

    /// Deletes in bulk, and one by one whatever that leaves.
    async fn delete_batch(&self, paths: &[Path]) -> Result<(), Failure> {
        let mut left: Vec<&Path> = paths.iter().collect();
        if paths.len() > 1 && !self.lacks_bulk_delete.load(Ordering::Relaxed) {
            let breakdowns = AtomicUsize::new(0);
            let attempt = || async {
                let outcome = self.delete_bulk_once(paths).await;
                let broke = outcome.as_ref().is_err_and(|failure| failure.cause == Cause::Broken);
                if broke && breakdowns.fetch_add(1, Ordering::Relaxed) == BULK_DELETE_RETRIES {
                    return Ok(paths.iter().collect());
                }
                outcome
            };
            match self.requests.patient(Verb::Delete).run(attempt).await {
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
        let mut replies =
            self.service.objects().delete_stream(futures::stream::iter(owned).boxed());
        let mut gone = HashSet::new();
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(path) => _ = gone.insert(path),
                // The request failed as a whole. For any other error, single deletes will tell.
                Err(error) => carried_by(&error).map_or(Ok(()), Err)?,
            }
        }
        Ok(paths.iter().filter(|path| !gone.contains(path)).collect())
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
        let read = self.read_probe(&path, key.as_bytes()).await;
        let deleted = self.delete_one(&path, self.requests.brief(Verb::Delete)).await;
        match read.map_err(Error::from) {
            Ok(true) => {
                deleted.map_err(|failure| Error::from(failure).context("cannot delete a probe"))?;
                self.check_listing(&path).await
            }
            Err(error) if error.kind() != ErrorKind::OutputLost => {
                Err(error.context("cannot read a probe"))
            }
            _ => Err(errors::probe_changed()),
        }
    }

    pub(super) async fn retention(&self, probe: &str) -> Result<Vec<Retention>> {
        let path = self.path(probe)?;
        Ok(self.requests.brief(Verb::Delete).run(|| self.service.retention(&path)).await?)
    }

    /// Nothing lists until the clean-up, which is too late to learn that it may not.
    async fn check_listing(&self, path: &Path) -> Result<()> {
        let below = format!("{path}/");
        let list = || async {
            Ok(self.service.pages().list_paginated(Some(&below), Default::default()).await?)
        };
        let listed = self.requests.brief(Verb::List).run(list).await.map(drop);
        listed.map_err(|failure| Error::from(failure).context("cannot list, as clean-up must"))
    }

    /// Whether the probe reads back as it was written.
    async fn read_probe(&self, path: &Path, content: &[u8]) -> Result<bool, Failure> {
        // Only a part is read, since a store that ignores ranges is of no use.
        let end = &content[1..];
        for _ in 0..PROBE_READS {
            let read = || self.read_tail_once(path, end.len());
            if self.requests.brief(Verb::Get).run(read).await?.1 == end {
                return Ok(true);
            }
        }
        Ok(false)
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
