//! Decides what each task's status means, before Ballista's graph hears of it.

use std::collections::{BTreeMap, HashSet};

use ballista_core::error::{BallistaError, Result};
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::task_status::Status;
use ballista_core::serde::protobuf::{FailedTask, SuccessfulTask, TaskStatus, job_status};
use ballista_core::serde::scheduler::ExecutorMetadata;
use ballista_core::utils::get_current_time;
use ballista_scheduler::scheduler_server::event::QueryStageSchedulerEvent as Event;
use ballista_scheduler::state::execution_graph::{ExecutionGraph, RunningTaskInfo};
use ballista_scheduler::state::execution_stage::ExecutionStage;

use super::TaskId;
use super::jobs::Job;
use crate::wire::Report;

pub struct Recovery<'a> {
    pub graph: &'a mut dyn ExecutionGraph,
    pub job: &'a Job,
    /// Where the statuses came from.
    pub executor: &'a ExecutorMetadata,
    pub max_task_failures: usize,
    pub max_stage_failures: usize,
    pub events: Vec<Event>,
}

pub fn status_of(graph: &dyn ExecutionGraph, id: TaskId) -> Option<&Status> {
    Some(&graph.stages().get(&id.stage)?.task_infos()?.get(id.task)?.task_status)
}

impl Recovery<'_> {
    /// An error fails the job. The scheduler would only log it, and the job would hang.
    pub fn take(&mut self, status: TaskStatus) {
        let id = TaskId { stage: status.stage_id as usize, task: status.task_id as usize };
        self.job.slots.lock().report(id);
        let Some(job_status::Status::Running(running)) = &self.graph.status().status else {
            return;
        };
        let queued_at = running.queued_at;
        if let Err(error) = self.dispatch(id, status) {
            self.graph.fail_job(error.to_string());
            self.events.push(Event::JobRunningFailed {
                job_id: self.graph.job_id().clone(),
                fail_message: error.to_string(),
                queued_at,
                failed_at: get_current_time() as u64,
            });
        }
    }

    fn dispatch(&mut self, id: TaskId, mut status: TaskStatus) -> Result<()> {
        let rerun_of = self.job.reruns.lock().end(id);
        if rerun_of.is_none() && !matches!(status_of(self.graph, id), Some(Status::Running(_))) {
            return Ok(());
        }
        self.drop_odd_metrics(id.stage, &mut status);
        let is_shuffled = self.job.outputs.lock().has_stage(id.stage);
        match (&mut status.status, rerun_of) {
            (
                Some(Status::Failed(FailedTask {
                    failed_reason: Some(FailedReason::FetchPartitionError(lost)),
                    error,
                    ..
                })),
                _,
            ) => self.lose_map(lost.map_stage_id as usize, lost.map_partition_id, error),
            (Some(Status::Successful(success)), Some(task)) if is_shuffled => {
                self.replace(task, success)
            }
            // A finished last stage whose job still waits for a stage that was planned away.
            (Some(Status::Successful(_)), Some(_)) => Ok(()),
            (Some(Status::Failed(failure)), Some(task)) => self.retry(task, failure),
            (Some(Status::Successful(success)), None) if is_shuffled => {
                self.record(id, success)?;
                // Ballista forgets what a lost executor wrote. No executor has this name.
                success.executor_id = format!("{}/{}/{}", self.executor.id, id.stage, id.task);
                let holder =
                    ExecutorMetadata { id: success.executor_id.clone(), ..self.executor.clone() };
                self.tell_graph(&holder, status)
            }
            _ => self.tell_graph(self.executor, status),
        }
    }

    /// Tasks of a union with a constant row differ in their operators, which Ballista takes for an error.
    fn drop_odd_metrics(&self, stage: usize, status: &mut TaskStatus) {
        if let Some(ExecutionStage::Running(stage)) = self.graph.stages().get(&stage)
            && stage.stage_metrics.as_ref().is_some_and(|known| known.len() != status.metrics.len())
        {
            status.metrics.clear();
        }
    }

    fn tell_graph(&mut self, executor: &ExecutorMetadata, status: TaskStatus) -> Result<()> {
        let (tasks, stages) = (self.max_task_failures, self.max_stage_failures);
        self.events.extend(self.graph.update_task_status(executor, vec![status], tasks, stages)?);
        Ok(())
    }

    fn record(&self, id: TaskId, success: &mut SuccessfulTask) -> Result<()> {
        let executor = &self.executor.id;
        let refuse = |cause| BallistaError::General(format!("executor {executor} {cause}"));
        let report =
            Report::take_from(success).ok_or_else(|| refuse("reported no output".into()))?;
        let recorded = self.job.outputs.lock().record(id, &report, &success.partitions);
        recorded.map_err(|error| refuse(format!("wrote what the scheduler cannot use: {error}")))
    }

    fn replace(&mut self, task: TaskId, rerun: &mut SuccessfulTask) -> Result<()> {
        // Later stages were planned from the first run's ranges of keys and sums of windows.
        let ranges = |run: &SuccessfulTask| {
            run.runtime_stats.iter().map(|report| report.partitions.clone()).collect::<Vec<_>>()
        };
        if let Some(Status::Successful(first)) = status_of(self.graph, task)
            && (ranges(first) != ranges(rerun) || first.window_state != rerun.window_state)
        {
            return Err(BallistaError::General(format!(
                "a task of stage {} ran again after output was lost, and gave other ranges or \
                 window sums than the later stages were planned with. Run the query again",
                task.stage
            )));
        }
        self.record(task, rerun)
    }

    fn retry(&mut self, task: TaskId, failure: &FailedTask) -> Result<()> {
        let mut reruns = self.job.reruns.lock();
        if !failure.retryable
            || (failure.count_to_failures && reruns.count_failure(task) > self.max_task_failures)
        {
            let message = format!("a rerun in stage {} failed: {}", task.stage, failure.error);
            return Err(BallistaError::General(message));
        }
        reruns.require(self.graph.job_id(), task);
        Ok(())
    }

    /// A rerun may spread its rows differently, so all that was made from the first run goes too.
    fn lose_map(&mut self, stage: usize, map: u32, cause: &str) -> Result<()> {
        let (job, writer) =
            (self.graph.job_id().clone(), self.job.outputs.lock().writer_of(stage, map));
        let lost = writer.ok_or_else(|| BallistaError::General(cause.to_owned()))?;
        let losses = self.job.reruns.lock().count_loss(lost);
        if losses >= self.max_stage_failures {
            return Err(BallistaError::General(format!(
                "the output of task {} of stage {stage} was lost {losses} times: {cause}",
                lost.task
            )));
        }
        log::warn!("Job {job} runs task {} of stage {stage} again: {cause}", lost.task);

        let (mut changed, mut finished, mut unfinished) =
            (HashSet::from([stage]), vec![lost], Vec::new());
        for (&id, stage) in BTreeMap::from_iter(self.graph.stages()) {
            match stage {
                ExecutionStage::Successful(reader)
                    if reader.inputs.keys().any(|it| changed.contains(it)) =>
                {
                    let tasks = reader
                        .task_infos
                        .iter()
                        .filter(|it| matches!(it.task_status, Status::Successful(_)));
                    finished.extend(tasks.map(|info| TaskId { stage: id, task: info.task_id }));
                    changed.insert(id);
                }
                ExecutionStage::Running(reader)
                    if reader.inputs.keys().any(|it| changed.contains(it)) =>
                {
                    unfinished.extend(
                        (0..reader.task_infos.len()).map(|task| TaskId { stage: id, task }),
                    );
                }
                _ => {}
            }
        }
        let mut cancelled: Vec<_> = finished
            .into_iter()
            .filter_map(|task| self.job.reruns.lock().require(&job, task))
            .collect();
        // Running tasks go first, since taking back a result takes all that its executor has.
        unfinished
            .sort_by_key(|&task| !matches!(status_of(self.graph, task), Some(Status::Running(_))));
        for task in unfinished {
            cancelled.extend(self.take_back(task)?);
        }
        cancelled.iter().for_each(|task| self.job.slots.lock().abandon(task));
        self.events.push(Event::CancelTasks(cancelled));
        Ok(())
    }

    /// Has Ballista run a task of a running stage again. Gives it if it is to be cancelled.
    fn take_back(&mut self, id: TaskId) -> Result<Option<RunningTaskInfo>> {
        match status_of(self.graph, id).cloned() {
            Some(Status::Successful(success)) => {
                self.graph.reset_stages_on_lost_executor(&success.executor_id).map(|_| None)
            }
            Some(Status::Running(running)) => {
                let status = TaskStatus {
                    stage_id: id.stage as u32,
                    task_id: id.task as u32,
                    status: Some(Status::Failed(BallistaError::Cancelled.into())),
                    ..TaskStatus::default()
                };
                self.tell_graph(self.executor, status)?;
                self.forgive(id);
                Ok(Some(RunningTaskInfo {
                    task_id: id.task,
                    job_id: self.graph.job_id().clone(),
                    stage_id: id.stage,
                    executor_id: running.executor_id,
                }))
            }
            _ => Ok(None),
        }
    }

    /// Ballista counts a cancelled task as failed, which would use up its retries.
    fn forgive(&mut self, id: TaskId) {
        let others: Vec<_> =
            self.graph.stages().keys().copied().filter(|&it| it != id.stage).collect();
        if let Some(stage) = self.graph.fetch_running_stage(&others) {
            for &partition in &stage.task_infos[id.task].global_input_partition_ids {
                let failures = &mut stage.task_failure_numbers[partition];
                *failures = failures.saturating_sub(1);
            }
        }
    }
}
