//! How a shuffle's bytes are shared among its partitions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::format::index::PartitionSize;

#[derive(Default)]
pub struct Skew {
    pub partitions: u32,
    /// Those that are not empty, largest first.
    pub sizes: Vec<PartitionSize>,
}

/// The partitions of at least `from` bytes, and fewer than `below`.
pub struct Bucket {
    pub from: u64,
    pub below: u64,
    pub partitions: u64,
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

    pub fn largest(&self) -> u64 {
        self.bytes_at_rank(0)
    }

    pub fn median(&self) -> u64 {
        self.bytes_at_rank(self.partitions.saturating_sub(1) as usize / 2)
    }

    /// The largest over the mean. The median would not do: it is 0 in the worst cases.
    pub fn factor(&self) -> f64 {
        let total: u64 = self.sizes.iter().map(|size| size.stored_bytes).sum();
        self.largest() as f64 * f64::from(self.partitions) / total.max(1) as f64
    }

    /// The empty partitions, if any, then each power of two from the smallest to the largest.
    pub fn histogram(&self) -> Vec<Bucket> {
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
}
