//! Bounds the lists of extents that a client's merges hold, which cannot be spilled.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::gather::Entry;
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;

/// The lists together take a quarter of the budget, within these bounds.
const LEAST_BYTES: usize = 2 * MIB;
const MOST_BYTES: usize = 1024 * MIB;

/// Clones are the same quota.
#[derive(Clone)]
pub(crate) struct ExtentQuota {
    total: usize,
    free: Arc<Semaphore>,
}

impl ExtentQuota {
    pub(crate) fn new(budget: usize) -> Self {
        let total = (budget / 4).clamp(LEAST_BYTES, MOST_BYTES) / size_of::<Entry>();
        Self { total, free: Arc::new(Semaphore::new(total)) }
    }

    /// How many extents a proposed merge should have. It leaves room for uneven partitions.
    pub(crate) fn for_one_merge(&self) -> usize {
        self.total / 2
    }

    /// Waits for other merges, which need only I/O to end. It grants no more than the total.
    pub(super) async fn take(&self, extents: usize) -> Result<OwnedSemaphorePermit> {
        let taken = self.free.clone().acquire_many_owned(extents.min(self.total) as u32).await;
        taken.map_err(|_| Error::cancelled("the client was closed"))
    }
}
