//! What is special to HDFS. `make test-hdfs` runs the ignored cases, one at a time.

mod outages;

use std::net::TcpListener;

use dovetail::{Client, ErrorKind, Result};
use futures::future::try_join_all;

use dovetail_testing::wait::eventually;

use super::{Job, MIB, assert_fails};
use crate::support::java_server::ServerFolder;

async fn check(settings: &[(&str, &str)]) -> Result<()> {
    Client::new(settings.iter().copied())?.check().await
}

#[tokio::test]
async fn a_closed_port_and_a_silent_name_node_are_unavailable() {
    // Bound but not listening, so that the port stays this test's own.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, timeout, cause) in
        [(closed.local_addr(), "30s", "refused"), (silent.local_addr(), "100ms", "no answer")]
    {
        let address = address.unwrap().to_string();
        let root = format!("hdfs://{address}/shuffle");
        let settings = [("root", &*root), ("retry.timeout", "0"), ("request.timeout", timeout)];
        assert_fails(check(&settings).await, ErrorKind::Unavailable, &[&address, cause]);
    }
}

#[test]
fn a_bad_root_or_setting_is_refused_by_name() {
    let pair = "dfs.ha.namenodes.ns = a,b; dfs.namenode.rpc-address.ns.a = 127.0.0.1:1";
    let empty = tempfile::tempdir().unwrap();
    for (root, name, value, cause) in [
        ("hdfs://ns/a", "hdfs.properties", pair, "dfs.namenode.rpc-address.ns.b"),
        ("hdfs://ns/a", "hdfs.properties", "a=1; hunter2", "item 2 is not name=value"),
        ("hdfs:///a", "hdfs.properties", "fs.defaultFS=file:///", "fs.defaultFS"),
        ("hdfs://ns/a", "hdfs.config", empty.path().to_str().unwrap(), "hdfs-site.xml"),
        ("hdfs://ns/a", "hdfs.config", "/absent/site.xml", "/absent/site.xml"),
        ("hdfs://ns/a", "hdfs.replication", "0", "hdfs.replication"),
        ("hdfs://me:hunter2@ns/a", "hdfs.user", "me", "hdfs.user"),
        ("hdfs://ns:port/a", "hdfs.user", "me", "host:port"),
        ("hdfs://ns/a/../b", "hdfs.user", "me", ".."),
        ("hdfs://ns/12:30", "hdfs.user", "me", "colon"),
    ] {
        let refused = Client::new([("root", root), (name, value)]);
        let error = assert_fails(refused, ErrorKind::InvalidArgument, &[cause]);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn files_are_private_and_closed_and_have_the_given_owner_and_copies() {
    let folder = ServerFolder::in_hdfs("owned");
    folder.command("make-folder", &[&folder.path, "777"]);
    let root = format!("hdfs:{}", folder.path);
    let umask = ("hdfs.properties", "fs.permissions.umask-mode=022");
    let changes = [("root", &*root), ("hdfs.user", "ann"), ("hdfs.replication", "1"), umask];
    let job = Job::new(folder.settings(), &changes);
    job.write(0, 100).await.unwrap();
    job.write(1, 17 * MIB).await.unwrap();
    let status = |key: &String| folder.command("status", &[&folder.file(key)]);
    let statuses: Vec<_> = folder.leaves().iter().map(status).collect();
    assert_eq!(statuses, [["ann", "rw-------", "1", "closed"]; 2]);
}

/// The modes of the one file below `folder`, and of the four folders above it.
fn modes(folder: &ServerFolder) -> Vec<String> {
    let file = folder.file(&folder.leaves()[0]);
    let paths = std::path::Path::new(&file).ancestors().take(5);
    paths.flat_map(|path| folder.command("mode", &[path.to_str().unwrap()])).collect()
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn folders_are_private_but_for_the_top_ones_of_a_root_that_all_may_write_to() {
    let (file, private) = ("rw-------", "rwx------");
    for (mode, top, root) in [
        (None, private, private),
        (Some("755"), private, "rwxr-xr-x"),
        (Some("1777"), "rwxrwxrwt", "rwxrwxrwt"),
    ] {
        let folder = ServerFolder::in_hdfs("modes");
        mode.map(|mode| folder.command("make-folder", &[&folder.path, mode]));
        Job::new(folder.settings(), &[]).write(0, 100).await.unwrap();
        assert_eq!(modes(&folder), [file, private, private, top, root]);
    }
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn only_the_group_of_a_shared_root_can_read_and_delete() {
    let folder = ServerFolder::in_hdfs("team");
    folder.command("make-folder", &[&folder.path, "775"]);
    folder.command("group", &[&folder.path, "team"]);
    let job_of = |user| Job::new(folder.settings(), &[("hdfs.user", user)]);
    let (driver, executor, stranger) = (job_of("ann"), job_of("bob"), job_of("eve"));
    Job {
        client: executor.client,
        tracker: driver.tracker.clone(),
        shuffle: driver.shuffle.clone(),
    }
    .write(0, 100)
    .await
    .unwrap();
    assert_eq!(modes(&folder), ["rw-rw----", "rwxrwx---", "rwxrwx---", "rwxrwxr-x", "rwxrwxr-x"]);
    driver.assert_intact(0..1, 100).await;
    let stranger = Job { tracker: driver.tracker.clone(), ..stranger };
    assert_fails(stranger.read(0..1).await, ErrorKind::AccessDenied, &["user=eve"]);
    driver.tracker.delete_all().await.unwrap();
    assert_eq!(folder.leaves(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_root_in_the_clusters_temporary_folder_is_never_shared() {
    let mut folder = ServerFolder::in_hdfs("planted");
    folder.path.insert_str(0, "/tmp");
    folder.command("make-folder", &[&folder.path, "770"]);
    Job::new(folder.settings(), &[]).write(0, 100).await.unwrap();
    assert_eq!(modes(&folder)[..3], ["rw-------", "rwx------", "rwx------"]);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn users_share_a_root_that_all_may_write_to() {
    let folder = ServerFolder::in_hdfs("shared");
    folder.command("make-folder", &[&folder.path, "1777"]);
    let [ann, bob] = ["ann", "bob"]
        .map(|user| Job::named(user, folder.settings(), &[("hdfs.user", user), ("prefixes", "1")]));
    // More files than the NameNode lists at once.
    try_join_all((0..12).map(|map| ann.write(map, 100))).await.unwrap();
    bob.write(0, 100).await.unwrap();
    ann.tracker.delete_all().await.unwrap();
    assert_eq!(folder.leaves().len(), 1);
    bob.assert_intact(0..1, 100).await;
    bob.tracker.delete_all().await.unwrap();
    assert!(folder.leaves().iter().all(|leaf| leaf.find('/') == Some(leaf.len() - 1)));
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_user_without_permission_is_denied_at_once() {
    let folder = ServerFolder::in_hdfs("private");
    folder.command("make-folder", &[&folder.path, "700"]);
    let job = Job::new(folder.settings(), &[("hdfs.user", "eve")]);
    assert_fails(job.client.check().await, ErrorKind::AccessDenied, &["user=eve"]);
    assert_fails(job.write(0, 17 * MIB).await, ErrorKind::AccessDenied, &["user=eve"]);
    assert_eq!(job.counter("requests.retried"), 0);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_full_quota_is_named_and_leaves_nothing() {
    let folder = ServerFolder::in_hdfs("full");
    folder.command("make-folder", &[&folder.path, "755"]);
    folder.command("quota", &[&folder.path, &(20 * MIB).to_string()]);
    let job = Job::new(folder.settings(), &[]);
    for bytes in [12 * MIB, 20 * MIB] {
        let writer = job.fill(0, bytes).await.unwrap();
        assert_fails(writer.commit().await, ErrorKind::Unavailable, &["DSQuotaExceeded"]);
    }
    eventually("nothing is left", async || folder.leaves().is_empty()).await;
}
