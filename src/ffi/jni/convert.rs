//! Checked conversions of arguments and results.

use std::time::Duration;

use jni::objects::{JByteArray, JIntArray, JLongArray, JObject, JObjectArray};
use jni::sys::{jint, jlong};
use jni::{Env, jni_sig, jni_str};

use super::failure::Outcome;
use crate::base::limits::{self, MAX_METADATA_BYTES};
use crate::ffi::handles::{Amount, Deadline, Reply};
use crate::{Error, PartitionSize};

/// Java has no unsigned numbers, and a negative one is always a mistake.
pub(super) fn unsigned(name: &str, number: jint) -> Outcome<u32> {
    Ok(u32::try_from(number)
        .map_err(|_| Error::invalid(format!("{name} is negative: {number}")))?)
}

pub(super) fn deadline(timeout_nanos: jlong) -> Deadline {
    Deadline::after(Duration::from_nanos(timeout_nanos.max(0).cast_unsigned()))
}

pub(super) fn packed(amount: Amount) -> jlong {
    (amount.bytes as jlong) << 32 | amount.records as jlong
}

pub(super) fn not_null(name: &str, object: &JObject<'_>) -> Outcome<()> {
    if object.is_null() {
        return Err(Error::invalid(format!("{name} is null")).into());
    }
    Ok(())
}

pub(super) fn bytes(env: &Env<'_>, array: &JByteArray<'_>) -> Outcome<Vec<u8>> {
    not_null("a byte array", array)?;
    Ok(env.convert_byte_array(array)?)
}

/// Refuses too much before it is copied.
pub(super) fn metadata_bytes(env: &Env<'_>, array: &JByteArray<'_>) -> Outcome<Vec<u8>> {
    not_null("the metadata", array)?;
    limits::check("bytes of metadata", array.len(env)?, MAX_METADATA_BYTES)?;
    bytes(env, array)
}

pub(super) fn byte_arrays(
    env: &mut Env<'_>,
    arrays: &JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<Vec<Vec<u8>>> {
    (0..arrays.len(env)?)
        .map(|index| {
            let array = arrays.get_element(env, index)?;
            let copy = bytes(env, &array);
            env.delete_local_ref(array);
            copy
        })
        .collect()
}

pub(super) fn utf8(bytes: Vec<u8>) -> Outcome<String> {
    Ok(String::from_utf8(bytes).map_err(|_| Error::invalid("text is not UTF-8"))?)
}

pub(super) fn text(env: &Env<'_>, array: &JByteArray<'_>) -> Outcome<String> {
    utf8(bytes(env, array)?)
}

/// Copies part of an array. Negative entries come out above `i32::MAX`.
pub(super) fn ints(
    env: &Env<'_>,
    array: &JIntArray<'_>,
    first: jint,
    count: jint,
) -> Outcome<Vec<u32>> {
    check_range(array.len(env)?, first, count.into())?;
    let mut copy = vec![0; count as usize];
    array.get_region(env, first, bytemuck::cast_slice_mut(&mut copy))?;
    Ok(copy)
}

pub(super) fn map_list(env: &Env<'_>, array: &JIntArray<'_>) -> Outcome<Vec<u32>> {
    not_null("the list of maps", array)?;
    let maps = ints(env, array, 0, array.len(env)? as jint)?;
    maps.into_iter().map(|map| unsigned("a map", map.cast_signed())).collect()
}

pub(super) fn check_range(array_length: usize, offset: jint, length: i64) -> Outcome<()> {
    if offset < 0 || length < 0 || i64::from(offset) + length > array_length as i64 {
        let problem =
            format!("offset {offset} and length {length} lie outside an array of {array_length}");
        return Err(Error::invalid(problem).into());
    }
    Ok(())
}

/// Makes an `io.dovetail.Reply`, in which each size is five more numbers.
pub(super) fn reply<'local>(env: &mut Env<'local>, reply: &Reply) -> Outcome<JObject<'local>> {
    let mut flat = reply.numbers.clone();
    for size in &reply.sizes {
        let PartitionSize { partition, stored_bytes, record_bytes, records, rows } = *size;
        flat.extend([partition.into(), stored_bytes, record_bytes, records, rows]);
    }
    let numbers = JLongArray::new(env, flat.len())?;
    numbers.set_region(env, 0, bytemuck::cast_slice(&flat))?;

    let items = JObjectArray::<JByteArray<'_>>::new(env, reply.items.len(), JByteArray::default())?;
    for (index, item) in reply.items.iter().enumerate() {
        let item = env.byte_array_from_slice(item)?;
        items.set_element(env, index, &item)?;
        env.delete_local_ref(item);
    }

    let class = env.find_class(jni_str!("io/dovetail/Reply"))?;
    Ok(env.new_object(&class, jni_sig!("([J[[B)V"), &[(&numbers).into(), (&items).into()])?)
}

/// Null stands for pending.
pub(super) fn reply_or_null<'local>(
    env: &mut Env<'local>,
    finished: Option<&Reply>,
) -> Outcome<JObject<'local>> {
    finished.map_or(Ok(JObject::null()), |finished| reply(env, finished))
}
