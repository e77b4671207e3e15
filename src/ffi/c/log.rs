//! Log lines.

use super::pointers::Out;
use super::result::dovetail_result;
use super::status::{DOVETAIL_PENDING, deadline, dovetail_status, guard};
use crate::ffi::handles;

/// The level of a log line about a failure that no call has reported.
pub const DOVETAIL_LOG_WARNING: u64 = 2;
/// The level of a log line that needs no action.
pub const DOVETAIL_LOG_INFO: u64 = 3;

const _: () = assert!(DOVETAIL_LOG_WARNING == log::Level::Warn as u64);
const _: () = assert!(DOVETAIL_LOG_INFO == log::Level::Info as u64);

/// Takes the oldest log line of any client in the process: `items[0]` is its text, with no line
/// break and no secret, and `numbers[0]` its level, of which lower is graver. Returns
/// `DOVETAIL_PENDING` if none comes in time. Nothing cancels the wait, so give a thread that must
/// end a timeout.
///
/// Dovetail prints nothing itself. It keeps the last 256 lines that nobody has taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_next_log_line(
    timeout_ms: i64,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        let line = handles::next_log_line(deadline(timeout_ms));
        line.map_or(Ok(DOVETAIL_PENDING), |line| result.lend(line))
    })
}
