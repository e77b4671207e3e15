//! `check` warns of a store that keeps deleted data, and of no other.

use http::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Settings, text};
use crate::stores::conformance::places::s3::{Bucket, minio};
use crate::support::azure::{self, AzureServer};
use crate::support::gcs::{self, GcsServer};
use crate::support::oauth::TokenService;
use crate::support::web::{reply, with_header};

const CHECK: &[&str] = &["check", "--size", "17m"];

fn kept_by(settings: &Settings) -> Value {
    super::json(settings, CHECK, 0)["roots"][0]["deleted_data_kept_by"].take()
}

fn owned(pairs: &[(&str, &str)]) -> Settings {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[tokio::test]
#[ignore = "needs MinIO: make test-minio"]
async fn minio_is_warned_of_only_while_versioning_is_enabled() {
    let usual = minio().settings;
    let given = |name: &str| &*usual.iter().find(|it| it.0 == name).unwrap().1;
    let (access, secret) = (given("s3.access-key"), given("s3.secret-key"));
    let bucket = Bucket::new(given("s3.endpoint"), "versioned", access, secret);
    assert_eq!(bucket.ask(Method::PUT, "").await.status(), 200);
    assert_eq!(kept_by(&bucket.settings), json!([]));
    for (status, expected) in [("Enabled", json!(["versioning"])), ("Suspended", json!([]))] {
        let body =
            format!("<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>");
        assert_eq!(bucket.send(Method::PUT, "?versioning=", body.into()).await.status(), 200);
        assert_eq!(kept_by(&bucket.settings), expected, "{status}");
    }
}

#[test]
fn azure_tells_in_its_replies() {
    let tokens = TokenService::start();
    let server = AzureServer::start(&tokens);
    let settings = owned(&[
        ("root", azure::ROOT),
        ("azure.endpoint", &server.web.url),
        ("azure.authority", &tokens.web.url),
        ("azure.tenant-id", "tenant"),
        ("azure.client-id", "client"),
        ("azure.client-secret", "secret"),
    ]);
    for (has_versions, is_permanent, expected) in [
        (false, true, json!([])),
        (false, false, json!(["soft delete"])),
        (true, false, json!(["versioning"])),
    ] {
        server.web.intercept(move |call, answer| {
            Some(match call.method.as_str() {
                "PUT" if has_versions => with_header(answer(call), "x-ms-version-id", "2026-01-01"),
                "DELETE" => with_header(answer(call), "x-ms-delete-type-permanent", is_permanent),
                _ => answer(call),
            })
        });
        assert_eq!(kept_by(&settings), expected);
        assert!(server.container.lock().blobs.is_empty());
    }
}

#[test]
fn google_is_asked_and_a_refusal_is_no_alarm() {
    let (tokens, file) = (TokenService::start(), NamedTempFile::new().unwrap());
    let user = json!({
        "type": "authorized_user", "token_uri": tokens.web.url,
        "client_id": "id", "client_secret": "secret", "refresh_token": "refresh",
    });
    std::fs::write(&file, user.to_string()).unwrap();
    let server = GcsServer::start(&tokens);
    let settings = owned(&[
        ("root", &format!("gs://{}/root", gcs::BUCKET)),
        ("gcs.endpoint", &server.web.url),
        ("gcs.credentials-file", file.path().to_str().unwrap()),
    ]);
    let describe = |status, bucket: Value| {
        server.web.intercept(move |call, answer| {
            let usual = answer(call);
            let is_asked = call.path.starts_with("/storage/v1/") && usual.status() == 200;
            Some(if is_asked { reply(status, bucket.to_string()) } else { usual })
        });
    };
    let bucket = |has_versions: bool, seconds: &str| {
        json!({
            "versioning": {"enabled": has_versions},
            "softDeletePolicy": {"retentionDurationSeconds": seconds},
        })
    };
    describe(200, bucket(false, "0"));
    assert_eq!(kept_by(&settings), json!([]));

    describe(200, bucket(true, "604800"));
    let said = text(&settings, CHECK, 0);
    for words in ["Warning: versioning is on", "Warning: soft delete is on", "billed", "Passed."] {
        assert!(said.contains(words), "{said}");
    }

    describe(403, json!({"error": {"code": 403, "message": "no storage.buckets.get access"}}));
    let said = text(&settings, CHECK, 0).to_lowercase();
    assert!(said.contains("were not checked: this identity may not ask"), "{said}");
    assert!(
        !["warning", "fail", "answered", "missing permission"]
            .iter()
            .any(|word| said.contains(word)),
        "{said}"
    );
    assert_eq!(kept_by(&settings), Value::Null);
}
