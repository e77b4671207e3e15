//! A prefix in a bucket of any server that speaks S3's protocol.

use async_trait::async_trait;
use http::Method;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsAuthorizer};
use object_store::client::{HttpConnector, HttpRequestBody, HttpResponse, ReqwestConnector};

use super::{Inspector, Objects, Place, client_options, new_prefix, trust};
use crate::stores::Settings;
use crate::support::s3::{ACCESS_KEY, BUCKET, SECRET_KEY, Server};

pub struct Bucket {
    pub objects: Objects<AmazonS3>,
    pub settings: Settings,
    url: String,
    server: Option<Server>,
}

pub fn test_server() -> Place {
    on(Server::start())
}

/// The least that a store of S3's kin may offer.
pub fn test_server_without_bulk_delete() -> Place {
    let server = Server::start();
    server.fault("no-bulk-delete");
    on(server)
}

fn on(server: Server) -> Place {
    let bucket = Bucket::new(server.endpoint(), BUCKET, ACCESS_KEY, SECRET_KEY);
    Bucket { server: Some(server), ..bucket }.place()
}

pub fn minio() -> Bucket {
    let [endpoint, bucket, access, secret] = ["ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY"]
        .map(|name| {
            std::env::var(format!("DOVETAIL_TEST_S3_{name}"))
                .expect("this test needs a MinIO server: run `make test-minio`")
        });
    Bucket::new(&endpoint, &bucket, &access, &secret)
}

impl Bucket {
    pub fn new(endpoint: &str, bucket: &str, access_key: &str, secret_key: &str) -> Self {
        let prefix = new_prefix();
        let mut settings = vec![
            ("root".into(), format!("s3a://{bucket}/{prefix}/")),
            ("s3.endpoint".into(), endpoint.into()),
            ("s3.access-key".into(), access_key.into()),
            ("s3.secret-key".into(), secret_key.into()),
        ];
        settings.extend(trust(endpoint));
        let store = AmazonS3Builder::new()
            .with_client_options(client_options(endpoint))
            .with_endpoint(endpoint)
            .with_bucket_name(bucket)
            .with_access_key_id(access_key)
            .with_secret_access_key(secret_key)
            .with_unsigned_payload(true)
            .with_disable_bulk_delete(true)
            .build()
            .unwrap();
        let url = format!("{endpoint}/{bucket}");
        Self { objects: Objects { store, prefix }, settings, url, server: None }
    }

    pub fn place(self) -> Place {
        Place::new(self.settings.clone(), self)
    }

    /// Sends a signed request for what follows the bucket in a URL.
    pub async fn ask(&self, method: Method, rest: &str) -> HttpResponse {
        self.send(method, rest, HttpRequestBody::empty()).await
    }

    pub async fn send(&self, method: Method, rest: &str, body: HttpRequestBody) -> HttpResponse {
        let length = body.content_length();
        let request = http::Request::builder().method(method).uri(format!("{}{rest}", self.url));
        let mut request = request.header("content-length", length).body(body).unwrap();
        let credential = self.objects.store.credentials().get_credential().await.unwrap();
        let signer = AwsAuthorizer::new(&credential, "s3", "us-east-1");
        signer.try_authorize(&mut request, None).unwrap();
        let client = ReqwestConnector::default().connect(&client_options(&self.url)).unwrap();
        client.execute(request).await.unwrap()
    }
}

#[async_trait(?Send)]
impl Inspector for Bucket {
    async fn keys(&self) -> Vec<String> {
        self.objects.keys().await
    }

    async fn open_uploads(&self) -> usize {
        if let Some(server) = &self.server {
            return server.open_uploads().len();
        }
        let reply = self.ask(Method::GET, "?uploads=").await;
        assert_eq!(reply.status(), 200);
        self.objects.mentions_in(&reply.into_body().bytes().await.unwrap())
    }

    async fn cut(&self, key: &str, length: usize) {
        self.objects.cut(key, length).await;
    }

    async fn delete(&self, key: &str) {
        self.objects.delete(key).await;
    }
}
