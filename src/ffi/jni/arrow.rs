//! `io.dovetail.ArrowWriter` and `ArrowReader`, whose callers pass the addresses of structs of
//! Arrow's C data interface. Their Javadoc makes each such address the caller's to vouch for.

use std::ptr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::SchemaRef;
use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject, JObjectArray};
use jni::sys::{jboolean, jint, jlong};

use super::client::from_client;
use super::convert::{deadline, ints, reply, unsigned};
use super::failure::Outcome;
use super::reader::{READ_END, READ_PENDING, parse_plans};
use crate::arrow::{Partitions, import_batch, import_schema};
use crate::ffi::handles::{self, ArrowReaderHandle, WriterHandle};
use crate::{Error, Result};

natives! {
    fn write_arrow(writer: jlong, schema: jlong, array: jlong, partition: jint, partitions: jint[], timeout: jlong) -> jboolean;
    fn finish_arrow(writer: jlong, timeout: jlong) -> jboolean;
    fn release_arrow_array(array: jlong) -> void;
    fn new_arrow_reader(client: jlong, plans: jbyte[][]) -> jlong;
    fn read_arrow_schema(reader: jlong, schema: jlong, timeout: jlong) -> jboolean;
    fn read_arrow(reader: jlong, array: jlong, timeout: jlong) -> jlong;
    fn arrow_reader_stats(reader: jlong) -> io.dovetail.Reply;
}

fn pointer<T>(name: &str, address: jlong) -> Result<*mut T> {
    let pointer: *mut T = ptr::with_exposed_provenance_mut(address as usize);
    if pointer.is_null() || !pointer.is_aligned() {
        return Err(Error::invalid(format!("{address} is not the address of an {name}")));
    }
    Ok(pointer)
}

pub(super) fn schema_at(address: jlong) -> Result<SchemaRef> {
    let schema = pointer::<FFI_ArrowSchema>("ArrowSchema", address)?;
    // SAFETY: the caller in Java vouches for the address.
    unsafe { import_schema(&*schema) }
}

/// Leaves a released array in its place.
fn take_array(address: jlong) -> Result<FFI_ArrowArray> {
    let array = pointer("ArrowArray", address)?;
    // SAFETY: the caller in Java vouches for the address.
    Ok(unsafe { FFI_ArrowArray::from_raw(array) })
}

#[expect(clippy::too_many_arguments, reason = "one call serves both ways to name partitions")]
fn write_arrow(
    env: &mut Env<'_>,
    _: JClass<'_>,
    writer: jlong,
    schema: jlong,
    array: jlong,
    partition: jint,
    partitions: JIntArray<'_>,
    timeout: jlong,
) -> Outcome<jboolean> {
    let each;
    let partitions = if partitions.is_null() {
        Partitions::All(unsigned("the partition", partition)?)
    } else {
        each = ints(env, &partitions, 0, partitions.len(env)? as jint)?;
        each.iter().try_for_each(|it| unsigned("a partition", it.cast_signed()).map(drop))?;
        Partitions::EachRow(&each)
    };
    // SAFETY: the caller in Java vouches that the schema describes the array.
    let import =
        |validate| unsafe { import_batch(schema_at(schema)?, take_array(array)?, validate) };
    let write = |writer: &WriterHandle| writer.write_arrow(partitions, import, deadline(timeout));
    Ok(handles::with(writer.cast_unsigned(), write)?)
}

fn finish_arrow(
    _: &mut Env<'_>,
    _: JClass<'_>,
    writer: jlong,
    timeout: jlong,
) -> Outcome<jboolean> {
    let finish = |writer: &WriterHandle| writer.finish_arrow(deadline(timeout));
    Ok(handles::with(writer.cast_unsigned(), finish)?)
}

fn release_arrow_array(_: &mut Env<'_>, _: JClass<'_>, array: jlong) -> Outcome<()> {
    drop(take_array(array));
    Ok(())
}

fn new_arrow_reader(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    plans: JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<jlong> {
    let plans = parse_plans(env, &plans)?;
    from_client(client, |client| ArrowReaderHandle::open(client, &plans))
}

fn read_arrow_schema(
    _: &mut Env<'_>,
    _: JClass<'_>,
    reader: jlong,
    schema: jlong,
    timeout: jlong,
) -> Outcome<jboolean> {
    let out = pointer::<FFI_ArrowSchema>("ArrowSchema", schema)?;
    let Some(schema) = with_reader(reader, |reader| reader.schema(deadline(timeout)))? else {
        return Ok(false);
    };
    // SAFETY: the caller in Java vouches for the address.
    unsafe { out.write(schema) };
    Ok(true)
}

fn read_arrow(
    _: &mut Env<'_>,
    _: JClass<'_>,
    reader: jlong,
    array: jlong,
    timeout: jlong,
) -> Outcome<jlong> {
    let out = pointer::<FFI_ArrowArray>("ArrowArray", array)?;
    Ok(match with_reader(reader, |reader| reader.next(deadline(timeout)))? {
        None => READ_PENDING,
        Some(None) => READ_END,
        Some(Some((partition, array))) => {
            // SAFETY: the caller in Java vouches for the address.
            unsafe { out.write(array) };
            partition.into()
        }
    })
}

fn arrow_reader_stats<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    reader: jlong,
) -> Outcome<JObject<'local>> {
    reply(env, &with_reader(reader, |reader| Ok(reader.stats()))?.into())
}

fn with_reader<T>(reader: jlong, call: impl FnOnce(&ArrowReaderHandle) -> Result<T>) -> Outcome<T> {
    Ok(handles::with(reader.cast_unsigned(), call)?)
}
