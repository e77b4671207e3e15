//! One attempt to sign in. `reqsign` speaks the clouds' protocols, and this is all that it can reach.
//!
//! It gets no environment, so it cannot choose another identity, and its requests go through the
//! root's transport. It never sees the text of a refusal, which may echo a secret.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, FileRead, HttpSend, ProvideCredential};
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::failure::{Cause, Failure};
use super::replies::{self, quotable};
use super::transport::Transport;
use super::xml::Xml;
use crate::base::error::{Error, ErrorKind};

/// Far over any token or file of credentials.
const LONGEST_FILE: u64 = 1 << 20;
/// Errors of Amazon's that come with status 400 but pass.
const PASSING_CODES: [&str; 5] = [
    "Throttling",
    "ThrottlingException",
    "RequestLimitExceeded",
    "IDPCommunicationError",
    "slow_down",
];
const PUBLIC_HEADERS: [&str; 4] = ["accept", "content-type", "metadata", "metadata-flavor"];
const SECRET_FIELD_ENDINGS: [&str; 4] = ["secret", "token", "assertion", "externalid"];

type Reroute = dyn Fn(&str) -> Option<String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Attempt {
    transport: Arc<Transport>,
    reroute: Arc<Reroute>,
    passing_statuses: &'static [u16],
    /// How the last request or file went, since `reqsign` drops the causes of its errors.
    last: Arc<Mutex<Option<Result<(), Failure>>>>,
}

impl Attempt {
    pub(super) fn new(transport: &Arc<Transport>) -> Self {
        let (transport, reroute) = (transport.clone(), Arc::new(|_: &str| None));
        Self { transport, reroute, passing_statuses: &[], last: Arc::default() }
    }

    /// Replaces addresses for which `reqsign` has no option.
    pub(super) fn rerouting(
        self,
        reroute: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { reroute: Arc::new(reroute), ..self }
    }

    /// Has these statuses retried too.
    pub(super) fn outlasting(self, passing_statuses: &'static [u16]) -> Self {
        Self { passing_statuses, ..self }
    }

    pub(super) fn context(&self) -> Context {
        Context::new().with_http_send(self.clone()).with_file_read(self.clone())
    }

    pub(super) async fn ask<P: ProvideCredential>(
        &self,
        provider: &P,
    ) -> Result<P::Credential, Failure> {
        self.explain(provider.provide_credential(&self.context()).await)
    }

    /// Turns what a provider gave in this attempt's context into credentials, or the real cause.
    pub(super) fn explain<C>(&self, given: reqsign_core::Result<Option<C>>) -> Result<C, Failure> {
        Err(match (given, self.last.lock().take()) {
            (Ok(Some(credential)), _) => return Ok(credential),
            (_, Some(Err(failure))) => failure,
            (Ok(None), _) => denied("it gave no credentials"),
            // A reply that makes no sense may be a proxy's.
            (Err(error), Some(Ok(()))) if error.kind() == reqsign_core::ErrorKind::Unexpected => {
                Failure::new(Cause::Broken, quotable(error.to_string(), []))
            }
            (Err(error), _) => denied(quotable(error.to_string(), [])),
        })
    }

    /// Keeps the failure for `explain`, unless it follows from one that may pass.
    pub(super) fn fail(&self, failure: Failure) -> reqsign_core::Error {
        let mut last = self.last.lock();
        if !matches!(&*last, Some(Err(first)) if first.is_passing()) {
            *last = Some(Err(failure));
        }
        reqsign_core::Error::unexpected("the attempt failed")
    }

    /// The reply's status, and its text or what it says against the request.
    pub(super) async fn send(
        &self,
        request: Request<Bytes>,
        more_secrets: &[&str],
    ) -> Result<Response<Result<String, Failure>>, Failure> {
        let (mut request, secrets) = (request.clone(), secrets_in(&request));
        if let Some(url) = (self.reroute)(&request.uri().to_string()) {
            let malformed = |_| Error::invalid("the address of the token service is malformed");
            *request.uri_mut() = url.parse().map_err(malformed)?;
        }
        let server = request.uri().host().unwrap_or_default().to_owned();
        let (head, body) = self.transport.send(request.map(Into::into)).await?.into_parts();
        let text = replies::text(body).await?;
        if head.status.is_success() {
            return Ok(Response::from_parts(head, Ok(text.trim().to_owned())));
        }
        let (status, mut words) = (head.status.as_u16(), complaint(&text));
        let cause = match status {
            408 | 429 | 500.. => Cause::Broken,
            _ if self.passing_statuses.contains(&status) => Cause::Broken,
            _ if words.first().is_some_and(|code| PASSING_CODES.contains(&&**code)) => {
                Cause::Broken
            }
            _ => Cause::Final(ErrorKind::AccessDenied),
        };
        if words.is_empty() {
            words.extend(head.status.canonical_reason().map(Into::into));
        }
        let secrets = secrets.iter().map(String::as_str).chain(more_secrets.iter().copied());
        let message = format!("{server} answered {status} {}", quotable(words.join(": "), secrets));
        Ok(Response::from_parts(head, Err(Failure::new(cause, message))))
    }
}

impl HttpSend for Attempt {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        let reply = self.send(request, &[]).await.map_err(|failure| self.fail(failure))?;
        Ok(reply.map(|text| match text {
            Ok(text) => {
                *self.last.lock() = Some(Ok(()));
                text.into()
            }
            Err(refusal) => {
                self.fail(refusal);
                Bytes::new()
            }
        }))
    }
}

impl FileRead for Attempt {
    /// Reads a token afresh, since its owner replaces it from time to time.
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let file = PathBuf::from(path);
        let reason = match tokio::task::spawn_blocking(move || read_file(&file)).await {
            Ok(Ok(token)) if !token.is_empty() => return Ok(token.into()),
            Ok(Ok(_)) => "it is empty".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(error) => return Err(self.fail(Error::from(error).into())),
        };
        Err(self.fail(denied(format!("cannot use the token file {path}: {reason}"))))
    }
}

impl fmt::Debug for Attempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<attempt>")
    }
}

/// A file of credentials, without what an editor may have left around it.
pub(super) fn read_file(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LONGEST_FILE).read_to_end(&mut bytes)?;
    Ok(crate::base::text::decode(&bytes).trim().to_owned())
}

pub(super) fn denied(message: impl Into<String>) -> Failure {
    Failure::new(Cause::Final(ErrorKind::AccessDenied), message)
}

pub(super) fn life_until(end: Timestamp) -> Duration {
    end.as_system_time().duration_since(SystemTime::now()).unwrap_or_default()
}

/// What must stay out of errors, should the service echo it.
fn secrets_in(request: &Request<Bytes>) -> Vec<String> {
    let fields: Map<_, _> = serde_json::from_slice(request.body()).unwrap_or_else(|_| {
        let form = form_urlencoded::parse(request.body());
        form.map(|(name, value)| (name.into_owned(), value.into())).collect()
    });
    let is_secret =
        |name: &str| SECRET_FIELD_ENDINGS.iter().any(|end| name.to_lowercase().ends_with(end));
    let fields =
        fields.iter().filter(|field| is_secret(field.0)).flat_map(|field| field.1.as_str());
    let headers =
        request.headers().iter().filter(|(name, _)| !PUBLIC_HEADERS.contains(&name.as_str()));
    let headers = headers.flat_map(|(_, value)| value.to_str());
    fields.chain(headers).map(|secret| secret.trim_start_matches("Bearer ").to_owned()).collect()
}

/// The code and the words of an error, as OAuth, Google or Amazon lays it out.
fn complaint(body: &str) -> Vec<String> {
    if let Ok(reply) = serde_json::from_str::<Value>(body) {
        let places = ["/error", "/error_description", "/error/message", "/message"];
        return places.iter().filter_map(|at| Some(reply.pointer(at)?.as_str()?.into())).collect();
    }
    let reply = Xml::parse(body);
    let code = reply.text("Code");
    // This one goes on to quote the signed request.
    let message = reply.text("Message").filter(|_| code != Some("SignatureDoesNotMatch"));
    code.into_iter().chain(message).map(Into::into).collect()
}
