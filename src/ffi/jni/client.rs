//! `io.dovetail.Client`.

use jni::Env;
use jni::objects::{JByteArray, JClass, JObject, JObjectArray};
use jni::sys::{jint, jlong};

use super::convert::{byte_arrays, bytes, deadline, reply, text, unsigned, utf8};
use super::failure::Outcome;
use crate::ffi::handles::{self, ClientHandle, Handle, Reply};
use crate::settings::{self, Settings};
use crate::{Error, Plan, Result, Shuffle};

natives! {
    fn new_client(texts: jbyte[][]) -> jlong;
    fn resolve_settings(texts: jbyte[][]) -> io.dovetail.Reply;
    fn parse_switch(value: jbyte[]) -> jint;
    fn fill_in_variables(value: jbyte[]) -> io.dovetail.Reply;
    fn next_ready(client: jlong, timeout: jlong) -> jlong;
    fn counters(client: jlong) -> io.dovetail.Reply;
    fn metered_client(client: jlong) -> jlong;
    fn labelled_client(client: jlong, texts: jbyte[][]) -> jlong;
    fn confidential_client(client: jlong) -> jlong;
    fn next_log_line(timeout: jlong) -> io.dovetail.Reply;
    fn start_check(client: jlong) -> jlong;
    fn start_locate(client: jlong, shuffle: jbyte[], map: jint, attempt: jlong, nonce: jlong, inline_bytes: jint) -> jlong;
    fn inline_size(client: jlong) -> jlong;
    fn start_split(client: jlong, plan: jbyte[], max_bytes: jlong) -> jlong;
}

fn new_client(
    env: &mut Env<'_>,
    _: JClass<'_>,
    texts: JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<jlong> {
    let texts = byte_arrays(env, &texts)?.into_iter().map(utf8).collect::<Outcome<Vec<_>>>()?;
    let settings = texts.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1])).collect();
    Ok(ClientHandle::open(settings)?.cast_signed())
}

fn resolve_settings<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    texts: JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<JObject<'local>> {
    let texts = byte_arrays(env, &texts)?.into_iter().map(utf8).collect::<Outcome<Vec<_>>>()?;
    let resolved = Settings::resolve(texts.chunks_exact(2).map(|pair| (&pair[0], &pair[1])))?;
    let items = resolved.into_iter().flat_map(|(name, value)| [name.into(), value.into()]);
    reply(env, &Reply { items: items.collect(), ..Reply::default() })
}

/// 1 for on, 0 for off, and -1 for a blank value, which counts as not given.
fn parse_switch(env: &mut Env<'_>, _: JClass<'_>, value: JByteArray<'_>) -> Outcome<jint> {
    match settings::tidy(&text(env, &value)?) {
        "" => Ok(-1),
        value => Ok(settings::parse_switch(value).map_err(Error::invalid)?.into()),
    }
}

fn fill_in_variables<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    value: JByteArray<'_>,
) -> Outcome<JObject<'local>> {
    let filled = settings::fill_in_variables(&text(env, &value)?, &|name| std::env::var(name).ok());
    reply(env, &Reply { items: vec![filled.map_err(Error::invalid)?.into()], ..Reply::default() })
}

fn next_ready(_: &mut Env<'_>, _: JClass<'_>, client: jlong, timeout: jlong) -> Outcome<jlong> {
    from_client(client, |client| Ok(client.next_ready(deadline(timeout))?.unwrap_or(0)))
}

fn counters<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    client: jlong,
) -> Outcome<JObject<'local>> {
    let counters =
        handles::with(client.cast_unsigned(), |client: &ClientHandle| Ok(client.counters()))?;
    reply(env, &counters)
}

fn metered_client(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    from_client(client, |client| Ok(client.metered()))
}

fn confidential_client(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    from_client(client, |client| client.confidential())
}

fn labelled_client(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    texts: JObjectArray<'_, JByteArray<'_>>,
) -> Outcome<jlong> {
    let texts = byte_arrays(env, &texts)?.into_iter().map(utf8).collect::<Outcome<Vec<_>>>()?;
    let labels = texts.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1])).collect();
    from_client(client, |client| client.labelled(labels))
}

fn next_log_line<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    timeout: jlong,
) -> Outcome<JObject<'local>> {
    let line = handles::next_log_line(deadline(timeout));
    line.map_or_else(|| Ok(JObject::null()), |line| reply(env, &line))
}

fn start_check(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    from_client(client, |client| Ok(client.check()))
}

#[expect(clippy::too_many_arguments, reason = "an object's id crosses as its numbers")]
fn start_locate(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    shuffle: JByteArray<'_>,
    map: jint,
    attempt: jlong,
    nonce: jlong,
    inline_bytes: jint,
) -> Outcome<jlong> {
    let (shuffle, map) = (Shuffle::from_bytes(&bytes(env, &shuffle)?)?, unsigned("the map", map)?);
    let bytes = unsigned("the size to inline", inline_bytes)? as usize;
    from_client(client, |client| {
        Ok(client.locate(shuffle, map, attempt.cast_unsigned(), nonce.cast_unsigned(), bytes))
    })
}

fn inline_size(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    let size = |client: &ClientHandle| Ok(client.client.resources.settings.inline_size as jlong);
    Ok(handles::with(client.cast_unsigned(), size)?)
}

fn start_split(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    plan: JByteArray<'_>,
    max_bytes: jlong,
) -> Outcome<jlong> {
    let plan = Plan::from_bytes(&bytes(env, &plan)?)?;
    let max_bytes = u64::try_from(max_bytes)
        .map_err(|_| Error::invalid(format!("the size of a piece is negative: {max_bytes}")))?;
    from_client(client, |client| Ok(client.split(plan, max_bytes)))
}

/// Runs a call on a client that gives another handle.
pub(super) fn from_client(
    client: jlong,
    call: impl FnOnce(&ClientHandle) -> Result<Handle>,
) -> Outcome<jlong> {
    Ok(handles::with(client.cast_unsigned(), call)?.cast_signed())
}
