//! Reads S3's replies before `object_store` does, and turns each refusal into a [`Failure`].

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use object_store::client::{HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService};

use super::access::Access;
use crate::error::ErrorKind;
use crate::settings::Secret;
use crate::store::remote::failure::{Cause, Failure};
use crate::store::remote::transport::Transport;

/// Well over the longest reply that is read as text: a bulk delete of 1,000 long keys.
const LONGEST_TEXT: usize = 8 << 20;

#[derive(Clone, Debug)]
pub(super) struct Interpreter {
    transport: Arc<Transport>,
    secrets: Vec<Secret>,
}

impl Interpreter {
    pub(super) fn new(transport: Arc<Transport>, access: &Access) -> Self {
        let secrets = access.static_keys().into_iter().flat_map(|keys| {
            [&keys.access_key, &keys.secret_key].into_iter().chain(&keys.session_token)
        });
        Self { transport, secrets: secrets.cloned().collect() }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let is_post = request.method() == Method::POST;
        let range = request.headers().get(RANGE).cloned();
        let (mut head, body) = self.transport.send(request).await?.into_parts();
        if !head.status.is_success() {
            return Err(self.refusal(head.status, &head.headers, &text(body).await?));
        }
        if is_post {
            let text = text(body).await?;
            // Completions and bulk deletes can fail after their status has been sent.
            let outermost = text.split('<').find(|tag| tag.starts_with(char::is_alphabetic));
            if outermost.is_some_and(|tag| tag.starts_with("Error")) {
                return Err(self.refusal(head.status, &head.headers, &text));
            }
            // `object_store` takes these words for an error even in a key, so they are escaped.
            let text = text.replace("SlowDown", "&#83;lowDown");
            let text = text.replace("InternalError", "&#73;nternalError");
            return Ok(HttpResponse::from_parts(head, text.into()));
        }
        // MinIO answers a request for the end of an empty object with `bytes 0--1/0`.
        if head.headers.get(CONTENT_RANGE).is_some_and(|range| range.as_bytes().ends_with(b"/0")) {
            return Err(Failure::new(Cause::NoRange, "the object is empty"));
        }
        if let Some(range) = range.filter(|_| head.status == StatusCode::OK) {
            let whole = whole_range(&range, &head.headers)?;
            head.headers.insert(CONTENT_RANGE, whole);
            head.status = StatusCode::PARTIAL_CONTENT;
        }
        Ok(HttpResponse::from_parts(head, body))
    }

    /// Keeps only the code and the message: the rest of the body may echo credentials.
    fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
        let code = element(body, "Code").unwrap_or_default();
        let mut said = match element(body, "Message") {
            Some(message) => format!("{code}: {message}"),
            None if code.is_empty() => status.canonical_reason().unwrap_or_default().to_owned(),
            None => code.to_owned(),
        };
        for secret in self.secrets.iter().filter(|secret| secret.reveal().len() >= 4) {
            said = said.replace(secret.reveal(), "<secret>");
        }
        let said: String = said.chars().filter(|c| !c.is_control()).take(400).collect();
        let mut message = format!("the server answered {} {said}", status.as_u16());
        let region = headers.get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        if let Some(region) = region.or_else(|| element(body, "Region"))
            && (status.is_redirection() || code == "AuthorizationHeaderMalformed")
        {
            message += &format!("; set `s3.region` to {}", region.escape_debug());
        } else if status == StatusCode::BAD_REQUEST && code.is_empty() && body.contains("HTTPS") {
            message += "; if the server uses TLS, begin the endpoint with https://";
        }
        Failure::new(cause(status, code), message)
    }
}

#[async_trait]
impl HttpService for Interpreter {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.exchange(request).await?)
    }
}

fn cause(status: StatusCode, code: &str) -> Cause {
    match (status.as_u16(), code) {
        // A bare 404 could be from a proxy or a wrong endpoint, and proves nothing.
        (_, "NoSuchKey") => Cause::NoObject,
        (_, "NoSuchUpload") => Cause::NoUpload,
        (416, _) => Cause::NoRange,
        (429, _) | (_, "Throttling" | "RequestLimitExceeded") => Cause::Throttled,
        _ if code.starts_with("SlowDown") => Cause::Throttled,
        (_, "ExpiredToken" | "TokenRefreshRequired") => Cause::Expired,
        (401 | 403, _) | (_, "AccessDenied" | "InvalidToken") => {
            Cause::Final(ErrorKind::AccessDenied)
        }
        (_, "EntityTooLarge") => Cause::Final(ErrorKind::LimitExceeded),
        (507, _) | (_, "InvalidPart") => Cause::Final(ErrorKind::Unavailable),
        (501, _) | (_, "EntityTooSmall") => Cause::Final(ErrorKind::InvalidArgument),
        (200 | 408 | 499..=599, _) => Cause::Broken,
        (_, "RequestTimeout" | "IncompleteBody" | "BadDigest" | "OperationAborted") => {
            Cause::Broken
        }
        (_, "XAmzContentSHA256Mismatch" | "XAmzContentChecksumMismatch") => Cause::Broken,
        _ => Cause::Final(ErrorKind::InvalidArgument),
    }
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
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// The text of the first XML element of this name.
pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}
