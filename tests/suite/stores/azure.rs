//! Azure's credentials and faults. `make test-azure` runs the ignored tests, on Azurite.

use std::collections::BTreeMap;

use dovetail::{Client, ErrorKind};
use futures::future::try_join_all;
use tempfile::NamedTempFile;

use super::conformance::places::azure::{anonymous, variable};
use super::{Job, MIB, Settings, assert_fails, changed};
use crate::support::azure::{AzureServer, ROOT, refusal};
use crate::support::oauth::TokenService;
use crate::support::process;
use crate::support::web::{Call, reply, with_header};

const SECRET: &str = "the~client.secret+/=";

/// Every address is a mock's, and no variable of the machine can choose another.
fn mocks() -> (TokenService, AzureServer, Settings) {
    let tokens = TokenService::start();
    let server = AzureServer::start(&tokens);
    let settings = changed(vec![], &[("root", ROOT), ("azure.endpoint", &server.web.url)]);
    let settings = signing_in(settings, &tokens);
    (tokens, server, settings)
}

fn signing_in(settings: Settings, tokens: &TokenService) -> Settings {
    let ids = [("azure.tenant-id", "tenant"), ("azure.client-id", "client")];
    changed(changed(settings, &ids), &[("azure.authority", &tokens.web.url)])
}

fn as_principal(settings: Settings) -> Job {
    Job::new(settings, &[("azure.client-secret", SECRET)])
}

async fn write_side_by_side(job: &Job) {
    try_join_all((0..64).map(|map| job.write(map, 100))).await.unwrap();
    job.assert_intact(0..64, 100).await;
}

fn fields(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[tokio::test]
async fn a_service_principal_signs_in_once_for_all_tasks_though_throttled() {
    let (tokens, _server, settings) = mocks();
    let mut statuses = [429, 503, 429].into_iter();
    tokens.web.intercept(move |call, answer| {
        Some(statuses.next().map_or_else(|| answer(call), |status| reply(status, "")))
    });
    write_side_by_side(&as_principal(settings)).await;
    let calls = tokens.web.calls();
    assert_eq!((calls.len(), calls[3].path.as_str()), (4, "/tenant/oauth2/v2.0/token"));
    let expected = [
        ("grant_type", "client_credentials"),
        ("scope", "https://storage.azure.com/.default"),
        ("client_id", "client"),
        ("client_secret", SECRET),
    ];
    assert_eq!(calls[3].form(), fields(&expected));
}

#[tokio::test]
async fn a_workload_identity_renews_once_with_its_rotated_file() {
    let ((tokens, _server, settings), file) = (mocks(), NamedTempFile::new().unwrap());
    let job = Job::new(settings, &[("azure.token-file", file.path().to_str().unwrap())]);
    for assertion in ["first\n", "second"] {
        std::fs::write(&file, assertion).unwrap();
        tokens.revoke_all();
        write_side_by_side(&job).await;
    }
    let sent = tokens.web.calls().into_iter().map(|call| call.form()["client_assertion"].clone());
    assert_eq!(sent.collect::<Vec<_>>(), ["first", "second"]);
}

#[tokio::test]
async fn a_managed_identity_is_asked_for_by_its_client_id_through_an_update() {
    let (tokens, _server, settings) = mocks();
    let mut statuses = [404, 410].into_iter();
    tokens.web.intercept(move |call, answer| {
        Some(statuses.next().map_or_else(|| answer(call), |status| reply(status, "")))
    });
    write_side_by_side(&Job::new(settings, &[("azure.identity-endpoint", &tokens.web.url)])).await;
    let [_, _, call] = &tokens.web.calls()[..] else { panic!("not asked exactly three times") };
    assert_eq!((&*call.path, call.header("metadata")), ("/metadata/identity/oauth2/token", "true"));
    let resource = ("resource", "https://storage.azure.com/");
    assert_eq!(
        call.query,
        fields(&[("api-version", "2018-02-01"), resource, ("client_id", "client")])
    );
}

#[tokio::test]
async fn an_app_service_identity_comes_from_variables() {
    if let Some(endpoint) = process::role() {
        let client = Client::new([("root", "az://shuffle"), ("azure.endpoint", &endpoint)]);
        return client.unwrap().check().await.unwrap();
    }
    let (tokens, server, _) = mocks();
    let variables = [
        ("AZURE_STORAGE_ACCOUNT", "account"),
        ("IDENTITY_ENDPOINT", &tokens.web.url),
        ("IDENTITY_HEADER", "proof"),
    ];
    process::again_with_only(&server.web.url, &variables);
    let [call] = &tokens.web.calls()[..] else { panic!("not asked exactly once") };
    assert_eq!(call.header("x-identity-header"), "proof");
    assert_eq!(call.parameter("api-version"), "2019-08-01");
}

#[tokio::test]
async fn the_machines_identity_wins_over_variables_if_it_is_asked_for() {
    if let Some(endpoint) = process::role() {
        let settings =
            [("root", ROOT), ("azure.endpoint", &endpoint), ("azure.identity", "machine")];
        return Client::new(settings).unwrap().check().await.unwrap();
    }
    let (tokens, server, _) = mocks();
    let variables = [
        ("AZURE_POD_IDENTITY_AUTHORITY_HOST", &*tokens.web.url),
        ("AZURE_AUTHORITY_HOST", &tokens.web.url),
        ("AZURE_STORAGE_KEY", "a2V5"),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "other"),
        ("AZURE_CLIENT_SECRET", SECRET),
    ];
    process::again_with_only(&server.web.url, &variables);
    let [call] = &tokens.web.calls()[..] else { panic!("not asked exactly once") };
    assert_eq!((call.header("metadata"), call.parameter("client_id")), ("true", ""));
}

#[tokio::test]
async fn a_wrong_secret_or_token_is_denied_at_once_and_not_shown() {
    let (tokens, server, settings) = mocks();
    server.web.intercept(|call, _| Some(refusal(401, call.header("authorization"))));
    let refused = as_principal(settings.clone()).write(0, 10).await;
    assert_fails(refused, ErrorKind::AccessDenied, &["401 Bearer <secret>"]);

    let said = format!(r#"{{"error": "invalid_client", "error_description": "not {SECRET}"}}"#);
    tokens.web.intercept(move |_, _| Some(reply(401, said.clone())));
    let refused = as_principal(settings).write(0, 10).await;
    assert_fails(refused, ErrorKind::AccessDenied, &["principal", "invalid_client: not <secret>"]);
}

#[tokio::test]
async fn each_step_of_an_upload_outlasts_throttling_and_a_lost_reply() {
    let (_tokens, server, settings) = mocks();
    let mut seen: BTreeMap<String, u32> = BTreeMap::new();
    server.web.intercept(move |call: &Call, answer| {
        let count = seen.entry(format!("{} {}", call.method, call.parameter("comp"))).or_default();
        *count += 1;
        match count {
            1 => Some(refusal(503, "ServerBusy")),
            2 => Some(answer(call)).and(None),
            _ => Some(answer(call)),
        }
    });
    let job = as_principal(settings);
    job.write(0, 17 * MIB).await.unwrap();
    job.write(1, 100).await.unwrap();
    job.assert_intact(0..1, 17 * MIB).await;
    let commits =
        server.web.calls().into_iter().filter(|call| call.parameter("comp") == "blocklist");
    assert_eq!(commits.count(), 3);
    // The mock refuses batches, as some accounts do.
    job.tracker.delete_all().await.unwrap();
    let container = server.container.lock();
    assert_eq!((container.blobs.len(), container.staged.len()), (0, 0));
}

#[tokio::test]
async fn an_operation_that_timed_out_counts_as_throttling() {
    let (_tokens, server, settings) = mocks();
    let mut codes = ["OperationTimedOut", "InternalError"].into_iter();
    server.web.intercept(move |call, answer| {
        Some(codes.next().map_or_else(|| answer(call), |code| refusal(500, code)))
    });
    let job = as_principal(settings);
    job.write(0, 100).await.unwrap();
    assert_eq!((job.counter("requests.throttled"), job.counter("requests.retried")), (1, 2));
}

#[tokio::test]
async fn blocks_that_vanished_are_no_success_and_a_bare_404_is_no_loss() {
    let (_tokens, server, settings) = mocks();
    let job = as_principal(settings);
    job.write(0, 100).await.unwrap();
    server.web.intercept(|call, answer| match (call.method.as_str(), call.parameter("comp")) {
        (_, "blocklist") => Some(refusal(400, "InvalidBlockList")),
        ("GET", _) => Some(reply(404, "")),
        _ => Some(answer(call)),
    });
    assert_fails(job.write(1, 17 * MIB).await, ErrorKind::Unavailable, &["InvalidBlockList"]);
    assert_eq!(server.container.lock().staged.len(), 0);
    assert_fails(job.read(0..1).await, ErrorKind::InvalidArgument, &["404"]);
}

#[tokio::test]
async fn a_blob_that_is_already_gone_does_not_fail_its_batch() {
    let (_tokens, server, settings) = mocks();
    let job = Job::new(settings, &[("azure.client-secret", SECRET), ("prefixes", "1")]);
    try_join_all((0..3).map(|map| job.write(map, 100))).await.unwrap();
    let gone = "404 Not Found\r\n\r\n<Error><Code>BlobNotFound</Code></Error>";
    let mut batch = String::new();
    for (id, answer) in [gone, "202 Accepted\r\n", "202 Accepted\r\n"].iter().enumerate() {
        batch += &format!("--b\r\nContent-ID: {id}\r\n\r\nHTTP/1.1 {answer}\r\n");
    }
    server.web.intercept(move |call, answer| match call.parameter("comp") {
        "batch" => {
            let reply = reply(202, format!("{batch}--b--\r\n"));
            Some(with_header(reply, "content-type", "multipart/mixed; boundary=b"))
        }
        _ => Some(answer(call)),
    });
    job.tracker.delete_shuffle(0).await.unwrap();
    assert_eq!(job.counter("requests.delete"), 2, "the batch, and the one blob that it reported");
}

#[test]
fn every_spelling_is_one_root_and_no_refusal_shows_a_secret() {
    let client = |changes: &[(&str, &str)]| {
        let usual = [("root", ROOT), ("azure.endpoint", "http://127.0.0.1:1")];
        Client::new(changed(changed(vec![], &usual), changes))
    };
    for root in [
        "abfs://shuffle@account.dfs.core.windows.net//root/",
        "WASBS://Shuffle@Account.blob.core.windows.net/root",
        "az://shuffle@account/root",
        "https://account.blob.core.windows.net/shuffle/r%6Fot",
    ] {
        let shown = format!("{:?}", client(&[("root", root), ("azure.sas-token", "sig=hunter2")]));
        assert!(shown.contains(&format!("\"{ROOT}/\"")) && !shown.contains("hunter2"), "{shown}");
    }
    for (name, value, words) in [
        ("root", "https://account.blob.core.windows.net/box?sig=hunter2", "`azure.sas-token`"),
        ("root", "abfs://box:hunter2@account/x", "container's name"),
        ("root", "abfs://box@127.0.0.1:10000/hunter2", "`azure.endpoint`"),
        ("azure.endpoint", "https://host/?sig=hunter2", "query"),
        ("azure.account", "hunter2/+=", "letters and digits"),
        ("azure.account-key", "hunter2", "base64"),
        ("azure.sas-token", "hunter2", "sig="),
        ("azure.connection-string", "AccountName=account;hunter2", "Name=value"),
        ("azure.connection-string", "BlobEndpoint=ftp://hunter2", "endpoint"),
        ("azure.client-id", "hunter2~", "GUID"),
        ("azure.token-file", "eyJhbGc.hunter2.c2ln", "path of the file"),
    ] {
        let error =
            assert_fails(client(&[(name, value)]), ErrorKind::InvalidArgument, &[name, words]);
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

/// Uses every kind of request, and gives the number of deletes.
async fn exercise(job: Job) -> u64 {
    job.client.check().await.unwrap();
    for (map, bytes) in [(0, 1000), (1, 17 * MIB)] {
        job.write(map, bytes).await.unwrap();
        job.assert_intact(map..map + 1, bytes).await;
    }
    job.tracker.delete_all().await.unwrap();
    job.counter("requests.delete")
}

#[tokio::test]
#[ignore = "Azurite: make test-azure"]
async fn azurite_takes_a_sas_token_and_a_connection_string() {
    let [endpoint, account, key, token] =
        ["ENDPOINT", "ACCOUNT", "ACCOUNT_KEY", "SAS_TOKEN"].map(variable);
    for (name, value) in [
        ("azure.sas-token", format!("?{token}")),
        (
            "azure.connection-string",
            format!("AccountName={account};AccountKey={key};BlobEndpoint={endpoint};"),
        ),
    ] {
        let mut place = anonymous();
        place.settings.retain(|setting| setting.0 != "azure.endpoint" || name == "azure.sas-token");
        exercise(place.job(&[(name, &value), ("prefixes", "1")])).await;
        assert_eq!(place.keys().await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "Azurite: make test-azure"]
async fn azurite_refuses_wrong_secrets_and_names_a_missing_container() {
    let token = variable("SAS_TOKEN").replace("sig=", "sig=hunter22");
    for wrong in [("azure.account-key", "hunter22"), ("azure.sas-token", &token)] {
        let checked = anonymous().job(&[wrong]).client.check().await;
        let error = assert_fails(checked, ErrorKind::AccessDenied, &["Auth"]);
        assert!(!format!("{error:?}").contains("hunter22"), "{error}");
    }
    let changes = [("root", "az://absent/x"), ("azure.account-key", &variable("ACCOUNT_KEY"))];
    let checked = anonymous().job(&changes).client.check().await;
    assert_fails(checked, ErrorKind::InvalidArgument, &["az://absent/x", "ContainerNotFound"]);
}

#[tokio::test]
#[ignore = "Azurite: make test-azure"]
async fn azurite_over_https_takes_a_bearer_token() {
    let (tokens, place) = (TokenService::start(), anonymous());
    let settings = changed(signing_in(place.settings.clone(), &tokens), &[("prefixes", "1")]);
    assert_eq!(exercise(as_principal(settings)).await, 2, "the probe, and one batch");
    assert_eq!((place.keys().await.len(), tokens.web.calls().len()), (0, 1));
}
