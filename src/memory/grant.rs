//! Shares the budget among the handles that need more than their floor.

use std::sync::Arc;

use super::Account;
use super::ledger::{Ledger, Role};

/// One handle's claim on the budget, made before it allocates.
pub(crate) struct Grant {
    account: Arc<Account>,
    role: Role,
    cap: usize,
    floor: usize,
    /// What is not given back even while it is unused.
    kept: usize,
    /// Beyond the floor. `None` until first asked for, so that small or idle handles shrink no
    /// one's share.
    bytes: Option<usize>,
}

impl Grant {
    pub(crate) fn new(account: &Arc<Account>, role: Role, cap: Option<usize>) -> Self {
        let (cap, floor) = (cap.unwrap_or(usize::MAX), role.floor());
        account.memory.ledger.lock().floors += floor;
        Self { account: account.clone(), role, cap, floor, kept: 0, bytes: None }
    }

    fn uncapped_share(&self, ledger: &Ledger) -> usize {
        let holders = ledger.grants[self.role as usize].holders + usize::from(self.bytes.is_none());
        self.floor + ledger.limit(self.role) / holders
    }

    /// The most that this handle may hold for now.
    pub(crate) fn share(&self) -> usize {
        self.uncapped_share(&self.account.memory.ledger.lock()).min(self.cap)
    }

    /// Whether there are others in its role, and so many that each has less than `bytes`.
    pub(crate) fn is_crowded_below(&self, bytes: usize) -> bool {
        let ledger = self.account.memory.ledger.lock();
        ledger.grants[self.role as usize].holders > usize::from(self.bytes.is_some())
            && self.uncapped_share(&ledger) < bytes
    }

    /// From the next `cover` on, holds on to this much of what has been granted.
    pub(crate) fn keep(&mut self, bytes: usize) {
        self.kept = bytes.saturating_sub(self.floor);
    }

    /// Tries to cover what the account holds and `extra` bytes more. If that is refused, the
    /// grant is left at what the account holds, so that other handles allow for it.
    pub(crate) fn cover(&mut self, extra: usize) -> bool {
        let (held, used) = (self.bytes.unwrap_or(0), self.account.used.now());
        let wanted = (used + extra).saturating_sub(self.floor);
        if wanted == 0 && self.bytes.is_none() {
            return true;
        }
        let mut ledger = self.account.memory.ledger.lock();
        let kept = self.kept.min(held);
        let granted = wanted <= kept
            || (used + extra <= self.uncapped_share(&ledger).min(self.cap)
                && wanted <= held + ledger.free_to_grant(self.role));
        let bytes = kept.max(if granted { wanted } else { used.saturating_sub(self.floor) });
        let own = &mut ledger.grants[self.role as usize];
        own.holders += usize::from(self.bytes.is_none());
        own.bytes = own.bytes - held + bytes;
        self.bytes = Some(bytes);
        granted
    }

    /// Gives back everything, the floor too.
    pub(crate) fn release(&mut self) {
        let mut ledger = self.account.memory.ledger.lock();
        ledger.floors -= std::mem::take(&mut self.floor);
        if let Some(bytes) = self.bytes.take() {
            let own = &mut ledger.grants[self.role as usize];
            own.holders -= 1;
            own.bytes -= bytes;
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::super::Memory;
    use super::*;
    use crate::base::limits::MIB;

    /// Eight tasks' floors take 7 MiB, and turns 8, which leaves 40 spare.
    fn grant_maker(role: Role) -> impl Fn() -> Grant {
        let memory = Memory::new(55 * MIB, 8);
        move || Grant::new(&memory.account(), role, None)
    }

    #[test]
    fn a_newcomer_gets_only_its_floor_until_others_give_way() {
        let (new, floor) = (grant_maker(Role::Writer), Role::Writer.floor());
        let (mut first, mut second) = (new(), new());
        assert!(first.cover(floor + 30 * MIB));
        assert!(second.cover(floor) && !second.cover(floor + 1));
        assert!(!first.cover(floor + 30 * MIB), "its share has halved");
        assert!(second.cover(floor + 15 * MIB));
    }

    #[test]
    fn readers_get_half_of_what_is_spare_at_most() {
        let (mut reader, floor) = (grant_maker(Role::Reader)(), Role::Reader.floor());
        assert!(!reader.cover(floor + 20 * MIB + 1));
        assert!(reader.cover(floor + 20 * MIB));
    }

    #[test]
    fn what_is_kept_goes_to_no_other() {
        let new = grant_maker(Role::Writer);
        let (mut first, mut second) = (new(), new());
        assert!(first.cover(30 * MIB));
        first.keep(30 * MIB);
        assert!(first.cover(0) && !second.cover(2 * MIB) && first.cover(30 * MIB));
    }
}
