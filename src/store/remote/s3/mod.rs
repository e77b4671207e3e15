//! Amazon S3 and the stores that speak its protocol.

mod access;
mod credentials;
mod replies;
mod signing;

use std::sync::Arc;

use async_trait::async_trait;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsAuthorizer};
use object_store::client::{HttpRequest, HttpRequestBody, HttpService};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Service;
use super::failure::Failure;
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::settings::Settings;
use access::{Access, Environment};
use credentials::Credentials;
use replies::Interpreter;
use signing::Signing;

pub(in crate::store) struct S3 {
    store: AmazonS3,
    /// The same bucket and credentials, set to delete one object at a time.
    without_bulk_delete: AmazonS3,
    http: Signing,
    access: Access,
}

impl S3 {
    /// Sends nothing, not even for credentials.
    pub(in crate::store) fn connect(
        bucket: &str,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let access = Access::resolve(bucket, &settings.s3, environment)?;
        let transport = Arc::new(Transport::new(settings.request_timeout));
        // A machine with no CA certificates is refused now, not at the first request.
        transport.client_for(&access.bucket_url)?;
        let credentials =
            Credentials::new(access.source.clone(), access.sts.clone(), transport.clone());
        let http = Interpreter::new(transport, &access);
        let http = Signing::new(http, credentials.clone(), &access.region, &settings.s3);
        let builder = access
            .apply(AmazonS3Builder::new().with_bucket_name(bucket))
            .with_credentials(Arc::new(credentials))
            .with_unsigned_payload(!settings.s3.sign_payload)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_http_connector(http.clone());
        let build = |builder: AmazonS3Builder| {
            builder.build().map_err(|error| Error::invalid(error.to_string()))
        };
        let store = build(builder.clone())?;
        let without_bulk_delete = build(builder.with_disable_bulk_delete(true))?;
        Ok(Self { store, without_bulk_delete, http, access })
    }
}

#[async_trait]
impl Service for S3 {
    fn objects(&self) -> &dyn ObjectStore {
        &self.store
    }

    fn uploads(&self) -> &dyn MultipartStore {
        &self.store
    }

    fn pages(&self) -> &dyn PaginatedListStore {
        &self.store
    }

    async fn delete_one(&self, path: &Path) -> Result<(), Failure> {
        Ok(self.without_bulk_delete.delete(path).await?)
    }

    /// `object_store` has no call for this.
    async fn open_uploads(&self, path: &Path) -> Result<Vec<String>, Failure> {
        let prefix = utf8_percent_encode(path.as_ref(), NON_ALPHANUMERIC);
        let url = format!("{}?prefix={prefix}&uploads=", self.access.bucket_url);
        let mut request: HttpRequest = http::Request::get(url)
            .body(HttpRequestBody::empty())
            .map_err(|error| Error::invalid(error.to_string()))?;
        let credential = self.store.credentials().get_credential().await?;
        AwsAuthorizer::new(&credential, "s3", &self.access.region)
            .try_authorize(&mut request, None)?;
        let listing = replies::text(self.http.call(request).await?.into_body()).await?;
        // The root's prefix may come back escaped, but the last segment is always plain.
        let name = path.filename().unwrap_or_default();
        let uploads = listing.split("<Upload>").skip(1).filter(|upload| {
            replies::element(upload, "Key").is_some_and(|key| key.rsplit('/').next() == Some(name))
        });
        Ok(uploads
            .filter_map(|upload| replies::element(upload, "UploadId"))
            .map(Into::into)
            .collect())
    }
}
