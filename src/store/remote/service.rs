//! What is special to one kind of store.

use async_trait::async_trait;
use object_store::client::{HttpClient, HttpConnector, HttpResponse};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{
    Attributes, ClientOptions, GetOptions, GetRange, GetResult, MultipartId, ObjectStore,
    RetryConfig,
};

use super::failure::Failure;
use crate::base::error::Error;
use crate::store::Retention;

/// One bucket. Each call is a single attempt: the stores' own retries are off.
#[async_trait]
pub(in crate::store) trait Service: Send + Sync {
    fn objects(&self) -> &dyn ObjectStore;

    fn uploads(&self) -> &dyn MultipartStore;

    fn pages(&self) -> &dyn PaginatedListStore;

    async fn get(&self, path: &Path, range: Option<GetRange>) -> Result<GetResult, Failure> {
        Ok(self.objects().get_opts(path, GetOptions { range, ..GetOptions::default() }).await?)
    }

    /// Deletes an object without the bulk call, which not every store has.
    async fn delete_one(&self, path: &Path) -> Result<(), Failure>;

    fn lists_uploads(&self) -> bool {
        false
    }

    /// Sends S3's `ListMultipartUploads` with this query, since `object_store` has no call for it.
    async fn list_uploads(&self, _query: &str) -> Result<HttpResponse, Failure> {
        Err(Error::internal("the store cannot list uploads").into())
    }

    /// Whether the prefix of a listing must end in a slash.
    fn lists_only_folders(&self) -> bool {
        false
    }

    async fn abort_upload(&self, path: &Path, id: &MultipartId) -> Result<(), Failure> {
        Ok(self.uploads().abort_multipart(path, id).await?)
    }

    /// What keeps deleted objects. It may replace or delete the probe, which exists, to find out.
    async fn retention(&self, _probe: &Path) -> Result<Vec<Retention>, Failure> {
        Ok(Vec::new())
    }

    /// What each new object is given.
    fn attributes(&self) -> Attributes {
        Attributes::new()
    }

    /// How many objects one request can delete.
    fn bulk_delete_keys(&self) -> usize {
        1000
    }

    /// Whether folders outlive their objects. `delete_one` then removes one, if it is empty.
    fn has_folders(&self) -> bool {
        false
    }

    /// Whether an object stays whole until the next of its key is.
    fn replaces_atomically(&self) -> bool {
        true
    }

    /// Whether a range can be counted from the end.
    fn reads_suffixes(&self) -> bool {
        true
    }

    /// Whether a part may be sent only once the one before it is stored.
    fn takes_parts_in_order(&self) -> bool {
        false
    }

    /// Whether a part that arrives after an abort would stay, so that the abort must wait for it.
    fn keeps_late_parts(&self) -> bool {
        false
    }
}

pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// Makes `object_store` send its requests through this client.
#[derive(Debug)]
pub(super) struct Connector(pub HttpClient);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}
