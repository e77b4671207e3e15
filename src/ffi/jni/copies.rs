//! `io.dovetail.Copies`, and the uploads that leave copies behind.

use jni::Env;
use jni::objects::{JByteArray, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jlong};

use super::client::from_client;
use super::convert::{bytes, deadline, map_list, reply, reply_or_null};
use super::failure::Outcome;
use crate::ffi::handles::{self, CopiesHandle, ReaderHandle, Reply, WriterHandle};
use crate::{PendingUpload, Plan, Result, Shuffle};

natives! {
    fn new_copies(client: jlong) -> jlong;
    fn next_peer_request(copies: jlong, timeout: jlong) -> io.dovetail.Reply;
    fn answer_peer_request(copies: jlong, number: jlong, answer: jbyte[]) -> void;
    fn serve_peer(copies: jlong, message: jbyte[]) -> io.dovetail.Reply;
    fn drop_copies(copies: jlong, shuffle: jbyte[]) -> void;
    fn new_reader_with_peers(client: jlong, plan: jbyte[], maps: jint[], peers: jint[]) -> jlong;
    fn missed_copies(reader: jlong) -> io.dovetail.Reply;
    fn is_uploading(writer: jlong) -> jboolean;
    fn keeps_copy(writer: jlong) -> jboolean;
    fn start_upload_wait(writer: jlong) -> jlong;
    fn cancel_upload(writer: jlong) -> void;
}

fn new_copies(_: &mut Env<'_>, _: JClass<'_>, client: jlong) -> Outcome<jlong> {
    from_client(client, |client| Ok(CopiesHandle::open(client)))
}

fn next_peer_request<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    copies: jlong,
    timeout: jlong,
) -> Outcome<JObject<'local>> {
    let request = with_copies(copies, |copies| copies.next_request(deadline(timeout)))?;
    reply_or_null(env, request.as_ref())
}

/// Null stands for no answer, and so do closed copies.
fn answer_peer_request(
    env: &mut Env<'_>,
    _: JClass<'_>,
    copies: jlong,
    number: jlong,
    answer: JByteArray<'_>,
) -> Outcome<()> {
    let request = with_copies(copies, |copies| Ok(copies.take(number.cast_unsigned())));
    if let Some(request) = request.ok().flatten().filter(|_| !answer.is_null()) {
        request.answer(bytes(env, &answer)?);
    }
    Ok(())
}

fn serve_peer<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    copies: jlong,
    message: JByteArray<'_>,
) -> Outcome<JObject<'local>> {
    let message = bytes(env, &message)?;
    reply(env, &Reply::item(with_copies(copies, |copies| copies.client.serve_peer(&message))?))
}

fn drop_copies(
    env: &mut Env<'_>,
    _: JClass<'_>,
    copies: jlong,
    shuffle: JByteArray<'_>,
) -> Outcome<()> {
    let shuffle = Shuffle::from_bytes(&bytes(env, &shuffle)?)?;
    with_copies(copies, |copies| copies.client.drop_copies(&shuffle))
}

fn new_reader_with_peers(
    env: &mut Env<'_>,
    _: JClass<'_>,
    client: jlong,
    plan: JByteArray<'_>,
    maps: JIntArray<'_>,
    peers: JIntArray<'_>,
) -> Outcome<jlong> {
    let plan = Plan::from_bytes(&bytes(env, &plan)?)?;
    let holders = map_list(env, &maps)?.into_iter().zip(map_list(env, &peers)?);
    from_client(client, |client| {
        Ok(ReaderHandle::insert(client, client.client.reader_with_peers(&plan, holders)?))
    })
}

fn missed_copies<'local>(
    env: &mut Env<'local>,
    _: JClass<'_>,
    reader: jlong,
) -> Outcome<JObject<'local>> {
    let missed = |reader: &ReaderHandle| Ok(reader.missed_copies());
    reply(env, &Reply::numbers(handles::with(reader.cast_unsigned(), missed)?))
}

fn is_uploading(_: &mut Env<'_>, _: JClass<'_>, writer: jlong) -> Outcome<jboolean> {
    Ok(pending_upload(writer)?.is_some())
}

fn keeps_copy(_: &mut Env<'_>, _: JClass<'_>, writer: jlong) -> Outcome<jboolean> {
    Ok(pending_upload(writer)?.is_some_and(|upload| upload.keeps_copy()))
}

/// Gives 0 if the commit left no upload to wait for.
fn start_upload_wait(_: &mut Env<'_>, _: JClass<'_>, writer: jlong) -> Outcome<jlong> {
    let start = |writer: &WriterHandle| Ok(writer.wait_for_upload().unwrap_or(0));
    Ok(handles::with(writer.cast_unsigned(), start)?.cast_signed())
}

/// A closed writer has nothing left to cancel.
fn cancel_upload(_: &mut Env<'_>, _: JClass<'_>, writer: jlong) -> Outcome<()> {
    pending_upload(writer).ok().flatten().inspect(PendingUpload::cancel);
    Ok(())
}

fn pending_upload(writer: jlong) -> Outcome<Option<PendingUpload>> {
    Ok(handles::with(writer.cast_unsigned(), |writer: &WriterHandle| Ok(writer.pending_upload()))?)
}

fn with_copies<T>(copies: jlong, call: impl FnOnce(&CopiesHandle) -> Result<T>) -> Outcome<T> {
    Ok(handles::with(copies.cast_unsigned(), call)?)
}
