//! Makes Dovetail's plans of the shuffle nodes that the scheduler sends.

use std::sync::Arc;

use ballista_core::execution_plans::{RangeShuffleReaderExec, SortShuffleWriterExec};
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use dovetail::{Client, Plan, Shuffle, WriterOptions};
use dovetail_datafusion::{Maps, ShuffleReadExec, ShuffleWriteExec, external};

use crate::codec::{AnyPlan, Side};
use crate::wire::{Assignment, Node, Plans};

#[derive(Debug)]
pub struct Nodes(pub Client);

impl Side for Nodes {
    fn join(&self, ballista: AnyPlan, node: Node) -> Result<AnyPlan> {
        let client = self.0.labelled([("query", &node.job)]).map_err(external)?;
        Ok(match node.assignment {
            Some(assignment) => Arc::new(writer(&client, &ballista, assignment)?),
            None => Arc::new(reader(&client, &ballista, &node.partitions)?),
        })
    }
}

fn writer(client: &Client, ballista: &AnyPlan, given: Assignment) -> Result<ShuffleWriteExec> {
    let [input] = ballista.children()[..] else {
        return exec_err!("{} is no shuffle writer", ballista.name());
    };
    let hashed = ballista.downcast_ref::<SortShuffleWriterExec>();
    let keys = match hashed.map(SortShuffleWriterExec::shuffle_output_partitioning) {
        Some(Partitioning::Hash(keys, _)) => keys.clone(),
        _ => Vec::new(),
    };
    let maps = Maps {
        shuffle: Shuffle::from_bytes(&given.shuffle).map_err(external)?,
        first: given.first_map,
        // Each try of a task has maps of its own.
        attempt: 0,
        options: WriterOptions::default().inline(given.inline_bytes as usize),
    };
    ShuffleWriteExec::try_new(client, input.clone(), keys, maps)
}

fn reader(client: &Client, ballista: &AnyPlan, partitions: &[Plans]) -> Result<ShuffleReadExec> {
    let parse = |list: &Plans| list.plans.iter().map(|plan| Plan::from_bytes(plan)).collect();
    let plans = partitions.iter().map(parse).collect::<dovetail::Result<_>>().map_err(external)?;
    let reader = ShuffleReadExec::new(client, ballista.schema(), plans)
        .partitioned(ballista.output_partitioning().clone())?;
    Ok(match ballista.downcast_ref::<RangeShuffleReaderExec>() {
        Some(sorted) => reader.merged(sorted.merge_ordering().clone(), sorted.fetch()),
        None => reader,
    })
}
