//! The writer.

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::result::{dovetail_bytes, dovetail_result, lend_when_done};
use super::status::{DOVETAIL_OK, DOVETAIL_PENDING, deadline, dovetail_status, guard};
use crate::ffi::handles::{self, Amount, ClientHandle, WriterHandle};
use crate::{Result, Shuffle, WriterOptions};

/// Choices for one writer. All zeros are the defaults.
#[repr(C)]
pub struct dovetail_writer_options {
    /// Set by you to the struct's sizeof.
    pub size: usize,
    /// Says that records start with this many bytes of the same layout, which then compress better
    /// and faster. It is only a hint: any records come back unchanged.
    pub fixed_width: u32,
    /// If not 0, the commit gives a hash of the records and their partitions that ignores order.
    pub content_hash: u8,
    /// If not 0, `nonce` is used in place of a random one.
    pub has_nonce: u8,
    /// Part of the object's key. No two writers may share a shuffle, map, attempt and nonce.
    pub nonce: u64,
}

/// Records in your memory, back to back.
#[repr(C)]
pub struct dovetail_batch {
    /// Set by you to the struct's sizeof.
    pub size: usize,
    /// The records' bytes.
    pub data: *const u8,
    /// The sum of `lengths`.
    pub data_length: usize,
    /// Each record's length, from 0 to 2047 MiB.
    pub lengths: *const u32,
    /// Each record's partition.
    pub partitions: *const u32,
    /// The number of records.
    pub count: usize,
}

/// Opens the writer of one attempt of one map. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_writer_new(
    client: dovetail_handle,
    shuffle: dovetail_bytes,
    map: u32,
    attempt: u64,
    options: *const dovetail_writer_options,
    writer: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (shuffle, writer) = unsafe { (shuffle.get("shuffle")?, Out::new("writer", writer)?) };
        let shuffle = Shuffle::from_bytes(shuffle)?;
        // SAFETY: the header's rule for pointers.
        let options = unsafe { read_options(options)? };
        writer.set(handles::with(client, |client: &ClientHandle| {
            WriterHandle::open(client, &shuffle, map, attempt, options)
        })?)
    })
}

/// Lets an output of up to `bytes`, and up to `inline.size`, travel in its location. It is then in
/// no store, so it lasts only as long as the location, and `dovetail_client_locate()` cannot find
/// it. Call this before the commit.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_writer_inline(writer: dovetail_handle, bytes: usize) -> dovetail_status {
    guard(|| {
        handles::with(writer, |writer: &WriterHandle| writer.inline(bytes))?;
        Ok(DOVETAIL_OK)
    })
}

/// Copies records, and moves the fields of `batch` past those taken: on `DOVETAIL_OK` its count is
/// 0. On `DOVETAIL_PENDING`, pass it again to write the rest. A record is taken whole or not at
/// all; for that, one over 1 MiB that has to wait is copied outside the memory budget. Records of
/// one partition keep their order. If you give up on a batch that was taken in part, close the
/// writer. A commit then fails, unless later records look like the batch's rest.
///
/// A bad partition or length refuses the whole batch, and the writer stays usable. Any other error
/// is final.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_writer_write(
    writer: dovetail_handle,
    batch: *mut dovetail_batch,
    timeout_ms: i64,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (out, batch) = unsafe { (Out::sized("batch", batch)?, batch.read()) };
        // SAFETY: the header's rule for pointers.
        let (data, lengths, partitions) = unsafe {
            (
                pointers::slice("batch->data", batch.data, batch.data_length)?,
                pointers::slice("batch->lengths", batch.lengths, batch.count)?,
                pointers::slice("batch->partitions", batch.partitions, batch.count)?,
            )
        };
        let Amount { records, bytes } = handles::with(writer, |writer: &WriterHandle| {
            writer.write(data, lengths, partitions, deadline(timeout_ms))
        })?;
        out.set(dovetail_batch {
            size: batch.size,
            data: batch.data.wrapping_add(bytes),
            data_length: batch.data_length - bytes,
            lengths: batch.lengths.wrapping_add(records),
            partitions: batch.partitions.wrapping_add(records),
            count: batch.count - records,
        })?;
        Ok(if records == batch.count { DOVETAIL_OK } else { DOVETAIL_PENDING })
    })
}

/// Finishes the upload. May return `DOVETAIL_PENDING`. On `DOVETAIL_OK` the output is durable, and
/// no abort, cancel or free removes it. If one of those comes first, this returns
/// `DOVETAIL_CANCELLED` and no output is left.
///
/// `items[0]` is the location, for the driver. `partitions` has the sizes. `numbers` are: 1 if
/// there is a content hash, else 0; the hash; bytes spilled to local disk; peak memory. `result`
/// may be NULL, and a repeated call gives the same answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_writer_commit(
    writer: dovetail_handle,
    timeout_ms: i64,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        let commit = |writer: &WriterHandle| writer.commit(deadline(timeout_ms));
        // SAFETY: the header's rule for pointers.
        unsafe { lend_when_done(result, || handles::with(writer, commit)) }
    })
}

/// Aborts at once, unless the writer has committed, as `dovetail_cancel()` does. The operation
/// ends, with an empty result, when what was uploaded has been removed. Wait for it if the process
/// is about to exit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_writer_abort(
    writer: dovetail_handle,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        operation.set(handles::with(writer, |writer: &WriterHandle| Ok(writer.abort()))?)
    })
}

pub(super) unsafe fn read_options(
    options: *const dovetail_writer_options,
) -> Result<WriterOptions> {
    if options.is_null() {
        return Ok(WriterOptions::default());
    }
    // SAFETY: the caller vouches for the pointer.
    let given = unsafe { pointers::read_sized("options", options)? };
    let options = WriterOptions::default()
        .fixed_width(given.fixed_width)
        .content_hash(given.content_hash != 0);
    Ok(if given.has_nonce == 0 { options } else { options.nonce(given.nonce) })
}
