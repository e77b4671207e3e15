//! `check` names what is missing, and leaves nothing behind.

use http::header::CONTENT_TYPE;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{HttpConnector, ReqwestConnector};
use serde_json::Value;

use super::{Settings, column, dovetail, interrupted_while_held, json, text};
use crate::stores::conformance::places::s3::minio;
use crate::stores::conformance::places::{Inspector, client_options};
use crate::support::job::is_empty;
use crate::support::s3::Server;

const CHECK: &[&str] = &["check", "--size", "17m"];

fn missing(report: &Value) -> String {
    column(&report["roots"][0]["steps"], "missing_permission").replace("null", "").trim().to_owned()
}

#[test]
fn a_root_that_check_made_is_removed_again() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("new/root");
    let said = text(&vec![], &[CHECK, &[root.to_str().unwrap()]].concat(), 0);
    assert!(said.contains("iB/s") && said.contains("Passed."), "{said}");
    assert!(is_empty(folder.path()));
}

#[test]
fn each_missing_permission_is_named_and_nothing_is_left() {
    for (operations, permission) in [
        ("put,create", "s3:PutObject"),
        ("get", "s3:GetObject"),
        ("list", "s3:ListBucket"),
        ("delete,bulk-delete", "s3:DeleteObject"),
        ("abort", "s3:AbortMultipartUpload"),
        ("part", "s3:PutObject"),
    ] {
        let server = Server::start();
        server.fault(&format!("status=403:AccessDenied on={operations}"));
        let named = missing(&json(&server.settings(), CHECK, 3));
        assert_eq!(named.split(' ').next(), Some(permission));
        assert_eq!((server.keys(), server.open_uploads()), (vec![], vec![]), "{operations}");
    }
}

#[test]
fn a_wrong_key_or_a_broken_store_is_not_called_a_missing_permission() {
    let server = Server::start();
    let mut settings = server.settings();
    settings.retain(|(name, _)| name != "s3.secret-key");
    settings.push(("s3.secret-key".into(), "hunter2".into()));
    let said = text(&settings, CHECK, 3);
    assert!(said.contains("SignatureDoesNotMatch"), "{said}");
    assert!(!said.contains("Missing permission") && !said.contains("hunter2"), "{said}");

    server.fault("status=500:InternalError on=complete");
    let settings = [server.settings(), vec![("retry.timeout".into(), "0".into())]].concat();
    assert_eq!(missing(&json(&settings, CHECK, 4)), "");
    assert_eq!((server.keys(), server.open_uploads()), (vec![], vec![]));
}

#[test]
fn a_failure_to_list_uploads_is_a_warning_and_the_rest_is_tried() {
    let server = Server::start();
    server.fault("status=500:InternalError on=list skip=1 count=1");
    let settings = [server.settings(), vec![("retry.timeout".into(), "0".into())]].concat();
    let results = column(&json(&settings, CHECK, 0)["roots"][0]["steps"], "result");
    assert!(results.ends_with("warning ok ok ok ok"), "{results}");
}

#[test]
fn an_interrupt_in_mid_upload_leaves_nothing() {
    let server = Server::start();
    server.fault("hold on=part skip=1");
    let check = dovetail(&server.settings(), CHECK);
    assert!(interrupted_while_held(&server, check).contains("Interrupted"));
    assert_eq!((server.keys(), server.open_uploads()), (vec![], vec![]));
}

/// The same settings, with a session from MinIO's token service that may do only these things.
async fn restricted(settings: &Settings, actions: &[&str]) -> Settings {
    let given = |name: &str| settings.iter().find(|it| it.0 == name).unwrap().1.clone();
    let policy = serde_json::json!({
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"]}],
    });
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("Action", "AssumeRole"), ("Version", "2011-06-15")])
        .append_pair("Policy", &policy.to_string())
        .finish();
    let endpoint = given("s3.endpoint");
    let request = http::Request::post(format!("{endpoint}/"));
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let mut request = request.body(form.into()).unwrap();
    let (key_id, secret_key) = (given("s3.access-key"), given("s3.secret-key"));
    let credential = AwsCredential { key_id, secret_key, token: None };
    AwsAuthorizer::new(&credential, "sts", "us-east-1").try_authorize(&mut request, None).unwrap();
    let client = ReqwestConnector::default().connect(&client_options(&endpoint)).unwrap();
    let reply = client.execute(request).await.unwrap().into_body().bytes().await.unwrap();
    let reply = String::from_utf8_lossy(&reply);
    let field = |name| {
        let (_, rest) = reply.split_once(&format!("<{name}>")).expect(&reply);
        rest.split('<').next().unwrap().to_owned()
    };
    let session = [
        ("s3.access-key".to_owned(), field("AccessKeyId")),
        ("s3.secret-key".to_owned(), field("SecretAccessKey")),
        ("s3.session-token".to_owned(), field("SessionToken")),
    ];
    settings.iter().filter(|it| !it.0.ends_with("-key")).cloned().chain(session).collect()
}

#[tokio::test]
#[ignore = "needs MinIO: make test-minio"]
async fn minio_policies_that_lack_one_action_are_named() {
    let all = [
        "s3:PutObject",
        "s3:GetObject",
        "s3:DeleteObject",
        "s3:ListBucket",
        "s3:AbortMultipartUpload",
        "s3:ListBucketMultipartUploads",
    ];
    for (lacking, code) in all.into_iter().chain([""]).zip([3, 3, 3, 3, 3, 0, 0]) {
        let bucket = minio();
        let allowed: Vec<_> = all.into_iter().filter(|action| *action != lacking).collect();
        let report = json(&restricted(&bucket.settings, &allowed).await, CHECK, code);
        assert_eq!(missing(&report).rsplit(' ').next(), Some(lacking), "{report:#}");
        assert_eq!((bucket.keys().await, bucket.open_uploads().await), (vec![], 0), "{lacking}");
    }
}
