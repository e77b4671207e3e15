//! HDFS, through `hdfs-native`: no JVM and no libhdfs.
//!
//! It offers the part of `object_store`'s traits that [`Remote`](super::Remote) uses.

mod access;
mod cluster;
mod errors;
mod folders;
mod login;
mod properties;
mod read;
mod write;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartId, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::failure::{Cause, Failure};
use super::service::Service;
use super::variables::Environment;
use crate::base::error::Error;
use crate::settings::{ClusterPath, Settings};
use access::Access;
use cluster::Cluster;
use folders::Folders;
use read::Locations;
use write::Writes;

pub(in crate::store) struct Hdfs {
    cluster: Arc<Cluster>,
    locations: Arc<Locations>,
    writes: Arc<Writes>,
}

impl Hdfs {
    /// Reads Hadoop's files, and sends nothing.
    pub(in crate::store) fn connect(
        root: &ClusterPath,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self, Error> {
        let access = Access::resolve(root, &settings.hdfs, environment)?;
        let cluster = Arc::new(Cluster::new(access, settings.request_timeout));
        let writes =
            Arc::new(Writes::new(cluster.clone(), Folders::new(format!("/{}", root.path))));
        Ok(Self { cluster, locations: Arc::new(Locations::new()), writes })
    }

    /// Adds a folder's files to one list, and its folders to the other.
    async fn list_folder(
        &self,
        folder: &str,
        files: &mut Vec<ObjectMeta>,
        folders: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let list =
            |client: hdfs_native::Client| async move { Ok(client.list_status_iter(folder, false)) };
        let listing = &self.cluster.ask(list).await?;
        // The NameNode sends a page at a time, and each has its own time limit.
        while let Some(entry) =
            self.cluster.ask(|_| async move { listing.next().await.transpose() }).await?
        {
            if entry.isdir {
                folders.push(entry.path);
            } else if let Ok(path) = Path::parse(entry.path) {
                let modified = UNIX_EPOCH + Duration::from_millis(entry.modification_time);
                let last_modified = modified.into();
                files.push(ObjectMeta { last_modified, ..metadata(path, entry.length as u64) });
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Service for Hdfs {
    fn objects(&self) -> &dyn ObjectStore {
        self
    }

    fn uploads(&self) -> &dyn MultipartStore {
        self
    }

    fn pages(&self) -> &dyn PaginatedListStore {
        self
    }

    fn has_folders(&self) -> bool {
        true
    }

    fn bulk_delete_keys(&self) -> usize {
        1
    }

    fn takes_parts_in_order(&self) -> bool {
        true
    }

    async fn delete_one(&self, path: &Path) -> Result<(), Failure> {
        let name = absolute(path);
        self.locations.forget(&name);
        self.writes.delete(&name).await?;
        self.writes.delete_strays().await;
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for Hdfs {
    async fn put_opts(&self, path: &Path, data: PutPayload, _: PutOptions) -> Result<PutResult> {
        self.writes.clone().put(absolute(path), data).await.map(written).map_err(Into::into)
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        read::get(&self.cluster, &self.locations, path, options.range).await.map_err(Into::into)
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([not_offered()]).boxed()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        not_offered()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([not_offered()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        not_offered()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        not_offered()
    }
}

/// Keys are unique to an attempt, so a file's name is all that an upload needs for an id.
#[async_trait]
impl MultipartStore for Hdfs {
    async fn create_multipart(&self, path: &Path) -> Result<MultipartId> {
        self.writes.start_stream(absolute(path));
        Ok(absolute(path))
    }

    async fn put_part(
        &self,
        _: &Path,
        name: &MultipartId,
        index: usize,
        data: PutPayload,
    ) -> Result<PartId> {
        self.writes.clone().put_part(name.clone(), index, data).await?;
        Ok(PartId { content_id: String::new() })
    }

    async fn complete_multipart(
        &self,
        _: &Path,
        name: &MultipartId,
        _: Vec<PartId>,
    ) -> Result<PutResult> {
        self.writes.complete(name).await.map(written).map_err(Into::into)
    }

    async fn abort_multipart(&self, _: &Path, name: &MultipartId) -> Result<()> {
        self.writes.abort(name).await.map_err(Into::into)
    }
}

#[async_trait]
impl PaginatedListStore for Hdfs {
    /// One page holds all the files below the folder, or with a delimiter, all that is in it.
    async fn list_paginated(
        &self,
        folder: Option<&str>,
        options: PaginatedListOptions,
    ) -> Result<PaginatedListResult> {
        let mut folders = vec![format!("/{}", folder.unwrap_or_default().trim_end_matches('/'))];
        let mut objects = Vec::new();
        while let Some(folder) = folders.pop() {
            match self.list_folder(&folder, &mut objects, &mut folders).await {
                Err(failure) if failure.cause != Cause::NoObject => return Err(failure.into()),
                _ if options.delimiter.is_some() => break,
                _ => {}
            }
        }
        let common_prefixes = folders.iter().filter_map(|path| Path::parse(path).ok()).collect();
        let result = ListResult { objects, common_prefixes, extensions: Default::default() };
        Ok(PaginatedListResult { result, page_token: None })
    }
}

impl fmt::Display for Hdfs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cluster.access.describe())
    }
}

impl fmt::Debug for Hdfs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

fn absolute(path: &Path) -> String {
    format!("/{path}")
}

fn metadata(location: Path, size: u64) -> ObjectMeta {
    ObjectMeta { location, size, last_modified: Default::default(), e_tag: None, version: None }
}

fn written((): ()) -> PutResult {
    PutResult { e_tag: None, version: None, extensions: Default::default() }
}

fn not_offered<T>() -> Result<T> {
    Err(Failure::from(Error::internal("the HDFS store does not offer that call")).into())
}
