//! A job's objects go, however it ends.

use dovetail_ballista_testing::stores::Store;
use dovetail_ballista_testing::{rows, until};

use crate::gated::{GatedJob, SUMS, gated, recipe};

#[tokio::test(flavor = "multi_thread")]
async fn when_it_fails() {
    let store = Store::folder();
    let cluster = recipe(Some(&store)).start().await;
    let job = GatedJob::start(
        &cluster,
        "true",
        &format!("SELECT 1 / v FROM ({})", gated("true", SUMS)),
        1,
    )
    .await;
    assert!(!store.objects().is_empty());
    let error = job.finish().await.0.unwrap_err().to_string();
    assert!(error.contains("DivideByZero"), "{error}");
    store.becomes_empty().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn when_it_is_cancelled() {
    let store = Store::folder();
    let cluster = recipe(Some(&store)).start().await;
    let job = GatedJob::start(&cluster, "true", &gated("true", SUMS), 1).await;
    assert!(!store.objects().is_empty());
    let jobs = cluster.ask("GET", "/api/jobs");
    let id = jobs.split("\"job_id\":\"").nth(1).unwrap().split('"').next().unwrap();
    cluster.ask("PATCH", &format!("/api/job/{id}"));
    store.becomes_empty().await;
    assert!(job.finish().await.0.unwrap_err().to_string().contains("Cancelled"));
    assert!(store.objects().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn when_its_scheduler_is_killed() {
    let store = Store::folder();
    let mut recipe = recipe(Some(&store));
    recipe.dovetail.push("lease.timeout=3s".into());
    let mut dead = recipe.start().await;
    let _job = GatedJob::start(&dead, "true", &gated("true", SUMS), 1).await;
    let has_lease =
        async || store.objects().iter().any(|it| it.to_string_lossy().contains("/leases/"));
    until("the job has its lease", has_lease).await;
    dead.kill_scheduler();

    let next = recipe.start().await;
    assert!(!store.objects().is_empty());
    assert_eq!(rows::answer(&next.session(&[]).await, "SELECT 1").await.unwrap(), ["1"]);
    store.becomes_empty().await;
}
