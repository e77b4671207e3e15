//! The reader.

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::result::{dovetail_bytes, dovetail_result, parse_each};
use super::status::{
    DOVETAIL_END, DOVETAIL_OK, DOVETAIL_PENDING, DOVETAIL_TOO_SMALL, deadline, dovetail_status,
    guard,
};
use super::writer::dovetail_batch;
use crate::Plan;
use crate::ffi::handles::{
    self, Amount, ArrowReaderHandle, ClientHandle, Found, ReaderHandle, Reply,
};

/// Room in your memory for a read to fill. 256 KiB for 8,192 records is a good size.
#[repr(C)]
pub struct dovetail_buffers {
    /// Set by you to the struct's sizeof.
    pub size: usize,
    /// For the records' bytes.
    pub data: *mut u8,
    /// The length of `data`.
    pub data_capacity: usize,
    /// For each record's length.
    pub lengths: *mut u32,
    /// For each record's partition.
    pub partitions: *mut u32,
    /// The length of `lengths` and of `partitions`: at least 1.
    pub record_capacity: usize,
}

/// Opens a reader, which joins neighbouring ranges across its plans. A plan that points outside the
/// client's roots is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_reader_new(
    client: dovetail_handle,
    plans: *const dovetail_bytes,
    count: usize,
    reader: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let reader = unsafe { Out::new("reader", reader)? };
        // SAFETY: the header's rule for pointers.
        let plans = unsafe { parse_each("plans", plans, count, Plan::from_bytes)? };
        reader
            .set(handles::with(client, |client: &ClientHandle| ReaderHandle::open(client, &plans))?)
    })
}

/// Copies at least one record into `buffers`, and points `batch` at them. Records of one map and
/// partition keep their order.
///
/// `batch` is also written, with a count of 0, on `DOVETAIL_END`, `DOVETAIL_PENDING` and
/// `DOVETAIL_TOO_SMALL`. For the last, its `data_length` is the capacity that the next record
/// needs.
///
/// Missing or damaged data is an error, never an early end, and each later read repeats it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_reader_read(
    reader: dovetail_handle,
    buffers: *const dovetail_buffers,
    timeout_ms: i64,
    batch: *mut dovetail_batch,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (buffers, batch) =
            unsafe { (pointers::read_sized("buffers", buffers)?, Out::sized("batch", batch)?) };
        let room = Amount { records: buffers.record_capacity, bytes: buffers.data_capacity };
        let data = pointers::checked("buffers->data", buffers.data, room.bytes)?;
        let lengths = pointers::checked("buffers->lengths", buffers.lengths, room.records)?;
        let partitions =
            pointers::checked("buffers->partitions", buffers.partitions, room.records)?;
        let copy = |before: Amount, partition: u32, new_data: &[u8], new_lengths: &[u32]| {
            // SAFETY: the reader stays inside `room`, which the caller vouches for. The buffers
            // may be uninitialised, so no slice is made of them.
            unsafe {
                data.add(before.bytes).as_ptr().copy_from(new_data.as_ptr(), new_data.len());
                lengths
                    .add(before.records)
                    .as_ptr()
                    .copy_from(new_lengths.as_ptr(), new_lengths.len());
                for record in before.records..before.records + new_lengths.len() {
                    partitions.add(record).write(partition);
                }
            }
            Ok(())
        };
        let found = handles::with(reader, |reader: &ReaderHandle| {
            reader.read(room, deadline(timeout_ms), copy)
        })?;
        let (status, amount) = match found {
            Some(Found::Records(amount)) => (DOVETAIL_OK, amount),
            Some(Found::TooSmall(bytes)) => (DOVETAIL_TOO_SMALL, Amount { records: 0, bytes }),
            Some(Found::End) => (DOVETAIL_END, Amount::default()),
            None => (DOVETAIL_PENDING, Amount::default()),
        };
        batch.set(dovetail_batch {
            size: size_of::<dovetail_batch>(),
            data: buffers.data,
            data_length: amount.bytes,
            lengths: buffers.lengths,
            partitions: buffers.partitions,
            count: amount.records,
        })?;
        Ok(status)
    })
}

/// Gives the totals so far of a reader of either kind. `numbers` are: stored bytes read; requests;
/// nanoseconds spent waiting for the store.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_reader_stats(
    reader: dovetail_handle,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        let stats =
            handles::with(reader, |reader: &ReaderHandle| Ok(reader.stats())).or_else(|error| {
                handles::with(reader, |reader: &ArrowReaderHandle| Ok(reader.stats()))
                    .map_err(|_| error)
            })?;
        result.lend(Reply::from(stats))
    })
}
