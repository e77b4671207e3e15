//! Merging.

use super::handle::dovetail_handle;
use super::pointers::Out;
use super::result::{dovetail_bytes, dovetail_result, parse_each};
use super::status::{DOVETAIL_OK, dovetail_status, guard};
use super::tracker::with_tracker;
use crate::ffi::handles::{self, ClientHandle, Reply};
use crate::{Location, Pack};

/// Starts to copy a range of partitions of some outputs into a pack, from which a reader gets all
/// their blocks with one request. The range leaves out its end. It needs no encryption key. The
/// result's `items[0]` is the pack, for `dovetail_tracker_register_pack()`. A merge that fails or
/// is cancelled changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_client_merge(
    client: dovetail_handle,
    locations: *const dovetail_bytes,
    count: usize,
    start_partition: u32,
    end_partition: u32,
    operation: *mut dovetail_handle,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let operation = unsafe { Out::new("operation", operation)? };
        // SAFETY: the header's rule for pointers.
        let locations = unsafe { parse_each("locations", locations, count, Location::from_bytes)? };
        let partitions = start_partition..end_partition;
        let merge = |client: &ClientHandle| Ok(client.merge(locations, partitions));
        operation.set(handles::with(client, merge)?)
    })
}

/// Says whether any merge could be proposed for a shuffle of this shape, with these settings. If
/// not, you need not ask for one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_may_merge(
    tracker: dovetail_handle,
    shuffle: u32,
    answer: *mut bool,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let answer = unsafe { Out::new("answer", answer)? };
        answer.set(with_tracker(tracker, |tracker| tracker.may_merge(shuffle))?)
    })
}

/// Gives the next merge that is worth doing: `items` are its locations, and `numbers` the start and
/// end of its partitions. There are no items if none is, for now. Ask after each commit is
/// registered, or ask until there is none. Each merge is proposed once, and may be left undone.
///
/// `readers` is how many tasks will read the shuffle: its partitions, or fewer if tasks will read
/// several each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_propose_merge(
    tracker: dovetail_handle,
    shuffle: u32,
    readers: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        let merge = with_tracker(tracker, |tracker| tracker.propose_merge(shuffle, readers))?;
        result.lend(Reply::from(merge))
    })
}

/// Records a pack. Plans made afterwards use it where that saves requests, and only for the
/// attempts that are registered then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_register_pack(
    tracker: dovetail_handle,
    pack: dovetail_bytes,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let pack = Pack::from_bytes(unsafe { pack.get("pack")? })?;
        with_tracker(tracker, |tracker| tracker.register_pack(&pack))?;
        Ok(DOVETAIL_OK)
    })
}

/// `items` are a shuffle's registered packs, as a mirror would need them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_tracker_packs(
    tracker: dovetail_handle,
    shuffle: u32,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let result = unsafe { Out::sized("result", result)? };
        result.lend(Reply::from(with_tracker(tracker, |tracker| tracker.packs(shuffle))?))
    })
}
