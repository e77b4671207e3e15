//! Azure Blob Storage, and Data Lake Storage through the same service.

mod access;
mod digest;
mod identity;

use std::sync::Arc;

use async_trait::async_trait;
use http::header::CONTENT_LENGTH;
use object_store::azure::{
    AzureAccessKey, AzureAuthorizer, AzureCredential, AzureCredentialProvider, MicrosoftAzure,
    MicrosoftAzureBuilder,
};
use object_store::client::{HttpClient, HttpRequestBody, HttpResponse};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, StaticCredentialProvider};
use url::Url;

use super::bearer::{Provider, Renewing};
use super::failure::{Cause, Failure};
use super::replies::{Dialect, Interpreter, Refusal};
use super::service::{Connector, Service, no_retries};
use super::transport::Transport;
use super::variables::{Environment, Variables};
use crate::base::error::{Error, ErrorKind, Result};
use crate::settings::{AzureContainer, AzureSecret, Settings};
use crate::store::Retention;
use access::{Access, Credentials};
use digest::WithDigest;

pub(in crate::store) struct Azure {
    store: MicrosoftAzure,
    http: HttpClient,
    account: String,
    container_url: Url,
}

impl Azure {
    /// Sends nothing, not even for credentials.
    pub(in crate::store) fn connect(
        container: &AzureContainer,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let Access { account, endpoint, credentials } =
            Access::resolve(container, &settings.azure, &Variables(environment))?;
        let transport = Transport::to(&endpoint, &settings.azure.proxy, settings)?;
        let (credentials, http) = sign_in(credentials, transport)?;
        let http = WithDigest { http, credentials: credentials.clone(), account: account.clone() };
        let http = HttpClient::new(http);
        let store = MicrosoftAzureBuilder::new()
            .with_account(&account)
            .with_container_name(&container.name)
            .with_endpoint(endpoint.to_string())
            .with_credentials(credentials)
            .with_retry(no_retries())
            .with_http_connector(Connector(http.clone()))
            .build()
            .map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self { store, http, account, container_url: below(endpoint, [&container.name]) })
    }

    /// `object_store` sends even one delete as a batch, which not every account or token allows.
    async fn delete_blob(&self, path: &Path) -> Result<HttpResponse, Failure> {
        let url = below(self.container_url.clone(), path.parts());
        let request = http::Request::delete(url.as_str()).header(CONTENT_LENGTH, 0);
        let mut request = (request.body(HttpRequestBody::empty()))
            .map_err(|error| Error::invalid(error.to_string()))?;
        let credential = self.store.credentials().get_credential().await?;
        AzureAuthorizer::new(&credential, &self.account).try_authorize(&mut request)?;
        Ok(self.http.execute(request).await?)
    }
}

fn sign_in(
    credentials: Credentials,
    transport: Arc<Transport>,
) -> Result<(AzureCredentialProvider, HttpClient)> {
    let (credential, secrets) = match credentials {
        Credentials::Identity(identity) => {
            let tokens = identity.into_tokens(transport.clone());
            let http = Renewing::new(Interpreter::new(transport, Errors, vec![]), tokens.clone());
            let provider = Provider(tokens, AzureCredential::BearerToken);
            return Ok((Arc::new(provider), HttpClient::new(http)));
        }
        Credentials::Secret(AzureSecret::Key(key)) => {
            let decoded = AzureAccessKey::try_new(key.reveal());
            let decoded =
                decoded.map_err(|_| Error::invalid("the account key is not in base64"))?;
            (AzureCredential::AccessKey(decoded), vec![key])
        }
        Credentials::Secret(AzureSecret::Sas(pairs)) => {
            let query = pairs.iter().map(|(name, value)| (name.clone(), value.reveal().to_owned()));
            let signature = pairs.iter().filter(|pair| pair.0 == "sig").map(|pair| pair.1.clone());
            (AzureCredential::SASToken(query.collect()), signature.collect())
        }
    };
    let http = HttpClient::new(Interpreter::new(transport, Errors, secrets));
    Ok((Arc::new(StaticCredentialProvider::new(credential)), http))
}

fn below(mut url: Url, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.extend(segments);
    }
    url
}

#[async_trait]
impl Service for Azure {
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
        self.delete_blob(path).await.map(drop)
    }

    /// The replies to a write and a delete tell, so this needs no right to the account's settings.
    async fn retention(&self, probe: &Path) -> Result<Vec<Retention>, Failure> {
        let version = self.store.put(probe, "probe".into()).await?.version;
        let deleted = self.delete_blob(probe).await?;
        let is_permanent = deleted.headers().get("x-ms-delete-type-permanent");
        Ok(match version {
            // A delete is then never permanent, so it says nothing of soft delete.
            Some(_) => vec![Retention::Versioning],
            None if is_permanent.is_some_and(|said| said == "false") => vec![Retention::SoftDelete],
            None => Vec::new(),
        })
    }

    /// Deleting a blob discards its staged blocks, which would otherwise be billed for a week.
    async fn abort_upload(&self, path: &Path, _: &String) -> Result<(), Failure> {
        self.delete_one(path).await
    }

    fn bulk_delete_keys(&self) -> usize {
        256
    }

    fn reads_suffixes(&self) -> bool {
        false
    }

    fn keeps_late_parts(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Errors;

impl Dialect for Errors {
    fn cause(&self, refusal: &Refusal<'_>) -> Cause {
        match (refusal.status, refusal.code) {
            // A bare 404 could be from a proxy or a wrong endpoint, and proves nothing.
            (_, "BlobNotFound") => Cause::NoObject,
            // The blocks are no longer staged, perhaps because an earlier attempt committed them.
            (_, "InvalidBlockList") => Cause::NoUpload,
            (_, "Md5Mismatch") => Cause::Broken,
            // Azurite's words for the same.
            (_, "InvalidOperation") if refusal.body.contains("contentMD5") => Cause::Broken,
            (416, _) => Cause::NoRange,
            // An account that is over its limits gives the second too, with status 500.
            (429, _) | (_, "ServerBusy" | "OperationTimedOut") => Cause::Throttled,
            (401, _) => Cause::Expired,
            (403, _) if refusal.body.contains("token is expired") => Cause::Expired,
            (403, _) | (_, "InvalidAuthenticationInfo") => Cause::Final(ErrorKind::AccessDenied),
            (413, _) | (_, "BlockCountExceedsLimit") => Cause::Final(ErrorKind::LimitExceeded),
            (501, _) => Cause::Final(ErrorKind::InvalidArgument),
            (408 | 499..=599, _) => Cause::Broken,
            _ => Cause::Final(ErrorKind::InvalidArgument),
        }
    }

    fn advice(&self, refusal: &Refusal<'_>) -> Option<String> {
        (refusal.code == "AuthorizationPermissionMismatch").then(|| {
            "an identity needs the role Storage Blob Data Contributor, and a SAS token the \
             permissions rwdl"
                .into()
        })
    }
}
