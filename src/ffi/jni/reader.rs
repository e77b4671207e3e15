//! `io.dovetail.Reader`.

use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject, JObjectArray};
use jni::sys::{jint, jlong};

use super::client::from_client;
use super::convert::{byte_arrays, check_range, deadline, packed, reply};
use super::failure::{Failure, Outcome};
use crate::ffi::handles::{self, Amount, Found, ReaderHandle};
use crate::{Plan, Result};

pub(super) const READ_PENDING: jlong = -1;
pub(super) const READ_END: jlong = -2;

natives! {
    fn new_reader(client: jlong, plans: jbyte[][]) -> jlong;
    fn read(reader: jlong, data: jbyte[], offset: jint, lengths: jint[], partitions: jint[], timeout: jlong) -> jlong;
    fn reader_stats(reader: jlong) -> io.dovetail.Reply;
}

fn new_reader(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    plans: JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<jlong> {
    let plans = parse_plans(env, &plans)?;
    from_client(client, |client| ReaderHandle::open(client, &plans))
}

pub(super) fn parse_plans(
    env: &mut Env<'_>,
    plans: &JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<Vec<Plan>> {
    Ok(byte_arrays(env, plans)?.iter().map(|plan| Plan::from_bytes(plan)).collect::<Result<_>>()?)
}

#[expect(clippy::too_many_arguments, reason = "a batch crosses as its arrays")]
fn read(
    env: &mut Env<'_>,
    _: JClass<'_>,
    reader: jlong,
    data: JByteArray<'_>,
    offset: jint,
    lengths: JIntArray<'_>,
    partitions: JIntArray<'_>,
    timeout: jlong,
) -> Outcome<jlong> {
    let capacity = data.len(env)?;
    check_range(capacity, offset, 0)?;
    let room = Amount {
        records: lengths.len(env)?.min(partitions.len(env)?),
        bytes: capacity - offset as usize,
    };
    let mut repeated = Vec::new();
    let copy = |before: Amount, partition: u32, new_data: &[u8], new_lengths: &[u32]| {
        repeated.clear();
        repeated.resize(new_lengths.len(), partition.cast_signed());
        let record = before.records as jint;
        data.set_region(env, offset + before.bytes as jint, bytemuck::cast_slice(new_data))
            .and_then(|()| lengths.set_region(env, record, bytemuck::cast_slice(new_lengths)))
            .and_then(|()| partitions.set_region(env, record, &repeated))
            .map_err(|error| Failure::from(error).0)
    };
    let found = handles::with(reader.cast_unsigned(), |reader: &ReaderHandle| {
        reader.read(room, deadline(timeout), copy)
    })?;
    Ok(match found {
        Some(Found::Records(amount)) => packed(amount),
        Some(Found::TooSmall(bytes)) => packed(Amount { records: 0, bytes }),
        Some(Found::End) => READ_END,
        None => READ_PENDING,
    })
}

fn reader_stats<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    reader: jlong,
) -> Outcome<JObject<'local>> {
    let stats = handles::with(reader.cast_unsigned(), |reader: &ReaderHandle| Ok(reader.stats()))?;
    reply(env, &stats.into())
}
