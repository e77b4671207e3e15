//! Calls on any handle, on operations, and on plain values.

use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jlong};

use super::convert::{bytes, deadline, map_list, reply, reply_or_null};
use super::failure::Outcome;
use crate::ffi::handles::{self, Operation, Reply};

natives! {
    fn free(handle: jlong) -> void;
    fn cancel(handle: jlong) -> void;
    fn is_open(handle: jlong) -> jboolean;
    fn watch(handle: jlong) -> jboolean;
    fn memory_used(handle: jlong) -> jlong;
    fn wait_for(operation: jlong, timeout: jlong) -> io.dovetail.Reply;
    fn panic(handle: jlong) -> void;
    fn describe_shuffle(shuffle: jbyte[]) -> io.dovetail.Reply;
    fn describe_location(location: jbyte[]) -> io.dovetail.Reply;
    fn describe_plan(plan: jbyte[]) -> io.dovetail.Reply;
    fn plan_without(plan: jbyte[], maps: jint[]) -> io.dovetail.Reply;
}

/// Closing twice is harmless in Java.
fn free(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<()> {
    drop(handles::free(handle.cast_unsigned()));
    Ok(())
}

/// A closed or poisoned handle has nothing left to cancel.
fn cancel(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<()> {
    drop(handles::cancel(handle.cast_unsigned()));
    Ok(())
}

fn is_open(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<jboolean> {
    Ok(handles::is_open(handle.cast_unsigned()))
}

fn watch(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<jboolean> {
    Ok(handles::watch(handle.cast_unsigned()).is_ok())
}

fn memory_used(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<jlong> {
    Ok(handles::memory_used(handle.cast_unsigned()).unwrap_or(0).cast_signed())
}

fn wait_for<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    operation: jlong,
    timeout: jlong,
) -> Outcome<JObject<'local>> {
    let finished = handles::with(operation.cast_unsigned(), |operation: &Operation| {
        operation.wait(deadline(timeout))
    })?;
    reply_or_null(env, finished.as_deref())
}

fn panic(_: &mut Env<'_>, _: JClass<'_>, handle: jlong) -> Outcome<()> {
    Ok(handles::with_any(handle.cast_unsigned(), |_| panic!("a test asked for it"))?)
}

fn describe_shuffle<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    shuffle: JByteArray<'_>,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::describe_shuffle(&bytes(env, &shuffle)?)?)
}

fn describe_location<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    location: JByteArray<'_>,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::describe_location(&bytes(env, &location)?)?)
}

fn describe_plan<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    plan: JByteArray<'_>,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::describe_plan(&bytes(env, &plan)?)?)
}

fn plan_without<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    plan: JByteArray<'_>,
    maps: JIntArray<'_>,
) -> Outcome<JObject<'local>> {
    reply(env, &Reply::plan_without(&bytes(env, &plan)?, &map_list(env, &maps)?)?)
}
