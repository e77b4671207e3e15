//! Arrow batches: in through the C Data Interface, out through the C Stream Interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::SchemaRef;

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::result::{dovetail_bytes, parse_each};
use super::status::{
    DOVETAIL_END, DOVETAIL_OK, DOVETAIL_PENDING, deadline, dovetail_status, guard,
};
use super::writer::{dovetail_writer_options, read_options};
use crate::arrow::{self, Partitions, import_batch};
use crate::ffi::handles::{self, ArrowReaderHandle, ClientHandle, WriterHandle};
use crate::{Plan, Result, Shuffle};

/// From the Arrow C Data Interface. Your Arrow library, or its `abi.h`, has the fields.
pub struct ArrowSchema;
/// From the Arrow C Data Interface.
pub struct ArrowArray;
/// From the Arrow C Stream Interface.
pub struct ArrowArrayStream;

/// Opens a writer of Arrow batches. It takes no plain records; commit, abort and free it as any
/// writer. The commit's sizes count batches as records, and `dovetail_result_rows()` has their rows.
///
/// `schema` is a struct type with a child for each column, the same for all maps of the shuffle.
/// It stays yours. `options` may be NULL. A content hash is of the rows, however they were batched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_arrow_writer_new(
    client: dovetail_handle,
    shuffle: dovetail_bytes,
    map: u32,
    attempt: u64,
    options: *const dovetail_writer_options,
    schema: *const ArrowSchema,
    writer: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (shuffle, writer) = unsafe { (shuffle.get("shuffle")?, Out::new("writer", writer)?) };
        let shuffle = Shuffle::from_bytes(shuffle)?;
        // SAFETY: the header's rule for pointers.
        let (options, schema) = unsafe { (read_options(options)?, import_schema(schema)?) };
        writer.set(handles::with(client, |client: &ClientHandle| {
            WriterHandle::open_arrow(client, &shuffle, map, attempt, options, schema)
        })?)
    })
}

/// Writes all rows of a batch to one partition. Rows of one partition keep their order.
///
/// `array` is a valid struct array with no null rows. `schema` describes it, must have the
/// writer's column names and types, and stays yours.
///
/// On `DOVETAIL_PENDING` nothing was taken: call again. On any other status, errors included,
/// Dovetail has moved `array`, and set its `release` to NULL. It releases the batch once the rows
/// are copied: before it returns, unless time ran out, and else inside a later call on this
/// writer. That callback must not call on the writer.
///
/// A bad partition or schema refuses the whole batch, and the writer stays usable. So do invalid
/// values, unless `arrow.validate` is false. Any other error is final.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_arrow_writer_write(
    writer: dovetail_handle,
    schema: *const ArrowSchema,
    array: *mut ArrowArray,
    partition: u32,
    timeout_ms: i64,
) -> dovetail_status {
    // SAFETY: the header's rule for pointers.
    guard(|| unsafe { write(writer, schema, array, Ok(Partitions::All(partition)), timeout_ms) })
}

/// As `dovetail_arrow_writer_write()`, with a partition for each of the batch's `count` rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_arrow_writer_write_rows(
    writer: dovetail_handle,
    schema: *const ArrowSchema,
    array: *mut ArrowArray,
    partitions: *const u32,
    count: usize,
    timeout_ms: i64,
) -> dovetail_status {
    // SAFETY: the header's rule for pointers.
    guard(|| unsafe {
        let partitions = pointers::slice("partitions", partitions, count).map(Partitions::EachRow);
        write(writer, schema, array, partitions, timeout_ms)
    })
}

/// Opens a reader of what Arrow writers wrote, and a stream of its batches. Both are yours: release
/// the stream, and free the handle, which ends the stream if it is still open. Batches outlive both.
///
/// The stream's calls wait with no timeout, until `dovetail_cancel()` on `reader`. If one fails, it
/// returns an errno, and `dovetail_arrow_reader_peek()` repeats the error with its kind and map.
/// The schema has no fields if the plans have no maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_arrow_reader_new(
    client: dovetail_handle,
    plans: *const dovetail_bytes,
    count: usize,
    reader: *mut dovetail_handle,
    stream: *mut ArrowArrayStream,
) -> dovetail_status {
    guard(|| {
        let stream = stream.cast::<FFI_ArrowArrayStream>();
        // SAFETY: the header's rule for pointers.
        let (reader, stream) =
            unsafe { (Out::new("reader", reader)?, Out::new("stream", stream)?) };
        // SAFETY: the header's rule for pointers.
        let plans = unsafe { parse_each("plans", plans, count, Plan::from_bytes)? };
        let handle =
            handles::with(client, |client: &ClientHandle| ArrowReaderHandle::open(client, &plans))?;
        stream.set(super::arrow_stream::export(handle))?;
        reader.set(handle)
    })
}

/// Waits until the stream has a next batch, and gives its partition. After `DOVETAIL_OK` or
/// `DOVETAIL_END`, the stream's next calls do not wait. May return `DOVETAIL_PENDING`.
///
/// Missing or damaged data is an error, never an early end, and each later call repeats it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_arrow_reader_peek(
    reader: dovetail_handle,
    timeout_ms: i64,
    partition: *mut u32,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let partition = unsafe { Out::new("partition", partition)? };
        match handles::with(reader, |reader: &ArrowReaderHandle| reader.peek(deadline(timeout_ms)))?
        {
            Some(Some(next)) => partition.set(next),
            Some(None) => Ok(DOVETAIL_END),
            None => Ok(DOVETAIL_PENDING),
        }
    })
}

unsafe fn write(
    writer: dovetail_handle,
    schema: *const ArrowSchema,
    array: *mut ArrowArray,
    partitions: Result<Partitions>,
    timeout_ms: i64,
) -> Result<dovetail_status> {
    let array = pointers::checked("array", array.cast::<FFI_ArrowArray>(), 1)?.as_ptr();
    // SAFETY: the caller vouches for the pointer. This leaves a released array in its place.
    let take = || unsafe { FFI_ArrowArray::from_raw(array) };
    // SAFETY: the caller vouches that the schema is valid, and describes the array.
    let import = |validate| unsafe { import_batch(import_schema(schema)?, take(), validate) };
    let taken = partitions.and_then(|partitions| {
        handles::with(writer, |writer: &WriterHandle| {
            writer.write_arrow(partitions, import, deadline(timeout_ms))
        })
    });
    if let Ok(false) = taken {
        return Ok(DOVETAIL_PENDING);
    }
    drop(take());
    taken.map(|_| DOVETAIL_OK)
}

unsafe fn import_schema(schema: *const ArrowSchema) -> Result<SchemaRef> {
    // SAFETY: the caller vouches for the pointer.
    let schema = &unsafe { pointers::slice("schema", schema.cast::<FFI_ArrowSchema>(), 1)? }[0];
    // SAFETY: the caller vouches for the schema.
    unsafe { arrow::import_schema(schema) }
}
