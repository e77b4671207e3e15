//! An Arrow writer of the C API, for arrays that only other Arrow libraries can make.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_data::{ArrayData, ArrayDataBuilder};
use dovetail::{ErrorKind, Location};

use super::Job;

#[repr(C)]
struct Bytes(*const u8, usize);

#[repr(C)]
struct LastError {
    size: usize,
    message: *const c_char,
}

#[repr(C)]
struct Reply {
    size: usize,
    owner: u64,
    items: *const Bytes,
    rest: [usize; 5],
}

unsafe extern "C" {
    safe fn dovetail_last_error() -> &'static LastError;
    safe fn dovetail_free(handle: u64) -> i32;
    fn dovetail_client_new(settings: *const [*const c_char; 2], count: usize, out: &mut u64)
    -> i32;
    fn dovetail_arrow_writer_new(
        client: u64,
        shuffle: Bytes,
        map: u32,
        attempt: u64,
        options: *const u8,
        schema: &FFI_ArrowSchema,
        out: &mut u64,
    ) -> i32;
    fn dovetail_arrow_writer_write(
        writer: u64,
        schema: &FFI_ArrowSchema,
        array: &mut FFI_ArrowArray,
        partition: u32,
        timeout_ms: i64,
    ) -> i32;
    fn dovetail_writer_commit(writer: u64, timeout_ms: i64, out: &mut Reply) -> i32;
}

/// The message of a refusal. Any other error fails the test.
fn outcome(status: i32) -> Result<(), String> {
    // SAFETY: the message is never null, and is copied before the next call.
    let message = unsafe { CStr::from_ptr(dovetail_last_error().message) }.to_string_lossy();
    assert!(status == 0 || status == ErrorKind::InvalidArgument as i32, "{message}");
    if status == 0 { Ok(()) } else { Err(message.into()) }
}

/// Builds an array that Rust's Arrow would refuse.
pub fn foreign(builder: ArrayDataBuilder) -> ArrayData {
    // SAFETY: the tests give buffers of the right lengths, and only export the result.
    unsafe { builder.align_buffers(true).build_unchecked() }
}

/// Metadata as the C Data Interface has it: any bytes, and any key more than once.
pub fn with_metadata(mut schema: FFI_ArrowSchema, pairs: &[(&[u8], &[u8])]) -> FFI_ArrowSchema {
    let mut bytes = (pairs.len() as i32).to_ne_bytes().to_vec();
    for text in pairs.iter().flat_map(|(key, value)| [key, value]) {
        bytes.extend((text.len() as i32).to_ne_bytes());
        bytes.extend(*text);
    }
    // SAFETY: `metadata` is the struct's third pointer, which its release callback does not free.
    unsafe { (&raw mut schema).cast::<*const u8>().add(2).write(bytes.leak().as_ptr()) };
    schema
}

pub struct CWriter(u64);

impl CWriter {
    /// Opens map 0 of the job's shuffle.
    pub fn open(job: &Job, validate: bool, schema: &FFI_ArrowSchema) -> Result<Self, String> {
        let root = CString::new(job.folder.path().to_str().unwrap()).unwrap();
        let validate = if validate { c"true" } else { c"false" };
        let settings = [[c"root", &root], [c"arrow.validate", validate]];
        let settings = settings.map(|pair| pair.map(CStr::as_ptr));
        let (shuffle, mut client, mut writer) = (job.shuffle.to_bytes(), 0, 0);
        let shuffle = Bytes(shuffle.as_ptr(), shuffle.len());
        // SAFETY: all pointers are to locals that outlive the calls.
        let opened = outcome(unsafe {
            assert_eq!(dovetail_client_new(settings.as_ptr(), settings.len(), &mut client), 0);
            dovetail_arrow_writer_new(client, shuffle, 0, 0, ptr::null(), schema, &mut writer)
        });
        dovetail_free(client);
        opened.map(|()| Self(writer))
    }

    /// Writes a struct array to partition 0.
    pub fn write(&self, batch: &ArrayData) -> Result<(), String> {
        let schema = FFI_ArrowSchema::try_from(batch.data_type()).unwrap();
        let mut array = FFI_ArrowArray::new(batch);
        // SAFETY: the schema describes the array.
        outcome(unsafe { dovetail_arrow_writer_write(self.0, &schema, &mut array, 0, -1) })
    }

    pub fn commit(self, job: &Job) {
        let mut reply =
            Reply { size: size_of::<Reply>(), owner: 0, items: ptr::null(), rest: [0; 5] };
        // SAFETY: a commit's first item is the location, which is parsed before it is freed.
        let location = unsafe {
            outcome(dovetail_writer_commit(self.0, -1, &mut reply)).unwrap();
            let Bytes(data, length) = *reply.items;
            Location::from_bytes(std::slice::from_raw_parts(data, length)).unwrap()
        };
        dovetail_free(reply.owner);
        job.tracker.replace(&location, b"").unwrap();
    }
}

impl Drop for CWriter {
    fn drop(&mut self) {
        dovetail_free(self.0);
    }
}
