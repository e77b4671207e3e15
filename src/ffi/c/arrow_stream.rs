//! The callbacks of an `ArrowArrayStream`. Arrow's own would let a panic out, and lose error kinds.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use rustix::io::Errno;

use super::pointers::Out;
use super::status::guard;
use crate::ffi::handles::{self, ArrowReaderHandle, Deadline, Handle};
use crate::{Error, ErrorKind, Result};

struct Stream {
    reader: Handle,
    last_error: Option<CString>,
}

pub(super) fn export(reader: Handle) -> FFI_ArrowArrayStream {
    let stream = Box::into_raw(Box::new(Stream { reader, last_error: None }));
    // SAFETY: the callbacks follow the C Stream Interface, and `release` frees the private data.
    unsafe {
        FFI_ArrowArrayStream::new_unchecked(
            Some(get_schema),
            Some(get_next),
            Some(get_last_error),
            Some(release),
            stream.cast(),
        )
    }
}

unsafe extern "C" fn get_schema(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowSchema,
) -> c_int {
    let export = |reader: &ArrowReaderHandle| in_the_end(reader.schema(Deadline::Never)?);
    // SAFETY: the C Stream Interface's rules for these pointers.
    unsafe { answer(stream, out, export) }
}

unsafe extern "C" fn get_next(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowArray,
) -> c_int {
    let export = |reader: &ArrowReaderHandle| {
        let next = in_the_end(reader.next(Deadline::Never)?)?;
        Ok(next.map_or_else(FFI_ArrowArray::empty, |(_, array)| array))
    };
    // SAFETY: the C Stream Interface's rules for these pointers.
    unsafe { answer(stream, out, export) }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: the C Stream Interface's rules for this pointer.
    let message = unsafe { private_data(stream) }.and_then(|stream| stream.last_error.as_ref());
    message.map_or(ptr::null(), |message| message.as_ptr())
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: the private data came from `export`'s box. Overwriting the stream, which does not
    // drop it, marks it released and forgets that pointer.
    unsafe {
        if let Some(private) = private_data(stream) {
            drop(Box::from_raw(private));
            stream.write(FFI_ArrowArrayStream::empty());
        }
    }
}

/// `None` for a null or released stream.
unsafe fn private_data<'a>(stream: *mut FFI_ArrowArrayStream) -> Option<&'a mut Stream> {
    // SAFETY: the caller vouches that the stream is from `export`, and used by one thread at a time.
    unsafe { stream.as_ref()?.private_data().cast::<Stream>().as_mut() }
}

unsafe fn answer<T>(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut T,
    make: impl FnOnce(&ArrowReaderHandle) -> Result<T>,
) -> c_int {
    // SAFETY: the caller vouches for the stream.
    let Some(stream) = (unsafe { private_data(stream) }) else {
        return Errno::INVAL.raw_os_error();
    };
    let mut code = Errno::IO.raw_os_error();
    let status = guard(|| {
        // SAFETY: the caller vouches for the pointer.
        let out = unsafe { Out::new("out", out) };
        out.and_then(|out| out.set(handles::with(stream.reader, make)?)).inspect_err(|error| {
            code = errno(error.kind()).raw_os_error();
            stream.last_error = CString::new(error.to_string().replace('\0', "\\0")).ok();
        })
    });
    if status == 0 { 0 } else { code }
}

fn in_the_end<T>(outcome: Option<T>) -> Result<T> {
    outcome.ok_or_else(|| Error::internal("an endless wait ended"))
}

fn errno(kind: ErrorKind) -> Errno {
    match kind {
        ErrorKind::InvalidArgument => Errno::INVAL,
        ErrorKind::AccessDenied => Errno::ACCESS,
        ErrorKind::OutputLost => Errno::NOENT,
        ErrorKind::OutputCorrupt => Errno::BADMSG,
        ErrorKind::LimitExceeded => Errno::OVERFLOW,
        ErrorKind::Cancelled => Errno::CANCELED,
        ErrorKind::Unavailable | ErrorKind::Internal => Errno::IO,
    }
}
