//! The connection to the active NameNode, and limits on every wait, which `hdfs-native` lacks.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::select_ok;
use hdfs_native::{Client, HdfsError};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::access::Access;
use super::errors;
use crate::store::remote::failure::{Cause, Failure};

pub(super) struct Cluster {
    pub access: Access,
    timeout: Duration,
    link: Mutex<Option<Arc<Link>>>,
}

/// A client. It finds the next NameNode itself when one refuses, but not when one goes silent.
struct Link {
    client: Client,
    is_silent: AtomicBool,
}

impl Cluster {
    pub(super) fn new(access: Access, timeout: Duration) -> Self {
        Self { access, timeout, link: Mutex::new(None) }
    }

    /// Makes one call to the NameNode.
    pub(super) async fn ask<T, F>(&self, call: impl FnOnce(Client) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, HdfsError>>,
    {
        let link = self.within_limit(self.link()).await.unwrap_or_else(|| Err(self.silence()))?;
        match self.within_limit(call(link.client.clone())).await {
            Some(answer) => answer.map_err(|error| self.sort(error)),
            None => {
                link.is_silent.store(true, Ordering::Relaxed);
                Err(self.silence())
            }
        }
    }

    /// Runs one step of a read or a write, which is mostly the DataNodes' work.
    pub(super) async fn transfer<T>(
        &self,
        step: impl Future<Output = Result<T, HdfsError>>,
    ) -> Result<T, Failure> {
        // The crate indexes and unwraps what the servers send.
        match self.within_limit(AssertUnwindSafe(step).catch_unwind()).await {
            Some(Ok(outcome)) => outcome.map_err(errors::sort),
            Some(Err(_)) => Err(Failure::new(Cause::Broken, "the HDFS client panicked")),
            None => {
                let message = format!("the transfer made no progress in {:?}", self.timeout);
                Err(Failure::new(Cause::Broken, message))
            }
        }
    }

    async fn within_limit<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(self.timeout, Box::pin(future)).await.ok()
    }

    async fn link(&self) -> Result<Arc<Link>, Failure> {
        let mut current = self.link.lock().await;
        if let Some(link) = current.as_ref().filter(|link| !link.is_silent.load(Ordering::Relaxed))
        {
            return Ok(link.clone());
        }
        let client = self.connect().await.map_err(|error| self.sort(error))?;
        Ok(current.insert(Arc::new(Link { client, is_silent: AtomicBool::new(false) })).clone())
    }

    /// Asks all NameNodes at once, so that one whose machine is off costs no time.
    async fn connect(&self) -> Result<Client, HdfsError> {
        let candidates = self.access.builders(self.timeout).await?.into_iter().map(|builder| {
            let builder = builder.with_io_runtime(Handle::current());
            Box::pin(async move {
                // Building may wait for DNS or Kerberos.
                let built = tokio::task::spawn_blocking(|| builder.build()).await;
                let client = built.map_err(std::io::Error::from)??;
                if self.access.is_name_service() {
                    client.get_file_info("/").await?;
                }
                Ok::<_, HdfsError>(client)
            })
        });
        Ok(select_ok(candidates).await?.0)
    }

    fn sort(&self, error: HdfsError) -> Failure {
        let HdfsError::IOError(inner) = &error else { return errors::sort(error) };
        let mut message = format!("cannot reach {}: {inner}", self.access.describe());
        if !self.access.is_name_service() && message.contains("lookup") {
            message += "; if that is a name service, set `hdfs.config` or HADOOP_CONF_DIR";
        }
        Failure::new(errors::sort(error).cause, message)
    }

    fn silence(&self) -> Failure {
        let (whom, limit) = (self.access.describe(), self.timeout);
        Failure::new(Cause::Broken, format!("no answer from {whom} in {limit:?}"))
    }
}
