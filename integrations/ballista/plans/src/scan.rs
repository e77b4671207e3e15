//! One Dovetail reader as a stream of DataFusion's batches.

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, Time};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use dovetail::arrow::ArrowReader;
use dovetail::{Client, Plan};
use futures::{StreamExt, stream};

use crate::booking::Booking;
use crate::bridge::Bridge;
use crate::external;

pub struct Scan {
    reader: ArrowReader,
    bridge: Bridge,
    /// A map's part of a partition can be a few rows, and operators are slow on such batches.
    small_batches: BatchCoalescer,
    memory: Booking,
    read_time: Time,
    stored_bytes: Count,
    requests: Count,
}

impl Scan {
    pub fn start(
        client: &Client,
        plans: &[Plan],
        schema: SchemaRef,
        context: &TaskContext,
        memory: Booking,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
    ) -> Result<SendableRecordBatchStream> {
        let rows = context.session_config().batch_size();
        let scan = Self {
            reader: client.arrow_reader(plans).map_err(external)?,
            bridge: Bridge::new(schema.clone())?,
            small_batches: BatchCoalescer::new(schema.clone(), rows)
                .with_biggest_coalesce_batch_size(Some(rows / 4)),
            memory,
            read_time: MetricBuilder::new(metrics).subset_time("read_time", partition),
            stored_bytes: MetricBuilder::new(metrics).counter("stored_bytes", partition),
            requests: MetricBuilder::new(metrics).counter("requests", partition),
        };
        let step = |mut scan: Self| async { Ok(scan.next().await?.map(|batch| (batch, scan))) };
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, stream::try_unfold(scan, step).fuse())))
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let _reading = self.read_time.timer();
        while !self.small_batches.has_completed_batch() {
            let Some((_, batch)) = self.reader.next().await.map_err(external)? else {
                self.small_batches.finish_buffered_batch()?;
                break;
            };
            self.small_batches.push_batch(self.bridge.to_engine(batch)?)?;
            self.memory.set(self.reader.memory_used());
        }
        Ok(self.small_batches.next_completed_batch())
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        let stats = self.reader.stats();
        self.stored_bytes.add(stats.stored_bytes as usize);
        self.requests.add(stats.requests as usize);
    }
}
