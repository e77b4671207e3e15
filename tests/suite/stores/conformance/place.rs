//! A fresh root, with a way to look at it and damage it that does not go through Dovetail.

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsAuthorizer};
use object_store::client::{HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt};
use tempfile::TempDir;

use crate::stores::{Settings, folder_settings, leaves};
use crate::support::s3::{self, Server};

/// Every root has a name that needs escaping.
const AWKWARD: &str = "données d'été+100% <a&b>";

pub struct Place {
    pub settings: Settings,
    kind: Kind,
}

enum Kind {
    Folder(TempDir),
    Bucket { store: AmazonS3, url: String, prefix: String, _server: Option<Server> },
}

impl Place {
    /// `make test-fuse` puts it on a mount of its own.
    pub fn folder() -> Self {
        let parent = std::env::var_os("DOVETAIL_TEST_FOLDER");
        let parent = parent.map_or_else(std::env::temp_dir, Into::into);
        let folder = TempDir::with_prefix_in(AWKWARD, parent).unwrap();
        Self { settings: folder_settings(folder.path()), kind: Kind::Folder(folder) }
    }

    pub fn test_server() -> Self {
        let server = Server::start();
        let access = [server.endpoint(), s3::BUCKET, s3::ACCESS_KEY, s3::SECRET_KEY];
        Self::bucket(access.map(String::from), Some(server))
    }

    pub fn minio() -> Self {
        let variable = |name| {
            std::env::var(format!("DOVETAIL_TEST_S3_{name}"))
                .expect("this test needs a MinIO server: run `make test-minio`")
        };
        Self::bucket(["ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY"].map(variable), None)
    }

    fn bucket([endpoint, bucket, access, secret]: [String; 4], server: Option<Server>) -> Self {
        let prefix = format!("{AWKWARD}/{:016x}", fastrand::u64(..));
        let settings = vec![
            ("root".into(), format!("s3a://{bucket}/{prefix}/")),
            ("s3.endpoint".into(), endpoint.clone()),
            ("s3.access-key".into(), access.clone()),
            ("s3.secret-key".into(), secret.clone()),
        ];
        // Making a client also chooses the TLS provider that the one below needs.
        dovetail::Client::new(settings.clone()).unwrap();
        let store = AmazonS3Builder::new()
            .with_client_options(options(&endpoint))
            .with_endpoint(&endpoint)
            .with_bucket_name(&bucket)
            .with_access_key_id(access)
            .with_secret_access_key(secret)
            .with_unsigned_payload(true)
            .build()
            .unwrap();
        let url = format!("{endpoint}/{bucket}");
        Self { settings, kind: Kind::Bucket { store, url, prefix, _server: server } }
    }

    /// The keys of the objects, and any empty folders.
    pub async fn keys(&self) -> Vec<String> {
        match &self.kind {
            Kind::Folder(folder) => leaves(folder.path()),
            Kind::Bucket { store, prefix, .. } => {
                let objects = store.list(Some(&Path::parse(prefix).unwrap()));
                let keys =
                    objects.map_ok(|object| object.location.as_ref()[prefix.len() + 1..].into());
                keys.try_collect().await.unwrap()
            }
        }
    }

    pub async fn open_uploads(&self) -> usize {
        let Kind::Bucket { store, url, prefix, .. } = &self.kind else { return 0 };
        let request = http::Request::get(format!("{url}?uploads="));
        let mut request = request.body(HttpRequestBody::empty()).unwrap();
        let credential = store.credentials().get_credential().await.unwrap();
        let signer = AwsAuthorizer::new(&credential, "s3", "us-east-1");
        signer.try_authorize(&mut request, None).unwrap();
        let client = ReqwestConnector::default().connect(&options(url)).unwrap();
        let reply = client.execute(request).await.unwrap();
        assert_eq!(reply.status(), 200);
        let listing = reply.into_body().bytes().await.unwrap();
        String::from_utf8_lossy(&listing).matches(&prefix[AWKWARD.len()..]).count()
    }

    /// Cuts an object to a length, or deletes it.
    pub async fn damage(&self, key: &str, length: Option<usize>) {
        match (&self.kind, length) {
            (Kind::Folder(folder), None) => std::fs::remove_file(folder.path().join(key)).unwrap(),
            (Kind::Folder(folder), Some(length)) => {
                let file = folder.path().join(key);
                std::fs::write(&file, &std::fs::read(&file).unwrap()[..length]).unwrap();
            }
            (Kind::Bucket { store, prefix, .. }, _) => {
                let path = Path::parse(format!("{prefix}/{key}")).unwrap();
                let content = store.get(&path).await.unwrap().bytes().await.unwrap();
                match length {
                    Some(length) => {
                        drop(store.put(&path, content.slice(..length).into()).await.unwrap())
                    }
                    None => store.delete(&path).await.unwrap(),
                }
            }
        }
    }
}

/// Naming a proxy that excludes loopback is the one way to turn the system's proxy off.
fn options(endpoint: &str) -> ClientOptions {
    let options = ClientOptions::new().with_proxy_url(endpoint).with_proxy_excludes("127.0.0.1");
    options.with_allow_http(true).with_no_system_certificates(endpoint.starts_with("http:"))
}
