//! The tracker.

use std::ffi::c_char;

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::result::{dovetail_bytes, dovetail_result};
use super::status::{DOVETAIL_OK, dovetail_status, guard};
use crate::ffi::handles::{self, ClientHandle, Handle, Reply, TrackerHandle};
use crate::{Client, Location, Result, Shuffle, Tracker};

/// Starts an application, with an empty table of map outputs. Its name is any text, and need not be
/// unique. Freeing a tracker deletes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_new(
    client: dovetail_handle,
    application: *const c_char,
    tracker: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (application, tracker) =
            unsafe { (pointers::text("application", application)?, Out::new("tracker", tracker)?) };
        open(client, tracker, |client| Tracker::new(client, application))
    })
}

/// Makes an empty table for a shuffle of another process. It can plan, but not delete or move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_mirror(
    client: dovetail_handle,
    shuffle: dovetail_bytes,
    tracker: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (shuffle, tracker) =
            unsafe { (shuffle.get("shuffle")?, Out::new("tracker", tracker)?) };
        let shuffle = Shuffle::from_bytes(shuffle)?;
        open(client, tracker, |client| Tracker::mirror(client, &shuffle))
    })
}

/// Takes over the application that a snapshot describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_restore(
    client: dovetail_handle,
    snapshot: dovetail_bytes,
    tracker: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (snapshot, tracker) =
            unsafe { (snapshot.get("snapshot")?, Out::new("tracker", tracker)?) };
        open(client, tracker, |client| Tracker::restore(client, snapshot))
    })
}

/// Starts to take over the application last saved under a name. The result's `numbers[0]` is a
/// tracker, which you must free; it has no numbers if there is no such snapshot. After a crash,
/// follow it with `dovetail_tracker_verify()` and run the maps that are missing.
///
/// It takes the snapshot of whichever application saved it. To require an owner, use
/// `dovetail_tracker_load_for()`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_load(
    client: dovetail_handle,
    name: *const c_char,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, operation) =
            unsafe { (pointers::text("name", name)?, Out::new("operation", operation)?) };
        let load = |client: &ClientHandle| Ok(TrackerHandle::load(client, name.into(), None));
        operation.set(handles::with(client, load)?)
    })
}

/// As `dovetail_tracker_load()`, but the snapshot of any other application is refused.
/// `application` is what `dovetail_tracker_new()` was given, or what
/// `dovetail_tracker_application()` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_load_for(
    client: dovetail_handle,
    name: *const c_char,
    application: *const c_char,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, application, operation) = unsafe {
            (
                pointers::text("name", name)?,
                pointers::text("application", application)?,
                Out::new("operation", operation)?,
            )
        };
        operation.set(handles::with(client, |client: &ClientHandle| {
            Ok(TrackerHandle::load(client, name.into(), Some(application.into())))
        })?)
    })
}

/// `items[0]` is the application's unique name, as it stands in keys and in `dovetail ls`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_application(
    tracker: dovetail_handle,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(handles::with(tracker, TrackerHandle::application)?)
    })
}

/// Adds a shuffle, of up to 2^24 maps and 2^25 partitions. `items[0]` is the shuffle, for its
/// tasks. Registering it again with more maps grows it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_register_shuffle(
    tracker: dovetail_handle,
    id: u32,
    maps: u32,
    partitions: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        let shuffle =
            with_tracker(tracker, |tracker| tracker.register_shuffle(id, maps, partitions))?;
        result.lend(Reply::item(shuffle.to_bytes()))
    })
}

/// `items[0]` is a registered shuffle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_shuffle(
    tracker: dovetail_handle,
    id: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::item(with_tracker(tracker, |tracker| tracker.shuffle(id))?.to_bytes()))
    })
}

/// `numbers` are the ids of the registered shuffles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_shuffles(
    tracker: dovetail_handle,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::numbers(with_tracker(tracker, |tracker| Ok(tracker.shuffles()))?))
    })
}

/// Registers a map's output, with up to 64 KiB of your own metadata. The first attempt wins:
/// `accepted` is false if another is registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_register(
    tracker: dovetail_handle,
    location: dovetail_bytes,
    metadata: dovetail_bytes,
    accepted: *mut bool,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (location, metadata, accepted) = unsafe {
            (location.get("location")?, metadata.get("metadata")?, Out::new("accepted", accepted)?)
        };
        let location = Location::from_bytes(location)?;
        accepted.set(with_tracker(tracker, |tracker| tracker.register(&location, metadata))?)
    })
}

/// Registers a map's output in place of any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_replace(
    tracker: dovetail_handle,
    location: dovetail_bytes,
    metadata: dovetail_bytes,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (location, metadata) =
            unsafe { (location.get("location")?, metadata.get("metadata")?) };
        let location = Location::from_bytes(location)?;
        with_tracker(tracker, |tracker| tracker.replace(&location, metadata))?;
        Ok(DOVETAIL_OK)
    })
}

/// Forgets a map's output; the object stays in the store. If this attempt is not the registered
/// one, nothing changes and `found` is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_unregister(
    tracker: dovetail_handle,
    shuffle: u32,
    map: u32,
    attempt: u64,
    found: *mut bool,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let found = unsafe { Out::new("found", found)? };
        found.set(with_tracker(tracker, |tracker| tracker.unregister(shuffle, map, attempt))?)
    })
}

/// `items` are a map's registered location and its metadata. There are none if it has no output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_output(
    tracker: dovetail_handle,
    shuffle: u32,
    map: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::from(with_tracker(tracker, |tracker| tracker.output(shuffle, map))?))
    })
}

/// `numbers` are the maps that have no registered output, ascending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_missing(
    tracker: dovetail_handle,
    shuffle: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::numbers(with_tracker(tracker, |tracker| tracker.missing(shuffle))?))
    })
}

/// `items[0]` is a plan to read a range of partitions from a range of maps. Ranges leave out their
/// ends. An unregistered map or shuffle is `DOVETAIL_OUTPUT_LOST`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_plan(
    tracker: dovetail_handle,
    shuffle: u32,
    start_map: u32,
    end_map: u32,
    start_partition: u32,
    end_partition: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(handles::with(tracker, |tracker: &TrackerHandle| {
            tracker.plan_range(shuffle, start_map..end_map, start_partition..end_partition)
        })?)
    })
}

/// As `dovetail_tracker_plan()`, for a list of maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_plan_maps(
    tracker: dovetail_handle,
    shuffle: u32,
    maps: *const u32,
    count: usize,
    start_partition: u32,
    end_partition: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        // SAFETY: the header's rule for pointers.
        let maps = unsafe { pointers::slice("maps", maps, count)? };
        result.lend(handles::with(tracker, |tracker: &TrackerHandle| {
            tracker.plan(shuffle, maps.iter().copied(), start_partition..end_partition)
        })?)
    })
}

/// `items[0]` is the whole table, for `dovetail_tracker_restore()`. Bytes that are kept outside the
/// store do not keep a sweep away, and go stale after `dovetail_tracker_relocate()`. What
/// `dovetail_tracker_save()` stores has neither fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_snapshot(
    tracker: dovetail_handle,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::item(with_tracker(tracker, Tracker::snapshot)?))
    })
}

/// Starts to sum the registered outputs of a shuffle. The result has `partitions`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_sizes(
    tracker: dovetail_handle,
    shuffle: u32,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        start(tracker, operation, |tracker| tracker.sizes(shuffle))
    })
}

/// Starts to read each output's footer, and to unregister those that are gone or cut. The result's
/// `numbers` are those maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_verify(
    tracker: dovetail_handle,
    shuffle: u32,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        start(tracker, operation, |tracker| tracker.verify(shuffle))
    })
}

/// Starts to copy outputs off each "draining-root", and to replace their locations, in saved
/// snapshots too. The result's `numbers[0]` is how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_relocate(
    tracker: dovetail_handle,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        start(tracker, operation, TrackerHandle::relocate)
    })
}

/// Starts to store a snapshot durably, in place of the last one of that name. It is refused if
/// that is another application's, which is alive or has outputs. Its result is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_save(
    tracker: dovetail_handle,
    name: *const c_char,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, operation) =
            unsafe { (pointers::text("name", name)?, Out::new("operation", operation)?) };
        start(tracker, operation, |tracker| tracker.save(name.into()))
    })
}

/// Starts to delete a saved snapshot, if there is one. Another application's is refused as by
/// `dovetail_tracker_save()`. Its result is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_delete_snapshot(
    tracker: dovetail_handle,
    name: *const c_char,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, operation) =
            unsafe { (pointers::text("name", name)?, Out::new("operation", operation)?) };
        start(tracker, operation, |tracker| tracker.delete_snapshot(name.into()))
    })
}

/// Starts to unregister a shuffle and delete its objects, losing attempts included. It can be
/// repeated. Its result is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_delete_shuffle(
    tracker: dovetail_handle,
    shuffle: u32,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        start(tracker, operation, |tracker| tracker.delete_shuffle(shuffle))
    })
}

/// Starts to delete every shuffle of this application. Its result is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_delete_all(
    tracker: dovetail_handle,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        start(tracker, operation, TrackerHandle::delete_all)
    })
}

fn open(
    client: Handle,
    out: Out<Handle>,
    make: impl FnOnce(&Client) -> Result<Tracker>,
) -> Result<dovetail_status> {
    out.set(handles::with(client, |client: &ClientHandle| {
        Ok(TrackerHandle::open(client, make(&client.client)?))
    })?)
}

pub(super) fn with_tracker<T>(
    tracker: Handle,
    call: impl FnOnce(&Tracker) -> Result<T>,
) -> Result<T> {
    handles::with(tracker, |handle: &TrackerHandle| call(&handle.tracker))
}

fn start(
    tracker: Handle,
    operation: Out<Handle>,
    call: impl FnOnce(&TrackerHandle) -> Handle,
) -> Result<dovetail_status> {
    operation.set(handles::with(tracker, |tracker| Ok(call(tracker)))?)
}
