//! What is special to Alluxio. `make test-alluxio` runs the ignored cases.

use dovetail::{Client, ErrorKind};
use futures::future::try_join_all;

use super::{Job, MIB, assert_fails};
use crate::support::java_server::ServerFolder;

#[test]
fn a_root_that_the_proxy_cannot_serve_is_refused() {
    for (root, cause) in [
        ("alluxio://127.0.0.1:19998/", "top folder"),
        ("alluxio://127.0.0.1/my data/a", "top folder"),
        ("alluxio://127.0.0.1/shuffle/été", "ASCII"),
        ("alluxio:///shuffle", "alluxio.endpoint"),
    ] {
        assert_fails(Client::new([("root", root)]), ErrorKind::InvalidArgument, &[cause]);
    }
}

#[tokio::test]
#[ignore = "needs Alluxio: make test-alluxio"]
async fn a_missing_top_folder_is_named() {
    let job = Job::new(ServerFolder::in_alluxio("none").settings(), &[("root", "alluxio:/nil/a")]);
    assert_fails(
        job.client.check().await,
        ErrorKind::InvalidArgument,
        &["\"/nil\" does not exist"],
    );
}

#[tokio::test]
#[ignore = "needs Alluxio: make test-alluxio"]
async fn a_user_without_permission_can_read_but_neither_write_nor_delete() {
    let folder = ServerFolder::in_alluxio("private");
    let owner = Job::new(folder.settings(), &[("prefixes", "1")]);
    try_join_all((0..2).map(|map| owner.write(map, 100))).await.unwrap();
    let other = Job::new(folder.settings(), &[("alluxio.user", "eve")]);
    assert_fails(other.client.check().await, ErrorKind::AccessDenied, &["user=eve"]);
    let snapshot = owner.tracker.snapshot().unwrap();
    let tracker = dovetail::Tracker::restore(&other.client, &snapshot).unwrap();
    let other = Job { tracker: tracker.clone(), ..other };
    other.assert_intact(0..1, 100).await;
    assert_fails(tracker.delete_all().await, ErrorKind::AccessDenied, &["user=eve"]);
    assert_eq!(folder.leaves().len(), 2);
}

/// Some versions of the proxy joined parts in the order of their names.
#[tokio::test]
#[ignore = "needs Alluxio: make test-alluxio"]
async fn more_than_ten_parts_are_joined_in_order() {
    let folder = ServerFolder::in_alluxio("parts");
    let job = Job::new(folder.settings(), &[("upload.part-size", "5m")]);
    job.write(0, 56 * MIB).await.unwrap();
    assert!(job.counter("requests.put") > 12);
    job.assert_intact(0..1, 56 * MIB).await;
}
