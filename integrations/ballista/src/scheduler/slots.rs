//! Tasks that hold vcores, where Ballista's graph would say otherwise.
//!
//! The scheduler gets a task's vcores back from its status while the job lives, or else from the
//! list of running tasks when the job is aborted. Each task must go one of those ways, once.

use std::collections::{HashMap, HashSet};

use ballista_scheduler::state::execution_graph::RunningTaskInfo;

use super::TaskId;

#[derive(Default)]
pub struct Slots {
    reported: HashSet<TaskId>,
    /// Tasks that no longer count, and have not ended.
    abandoned: HashMap<TaskId, RunningTaskInfo>,
}

fn id_of(task: &RunningTaskInfo) -> TaskId {
    TaskId { stage: task.stage_id, task: task.task_id }
}

impl Slots {
    pub fn report(&mut self, id: TaskId) {
        self.reported.insert(id);
        self.abandoned.remove(&id);
    }

    pub fn abandon(&mut self, task: &RunningTaskInfo) {
        if !self.reported.contains(&id_of(task)) {
            self.abandoned.insert(id_of(task), task.clone());
        }
    }

    pub fn lose_executor(&mut self, executor: &str) {
        self.abandoned.retain(|_, task| task.executor_id != executor);
    }

    pub fn are_settled(&self) -> bool {
        self.abandoned.is_empty()
    }

    pub fn held(&self, running: Vec<RunningTaskInfo>) -> Vec<RunningTaskInfo> {
        let unreported = running.into_iter().filter(|task| !self.reported.contains(&id_of(task)));
        unreported.chain(self.abandoned.values().cloned()).collect()
    }
}
