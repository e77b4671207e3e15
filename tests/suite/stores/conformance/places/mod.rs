//! A fresh root in each kind of store, with a way to look at it that does not go through Dovetail.

pub mod azure;
pub mod clusters;
pub mod custom;
pub mod express;
pub mod folder;
pub mod gcs;
pub mod s3;

use std::sync::Arc;

use async_trait::async_trait;
use dovetail::Client;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Certificate, ClientOptions, ObjectStore, ObjectStoreExt};

use crate::stores::{Job, Settings, changed};

/// Every root has a name that needs escaping.
pub const AWKWARD: &str = "données d'été+100% <a&b>";

pub struct Place {
    pub settings: Settings,
    pub inspector: Box<dyn Inspector>,
    /// The requests that it takes to read the end of an object.
    pub gets_for_a_tail: u64,
    /// The store of a `custom://plugged` root.
    plugged: Option<Arc<dyn ObjectStore>>,
}

/// Keys are relative to the root.
#[async_trait(?Send)]
pub trait Inspector {
    /// The keys of the objects, and any empty folders.
    async fn keys(&self) -> Vec<String>;

    /// Uploads that were begun and not ended, if they do not show among the keys.
    async fn open_uploads(&self) -> usize;

    async fn cut(&self, key: &str, length: usize);

    async fn delete(&self, key: &str);
}

impl Place {
    pub fn new(settings: Settings, inspector: impl Inspector + 'static) -> Self {
        Self { settings, inspector: Box::new(inspector), gets_for_a_tail: 1, plugged: None }
    }

    pub(in crate::stores) fn job(&self, changes: &[(&str, &str)]) -> Job {
        self.named_job("job", changes)
    }

    pub(in crate::stores) fn named_job(&self, application: &str, changes: &[(&str, &str)]) -> Job {
        let settings = changed(self.settings.clone(), &[("retry.timeout", "30s")]);
        let stores = self.plugged.clone().map(|store| ("plugged", store));
        Job::of(application, Client::with_stores(changed(settings, changes), stores).unwrap())
    }

    pub async fn keys(&self) -> Vec<String> {
        self.inspector.keys().await
    }

    pub async fn open_uploads(&self) -> usize {
        self.inspector.open_uploads().await
    }
}

/// The objects below a new prefix, through `object_store`'s own client.
pub struct Objects<S> {
    pub store: S,
    pub prefix: String,
}

pub fn new_prefix() -> String {
    format!("{AWKWARD}/{:016x}", fastrand::u64(..))
}

impl<S: ObjectStore> Objects<S> {
    pub fn path(&self, key: &str) -> Path {
        Path::parse(format!("{}/{key}", self.prefix)).unwrap()
    }

    pub async fn keys(&self) -> Vec<String> {
        let objects = self.store.list(Some(&self.path("")));
        let keys =
            objects.map_ok(|object| object.location.as_ref()[self.prefix.len() + 1..].into());
        keys.try_collect().await.unwrap()
    }

    pub async fn cut(&self, key: &str, length: usize) {
        let content = self.store.get(&self.path(key)).await.unwrap().bytes().await.unwrap();
        self.store.put(&self.path(key), content.slice(..length).into()).await.unwrap();
    }

    pub async fn delete(&self, key: &str) {
        self.store.delete(&self.path(key)).await.unwrap();
    }

    /// How often a listing names this prefix, however it escapes it.
    pub fn mentions_in(&self, listing: &[u8]) -> usize {
        String::from_utf8_lossy(listing).matches(&self.prefix[AWKWARD.len()..]).count()
    }
}

/// The setting for the CA of the script that started the server, if it uses HTTPS.
pub fn trust(endpoint: &str) -> Option<(String, String)> {
    let file = || std::env::var("DOVETAIL_TEST_CA_FILE").unwrap();
    endpoint.starts_with("https:").then(|| ("tls.ca-file".into(), file()))
}

/// For an inspector's own client.
pub fn client_options(endpoint: &str) -> ClientOptions {
    #[allow(deprecated, reason = "it is the provider that the library uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Naming a proxy that excludes loopback is the one way to turn the system's proxy off.
    let options = ClientOptions::new().with_proxy_url(endpoint).with_proxy_excludes("127.0.0.1");
    let options = options.with_allow_http(true).with_no_system_certificates(true);
    let Some((_, file)) = trust(endpoint) else { return options };
    options.with_root_certificate(Certificate::from_pem(&std::fs::read(file).unwrap()).unwrap())
}
