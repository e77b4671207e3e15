//! A proxy that the settings name. Stores, proxies and token services are all mocks on loopback.

use dovetail::{Client, ErrorKind};

use super::{Job, Settings, assert_fails, changed};
use crate::support::azure::{AzureServer, ROOT};
use crate::support::gcs::{BUCKET, GcsServer};
use crate::support::oauth::TokenService;
use crate::support::s3::Server;
use crate::support::web::{Web, reply};

/// The mocks of the stores answer a request that is meant for another server, as a proxy does.
async fn assert_goes_through(proxy: &str, store: &str, settings: Settings) {
    let direct = Web::start(|_| reply(403, ""));
    let (endpoint, setting) = (format!("{store}.endpoint"), format!("{store}.proxy"));
    let job = Job::new(settings, &[(&endpoint, &direct.url), (&setting, proxy)]);
    job.write(0, 1000).await.unwrap();
    job.assert_intact(0..1, 1000).await;
    assert_eq!(direct.calls().len(), 0);
}

#[tokio::test]
async fn each_store_is_reached_through_its_proxy_but_a_local_token_service_is_not() {
    let s3 = Server::start();
    assert_goes_through(s3.endpoint(), "s3", s3.settings()).await;

    let tokens = TokenService::start();
    let azure = AzureServer::start(&tokens);
    let settings = changed(vec![], &[("root", ROOT), ("azure.identity-endpoint", &tokens.web.url)]);
    assert_goes_through(&azure.web.url, "azure", settings).await;

    let (gcs, file) = (GcsServer::start(&tokens), tempfile::NamedTempFile::new().unwrap());
    let user = serde_json::json!({
        "type": "authorized_user", "token_uri": tokens.web.url,
        "client_id": "id", "client_secret": "secret", "refresh_token": "token",
    });
    std::fs::write(&file, user.to_string()).unwrap();
    let (root, file) = (format!("gs://{BUCKET}/root"), file.path().to_str().unwrap());
    let settings = changed(vec![], &[("root", &root), ("gcs.credentials-file", file)]);
    assert_goes_through(gcs.web.url.trim_start_matches("http://"), "gcs", settings).await;
    assert_eq!(tokens.web.calls().len(), 2);
}

#[tokio::test]
async fn a_proxy_gets_its_password_and_its_refusal_is_final_and_shows_none() {
    let server = Server::start();
    for (scheme, method) in [("http:", "PUT"), ("https:", "CONNECT")] {
        let proxy = Web::start(|_| reply(407, ""));
        let url = proxy.url.replace("//", "//ann:hunter2%40@");
        let endpoint = server.endpoint().replace("http:", scheme);
        let job = Job::new(server.settings(), &[("s3.endpoint", &endpoint), ("s3.proxy", &url)]);
        let error = assert_fails(job.write(0, 10).await, ErrorKind::AccessDenied, &["proxy"]);
        assert!(!format!("{error:?} {:?}", job.client).contains("hunter2"), "{error}");
        let call = &proxy.calls()[0];
        assert_eq!(call.method, method);
        assert_eq!(call.header("proxy-authorization"), "Basic YW5uOmh1bnRlcjJA");
    }
    assert_eq!(server.count("requests"), 0);
}

#[tokio::test]
async fn a_derived_proxy_holds_for_any_endpoint_until_it_is_turned_off() {
    let (server, proxy) = (Server::start(), Server::start());
    let settings = changed(server.settings(), &[("default.s3.proxy", proxy.endpoint())]);
    Job::new(settings.clone(), &[]).write(0, 10).await.unwrap();
    assert_eq!((server.count("put"), proxy.count("put")), (0, 1));
    Job::new(settings, &[("s3.proxy", "none")]).write(0, 10).await.unwrap();
    assert_eq!((server.count("put"), proxy.count("put")), (1, 1));
}

#[test]
fn a_proxy_that_cannot_be_used_is_refused_by_name() {
    for proxy in ["socks5://127.0.0.1:1", "http://a:hunter2@", "http://127.0.0.1:1/proxy.pac", " "]
    {
        let refused = Client::new([("root", "/unused"), ("s3.proxy", proxy)]);
        let error = assert_fails(refused, ErrorKind::InvalidArgument, &["setting `s3.proxy` is"]);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
