//! An `ObjectStore` that the caller brings. Nothing is assumed of it beyond that trait.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{
    GetOptions, GetRange, GetResult, ListResult, MultipartId, MultipartUpload, ObjectStore,
    ObjectStoreExt, PutPayload, PutResult,
};
use parking_lot::Mutex;

use super::failure::{Cause, Failure};
use super::service::Service;
use crate::base::error::ErrorKind;

type OpenUpload = Arc<tokio::sync::Mutex<Box<dyn MultipartUpload>>>;

pub(in crate::store) struct Custom {
    store: Arc<dyn ObjectStore>,
    /// By the ids that are made up for them here.
    uploads: Mutex<HashMap<MultipartId, OpenUpload>>,
}

impl Custom {
    pub(in crate::store) fn new(store: Arc<dyn ObjectStore>) -> Self {
        Self { store, uploads: Mutex::default() }
    }

    fn upload(&self, id: &MultipartId) -> object_store::Result<OpenUpload> {
        let upload = self.uploads.lock().get(id).cloned();
        upload.ok_or_else(|| Failure::new(Cause::NoUpload, "the upload has ended").into())
    }
}

#[async_trait]
impl Service for Custom {
    fn objects(&self) -> &dyn ObjectStore {
        &*self.store
    }

    fn uploads(&self) -> &dyn MultipartStore {
        self
    }

    fn pages(&self) -> &dyn PaginatedListStore {
        self
    }

    async fn get(&self, path: &Path, range: Option<GetRange>) -> Result<GetResult, Failure> {
        let options = GetOptions { range: range.clone(), ..GetOptions::default() };
        let failure = match self.store.get_opts(path, options).await {
            Ok(reply) => return Ok(reply),
            Err(error) => Failure::from(error),
        };
        // The trait has no error of its own for a range past the end.
        if let Some(GetRange::Bounded(range)) = range
            && failure.is_passing()
            && self.store.head(path).await.is_ok_and(|object| object.size <= range.start)
        {
            return Err(Failure::new(Cause::NoRange, failure.message));
        }
        Err(failure)
    }

    async fn delete_one(&self, path: &Path) -> Result<(), Failure> {
        Ok(self.store.delete(path).await?)
    }

    fn reads_suffixes(&self) -> bool {
        false
    }

    fn takes_parts_in_order(&self) -> bool {
        true
    }

    fn keeps_late_parts(&self) -> bool {
        true
    }
}

/// A `MultipartUpload` takes each part and its completion once, so neither can be sent again.
fn unrepeatable(error: object_store::Error) -> object_store::Error {
    let mut failure = Failure::from(error);
    if !matches!(failure.cause, Cause::Final(_)) {
        failure.cause = Cause::Final(ErrorKind::Unavailable);
    }
    failure.into()
}

#[async_trait]
impl MultipartStore for Custom {
    async fn create_multipart(&self, path: &Path) -> object_store::Result<MultipartId> {
        let upload = self.store.put_multipart(path).await?;
        let id = format!("{:032x}", fastrand::u128(..));
        self.uploads.lock().insert(id.clone(), Arc::new(upload.into()));
        Ok(id)
    }

    async fn put_part(
        &self,
        _: &Path,
        id: &MultipartId,
        _: usize,
        content: PutPayload,
    ) -> object_store::Result<PartId> {
        let sending = self.upload(id)?.lock().await.put_part(content);
        sending.await.map_err(unrepeatable)?;
        Ok(PartId { content_id: String::new() })
    }

    async fn complete_multipart(
        &self,
        _: &Path,
        id: &MultipartId,
        _: Vec<PartId>,
    ) -> object_store::Result<PutResult> {
        let stored = self.upload(id)?.lock().await.complete().await.map_err(unrepeatable)?;
        self.uploads.lock().remove(id);
        Ok(stored)
    }

    async fn abort_multipart(&self, _: &Path, id: &MultipartId) -> object_store::Result<()> {
        let Some(upload) = self.uploads.lock().remove(id) else { return Ok(()) };
        upload.lock().await.abort().await.map_err(unrepeatable)
    }
}

#[async_trait]
impl PaginatedListStore for Custom {
    /// The whole listing, as one page.
    async fn list_paginated(
        &self,
        prefix: Option<&str>,
        _: PaginatedListOptions,
    ) -> object_store::Result<PaginatedListResult> {
        let prefix = prefix.map(Path::parse).transpose()?;
        let objects = self.store.list(prefix.as_ref()).try_collect().await?;
        let result =
            ListResult { common_prefixes: Vec::new(), objects, extensions: Default::default() };
        Ok(PaginatedListResult { result, page_token: None })
    }
}
