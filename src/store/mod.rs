//! Where objects live: the roots, and the reads, uploads and deletes on them.
//!
//! A root is a [`folder`] on a mounted file system, or a prefix in a [`remote`] object store.

mod copies;
mod errors;
mod fetch;
mod folder;
mod health;
mod key;
mod listing;
pub(crate) mod probe;
mod remote;
mod retention;
mod root;
mod sharing;
mod spread;
mod upload;

use std::ops::DerefMut;
use std::sync::Arc;

use tokio::runtime::Handle;

use crate::base::counters::Counters;
use crate::base::error::{Error, Result};
use crate::settings::Settings;
pub use copies::PeerRequest;
pub(crate) use copies::{Cache, Draft, Holder, Lead, Peers};
pub(crate) use fetch::{Fetch, Read, Shortcut};
pub(crate) use listing::{Entry, OpenUpload};
pub(crate) use remote::{CustomStores, Zone};
pub use retention::Retention;
pub(crate) use root::Root;
pub(crate) use upload::Upload;

/// All of a client's roots, and the copies that stand in front of them.
pub(crate) struct Stores {
    /// The writable ones come first.
    roots: Vec<Arc<Root>>,
    writable: usize,
    pub cache: Arc<Cache>,
    pub peers: Peers,
    counters: Arc<Counters>,
    runtime: Handle,
}

impl Stores {
    /// Touches neither the network nor the roots.
    pub(crate) fn open(
        settings: &Settings,
        custom: &CustomStores,
        runtime: Handle,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let writable = settings.roots.len();
        let mut roots: Vec<Arc<Root>> = Vec::new();
        for url in settings.roots.iter().chain(&settings.draining_roots) {
            let root =
                Root::open(url, roots.len() >= writable, settings, custom, &runtime, &counters)?;
            if let Some(twin) = roots.iter().find(|other| other.id() == root.id()) {
                return Err(Error::invalid(format!(
                    "the roots {} and {url} have the same checksum: rename one",
                    twin.url("")
                )));
            }
            roots.push(Arc::new(root));
        }
        let (cache, peers) = (Cache::new(settings).into(), Peers::new());
        Ok(Self { roots, writable, cache, peers, counters, runtime })
    }

    pub(crate) fn by_id(&self, id: u32) -> Option<&Arc<Root>> {
        self.roots.iter().find(|root| root.id() == id)
    }

    pub(crate) fn all(&self) -> &[Arc<Root>] {
        &self.roots
    }

    /// Starts the reads, which fill the start of the buffer back to back.
    pub(crate) fn fetch<B>(self: &Arc<Self>, reads: Vec<Read>, buffer: B) -> Fetch<B>
    where
        B: DerefMut<Target = [u8]> + Send + 'static,
    {
        Fetch::start(self, reads, buffer)
    }
}
