//! Lets one application at a time take a snapshot's name, on stores that have no conditional write.
//!
//! Each writes a claim and then lists. Of two that overlap, at least one sees the other, steps
//! back, and tries again.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;

use super::slot::Slot;
use crate::base::error::{Error, Result};
use crate::base::logging::warning;
use crate::base::random;
use crate::format::snapshot::CLAIM;
use crate::store::Root;

/// An older claim is that of a process that died.
const LIFETIME: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = LIFETIME.saturating_mul(4);

pub(super) struct Claim<'a> {
    roots: &'a [Arc<Root>],
    key: String,
    /// When it was made, by whichever clock is furthest behind: this machine's, or a store's.
    pub time: SystemTime,
}

impl<'a> Claim<'a> {
    pub(super) async fn make(slot: &Slot, roots: &'a [Arc<Root>]) -> Result<Self> {
        let start = Instant::now();
        while start.elapsed() < LONGEST_WAIT {
            let key = format!("{}/{CLAIM}{:016x}", slot.prefix, random::nonce()?);
            let mut claim = Self { roots, key, time: SystemTime::now() };
            let is_alone = claim.write(slot).await;
            if matches!(is_alone, Ok(true)) {
                return Ok(claim);
            }
            claim.withdraw().await;
            is_alone?;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(50..1000))).await;
        }
        Err(Error::unavailable(format!("others keep saving under the name of {}", slot.prefix)))
    }

    /// Returns whether no other claim stands beside this one.
    async fn write(&mut self, slot: &Slot) -> Result<bool> {
        let start = format!("{}/{CLAIM}", slot.prefix);
        for root in self.roots {
            root.overwrite(&self.key, Bytes::from_static(b"claim")).await?;
            let (_, mut claims) = root.children(&slot.prefix).await?;
            claims.retain(|entry| entry.key.starts_with(&start));
            let Some(own) = claims.iter().position(|entry| entry.key == self.key) else {
                return Ok(false);
            };
            let now = claims.swap_remove(own).modified;
            self.time = self.time.min(now);
            for other in claims {
                let apart = now.duration_since(other.modified).unwrap_or_else(|it| it.duration());
                if apart <= LIFETIME {
                    return Ok(false);
                }
                root.delete(vec![other.key]).await?;
            }
        }
        Ok(true)
    }

    pub(super) async fn withdraw(self) {
        for root in self.roots {
            if let Err(error) = root.delete(vec![self.key.clone()]).await {
                warning!("a clean-up may have left objects behind: {error}");
            }
        }
    }
}
