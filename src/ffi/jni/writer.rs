//! `io.dovetail.Writer`.

use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jint, jlong};

use super::arrow::schema_at;
use super::client::from_client;
use super::convert::{
    bytes, check_range, deadline, ints, not_null, packed, reply_or_null, unsigned,
};
use super::failure::{Failure, Outcome};
use crate::ffi::handles::{self, Amount, WriterHandle, total_length};
use crate::{Result, Shuffle, WriterOptions};

natives! {
    fn new_writer(client: jlong, shuffle: jbyte[], map: jint, attempt: jlong, fixed_width: jint, precompressed: jboolean, content_hash: jboolean, has_nonce: jboolean, nonce: jlong, inline_bytes: jint, upload_behind: jboolean, arrow_schema: jlong) -> jlong;
    fn write_record(writer: jlong, partition: jint, data: jbyte[], offset: jint, length: jint, timeout: jlong) -> jboolean;
    fn write_batch(writer: jlong, data: jbyte[], offset: jint, lengths: jint[], partitions: jint[], first: jint, count: jint, timeout: jlong) -> jlong;
    fn commit(writer: jlong, timeout: jlong) -> io.dovetail.Reply;
    fn start_abort(writer: jlong) -> jlong;
}

#[expect(clippy::too_many_arguments, reason = "the options cross as plain numbers")]
fn new_writer(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    shuffle: JByteArray<'_>,
    map: jint,
    attempt: jlong,
    fixed_width: jint,
    precompressed: jboolean,
    content_hash: jboolean,
    has_nonce: jboolean,
    nonce: jlong,
    inline_bytes: jint,
    upload_behind: jboolean,
    arrow_schema: jlong,
) -> Outcome<jlong> {
    let (shuffle, map) = (Shuffle::from_bytes(&bytes(env, &shuffle)?)?, unsigned("the map", map)?);
    let mut options = WriterOptions::default()
        .fixed_width(unsigned("the fixed width", fixed_width)?)
        .precompressed(precompressed)
        .content_hash(content_hash)
        .inline(unsigned("the size to inline", inline_bytes)? as usize)
        .upload_behind(upload_behind);
    if has_nonce {
        options = options.nonce(nonce.cast_unsigned());
    }
    let attempt = attempt.cast_unsigned();
    from_client(client, |client| match arrow_schema {
        0 => WriterHandle::open(client, &shuffle, map, attempt, options),
        address => {
            WriterHandle::open_arrow(client, &shuffle, map, attempt, options, schema_at(address)?)
        }
    })
}

#[expect(clippy::too_many_arguments, reason = "a slice crosses as array, offset and length")]
fn write_record(
    env: &mut Env<'_>,
    _: JClass<'_>,
    writer: jlong,
    partition: jint,
    data: JByteArray<'_>,
    offset: jint,
    length: jint,
    timeout: jlong,
) -> Outcome<jboolean> {
    let (lengths, partitions) = ([unsigned("the length", length)?], [partition.cast_unsigned()]);
    Ok(write(env, writer, &data, offset, &lengths, &partitions, timeout)?.records == 1)
}

#[expect(clippy::too_many_arguments, reason = "a slice crosses as array, offset and length")]
fn write_batch(
    env: &mut Env<'_>,
    _: JClass<'_>,
    writer: jlong,
    data: JByteArray<'_>,
    offset: jint,
    lengths: JIntArray<'_>,
    partitions: JIntArray<'_>,
    first: jint,
    count: jint,
    timeout: jlong,
) -> Outcome<jlong> {
    let lengths = ints(env, &lengths, first, count)?;
    let partitions = ints(env, &partitions, first, count)?;
    Ok(packed(write(env, writer, &data, offset, &lengths, &partitions, timeout)?))
}

fn commit<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    writer: jlong,
    timeout: jlong,
) -> Outcome<JObject<'local>> {
    let commit = with_writer(writer, |writer| writer.commit(deadline(timeout)))?;
    reply_or_null(env, commit.as_deref())
}

/// Gives 0 for a closed or poisoned writer, which is already being cleaned up.
fn start_abort(_: &mut Env<'_>, _: JClass<'_>, writer: jlong) -> Outcome<jlong> {
    Ok(with_writer(writer, |writer| Ok(writer.abort())).unwrap_or(0).cast_signed())
}

fn write(
    env: &Env<'_>,
    writer: jlong,
    data: &JByteArray<'_>,
    offset: jint,
    lengths: &[u32],
    partitions: &[u32],
    timeout: jlong,
) -> Outcome<Amount> {
    not_null("the data", data)?;
    check_range(data.len(env)?, offset, total_length(lengths) as i64)?;
    with_writer(writer, |writer| {
        writer.write_copies(lengths, partitions, deadline(timeout), |from, to| {
            data.get_region(env, offset + from as jint, bytemuck::cast_slice_mut(to))
                .map_err(|error| Failure::from(error).0)
        })
    })
}

fn with_writer<T>(writer: jlong, call: impl FnOnce(&WriterHandle) -> Result<T>) -> Outcome<T> {
    Ok(handles::with(writer.cast_unsigned(), call)?)
}
