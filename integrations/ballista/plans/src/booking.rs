//! Tells DataFusion's memory pool what a reader or a writer holds.

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};

/// A plan books at most this fraction of the pool. The client's budget serves all tasks, so one
/// writer may hold more than its task's whole pool, and operators that cannot spill would fail.
const POOL_FRACTION: usize = 8;

pub struct Booking {
    reservation: MemoryReservation,
    most: usize,
}

impl Booking {
    /// For one of a plan's `streams`.
    pub fn new(name: String, streams: usize, context: &TaskContext) -> Self {
        let pool = context.memory_pool();
        let most = match pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit / POOL_FRACTION / streams.max(1),
            MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
        };
        Self { reservation: MemoryConsumer::new(name).register(pool), most }
    }

    /// The client's own budget bounds `bytes`, so the pool is told and not asked.
    pub fn set(&self, bytes: u64) {
        self.reservation.resize(self.most.min(bytes as usize));
    }
}
