//! Google Cloud Storage, through its XML API.

mod credentials;
mod service_account;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use http::header::AUTHORIZATION;
use object_store::client::{
    HttpClient, HttpError, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::Value;
use url::Url;

use super::bearer::{Provider, Renewing};
use super::checksum;
use super::failure::{Cause, Failure};
use super::replies::{Dialect, Interpreter, Refusal, text};
use super::service::{Connector, Service, no_retries};
use super::transport::Transport;
use super::variables::{Environment, Variables};
use crate::base::error::{Error, Result};
use crate::settings::{GcsSettings, Settings, path_of_secret};
use crate::store::Retention;
use credentials::Credentials;

const ENDPOINT: &str = "https://storage.googleapis.com";
/// By number, so that neither a proxy nor a pod's DNS comes between.
const METADATA_HOST: &str = "169.254.169.254";

pub(in crate::store) struct Gcs {
    store: GoogleCloudStorage,
    http: HttpClient,
    bucket_url: String,
    retention_url: String,
}

impl Gcs {
    /// Reads the file of credentials, and sends nothing.
    pub(in crate::store) fn connect(
        bucket: &str,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let endpoint = settings.gcs.endpoint.as_ref().map_or(ENDPOINT, Url::as_str);
        // Other tools are given the address of the JSON API.
        let endpoint = endpoint.trim_end_matches('/').trim_end_matches("/storage/v1");
        let credentials = find_credentials(&settings.gcs, &Variables(environment))?;
        let transport = Transport::to(endpoint, &settings.gcs.proxy, settings)?;
        let tokens = credentials.into_tokens(transport.clone());
        let http = Renewing::new(Interpreter::new(transport, Errors, vec![]), tokens.clone());
        let http = HttpClient::new(Checksummed(http));
        let store = GoogleCloudStorageBuilder::new()
            .with_bucket_name(bucket)
            .with_base_url(endpoint)
            .with_credentials(Arc::new(Provider(tokens, |bearer| GcpCredential { bearer })))
            .with_retry(no_retries())
            .with_http_connector(Connector(http.clone()))
            .build()
            .map_err(|error| Error::invalid(error.to_string()))?;
        let retention_url =
            format!("{endpoint}/storage/v1/b/{bucket}?fields=versioning,softDeletePolicy");
        Ok(Self { store, http, bucket_url: format!("{endpoint}/{bucket}"), retention_url })
    }

    async fn ask(&self, url: &str) -> Result<HttpResponse, Failure> {
        let credential = self.store.credentials().get_credential().await?;
        let request = http::Request::get(url)
            .header(AUTHORIZATION, format!("Bearer {}", credential.bearer))
            .body(HttpRequestBody::empty())
            .map_err(|error| Error::invalid(error.to_string()))?;
        Ok(self.http.execute(request).await?)
    }
}

/// The setting, then Google's order for application default credentials.
fn find_credentials(settings: &GcsSettings, variables: &Variables<'_>) -> Result<Credentials> {
    if let Some(file) = &settings.credentials_file {
        return Credentials::from_file(file);
    }
    if !settings.is_machine_identity
        && let Some(file) = default_file(variables)?
    {
        return Credentials::from_file(&file);
    }
    let host = settings.endpoint.as_ref().and_then(Url::host_str);
    match variables.get("GCE_METADATA_HOST") {
        Some(host) => Credentials::from_metadata_server(&host),
        None if host.is_none_or(|host| host.ends_with(".googleapis.com")) => {
            Credentials::from_metadata_server(METADATA_HOST)
        }
        // A machine's identity means nothing to another store, unless its service is named.
        None if settings.is_machine_identity => Err(Error::invalid(
            "no credentials were found: `gcs.identity` asks for the machine's, but `gcs.endpoint` \
             is not Google's; set `gcs.credentials-file`",
        )),
        None => Err(Error::invalid(
            "no credentials were found: set `gcs.credentials-file`, or the environment variable \
             GOOGLE_APPLICATION_CREDENTIALS",
        )),
    }
}

fn default_file(variables: &Variables<'_>) -> Result<Option<PathBuf>> {
    let named = variables.first(&["GOOGLE_APPLICATION_CREDENTIALS"], path_of_secret)?;
    let gcloud = (variables.get("CLOUDSDK_CONFIG").map(PathBuf::from))
        .or_else(|| Some(PathBuf::from(variables.get("HOME")?).join(".config/gcloud")))
        .map(|folder| folder.join("application_default_credentials.json"));
    Ok(named.or_else(|| gcloud.filter(|file| file.exists())))
}

#[async_trait]
impl Service for Gcs {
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
        Ok(self.store.delete(path).await?)
    }

    fn lists_uploads(&self) -> bool {
        true
    }

    async fn list_uploads(&self, query: &str) -> Result<HttpResponse, Failure> {
        self.ask(&format!("{}?{query}", self.bucket_url)).await
    }

    /// Only the JSON API tells of soft delete.
    async fn retention(&self, _: &Path) -> Result<Vec<Retention>, Failure> {
        let reply = text(self.ask(&self.retention_url).await?.into_body()).await?;
        let bucket: Value = serde_json::from_str(&reply)
            .map_err(|_| Error::invalid("the bucket's description is not JSON"))?;
        let seconds = bucket["softDeletePolicy"]["retentionDurationSeconds"].as_str();
        let found = [
            (bucket["versioning"]["enabled"] == true).then_some(Retention::Versioning),
            seconds.is_some_and(|seconds| seconds != "0").then_some(Retention::SoftDelete),
        ];
        Ok(found.into_iter().flatten().collect())
    }

    fn bulk_delete_keys(&self) -> usize {
        1
    }
}

/// Has the store refuse a body that was damaged on its way, so that it is sent again.
#[derive(Debug)]
struct Checksummed(Renewing);

#[async_trait]
impl HttpService for Checksummed {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if request.method() == Method::PUT {
            let hash = checksum::crc32c_header("crc32c=", request.body().clone()).await?;
            request.headers_mut().insert("x-goog-hash", hash);
        }
        self.0.call(request).await
    }
}

#[derive(Debug)]
struct Errors;

impl Dialect for Errors {
    /// The XML API took most of its codes from S3.
    fn cause(&self, refusal: &Refusal<'_>) -> Cause {
        match (refusal.status, refusal.code) {
            (401, _) => Cause::Expired,
            (_, "CrcMismatch") => Cause::Broken,
            _ => super::s3::Errors.cause(refusal),
        }
    }

    fn advice(&self, refusal: &Refusal<'_>) -> Option<String> {
        (refusal.code == "AccessDenied").then(|| {
            "the account needs the role Storage Object User, and a virtual machine the access \
             scope devstorage.read_write"
                .into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only finds the source of credentials. Nothing is sent.
    #[test]
    fn only_google_falls_back_on_the_metadata_server() {
        let find = |endpoint: &str| {
            let settings =
                GcsSettings { endpoint: endpoint.parse().ok(), ..GcsSettings::default() };
            find_credentials(&settings, &Variables(&|_| None)).map(drop)
        };
        assert!(find("").is_ok() && find("https://storage-psc.p.googleapis.com").is_ok());
        let refused = find("http://127.0.0.1:1").unwrap_err();
        assert!(refused.to_string().contains("`gcs.credentials-file`"));
    }
}
