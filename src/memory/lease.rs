//! Shares the budget among the handles that need more than their floor.

use std::sync::Arc;

use super::Account;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Writer,
    Reader,
    Cache,
    SharedReads,
}

impl Role {
    /// What all holders of the role may have. Each role leaves some for the others, since one
    /// task often both reads and writes.
    pub(crate) fn limit(self, budget: usize) -> usize {
        match self {
            Self::Writer => budget / 4 * 3,
            Self::Reader => budget / 2,
            Self::Cache => budget / 8,
            Self::SharedReads => budget / 4,
        }
    }
}

/// The leases of one role.
#[derive(Clone, Copy, Default)]
struct Totals {
    holders: usize,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Ledger([Totals; 4]);

/// One handle's claim on the budget, made before it allocates.
pub(crate) struct Lease {
    account: Arc<Account>,
    role: Role,
    cap: usize,
    /// `None` until first asked for, so that small or idle handles shrink no one's share.
    bytes: Option<usize>,
}

impl Lease {
    pub(crate) fn new(account: &Arc<Account>, role: Role, cap: Option<usize>) -> Self {
        Self { account: account.clone(), role, cap: cap.unwrap_or(usize::MAX), bytes: None }
    }

    fn role_limit(&self) -> usize {
        self.role.limit(self.account.memory.budget)
    }

    fn share_among(&self, totals: Totals) -> usize {
        let holders = totals.holders + usize::from(self.bytes.is_none());
        (self.role_limit() / holders).min(self.cap)
    }

    /// The most that this handle may hold for now.
    pub(crate) fn share(&self) -> usize {
        self.share_among(self.account.memory.leases.lock().0[self.role as usize])
    }

    /// Tries to cover what the account holds and `extra` bytes more. If that is refused, the
    /// lease is left at what the account holds, so that other handles allow for it.
    pub(crate) fn cover(&mut self, extra: usize) -> bool {
        let memory = &self.account.memory;
        let (held, used) = (self.bytes.unwrap_or(0), self.account.used.now());
        let wanted = used + extra;
        let Ledger(totals) = &mut *memory.leases.lock();
        let leased: usize = totals.iter().map(|totals| totals.bytes).sum();
        let own = &mut totals[self.role as usize];
        let is_free = leased - held + wanted <= memory.budget
            && own.bytes - held + wanted <= self.role_limit();
        let granted = wanted <= self.share_among(*own) && (wanted <= held || is_free);
        let bytes = if granted { wanted } else { used };
        own.holders += usize::from(self.bytes.is_none());
        own.bytes = own.bytes - held + bytes;
        self.bytes = Some(bytes);
        granted
    }

    pub(crate) fn release(&mut self) {
        if let Some(bytes) = self.bytes.take() {
            let own = &mut self.account.memory.leases.lock().0[self.role as usize];
            own.holders -= 1;
            own.bytes -= bytes;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::super::Memory;
    use super::*;

    #[test]
    fn a_newcomer_gets_only_what_is_free_until_others_give_way() {
        let memory = Memory::new(1000);
        let mut first = Lease::new(&memory.account(), Role::Writer, None);
        let mut second = Lease::new(&memory.account(), Role::Writer, None);
        assert!(first.cover(700));
        assert!(!second.cover(300));
        assert!(!first.cover(700), "its share has halved");
        assert!(second.cover(300));
    }

    #[test]
    fn readers_get_half_the_budget_at_most() {
        let memory = Memory::new(1000);
        let mut reader = Lease::new(&memory.account(), Role::Reader, None);
        assert!(!reader.cover(501));
        assert!(reader.cover(500));
    }
}
