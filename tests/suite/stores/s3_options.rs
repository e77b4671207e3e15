//! Server-side encryption, storage classes and private CAs. `make test-minio` runs the ignored tests.

use dovetail::{Client, ErrorKind};
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::conformance::places::Inspector;
use super::conformance::places::s3::{Bucket, minio};
use super::{Job, MIB, assert_fails, changed};
use crate::support::s3::Server;

const CUSTOMER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// One output by a single PUT, and one in parts.
async fn write_both_ways(bucket: &Bucket, changes: &[(&str, &str)]) -> Job {
    let job = Job::new(bucket.settings.clone(), changes);
    job.client.check().await.unwrap();
    for (map, bytes) in [(0, 1000), (1, 17 * MIB)] {
        job.write(map, bytes).await.unwrap();
        job.assert_intact(map..map + 1, bytes).await;
    }
    job
}

/// What the server says of each object, when it is asked with no key.
async fn heads(bucket: &Bucket) -> Vec<http::response::Parts> {
    let mut heads = Vec::new();
    for key in bucket.keys().await {
        let path = bucket.objects.path(&key);
        let path = utf8_percent_encode(path.as_ref(), NON_ALPHANUMERIC).to_string();
        let path = path.replace("%2F", "/").replace("%2D", "-");
        heads.push(bucket.ask(Method::HEAD, &format!("/{path}")).await.into_parts().0);
    }
    assert_eq!(heads.len(), 2);
    heads
}

#[tokio::test]
#[ignore = "MinIO: make test-minio"]
async fn minio_encrypts_and_classes_every_object() {
    let key = ("s3.sse-key", "dovetail-test");
    for (changes, header, value) in [
        (&[("s3.sse", "AES256")][..], "x-amz-server-side-encryption", "AES256"),
        (&[("s3.sse", "SSE-KMS"), key], "x-amz-server-side-encryption", "aws:kms"),
        (
            &[("s3.storage-class", "reduced-redundancy")],
            "x-amz-storage-class",
            "REDUCED_REDUNDANCY",
        ),
    ] {
        let bucket = minio();
        let job = write_both_ways(&bucket, changes).await;
        for head in heads(&bucket).await {
            assert_eq!(head.headers[header], value);
        }
        let aborted = Job::new(changed(bucket.settings.clone(), changes), &[("memory", "16m")]);
        aborted.fill(2, 20 * MIB).await.unwrap().abort().await;
        job.tracker.delete_all().await.unwrap();
        assert_eq!((bucket.keys().await.len(), bucket.open_uploads().await), (0, 0));
    }
}

#[tokio::test]
#[ignore = "MinIO: make test-minio"]
async fn minio_refuses_an_unknown_kms_key_or_class_at_the_check() {
    for changes in [&[("s3.sse", "kms"), ("s3.sse-key", "other")][..], &[("s3.storage-class", "x")]]
    {
        let error = Job::new(minio().settings, changes).client.check().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
}

/// A real server refuses before it has read the body, which can look like a broken connection.
#[tokio::test]
#[ignore = "MinIO: make test-minio"]
async fn minio_denies_a_large_upload_with_a_wrong_key() {
    let job = Job::new(minio().settings, &[("s3.secret-key", "mistyped")]);
    assert_fails(job.write(0, 12 * MIB).await, ErrorKind::AccessDenied, &["SignatureDoesNotMatch"]);
}

#[tokio::test]
#[ignore = "MinIO: make test-minio"]
async fn minio_over_https_keeps_objects_from_those_without_the_customer_key() {
    let bucket = minio();
    let job = write_both_ways(&bucket, &[("s3.sse", "sse-c"), ("s3.sse-key", CUSTOMER_KEY)]).await;
    assert!(heads(&bucket).await.iter().all(|head| head.status == 400));
    assert_eq!(job.tracker.verify(0).await.unwrap(), [0; 0]);
    job.tracker.delete_all().await.unwrap();
    assert_eq!(bucket.keys().await, [""; 0]);
}

#[tokio::test]
#[ignore = "MinIO: make test-minio"]
async fn minio_over_https_is_not_trusted_without_its_ca() {
    let mut settings = minio().settings;
    settings.retain(|(name, _)| name != "tls.ca-file");
    let checked = async { Client::new(settings)?.check().await }.await;
    assert_fails(checked, ErrorKind::InvalidArgument, &["`tls.ca-file`"]);
}

#[test]
fn options_that_cannot_work_are_refused_by_name() {
    let server = Server::start();
    let not_a_ca = concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE");
    for (changes, words) in [
        (&[("s3.sse", CUSTOMER_KEY)][..], "not one of"),
        (&[("s3.sse-key", CUSTOMER_KEY)], "`s3.sse` must be"),
        (&[("s3.sse", "sse-c")], "`s3.sse-key` is missing"),
        (&[("s3.sse", "sse-c"), ("s3.sse-key", "c2hvcnQ=")], "holds 5 bytes"),
        (&[("s3.sse", "sse-c"), ("s3.sse-key", CUSTOMER_KEY)], "https://"),
        (&[("s3.storage-class", "glacier")], "restored"),
        (&[("tls.ca-file", "/no/such.pem")], "cannot read /no/such.pem"),
        (&[("tls.ca-file", not_a_ca)], "does not hold certificates"),
    ] {
        let refused = Client::new(changed(server.settings(), changes));
        let error = assert_fails(refused, ErrorKind::InvalidArgument, &[words]);
        assert!(!error.to_string().contains(&CUSTOMER_KEY[..16]), "{error}");
    }
}

#[tokio::test]
async fn a_check_finds_that_clean_up_could_not_list() {
    let server = Server::start();
    server.fault("status=403:AccessDenied on=list");
    let checked = Job::new(server.settings(), &[]).client.check().await;
    assert_fails(checked, ErrorKind::AccessDenied, &["cannot list"]);
    assert_eq!(server.keys(), [""; 0]);
}
