//! Calls on a handle of any kind, and on operations.

use super::pointers::Out;
use super::result::{dovetail_result, lend_when_done};
use super::status::{DOVETAIL_OK, deadline, dovetail_status, guard};
use crate::ffi::handles::{self, Operation};

/// A client, tracker, reaper, writer, reader, operation, or the owner of a result. 0 is never a
/// handle, and no handle is given out twice.
pub type dovetail_handle = u64;

/// Cancels a handle and releases it. So a writer that has not committed is aborted. Freeing 0 does
/// nothing, and freeing twice is an error.
///
/// Only the last of a client's handles waits: up to 5 seconds, for aborted uploads to be removed.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_free(handle: dovetail_handle) -> dovetail_status {
    guard(|| handles::free(handle).map(|()| DOVETAIL_OK))
}

/// Makes the waits on a handle, now and later, return `DOVETAIL_CANCELLED`. It must still be freed.
///
/// A writer is aborted, unless it has committed. A reader or an unfinished operation stops its
/// requests. For a client, only `dovetail_client_next_ready()` is affected.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_cancel(handle: dovetail_handle) -> dovetail_status {
    guard(|| handles::cancel(handle).map(|()| DOVETAIL_OK))
}

/// Waits for an operation. Returns its error, `DOVETAIL_PENDING`, or `DOVETAIL_OK` with what the
/// call that started it describes. `result` may be NULL. An operation runs whether or not you wait,
/// until it ends or is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_wait(
    operation: dovetail_handle,
    timeout_ms: i64,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        let wait = |operation: &Operation| operation.wait(deadline(timeout_ms));
        // SAFETY: the header's rule for pointers.
        unsafe { lend_when_done(result, || handles::with(operation, wait)) }
    })
}

/// Asks `dovetail_client_next_ready()` to report a writer, reader or operation once, when its
/// pending call is worth repeating, or it has been cancelled or freed. If nothing is pending, that
/// is at once. The repeated call may be pending again.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_watch(handle: dovetail_handle) -> dovetail_status {
    guard(|| handles::watch(handle).map(|()| DOVETAIL_OK))
}

/// Gives the bytes of memory that a client, writer or reader holds; 0 for other handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_memory_used(
    handle: dovetail_handle,
    bytes: *mut u64,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let bytes = unsafe { Out::new("bytes", bytes)? };
        bytes.set(handles::memory_used(handle)?)
    })
}
