//! From a root's URL to the service of its kind of store.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectStore;

use super::alluxio::Alluxio;
use super::azure::Azure;
use super::custom::Custom;
use super::gcs::Gcs;
#[cfg(feature = "hdfs")]
use super::hdfs::Hdfs;
use super::s3::S3;
use super::service::Service;
use crate::base::error::{Error, Result};
use crate::settings::{RootUrl, Settings};

/// The caller's own stores, by the names that `custom://` roots give them.
pub(crate) type CustomStores = BTreeMap<String, Arc<dyn ObjectStore>>;

/// The service, and the root's prefix in it. Sends nothing.
pub(in crate::store) fn connect<'a>(
    url: &'a RootUrl,
    settings: &Settings,
    custom: &CustomStores,
) -> Result<(Box<dyn Service>, &'a str)> {
    let environment = &|name: &str| std::env::var(name).ok();
    Ok(match url {
        RootUrl::Folder(_) => return Err(Error::internal("a folder is not a remote store")),
        RootUrl::S3 { bucket, prefix } => {
            (Box::new(S3::connect(bucket, settings, environment)?), prefix)
        }
        RootUrl::Azure { container, prefix } => {
            (Box::new(Azure::connect(container, settings, environment)?), prefix)
        }
        RootUrl::Gcs { bucket, prefix } => {
            (Box::new(Gcs::connect(bucket, settings, environment)?), prefix)
        }
        #[cfg(not(feature = "hdfs"))]
        RootUrl::Hdfs(_) => {
            return Err(Error::invalid("an hdfs:// root needs the crate's feature `hdfs`"));
        }
        #[cfg(feature = "hdfs")]
        RootUrl::Hdfs(folder) => {
            (Box::new(Hdfs::connect(folder, settings, environment)?), &folder.path)
        }
        RootUrl::Alluxio(folder) => {
            let (top, prefix) = folder.path.split_once('/').unwrap_or((&folder.path, ""));
            (Box::new(Alluxio::connect(&folder.host, top, settings)?), prefix)
        }
        RootUrl::Custom { name, prefix } => {
            let store = custom.get(name).ok_or_else(|| {
                Error::invalid(format!(
                    "no store named {name} was given to Rust's `Client::with_stores`"
                ))
            })?;
            (Box::new(Custom::new(store.clone())), prefix)
        }
    })
}
