//! The client.

use std::ffi::c_char;

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::result::{dovetail_bytes, dovetail_result};
use super::status::{DOVETAIL_PENDING, deadline, dovetail_status, guard};
use crate::ffi::handles::{self, ClientHandle};
use crate::{Plan, Result, Shuffle};

/// One setting, such as {"root", "s3://bucket/shuffle"} or {"memory", "512MiB"}.
#[repr(C)]
pub struct dovetail_setting {
    /// Its name. An unknown one is refused.
    pub name: *const c_char,
    /// Its value.
    pub value: *const c_char,
}

/// Makes a client, which owns the settings, the stores and the memory budget. One is enough for a
/// process. It uses no network.
///
/// Only "root" is required: a folder, or an s3:// URL. S3 takes "s3.endpoint", "s3.region",
/// "s3.access-key" and "s3.secret-key". docs/settings.md lists the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_new(
    settings: *const dovetail_setting,
    count: usize,
    client: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let client = unsafe { Out::new("client", client)? };
        // SAFETY: the header's rule for pointers.
        let settings = unsafe { read_settings(settings, count)? };
        client.set(ClientHandle::open(settings)?)
    })
}

/// Starts to write, read and delete a small object in each writable root. Its result is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_check(
    client: dovetail_handle,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        operation.set(handles::with(client, |client: &ClientHandle| Ok(client.check()))?)
    })
}

/// Gives memory use and running totals: `items` are names, such as "memory.used" and
/// "requests.get", and `numbers` their values. docs/monitoring.md lists them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_counters(
    client: dovetail_handle,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(handles::with(client, |client: &ClientHandle| Ok(client.counters()))?)
    })
}

/// Makes a client that shares all that `client` has, but whose totals count only the writers,
/// readers and merges made from it: one for a stage, say. They count for `client` too, and become
/// ready there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_metered(
    client: dovetail_handle,
    metered: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let metered = unsafe { Out::new("metered", metered)? };
        metered.set(handles::with(client, |client: &ClientHandle| Ok(client.metered()))?)
    })
}

/// Makes a client that shares all that `client` has, for outputs that only this process will read.
/// Unless "encryption.key" is set, it encrypts under a random key that never leaves memory: see
/// docs/security.md. Its handles become ready on `client`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_confidential(
    client: dovetail_handle,
    confidential: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let confidential = unsafe { Out::new("confidential", confidential)? };
        confidential.set(handles::with(client, |client: &ClientHandle| client.confidential())?)
    })
}

/// Makes a handle to the same client, whose writers and readers carry these labels in their traces:
/// see docs/tracing.md. The settings choose tasks by the labels "query", "stage" and "task", any of
/// which may be empty or left out. Free it as soon as it has made them. They become ready on
/// `client`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_labelled(
    client: dovetail_handle,
    labels: *const dovetail_setting,
    count: usize,
    labelled: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let labelled = unsafe { Out::new("labelled", labelled)? };
        // SAFETY: the header's rule for pointers.
        let labels = unsafe { read_settings(labels, count)? };
        labelled.set(handles::with(client, |client: &ClientHandle| client.labelled(labels))?)
    })
}

/// Waits for one of the client's handles that `dovetail_watch()` was called on to become ready. May
/// return `DOVETAIL_PENDING`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_next_ready(
    client: dovetail_handle,
    timeout_ms: i64,
    ready: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let ready = unsafe { Out::new("ready", ready)? };
        let next =
            handles::with(client, |client: &ClientHandle| client.next_ready(deadline(timeout_ms)))?;
        next.map_or(Ok(DOVETAIL_PENDING), |next| ready.set(next))
    })
}

/// Starts to rebuild a location from the object itself, for engines whose tasks cannot send one
/// back. The writer must have been given this nonce. The result's `items[0]` is the location.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_locate(
    client: dovetail_handle,
    shuffle: dovetail_bytes,
    map: u32,
    attempt: u64,
    nonce: u64,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (shuffle, operation) =
            unsafe { (shuffle.get("shuffle")?, Out::new("operation", operation)?) };
        let shuffle = Shuffle::from_bytes(shuffle)?;
        let locate = |client: &ClientHandle| Ok(client.locate(shuffle, map, attempt, nonce, 0));
        operation.set(handles::with(client, locate)?)
    })
}

/// Starts to cut a plan between records, into pieces of about `max_bytes` stored bytes at most. The
/// result's `items` are the pieces, in order. A plan with no records gives none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_split(
    client: dovetail_handle,
    plan: dovetail_bytes,
    max_bytes: u64,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (plan, operation) = unsafe { (plan.get("plan")?, Out::new("operation", operation)?) };
        let plan = Plan::from_bytes(plan)?;
        let split = |client: &ClientHandle| Ok(client.split(plan, max_bytes));
        operation.set(handles::with(client, split)?)
    })
}

unsafe fn read_settings<'a>(
    settings: *const dovetail_setting,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>> {
    // SAFETY: the caller vouches for the array and for the text that it points to.
    unsafe {
        let settings = pointers::slice("settings", settings, count)?.iter();
        settings
            .map(|setting| {
                let name = pointers::text("a setting's name", setting.name)?;
                Ok((name, pointers::text(name, setting.value)?))
            })
            .collect()
    }
}
