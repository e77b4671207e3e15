//! Alluxio, through the S3 API of its proxy.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::HttpResponse;
use object_store::list::PaginatedListStore;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, ObjectStore, PutPayload, PutResult};

use super::failure::Failure;
use super::s3::S3;
use super::service::Service;
use crate::base::error::{Error, Result};
use crate::settings::{S3Keys, S3Settings, Secret, Settings, parse_endpoint};

const PROXY_PORT: u16 = 39999;
const S3_API: &str = "/api/v1/s3";
/// The proxy is silent while it copies the parts into one file, and would start again if asked again.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(in crate::store) struct Alluxio {
    proxy: S3,
    for_completions: S3,
}

impl Alluxio {
    /// The top folder is the bucket. No `s3.*` setting or AWS variable applies.
    pub(in crate::store) fn connect(host: &str, bucket: &str, settings: &Settings) -> Result<Self> {
        let mut endpoint = match &settings.alluxio.endpoint {
            Some(endpoint) => endpoint.clone(),
            None => parse_endpoint(&format!("http://{host}:{PROXY_PORT}"))
                .map_err(|_| Error::invalid("it names no host: set `alluxio.endpoint`"))?,
        };
        if endpoint.path() == "/" {
            endpoint.set_path(S3_API);
        }
        let user = settings.alluxio.user.clone().or_else(|| whoami::username().ok());
        let user = user.and_then(|user| Secret::parse(&user).ok()).ok_or_else(|| {
            Error::invalid("the proxy needs a user name in ASCII: set `alluxio.user`")
        })?;
        // The proxy takes the access key for the user's name, and checks no signature.
        let secret_key = Secret::parse("unchecked-by-alluxio").map_err(Error::internal)?;
        let mut settings = settings.clone();
        settings.s3 = S3Settings {
            endpoint: Some(endpoint),
            keys: Some(S3Keys { access_key: user, secret_key, session_token: None }),
            path_style: Some(true),
            ..S3Settings::default()
        };
        let proxy = S3::connect(bucket, &settings, &|_| None)?;
        settings.request_timeout = settings.request_timeout.max(COMPLETION_TIMEOUT);
        Ok(Self { proxy, for_completions: S3::connect(bucket, &settings, &|_| None)? })
    }
}

#[async_trait]
impl Service for Alluxio {
    fn objects(&self) -> &dyn ObjectStore {
        self.proxy.objects()
    }

    fn uploads(&self) -> &dyn MultipartStore {
        self
    }

    /// Folders are listed too, as if they were empty objects.
    fn pages(&self) -> &dyn PaginatedListStore {
        self.proxy.pages()
    }

    fn has_folders(&self) -> bool {
        true
    }

    /// The proxy deletes a file, and then writes the next.
    fn replaces_atomically(&self) -> bool {
        false
    }

    /// A part is a file, which the proxy may still be creating.
    fn keeps_late_parts(&self) -> bool {
        true
    }

    async fn delete_one(&self, path: &Path) -> Result<(), Failure> {
        self.proxy.delete_one(path).await
    }

    fn lists_uploads(&self) -> bool {
        true
    }

    async fn list_uploads(&self, query: &str) -> Result<HttpResponse, Failure> {
        self.proxy.list_uploads(query).await
    }
}

#[async_trait]
impl MultipartStore for Alluxio {
    async fn create_multipart(&self, path: &Path) -> object_store::Result<MultipartId> {
        self.proxy.uploads().create_multipart(path).await
    }

    async fn put_part(
        &self,
        path: &Path,
        id: &MultipartId,
        index: usize,
        data: PutPayload,
    ) -> object_store::Result<PartId> {
        self.proxy.uploads().put_part(path, id, index, data).await
    }

    async fn complete_multipart(
        &self,
        path: &Path,
        id: &MultipartId,
        parts: Vec<PartId>,
    ) -> object_store::Result<PutResult> {
        self.for_completions.uploads().complete_multipart(path, id, parts).await
    }

    async fn abort_multipart(&self, path: &Path, id: &MultipartId) -> object_store::Result<()> {
        self.proxy.uploads().abort_multipart(path, id).await
    }
}
