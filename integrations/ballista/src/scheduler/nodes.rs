//! Gives the shuffle nodes of a task their maps and plans, as the task is sent.

use std::mem;
use std::sync::Arc;

use ballista_core::execution_plans::{
    RangeShuffleReaderExec, RangeShuffleWriterExec, ShuffleReaderExec, ShuffleWriter,
    ShuffleWriterExec, SortShuffleWriterExec,
};
use ballista_core::serde::scheduler::PartitionLocation;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, resources_err};
use dovetail::Plan;
use prost::Message;

use super::jobs::Jobs;
use crate::codec::{AnyPlan, Side};
use crate::wire::{Node, Plans};

#[derive(Debug)]
pub struct Nodes {
    pub jobs: Arc<Jobs>,
    pub message_limit: usize,
}

pub fn as_writer(plan: &AnyPlan) -> Option<&dyn ShuffleWriter> {
    let hashed = plan.downcast_ref::<SortShuffleWriterExec>().map(|it| it as _);
    let ranged = plan.downcast_ref::<RangeShuffleWriterExec>().map(|it| it as _);
    hashed.or(ranged).or(plan.downcast_ref::<ShuffleWriterExec>().map(|it| it as _))
}

impl Side for Nodes {
    fn split(&self, plan: &AnyPlan) -> Result<Option<(AnyPlan, Node)>> {
        let Some(writer) = as_writer(plan) else { return self.split_reader(plan) };
        self.check_size(plan, writer.stage_id())?;
        let job = self.jobs.get(writer.job_id())?;
        let assigned =
            job.outputs.lock().assign(writer.stage_id(), writer.input_partition_count())?;
        let node = |assignment| Node {
            job: writer.job_id().to_string(),
            assignment: Some(assignment),
            ..Node::default()
        };
        Ok(assigned.map(|assignment| (plan.clone(), node(assignment))))
    }
}

impl Nodes {
    /// Ballista would take a failed launch for a lost executor, and go on to the next.
    fn check_size(&self, task: &AnyPlan, stage: usize) -> Result<()> {
        let mut bytes = 0;
        task.apply(|plan| {
            bytes += self.split_reader(plan)?.map_or(0, |(_, node)| node.encoded_len());
            Ok(TreeNodeRecursion::Continue)
        })?;
        if bytes > self.message_limit {
            return resources_err!(
                "the plans of a task of stage {stage} take {bytes} bytes, over the limit of {}. Use \
                 fewer partitions, or lower ballista.scheduler.max_partitions_per_task",
                self.message_limit
            );
        }
        Ok(())
    }

    fn split_reader(&self, plan: &AnyPlan) -> Result<Option<(AnyPlan, Node)>> {
        if let Some(mut reader) = plan.downcast_ref::<ShuffleReaderExec>().cloned() {
            let node = self.take_locations(reader.stage_id, &mut reader.partition, false)?;
            return Ok(Some((Arc::new(reader), node)));
        }
        if let Some(mut reader) = plan.downcast_ref::<RangeShuffleReaderExec>().cloned() {
            let node = self.take_locations(reader.stage_id, &mut reader.partition, true)?;
            return Ok(Some((Arc::new(reader), node)));
        }
        Ok(None)
    }

    fn take_locations(
        &self,
        stage: usize,
        partitions: &mut [Vec<PartitionLocation>],
        are_merged: bool,
    ) -> Result<Node> {
        let mut node = Node::default();
        for locations in partitions.iter_mut().map(mem::take) {
            let mut plans = Vec::new();
            if let Some(job) = locations.first().map(|location| &location.partition_id.job_id) {
                plans = self.jobs.get(job)?.outputs.lock().plans(stage, &locations, are_merged)?;
                node.job = job.to_string();
            }
            node.partitions.push(Plans { plans: plans.iter().map(Plan::to_bytes).collect() });
        }
        Ok(node)
    }
}
