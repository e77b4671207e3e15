//! `io.dovetail.Tracker` and `io.dovetail.Reaper`.

use std::ops::Range;

use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jint, jlong};

use super::client::from_client;
use super::convert::{bytes, map_list, metadata_bytes, reply, text, unsigned};
use super::failure::Outcome;
use crate::ffi::handles::{self, Handle, ReaperHandle, Reply, TrackerHandle};
use crate::{Location, Result, Shuffle, Tracker};

natives! {
    fn new_tracker(client: jlong, application: jbyte[]) -> jlong;
    fn mirror(client: jlong, shuffle: jbyte[]) -> jlong;
    fn restore(client: jlong, snapshot: jbyte[]) -> jlong;
    fn start_load(client: jlong, name: jbyte[]) -> jlong;
    fn start_load_for(client: jlong, name: jbyte[], application: jbyte[]) -> jlong;
    fn new_reaper(client: jlong) -> jlong;
    fn reaper_tracker(reaper: jlong, application: jbyte[]) -> jlong;
    fn application(tracker: jlong) -> io.dovetail.Reply;
    fn register_shuffle(tracker: jlong, id: jint, maps: jint, partitions: jint, only_describe: jboolean) -> io.dovetail.Reply;
    fn shuffle(tracker: jlong, id: jint) -> io.dovetail.Reply;
    fn shuffles(tracker: jlong) -> io.dovetail.Reply;
    fn register(tracker: jlong, location: jbyte[], metadata: jbyte[]) -> jboolean;
    fn replace(tracker: jlong, location: jbyte[], metadata: jbyte[]) -> void;
    fn unregister(tracker: jlong, shuffle: jint, map: jint, attempt: jlong) -> jboolean;
    fn output(tracker: jlong, shuffle: jint, map: jint) -> io.dovetail.Reply;
    fn missing(tracker: jlong, shuffle: jint) -> io.dovetail.Reply;
    fn plan_range(tracker: jlong, shuffle: jint, start_map: jint, end_map: jint, start: jint, end: jint) -> io.dovetail.Reply;
    fn plan_list(tracker: jlong, shuffle: jint, maps: jint[], start: jint, end: jint) -> io.dovetail.Reply;
    fn snapshot(tracker: jlong) -> io.dovetail.Reply;
    fn start_sizes(tracker: jlong, shuffle: jint) -> jlong;
    fn start_verify(tracker: jlong, shuffle: jint) -> jlong;
    fn start_relocate(tracker: jlong) -> jlong;
    fn start_save(tracker: jlong, name: jbyte[]) -> jlong;
    fn start_delete_snapshot(tracker: jlong, name: jbyte[]) -> jlong;
    fn start_delete_shuffle(tracker: jlong, shuffle: jint) -> jlong;
    fn start_delete_all(tracker: jlong) -> jlong;
}

fn new_tracker(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    application: JByteArray<'_>,
) -> Outcome<jlong> {
    let application = text(env, &application)?;
    from_client(client, |client| {
        Ok(TrackerHandle::open(client, Tracker::new(&client.client, &application)?))
    })
}

fn mirror(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    shuffle: JByteArray<'_>,
) -> Outcome<jlong> {
    let shuffle = Shuffle::from_bytes(&bytes(env, &shuffle)?)?;
    from_client(client, |client| {
        Ok(TrackerHandle::open(client, Tracker::mirror(&client.client, &shuffle)?))
    })
}

fn restore(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    snapshot: JByteArray<'_>,
) -> Outcome<jlong> {
    let snapshot = bytes(env, &snapshot)?;
    from_client(client, |client| {
        Ok(TrackerHandle::open(client, Tracker::restore(&client.client, &snapshot)?))
    })
}

fn start_load(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    name: JByteArray<'_>,
) -> Outcome<jlong> {
    let name = text(env, &name)?;
    from_client(client, |client| Ok(TrackerHandle::load(client, name, None)))
}

fn start_load_for(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    name: JByteArray<'_>,
    application: JByteArray<'_>,
) -> Outcome<jlong> {
    let (name, application) = (text(env, &name)?, text(env, &application)?);
    from_client(client, |client| Ok(TrackerHandle::load(client, name, Some(application))))
}

fn new_reaper(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    from_client(client, ReaperHandle::open)
}

fn reaper_tracker(
    env: &mut Env<'_>,
    _: JClass<'_>,
    reaper: jlong,
    application: JByteArray<'_>,
) -> Outcome<jlong> {
    let application = text(env, &application)?;
    let start = |reaper: &ReaperHandle| reaper.tracker(&application);
    Ok(handles::with(reaper.cast_unsigned(), start)?.cast_signed())
}

fn application<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
) -> Outcome<JObject<'local>> {
    reply(env, &handles::with(tracker.cast_unsigned(), TrackerHandle::application)?)
}

fn register_shuffle<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    id: jint,
    maps: jint,
    partitions: jint,
    only_describe: jboolean,
) -> Outcome<JObject<'local>> {
    let id = shuffle_id(id)?;
    let maps = unsigned("the number of maps", maps)?;
    let partitions = unsigned("the number of partitions", partitions)?;
    let call = if only_describe { Tracker::describe_shuffle } else { Tracker::register_shuffle };
    let shuffle = with_tracker(tracker, |tracker| call(tracker, id, maps, partitions))?;
    reply(env, &Reply::item(shuffle.to_bytes()))
}

fn shuffle<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    id: jint,
) -> Outcome<JObject<'local>> {
    let id = shuffle_id(id)?;
    reply(env, &Reply::item(with_tracker(tracker, |tracker| tracker.shuffle(id))?.to_bytes()))
}

fn shuffles<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::numbers(with_tracker(tracker, |tracker| Ok(tracker.shuffles()))?))
}

fn register(
    env: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    location: JByteArray<'_>,
    metadata: JByteArray<'_>,
) -> Outcome<jboolean> {
    let location = Location::from_bytes(&bytes(env, &location)?)?;
    let metadata = metadata_bytes(env, &metadata)?;
    with_tracker(tracker, |tracker| tracker.register(&location, &metadata))
}

fn replace(
    env: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    location: JByteArray<'_>,
    metadata: JByteArray<'_>,
) -> Outcome<()> {
    let location = Location::from_bytes(&bytes(env, &location)?)?;
    let metadata = metadata_bytes(env, &metadata)?;
    with_tracker(tracker, |tracker| tracker.replace(&location, &metadata))
}

fn unregister(
    _: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
    map: jint,
    attempt: jlong,
) -> Outcome<jboolean> {
    let (shuffle, map) = (shuffle_id(shuffle)?, unsigned("the map", map)?);
    with_tracker(tracker, |tracker| tracker.unregister(shuffle, map, attempt.cast_unsigned()))
}

fn output<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
    map: jint,
) -> Outcome<JObject<'local>> {
    let (shuffle, map) = (shuffle_id(shuffle)?, unsigned("the map", map)?);
    reply(env, &with_tracker(tracker, |tracker| tracker.output(shuffle, map))?.into())
}

fn missing<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
) -> Outcome<JObject<'local>> {
    let shuffle = shuffle_id(shuffle)?;
    reply(env, &Reply::numbers(with_tracker(tracker, |tracker| tracker.missing(shuffle))?))
}

#[expect(clippy::too_many_arguments, reason = "a range crosses as two numbers")]
fn plan_range<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
    start_map: jint,
    end_map: jint,
    start: jint,
    end: jint,
) -> Outcome<JObject<'local>> {
    let shuffle = shuffle_id(shuffle)?;
    let (maps, partitions) =
        (range("a map", start_map, end_map)?, range("a partition", start, end)?);
    let plan = handles::with(tracker.cast_unsigned(), |tracker: &TrackerHandle| {
        tracker.plan_range(shuffle, maps, partitions)
    })?;
    reply(env, &plan)
}

fn plan_list<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
    maps: JIntArray<'_>,
    start: jint,
    end: jint,
) -> Outcome<JObject<'local>> {
    let shuffle = shuffle_id(shuffle)?;
    let (maps, partitions) = (map_list(env, &maps)?, range("a partition", start, end)?);
    let plan = handles::with(tracker.cast_unsigned(), |tracker: &TrackerHandle| {
        tracker.plan(shuffle, maps, partitions)
    })?;
    reply(env, &plan)
}

fn snapshot<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    tracker: jlong,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::item(with_tracker(tracker, Tracker::snapshot)?))
}

fn start_sizes(_: &mut Env<'_>, _: JClass<'_>, tracker: jlong, shuffle: jint) -> Outcome<jlong> {
    let shuffle = shuffle_id(shuffle)?;
    start(tracker, |tracker| tracker.sizes(shuffle))
}

fn start_verify(_: &mut Env<'_>, _: JClass<'_>, tracker: jlong, shuffle: jint) -> Outcome<jlong> {
    let shuffle = shuffle_id(shuffle)?;
    start(tracker, |tracker| tracker.verify(shuffle))
}

fn start_relocate(_: &mut Env<'_>, _: JClass<'_>, tracker: jlong) -> Outcome<jlong> {
    start(tracker, TrackerHandle::relocate)
}

fn start_save(
    env: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    name: JByteArray<'_>,
) -> Outcome<jlong> {
    let name = text(env, &name)?;
    start(tracker, |tracker| tracker.save(name))
}

fn start_delete_snapshot(
    env: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    name: JByteArray<'_>,
) -> Outcome<jlong> {
    let name = text(env, &name)?;
    start(tracker, |tracker| tracker.delete_snapshot(name))
}

fn start_delete_shuffle(
    _: &mut Env<'_>,
    _: JClass<'_>,
    tracker: jlong,
    shuffle: jint,
) -> Outcome<jlong> {
    let shuffle = shuffle_id(shuffle)?;
    start(tracker, |tracker| tracker.delete_shuffle(shuffle))
}

fn start_delete_all(_: &mut Env<'_>, _: JClass<'_>, tracker: jlong) -> Outcome<jlong> {
    start(tracker, TrackerHandle::delete_all)
}

pub(super) fn with_tracker<T>(
    tracker: jlong,
    call: impl FnOnce(&Tracker) -> Result<T>,
) -> Outcome<T> {
    Ok(handles::with(tracker.cast_unsigned(), |handle: &TrackerHandle| call(&handle.tracker))?)
}

fn start(tracker: jlong, call: impl FnOnce(&TrackerHandle) -> Handle) -> Outcome<jlong> {
    Ok(handles::with(tracker.cast_unsigned(), |tracker| Ok(call(tracker)))?.cast_signed())
}

pub(super) fn shuffle_id(id: jint) -> Outcome<u32> {
    unsigned("the shuffle's id", id)
}

pub(super) fn range(name: &str, start: jint, end: jint) -> Outcome<Range<u32>> {
    Ok(unsigned(name, start)?..unsigned(name, end)?)
}
