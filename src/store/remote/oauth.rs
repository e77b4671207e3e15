//! Bearer tokens, as Azure and Google issue them: asking for one, and replacing one that has died.

use std::fmt::Debug;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use object_store::CredentialProvider;
use object_store::client::{HttpError, HttpRequest, HttpResponse, HttpService};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::expiring::{Cache, Issued};
use super::failure::{Cause, Failure};
use super::replies::{self, Interpreter};
use super::transport::Transport;
use crate::error::{Error, ErrorKind};
use crate::settings::Secret;

/// Far over any token or file of credentials.
const LONGEST_FILE: u64 = 1 << 20;

pub(super) type Tokens = Cache<Secret>;

/// One request to a token service. Not `Debug`, since it holds secrets.
pub(super) struct Call {
    method: Method,
    url: Url,
    headers: Vec<(String, String)>,
    body: String,
    secrets: Vec<String>,
    passing_statuses: &'static [u16],
}

impl Call {
    pub(super) fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: vec![],
            body: String::new(),
            secrets: vec![],
            passing_statuses: &[],
        }
    }

    pub(super) fn post(url: Url, content_type: &str, body: String) -> Self {
        Self { method: Method::POST, body, ..Self::get(url) }
            .header(CONTENT_TYPE.as_str(), content_type)
    }

    pub(super) fn form(url: Url, fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self::post(url, "application/x-www-form-urlencoded", body)
    }

    pub(super) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Keeps this text out of errors, should the service echo it.
    pub(super) fn hiding(mut self, secret: &str) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// Has these statuses retried too.
    pub(super) fn outlasting(self, passing_statuses: &'static [u16]) -> Self {
        Self { passing_statuses, ..self }
    }

    /// The body of a successful reply.
    pub(super) async fn text(self, transport: &Transport) -> Result<String, Failure> {
        let mut request = http::Request::builder().method(self.method).uri(self.url.as_str());
        for (name, value) in &self.headers {
            request = request.header(name, HeaderValue::from_str(value).map_err(malformed)?);
        }
        let reply = transport.send(request.body(self.body.into()).map_err(malformed)?).await?;
        let status = reply.status();
        let body = replies::text(reply.into_body()).await?;
        if status.is_success() {
            return Ok(body);
        }
        let said = complaint(&body).or(status.canonical_reason().map(Into::into));
        let said = replies::quotable(said.unwrap_or_default(), self.secrets.iter().map(|s| &**s));
        let cause = match status.as_u16() {
            429 => Cause::Throttled,
            408 | 500..=599 => Cause::Broken,
            status if self.passing_statuses.contains(&status) => Cause::Broken,
            _ => Cause::Final(ErrorKind::AccessDenied),
        };
        let server = self.url.host_str().unwrap_or_default();
        Err(Failure::new(cause, format!("{server} answered {} {said}", status.as_u16())))
    }

    pub(super) async fn token(self, transport: &Transport) -> Result<Issued<Secret>, Failure> {
        let reply = self.text(transport).await?;
        token_in(&reply).ok_or_else(|| Failure::new(Cause::Broken, "the reply holds no token"))
    }
}

fn malformed(_: impl std::error::Error) -> Error {
    Error::invalid("an address or a header of the request for a token is malformed")
}

/// The words of an error, as OAuth or Google's APIs lay it out.
fn complaint(body: &str) -> Option<String> {
    let reply: Value = serde_json::from_str(body).ok()?;
    let places = ["/error", "/error_description", "/error/message", "/message"];
    let words: Vec<_> = places.iter().filter_map(|place| reply.pointer(place)?.as_str()).collect();
    (!words.is_empty()).then(|| words.join(": "))
}

fn token_in(reply: &str) -> Option<Issued<Secret>> {
    let reply: Value = serde_json::from_str(reply).ok()?;
    let token = reply["access_token"].as_str().or(reply["accessToken"].as_str())?;
    let token = Secret::parse(token).ok().filter(|_| !token.is_empty())?;
    // Azure's managed identities give numbers as strings.
    let number = |name: &str| reply[name].as_u64().or_else(|| reply[name].as_str()?.parse().ok());
    let end = number("expires_on").or_else(|| {
        let end = chrono::DateTime::parse_from_rfc3339(reply["expireTime"].as_str()?).ok()?;
        end.timestamp().try_into().ok()
    });
    let life = end.map(|end| end.saturating_sub(unix_time())).or(number("expires_in"));
    Some((token, Some(Duration::from_secs(life.unwrap_or(0)))))
}

pub(super) fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

/// A file of credentials, without what an editor may have left around it.
pub(super) fn read_file(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LONGEST_FILE).read_to_end(&mut bytes))
        .map_err(|error| Error::denied(format!("cannot read {}: {error}", path.display())))?;
    Ok(crate::text::decode(&bytes).trim().to_owned())
}

/// Reads the file afresh, since its owner replaces the token in it from time to time.
pub(super) async fn read_token_file(path: &Path) -> Result<String, Error> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || read_file(&path)).await?
}

/// Gives `object_store` the current token, in the type that one of its stores wants.
#[derive(Debug)]
pub(super) struct Provider<C>(pub Tokens, pub fn(String) -> C);

#[async_trait]
impl<C: Debug + Send + Sync> CredentialProvider for Provider<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        Ok(Arc::new(self.1(self.0.get().await?.reveal().to_owned())))
    }
}

/// Watches the store's replies, so that a token which dies early is replaced and the request retried.
#[derive(Clone, Debug)]
pub(super) struct Renewing {
    http: Interpreter,
    tokens: Tokens,
    /// Stores answer alike to a dead token and a wrong one. If none has worked yet, it is wrong.
    has_worked: Arc<AtomicBool>,
}

impl Renewing {
    pub(super) fn new(http: Interpreter, tokens: Tokens) -> Self {
        Self { http, tokens, has_worked: Arc::default() }
    }
}

#[async_trait]
impl HttpService for Renewing {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sent = replies::bearer_token(request.headers()).unwrap_or_default().to_owned();
        let mut outcome = self.http.exchange(request).await;
        match &mut outcome {
            Ok(_) => self.has_worked.store(true, Ordering::Relaxed),
            Err(failure) => {
                if failure.cause == Cause::Expired && self.has_worked.load(Ordering::Relaxed) {
                    self.tokens.expire_if(|token| token.reveal() == sent);
                    failure.cause = Cause::Broken;
                }
            }
        }
        Ok(outcome?)
    }
}
