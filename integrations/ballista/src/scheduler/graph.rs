//! Stands between the scheduler and Ballista's graph of a job, static or adaptive.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::{JobStatus, TaskStatus, job_status, task_status};
use ballista_core::serde::scheduler::{ExecutorMetadata, PartitionLocation};
use ballista_scheduler::scheduler_server::event::QueryStageSchedulerEvent;
use ballista_scheduler::state::execution_graph::{
    ExecutionGraph, ExecutionGraphBox, RunningTaskInfo,
};
use ballista_scheduler::state::execution_stage::{ExecutionStage, RunningStage};
use datafusion::prelude::SessionConfig;

use super::TaskId;
use super::jobs::{Job, Lifetime};
use super::recovery::{Recovery, status_of};
use crate::codec::AnyPlan;
use crate::forward::forward;

pub struct Graph {
    ballista: ExecutionGraphBox,
    job: Arc<Job>,
    /// The scheduler drops its graph however a job ends, and keeps only copies, which have none.
    _lifetime: Option<Lifetime>,
}

impl Graph {
    pub fn new(ballista: ExecutionGraphBox, job: Arc<Job>, lifetime: Lifetime) -> Self {
        Self { ballista, job, _lifetime: Some(lifetime) }
    }

    fn counts(&self, stage: usize, task: usize) -> bool {
        let status = status_of(self.ballista.as_ref(), TaskId { stage, task });
        matches!(status, Some(task_status::Status::Successful(_)))
    }

    /// A static graph keeps the results of tasks that it has since run again.
    fn drop_stale_results(&mut self) {
        let mut status = self.status().clone();
        if let Some(job_status::Status::Successful(job)) = &mut status.status {
            job.partition_location.retain(|result| {
                let stage = result.partition_id.as_ref().map_or(0, |id| id.stage_id);
                self.counts(stage as usize, result.map_partition_id as usize)
            });
            self.update_status(status);
        }
    }
}

impl ExecutionGraph for Graph {
    fn update_task_status(
        &mut self,
        executor: &ExecutorMetadata,
        statuses: Vec<TaskStatus>,
        max_task_failures: usize,
        max_stage_failures: usize,
    ) -> Result<Vec<QueryStageSchedulerEvent>> {
        let mut recovery = Recovery {
            graph: self.ballista.as_mut(),
            job: &self.job,
            executor,
            max_task_failures,
            max_stage_failures,
            events: Vec::new(),
        };
        statuses.into_iter().for_each(|status| recovery.take(status));
        let events = recovery.events;
        self.drop_stale_results();
        Ok(events)
    }

    /// Other tasks wait for the reruns, since they may read what those replace. They also wait for
    /// abandoned tasks, which would keep their vcores if the job succeeded before they ended.
    fn fetch_running_stage(&mut self, black_list: &[usize]) -> Option<&mut RunningStage> {
        let may_go_on = self.job.reruns.lock().are_done() && self.job.slots.lock().are_settled();
        self.ballista.fetch_running_stage(black_list).filter(|_| may_go_on)
    }

    fn reset_stages_on_lost_executor(
        &mut self,
        executor: &str,
    ) -> Result<(HashSet<usize>, Vec<RunningTaskInfo>)> {
        self.job.reruns.lock().lose_executor(executor);
        self.job.slots.lock().lose_executor(executor);
        self.ballista.reset_stages_on_lost_executor(executor)
    }

    fn running_tasks(&self) -> Vec<RunningTaskInfo> {
        let mut tasks = self.ballista.running_tasks();
        tasks.extend(self.job.reruns.lock().running(self.job_id()));
        self.job.slots.lock().held(tasks)
    }

    fn task_vcores(&self, stage: usize, task: usize) -> Option<u32> {
        self.job.reruns.lock().vcores_of(task).or_else(|| self.ballista.task_vcores(stage, task))
    }

    fn output_locations(&self) -> Vec<PartitionLocation> {
        let mut results = self.ballista.output_locations();
        results.retain(|result| self.counts(result.partition_id.stage_id, result.map_partition_id));
        results
    }

    fn cloned(&self) -> ExecutionGraphBox {
        Box::new(Self { ballista: self.ballista.cloned(), job: self.job.clone(), _lifetime: None })
    }

    forward! {
        to ballista;
        fn job_id(&self) -> &JobId;
        fn job_name(&self) -> &str;
        fn session_id(&self) -> &str;
        fn scheduler_id(&self) -> Option<&str>;
        fn session_config(&self) -> Arc<SessionConfig>;
        fn status(&self) -> &JobStatus;
        fn logical_plan(&self) -> Option<&str>;
        fn physical_plan(&self) -> AnyPlan;
        fn start_time(&self) -> u64;
        fn end_time(&self) -> u64;
        fn completed_stages(&self) -> usize;
        fn is_successful(&self) -> bool;
        fn running_stages(&self) -> Vec<usize>;
        fn available_tasks(&self) -> usize;
        fn stages(&self) -> &HashMap<usize, ExecutionStage>;
        fn stage_count(&self) -> usize;
    }

    forward! {
        to ballista;
        fn revive(&mut self) -> bool;
        fn update_status(&mut self, status: JobStatus) -> ();
        fn resolve_stage(&mut self, stage: usize) -> Result<bool>;
        fn succeed_stage(&mut self, stage: usize) -> bool;
        fn fail_stage(&mut self, stage: usize, error: String) -> bool;
        fn rollback_running_stage(&mut self, stage: usize, reasons: HashSet<String>)
            -> Result<Vec<RunningTaskInfo>>;
        fn rollback_resolved_stage(&mut self, stage: usize) -> Result<bool>;
        fn rerun_successful_stage(&mut self, stage: usize) -> bool;
        fn fail_job(&mut self, error: String) -> ();
        fn succeed_job(&mut self) -> Result<()>;
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.ballista.fmt(out)
    }
}
