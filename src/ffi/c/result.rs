//! Results of varying size, lent to C until their owner is freed.

use std::sync::Arc;

use super::handle::dovetail_handle;
use super::pointers::{self, Out};
use super::status::{DOVETAIL_OK, DOVETAIL_PENDING, dovetail_status, guard};
use crate::Result;
use crate::ffi::handles::{self, Object, Reply};

/// Borrowed bytes. Shuffles, locations, plans and snapshots all cross as bytes, which are checked
/// on each use, and can be sent to another process or language.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dovetail_bytes {
    /// The first byte.
    pub data: *const u8,
    /// How many there are.
    pub length: usize,
}

impl dovetail_bytes {
    pub(super) unsafe fn get<'a>(self, name: &str) -> Result<&'a [u8]> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { pointers::slice(name, self.data, self.length) }
    }
}

/// Parses each of `count` byte strings.
pub(super) unsafe fn parse_each<T>(
    name: &str,
    items: *const dovetail_bytes,
    count: usize,
    parse: fn(&[u8]) -> Result<T>,
) -> Result<Vec<T>> {
    // SAFETY: the caller vouches for the array and for the bytes that it points to.
    unsafe {
        pointers::slice(name, items, count)?.iter().map(|item| parse(item.get(name)?)).collect()
    }
}

/// The exact size of one partition.
#[repr(C)]
pub struct dovetail_partition_size {
    /// The partition's index.
    pub partition: u32,
    /// Bytes in the store, after compression.
    pub stored_bytes: u64,
    /// The sum of the records' lengths.
    pub record_bytes: u64,
    /// The number of records.
    pub records: u64,
}

/// What a call produced. Each call says which parts it fills; the others have a count of 0. Where
/// it lists fixed numbers, later versions may append more. All of it is valid until you pass
/// `owner` to `dovetail_free()`, which you must do once for each result.
#[repr(C)]
pub struct dovetail_result {
    /// Set by you to the struct's sizeof.
    pub size: usize,
    /// Holds the memory.
    pub owner: dovetail_handle,
    /// Strings of bytes, which are not NUL-terminated.
    pub items: *const dovetail_bytes,
    /// The length of `items`.
    pub item_count: usize,
    /// Numbers.
    pub numbers: *const u64,
    /// The length of `numbers`.
    pub number_count: usize,
    /// The partitions that hold records, ascending.
    pub partitions: *const dovetail_partition_size,
    /// The length of `partitions`.
    pub partition_count: usize,
}

/// Gives the rows of Arrow batches in each of a result's `partitions`, as an array that lasts as
/// long as they do. Plain records count as none, and so do batches that release 0.1.0 wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dovetail_result_rows(
    owner: dovetail_handle,
    rows: *mut *const u64,
) -> dovetail_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let rows = unsafe { Out::new("rows", rows)? };
        rows.set(handles::with(owner, |owner: &Owner| Ok(owner.rows.as_ptr()))?)
    })
}

struct Owner {
    reply: Arc<Reply>,
    items: Vec<dovetail_bytes>,
    partitions: Vec<dovetail_partition_size>,
    rows: Vec<u64>,
}

// SAFETY: `items` only points into `reply`, which is never changed.
unsafe impl Send for Owner {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owner {}

impl Object for Owner {
    fn name() -> &'static str {
        "a result"
    }
}

impl Out<dovetail_result> {
    pub(super) fn lend(self, reply: impl Into<Arc<Reply>>) -> Result<dovetail_status> {
        let reply: Arc<Reply> = reply.into();
        let items = reply.items.iter();
        let items = items.map(|item| dovetail_bytes { data: item.as_ptr(), length: item.len() });
        let partitions = reply.sizes.iter().map(|size| dovetail_partition_size {
            partition: size.partition,
            stored_bytes: size.stored_bytes,
            record_bytes: size.record_bytes,
            records: size.records,
        });
        let rows = reply.sizes.iter().map(|size| size.rows).collect();
        let owner = Owner { items: items.collect(), partitions: partitions.collect(), rows, reply };
        self.set(dovetail_result {
            size: size_of::<dovetail_result>(),
            items: owner.items.as_ptr(),
            item_count: owner.items.len(),
            numbers: owner.reply.numbers.as_ptr(),
            number_count: owner.reply.numbers.len(),
            partitions: owner.partitions.as_ptr(),
            partition_count: owner.partitions.len(),
            owner: handles::insert(owner),
        })
    }
}

/// Ends a call that may be pending, and whose caller may have passed NULL for the result.
pub(super) unsafe fn lend_when_done(
    result: *mut dovetail_result,
    wait: impl FnOnce() -> Result<Option<Arc<Reply>>>,
) -> Result<dovetail_status> {
    // SAFETY: the caller vouches for the pointer.
    let out = (!result.is_null()).then(|| unsafe { Out::sized("result", result) }).transpose()?;
    match (wait()?, out) {
        (Some(reply), Some(out)) => out.lend(reply),
        (Some(_), None) => Ok(DOVETAIL_OK),
        (None, _) => Ok(DOVETAIL_PENDING),
    }
}
