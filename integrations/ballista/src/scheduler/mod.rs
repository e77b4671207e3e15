//! The scheduler's side: it records each job's outputs, plans their reads, and runs again those
//! that are lost.

mod graph;
mod jobs;
mod nodes;
mod outputs;
mod policy;
mod recovery;
mod reruns;
mod slots;

use std::mem;
use std::sync::Arc;

use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use dovetail::Client;

use crate::codec;

/// Executors take no larger message by default, and the scheduler cannot see their limits.
const LARGEST_MESSAGE: u32 = 16 << 20;

/// Makes a scheduler keep its jobs' shuffles in the client's roots. A physical codec and a task
/// distribution policy that `config` already has are kept.
pub fn configure(config: &mut SchedulerConfig, client: &Client) -> dovetail::Result<()> {
    let jobs = Arc::new(jobs::Jobs::new(client)?);
    let message_limit = LARGEST_MESSAGE
        .min(config.grpc_client_max_message_size)
        .min(config.grpc_server_max_decoding_message_size)
        .min(config.grpc_server_max_encoding_message_size);
    let nodes = nodes::Nodes { jobs: jobs.clone(), message_limit: message_limit as usize };
    config.override_physical_codec =
        Some(codec::around(config.override_physical_codec.take(), nodes));
    let policy = policy::Policy::new(jobs, mem::take(&mut config.task_distribution), message_limit);
    config.task_distribution = TaskDistributionPolicy::Custom(Arc::new(policy));
    Ok(())
}

/// A task of a job, by Ballista's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct TaskId {
    stage: usize,
    task: usize,
}
