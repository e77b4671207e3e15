//! What the environment adds. Each test runs again in a child process with only its own variables.

use std::process::Command;

use dovetail::{Client, ErrorKind};
use tempfile::TempDir;

use super::{Settings, assert_fails, changed};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};

const CHILD_ENDPOINT: &str = "DOVETAIL_TEST_PARENT_SERVER";

/// In the child process, the settings for the parent's server, with no keys.
fn child_settings() -> Option<Settings> {
    let endpoint = std::env::var(CHILD_ENDPOINT).ok()?;
    Some(vec![("root".into(), "s3://shuffle/root".into()), ("s3.endpoint".into(), endpoint)])
}

fn with_keys(settings: Settings) -> Settings {
    changed(settings, &[("s3.access-key", ACCESS_KEY), ("s3.secret-key", SECRET_KEY)])
}

fn run_child(test: &str, server: &Server, variables: &[(&str, &str)]) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("stores::environment::{test}")])
        .env_clear()
        .env(CHILD_ENDPOINT, server.endpoint())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

#[tokio::test]
async fn keys_and_the_endpoint_come_from_variables() {
    if child_settings().is_some() {
        return Client::new([("root", "s3://shuffle/root")]).unwrap().check().await.unwrap();
    }
    let server = Server::start();
    let variables = [
        ("AWS_ENDPOINT_URL", server.endpoint()),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_SESSION_TOKEN", "token\n"),
    ];
    run_child("keys_and_the_endpoint_come_from_variables", &server, &variables);
    assert_eq!(server.requests()[0].session_token.as_deref(), Some("token"));
}

#[tokio::test]
async fn loopback_needs_no_proxy_and_http_no_certificates() {
    if let Some(settings) = child_settings() {
        let https = settings[1].1.replace("http:", "https:");
        let settings = with_keys(settings);
        let refused = Client::new(changed(settings.clone(), &[("s3.endpoint", &https)]));
        assert_fails(refused, ErrorKind::InvalidArgument, &["CA certificates"]);
        return Client::new(settings).unwrap().check().await.unwrap();
    }
    let (server, proxy, empty) = (Server::start(), Server::start(), TempDir::new().unwrap());
    let variables = [
        ("http_proxy", proxy.endpoint()),
        ("ALL_PROXY", proxy.endpoint()),
        ("SSL_CERT_FILE", "/dev/null"),
        ("SSL_CERT_DIR", empty.path().to_str().unwrap()),
    ];
    run_child("loopback_needs_no_proxy_and_http_no_certificates", &server, &variables);
    assert_eq!((server.count("requests"), proxy.count("requests")), (4, 0));
}
