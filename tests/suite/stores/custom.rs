//! A store that the caller plugs in, and what its errors mean.

use std::sync::Arc;

use dovetail::object_store::{Error, ObjectStore};
use dovetail::{Client, ErrorKind};

use super::{Job, MIB, assert_fails};
use crate::support::job::NO_LEASE;
use crate::support::plugged::Plugged;

const SETTINGS: [(&str, &str); 3] =
    [("root", "custom://mine/x"), ("compression", "none"), NO_LEASE];

fn plugged() -> (Arc<Plugged>, Job) {
    let store = Arc::new(Plugged::default());
    let client = Client::with_stores(SETTINGS, [("mine", store.clone() as _)]).unwrap();
    (store, Job::of("job", client))
}

fn hiccup() -> Error {
    Error::Generic { store: "Plugged", source: "a hiccup".into() }
}

#[test]
fn a_root_needs_exactly_one_store_of_its_name() {
    assert_fails(Client::new(SETTINGS), ErrorKind::InvalidArgument, &["no store named mine"]);
    let store: Arc<dyn ObjectStore> = Arc::new(Plugged::default());
    let twice = Client::with_stores(SETTINGS, [("mine", store.clone()), ("mine", store)]);
    assert_fails(twice, ErrorKind::InvalidArgument, &["two stores"]);
}

#[tokio::test]
async fn a_vague_error_is_retried_and_a_denial_is_not() {
    let (store, job) = plugged();
    store.fail_once("put", hiccup());
    store.fail_once("get", hiccup());
    job.write(0, 1000).await.unwrap();
    job.assert_intact(0..1, 1000).await;
    store.fail_once("put", Error::PermissionDenied { path: "x".into(), source: "no".into() });
    assert_fails(job.write(1, 10).await, ErrorKind::AccessDenied, &["custom://mine/x/"]);
    assert_eq!(job.counter("requests.retried"), 2);
}

#[tokio::test]
async fn a_failed_part_or_completion_is_never_sent_again() {
    for step in ["part", "complete"] {
        let (store, job) = plugged();
        store.fail_once(step, hiccup());
        assert_fails(job.write(0, 17 * MIB).await, ErrorKind::Unavailable, &["a hiccup"]);
        assert_eq!((store.open_uploads(), job.counter("requests.retried")), (0, 0), "{step}");
        assert_eq!(job.counter("aborts.failed"), 0);
    }
}

#[tokio::test]
async fn an_abort_that_fails_is_counted() {
    let (store, job) = plugged();
    store.fail_once("complete", hiccup());
    store.fail_once("abort", hiccup());
    assert_fails(job.write(0, 17 * MIB).await, ErrorKind::Unavailable, &[]);
    assert_eq!((store.open_uploads(), job.counter("aborts.failed")), (1, 1));
}
