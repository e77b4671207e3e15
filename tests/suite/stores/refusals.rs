//! A root that cannot be used is refused with the cause, and with no secret.

use std::time::Duration;

use dovetail::{Client, ErrorKind, Result};

use super::{assert_fails, changed};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};

/// Far sooner than the default `retry.timeout`.
async fn check(server: &Server, changes: &[(&str, &str)]) -> Result<()> {
    let client = Client::new(changed(server.settings(), changes))?;
    tokio::time::timeout(Duration::from_secs(60), client.check())
        .await
        .expect("not refused in time")
}

#[tokio::test]
async fn wrong_keys_are_denied_at_once_and_not_shown() {
    let server = Server::start();
    for name in ["s3.access-key", "s3.secret-key"] {
        let changes = [(name, "mistyped-key"), ("s3.session-token", "some-token")];
        let error = assert_fails(check(&server, &changes).await, ErrorKind::AccessDenied, &["403"]);
        for secret in ["mistyped-key", "some-token", ACCESS_KEY, SECRET_KEY] {
            assert!(!format!("{error:?}").contains(secret), "{error}");
        }
    }
    assert_eq!(server.count("requests"), 2);
}

#[tokio::test]
async fn a_secret_that_the_server_echoes_is_not_shown() {
    let server = Server::start();
    server.fault(&format!("status=403:Bad-{SECRET_KEY}"));
    assert_fails(check(&server, &[]).await, ErrorKind::AccessDenied, &["Bad-<secret>"]);
}

#[tokio::test]
async fn a_missing_bucket_is_named() {
    let refused = check(&Server::start(), &[("root", "s3://shufle/x")]).await;
    assert_fails(refused, ErrorKind::InvalidArgument, &["s3://shufle/x", "NoSuchBucket"]);
}

#[tokio::test]
async fn a_closed_port_is_refused_within_seconds() {
    // Bound but not listening, so that the port stays this test's own.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let refused = check(&Server::start(), &[("s3.endpoint", &format!("http://{address}"))]).await;
    assert_fails(refused, ErrorKind::Unavailable, &[&address, "refused"]);
}

#[tokio::test]
async fn a_silent_server_is_refused() {
    let server = Server::start();
    server.fault("hold-request");
    let refused = check(&server, &[("request.timeout", "200ms")]).await;
    assert_fails(refused, ErrorKind::Unavailable, &["silent", "request.timeout"]);
}

#[tokio::test]
async fn a_check_waits_longer_for_a_store_that_only_throttles() {
    let server = Server::start();
    server.fault("slow-down ms=3300");
    check(&server, &[]).await.unwrap();
}

#[tokio::test]
async fn a_store_that_cannot_read_ranges_or_delete_is_refused() {
    let faults = [
        ("ignore-range", ErrorKind::Unavailable, "ignored the range"),
        ("flip", ErrorKind::Unavailable, "read back differently"),
        ("status=403:AccessDenied on=get", ErrorKind::AccessDenied, "cannot read"),
        ("status=403:AccessDenied on=delete", ErrorKind::AccessDenied, "cannot delete"),
    ];
    for (fault, kind, cause) in faults {
        let server = Server::start();
        server.fault(fault);
        assert_fails(check(&server, &[("retry.timeout", "0")]).await, kind, &[cause]);
        assert_eq!(server.count("delete"), 1, "{fault}");
    }
}
