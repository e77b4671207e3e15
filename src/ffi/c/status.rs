//! Statuses, and the error behind the last one.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::time::Duration;

use crate::ffi::handles::Deadline;
use crate::{Error, ErrorKind, Result};

/// This header's ABI version. See `dovetail_abi_version()`.
pub const DOVETAIL_ABI_VERSION: u32 = 4;

/// A timeout with no limit. Any negative number means the same.
pub const DOVETAIL_FOREVER: i64 = -1;

/// Success.
pub const DOVETAIL_OK: dovetail_status = 0;
/// No error: time is up, and there is more to do. Call again.
pub const DOVETAIL_PENDING: dovetail_status = -1;
/// No error: every record has been read.
pub const DOVETAIL_END: dovetail_status = -2;
/// No error: the next record does not fit. Call again with a larger buffer.
pub const DOVETAIL_TOO_SMALL: dovetail_status = -3;

/// An argument, handle or setting is wrong. Correct the call.
pub const DOVETAIL_INVALID_ARGUMENT: dovetail_status = 1;
/// The store refused the credentials, or the encryption key is wrong. Correct them.
pub const DOVETAIL_ACCESS_DENIED: dovetail_status = 2;
/// The store or the spill folder kept failing. No data is lost: retry the task.
pub const DOVETAIL_UNAVAILABLE: dovetail_status = 3;
/// A map's output is gone. Run the map that the error names again.
pub const DOVETAIL_OUTPUT_LOST: dovetail_status = 4;
/// A map's output is cut or damaged. Run the map that the error names again.
pub const DOVETAIL_OUTPUT_CORRUPT: dovetail_status = 5;
/// A stated limit was passed. The same input would fail again.
pub const DOVETAIL_LIMIT_EXCEEDED: dovetail_status = 6;
/// The handle was cancelled, aborted or freed. The data is not at fault.
pub const DOVETAIL_CANCELLED: dovetail_status = 7;
/// A fault in Dovetail. The handle can only be freed; other handles are unharmed.
pub const DOVETAIL_INTERNAL: dovetail_status = 8;

/// `DOVETAIL_OK`, a negative status, or a positive error kind.
pub type dovetail_status = i32;

/// What went wrong.
#[repr(C)]
pub struct dovetail_error {
    /// The size of this struct in the library.
    pub size: usize,
    /// Names the cause, and holds no secret. Never NULL.
    pub message: *const c_char,
    /// The status that the call returned.
    pub kind: dovetail_status,
    /// Whether `map`, `attempt` and `shuffle` name an output.
    pub has_output: bool,
    /// The map whose output the error concerns.
    pub map: u32,
    /// Its attempt, or 0 if none is registered.
    pub attempt: u64,
    /// The id of its shuffle.
    pub shuffle: u32,
}

static NO_ERROR: NoError = NoError(dovetail_error {
    size: size_of::<dovetail_error>(),
    message: c"no error".as_ptr(),
    kind: DOVETAIL_OK,
    has_output: false,
    map: 0,
    attempt: 0,
    shuffle: 0,
});

struct NoError(dovetail_error);

// SAFETY: it is never written, and its pointer is to a constant.
unsafe impl Sync for NoError {}

thread_local! {
    static LAST_ERROR: RefCell<Option<(dovetail_error, CString)>> = const { RefCell::new(None) };
}

/// The library's ABI version. Check at start-up that it is at least `DOVETAIL_ABI_VERSION`: later
/// versions only add to earlier ones.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_abi_version() -> u32 {
    DOVETAIL_ABI_VERSION
}

/// The error of this thread's last failed call. Never NULL. Dovetail owns it, and it is valid
/// until another call fails on this thread, or the thread ends.
#[unsafe(no_mangle)]
pub extern "C" fn dovetail_last_error() -> *const dovetail_error {
    let last =
        LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|last| ptr::from_ref(&last.0)));
    last.ok().flatten().unwrap_or(&raw const NO_ERROR.0)
}

/// Runs an export's body, and turns an error or a panic into a status.
pub(super) fn guard(body: impl FnOnce() -> Result<dovetail_status>) -> dovetail_status {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(Error::of_panic(&*payload)))
        .unwrap_or_else(remember)
}

fn remember(error: Error) -> dovetail_status {
    let kind = match error.kind() {
        ErrorKind::InvalidArgument => DOVETAIL_INVALID_ARGUMENT,
        ErrorKind::AccessDenied => DOVETAIL_ACCESS_DENIED,
        ErrorKind::Unavailable => DOVETAIL_UNAVAILABLE,
        ErrorKind::OutputLost => DOVETAIL_OUTPUT_LOST,
        ErrorKind::OutputCorrupt => DOVETAIL_OUTPUT_CORRUPT,
        ErrorKind::LimitExceeded => DOVETAIL_LIMIT_EXCEEDED,
        ErrorKind::Cancelled => DOVETAIL_CANCELLED,
        ErrorKind::Internal => DOVETAIL_INTERNAL,
    };
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    let output = error.shuffle().zip(error.output());
    // A thread that is ending has nowhere to keep it, and still gets the status.
    let _ = LAST_ERROR.try_with(|last| {
        let mut last = last.borrow_mut();
        let (details, message) = last.insert((dovetail_error { kind, ..NO_ERROR.0 }, message));
        details.message = message.as_ptr();
        if let Some((shuffle, output)) = output {
            details.shuffle = shuffle;
            (details.has_output, details.map, details.attempt) = (true, output.map, output.attempt);
        }
    });
    kind
}

pub(super) fn deadline(timeout_ms: i64) -> Deadline {
    match timeout_ms {
        ..=DOVETAIL_FOREVER => Deadline::Never,
        _ => Deadline::after(Duration::from_millis(timeout_ms.cast_unsigned())),
    }
}
