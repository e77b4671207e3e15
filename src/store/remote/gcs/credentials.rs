//! Google's kinds of credentials, as their JSON files give them, and the tokens that they earn.

use std::path::Path;
use std::sync::Arc;

use reqsign_core::ProvideCredentialDyn;
use reqsign_google::{
    AuthorizedUserCredentialProvider, Credential, OAuth2Credentials,
    ServiceAccountImpersonationCredentialProvider, ServiceAccountImpersonationGrant,
    StaticCredentialProvider, VmMetadataCredentialProvider,
};
use serde_json::Value;
use url::Url;

use super::service_account::{ServiceAccount, rsa_key};
use crate::base::error::{Error, Result};
use crate::settings::Secret;
use crate::store::remote::attempt::{Attempt, read_file};
use crate::store::remote::bearer::{self, Tokens};
use crate::store::remote::expiring::Issued;
use crate::store::remote::failure::Failure;
use crate::store::remote::transport::Transport;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
/// Needed to exchange a token, or to act as another account.
const WIDE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const IMPERSONATION: &str = "service_account_impersonation_url";
/// `reqsign` makes an address from an account's name. The file's own address takes its place.
const STAND_IN: &str = "stand-in@stand-in.gserviceaccount.com";

type Provider = Arc<dyn ProvideCredentialDyn<Credential = Credential>>;

/// Not `Debug`, since it holds secrets.
pub(super) struct Credentials {
    name: &'static str,
    provider: Provider,
    /// Where the source's token is traded for a service account's.
    impersonation: Option<String>,
}

impl Credentials {
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        let text = read_file(path)
            .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
        // The parser's own words could quote a secret.
        let file = serde_json::from_str(&text).map_err(|_| "it is not JSON".to_owned());
        file.and_then(|file| Self::parse(&file)).map_err(|reason| {
            Error::invalid(format!("cannot use the credentials in {}: {reason}", path.display()))
        })
    }

    pub(super) fn from_metadata_server(host: &str) -> Result<Self> {
        Url::parse(&format!("http://{host}"))
            .map_err(|_| Error::invalid("GCE_METADATA_HOST is not a host"))?;
        Ok(Self {
            name: "this machine (used since `gcs.credentials-file` is not set)",
            provider: Arc::new(VmMetadataCredentialProvider::new().with_endpoint(host)),
            impersonation: None,
        })
    }

    fn parse(file: &Value) -> Result<Self, String> {
        let is_wrapper = file["type"] == "impersonated_service_account";
        if !is_wrapper && !file[IMPERSONATION].is_string() {
            let (name, provider) = source(file, STORAGE_SCOPE)?;
            return Ok(Self { name, provider, impersonation: None });
        }
        let (name, own) =
            source(if is_wrapper { &file["source_credentials"] } else { file }, WIDE_SCOPE)?;
        let delegates = file["delegates"].as_array().into_iter().flatten();
        let delegates = delegates.filter_map(|name| name.as_str()?.rsplit('/').next());
        let grant = ServiceAccountImpersonationGrant::new(STAND_IN, [STORAGE_SCOPE])
            .with_delegates(delegates);
        let provider = Arc::new(ServiceAccountImpersonationCredentialProvider::new(own, grant));
        Ok(Self { name, provider, impersonation: Some(address(file, IMPERSONATION, None)?) })
    }

    pub(super) fn into_tokens(self, transport: Arc<Transport>) -> Tokens {
        let source = Arc::new((self, transport));
        Tokens::new(move || {
            let source = source.clone();
            async move {
                let (credentials, transport) = &*source;
                credentials.fetch(transport).await.map_err(|Failure { cause, message, .. }| {
                    let name = credentials.name;
                    Failure::new(cause, format!("cannot get a Google token for {name}: {message}"))
                })
            }
        })
    }

    async fn fetch(&self, transport: &Arc<Transport>) -> Result<Issued<Secret>, Failure> {
        let target = self.impersonation.clone();
        let attempt = Attempt::new(transport)
            .rerouting(move |url| target.clone().filter(|_| url.ends_with(":generateAccessToken")));
        let given = self.provider.as_ref().provide_credential_dyn(&attempt.context()).await;
        let token = attempt.explain(given)?.token;
        bearer::issued(token.map(|token| (token.access_token, token.expires_at)))
    }
}

/// Its name in errors, and its provider. A wrong file is refused here, before the first request.
fn source(file: &Value, scope: &'static str) -> Result<(&'static str, Provider), String> {
    match text(file, "type")?.as_str() {
        "service_account" => {
            let account = ServiceAccount {
                url: address(file, "token_uri", Some(TOKEN_URL))?,
                email: text(file, "client_email")?,
                key_id: text(file, "private_key_id").ok(),
                key: rsa_key(&text(file, "private_key")?)
                    .ok_or("its `private_key` is not an RSA key of 2,048 bits or more in PEM")?,
                scope,
            };
            Ok(("the service account", Arc::new(account)))
        }
        "authorized_user" => {
            let user = AuthorizedUserCredentialProvider::new(OAuth2Credentials {
                client_id: text(file, "client_id")?,
                client_secret: text(file, "client_secret")?,
                refresh_token: text(file, "refresh_token")?,
            });
            let user = user.with_token_uri(address(file, "token_uri", Some(TOKEN_URL))?);
            Ok(("the user", Arc::new(user.map_err(|error| error.to_string())?)))
        }
        "external_account" => Ok(("the federated identity", Arc::new(federated(file)?))),
        _ => Err("its `type` is not service_account, authorized_user, external_account or \
                  impersonated_service_account"
            .into()),
    }
}

fn federated(file: &Value) -> Result<StaticCredentialProvider, String> {
    let subject = &file["credential_source"];
    let has_place = subject["file"].is_string() || address(subject, "url", None).is_ok();
    if !has_place || !subject["environment_id"].is_null() {
        return Err("its `credential_source` is not a file or a URL; AWS, programs and \
                    certificates are not supported as sources"
            .into());
    }
    if subject["format"]["type"] == "json" {
        text(&subject["format"], "subject_token_field_name")?;
    }
    let without_impersonation = serde_json::json!({
        "type": "external_account",
        "token_url": address(file, "token_url", None)?,
        "audience": text(file, "audience")?,
        "subject_token_type": text(file, "subject_token_type")?,
        "credential_source": subject,
    });
    Ok(StaticCredentialProvider::new(without_impersonation.to_string()).with_scope(WIDE_SCOPE))
}

fn text(object: &Value, name: &str) -> Result<String, String> {
    object[name].as_str().map(Into::into).ok_or_else(|| format!("it has no `{name}`"))
}

fn address(object: &Value, name: &str, default: Option<&str>) -> Result<String, String> {
    let url = text(object, name).or_else(|missing| default.map(Into::into).ok_or(missing))?;
    let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Into::into).ok_or_else(|| format!("its `{name}` is not a web address"))
}
