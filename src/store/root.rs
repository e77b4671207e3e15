//! One root, whatever kind of store it is in.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::folder::{Folder, Mount};
use super::health::Health;
use super::remote::{CustomStores, Remote, connect};
use super::{Upload, key, probe};
use crate::base::counters::Counters;
use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::settings::{RootUrl, Settings};

/// A folder or a prefix. Keys are relative to it. Its futures must run in the client's runtime.
pub struct Root {
    id: u32,
    url: String,
    draining: bool,
    shows_unfinished: bool,
    pub(super) backend: Backend,
    pub(super) health: Arc<Health>,
    pub(super) runtime: Handle,
}

pub(super) enum Backend {
    Folder(Arc<Folder>),
    Remote(Arc<Remote>),
}

impl Root {
    pub(super) fn open(
        url: &RootUrl,
        draining: bool,
        settings: &Settings,
        custom: &CustomStores,
        runtime: &Handle,
        counters: &Arc<Counters>,
    ) -> Result<Self> {
        let health = Arc::new(Health::new(url.to_string()));
        let backend = match url {
            RootUrl::Folder(path) => {
                // With retries turned off, a call still needs time for its one attempt.
                let limit = settings.retry_timeout.max(settings.request_timeout);
                let mount = Mount::new(limit, runtime.clone());
                Backend::Folder(Arc::new(Folder::new(path.clone(), mount, counters.clone())))
            }
            _ => {
                let (service, prefix) = connect(url, settings, custom)
                    .map_err(|error| error.context(format_args!("cannot use the root {url}")))?;
                let remote = Remote::new(service, prefix, settings, runtime, counters, &health);
                Backend::Remote(Arc::new(remote))
            }
        };
        let shows_unfinished = matches!(url, RootUrl::Folder(_) | RootUrl::Hdfs(_));
        let (url, runtime) = (url.to_string(), runtime.clone());
        Ok(Self {
            id: crc::of(url.as_bytes()),
            url,
            draining,
            shows_unfinished,
            backend,
            health,
            runtime,
        })
    }

    /// Names the root in locations. It leaves out the endpoint, which may differ between hosts.
    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining
    }

    /// Whether an object can be seen while it is still being written.
    pub(crate) fn shows_unfinished(&self) -> bool {
        self.shows_unfinished
    }

    pub(crate) fn is_file_system(&self) -> bool {
        matches!(self.backend, Backend::Folder(_))
    }

    /// Whether an upload may yet remove this object, as one that is stuck in a mount does on waking.
    pub(crate) fn is_claimed(&self, key: &str) -> bool {
        matches!(&self.backend, Backend::Folder(folder) if folder.is_claimed(key))
    }

    /// Runs `work` on the root's path, if it is on a file system.
    pub(crate) async fn with_folder<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let Backend::Folder(folder) = &self.backend else { return Ok(None) };
        let done = blocking(folder, |folder| Ok(Some(work(folder.path())))).await;
        done.map_err(|error| self.failed("look at", "", error))
    }

    pub(crate) async fn is_missing_folder(&self) -> Result<bool> {
        let Backend::Folder(folder) = &self.backend else { return Ok(false) };
        let is_missing = blocking(folder, |folder| folder.is_missing()).await;
        is_missing.map_err(|error| self.failed("look at", "", error))
    }

    /// Whether new objects should go here. Asking about a root that is down also has it probed
    /// now and then, in the background, which is how it comes back.
    pub(super) fn is_usable(self: &Arc<Self>) -> bool {
        if self.health.start_probe() {
            let root = self.clone();
            self.runtime.spawn(async move {
                let _ = root.check().await;
                root.health.end_probe();
            });
        }
        !self.health.is_down()
    }

    /// The full name of a key, for messages.
    pub(crate) fn url(&self, key: &str) -> String {
        format!("{}/{key}", self.url.trim_end_matches('/'))
    }

    /// Prepares to write a new object, here and nowhere else. Nothing is sent yet.
    pub(crate) fn upload(self: &Arc<Self>, key: &str, cancel: CancellationToken) -> Upload {
        Upload::new(self.clone(), Vec::new(), key, cancel)
    }

    /// The object's length, and its last `max` bytes, or all of it if it is shorter.
    pub(crate) async fn read_tail(&self, key: &str, max: usize) -> Result<(u64, Bytes)> {
        key::check(key)?;
        match &self.backend {
            Backend::Folder(folder) => {
                let key = key.to_owned();
                blocking(folder, move |folder| folder.read_tail(&key, max)).await
            }
            Backend::Remote(remote) => remote.read_tail(key, max).await,
        }
        .map_err(|error| self.failed("read the end of", key, error))
    }

    /// A whole object, which must not be longer than `max`.
    pub(crate) async fn get(&self, key: &str, max: usize) -> Result<Option<Bytes>> {
        key::check(key)?;
        match &self.backend {
            Backend::Folder(folder) => {
                let key = key.to_owned();
                blocking(folder, move |folder| folder.get(&key, max)).await
            }
            Backend::Remote(remote) => remote.get(key, max).await,
        }
        .map_err(|error| self.failed("read", key, error))
    }

    /// Whether a crash during [`overwrite`](Self::overwrite) leaves the old object or the new one.
    pub(crate) fn replaces_atomically(&self) -> bool {
        !matches!(&self.backend, Backend::Remote(remote) if !remote.replaces_atomically())
    }

    /// Writes or replaces an object, durably.
    pub(crate) async fn overwrite(&self, key: &str, content: Bytes) -> Result<()> {
        key::check(key)?;
        match &self.backend {
            Backend::Folder(folder) => {
                let key = key.to_owned();
                blocking(folder, move |folder| folder.overwrite(&key, content)).await
            }
            Backend::Remote(remote) => remote.overwrite(key, content).await,
        }
        .map_err(|error| self.failed("write", key, error))
    }

    /// Like `overwrite`, but gives up on a store that fails within seconds.
    pub(crate) async fn overwrite_briefly(&self, key: &str, content: Bytes) -> Result<()> {
        let Backend::Remote(remote) = &self.backend else {
            return self.overwrite(key, content).await;
        };
        key::check(key)?;
        let written = remote.overwrite_briefly(key, content).await;
        written.map_err(|error| self.failed("write", key, error))
    }

    /// The keys below a prefix of whole segments, at any depth and in no set order.
    pub(crate) async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let prefix = prefix.trim_end_matches('/');
        if !prefix.is_empty() {
            key::check(prefix)?;
        }
        let mut keys = match &self.backend {
            Backend::Folder(folder) => {
                let prefix = prefix.to_owned();
                blocking(folder, move |folder| folder.list(&prefix)).await
            }
            Backend::Remote(remote) => remote.list(prefix).await,
        }
        .map_err(|error| self.failed("list", prefix, error))?;
        // Any other name was put there by someone else.
        keys.retain(|key| key::is_valid(key));
        Ok(keys)
    }

    /// Deletes the objects. One that is already gone is no error.
    pub(crate) async fn delete(&self, keys: Vec<String>) -> Result<()> {
        keys.iter().try_for_each(|key| key::check(key))?;
        match &self.backend {
            Backend::Folder(folder) => blocking(folder, move |folder| folder.delete(keys)).await,
            Backend::Remote(remote) => remote.delete(&keys).await,
        }
        .map_err(|error| self.failed("delete from", "", error))
    }

    /// Writes, reads and deletes a probe. Gives up on an unreachable server within seconds.
    pub(crate) async fn check(&self) -> Result<()> {
        let key = probe::new_name();
        match &self.backend {
            Backend::Folder(folder) => blocking(folder, move |folder| folder.check(&key)).await,
            Backend::Remote(remote) => remote.check(&key).await,
        }
        .inspect(|()| self.health.write_finished())
        .inspect_err(|error| self.health.write_failed(error))
        .map_err(|error| error.context(format_args!("cannot use the root {}", self.url)))
    }

    pub(super) fn failed(&self, action: &str, key: &str, error: Error) -> Error {
        error.context(format_args!("cannot {action} {}", self.url(key)))
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    folder: &Arc<Folder>,
    work: impl FnOnce(&Arc<Folder>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let shared = folder.clone();
    folder.mount.run(move || work(&shared)).await?
}
