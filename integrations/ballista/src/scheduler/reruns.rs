//! Finished tasks that must run again. Ballista's adaptive graph cannot take back a finished stage,
//! so they run beside the graph, under numbers of their own, and only their outputs are replaced.

use std::collections::{BTreeSet, HashMap};

use ballista_core::JobId;
use ballista_core::serde::protobuf::{AvailableVcores, job_status};
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::BoundTask;
use ballista_scheduler::state::execution_graph::{
    ExecutionGraph, RunningTaskInfo, TaskDescription,
};
use ballista_scheduler::state::execution_stage::ExecutionStage;

use super::TaskId;

/// Above any number that Ballista gives a task.
const FIRST_NUMBER: usize = 1_000_000_000;

#[derive(Default)]
pub struct Reruns {
    waiting: BTreeSet<TaskId>,
    /// By the task that each stands for. A run that is not here no longer counts.
    running: HashMap<TaskId, Run>,
    /// Of every run so far, since even one that no longer counts gives them back.
    vcores: Vec<u32>,
    failures: HashMap<TaskId, usize>,
    losses: HashMap<TaskId, usize>,
}

struct Run {
    id: TaskId,
    executor: String,
}

impl Run {
    fn info(&self, job: &JobId) -> RunningTaskInfo {
        let (TaskId { stage, task }, executor_id) = (self.id, self.executor.clone());
        RunningTaskInfo { task_id: task, job_id: job.clone(), stage_id: stage, executor_id }
    }
}

impl Reruns {
    pub fn are_done(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }

    /// Gives the run that was under way for the task, if any, to be cancelled.
    pub fn require(&mut self, job: &JobId, task: TaskId) -> Option<RunningTaskInfo> {
        self.waiting.insert(task);
        self.running.remove(&task).map(|run| run.info(job))
    }

    /// Gives how often the task's reruns have failed.
    pub fn count_failure(&mut self, task: TaskId) -> usize {
        *self.failures.entry(task).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Gives how often the task's output has been lost.
    pub fn count_loss(&mut self, task: TaskId) -> usize {
        *self.losses.entry(task).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Gives the task that a run stood for, if that run still counts.
    pub fn end(&mut self, run: TaskId) -> Option<TaskId> {
        self.running.extract_if(|_, running| running.id == run).map(|(task, _)| task).next()
    }

    pub fn lose_executor(&mut self, executor: &str) {
        let lost = self.running.extract_if(|_, run| run.executor == executor);
        self.waiting.extend(lost.map(|(task, _)| task));
    }

    pub fn running(&self, job: &JobId) -> impl Iterator<Item = RunningTaskInfo> {
        self.running.values().map(|run| run.info(job))
    }

    pub fn vcores_of(&self, task: usize) -> Option<u32> {
        self.vcores.get(task.checked_sub(FIRST_NUMBER)?).copied()
    }

    /// One stage at a time, from the lowest, since a stage reads only those with lower numbers.
    pub fn bind(
        &mut self,
        graph: &dyn ExecutionGraph,
        budgets: &mut [&mut AvailableVcores],
        most_tasks: usize,
    ) -> Vec<BoundTask> {
        let mut bound = Vec::new();
        while let Some(&task) = self.waiting.first()
            && bound.len() < most_tasks
            && matches!(graph.status().status, Some(job_status::Status::Running(_)))
            && self.running.keys().all(|running| running.stage >= task.stage)
            && let Some(ExecutionStage::Successful(stage)) = graph.stages().get(&task.stage)
            && let Some(free) = budgets.iter_mut().max_by_key(|budget| budget.vcores)
            && free.vcores > 0
        {
            let first_run = &stage.task_infos[task.task];
            let id = TaskId { task: FIRST_NUMBER + self.vcores.len(), ..task };
            let vcores = first_run.vcores_consumed.min(free.vcores);
            free.vcores -= vcores;
            self.vcores.push(vcores);
            self.waiting.remove(&task);
            self.running.insert(task, Run { id, executor: free.executor_id.clone() });
            let description = TaskDescription {
                session_id: graph.session_id().to_owned(),
                key: TaskKey {
                    job_id: graph.job_id().clone(),
                    stage_id: id.stage,
                    task_id: id.task,
                },
                stage_attempt_num: stage.stage_attempt_num,
                task_attempt: 0,
                global_input_partition_ids: first_run.global_input_partition_ids.clone(),
                // This sizes the task's memory pool, which must hold the same partitions again.
                vcores_consumed: first_run.vcores_consumed,
                plan: stage.plan.clone(),
                session_config: stage.session_config.clone(),
            };
            bound.push((free.executor_id.clone(), description));
        }
        bound
    }
}
