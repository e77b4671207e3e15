//! What is special to a directory bucket, on a mock. Every client here has the mock's endpoint.

use std::time::Duration;

use dovetail::{Client, ErrorKind};
use futures::future::try_join_all;

use super::{Job, MIB, assert_fails, changed};
use crate::cli::{column, json};
use crate::support::express::{ExpressServer, SESSION_TOKEN};
use crate::support::job::eventually;
use crate::support::web::{refusal, reply};

fn start(changes: &[(&str, &str)]) -> (ExpressServer, Job) {
    let server = ExpressServer::start();
    let job = Job::new(server.settings("root"), changes);
    (server, job)
}

#[tokio::test]
async fn all_tasks_share_a_session_and_one_that_expired_is_replaced_once() {
    let (server, job) = start(&[]);
    for sessions in [1, 2] {
        try_join_all((0..32).map(|map| job.write(map, 100))).await.unwrap();
        job.assert_intact(0..32, 100).await;
        let mut bucket = server.bucket.lock();
        assert_eq!(bucket.sessions, sessions);
        bucket.expired_sessions = sessions;
    }
}

#[tokio::test]
async fn a_session_is_renewed_before_the_store_refuses_it() {
    let (server, job) = start(&[]);
    server.bucket.lock().session_life = Some(Duration::from_secs(2));
    eventually("a second session is in use", async || {
        job.write(0, 100).await.unwrap();
        server.web.calls().last().unwrap().header(SESSION_TOKEN).ends_with("-1")
    })
    .await;
}

#[tokio::test]
async fn throttled_sessions_fail_no_task_and_a_refusal_shows_no_token() {
    let (server, job) = start(&[]);
    let mut faults = [refusal(503, "SlowDown"), reply(200, "<html/>")].into_iter();
    server.web.intercept(move |call, answer| faults.next().or_else(|| Some(answer(call))));
    job.write(0, 100).await.unwrap();
    server.web.intercept(|call, _| {
        let token = call.header(SESSION_TOKEN);
        Some(reply(
            403,
            format!("<Error><Code>AccessDenied</Code><Message>{token}</Message></Error>"),
        ))
    });
    assert_fails(job.write(1, 100).await, ErrorKind::AccessDenied, &["AccessDenied: <secret>"]);
}

#[test]
fn check_names_the_one_permission() {
    let server = ExpressServer::start();
    server.web.intercept(|_, _| Some(refusal(403, "AccessDenied")));
    let step = &json(&server.settings("root"), &["check"], 3)["roots"][0]["steps"][0];
    assert_eq!(step["missing_permission"], "s3express:CreateSession");
    assert!(step["error"].as_str().unwrap().contains("cannot create a session"), "{step}");
}

#[tokio::test]
async fn uploads_carry_a_crc_and_never_fall_back_on_md5() {
    let (server, job) = start(&[("s3.storage-class", "express-onezone")]);
    let mut first = Some(refusal(400, "InvalidRequest"));
    server.web.intercept(move |call, answer| {
        first.take_if(|_| call.method == "PUT").or_else(|| Some(answer(call)))
    });
    assert_fails(job.write(0, 100).await, ErrorKind::InvalidArgument, &["InvalidRequest"]);
    job.write(0, 18 * MIB).await.unwrap();
    let puts: Vec<_> = server.web.calls().into_iter().filter(|it| it.method == "PUT").collect();
    assert!(puts.len() > 2 && puts.iter().all(|it| !it.header("x-amz-checksum-crc32c").is_empty()));
}

#[tokio::test]
async fn uploads_whose_ids_were_lost_are_found_over_several_pages() {
    let (server, job) = start(&[]);
    let mut losses = 0..5;
    server.web.intercept(move |call, answer| {
        let opens = call.method == "POST" && call.query.contains_key("uploads");
        Some(answer(call)).filter(|_| !opens || losses.next().is_none())
    });
    job.write(0, 18 * MIB).await.unwrap();
    assert!(server.web.calls().iter().any(|call| call.query.contains_key("key-marker")));
    assert_eq!(server.bucket.lock().uploads.len(), 0);
    job.assert_intact(0..1, 18 * MIB).await;
}

#[tokio::test]
async fn a_folder_that_holds_only_an_open_upload_is_listed_as_that() {
    let (server, job) = start(&[("memory", "16m")]);
    let _writer = job.fill(0, 24 * MIB).await.unwrap();
    eventually("it has begun", async || !server.bucket.lock().uploads.is_empty()).await;
    let listed = json(&server.settings("root"), &["ls"], 0);
    let shown = ["objects", "open_uploads"].map(|name| column(&listed["applications"], name));
    assert_eq!((shown, &listed["foreign_files"]), (["0".into(), "1".into()], &0.into()));
}

#[test]
fn what_it_lacks_is_refused_by_name() {
    let server = ExpressServer::start();
    for (name, value) in [("s3.storage-class", "standard"), ("s3.sse", "dsse-kms")] {
        let client = Client::new(changed(server.settings("root"), &[(name, value)]));
        assert_fails(client, ErrorKind::InvalidArgument, &[name, "a directory bucket"]);
    }
}
