//! Makes a client from settings, and from what a Rust host can lend it.

use std::fmt;
use std::sync::Arc;

use object_store::ObjectStore;
use tokio::runtime::Handle;

use super::Client;
use crate::base::counters::Meter;
use crate::base::error::{Error, Result};
use crate::base::fork::share;
use crate::merge::ExtentQuota;
use crate::reader::ReadContext;
use crate::resources::Resources;
use crate::settings::Settings;
use crate::store::CustomStores;
use crate::trace::{Labels, Tracer};

/// Gathers what a [`Client`] takes beside its settings.
///
/// ```
/// let runtime = tokio::runtime::Runtime::new().unwrap();
/// let builder = dovetail::Client::builder().runtime(runtime.handle().clone());
/// let client = builder.build([("root", "/mnt/shuffle")])?;
/// # Ok::<(), dovetail::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    stores: Vec<(String, Arc<dyn ObjectStore>)>,
    runtime: Option<Handle>,
}

impl ClientBuilder {
    /// Adds a store of the caller's own, as [`Client::with_stores`] does.
    pub fn store(mut self, name: impl Into<String>, store: Arc<dyn ObjectStore>) -> Self {
        self.stores.push((name.into(), store));
        self
    }

    /// Runs the client's I/O on this runtime. The client then starts no I/O threads, and the
    /// setting `threads` has no effect.
    ///
    /// The runtime must be multi-threaded, have I/O and time enabled, and outlive the client. Each
    /// open writer or merge can hold one of its blocking threads, so allow more of those than that.
    /// So can a call to a mount that hangs, which `Runtime::shutdown_timeout` does not wait for.
    pub fn runtime(mut self, runtime: Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }

    /// Makes the client, with settings as [`Client::new`] takes them. It sends no request.
    pub fn build(
        self,
        settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Client> {
        let mut custom = CustomStores::new();
        for (name, store) in self.stores {
            if custom.insert(name.clone(), store).is_some() {
                return Err(Error::invalid(format!("two stores are named {name:?}")));
            }
        }
        let resources = share(Resources::open(Settings::parse(settings)?, &custom, self.runtime)?);
        Ok(Client {
            meter: Meter::default(),
            labels: Labels::default(),
            tracer: share(Tracer::new(&resources.settings, &custom, &resources.runtime.handle)),
            merge_quota: ExtentQuota::new(resources.memory.budget),
            reading: share(ReadContext::new(resources.clone())),
            resources,
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}
