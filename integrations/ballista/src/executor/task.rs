//! Runs one task, and tells the scheduler in Ballista's terms how it went.

use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::execution_plans::{ShuffleWriterExec, compute_global_output_partition_ids};
use ballista_core::serde::protobuf::{
    RuntimeStatsReport, ShuffleWritePartition, TaskColumnStats, WindowStateReport,
};
use ballista_core::utils::collect_plan_metrics;
use ballista_executor::execution_engine::{
    DefaultQueryStageExec, QueryStageExecutor, ShuffleWriterVariant,
};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use dovetail::{Commit, ErrorKind};
use dovetail_datafusion::{ShuffleWriteExec, cause};
use futures::TryStreamExt;
use futures::stream::FuturesUnordered;

use crate::codec::AnyPlan;
use crate::wire::Report;

#[derive(Debug)]
pub struct Task {
    /// Runs a job's last stage. In other stages it only gathers what the operators report.
    ballista: Arc<dyn QueryStageExecutor>,
    maps: Option<MapWork>,
}

#[derive(Debug)]
struct MapWork {
    writer: ShuffleWriteExec,
    /// Ballista's partition for each map. `None` if rows are hashed, and each map has them all.
    partition_of_map: Option<Vec<usize>>,
    report: OnceLock<TaskColumnStats>,
}

impl Task {
    pub fn of_results(ballista: Arc<dyn QueryStageExecutor>) -> Self {
        Self { ballista, maps: None }
    }

    pub fn of_maps(
        job: JobId,
        stage: usize,
        partitions: Vec<usize>,
        writer: ShuffleWriteExec,
    ) -> Result<Self> {
        let unused = ShuffleWriterExec::try_new(job, stage, writer.input().clone(), String::new())?
            .with_global_output_partition_ids(partitions.clone());
        let partition_of_map = writer.keys().is_empty().then(|| {
            compute_global_output_partition_ids(&(Arc::new(unused.clone()) as AnyPlan), &partitions)
        });
        Ok(Self {
            ballista: Arc::new(DefaultQueryStageExec::new(ShuffleWriterVariant::Passthrough(
                unused,
            ))),
            maps: Some(MapWork { writer, partition_of_map, report: OnceLock::new() }),
        })
    }
}

impl MapWork {
    /// All at once, since a repartitioning below stalls unless each of its outputs is read.
    async fn commit_all(&self, context: &Arc<TaskContext>) -> Result<Vec<Commit>> {
        let maps = 0..self.writer.properties().partitioning.partition_count();
        let writes = maps.map(|map| {
            let (writer, context) = (self.writer.clone(), context.clone());
            let write = SpawnedTask::spawn(async move { writer.write(map, context).await });
            async {
                write
                    .join_unwind()
                    .await
                    .map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
            }
        });
        let mut commits: Vec<Commit> = FuturesUnordered::from_iter(writes).try_collect().await?;
        commits.sort_by_key(|commit| commit.location.map());
        Ok(commits)
    }

    async fn run(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let commits = self.commit_all(&context).await?;
        // Empty partitions are named too, since a rerun of this task may put rows in them.
        let ids: Vec<usize> = match &self.partition_of_map {
            Some(ids) => (0..commits.len()).map(|map| *ids.get(map).unwrap_or(&map)).collect(),
            None => (0..self.writer.maps().shuffle.partitions() as usize).collect(),
        };
        let empty = ShuffleWritePartition { file_id: Some(task as u64), ..Default::default() };
        let mut partitions: Vec<_> = ids
            .iter()
            .map(|&id| ShuffleWritePartition { partition_id: id as u64, ..empty })
            .collect();
        let mut report = Report::default();
        for (map, commit) in commits.iter().enumerate() {
            report.locations.push(commit.location.to_bytes());
            for size in &commit.sizes {
                let place =
                    if self.partition_of_map.is_some() { map } else { size.partition as usize };
                partitions[place].num_rows += size.rows;
                partitions[place].num_batches += size.records;
                partitions[place].num_bytes += size.record_bytes;
                report.stored_bytes += size.stored_bytes;
            }
        }
        self.report.get_or_init(|| report.as_column());
        Ok(partitions)
    }
}

/// Ballista's own writer wraps what failed below it, in an error that hides its source.
fn deep_cause(error: &DataFusionError) -> Option<&dovetail::Error> {
    if let DataFusionError::External(outer) = error.find_root()
        && let Some(BallistaError::DataFusionError(inner)) = outer.downcast_ref()
    {
        return deep_cause(inner);
    }
    cause(error)
}

/// Ballista tries a task again only after an I/O error or a fetch failure. The latter names
/// Dovetail's map here, and the scheduler finds the task that wrote it.
fn for_ballista(error: DataFusionError) -> DataFusionError {
    let Some(cause) = deep_cause(&error) else { return error };
    match (cause.kind(), cause.shuffle().zip(cause.output())) {
        (ErrorKind::OutputLost | ErrorKind::OutputCorrupt, Some((stage, output))) => {
            let (stage, map) = (stage as usize, output.map as usize);
            BallistaError::FetchFailed(String::new(), stage, map, cause.to_string())
                .into_datafusion()
        }
        (ErrorKind::Unavailable, _) => io::Error::other(cause.to_string()).into(),
        _ => DataFusionError::Execution(cause.to_string()),
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let outcome = match &self.maps {
            Some(maps) => maps.run(task, context).await,
            None => self.ballista.execute_query_stage(task, context).await,
        };
        outcome.map_err(for_ballista)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        match &self.maps {
            Some(maps) => collect_plan_metrics(&maps.writer),
            None => self.ballista.collect_plan_metrics(),
        }
    }

    fn collect_runtime_stats_reports(&self) -> Vec<RuntimeStatsReport> {
        self.ballista.collect_runtime_stats_reports()
    }

    fn collect_window_state_reports(&self) -> Result<Vec<WindowStateReport>> {
        match &self.maps {
            Some(MapWork { partition_of_map: None, .. }) => Ok(Vec::new()),
            _ => self.ballista.collect_window_state_reports(),
        }
    }

    fn collect_column_stats(&self) -> Vec<TaskColumnStats> {
        match &self.maps {
            Some(maps) => maps.report.get().cloned().into_iter().collect(),
            None => self.ballista.collect_column_stats(),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.maps {
            Some(maps) => {
                write!(
                    out,
                    "{}",
                    DisplayableExecutionPlan::with_metrics(&maps.writer).indent(false)
                )
            }
            None => write!(out, "{}", self.ballista),
        }
    }
}
