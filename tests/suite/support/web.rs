//! A small HTTP server on loopback, on which the mocks of stores and token services are built.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use url::form_urlencoded;

pub type Reply = http::Response<Bytes>;
pub type Answer<'a> = &'a mut dyn FnMut(&Call) -> Reply;
type Intercept = dyn FnMut(&Call, Answer<'_>) -> Option<Reply> + Send;

/// A request, with its escapes undone.
#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Empty if it is absent.
    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(&self.body).into_owned().collect()
    }
}

/// Runs on a thread of its own, until it is dropped.
pub struct Web {
    pub url: String,
    state: Arc<Mutex<State>>,
    runtime: Option<Runtime>,
}

struct State {
    answer: Box<dyn FnMut(&Call) -> Reply + Send>,
    intercept: Box<Intercept>,
    calls: Vec<Call>,
}

impl Web {
    pub fn start(answer: impl FnMut(&Call) -> Reply + Send + 'static) -> Self {
        let state = Arc::new(Mutex::new(State {
            answer: Box::new(answer),
            intercept: Box::new(|call, answer| Some(answer(call))),
            calls: Vec::new(),
        }));
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = state.clone();
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            loop {
                let Ok((socket, _)) = listener.accept().await else { continue };
                let state = shared.clone();
                let service = service_fn(move |request| serve(state.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Self { url, state, runtime: Some(runtime) }
    }

    /// Comes between each request and its usual answer. `None` closes the connection.
    pub fn intercept(
        &self,
        intercept: impl FnMut(&Call, Answer<'_>) -> Option<Reply> + Send + 'static,
    ) {
        self.state.lock().intercept = Box::new(intercept);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().calls.clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        // A plain drop would panic inside an async test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn serve(
    state: Arc<Mutex<State>>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let query = head.uri.query().unwrap_or_default();
    let call = Call {
        body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
        path: percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy().into(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        method: head.method,
        headers: head.headers,
    };
    let State { answer, intercept, calls } = &mut *state.lock();
    calls.push(call.clone());
    let reply = intercept(&call, answer).ok_or(io::ErrorKind::ConnectionAborted)?;
    Ok(reply.map(Full::new))
}

pub const SOME_DATE: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

pub fn reply(status: u16, body: impl Into<Bytes>) -> Reply {
    let head = http::Response::builder().status(status).header("etag", "\"0\"");
    head.header("last-modified", SOME_DATE).body(body.into()).unwrap()
}

pub fn with_header(mut reply: Reply, name: &'static str, value: impl ToString) -> Reply {
    reply.headers_mut().insert(name, value.to_string().parse().unwrap());
    reply
}

/// An error as S3, Azure and Google all lay it out.
pub fn refusal(status: u16, code: &str) -> Reply {
    reply(status, format!("<Error><Code>{code}</Code><Message>Refused</Message></Error>"))
}

/// The part of an object that the request's `Range` asks for.
pub fn ranged(call: &Call, object: &Bytes) -> Reply {
    let length = object.len();
    let range = call.header("range").strip_prefix("bytes=").and_then(|range| range.split_once('-'));
    let (start, end) = match range {
        None => return with_header(reply(200, object.clone()), "content-length", length),
        Some(("", suffix)) => (length.saturating_sub(suffix.parse().unwrap()), length),
        Some((first, last)) => {
            (first.parse().unwrap(), length.min(last.parse::<usize>().unwrap() + 1))
        }
    };
    if start >= length {
        return refusal(416, "InvalidRange");
    }
    let range = format!("bytes {start}-{}/{length}", end - 1);
    with_header(reply(206, object.slice(start..end)), "content-range", range)
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The text of each XML element of this name.
pub fn elements(xml: &[u8], name: &str) -> Vec<String> {
    let xml = String::from_utf8_lossy(xml);
    let opening = format!("<{name}>");
    xml.split(&opening).skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

/// As S3 and Google Cloud Storage spell it in a header.
pub fn crc32c(content: &[u8]) -> String {
    STANDARD.encode(crc32c::crc32c(content).to_be_bytes())
}
