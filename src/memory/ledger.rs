//! The accounts of who may hold how much of the budget.
//!
//! The budget has three parts. *Floors* are kept for writers and readers, even for those that are
//! not open yet, since a newcomer cannot wait for others to give way. Some is kept for *turns*, so
//! that one upload can always run. The rest is *spare*: grants share it, and turns use what is left.

use crate::base::limits::{KIB, MIB};

/// An upload part of 5 MiB, and the buffers that fill it.
const LEAST_FOR_TURNS: usize = 8 * MIB;

#[derive(Clone, Copy)]
pub enum Role {
    Writer,
    Reader,
    Cache,
    SharedReads,
}

impl Role {
    /// What a handle may hold whatever the others do.
    pub(crate) const fn floor(self) -> usize {
        match self {
            Self::Writer => 640 * KIB,
            Self::Reader => 256 * KIB,
            Self::Cache | Self::SharedReads => 0,
        }
    }

    /// What all holders of the role may have of `bytes`. Each role leaves some for the others,
    /// since one task often both reads and writes.
    pub(crate) fn limit(self, bytes: usize) -> usize {
        match self {
            Self::Writer => bytes / 4 * 3,
            Self::Reader => bytes / 2,
            Self::Cache => bytes / 8,
            Self::SharedReads => bytes / 4,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub holders: usize,
    pub bytes: usize,
}

pub(super) struct Ledger {
    budget: usize,
    kept_for_floors: usize,
    kept_for_turns: usize,
    /// Of the open handles.
    pub floors: usize,
    /// By role, beyond the floors.
    pub grants: [Totals; 4],
    pub turns: Totals,
}

impl Ledger {
    /// Each task is one writer and one reader.
    pub(super) fn new(budget: usize, tasks: usize) -> Self {
        let kept_for_floors = tasks * (Role::Writer.floor() + Role::Reader.floor());
        let kept_for_turns = (budget / 8).max(LEAST_FOR_TURNS).min(budget / 4);
        let (floors, grants, turns) = Default::default();
        Self { budget, kept_for_floors, kept_for_turns, floors, grants, turns }
    }

    fn beyond_floors(&self) -> usize {
        self.budget.saturating_sub(self.floors.max(self.kept_for_floors))
    }

    fn granted(&self) -> usize {
        self.grants.iter().map(|totals| totals.bytes).sum()
    }

    /// What all the grants of a role may add up to.
    pub(super) fn limit(&self, role: Role) -> usize {
        role.limit(self.beyond_floors().saturating_sub(self.kept_for_turns))
    }

    /// How much a grant of this role can grow.
    pub(super) fn free_to_grant(&self, role: Role) -> usize {
        let taken = self.granted() + self.turns.bytes.max(self.kept_for_turns);
        let for_role = self.limit(role).saturating_sub(self.grants[role as usize].bytes);
        self.beyond_floors().saturating_sub(taken).min(for_role)
    }

    pub(super) fn free_for_turns(&self) -> usize {
        self.beyond_floors().saturating_sub(self.granted() + self.turns.bytes)
    }
}
