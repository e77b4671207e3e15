//! Google's credentials and faults, on mocks.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use dovetail::{Client, ErrorKind};
use futures::future::try_join_all;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Job, MIB, Settings, assert_fails, changed};
use crate::support::gcs::{BUCKET, GcsServer};
use crate::support::oauth::TokenService;
use crate::support::process;
use crate::support::web::{Call, Web, refusal, reply};

/// Made for these tests. It opens nothing.
const KEY: &[u8] = include_bytes!("../support/test-rsa-key.der");
const DEFAULT_FILE: &str = "application_default_credentials.json";

struct Mocks {
    tokens: TokenService,
    server: GcsServer,
    folder: TempDir,
}

impl Mocks {
    fn start() -> Self {
        let tokens = TokenService::start();
        Self { server: GcsServer::start(&tokens), tokens, folder: TempDir::new().unwrap() }
    }

    fn file(&self, name: &str, content: impl ToString) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content.to_string()).unwrap();
        path.to_str().unwrap().into()
    }

    fn settings(&self, credentials: impl ToString) -> Settings {
        let file = self.file(DEFAULT_FILE, credentials);
        changed(place(&self.server.web.url), &[("gcs.credentials-file", &file)])
    }

    fn user(&self, refresh_token: &str) -> Value {
        json!({
            "type": "authorized_user", "token_uri": self.tokens.web.url,
            "client_id": "id", "client_secret": "client-secret", "refresh_token": refresh_token,
        })
    }

    /// Runs 64 tasks with these credentials, and gives the requests for tokens.
    async fn sign_in(&self, credentials: impl ToString) -> Vec<Call> {
        let job = Job::new(self.settings(credentials), &[]);
        try_join_all((0..64).map(|map| job.write(map, 100))).await.unwrap();
        job.assert_intact(0..64, 100).await;
        self.tokens.web.calls()
    }
}

fn place(endpoint: &str) -> Settings {
    changed(vec![], &[("root", &format!("gs://{BUCKET}/root")), ("gcs.endpoint", endpoint)])
}

#[tokio::test]
async fn a_service_account_signs_one_request_for_all_tasks() {
    let mocks = Mocks::start();
    let label = "PRIVATE KEY-----";
    let account = json!({
        "type": "service_account", "client_email": "me@example", "private_key_id": "k1",
        "private_key": format!("-----BEGIN {label}\n{}\n-----END {label}\n", STANDARD.encode(KEY)),
        "token_uri": format!("{}/token", mocks.tokens.web.url),
    });
    // As Notepad saves it.
    let calls = mocks.sign_in(format!("\u{feff}{account}\r\n")).await;
    let [call] = &calls[..] else { panic!("not asked exactly once") };
    let form = call.form();
    assert_eq!(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");

    let decode = |part| URL_SAFE_NO_PAD.decode(part).unwrap();
    let (message, signature) = form["assertion"].rsplit_once('.').unwrap();
    let key = RsaKeyPair::from_pkcs8(KEY).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(message.as_bytes(), &decode(signature)).unwrap();
    let parts: Vec<Value> =
        message.split('.').map(|part| serde_json::from_slice(&decode(part)).unwrap()).collect();
    assert_eq!(parts[0], json!({ "alg": "RS256", "typ": "JWT", "kid": "k1" }));
    assert_eq!((&parts[1]["iss"], &parts[1]["aud"]), (&json!("me@example"), &account["token_uri"]));
    assert_eq!(parts[1]["exp"].as_u64().unwrap() - parts[1]["iat"].as_u64().unwrap(), 3600);
}

#[tokio::test]
async fn a_federated_identity_is_read_from_a_file_or_a_url() {
    let issuer = Web::start(|call| reply(200, json!({ "id": call.header("proof") }).to_string()));
    for from_file in [true, false] {
        let mocks = Mocks::start();
        let source = match from_file {
            true => json!({ "file": mocks.file("subject", "outsider\n") }),
            false => json!({
                "url": issuer.url, "headers": { "proof": "outsider" },
                "format": { "type": "json", "subject_token_field_name": "id" },
            }),
        };
        let account = json!({
            "type": "external_account", "audience": "pool", "subject_token_type": "jwt",
            "token_url": mocks.tokens.web.url, "credential_source": source,
        });
        let calls = mocks.sign_in(account).await;
        let [call] = &calls[..] else { panic!("not asked exactly once") };
        let form = call.form();
        let sent = ["audience", "subject_token_type", "subject_token"].map(|name| &form[name]);
        assert_eq!(sent, ["pool", "jwt", "outsider"]);
    }
}

#[tokio::test]
async fn impersonation_gives_the_store_only_the_second_token() {
    let mocks = Mocks::start();
    let url = format!("{}/v1/me@example:generateAccessToken", mocks.tokens.web.url);
    let account = json!({
        "type": "impersonated_service_account", "service_account_impersonation_url": url,
        "source_credentials": mocks.user("refresh"),
    });
    let calls = mocks.sign_in(account).await;
    let bearers: Vec<_> =
        mocks.tokens.valid().iter().map(|token| format!("Bearer {token}")).collect();
    assert_eq!((calls.len(), calls[1].header("authorization")), (2, &*bearers[0]));
    assert!(mocks.server.web.calls().iter().all(|call| call.header("authorization") == bearers[1]));
}

#[tokio::test]
async fn a_federated_identity_outlasts_senseless_replies_and_acts_through_a_delegate() {
    let mocks = Mocks::start();
    let endless = json!({ "access_token": "token", "expires_in": u64::MAX });
    let mut senseless = [endless.to_string(), "<html>".into()].into_iter();
    mocks.tokens.web.intercept(move |call, answer| {
        Some(senseless.next().map_or_else(|| answer(call), |body| reply(200, body)))
    });
    let (url, delegate) =
        (&mocks.tokens.web.url, "projects/-/serviceAccounts/go@between.iam.gserviceaccount.com");
    let account = json!({
        "type": "external_account", "audience": "pool", "subject_token_type": "jwt",
        "token_url": url, "credential_source": { "file": mocks.file("subject", "outsider") },
        "service_account_impersonation_url": format!("{url}/v1/me:generateAccessToken"),
        "delegates": [delegate],
    });
    let [_, _, _, call] = &mocks.sign_in(account).await[..] else { panic!("not four calls") };
    assert_eq!(call.path, "/v1/me:generateAccessToken");
    assert_eq!(
        serde_json::from_slice::<Value>(&call.body).unwrap()["delegates"],
        json!([delegate])
    );
}

#[tokio::test]
async fn default_credentials_are_found_in_googles_order() {
    if let Some(endpoint) = process::role() {
        return Client::new(place(&endpoint)).unwrap().check().await.unwrap();
    }
    let mocks = Mocks::start();
    let named = mocks.file("named.json", mocks.user("named"));
    mocks.file(DEFAULT_FILE, mocks.user("gcloud"));
    let variables = [
        ("GCE_METADATA_HOST", mocks.tokens.web.url.trim_start_matches("http://")),
        ("CLOUDSDK_CONFIG", mocks.folder.path().to_str().unwrap()),
        ("GOOGLE_APPLICATION_CREDENTIALS", &named),
    ];
    for given in 1..=3 {
        process::again_with_only(&mocks.server.web.url, &variables[..given]);
    }
    let [machine, gcloud, named] = &mocks.tokens.web.calls()[..] else { panic!("not three calls") };
    assert_eq!(machine.path, "/computeMetadata/v1/instance/service-accounts/default/token");
    assert_eq!(machine.header("metadata-flavor"), "Google");
    assert_eq!(
        [gcloud, named]
            .map(|call| serde_json::from_slice::<Value>(&call.body).unwrap()["refresh_token"]
                .clone()),
        ["gcloud", "named"]
    );
}

#[tokio::test]
async fn the_machines_identity_wins_over_default_credentials_if_it_is_asked_for() {
    if let Some(endpoint) = process::role() {
        let settings = changed(place(&endpoint), &[("gcs.identity", "machine")]);
        return Client::new(settings).unwrap().check().await.unwrap();
    }
    let mocks = Mocks::start();
    let file = mocks.file(DEFAULT_FILE, mocks.user("gcloud"));
    let variables = [
        ("GCE_METADATA_HOST", mocks.tokens.web.url.trim_start_matches("http://")),
        ("CLOUDSDK_CONFIG", mocks.folder.path().to_str().unwrap()),
        ("GOOGLE_APPLICATION_CREDENTIALS", &file),
    ];
    process::again_with_only(&mocks.server.web.url, &variables);
    let [call] = &mocks.tokens.web.calls()[..] else { panic!("not asked exactly once") };
    assert_eq!(call.header("metadata-flavor"), "Google");
}

#[tokio::test]
async fn a_token_that_dies_in_mid_upload_is_replaced_once() {
    let mocks = Mocks::start();
    let job = Job::new(mocks.settings(mocks.user("refresh")), &[("memory", "16m")]);
    job.client.check().await.unwrap();
    let writer = job.fill(0, 24 * MIB).await.unwrap();
    mocks.tokens.revoke_all();
    job.tracker.register(&writer.commit().await.unwrap().location, b"").unwrap();
    job.assert_intact(0..1, 24 * MIB).await;
    assert_eq!(mocks.tokens.web.calls().len(), 2);
}

#[tokio::test]
async fn each_step_outlasts_throttling_a_lost_reply_and_a_flipped_bit() {
    let mocks = Mocks::start();
    let mut seen: BTreeMap<String, u32> = BTreeMap::new();
    mocks.server.web.intercept(move |call: &Call, answer| {
        let count = seen.entry(format!("{} {:?}", call.method, call.query.keys())).or_default();
        *count += 1;
        match count {
            1 => Some(refusal(429, "TooManyRequests")),
            2 => Some(answer(call)).and(None),
            3 if call.method == "PUT" => {
                let mut body = call.body.to_vec();
                body[50] ^= 1;
                Some(answer(&Call { body: body.into(), ..call.clone() }))
            }
            _ => Some(answer(call)),
        }
    });
    let job = Job::new(mocks.settings(mocks.user("refresh")), &[]);
    for (map, bytes) in [(0, 17 * MIB), (1, 100)] {
        job.write(map, bytes).await.unwrap();
        job.assert_intact(map..map + 1, bytes).await;
    }
    job.tracker.delete_all().await.unwrap();
    let bucket = mocks.server.bucket.lock();
    assert_eq!((bucket.objects.len(), bucket.uploads.len()), (0, 0));
}

#[tokio::test]
async fn bad_credentials_are_explained_and_not_shown() {
    let mocks = Mocks::start();
    let account =
        json!({ "type": "service_account", "client_email": "", "private_key": "hunter2" });
    let from_aws = json!({
        "type": "external_account", "audience": "", "subject_token_type": "",
        "token_url": mocks.tokens.web.url, "credential_source": { "environment_id": "aws1" },
    });
    let refuse = |settings: Settings, words| {
        let error = assert_fails(Client::new(settings), ErrorKind::InvalidArgument, &[words]);
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    };
    refuse(mocks.settings("hunter2"), "not JSON");
    refuse(mocks.settings(json!({ "type": "hunter2" })), "`type`");
    refuse(mocks.settings(&account), "`private_key`");
    refuse(mocks.settings(from_aws), "not supported");
    let pasted = [("gcs.credentials-file", &*account.to_string())];
    refuse(changed(place(&mocks.server.web.url), &pasted), "path of the file");

    let said = r#"{"error": "invalid_grant", "error_description": "hunter2 is revoked"}"#;
    mocks.tokens.web.intercept(move |_, _| Some(reply(400, said)));
    let checked = Job::new(mocks.settings(mocks.user("hunter2")), &[]).client.check().await;
    assert_fails(checked, ErrorKind::AccessDenied, &["invalid_grant: <secret> is revoked"]);
}
