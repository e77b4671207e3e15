//! Reads a store's replies before `object_store` does, and turns each refusal into a [`Failure`].

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, RANGE};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use object_store::client::{HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService};

use super::failure::{Cause, Failure};
use super::transport::Transport;
use super::xml::Xml;
use crate::settings::Secret;

/// Well over the longest reply that is read as text: a bulk delete of 1,000 long keys.
const LONGEST_TEXT: usize = 8 << 20;

/// What one kind of store means by its errors.
pub(super) trait Dialect: fmt::Debug + Send + Sync {
    fn cause(&self, refusal: &Refusal<'_>) -> Cause;

    /// The bucket's region, if the request was refused for going to another.
    fn region(&self, _refusal: &Refusal<'_>) -> Option<String> {
        None
    }

    /// What the user can do about it.
    fn advice(&self, _refusal: &Refusal<'_>) -> Option<String> {
        None
    }
}

/// A reply that reports an error, whatever its status.
pub(super) struct Refusal<'a> {
    pub status: u16,
    /// Empty if the reply is not the store's own.
    pub code: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a str,
    pub xml: &'a Xml<'a>,
}

#[derive(Clone, Debug)]
pub(super) struct Interpreter {
    transport: Arc<Transport>,
    dialect: Arc<dyn Dialect>,
    secrets: Vec<Secret>,
}

impl Interpreter {
    pub(super) fn new(
        transport: Arc<Transport>,
        dialect: impl Dialect + 'static,
        secrets: Vec<Secret>,
    ) -> Self {
        Self { transport, dialect: Arc::new(dialect), secrets }
    }

    pub(super) async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let is_post = request.method() == Method::POST;
        let asked = request.headers().clone();
        let (mut head, body) = self.transport.send(request).await?.into_parts();
        if !head.status.is_success() {
            return Err(self.refusal(&asked, &head, &text(body).await?));
        }
        // Each error in the reply to an Azure batch is about one blob only.
        let content_type = head.headers.get(CONTENT_TYPE);
        let is_batch = content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
        if is_post && !is_batch {
            let text = text(body).await?;
            // Completions and bulk deletes can fail after their status has been sent.
            if Xml::parse(&text).is_error() {
                return Err(self.refusal(&asked, &head, &text));
            }
            // `object_store` takes these words for an error even in a key, so they are escaped.
            let text = text.replace("SlowDown", "&#83;lowDown");
            let text = text.replace("InternalError", "&#73;nternalError");
            return Ok(HttpResponse::from_parts(head, text.into()));
        }
        // Alluxio answers a range past the end with `bytes 0-0/LENGTH`, and no body.
        let is_empty_range = head.status == StatusCode::PARTIAL_CONTENT
            && head.headers.get(CONTENT_LENGTH).is_some_and(|length| length == "0")
            && head
                .headers
                .get(CONTENT_RANGE)
                .is_some_and(|range| range.as_bytes().starts_with(b"bytes 0-0/"));
        if is_empty_range || starts_at_the_end(&head.headers).unwrap_or(false) {
            return Err(Failure::new(Cause::NoRange, "the range holds no byte of the object"));
        }
        if let Some(range) = asked.get(RANGE).filter(|_| head.status == StatusCode::OK) {
            let whole = whole_range(range, &head.headers)?;
            head.headers.insert(CONTENT_RANGE, whole);
            head.status = StatusCode::PARTIAL_CONTENT;
        }
        Ok(HttpResponse::from_parts(head, body))
    }

    /// Keeps only the code and the message: the rest of the body may echo credentials.
    fn refusal(&self, asked: &HeaderMap, head: &Parts, body: &str) -> Failure {
        let (status, headers) = (head.status.as_u16(), &head.headers);
        // Azure's reply to a HEAD has no body to hold the code.
        let in_header = || headers.get("x-ms-error-code")?.to_str().ok();
        let xml = &Xml::parse(body);
        let code = xml.text("Code").or_else(in_header).unwrap_or_default();
        let said = match xml.text("Message") {
            Some(message) => format!("{code}: {message}"),
            None if code.is_empty() => head.status.canonical_reason().unwrap_or_default().into(),
            None => code.to_owned(),
        };
        let secrets = self.secrets.iter().map(Secret::reveal).chain(bearer_token(asked));
        let mut message = format!("the server answered {status} {}", quotable(said, secrets));
        let refusal = Refusal { status, code, headers, body, xml };
        if let Some(advice) = self.dialect.advice(&refusal) {
            message += &format!("; {advice}");
        } else if status == 400 && code.is_empty() && body.contains("HTTPS") {
            message += "; if the server uses TLS, begin the endpoint with https://";
        }
        Failure {
            cause: self.dialect.cause(&refusal),
            message,
            region: self.dialect.region(&refusal),
            code: (!code.is_empty()).then(|| code.to_owned()),
        }
    }
}

#[async_trait]
impl HttpService for Interpreter {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.exchange(request).await?)
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

/// A server's words as one short line, without the secrets that it may have echoed.
pub(super) fn quotable<'a>(mut said: String, secrets: impl IntoIterator<Item = &'a str>) -> String {
    for secret in secrets.into_iter().filter(|secret| secret.len() >= 4) {
        said = said.replace(secret, "<secret>");
    }
    said.chars().map(|c| if c.is_control() { ' ' } else { c }).take(400).collect()
}

/// MinIO and Azurite answer a range that holds nothing with one such as `bytes 0--1/0`, not with 416.
fn starts_at_the_end(headers: &HeaderMap) -> Option<bool> {
    let range = headers.get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?;
    let (first, length) = (range.split('-').next()?, range.rsplit('/').next()?);
    Some(length == "0" || first == length)
}

/// A server may answer a range with the whole object. That will do only if it is the range.
fn whole_range(range: &HeaderValue, headers: &HeaderMap) -> Result<HeaderValue, Failure> {
    let length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let bounds =
        range.to_str().ok().and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
    let bounds = bounds.and_then(|(first, last)| Some((first, last.parse::<u64>().ok()?)));
    let ignored = || Failure::new(Cause::Broken, "the server ignored the range that was asked for");
    let last = match (bounds, length) {
        (Some(("", _)), Some(0)) => {
            return Err(Failure::new(Cause::NoRange, "the object is empty"));
        }
        (Some(("", suffix)), Some(length)) if length <= suffix => length - 1,
        (Some(("0", last)), Some(length)) if length == last + 1 => last,
        _ => return Err(ignored()),
    };
    HeaderValue::try_from(format!("bytes 0-{last}/{}", last + 1)).map_err(|_| ignored())
}

pub(super) async fn text(body: HttpResponseBody) -> Result<String, Failure> {
    let mut text = Vec::new();
    let mut pieces = body.bytes_stream();
    while let Some(piece) = pieces.next().await {
        text.extend_from_slice(&piece?);
        if text.len() > LONGEST_TEXT {
            return Err(Failure::new(Cause::Broken, "the server's reply is far too long"));
        }
    }
    Ok(crate::base::text::decode(&text).into_owned())
}
