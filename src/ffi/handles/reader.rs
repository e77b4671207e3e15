//! A reader that copies records into a caller's buffers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::signal::Signal;
use super::table::{self, Object};
use super::{ClientHandle, Deadline, Handle};
use crate::{Error, Plan, Reader, ReaderStats, Result};

/// So many records, of so many bytes in all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Amount {
    pub records: usize,
    pub bytes: usize,
}

pub(crate) enum Found {
    /// At least one.
    Records(Amount),
    /// The next record needs this many bytes, and has not been consumed.
    TooSmall(usize),
    End,
}

pub(crate) struct ReaderHandle {
    /// Cancelling drops the reader, which stops its I/O, and leaves its last totals.
    reader: Mutex<Result<Reader, ReaderStats>>,
    signal: Signal,
    last_memory_used: AtomicU64,
}

impl ReaderHandle {
    pub(crate) fn open(client: &ClientHandle, plans: &[Plan]) -> Result<Handle> {
        Ok(Self::insert(client, client.client.reader(plans)?))
    }

    pub(crate) fn insert(client: &ClientHandle, reader: Reader) -> Handle {
        table::insert(Self {
            reader: Mutex::new(Ok(reader)),
            signal: client.new_signal(),
            last_memory_used: AtomicU64::new(0),
        })
    }

    /// Waits for one record, then takes all that are at hand and fit in `room`. For each stretch
    /// of one partition, `copy` gets the amount before it, the partition, the data and the lengths.
    pub(crate) fn read(
        &self,
        room: Amount,
        deadline: Deadline,
        mut copy: impl FnMut(Amount, u32, &[u8], &[u32]) -> Result<()>,
    ) -> Result<Option<Found>> {
        if room.records == 0 {
            return Err(Error::invalid("a read needs room for at least one record"));
        }
        self.signal.wait(&self.reader, deadline, |reader, cx| {
            let reader =
                reader.as_mut().map_err(|_| Error::cancelled("the reader was cancelled"))?;
            let found = poll_read(reader, cx, room, &mut copy);
            self.last_memory_used.store(reader.memory_used(), Ordering::Relaxed);
            found
        })
    }

    pub(crate) fn missed_copies(&self) -> Vec<u32> {
        self.reader.lock().as_ref().map(Reader::missed_copies).unwrap_or_default()
    }

    pub(crate) fn stats(&self) -> ReaderStats {
        self.reader.lock().as_ref().map_or_else(|last| *last, Reader::stats)
    }
}

fn poll_read(
    reader: &mut Reader,
    cx: &mut Context<'_>,
    room: Amount,
    copy: &mut impl FnMut(Amount, u32, &[u8], &[u32]) -> Result<()>,
) -> Poll<Result<Found>> {
    let mut filled = Amount::default();
    while filled.records < room.records {
        match reader.poll_fill(cx) {
            Poll::Ready(Ok(true)) => {}
            // An error is sticky, so it can wait until these records are delivered.
            _ if filled.records > 0 => break,
            other => return other.map_ok(|_| Found::End),
        }
        let block = reader.records();
        let (data, lengths) = (block.data(), block.lengths());
        let left =
            Amount { records: room.records - filled.records, bytes: room.bytes - filled.bytes };
        let taken = fitting(lengths, data.len(), left);
        if taken.records == 0 {
            if filled.records == 0 {
                return Poll::Ready(Ok(Found::TooSmall(lengths[0] as usize)));
            }
            break;
        }
        copy(filled, block.partition(), &data[..taken.bytes], &lengths[..taken.records])?;
        reader.consume(taken.records);
        filled.records += taken.records;
        filled.bytes += taken.bytes;
    }
    Poll::Ready(Ok(Found::Records(filled)))
}

/// The leading records that fit, out of some whose lengths sum to `total`.
pub(super) fn fitting(lengths: &[u32], total: usize, room: Amount) -> Amount {
    if lengths.len() <= room.records && total <= room.bytes {
        return Amount { records: lengths.len(), bytes: total };
    }
    let mut taken = Amount::default();
    for &length in lengths.iter().take(room.records) {
        if length as usize > room.bytes - taken.bytes {
            break;
        }
        taken.records += 1;
        taken.bytes += length as usize;
    }
    taken
}

impl Object for ReaderHandle {
    fn name() -> &'static str {
        "a reader"
    }

    fn cancel(&self) {
        let mut reader = self.reader.lock();
        self.signal.wake();
        if let Ok(open) = &*reader {
            *reader = Err(open.stats());
        }
    }

    fn memory_used(&self) -> u64 {
        match self.reader.try_lock() {
            Some(reader) => reader.as_ref().map_or(0, Reader::memory_used),
            None => self.last_memory_used.load(Ordering::Relaxed),
        }
    }

    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }
}
