//! Checks each pointer from C as far as it can be checked, before it is used.
//!
//! Each unsafe function here needs its pointer to be null, or valid for the length given for as
//! long as the value that it returns is used.

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;
use std::slice;

use super::status::{DOVETAIL_OK, dovetail_status};
use crate::{Error, Result};

/// Checks a pointer to `count` values. The answer is dangling if there are none.
pub(super) fn checked<T>(name: &str, pointer: *const T, count: usize) -> Result<NonNull<T>> {
    if count == 0 {
        return Ok(NonNull::dangling());
    }
    let Some(pointer) = NonNull::new(pointer.cast_mut()) else {
        return Err(Error::invalid(format!("`{name}` is NULL")));
    };
    if !pointer.is_aligned() {
        return Err(Error::invalid(format!("`{name}` is not aligned for its type")));
    }
    // No address space is this large: the caller passed a negative number or a stray value.
    if count > (1 << 56) / size_of::<T>() {
        return Err(Error::invalid(format!("`{name}` has the impossible length {count}")));
    }
    Ok(pointer)
}

pub(super) unsafe fn slice<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    let pointer = checked(name, pointer, count)?;
    // SAFETY: it is aligned and not null, and the caller vouches for the length.
    Ok(unsafe { slice::from_raw_parts(pointer.as_ptr(), count) })
}

pub(super) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    checked(name, pointer, 1)?;
    // SAFETY: it is not null, and the caller vouches for the terminator.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| Error::invalid(format!("`{name}` is not UTF-8")))
}

/// Checks a struct whose first field is its size.
pub(super) unsafe fn sized<T>(name: &str, pointer: *const T) -> Result<NonNull<T>> {
    let pointer = checked(name, pointer, 1)?;
    // SAFETY: every version of such a struct starts with this field.
    let size = unsafe { pointer.cast::<usize>().read() };
    if size != size_of::<T>() {
        let expected = size_of::<T>();
        return Err(Error::invalid(format!(
            "`{name}->size` is {size}, not {expected}: set it to the struct's sizeof, and check \
             dovetail_abi_version()"
        )));
    }
    Ok(pointer)
}

/// Copies in a struct whose first field is its size.
pub(super) unsafe fn read_sized<T>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the caller vouches for the pointer, and its size has been checked.
    unsafe { Ok(sized(name, pointer)?.read()) }
}

/// An output, checked before the work is done so that a bad pointer loses no result.
pub(super) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    pub(super) unsafe fn new(name: &str, pointer: *mut T) -> Result<Self> {
        checked(name, pointer, 1).map(Self)
    }

    pub(super) unsafe fn sized(name: &str, pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { sized(name, pointer) }.map(Self)
    }

    /// Writes it, which is the last step of a call that succeeds.
    pub(super) fn set(self, value: T) -> Result<dovetail_status> {
        // SAFETY: whoever made this vouched for the pointer.
        unsafe { self.0.write(value) };
        Ok(DOVETAIL_OK)
    }
}
