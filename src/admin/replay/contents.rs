//! Sums up a trace's events.

use super::library::Loaded;
use crate::base::error::Result;
use crate::format::plan::Plan;
use crate::trace::events::Event;

/// What only a trace's events tell.
#[derive(Default)]
pub struct Contents {
    pub bytes: u64,
    pub records: u64,
    pub batches: u64,
    pub blocks: u64,
    pub plans: u64,
    pub maps: u64,
    pub packs: u64,
    pub last_micros: u64,
    pub longest_pause_micros: u64,
}

impl Contents {
    /// Fails if the trace is damaged.
    pub fn of(loaded: &Loaded<'_>) -> Result<Self> {
        let bytes = loaded.parts.iter().map(|part| part.len() as u64).sum();
        let mut contents = Self { bytes, ..Self::default() };
        loaded.events(|micros, event| contents.add(micros, event))?;
        Ok(contents)
    }

    fn add(&mut self, micros: u64, event: Event<'_>) -> Result<()> {
        let pause = micros.saturating_sub(std::mem::replace(&mut self.last_micros, micros));
        self.longest_pause_micros = self.longest_pause_micros.max(pause);
        match event {
            Event::Batch { lengths, .. } => {
                self.batches += 1;
                self.records += lengths.len() as u64;
            }
            Event::Columns(_) => {
                self.batches += 1;
                self.records += 1;
            }
            Event::Plan(bytes) => {
                let plan = Plan::from_bytes(bytes)?;
                self.plans += 1;
                self.maps += plan.attempts().len() as u64;
                self.packs += plan.packs.len() as u64;
            }
            Event::Block { .. } => self.blocks += 1,
            Event::Delivery(digest) => self.records += digest.records,
            Event::Attachment(_) | Event::Commit(_) => {}
        }
        Ok(())
    }
}
