//! Looking inside shuffles, locations and plans.

use super::pointers::{self, Out};
use super::result::{dovetail_bytes, dovetail_result};
use super::status::{dovetail_status, guard};
use crate::ffi::handles::Reply;

/// `numbers` are: the shuffle's id; its number of maps; its number of partitions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_shuffle_describe(
    shuffle: dovetail_bytes,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (shuffle, result) = unsafe { (shuffle.get("shuffle")?, Out::sized("result", result)?) };
        result.lend(Reply::describe_shuffle(shuffle)?)
    })
}

/// `numbers` are: the shuffle's id; the map; the attempt; 1 if it holds the output itself, else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_location_describe(
    location: dovetail_bytes,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (location, result) =
            unsafe { (location.get("location")?, Out::sized("result", result)?) };
        result.lend(Reply::describe_location(location)?)
    })
}

/// `numbers[0]` is the exact bytes that the plan covers in the store, or `UINT64_MAX` if that is
/// not known before a split. A map and its attempt follow for each output that it reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_plan_describe(
    plan: dovetail_bytes,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (plan, result) = unsafe { (plan.get("plan")?, Out::sized("result", result)?) };
        result.lend(Reply::describe_plan(plan)?)
    })
}

/// `items[0]` is the same plan without these maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_plan_without(
    plan: dovetail_bytes,
    maps: *const u32,
    count: usize,
    result: *mut dovetail_result,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (plan, result) = unsafe { (plan.get("plan")?, Out::sized("result", result)?) };
        // SAFETY: the header's rule for pointers.
        let maps = unsafe { pointers::slice("maps", maps, count)? };
        result.lend(Reply::plan_without(plan, maps)?)
    })
}
