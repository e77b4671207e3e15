//! The wait between finding an application dead and deleting it.
//!
//! Silence proves little, since the store may have been down until a moment ago. So the process
//! that deletes must itself see the store work for as long as a driver needs to renew its lease.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::base::error::Result;
use crate::format::lease;
use crate::store::Root;

const BETWEEN_PROBES: Duration = Duration::from_secs(3);

/// Ample for a driver to give up a request that hangs, pause, and renew its lease.
pub(super) fn time_to_renew(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(15), Duration::from_secs(30))
}

/// Waits, and fails if a root stops working meanwhile. It writes and deletes the key `probe`, or
/// only lists if it has none. The time that a probe takes does not count, since it may be retries.
pub(super) async fn keep(
    roots: &[Arc<Root>],
    mut left: Duration,
    probe: Option<&str>,
) -> Result<()> {
    while !left.is_zero() {
        tokio::time::sleep(left.min(BETWEEN_PROBES)).await;
        left = left.saturating_sub(BETWEEN_PROBES);
        for root in roots {
            match probe {
                Some(key) => {
                    root.overwrite_briefly(key, Bytes::from_static(b"wait")).await?;
                    super::marks::remove_probe(root, key).await;
                }
                None => drop(root.children(lease::FOLDER).await?),
            }
        }
    }
    Ok(())
}
