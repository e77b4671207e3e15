//! Google's kinds of credentials, as their JSON files give them, and the tokens that they earn.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use url::Url;

use crate::error::{Error, Result};
use crate::settings::Secret;
use crate::store::remote::expiring::Issued;
use crate::store::remote::failure::Failure;
use crate::store::remote::oauth::{self, Call, Tokens};
use crate::store::remote::transport::Transport;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
/// Needed to exchange a token, or to act as another account.
const WIDE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// Not `Debug`, since it holds secrets.
pub(super) struct Credentials {
    source: Source,
    /// Where the source's token is traded for a service account's.
    impersonation: Option<(Url, Value)>,
}

enum Source {
    ServiceAccount { url: Url, email: String, key_id: Value, key: Box<RsaKeyPair> },
    User { url: Url, client_id: String, client_secret: String, refresh_token: String },
    Federated { url: Url, audience: String, token_type: String, subject: Subject },
    Metadata(Url),
}

/// Where workload identity federation finds the token of another issuer.
struct Subject {
    place: Place,
    /// Set if the token is one field of a JSON object.
    field: Option<String>,
}

enum Place {
    File(PathBuf),
    Url { url: Url, headers: Vec<(String, String)> },
}

impl Credentials {
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        let text = oauth::read_file(path).map_err(|error| Error::invalid(error.to_string()))?;
        // The parser's own words could quote a secret.
        let file = serde_json::from_str(&text).map_err(|_| "it is not JSON".to_owned());
        file.and_then(|file| Self::parse(&file)).map_err(|reason| {
            Error::invalid(format!("cannot use the credentials in {}: {reason}", path.display()))
        })
    }

    pub(super) fn from_metadata_server(host: &str) -> Result<Self> {
        let url =
            format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        let url =
            Url::parse(&url).map_err(|_| Error::invalid("GCE_METADATA_HOST is not a host"))?;
        Ok(Self { source: Source::Metadata(url), impersonation: None })
    }

    fn parse(file: &Value) -> Result<Self, String> {
        let is_wrapper = file["type"] == "impersonated_service_account";
        let source = Source::parse(if is_wrapper { &file["source_credentials"] } else { file })?;
        let target = "service_account_impersonation_url";
        let mut impersonation = None;
        if is_wrapper || file[target].is_string() {
            let delegates = file["delegates"].as_array().cloned().unwrap_or_default();
            let request = json!({ "scope": [STORAGE_SCOPE], "delegates": delegates });
            impersonation = Some((address(file, target, None)?, request));
        }
        Ok(Self { source, impersonation })
    }

    pub(super) fn into_tokens(self, transport: Arc<Transport>) -> Tokens {
        let source = Arc::new((self, transport));
        Tokens::new(move || {
            let source = source.clone();
            async move {
                let (credentials, transport) = &*source;
                credentials.fetch(transport).await.map_err(|Failure { cause, message, .. }| {
                    let name = credentials.source.name();
                    Failure::new(cause, format!("cannot get a Google token for {name}: {message}"))
                })
            }
        })
    }

    async fn fetch(&self, transport: &Transport) -> Result<Issued<Secret>, Failure> {
        let scope = if self.impersonation.is_some() { WIDE_SCOPE } else { STORAGE_SCOPE };
        let issued = self.source.call(scope, transport).await?.token(transport).await?;
        let Some((url, request)) = &self.impersonation else { return Ok(issued) };
        let call = Call::post(url.clone(), "application/json", request.to_string());
        let own = issued.0.reveal();
        call.header("authorization", &format!("Bearer {own}")).hiding(own).token(transport).await
    }
}

fn text(object: &Value, name: &str) -> Result<String, String> {
    object[name].as_str().map(Into::into).ok_or_else(|| format!("it has no `{name}`"))
}

fn address(object: &Value, name: &str, default: Option<&str>) -> Result<Url, String> {
    let url = text(object, name).or_else(|missing| default.map(Into::into).ok_or(missing))?;
    let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("its `{name}` is not a web address"))
}

impl Source {
    fn parse(file: &Value) -> Result<Self, String> {
        Ok(match text(file, "type")?.as_str() {
            "service_account" => Self::ServiceAccount {
                url: address(file, "token_uri", Some(TOKEN_URL))?,
                email: text(file, "client_email")?,
                key_id: file["private_key_id"].clone(),
                key: rsa_key(&text(file, "private_key")?)
                    .ok_or("its `private_key` is not an RSA key of 2,048 bits or more in PEM")?,
            },
            "authorized_user" => Self::User {
                url: address(file, "token_uri", Some(TOKEN_URL))?,
                client_id: text(file, "client_id")?,
                client_secret: text(file, "client_secret")?,
                refresh_token: text(file, "refresh_token")?,
            },
            "external_account" => Self::Federated {
                url: address(file, "token_url", None)?,
                audience: text(file, "audience")?,
                token_type: text(file, "subject_token_type")?,
                subject: Subject::parse(&file["credential_source"])?,
            },
            _ => {
                return Err(
                    "its `type` is not service_account, authorized_user, external_account \
                            or impersonated_service_account"
                        .into(),
                );
            }
        })
    }

    fn name(&self) -> &'static str {
        match self {
            Self::ServiceAccount { .. } => "the service account",
            Self::User { .. } => "the user",
            Self::Federated { .. } => "the federated identity",
            Self::Metadata(_) => "this machine (used since `gcs.credentials-file` is not set)",
        }
    }

    async fn call(&self, scope: &str, transport: &Transport) -> Result<Call, Failure> {
        Ok(match self {
            Self::ServiceAccount { url, email, key_id, key } => {
                let now = oauth::unix_time();
                let claims = json!({
                    "iss": email, "scope": scope, "aud": url.as_str(), "iat": now, "exp": now + 3600,
                });
                let assertion = signed(key, key_id, &claims)?;
                let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
                Call::form(url.clone(), &[grant, ("assertion", &assertion)]).hiding(&assertion)
            }
            Self::User { url, client_id, client_secret, refresh_token } => {
                let fields = [
                    ("grant_type", "refresh_token"),
                    ("client_id", client_id),
                    ("client_secret", client_secret),
                    ("refresh_token", refresh_token),
                ];
                Call::form(url.clone(), &fields).hiding(client_secret).hiding(refresh_token)
            }
            Self::Federated { url, audience, token_type, subject } => {
                let token = subject.token(transport).await?;
                let fields = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                    ("scope", WIDE_SCOPE),
                    ("audience", audience),
                    ("subject_token_type", token_type),
                    ("subject_token", &token),
                ];
                Call::form(url.clone(), &fields).hiding(&token)
            }
            Self::Metadata(url) => Call::get(url.clone()).header("metadata-flavor", "Google"),
        })
    }
}

fn rsa_key(pem: &str) -> Option<Box<RsaKeyPair>> {
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        key => RsaKeyPair::from_pkcs8(key.secret_der()),
    };
    key.ok().map(Box::new)
}

/// A JSON web token.
fn signed(key: &RsaKeyPair, key_id: &Value, claims: &Value) -> Result<String> {
    let mut header = json!({ "alg": "RS256", "typ": "JWT" });
    if key_id.is_string() {
        header["kid"] = key_id.clone();
    }
    let message = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| Error::internal("cannot sign with the service account's key"))?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

impl Subject {
    fn parse(source: &Value) -> Result<Self, String> {
        let place = if let Some(file) = source["file"].as_str() {
            Place::File(file.into())
        } else if source["url"].is_string() && source["environment_id"].is_null() {
            let headers = source["headers"].as_object().into_iter().flatten();
            let headers =
                headers.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
            Place::Url { url: address(source, "url", None)?, headers: headers.collect() }
        } else {
            return Err("its `credential_source` is not a file or a URL; AWS, programs and \
                        certificates are not supported as sources"
                .into());
        };
        let format = &source["format"];
        let field = (format["type"] == "json").then(|| text(format, "subject_token_field_name"));
        Ok(Self { place, field: field.transpose()? })
    }

    async fn token(&self, transport: &Transport) -> Result<String, Failure> {
        let content = match &self.place {
            Place::File(path) => oauth::read_token_file(path).await?,
            Place::Url { url, headers } => {
                let add = |call: Call, (name, value): &(String, String)| {
                    call.header(name, value).hiding(value)
                };
                headers.iter().fold(Call::get(url.clone()), add).text(transport).await?
            }
        };
        let Some(field) = &self.field else { return Ok(content.trim().to_owned()) };
        let object = serde_json::from_str(&content).unwrap_or_default();
        text(&object, field)
            .map_err(|reason| Error::denied(format!("the subject token is wrong: {reason}")).into())
    }
}
