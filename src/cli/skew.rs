//! How a shuffle's bytes are shared among its partitions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Console;
use super::text::{self, Table};
use crate::format::index::PartitionSize;

const BAR_WIDTH: u64 = 40;
const LARGEST_SHOWN: usize = 5;

pub(super) struct Skew {
    partitions: u32,
    /// Those that are not empty, largest first.
    sizes: Vec<PartitionSize>,
}

/// The partitions of at least `from` bytes, and fewer than `below`.
struct Bucket {
    from: u64,
    below: u64,
    partitions: u64,
}

impl Skew {
    pub(super) fn new(partitions: u32, sizes: impl Iterator<Item = PartitionSize>) -> Self {
        let mut sizes: Vec<_> = sizes.collect();
        sizes.sort_unstable_by_key(|size| (Reverse(size.stored_bytes), size.partition));
        Self { partitions, sizes }
    }

    fn bytes_at_rank(&self, rank: usize) -> u64 {
        self.sizes.get(rank).map_or(0, |size| size.stored_bytes)
    }

    fn median(&self) -> u64 {
        self.bytes_at_rank(self.partitions.saturating_sub(1) as usize / 2)
    }

    /// The largest over the mean. The median would not do: it is 0 in the worst cases.
    fn factor(&self) -> f64 {
        let total: u64 = self.sizes.iter().map(|size| size.stored_bytes).sum();
        self.bytes_at_rank(0) as f64 * f64::from(self.partitions) / total.max(1) as f64
    }

    /// The empty partitions, if any, then each power of two from the smallest to the largest.
    fn histogram(&self) -> Vec<Bucket> {
        let mut counts = BTreeMap::new();
        for size in &self.sizes {
            *counts.entry(size.stored_bytes.max(1).ilog2()).or_insert(0) += 1;
        }
        let empty = u64::from(self.partitions).saturating_sub(self.sizes.len() as u64);
        let empty = (empty > 0).then_some(Bucket { from: 0, below: 1, partitions: empty });
        let ends = counts.keys().next().zip(counts.keys().next_back());
        let others = ends.into_iter().flat_map(|(low, high)| *low..=*high).map(|power| {
            let partitions = counts.get(&power).copied().unwrap_or(0);
            Bucket { from: 1 << power, below: 2 << power, partitions }
        });
        empty.into_iter().chain(others).collect()
    }

    pub(super) fn print(&self, console: &Console) {
        console.line(format_args!(
            "  {}: median {}, largest {}, which is {:.1} times the mean",
            text::counted(self.partitions.into(), "partition"),
            text::bytes(self.median()),
            text::bytes(self.bytes_at_rank(0)),
            self.factor()
        ));
        let histogram = self.histogram();
        let most = histogram.iter().map(|bucket| bucket.partitions).max().unwrap_or(1);
        let mut table = Table::new(&[">FROM", ">BELOW", ">PARTITIONS", ""]);
        for Bucket { from, below, partitions } in histogram {
            let below = if from == 0 { "-".to_owned() } else { text::bytes(below) };
            let from = if from == 0 { "empty".to_owned() } else { text::bytes(from) };
            let bar = "#".repeat((partitions * BAR_WIDTH).div_ceil(most) as usize);
            table.row([from, below, text::count(partitions), bar]);
        }
        let mut largest = Table::new(&[">LARGEST", ">STORED", ">RECORDS"]);
        for size in self.sizes.iter().take(LARGEST_SHOWN) {
            let name = format!("partition {}", size.partition);
            largest.row([name, text::bytes(size.stored_bytes), text::count(size.records)]);
        }
        table.lines().chain(largest.lines()).for_each(|line| console.line(format!("    {line}")));
    }

    pub(super) fn to_json(&self) -> Value {
        let bucket = |Bucket { from, below, partitions }| json!({"from_bytes": from, "below_bytes": below, "partitions": partitions});
        let partition = |size: &PartitionSize| json!({"partition": size.partition, "bytes": size.stored_bytes, "records": size.records});
        json!({
            "count": self.partitions,
            "median_bytes": self.median(),
            "largest_over_mean": self.factor(),
            "histogram": self.histogram().into_iter().map(bucket).collect::<Vec<_>>(),
            "largest": self.sizes.iter().take(LARGEST_SHOWN).map(partition).collect::<Vec<_>>(),
        })
    }
}
