//! The task's side of a trace. Nothing here fails, or waits for a store.

use std::sync::Arc;
use std::time::Instant;

use super::events::{Digest, Event};
use super::outline::{End, Figures, Outcome};
use super::spool::Spool;
use super::{Allowance, LEAST_CHARGE};
use crate::base::fork::Shared;
use crate::base::limits::MIB;
use crate::format::block::Columns;
use crate::resources::Resources;

/// A larger batch becomes several events, so that a trace that is cut short has its start.
const BATCH_RECORDS: usize = 1 << 16;
const BATCH_BYTES: usize = MIB;

/// Dropping it ends the trace.
pub(crate) struct Recording {
    resources: Shared<Resources>,
    allowance: Arc<Allowance>,
    spool: Arc<Spool>,
    opened: Instant,
    /// The length of its events, and how much of `trace.total-size` it has taken for them.
    size: usize,
    charged: usize,
    /// The time that recording has taken, which is not the task's.
    pub own_nanos: u64,
    end: End,
}

impl Recording {
    pub(super) fn new(
        resources: &Shared<Resources>,
        allowance: Arc<Allowance>,
        id: u64,
        spool: Arc<Spool>,
    ) -> Self {
        Self {
            resources: resources.clone(),
            allowance,
            spool,
            opened: Instant::now(),
            size: 0,
            charged: LEAST_CHARGE,
            own_nanos: 0,
            end: End { id, ..End::default() },
        }
    }

    pub(crate) fn figures(&mut self) -> &mut Figures {
        &mut self.end.figures
    }

    pub(crate) fn set_outcome(&mut self, outcome: Outcome) {
        self.end.outcome = outcome;
    }

    pub(crate) fn add(&mut self, event: &Event<'_>) {
        if self.end.cut.is_none() {
            let began = Instant::now();
            let (head, bulk) = event.encode((began - self.opened).as_micros() as u64);
            self.end.cut = self.append(&head, bulk).err();
            self.own_nanos += began.elapsed().as_nanos() as u64;
        }
    }

    /// Records that a writer took. `data` may go on after them.
    pub(crate) fn add_input(&mut self, mut data: &[u8], mut lengths: &[u32], mut to: &[u32]) {
        while !lengths.is_empty() {
            let (mut count, mut bytes) = (0, 0);
            while count < lengths.len().min(BATCH_RECORDS) && bytes < BATCH_BYTES {
                (count, bytes) = (count + 1, bytes + lengths[count] as usize);
            }
            self.count(count, bytes);
            self.add(&Event::Batch {
                partitions: to[..count].to_vec(),
                lengths: lengths[..count].to_vec(),
                data: &data[..bytes],
            });
            (data, lengths, to) = (&data[bytes..], &lengths[count..], &to[count..]);
        }
    }

    pub(crate) fn add_columns(&mut self, columns: Columns<'_>) {
        self.count(1, columns.record.len());
        self.add(&Event::Columns(columns));
    }

    /// Records that a reader handed out.
    pub(crate) fn add_output<'a>(&mut self, records: impl Iterator<Item = &'a [u8]>) {
        let mut digest = Digest::default();
        for record in records {
            self.count(1, record.len());
            if self.end.cut.is_none() {
                digest.add(record);
            }
        }
        if digest.records > 0 {
            self.add(&Event::Delivery(digest));
        }
    }

    fn count(&mut self, records: usize, bytes: usize) {
        self.end.figures.records += records as u64;
        self.end.figures.record_bytes += bytes as u64;
    }

    fn append(&mut self, head: &[u8], bulk: &[u8]) -> Result<(), String> {
        self.size += head.len() + bulk.len();
        if self.size > self.resources.settings.trace.max_size {
            return Err("it reached `trace.max-size`".to_owned());
        }
        let more = self.size.saturating_sub(self.charged);
        if !self.allowance.charge(more) {
            return Err("its process used up `trace.total-size`".to_owned());
        }
        self.charged += more;
        self.spool.append(head).and_then(|()| self.spool.append(bulk))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.end.figures.lifetime_nanos = self.opened.elapsed().as_nanos() as u64;
        self.spool.finish(std::mem::take(&mut self.end));
    }
}
