//! Amazon S3 and the stores that speak its protocol.

mod access;
mod checksums;
mod credentials;
mod directory;
mod hashes;
mod region;
mod replies;
mod signing;

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpClient, HttpRequestBody, HttpResponse};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{Attribute, Attributes, ObjectStore, ObjectStoreExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::failure::Failure;
use super::replies::Interpreter;
use super::service::{Connector, Service, no_retries};
use super::transport::Transport;
use super::variables::Environment;
use crate::base::error::{Error, Result};
use crate::settings::{Settings, Sse};
use crate::store::Retention;
use access::Access;
use checksums::Checksums;
use credentials::Credentials;
pub(crate) use directory::Zone;
use region::Region;
pub(super) use replies::Errors;
use signing::{Addition, Signing};

const ESCAPED_IN_KEYS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(in crate::store) struct S3 {
    store: AmazonS3,
    /// The same bucket and credentials, set to delete one object at a time.
    without_bulk_delete: AmazonS3,
    http: Signing,
    access: Access,
    attributes: Attributes,
}

impl S3 {
    /// Sends nothing, not even for credentials.
    pub(in crate::store) fn connect(
        bucket: &str,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let access = Access::resolve(bucket, &settings.s3, environment)?;
        let transport = Transport::to(&access.bucket_url, &settings.s3.proxy, settings)?;
        let credentials =
            Credentials::new(access.source.clone(), access.sts.clone(), transport.clone());
        let keys = access.static_keys().into_iter().flat_map(|keys| {
            [&keys.access_key, &keys.secret_key].into_iter().chain(&keys.session_token)
        });
        let mut secrets: Vec<_> = keys.cloned().collect();
        let mut builder = AmazonS3Builder::new().with_bucket_name(bucket);
        if let Some(sse) = &settings.s3.sse {
            builder = encrypting(builder, sse, &access)?;
            if let Sse::Customer(key) = sse {
                secrets.push(key.clone());
            }
        }
        let http = Interpreter::new(transport, Errors, secrets);
        let region = Region::new(&access.region, access.is_region_fixed);
        let mut http = Signing::new(http, credentials, region);
        if access.is_directory {
            http = http.in_sessions(&access.bucket_url);
        }
        let checked = match settings.s3.checksum && !settings.s3.sign_payload {
            true => HttpClient::new(Checksums::new(http.clone(), bucket, !access.is_directory)),
            false => HttpClient::new(http.clone()),
        };
        let builder = access
            .apply(builder)
            .with_credentials(Arc::new(http.credentials().clone()))
            .with_unsigned_payload(!settings.s3.sign_payload)
            .with_retry(no_retries())
            .with_http_connector(Connector(checked));
        let build = |builder: AmazonS3Builder| {
            builder.build().map_err(|error| Error::invalid(error.to_string()))
        };
        let store = build(builder.clone())?;
        let without_bulk_delete = build(builder.with_disable_bulk_delete(true))?;
        let class = settings.s3.storage_class.iter().cloned();
        let attributes = class.map(|class| (Attribute::StorageClass, class)).collect();
        Ok(Self { store, without_bulk_delete, http, access, attributes })
    }

    /// For what `object_store` has no call for, or hides the reply to.
    async fn send(&self, method: Method, url: String) -> Result<HttpResponse, Failure> {
        let request = http::Request::builder().method(method).uri(url);
        let request = request.body(HttpRequestBody::empty());
        let request = request.map_err(|error| Error::invalid(error.to_string()))?;
        self.http.send(request, Addition::SignedBody).await
    }
}

fn encrypting(builder: AmazonS3Builder, sse: &Sse, access: &Access) -> Result<AmazonS3Builder> {
    // Only by name can `object_store` be asked for a method with no key.
    let method = "aws_server_side_encryption".parse();
    let method = method.map_err(|error: object_store::Error| Error::internal(error.to_string()))?;
    Ok(match sse {
        Sse::S3 => builder.with_config(method, "AES256"),
        Sse::Kms { key_id, two_layers } => {
            let builder = match key_id {
                Some(key_id) => builder.with_sse_kms_encryption(key_id.reveal()),
                None => builder,
            };
            builder.with_config(method, if *two_layers { "aws:kms:dsse" } else { "aws:kms" })
        }
        Sse::Customer(_) if access.bucket_url.scheme_str() != Some("https") => {
            return Err(Error::invalid(
                "`s3.sse` is sse-c, which sends the key with each request, so `s3.endpoint` must use https://",
            ));
        }
        Sse::Customer(key) => builder.with_ssec_encryption(key.reveal()),
    })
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

    fn lists_uploads(&self) -> bool {
        true
    }

    fn lists_only_folders(&self) -> bool {
        self.access.is_directory
    }

    async fn list_uploads(&self, query: &str) -> Result<HttpResponse, Failure> {
        self.send(Method::GET, format!("{}?{query}", self.access.bucket_url)).await
    }

    /// The reply to a delete tells, so this needs no right to read the bucket's settings.
    async fn retention(&self, probe: &Path) -> Result<Vec<Retention>, Failure> {
        let bucket = self.access.bucket_url.to_string();
        let key = utf8_percent_encode(probe.as_ref(), ESCAPED_IN_KEYS);
        let url = format!("{}/{key}", bucket.trim_end_matches('/'));
        let reply = self.send(Method::DELETE, url).await?;
        let header = |name| reply.headers().get(name);
        // While versioning is suspended, a marker with no id takes the object's place.
        let is_kept = header("x-amz-delete-marker").is_some_and(|marker| marker == "true")
            && header("x-amz-version-id").is_some_and(|id| id != "null");
        Ok(Vec::from_iter(is_kept.then_some(Retention::Versioning)))
    }

    fn attributes(&self) -> Attributes {
        self.attributes.clone()
    }
}
