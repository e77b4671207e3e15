//! The one hook that sees each job before its first task, in both of Ballista's scheduling modes.
//! It adopts new jobs, places reruns, and leaves all other tasks to the policy that was chosen.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata};
use ballista_scheduler::cluster::memory::InMemoryClusterState;
use ballista_scheduler::cluster::{BoundTask, ClusterState, DistributionPolicy};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::execution_graph::{ExecutionGraph, TaskDescription};
use ballista_scheduler::state::execution_stage::ExecutionStage;
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion::common::Result;
use datafusion::physical_plan::displayable;

use super::graph::Graph;
use super::jobs::Jobs;
use super::nodes::as_writer;

type RunningJobs = Arc<HashMap<JobId, JobInfoCache>>;

#[derive(Debug)]
pub struct Policy {
    jobs: Arc<Jobs>,
    chosen: TaskDistributionPolicy,
    /// What one message to or from an executor may carry of plans and outputs. It holds at most one
    /// task for each vcore, so a job may keep inline this much over the most vcores seen.
    message_room: usize,
    most_vcores: AtomicUsize,
}

impl Policy {
    pub fn new(jobs: Arc<Jobs>, chosen: TaskDistributionPolicy, message_limit: u32) -> Self {
        Self { jobs, chosen, message_room: message_limit as usize / 2, most_vcores: 1.into() }
    }

    /// With very many maps, an executor gets its tasks in several messages.
    fn tasks_per_message(&self, plan_bytes: usize) -> usize {
        (self.message_room / plan_bytes.max(1)).max(1)
    }

    /// Ballista's own policies can be reached only through a cluster's state.
    async fn bind_as_chosen(
        &self,
        budgets: &[&mut AvailableVcores],
        most_tasks: u32,
        running: RunningJobs,
    ) -> Result<Vec<BoundTask>, BallistaError> {
        let cluster = InMemoryClusterState::default();
        for budget in budgets {
            let (id, vcores) = (&budget.executor_id, budget.vcores.min(most_tasks));
            let metadata = ExecutorMetadata {
                id: id.clone(),
                host: String::new(),
                port: 0,
                grpc_port: 0,
                specification: Default::default(),
                os_info: Default::default(),
            };
            let free = ExecutorData {
                executor_id: id.clone(),
                total_vcores: vcores,
                available_vcores: vcores,
            };
            cluster.register_executor(metadata, free).await?;
        }
        cluster.bind_schedulable_tasks(self.chosen.clone(), running, None).await
    }

    async fn add_stage_of(&self, task: &TaskDescription, running: &RunningJobs) -> Result<()> {
        let (job, id) = (self.jobs.get(&task.key.job_id)?, task.key.stage_id);
        let graph = running[&task.key.job_id].execution_graph.read().await;
        let mut outputs = job.outputs.lock();
        if let Some(writer) = as_writer(&task.plan)
            && !outputs.has_stage(id)
            && !is_last(graph.as_ref(), id)
        {
            outputs.add_stage(
                id,
                writer.input_partition_count(),
                writer.shuffle_output_partitioning().map(|hash| hash.partition_count() as u32),
                self.message_room / self.most_vcores.load(Relaxed),
                |other| matches!(graph.stages().get(&other), Some(ExecutionStage::Running(_))),
            );
        }
        Ok(())
    }
}

/// An adaptive graph links no stages, and its root's type is private, so only the root's text tells.
fn is_last(graph: &dyn ExecutionGraph, stage: usize) -> bool {
    let root = graph.physical_plan();
    match root.name() {
        "AdaptiveDatafusionExec" => displayable(root.as_ref())
            .one_line()
            .to_string()
            .contains(&format!("stage_id={stage},")),
        _ => graph.stages().get(&stage).is_some_and(|stage| stage.output_links().is_empty()),
    }
}

#[async_trait]
impl DistributionPolicy for Policy {
    async fn bind_tasks(
        &self,
        mut budgets: Vec<&mut AvailableVcores>,
        running: RunningJobs,
    ) -> Result<Vec<BoundTask>> {
        let vcores = budgets.iter().map(|budget| budget.vcores as usize).max();
        self.most_vcores.fetch_max(vcores.unwrap_or(0), Relaxed);

        let (mut bound, mut plan_bytes) = (Vec::new(), 0);
        for (id, info) in running.iter() {
            let mut graph = info.execution_graph.write().await;
            let job = match self.jobs.get(id) {
                Ok(job) => job,
                Err(_) => {
                    let (job, lifetime) = self.jobs.start(id)?;
                    let stand_in = graph.cloned();
                    let ballista = mem::replace(&mut *graph, stand_in);
                    *graph = Box::new(Graph::new(ballista, job.clone(), lifetime));
                    job
                }
            };
            let job_bytes = job.outputs.lock().plan_bytes();
            let most_reruns = self.tasks_per_message(job_bytes);
            bound.extend(job.reruns.lock().bind(graph.as_ref(), &mut budgets, most_reruns));
            plan_bytes = plan_bytes.max(job_bytes);
        }

        let most_tasks = self.tasks_per_message(plan_bytes) as u32;
        let tasks = self.bind_as_chosen(&budgets, most_tasks, running.clone()).await;
        let mut budgets: HashMap<_, _> =
            budgets.into_iter().map(|budget| (budget.executor_id.clone(), budget)).collect();
        for (executor, task) in tasks.map_err(BallistaError::into_datafusion)? {
            budgets.entry(executor.clone()).and_modify(|free| free.vcores -= task.vcores_consumed);
            self.add_stage_of(&task, &running).await?;
            bound.push((executor, task));
        }
        Ok(bound)
    }

    fn name(&self) -> &str {
        "dovetail"
    }
}
