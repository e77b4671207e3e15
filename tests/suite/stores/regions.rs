//! A bucket that is in another region than the client thinks.

use dovetail::ErrorKind;

use super::{Job, assert_fails};
use crate::support::s3::Server;
use crate::support::web::{Web, reply};

#[tokio::test]
async fn a_bucket_is_followed_to_its_region() {
    let server = Server::start();
    server.fault("region=eu-west-3");
    let changes = [
        ("s3.checksum", "true"),
        ("s3.checksum", "false"),
        ("s3.sign-payload", "true"),
        ("s3.region", "us-west-2"),
    ];
    for change in changes {
        let job = Job::new(server.settings(), &[change]);
        for map in 0..2 {
            job.write(map, 1000).await.unwrap();
        }
        job.assert_intact(0..2, 1000).await;
        job.tracker.delete_all().await.unwrap();
        assert_eq!((job.counter("requests.retried"), server.keys().len()), (1, 0));
    }
}

#[tokio::test]
async fn a_bucket_that_may_not_be_followed_has_its_region_named() {
    let server = Server::start();
    server.fault("region=eu-west-3");
    let job = Job::new(server.settings(), &[("s3.follow-region", "false")]);
    let advice = "`s3.region` to eu-west-3";
    assert_fails(job.write(0, 1000).await, ErrorKind::InvalidArgument, &[advice]);
}

/// Amazon names an opt-in region only in the words of its refusal.
#[tokio::test]
async fn an_opt_in_region_is_followed_or_asked_for() {
    let write = async |words: &'static str| {
        let store = Web::start(move |call| {
            if call.header("authorization").contains("/af-south-1/") {
                return reply(200, "");
            }
            let code = "<Code>IllegalLocationConstraintException</Code>";
            reply(400, format!("<Error>{code}<Message>{words}</Message></Error>"))
        });
        Job::new(Server::start().settings(), &[("s3.endpoint", &store.url)]).write(0, 10).await
    };
    let unnamed = write("The unspecified location constraint is incompatible").await;
    assert_fails(unnamed, ErrorKind::InvalidArgument, &["set `s3.region`"]);
    write("The af-south-1 location constraint is incompatible").await.unwrap();
}
