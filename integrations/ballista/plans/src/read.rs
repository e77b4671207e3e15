//! The plan at a leaf of a reduce task.

use std::sync::Arc;
use std::{fmt, slice};

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::{EquivalenceProperties, LexOrdering, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream, apply_expression_roots,
};
use dovetail::{Client, Plan};

use crate::booking::Booking;
use crate::scan::Scan;

/// Reads a shuffle. Dropping a stream stops its requests and frees its memory.
///
/// Lost or damaged output fails the stream, and [`cause`](crate::cause) then names its map.
#[derive(Clone)]
pub struct ShuffleReadExec {
    client: Client,
    plans: Arc<[Vec<Plan>]>,
    /// The order of each plan's rows, if they are to be merged.
    ordering: Option<LexOrdering>,
    fetch: Option<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ShuffleReadExec {
    /// Each of its partitions reads one list of `plans`, whose rows must have the types of `schema`.
    pub fn new(client: &Client, schema: SchemaRef, plans: Vec<Vec<Plan>>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(plans.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            client: client.clone(),
            plans: plans.into(),
            ordering: None,
            fetch: None,
            properties: properties.with_scheduling_type(SchedulingType::Cooperative).into(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// Tells the plans above it how the rows are spread, so that they need not spread them again.
    pub fn partitioned(mut self, partitioning: Partitioning) -> Result<Self> {
        if partitioning.partition_count() != self.plans.len() {
            return plan_err!("{partitioning} does not fit {} lists of plans", self.plans.len());
        }
        self.properties =
            PlanProperties::clone(&self.properties).with_partitioning(partitioning).into();
        Ok(self)
    }

    /// Merges each partition's plans, of which each must be in this order, and stops after `fetch`
    /// rows. A plan for one map and one partition has its rows in the order written.
    #[must_use]
    pub fn merged(mut self, ordering: LexOrdering, fetch: Option<usize>) -> Self {
        let sorted = EquivalenceProperties::new_with_orderings(self.schema(), [ordering.clone()]);
        self.properties = PlanProperties::clone(&self.properties).with_eq_properties(sorted).into();
        Self { ordering: Some(ordering), fetch, ..self }
    }
}

impl fmt::Debug for ShuffleReadExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, out)
    }
}

impl DisplayAs for ShuffleReadExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: partitioning={}", self.name(), self.properties.partitioning)?;
        self.ordering.iter().try_for_each(|ordering| write!(out, ", ordering=[{ordering}]"))?;
        self.fetch.iter().try_for_each(|fetch| write!(out, ", fetch={fetch}"))
    }
}

impl ExecutionPlan for ShuffleReadExec {
    fn name(&self) -> &str {
        "DovetailShuffleReadExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.ordering.iter().flatten().map(|sort| &sort.expr), visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if !children.is_empty() {
            return plan_err!("{} takes no input", self.name());
        }
        Ok(Arc::new(Self { metrics: ExecutionPlanMetricsSet::new(), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let Some(plans) = self.plans.get(partition) else {
            return exec_err!("no partition {partition}: {self:?}");
        };
        let streams = self.plans.len() * if self.ordering.is_some() { plans.len() } else { 1 };
        let scan = |plans: &[Plan]| {
            let memory = Booking::new(format!("{}[{partition}]", self.name()), streams, &context);
            Scan::start(
                &self.client,
                plans,
                self.schema(),
                &context,
                memory,
                &self.metrics,
                partition,
            )
        };
        let output = BaselineMetrics::new(&self.metrics, partition);
        let rows = match &self.ordering {
            Some(ordering) if plans.len() > 1 => {
                let runs = plans.iter().map(slice::from_ref).map(scan).collect::<Result<_>>()?;
                let merging = MemoryConsumer::new(format!("DovetailShuffleMerge[{partition}]"));
                StreamingMergeBuilder::new()
                    .with_streams(runs)
                    .with_schema(self.schema())
                    .with_expressions(ordering)
                    .with_batch_size(context.session_config().batch_size())
                    .with_fetch(self.fetch)
                    .with_metrics(output)
                    .with_reservation(merging.register(context.memory_pool()))
                    .build()?
            }
            _ => Box::pin(LimitStream::new(scan(plans)?, 0, self.fetch, output)),
        };
        Ok(make_cooperative(rows))
    }

    fn fetch(&self) -> Option<usize> {
        self.fetch
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
