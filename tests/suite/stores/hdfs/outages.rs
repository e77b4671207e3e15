//! NameNodes and DataNodes that stop, restart or go silent.

use std::net::TcpListener;
use std::time::Duration;

use dovetail::{ErrorKind, WriterOptions};
use dovetail_testing::wait::eventually;

use crate::stores::{Job, MIB, assert_fails, records};
use crate::support::java_server::ServerFolder;
use crate::support::relay::Relay;

const PATIENT: (&str, &str) = ("retry.timeout", "5m");
const LARGE: usize = 30 * MIB;

/// Writes a large output, and calls `meanwhile` when the store has some of it but not all.
async fn write_through(job: &Job, map: u32, meanwhile: impl FnOnce()) {
    let mut writer = job.client.writer(&job.shuffle, map, 0, WriterOptions::default()).unwrap();
    let before = job.counter("bytes.written");
    let mut meanwhile = Some(meanwhile);
    for (partition, record) in records(map, LARGE) {
        writer.write(partition, &record).await.unwrap();
        if job.counter("bytes.written") > before
            && let Some(meanwhile) = meanwhile.take()
        {
            meanwhile();
        }
    }
    assert!(meanwhile.is_none(), "nothing was uploaded before the commit");
    job.tracker.replace(&writer.commit().await.unwrap().location, b"").unwrap();
}

/// With so little memory, a writer cannot run ahead of its upload.
fn streaming_job(folder: &ServerFolder, more: &[(&str, &str)]) -> Job {
    Job::new(folder.settings(), &[&[PATIENT, ("memory", "16m")], more].concat())
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_fail_over_in_the_middle_of_a_write_costs_nothing() {
    let folder = ServerFolder::in_hdfs("fail-over");
    let job = streaming_job(&folder, &[]);
    job.write(0, 1000).await.unwrap();
    write_through(&job, 1, || drop(folder.command("fail-over", &[]))).await;
    job.assert_intact(0..1, 1000).await;
    job.assert_intact(1..2, LARGE).await;
    job.tracker.delete_all().await.unwrap();
    assert_eq!(folder.leaves(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_write_resumes_after_every_data_node_restarts() {
    let folder = ServerFolder::in_hdfs("restart");
    let job = streaming_job(&folder, &[]);
    let restart = || {
        folder.command("stop-datanodes", &["3"]);
        folder.command("start-datanodes", &[]);
    };
    write_through(&job, 0, restart).await;
    assert!(job.counter("requests.retried") > 0);
    job.assert_intact(0..1, LARGE).await;
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn one_dead_data_node_fails_nothing() {
    let folder = ServerFolder::in_hdfs("one-dead");
    let job = streaming_job(&folder, &[]);
    write_through(&job, 0, || drop(folder.command("stop-datanodes", &["1"]))).await;
    for map in 1..9 {
        job.write(map, 1000).await.unwrap();
    }
    job.assert_intact(0..1, LARGE).await;
    job.assert_intact(1..9, 1000).await;
    assert_eq!(folder.leaves().len(), 9);
    folder.command("start-datanodes", &[]);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn with_no_data_nodes_an_output_is_unavailable_and_not_lost() {
    let folder = ServerFolder::in_hdfs("all-dead");
    let job = Job::new(folder.settings(), &[("retry.timeout", "1s")]);
    job.write(0, 1000).await.unwrap();
    folder.command("stop-datanodes", &["3"]);
    let (read, check) = (job.read(0..1).await, job.client.check().await);
    let written = job.write(1, 1000).await;
    folder.command("start-datanodes", &[]);
    assert_fails(read, ErrorKind::Unavailable, &["no DataNode"]);
    assert_fails(check, ErrorKind::Unavailable, &[]);
    assert_fails(written, ErrorKind::Unavailable, &[]);
    eventually("only the output is left", async || folder.leaves().len() == 1).await;
    job.assert_intact(0..1, 1000).await;
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn an_output_is_lost_once_the_name_node_knows_of_no_copy() {
    let folder = ServerFolder::in_hdfs("no-copy");
    let job = Job::new(folder.settings(), &[("retry.timeout", "20s")]);
    job.write(0, 1000).await.unwrap();
    job.assert_intact(0..1, 1000).await;
    folder.command("stop-datanodes", &["3"]);
    folder.command("forget-datanodes", &[]);
    let (read, verified) = (job.read(0..1).await, job.tracker.verify(0).await);
    folder.command("start-datanodes", &[]);
    assert_fails(read, ErrorKind::OutputLost, &["map 0", "no copy"]);
    assert_eq!(verified.unwrap(), [0]);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn safe_mode_is_waited_out() {
    let folder = ServerFolder::in_hdfs("safe-mode");
    let job = Job::new(folder.settings(), &[PATIENT]);
    folder.command("safe-mode", &["ENTER"]);
    let leave = async {
        eventually("a request is retried", async || job.counter("requests.retried") > 1).await;
        folder.command("safe-mode", &["LEAVE"]);
    };
    tokio::join!(job.write(0, 1000), leave).0.unwrap();
    job.assert_intact(0..1, 1000).await;
    assert_eq!(folder.leaves().len(), 1);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_first_name_node_that_never_answers_is_not_waited_for() {
    let folder = ServerFolder::in_hdfs("first-silent");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let properties = format!(
        "dfs.ha.namenodes.shuffle-ns=off,nn0,nn1; dfs.namenode.rpc-address.shuffle-ns.off={}",
        silent.local_addr().unwrap()
    );
    let changes = [("hdfs.properties", &*properties), ("request.timeout", "1h")];
    Job::new(folder.settings(), &changes).client.check().await.unwrap();
}

/// A relay to the active NameNode, and the root that leads through it.
fn relayed(folder: &ServerFolder) -> (Relay, String) {
    let relay = Relay::start(&folder.command("active", &[]).remove(0));
    let root = format!("hdfs://{}{}", relay.address, folder.path);
    (relay, root)
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn a_connection_that_goes_silent_is_replaced() {
    let folder = ServerFolder::in_hdfs("silent");
    let (relay, root) = relayed(&folder);
    let job = streaming_job(&folder, &[("root", &root), ("request.timeout", "3s")]);
    write_through(&job, 0, || relay.silence()).await;
    relay.silence();
    job.assert_intact(0..1, LARGE).await;
    assert!(relay.connections() >= 3);
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn ranges_of_a_known_file_need_no_name_node() {
    let folder = ServerFolder::in_hdfs("known");
    let (relay, root) = relayed(&folder);
    let job = Job::new(folder.settings(), &[("root", &root), ("retry.timeout", "0")]);
    job.write(0, 50_000).await.unwrap();
    job.assert_intact(0..1, 50_000).await;
    relay.silence();
    job.assert_intact(0..1, 50_000).await;
}

#[tokio::test]
#[ignore = "needs HDFS: make test-hdfs"]
async fn an_abort_does_not_wait_for_a_silent_name_node() {
    let folder = ServerFolder::in_hdfs("abort");
    let (relay, root) = relayed(&folder);
    let job = streaming_job(&folder, &[("root", &root), ("request.timeout", "1h")]);
    let writer = job.fill(0, LARGE).await.unwrap();
    relay.silence();
    let aborted = tokio::time::timeout(Duration::from_secs(120), writer.abort()).await;
    assert!(aborted.is_ok(), "the abort waited for the NameNode");
}
