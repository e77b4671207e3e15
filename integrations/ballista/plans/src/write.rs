//! The plan at the root of a map task.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, SendableRecordBatchStream, apply_expression_roots,
};
use dovetail::{Client, Commit, Shuffle, WriterOptions};
use futures::{TryStreamExt, stream};

use crate::booking::Booking;
use crate::bridge::Bridge;
use crate::external;

/// The maps that one [`ShuffleWriteExec`] writes.
#[derive(Clone, Debug)]
pub struct Maps {
    /// What the driver registered.
    pub shuffle: Shuffle,
    /// The map of the input's first partition. The others follow it.
    pub first: u32,
    /// The engine's number for this try.
    pub attempt: u64,
    /// For each map's writer.
    pub options: WriterOptions,
}

/// Writes each partition of its input as one map. Dropping a stream aborts that map.
///
/// Each stream yields one row, once the map is committed: its `location` as bytes, its `rows`, and
/// its `stored_bytes`.
#[derive(Clone, Debug)]
pub struct ShuffleWriteExec {
    client: Client,
    input: Arc<dyn ExecutionPlan>,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    maps: Maps,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ShuffleWriteExec {
    /// A row goes to the partition that DataFusion's own hash of its `keys` would give it. A
    /// shuffle of one partition needs no keys.
    pub fn try_new(
        client: &Client,
        input: Arc<dyn ExecutionPlan>,
        keys: Vec<Arc<dyn PhysicalExpr>>,
        maps: Maps,
    ) -> Result<Self> {
        let (count, partitions) =
            (input.output_partitioning().partition_count(), maps.shuffle.partitions());
        if partitions == 0 || (keys.is_empty() && partitions > 1) {
            return plan_err!("{} keys cannot pick among {partitions} partitions", keys.len());
        }
        if maps.first as usize + count > maps.shuffle.maps() as usize {
            let (first, all) = (maps.first, maps.shuffle.maps());
            return plan_err!("{count} maps from number {first} on do not fit a shuffle of {all}");
        }
        let schema = Schema::new(vec![
            Field::new("location", DataType::Binary, false),
            Field::new("rows", DataType::UInt64, false),
            Field::new("stored_bytes", DataType::UInt64, false),
        ]);
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema.into()),
            Partitioning::UnknownPartitioning(count),
            EmissionType::Final,
            Boundedness::Bounded,
        ));
        let metrics = ExecutionPlanMetricsSet::new();
        Ok(Self { client: client.clone(), input, keys, maps, properties, metrics })
    }

    /// The plan whose rows it writes.
    pub fn input(&self) -> &Arc<dyn ExecutionPlan> {
        &self.input
    }

    /// What rows are hashed by.
    pub fn keys(&self) -> &[Arc<dyn PhysicalExpr>] {
        &self.keys
    }

    /// Where they go.
    pub fn maps(&self) -> &Maps {
        &self.maps
    }

    /// Does what `execute` does, and gives the whole commit, with each partition's size.
    pub async fn write(&self, partition: usize, context: Arc<TaskContext>) -> Result<Commit> {
        let metric = || MetricBuilder::new(&self.metrics);
        let rows = metric().output_rows(partition);
        let hash_time = metric().subset_time("repart_time", partition);
        let write_time = metric().subset_time("write_time", partition);
        let streams = self.properties.partitioning.partition_count();
        let memory = Booking::new(format!("{}[{partition}]", self.name()), streams, &context);

        let bridge = Bridge::new(self.input.schema())?;
        let mut batches = self.input.execute(partition, context)?;
        let Maps { shuffle, first, attempt, options } = &self.maps;
        let map = first + partition as u32;
        let mut writer = self
            .client
            .arrow_writer(shuffle, map, *attempt, options.clone(), bridge.library.clone())
            .map_err(external)?;
        while let Some(batch) = batches.try_next().await? {
            rows.add(batch.num_rows());
            let hashing = hash_time.timer();
            let partitions = self.partitions_of(&batch)?;
            hashing.done();
            let _writing = write_time.timer();
            let batch = bridge.to_library(batch)?;
            let written = match partitions {
                Some(partitions) => writer.write_rows(&partitions, &batch).await,
                None => writer.write(0, &batch).await,
            };
            written.map_err(external)?;
            memory.set(writer.memory_used());
        }
        // The input's memory is of use to others while the upload lasts.
        drop(batches);

        let _committing = write_time.timer();
        let commit = writer.commit().await.map_err(external)?;
        metric().counter("stored_bytes", partition).add(stored_bytes(&commit) as usize);
        metric().spilled_bytes(partition).add(commit.spilled_bytes as usize);
        Ok(commit)
    }

    fn partitions_of(&self, batch: &RecordBatch) -> Result<Option<Vec<u32>>> {
        let count = u64::from(self.maps.shuffle.partitions());
        if count == 1 {
            return Ok(None);
        }
        let keys = evaluate_expressions_to_arrays(&self.keys, batch)?;
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(&keys, REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
        Ok(Some(hashes.iter().map(|hash| (hash % count) as u32).collect()))
    }

    fn summary(&self, commit: &Commit) -> Result<RecordBatch> {
        let location = BinaryArray::from_vec(vec![&commit.location.to_bytes()]);
        let rows = UInt64Array::from(vec![commit.sizes.iter().map(|size| size.rows).sum::<u64>()]);
        let bytes = UInt64Array::from(vec![stored_bytes(commit)]);
        let columns = vec![Arc::new(location) as _, Arc::new(rows) as _, Arc::new(bytes) as _];
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

fn stored_bytes(commit: &Commit) -> u64 {
    commit.sizes.iter().map(|size| size.stored_bytes).sum()
}

impl DisplayAs for ShuffleWriteExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let shuffle = &self.maps.shuffle;
        let partitioning = Partitioning::Hash(self.keys.clone(), shuffle.partitions() as usize);
        write!(out, "{}: shuffle={}, partitioning={partitioning}", self.name(), shuffle.id())
    }
}

impl ExecutionPlan for ShuffleWriteExec {
    fn name(&self) -> &str {
        "DovetailShuffleWriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    /// More partitions would be maps that the driver does not know.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.keys, visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Ok([input]) = <[_; 1]>::try_from(children) else {
            return plan_err!("{} takes one input", self.name());
        };
        Ok(Arc::new(Self::try_new(&self.client, input, self.keys.clone(), self.maps.clone())?))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let plan = self.clone();
        let row = async move { plan.summary(&plan.write(partition, context).await?) };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(row))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
