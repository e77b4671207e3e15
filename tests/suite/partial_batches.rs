//! Batches that a writer of the C API took only in part.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use dovetail::ErrorKind;

use crate::support::job::Job;

const RECORDS: usize = 32 << 10;
const LENGTH: usize = 1000;
const FOREVER: i64 = -1;

#[repr(C)]
struct Bytes(*const u8, usize);

#[repr(C)]
struct Batch {
    size: usize,
    data: *const u8,
    data_length: usize,
    lengths: *const u32,
    partitions: *const u32,
    count: usize,
}

// The Arrow tests declare the commit with the result that they read.
#[allow(clashing_extern_declarations)]
unsafe extern "C" {
    safe fn dovetail_free(handle: u64) -> i32;
    fn dovetail_client_new(settings: *const [*const c_char; 2], count: usize, out: &mut u64)
    -> i32;
    fn dovetail_writer_new(
        client: u64,
        shuffle: Bytes,
        map: u32,
        attempt: u64,
        options: *const c_void,
        out: &mut u64,
    ) -> i32;
    fn dovetail_writer_write(writer: u64, batch: &mut Batch, timeout_ms: i64) -> i32;
    fn dovetail_writer_commit(writer: u64, timeout_ms: i64, out: *mut c_void) -> i32;
}

/// Offers so many records that are all alike, and returns how many were not taken.
fn write(writer: u64, count: usize, timeout_ms: i64) -> usize {
    let (data, lengths, partitions) =
        (vec![0; count * LENGTH], vec![LENGTH as u32; count], vec![0; count]);
    let mut batch = Batch {
        size: size_of::<Batch>(),
        data: data.as_ptr(),
        data_length: data.len(),
        lengths: lengths.as_ptr(),
        partitions: partitions.as_ptr(),
        count,
    };
    // SAFETY: the batch points to locals of the lengths that it states.
    unsafe { dovetail_writer_write(writer, &mut batch, timeout_ms) };
    batch.count
}

/// The status of a commit after a write that timed out. `go_on` gets the writer and what is left.
fn commit_after(go_on: impl FnOnce(u64, usize)) -> i32 {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(1, 1).to_bytes();
    let settings =
        [["root", job.root.path().to_str().unwrap()], ["memory", "1m"], ["compression", "none"]];
    let settings = settings.map(|pair| pair.map(|text| CString::new(text).unwrap()));
    let pointers = settings.each_ref().map(|pair| pair.each_ref().map(|text| text.as_ptr()));
    let (mut client, mut writer) = (0, 0);
    // SAFETY: each pointer is to a local of the stated length, and the options may be null.
    unsafe {
        assert_eq!(dovetail_client_new(pointers.as_ptr(), pointers.len(), &mut client), 0);
        let shuffle = Bytes(shuffle.as_ptr(), shuffle.len());
        assert_eq!(dovetail_writer_new(client, shuffle, 0, 0, ptr::null(), &mut writer), 0);
    }
    let left = write(writer, RECORDS, 0);
    assert!((2..RECORDS).contains(&left), "it is far over the budget, and {left} are left");
    go_on(writer, left);
    // SAFETY: the result may be null.
    let status = unsafe { dovetail_writer_commit(writer, FOREVER, ptr::null_mut()) };
    assert_eq!([writer, client].map(|handle| dovetail_free(handle)), [0, 0]);
    status
}

#[test]
fn a_commit_fails_while_any_record_is_owed() {
    let refused = ErrorKind::InvalidArgument as i32;
    assert_eq!(commit_after(|writer, _| assert_eq!(write(writer, 1, FOREVER), 0)), refused);
    let all_but_one = |writer, left| assert_eq!(write(writer, left - 1, FOREVER), 0);
    assert_eq!(commit_after(all_but_one), refused);
}

#[test]
fn the_rest_may_come_in_smaller_calls_that_time_out_too_or_joined_to_more() {
    let in_pieces = |writer, mut left: usize| {
        while left > 0 {
            let piece = left.min(3000);
            assert_eq!(write(writer, write(writer, piece, 0), FOREVER), 0);
            left -= piece;
        }
    };
    assert_eq!(commit_after(in_pieces), 0);
    assert_eq!(commit_after(|writer, left| assert_eq!(write(writer, left + 5, FOREVER), 0)), 0);
}
