//! Merging, for `io.dovetail.Client` and `io.dovetail.Tracker`.

use jni::Env;
use jni::objects::{JByteArray, JClass, JObject, JObjectArray};
use jni::sys::{jboolean, jint, jlong};

use super::client::from_client;
use super::convert::{byte_arrays, bytes, reply, unsigned};
use super::failure::Outcome;
use super::tracker::{range, shuffle_id, with_tracker};
use crate::{Location, Pack, Result, Tracker};

natives! {
    fn start_merge(client: jlong, locations: jbyte[][], start: jint, end: jint) -> jlong;
    fn may_merge(tracker: jlong, shuffle: jint) -> jboolean;
    fn propose_merge(tracker: jlong, shuffle: jint, readers: jint, is_now: jboolean) -> io.dovetail.Reply;
    fn register_pack(tracker: jlong, pack: jbyte[]) -> void;
    fn packs(tracker: jlong, shuffle: jint) -> io.dovetail.Reply;
}

fn start_merge(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    locations: JObjectArray<'_, JByteArray<'_>>,
    start: jint,
    end: jint,
) -> Outcome<jlong> {
    let locations = byte_arrays(env, &locations)?;
    let locations = locations.iter().map(|one| Location::from_bytes(one)).collect::<Result<_>>()?;
    let partitions = range("a partition", start, end)?;
    from_client(client, |client| Ok(client.merge(locations, partitions)))
}

fn may_merge(_: &mut Env<'_>, _: JClass<'_>, tracker: jlong, shuffle: jint) -> Outcome<jboolean> {
    let shuffle = shuffle_id(shuffle)?;
    with_tracker(tracker, |tracker| tracker.may_merge(shuffle))
}

fn propose_merge<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
    readers: jint,
    is_now: jboolean,
) -> Outcome<JObject<'local>> {
    let (shuffle, readers) = (shuffle_id(shuffle)?, unsigned("the number of readers", readers)?);
    let propose = if is_now { Tracker::propose_merge_now } else { Tracker::propose_merge };
    reply(env, &with_tracker(tracker, |tracker| propose(tracker, shuffle, readers))?.into())
}

fn register_pack(
    env: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    pack: JByteArray<'_>,
) -> Outcome<()> {
    let pack = Pack::from_bytes(&bytes(env, &pack)?)?;
    with_tracker(tracker, |tracker| tracker.register_pack(&pack))
}

fn packs<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
) -> Outcome<JObject<'local>> {
    let shuffle = shuffle_id(shuffle)?;
    reply(env, &with_tracker(tracker, |tracker| tracker.packs(shuffle))?.into())
}
