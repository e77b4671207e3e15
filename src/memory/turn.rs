//! Memory for work that ends by I/O alone, such as an upload.
//!
//! Such work needs nothing of any caller, so unlike a handle it can wait for its like.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::Account;
use crate::base::error::{Error, Result};

/// How often one that waits looks for a cancel, and for grants that have shrunk.
const PAUSE: Duration = Duration::from_millis(20);

/// A claim on the budget. Its holder must not wait for a caller, or for a second turn.
pub(crate) struct Turn {
    account: Arc<Account>,
    bytes: usize,
}

impl Turn {
    /// Blocks until the least of `wanted` is free, or no other turn is running, and takes as much
    /// of it as is free.
    pub(crate) fn take(
        account: &Arc<Account>,
        wanted: RangeInclusive<usize>,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Self> {
        let (memory, (least, most)) = (&account.memory, wanted.into_inner());
        let mut ledger = memory.ledger.lock();
        while ledger.turns.holders > 0 && ledger.free_for_turns() < least {
            if is_cancelled() {
                return Err(Error::cancelled("a wait for memory was cancelled"));
            }
            memory.turn_ended.wait_for(&mut ledger, PAUSE);
        }
        let bytes = ledger.free_for_turns().min(most).max(least);
        ledger.turns.holders += 1;
        ledger.turns.bytes += bytes;
        Ok(Self { account: account.clone(), bytes })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let memory = &self.account.memory;
        let turns = &mut memory.ledger.lock().turns;
        turns.holders -= 1;
        turns.bytes -= self.bytes;
        memory.turn_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::super::Memory;
    use super::*;

    #[test]
    fn a_turn_waits_only_while_another_is_running() {
        let account = Memory::new(1000, 0).account();
        let take = |wanted| Turn::take(&account, wanted, || true);
        let (first, second) = (take(100..=600).unwrap(), take(100..=600).unwrap());
        assert_eq!((first.bytes(), second.bytes()), (600, 400));
        assert!(take(1..=1).is_err());
        drop((first, second));
        assert_eq!(take(2000..=3000).unwrap().bytes(), 2000);
    }
}
