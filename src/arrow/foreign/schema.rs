//! Imports an `ArrowSchema`, and refuses one of which Rust's Arrow would silently keep only a part.

use std::collections::HashSet;
use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use arrow_schema::Schema;
use arrow_schema::ffi::FFI_ArrowSchema;

use crate::{Error, Result};

/// Far more than can be stored, and few enough for any thread's stack.
const MAX_DEPTH: usize = 128;

/// A key of some metadata, and its value.
type Pair<'a> = (&'a [u8], &'a [u8]);

/// How an `ArrowSchema` starts. Arrow's accessors panic on these, or lose repeated keys.
#[repr(C)]
struct Texts {
    format: *const c_char,
    name: *const c_char,
    metadata: *const u8,
}

/// The schema must follow the C Data Interface.
pub(super) unsafe fn read_schema(schema: &FFI_ArrowSchema) -> Result<Schema> {
    // SAFETY: the caller vouches for the schema.
    unsafe { check(schema, &mut Vec::new()) }
        .map_err(|cause| Error::invalid(format!("the schema cannot be stored: {cause}")))?;
    if schema.format() != "+s" {
        return Err(Error::invalid("`schema` is not a struct of columns"));
    }
    Schema::try_from(schema)
        .map_err(|error| Error::invalid(format!("the schema cannot be stored: {error}")))
}

/// `path` has the names that lead to this type, and is empty for the schema itself.
unsafe fn check<'a>(schema: &'a FFI_ArrowSchema, path: &mut Vec<&'a str>) -> Result<(), String> {
    if path.len() > MAX_DEPTH {
        return Err("it is nested too deeply".into());
    }
    // SAFETY: the caller vouches for the schema.
    unsafe { check_own_texts(schema) }.map_err(|fault| format!("{} {fault}", named(path)))?;
    for child in schema.children() {
        // SAFETY: the caller vouches for the children too.
        let name = unsafe { text(texts(child).name) };
        path.push(name.ok_or_else(|| format!("a name inside {} is not UTF-8", named(path)))?);
        // SAFETY: as above.
        unsafe { check(child, path)? };
        path.pop();
    }
    if let Some(values) = schema.dictionary() {
        // SAFETY: the caller vouches for the dictionary too.
        if !unsafe { metadata(values) }.is_ok_and(|pairs| pairs.is_empty()) {
            return Err(format!(
                "{} is a dictionary whose values have an extension type or other metadata, which \
                 would be lost: decode the dictionary, or use the values' storage type",
                named(path)
            ));
        }
        path.push("values");
        // SAFETY: as above.
        unsafe { check(values, path)? };
        path.pop();
    }
    Ok(())
}

fn named(path: &[&str]) -> String {
    if path.is_empty() { "the schema".into() } else { format!("the field {:?}", path.join(".")) }
}

unsafe fn check_own_texts(schema: &FFI_ArrowSchema) -> Result<(), String> {
    // SAFETY: the caller vouches for the schema.
    let (format, pairs) = unsafe { (text(texts(schema).format), metadata(schema)?) };
    format.filter(|format| !format.is_empty()).ok_or("has no format, or one that is not UTF-8")?;
    let mut keys = HashSet::new();
    for (key, value) in pairs {
        let shown = || String::from_utf8_lossy(key);
        if str::from_utf8(key).and(str::from_utf8(value)).is_err() {
            return Err(format!("has metadata that is not UTF-8, under the key {:?}", shown()));
        }
        if !keys.insert(key) {
            return Err(format!("has the metadata key {:?} twice", shown()));
        }
    }
    Ok(())
}

fn texts(schema: &FFI_ArrowSchema) -> &Texts {
    // SAFETY: both structs have the layout of the C Data Interface.
    unsafe { &*ptr::from_ref(schema).cast() }
}

/// `None` if it is not UTF-8. A null pointer is empty.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller vouches that a pointer which is not null is to text that ends in NUL.
    if pointer.is_null() { Some("") } else { unsafe { CStr::from_ptr(pointer) }.to_str().ok() }
}

/// Each key with its value, from a count of pairs that is followed by each text's length and bytes.
unsafe fn metadata(schema: &FFI_ArrowSchema) -> Result<Vec<Pair<'_>>, &'static str> {
    let mut next = texts(schema).metadata;
    if next.is_null() {
        return Ok(Vec::new());
    }
    let mut take = |length: usize| {
        // SAFETY: the caller vouches that the metadata is as long as its numbers say.
        let bytes = unsafe { slice::from_raw_parts(next, length) };
        next = bytes.as_ptr_range().end;
        bytes
    };
    let number = |bytes: &[u8]| {
        usize::try_from(bytemuck::pod_read_unaligned::<i32>(bytes))
            .map_err(|_| "has metadata with a negative length")
    };
    let count = number(take(size_of::<i32>()))?;
    let mut text = || number(take(size_of::<i32>())).map(&mut take);
    (0..count).map(|_| Ok((text()?, text()?))).collect()
}
