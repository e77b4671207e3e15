//! What the scheduler and the executors tell each other, inside Ballista's own messages.

use ballista_core::serde::protobuf::{ColumnSketch, SuccessfulTask, TaskColumnStats};
use datafusion::common::{Result, exec_datafusion_err};
use prost::Message;

/// No message of Ballista's starts with it, since protobuf has no field 0.
const MARK: &[u8] = b"\0dovetail 1\n";

/// A task's status has no other room for bytes than its columns' sketches.
const REPORT_COLUMN: u32 = u32::MAX;

/// A shuffle writer or reader.
#[derive(Message)]
pub struct Node {
    /// Ballista's own node, without its locations. It has the schema, keys and ordering.
    #[prost(bytes, tag = "1")]
    pub ballista: Vec<u8>,
    #[prost(string, tag = "2")]
    pub job: String,
    /// For a writer.
    #[prost(message, optional, tag = "3")]
    pub assignment: Option<Assignment>,
    /// For a reader.
    #[prost(message, repeated, tag = "4")]
    pub partitions: Vec<Plans>,
}

/// The maps that a task is to write.
#[derive(Message)]
pub struct Assignment {
    #[prost(bytes, tag = "1")]
    pub shuffle: Vec<u8>,
    #[prost(uint32, tag = "2")]
    pub first_map: u32,
    /// For each map.
    #[prost(uint64, tag = "3")]
    pub inline_bytes: u64,
}

/// What one partition of a task reads.
#[derive(Message)]
pub struct Plans {
    #[prost(bytes, repeated, tag = "1")]
    pub plans: Vec<Vec<u8>>,
}

/// What a task wrote.
#[derive(Message)]
pub struct Report {
    #[prost(bytes, repeated, tag = "1")]
    pub locations: Vec<Vec<u8>>,
    #[prost(uint64, tag = "2")]
    pub stored_bytes: u64,
}

impl Node {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(MARK);
        out.extend(self.encode_to_vec());
    }

    /// `None` for any other node.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let node = bytes.strip_prefix(MARK).map(Self::decode).transpose();
        node.map_err(|error| exec_datafusion_err!("a task's shuffle is malformed: {error}"))
    }
}

impl Report {
    pub fn as_column(&self) -> TaskColumnStats {
        let sketch = ColumnSketch { data: self.encode_to_vec(), ..Default::default() };
        TaskColumnStats { column: REPORT_COLUMN, null_count: 0, sketches: vec![sketch] }
    }

    pub fn take_from(task: &mut SuccessfulTask) -> Option<Self> {
        let column = task.task_column_stats.pop_if(|stats| stats.column == REPORT_COLUMN)?;
        Self::decode(column.sketches.first()?.data.as_slice()).ok()
    }
}
