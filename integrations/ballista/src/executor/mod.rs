//! The executor's side: it runs the plans that the scheduler put in place of Ballista's.

mod nodes;
mod task;

use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::execution_plans::{RangeShuffleReaderExec, ShuffleReaderExec};
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use ballista_executor::executor_process::ExecutorProcessConfig;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, config_err};
use datafusion::prelude::SessionConfig;
use dovetail::Client;
use dovetail_datafusion::ShuffleWriteExec;

use crate::codec::{self, AnyPlan};
use task::Task;

/// Makes an executor keep its shuffles in the client's roots, which must be the scheduler's. A
/// physical codec that `config` already has is kept, and an execution engine is replaced.
pub fn configure(config: &mut ExecutorProcessConfig, client: &Client) {
    let nodes = nodes::Nodes(client.clone());
    config.override_physical_codec =
        Some(codec::around(config.override_physical_codec.take(), nodes));
    config.override_execution_engine = Some(Arc::new(Engine));
}

struct Engine;

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: AnyPlan,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        if plan.exists(|node| {
            Ok(node.is::<ShuffleReaderExec>() || node.is::<RangeShuffleReaderExec>())
        })? {
            return config_err!(
                "this executor shuffles through Dovetail, and its scheduler does not. Start \
                 dovetail-ballista-scheduler in place of ballista-scheduler"
            );
        }
        let task =
            match plan.downcast_ref::<ShuffleWriteExec>() {
                Some(writer) => Task::of_maps(job, stage, partitions, writer.clone())?,
                None => Task::of_results(DefaultExecutionEngine::new().create_query_stage_exec(
                    job, stage, task, partitions, plan, work_dir, config,
                )?),
            };
        Ok(Arc::new(task))
    }
}
