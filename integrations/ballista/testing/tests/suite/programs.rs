//! What the programs say when they are set up wrongly.

use dovetail_ballista_testing::cluster::Recipe;
use dovetail_ballista_testing::stores::Store;
use dovetail_ballista_testing::{rows, tpch, until};

use crate::gated::{GatedJob, SUMS, gated};

#[test]
fn bad_settings_stop_them_and_secrets_are_not_shown() {
    let store = Store::folder();
    let root = &store.recipe().dovetail[0][..];
    for role in ["scheduler", "executor"] {
        for (settings, cause) in [
            (&[root, "memroy=1g"][..], "memroy"),
            (&[root, "s3.secret-key hunter2"], "--dovetail number 2 is not NAME=VALUE"),
            (&["memory=1g"], "root"),
            (&["root=/proc/none"], "/proc/none"),
        ] {
            let dovetail = settings.iter().map(|&it| it.to_owned()).collect();
            let output = Recipe { dovetail, ..Recipe::default() }.command(role).output().unwrap();
            let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
            assert!(
                !output.status.success() && said.contains(cause) && !said.contains("hunter2"),
                "{said}"
            );
        }
    }
}

async fn failure_of(scheduler: &Recipe, executor: &Recipe) -> String {
    let mut cluster = scheduler.start_scheduler().await;
    cluster.add_executor(executor).await;
    let session = tpch::with_tables(cluster.session(&[]).await).await;
    let failure = session.sql(&tpch::text(13)).await.unwrap().collect().await.unwrap_err();
    failure.to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_that_does_not_agree_fails_its_jobs() {
    let (one, other, stock) = (Store::folder(), Store::folder(), Recipe::default());
    let failure = failure_of(&stock, &one.recipe()).await;
    assert!(failure.contains("Start dovetail-ballista-scheduler"), "{failure}");
    let failure = failure_of(&one.recipe(), &stock).await;
    assert!(failure.contains("rejected by executor"), "{failure}");
    let failure = failure_of(&one.recipe(), &other.recipe()).await;
    assert!(failure.contains("executor-0") && failure.contains("root"), "{failure}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_status_that_cannot_be_delivered_is_logged_without_its_rows() {
    let store = Store::folder();
    let recipe = Recipe { executor_flags: vec!["--vcores=4"], ..store.recipe() };
    let mut cluster = recipe.start_scheduler().await;
    cluster.add_executor(&recipe).await;
    let job = GatedJob::start(&cluster, "true", &gated("true", SUMS), 1).await;
    cluster.kill_scheduler();
    job.inputs.open();
    until("it is logged", async || cluster.log("executor-0").contains("Fail to update tasks"))
        .await;
    assert!(cluster.log("executor-0").contains("sketches: []"), "{}", cluster.log("executor-0"));
}

#[tokio::test(flavor = "multi_thread")]
async fn plans_that_fit_no_message_fail_their_job_and_cost_no_executor() {
    let store = Store::folder();
    let scheduler_flags = vec!["--grpc-client-max-message-size=25000"];
    let cluster = Recipe { scheduler_flags, ..store.recipe() }.start().await;
    let session = cluster.session(&[("datafusion.execution.target_partitions", "400")]).await;
    let sql = "SELECT o_orderdate, count(*) FROM orders GROUP BY 1 ORDER BY 1";
    let failure = rows::answer(&tpch::with_tables(session).await, sql).await.unwrap_err();
    assert!(cluster.log("scheduler").contains("over the limit of 25000"), "{failure}");
    assert_eq!(cluster.ask("GET", "/api/executors").matches("\"executor-").count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_plans_of_all_of_a_tasks_readers_count_together() {
    let store = Store::folder();
    let mut recipe = store.recipe();
    recipe.dovetail.push("inline.size=0".into());
    recipe.scheduler_flags = vec!["--grpc-client-max-message-size=60000"];
    recipe.executor_flags = vec!["--grpc-server-max-decoding-message-size=60000"];
    let cluster = recipe.start().await;
    let session = cluster.session(&[("datafusion.execution.target_partitions", "150")]).await;
    // Each of these has a reader in the last stage, which is one task.
    let counts = (1..=12)
        .map(|it| format!("(SELECT count(*) AS n{it} FROM orders WHERE o_custkey % 13 = {it})"));
    let sql = format!("SELECT * FROM {}", counts.collect::<Vec<_>>().join(", "));
    let failure = rows::answer(&tpch::with_tables(session).await, &sql).await.unwrap_err();
    assert!(cluster.log("scheduler").contains("over the limit of 60000"), "{failure}");
    assert_eq!(cluster.ask("GET", "/api/executors").matches("\"executor-").count(), 2);
}
