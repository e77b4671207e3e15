//! The path of a request: it is logged, meets its faults, and goes to the S3 service.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, future, stream};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, RANGE};
use http::request::Parts;
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use s3s::Body;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, sleep_until};

use super::faults::Effect;
use super::{BUCKET, Request, State, checks, cloud, control};

pub async fn accept(listener: TcpListener, state: Arc<State>) {
    loop {
        let Ok((socket, _)) = listener.accept().await else { continue };
        socket.set_nodelay(true).ok();
        let state = state.clone();
        let service = service_fn(move |request| answer(state.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

/// Counts a request as in flight until its reply starts or its client goes.
struct InFlight<'a>(&'a State);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.add("in-flight", -1);
    }
}

/// An error closes the connection.
async fn answer(state: Arc<State>, request: http::Request<Incoming>) -> io::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    if let Some(command) = head.uri.path().strip_prefix("/_control/") {
        return Ok(control::run(&state, command, receive(body, &[]).await?));
    }
    let is_for_alluxio = strip_alluxio(&mut head);
    let request = describe(&head);
    // The proxy deletes a file before it writes the next of that name.
    if is_for_alluxio && request.operation == "put" {
        state.bucket.0.lock().objects.remove(&request.key);
    }
    // Taken before the rules are read, so that a `clear` in between cannot strand the request.
    let released = state.release.lock().clone();
    let in_flight = state.counts.lock()["in-flight"] as usize;
    let effects: Vec<_> = (state.rules.lock().iter_mut())
        .filter_map(|rule| rule.hit(request.operation, &request.key))
        .filter(|effect| match effect {
            Effect::Capacity(most) => in_flight >= *most,
            Effect::NoChecksums => [checks::CRC32C, checks::ALGORITHM]
                .iter()
                .any(|name| head.headers.contains_key(*name)),
            Effect::Region(region) => !checks::is_signed_for(&head.headers, region),
            _ => true,
        })
        .collect();
    let has_expired = request.session_token.as_deref().is_some_and(checks::has_expired);
    let (operation, arrived) = (request.operation, Instant::now());
    let is_admitted = state.cloud.as_ref().is_none_or(|it| it.admits(operation, &request.key));
    state.record(request, !effects.is_empty() || !is_admitted);
    let _in_flight = InFlight(&state);

    let body = receive(body, &effects).await?;
    state.add("bytes-in", body.len() as i64);
    if !is_admitted {
        return Ok(refusal(503, Some("SlowDown")));
    }
    if has_expired {
        state.add("expired", 1);
        return Ok(refusal(400, Some("ExpiredToken")));
    }
    for effect in &effects {
        match effect {
            Effect::Capacity(_) => return Ok(refusal(503, Some("SlowDown"))),
            Effect::NoChecksums => return Ok(refusal(501, Some("NotImplemented"))),
            Effect::Region(region) => {
                let mut reply = refusal(400, Some("AuthorizationHeaderMalformed"));
                reply.headers_mut().insert("x-amz-bucket-region", region.parse().unwrap());
                return Ok(reply);
            }
            Effect::Delay(time) => sleep(*time).await,
            Effect::Status(status, code) => return Ok(refusal(*status, code.as_deref())),
            Effect::KeepKeys => return Ok(keys_kept(&body)),
            _ => {}
        }
    }
    if let Some(cloud) = &state.cloud {
        // Before the request takes effect, so that no one sees an object early.
        sleep_until(arrived + cloud.time(operation, body.len())).await;
    } else if let Some(code) = checks::mismatch(&head.headers, &body) {
        return Ok(refusal(400, Some(code)));
    }
    // A task of its own, since a real store acts on a request whose client has gone.
    let acting = tokio::spawn(act(state.clone(), head, body, effects.clone(), released));
    let (mut head, body) = acting.await??.into_parts();
    if operation == "get" {
        state.add("bytes-out", body.len() as i64);
        if state.cloud.is_some() {
            sleep(cloud::transfer_time(body.len())).await;
        }
    }
    if effects.contains(&Effect::DropReply) {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    let body =
        if head.status.is_success() { spoil(&mut head, body, &effects) } else { body.into() };
    Ok(Response::from_parts(head, body))
}

async fn act(
    state: Arc<State>,
    mut head: Parts,
    body: Bytes,
    effects: Vec<Effect>,
    released: tokio_util::sync::CancellationToken,
) -> io::Result<Response<Bytes>> {
    let hold = async |effect| {
        if effects.contains(&effect) {
            state.add("held", 1);
            released.cancelled().await;
            state.add("held", -1);
        }
    };
    hold(Effect::HoldRequest).await;
    // The range is signed, so it is the bucket that must overlook it.
    if effects.contains(&Effect::IgnoreRange) {
        head.extensions.insert(Effect::IgnoreRange);
    }
    let is_for_alluxio = head.extensions.get::<ForAlluxio>().is_some();
    let service = if is_for_alluxio { &state.alluxio } else { &state.service };
    let reply = service.call(http::Request::from_parts(head, body.into())).await;
    let (head, body) = reply.map_err(|error| io::Error::other(format!("{error:?}")))?.into_parts();
    let body = BodyExt::collect(body).await.map_err(io::Error::other)?.to_bytes();
    hold(Effect::Hold).await;
    Ok(Response::from_parts(head, body))
}

#[derive(Clone)]
struct ForAlluxio;

/// Makes a request to Alluxio's proxy into a plain one with no signature, and says if it was one.
fn strip_alluxio(head: &mut Parts) -> bool {
    let uri = head.uri.to_string();
    let Some(plain) = uri.strip_prefix("/api/v1/s3") else { return false };
    head.uri = plain.parse().unwrap();
    head.headers.remove(AUTHORIZATION);
    head.extensions.insert(ForAlluxio);
    true
}

fn describe(head: &Parts) -> Request {
    let has = |name: &str| {
        let mut pairs = head.uri.query().unwrap_or_default().split('&');
        pairs.any(|pair| pair.split('=').next() == Some(name))
    };
    let operation = match head.method {
        Method::GET if has("list-type") || has("uploads") => "list",
        Method::GET => "get",
        Method::PUT if has("uploadId") => "part",
        Method::PUT => "put",
        Method::POST if has("uploads") => "create",
        Method::POST if has("uploadId") => "complete",
        Method::POST => "bulk-delete",
        Method::DELETE if has("uploadId") => "abort",
        Method::DELETE => "delete",
        _ => "head",
    };
    let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let key = path.strip_prefix(&format!("/{BUCKET}/")).unwrap_or_default().to_owned();
    let header = |name: &str| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
    Request {
        operation,
        key,
        range: header(RANGE.as_str()),
        signed_at: header("x-amz-date"),
        session_token: header("x-amz-security-token"),
    }
}

async fn receive(mut body: Incoming, effects: &[Effect]) -> io::Result<Bytes> {
    let mut content = Vec::with_capacity(hyper::body::Body::size_hint(&body).lower() as usize);
    while let Some(frame) = body.frame().await {
        let piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        content.extend_from_slice(&piece);
        for effect in effects {
            if let Effect::SlowIntake(pause) = effect {
                sleep(pause.mul_f64(piece.len() as f64 / 65536.0)).await;
            }
        }
    }
    let middle = content.len() / 2;
    if let Some(byte) = content.get_mut(middle).filter(|_| effects.contains(&Effect::FlipRequest)) {
        *byte ^= 0x10;
    }
    Ok(content.into())
}

pub fn plain(status: u16, body: impl Into<Body>) -> Response<Body> {
    let mut reply = Response::new(body.into());
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::IM_A_TEAPOT);
    reply
}

fn refusal(status: u16, code: Option<&str>) -> Response<Body> {
    let error = |code| {
        format!(
            "<?xml version=\"1.0\"?>\n<Error><Code>{code}</Code><Message>A fault</Message></Error>"
        )
    };
    plain(status, code.map(error).unwrap_or_default())
}

fn keys_kept(request: &[u8]) -> Response<Body> {
    let request = String::from_utf8_lossy(request);
    let keys = request.split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
    let error = |key| format!("<Error><Key>{key}</Key><Code>SlowDown</Code><Message/></Error>");
    plain(200, format!("<DeleteResult>{}</DeleteResult>", keys.map(error).collect::<String>()))
}

fn spoil(head: &mut http::response::Parts, mut body: Bytes, effects: &[Effect]) -> Body {
    let mut sent = usize::MAX;
    let (mut stalls, mut trickle) = (false, None);
    for effect in effects {
        match *effect {
            Effect::Flip(place) if !body.is_empty() => {
                let mut flipped = body.to_vec();
                flipped[place.unwrap_or(body.len() / 2) % body.len()] ^= 0x10;
                body = flipped.into();
            }
            Effect::Short(length) => body.truncate(length),
            Effect::Cut(length) => sent = length,
            Effect::Stall(length) => (sent, stalls) = (length, true),
            Effect::Trickle(pause) => trickle = Some(pause),
            _ => {}
        }
    }
    if head.status != StatusCode::NO_CONTENT {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let is_whole = sent >= body.len();
    if is_whole && trickle.is_none() {
        return body.into();
    }
    body.truncate(sent);
    let pieces = stream::unfold(body, move |mut rest| async move {
        let most = if trickle.is_some() { 1 + rest.len() * 31 % 101 % 7 } else { usize::MAX };
        let piece = rest.split_to(most.min(rest.len()));
        match trickle {
            Some(pause) if !pause.is_zero() => sleep(pause).await,
            _ => tokio::task::yield_now().await,
        }
        (!piece.is_empty()).then_some((Ok(Frame::data(piece)), rest))
    });
    let breakdown = stream::once(async move {
        if stalls {
            future::pending::<()>().await;
        }
        // Lets what came before leave the server's buffer.
        sleep(Duration::from_millis(2)).await;
        Err(io::Error::from(io::ErrorKind::ConnectionAborted))
    });
    Body::http_body_unsync(StreamBody::new(pieces.chain(breakdown.take(usize::from(!is_whole)))))
}
