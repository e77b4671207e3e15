//! What the environment adds. Each test runs again in a child process with only its own variables.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use dovetail::{Client, ErrorKind};
use tempfile::TempDir;

use super::{Job, Settings, assert_fails, changed};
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
    assert_eq!((server.count("requests"), proxy.count("requests")), (3, 0));
}

/// A container's credential service, which throttles twice and then answers once.
fn credential_service() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let keys = format!(
        r#"{{"AccessKeyId": "{ACCESS_KEY}", "SecretAccessKey": "{SECRET_KEY}",
            "Token": "issued", "Expiration": "2999-01-01T00:00:00Z"}}"#
    );
    std::thread::spawn(move || {
        for (status, body) in [(429, ""), (503, ""), (200, &keys)] {
            let (mut socket, _) = listener.accept().unwrap();
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
            write!(socket, "HTTP/1.1 {status} \r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    url
}

#[tokio::test]
async fn a_container_role_is_fetched_once_for_all_tasks() {
    if let Some(settings) = child_settings() {
        let job = Job::new(settings, &[]);
        futures::future::try_join_all((0..16).map(|map| job.write(map, 100))).await.unwrap();
        return job.client.check().await.unwrap();
    }
    let (server, service, folder) =
        (Server::start(), credential_service(), TempDir::new().unwrap());
    let token_file = folder.path().join("token");
    std::fs::write(&token_file, "pod").unwrap();
    let variables = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", service.as_str()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token_file.to_str().unwrap()),
        // Keeps even a wrong choice of source on loopback.
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &service),
    ];
    run_child("a_container_role_is_fetched_once_for_all_tasks", &server, &variables);
    let tokens: Vec<_> = server.requests().into_iter().map(|sent| sent.session_token).collect();
    assert_eq!(tokens, vec![Some("issued".to_owned()); 19]);
}
