//! Lost executors, and lost or damaged objects.

use std::fs;
use std::path::Path;

use dovetail_ballista_testing::inputs::{FILES, ROWS_PER_FILE};
use dovetail_ballista_testing::stores::Store;
use dovetail_ballista_testing::{tpch, until};

use crate::gated::{GatedJob, SUMS, expected_sums, gated, objects_by_stage, recipe};

const PLANNERS: [&str; 2] = ["true", "false"];

fn delete(object: &Path) {
    fs::remove_file(object).unwrap();
}

fn cut(object: &Path) {
    let bytes = fs::read(object).unwrap();
    fs::write(object, &bytes[..bytes.len() / 2]).unwrap();
}

/// In one of the last partitions, so that others have been read when it is found.
fn flip(object: &Path) {
    let mut bytes = fs::read(object).unwrap();
    let place = bytes.len() * 8 / 10;
    bytes[place] ^= 1;
    fs::write(object, bytes).unwrap();
}

async fn maps_run_again_after_a_loss(store: Option<&Store>, adaptive: &str) -> usize {
    let mut cluster = recipe(store).start().await;
    let job = GatedJob::start(&cluster, adaptive, &gated(adaptive, SUMS), 1).await;
    cluster.replace_executor(0).await;
    let jobs = cluster.ask("GET", "/api/jobs");
    assert!((0..2).any(|count| jobs.contains(&format!("\"completed_stages\":{count},"))), "{jobs}");
    let (answer, read_again) = job.finish().await;
    assert_eq!(answer.unwrap(), expected_sums());
    if let Some(store) = store {
        store.becomes_empty().await;
    }
    read_again
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_executor_costs_no_finished_map() {
    for adaptive in PLANNERS {
        assert_eq!(maps_run_again_after_a_loss(Some(&Store::folder()), adaptive).await, 0);
    }
    let stock = maps_run_again_after_a_loss(None, "false").await;
    println!("Of {FILES} finished maps, Dovetail ran none again, and stock Ballista {stock}.");
    assert!(stock > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn all_executors_can_be_replaced() {
    let store = Store::folder();
    let mut cluster = recipe(Some(&store)).start().await;
    let job = GatedJob::start(&cluster, "true", &gated("true", SUMS), 1).await;
    cluster.replace_executor(0).await;
    cluster.replace_executor(1).await;
    let (answer, read_again) = job.finish().await;
    assert_eq!((answer.unwrap(), read_again), (expected_sums(), 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flipped_cut_or_deleted_object_costs_one_map() {
    for adaptive in PLANNERS {
        for damage in [flip, cut, delete] {
            let store = Store::folder();
            let cluster = recipe(Some(&store)).start().await;
            let job = GatedJob::start(&cluster, adaptive, &gated(adaptive, SUMS), 1).await;
            damage(&objects_by_stage(&store)[0][3]);
            let (answer, read_again) = job.finish().await;
            assert_eq!((answer.unwrap(), read_again), (expected_sums(), 1), "adaptive: {adaptive}");
            store.becomes_empty().await;
        }
    }
}

/// Each run of a map spreads its rows anew.
const SCATTERED: &str = "SELECT k, sum(v) AS v FROM (SELECT CAST(random() * 1e9 AS BIGINT) AS k, v FROM facts) GROUP BY k";

fn assert_total(rows: &[String]) {
    let total: usize =
        rows.iter().map(|row| row.rsplit('|').next().unwrap().parse::<usize>().unwrap()).sum();
    assert_eq!(total, (0..FILES * ROWS_PER_FILE).sum::<usize>());
}

#[tokio::test(flavor = "multi_thread")]
async fn two_runs_of_a_map_are_never_mixed() {
    for adaptive in PLANNERS {
        let read_by_the_last_stage = gated(adaptive, SCATTERED);
        let read_by_another = format!("SELECT sum(v) FROM ({read_by_the_last_stage})");
        for sql in [&read_by_the_last_stage, &read_by_another] {
            let store = Store::folder();
            let cluster = recipe(Some(&store)).start().await;
            let job = GatedJob::start(&cluster, adaptive, sql, 1).await;
            flip(&objects_by_stage(&store)[0][3]);
            let (answer, read_again) = job.finish().await;
            assert_total(&answer.unwrap());
            assert_eq!(read_again, 1);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rerun_may_find_its_own_input_lost() {
    let sql = format!("SELECT k % 1000 AS k, sum(v) AS v FROM ({SCATTERED}) GROUP BY 1");
    for adaptive in PLANNERS {
        let store = Store::folder();
        let cluster = recipe(Some(&store)).start().await;
        let job = GatedJob::start(&cluster, adaptive, &gated(adaptive, &sql), 2).await;
        objects_by_stage(&store).iter().for_each(|objects| delete(&objects[3]));
        let (answer, read_again) = job.finish().await;
        assert_total(&answer.unwrap());
        assert_eq!(read_again, 1);
        store.becomes_empty().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn output_that_is_always_lost_fails_the_job() {
    let store = Store::folder();
    let mut recipe = recipe(Some(&store));
    recipe.scheduler_flags.push("--stage-max-failures=1");
    let cluster = recipe.start().await;
    let job = GatedJob::start(&cluster, "true", &gated("true", SUMS), 1).await;
    delete(&objects_by_stage(&store)[0][0]);
    let error = job.finish().await.0.unwrap_err().to_string();
    assert!(error.contains("was lost 1 times") && error.contains("map"), "{error}");
    store.becomes_empty().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn executors_may_go_at_any_moment_of_a_query() {
    let store = Store::folder();
    let mut cluster = recipe(Some(&store)).start().await;
    let expected = tpch::answer(&tpch::with_tables(Default::default()).await, 9).await;
    for (victim, adaptive) in PLANNERS.iter().cycle().take(4).enumerate() {
        let session =
            tpch::with_tables(cluster.session(&[(crate::ADAPTIVE, adaptive)]).await).await;
        let answer = tokio::spawn(async move { tpch::answer(&session, 9).await });
        until("the job has stored output", async || store.objects().len() > 10 * victim + 5).await;
        cluster.lose_executor(victim).await;
        cluster.add_executor(&recipe(Some(&store))).await;
        assert_eq!(answer.await.unwrap(), expected);
        store.becomes_empty().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_pull_scheduling_a_task_of_several_maps_runs_again() {
    let store = Store::folder();
    let mut recipe = store.recipe();
    recipe.dovetail.push("inline.size=0".into());
    recipe.scheduler_flags.push("--scheduler-policy=pull-staged");
    recipe.executor_flags = vec!["--task-scheduling-policy=pull-staged", "--vcores=12"];
    let mut cluster = recipe.start_scheduler().await;
    cluster.add_executor(&recipe).await;
    let sql = gated("true", SCATTERED);
    let job = GatedJob::with_maps_per_task(&cluster, "true", &sql, 1, "4").await;
    // A task's maps take files from one queue, so some may have no rows.
    flip(objects_by_stage(&store)[0].iter().max_by_key(|it| it.metadata().unwrap().len()).unwrap());
    let (answer, read_again) = job.finish().await;
    assert_total(&answer.unwrap());
    assert_eq!(read_again, 4);
    // The last number in a task's name counts the failures of its partitions.
    let log = cluster.log("executor-0");
    let tasks: Vec<_> = log.lines().filter(|line| line.contains("Received task: [")).collect();
    assert!(tasks.len() > 4 && tasks.iter().all(|task| task.ends_with(".0]")), "{tasks:#?}");
    store.becomes_empty().await;
}
