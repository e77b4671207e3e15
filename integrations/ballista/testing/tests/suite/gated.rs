//! A job that is held still between its map stage and the stage that reads it.

use std::path::PathBuf;

use datafusion::error::Result;
use dovetail_ballista_testing::cluster::{Cluster, Recipe};
use dovetail_ballista_testing::inputs::{FILES, Inputs, KEYS, ROWS_PER_FILE};
use dovetail_ballista_testing::stores::Store;
use dovetail_ballista_testing::{rows, until};
use tokio::task::JoinHandle;

use crate::ADAPTIVE;

pub const SUMS: &str = "SELECT k, sum(v) AS v FROM facts GROUP BY k";

/// A query whose stage for the last shuffle of `facts` also needs the gate's. The static planner
/// would give each branch of a union a stage, and the adaptive one each side of a join.
pub fn gated(adaptive: &str, facts: &str) -> String {
    let gate = "SELECT k, sum(v) AS v FROM gate GROUP BY k";
    match adaptive {
        "true" => format!("{facts} UNION ALL {gate}"),
        _ => format!(
            "SELECT coalesce(f.k, g.k) AS k, coalesce(f.v, g.v) AS v
             FROM ({facts}) f FULL JOIN ({gate}) g ON f.k = g.k"
        ),
    }
}

pub fn expected_sums() -> Vec<String> {
    let sum = |key| (key..FILES * ROWS_PER_FILE).step_by(KEYS).sum::<usize>();
    rows::sorted(
        (0..KEYS).map(|key| format!("{key}|{}", sum(key))).chain(["-1|0".into()]).collect(),
    )
}

/// Each map is a task and an object, both executors get some, and a silent one is soon given up.
pub fn recipe(store: Option<&Store>) -> Recipe {
    let mut recipe = store.map(Store::recipe).unwrap_or_default();
    recipe.dovetail.extend(store.map(|_| "inline.size=0".into()));
    recipe.scheduler_flags = vec![
        "--task-distribution=round-robin",
        "--executor-timeout-seconds=5",
        "--expire-dead-executor-interval-seconds=1",
    ];
    recipe.executor_flags = vec!["--vcores=2", "--executor-heartbeat-interval-seconds=1"];
    recipe
}

pub struct GatedJob {
    pub inputs: Inputs,
    answer: JoinHandle<Result<Vec<String>>>,
}

impl GatedJob {
    /// Returns once so many stages have finished. Each task has one map.
    pub async fn start(cluster: &Cluster, adaptive: &str, sql: &str, stages: usize) -> Self {
        Self::with_maps_per_task(cluster, adaptive, sql, stages, "1").await
    }

    pub async fn with_maps_per_task(
        cluster: &Cluster,
        adaptive: &str,
        sql: &str,
        stages: usize,
        maps: &str,
    ) -> Self {
        let options = [
            (ADAPTIVE, adaptive),
            ("ballista.scheduler.max_partitions_per_task", maps),
            ("datafusion.execution.target_partitions", "8"),
            ("datafusion.optimizer.enable_round_robin_repartition", "false"),
            ("datafusion.optimizer.repartition_file_scans", "false"),
        ];
        let (session, inputs, sql) =
            (cluster.session(&options).await, Inputs::serve(), sql.to_owned());
        inputs.register(&session).await;
        let answer =
            tokio::spawn(async move { rows::answer(&session, &sql).await.map(rows::sorted) });
        until("the maps have finished", async || {
            assert!(!answer.is_finished(), "the job has ended");
            cluster.ask("GET", "/api/jobs").contains(&format!("\"completed_stages\":{stages},"))
        })
        .await;
        assert_eq!(inputs.reads_of_facts(), FILES);
        Self { inputs, answer }
    }

    /// Gives the answer, and how many of the input's files were read again.
    pub async fn finish(self) -> (Result<Vec<String>>, usize) {
        self.inputs.open();
        until("the job has ended", async || self.answer.is_finished()).await;
        (self.answer.await.unwrap(), self.inputs.reads_of_facts() - FILES)
    }
}

/// The objects of each stage, from the first on.
pub fn objects_by_stage(store: &Store) -> Vec<Vec<PathBuf>> {
    let stage = |object: &PathBuf| object.parent()?.file_name()?.to_str()?.parse::<u32>().ok();
    let mut objects = store.objects();
    objects.retain(|object| stage(object).is_some());
    objects.sort_by_key(stage);
    objects.chunk_by(|one, other| stage(one) == stage(other)).map(<[_]>::to_vec).collect()
}
