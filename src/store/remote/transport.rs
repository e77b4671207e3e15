//! HTTP with a limit on silence, not on time: a slow transfer goes on for as long as it moves.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, Uri};
use http_body::{Body, Frame, SizeHint};
use object_store::client::{
    HttpError, HttpRequest, HttpRequestBody, HttpResponse, HttpResponseBody,
};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::time::{Instant, Sleep};

use super::failure::{Cause, Failure, chain};
use crate::base::error::{Error, ErrorKind};
use crate::settings::{Proxy, Settings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Under the 20 s after which S3 closes an idle connection.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(15);
/// Request bodies are handed over in pieces of this size, each a sign of life.
const PIECE: usize = 128 << 10;

#[derive(Debug)]
pub(super) struct Transport {
    store: Uri,
    proxy: Proxy,
    silence: Duration,
    /// Trusted beside the system's.
    authorities: Vec<CertificateDer<'static>>,
    /// By whether they use TLS, then whether they bypass proxies. Each is built on first use.
    clients: [[OnceCell<reqwest::Client>; 2]; 2],
}

impl Transport {
    /// A machine that has no CA certificates for this server is refused now, not at the first request.
    pub(super) fn to(
        store: impl ToString,
        proxy: &Proxy,
        settings: &Settings,
    ) -> Result<Arc<Self>, Error> {
        let store = store.to_string().parse();
        let transport = Self {
            store: store.map_err(|_| Error::invalid("the endpoint is malformed"))?,
            proxy: proxy.clone(),
            silence: settings.request_timeout,
            authorities: settings.certificate_authorities.clone(),
            clients: Default::default(),
        };
        transport.client_for(&transport.store)?;
        Ok(Arc::new(transport))
    }

    /// Returns the reply whatever its status. Redirects are not followed.
    pub(super) async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let (head, body) = request.into_parts();
        let mut server = head.uri.authority().map_or_else(String::new, ToString::to_string);
        if let Proxy::At(_) = self.proxy_for(&head.uri) {
            server += " (through the proxy)";
        }
        let url = head.uri.to_string().parse().map_err(|error| {
            Failure::new(Cause::Final(ErrorKind::InvalidArgument), format!("{server}: {error}"))
        })?;
        let last_sign = Arc::new(Mutex::new(Instant::now()));
        let body = Outgoing { body, piece: Bytes::new(), last_sign: last_sign.clone() };
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = Some(reqwest::Body::wrap(body));

        let mut pending = std::pin::pin!(self.client_for(&head.uri)?.execute(request));
        let reply = loop {
            let since = *last_sign.lock();
            match tokio::time::timeout_at(since + self.silence, &mut pending).await {
                Ok(reply) => break reply.map_err(|error| explain(&server, error))?,
                Err(_) if *last_sign.lock() == since => return Err(silent(&server, self.silence)),
                Err(_) => {}
            }
        };
        if reply.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(refused_by_proxy(&server));
        }
        Ok(http::Response::from(reply).map(|body| {
            let timer = Box::pin(tokio::time::sleep(self.silence));
            HttpResponseBody::new(Incoming { body, server, silence: self.silence, timer })
        }))
    }

    /// A proxy that was named for the store carries all of the store's own traffic.
    fn proxy_for(&self, uri: &Uri) -> &Proxy {
        match &self.proxy {
            Proxy::At(_) if uri.authority() == self.store.authority() => &self.proxy,
            _ if uri.host().is_some_and(is_local) => &Proxy::None,
            proxy => proxy,
        }
    }

    fn client_for(&self, uri: &Uri) -> Result<&reqwest::Client, Failure> {
        let proxy = self.proxy_for(uri);
        let tls = uri.scheme_str() == Some("https")
            || matches!(proxy, Proxy::At(url) if url.reveal().starts_with("https:"));
        let direct = *proxy == Proxy::None;
        self.clients[usize::from(tls)][usize::from(direct)].get_or_try_init(|| {
            // This fails, harmlessly, if the host process has chosen a provider.
            #[allow(deprecated, reason = "ring has no post-quantum key exchange, but cross-builds")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let mut builder = reqwest::Client::builder()
                .user_agent(concat!("dovetail/", env!("CARGO_PKG_VERSION")))
                .http1_only()
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_CONNECTION_LIFE);
            if tls {
                let own =
                    self.authorities.iter().flat_map(|der| reqwest::Certificate::from_der(der));
                builder = builder.tls_certs_merge(own);
            } else {
                // Otherwise the system's certificates are loaded, and must exist.
                builder = builder.tls_certs_only([]);
            }
            builder = match proxy {
                Proxy::FromEnvironment => builder,
                Proxy::None => builder.no_proxy(),
                Proxy::At(url) => builder.proxy(
                    reqwest::Proxy::all(url.reveal())
                        .map_err(|_| Error::invalid("the proxy's address is malformed"))?,
                ),
            };
            builder.build().map_err(|error| {
                let message = format!(
                    "cannot set up HTTPS: {}; install CA certificates or set `tls.ca-file`",
                    innermost(&error)
                );
                Failure::new(Cause::Final(ErrorKind::InvalidArgument), message)
            })
        })
    }
}

/// Loopback and metadata addresses, which would mean another machine to a proxy.
pub(super) fn is_local(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_link_local() || ip.is_unspecified(),
        Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.segments()[..2] == [0xfd00, 0xec2],
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

fn innermost(error: &reqwest::Error) -> String {
    chain(error).last().map_or_else(String::new, ToString::to_string)
}

fn explain(server: &str, error: reqwest::Error) -> Failure {
    // The URL of a request for credentials can hold a token.
    let error = error.without_url();
    let reason = innermost(&error);
    if !error.is_connect() {
        return Failure::new(Cause::Broken, format!("the connection to {server} broke: {reason}"));
    }
    if reason.contains("proxy authorization required") {
        return refused_by_proxy(server);
    }
    let misconfigured = Cause::Final(ErrorKind::InvalidArgument);
    let (cause, hint) = if reason.contains("invalid peer certificate") {
        (misconfigured, "; `tls.ca-file` can name a private CA")
    } else if reason.contains("InvalidContentType") {
        (misconfigured, "; if the server has no TLS, begin the endpoint with http://")
    } else {
        (Cause::Unreachable, "")
    };
    Failure::new(cause, format!("cannot connect to {server}: {reason}{hint}"))
}

fn refused_by_proxy(server: &str) -> Failure {
    let message = format!("cannot connect to {server}: the proxy wants another user or password");
    Failure::new(Cause::Final(ErrorKind::AccessDenied), message)
}

fn silent(server: &str, silence: Duration) -> Failure {
    Failure::new(Cause::Broken, format!("{server} was silent for {silence:?} (`request.timeout`)"))
}

/// A request body that notes when the connection last took some of it.
struct Outgoing {
    body: HttpRequestBody,
    piece: Bytes,
    last_sign: Arc<Mutex<Instant>>,
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        *self.last_sign.lock() = Instant::now();
        while self.piece.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(frame) => self.piece = frame?.into_data().unwrap_or_default(),
                None => return Poll::Ready(None),
            }
        }
        let length = self.piece.len().min(PIECE);
        Poll::Ready(Some(Ok(Frame::data(self.piece.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.piece.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.body.size_hint().lower() + self.piece.len() as u64)
    }
}

/// A reply body that fails when the server goes silent.
struct Incoming {
    body: reqwest::Body,
    server: String,
    silence: Duration,
    timer: Pin<Box<Sleep>>,
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        let this = &mut *self;
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(context) {
            this.timer.as_mut().reset(Instant::now() + this.silence);
            return Poll::Ready(frame).map_err(|error| explain(&this.server, error).into());
        }
        ready!(this.timer.as_mut().poll(context));
        Poll::Ready(Some(Err(silent(&this.server, this.silence).into())))
    }
}

#[cfg(test)]
mod tests {
    use super::is_local;

    #[test]
    fn only_loopback_and_metadata_addresses_bypass_a_proxy() {
        for host in ["127.0.0.1", "127.8.8.8", "[::1]", "localhost", "b.localhost", "169.254.0.1"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["10.0.0.1", "s3.amazonaws.com", "localhost.example", "notlocalhost"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
