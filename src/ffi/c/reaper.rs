//! The reaper.

use std::ffi::c_char;

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::status::{dovetail_status, guard};
use crate::ffi::handles::{self, ReaperHandle};

/// Makes a reaper, for an engine whose jobs die with their driver. From its first tracker on, until
/// it is freed, it deletes in the background those dead applications in the client's roots that any
/// reaper started. It never touches one that `dovetail_tracker_new()` started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_reaper_new(
    client: dovetail_handle,
    reaper: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let reaper = unsafe { Out::new("reaper", reaper)? };
        reaper.set(handles::with(client, ReaperHandle::open)?)
    })
}

/// As `dovetail_tracker_new()`, but the application has no snapshots, and reapers delete it once it
/// has died.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_reaper_tracker(
    reaper: dovetail_handle,
    application: *const c_char,
    tracker: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (application, tracker) =
            unsafe { (pointers::text("application", application)?, Out::new("tracker", tracker)?) };
        tracker.set(handles::with(reaper, |reaper: &ReaperHandle| reaper.tracker(application))?)
    })
}
