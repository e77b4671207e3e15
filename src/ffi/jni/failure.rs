//! Turns errors and panics into Java exceptions.

use std::any::Any;

use jni::errors::{ErrorPolicy, JniError};
use jni::objects::JThrowable;
use jni::{Env, JValue, jni_sig, jni_str};

use crate::Error;

pub(super) type Outcome<T> = Result<T, Failure>;

/// Keeps the `jni` crate out of [`Error`]'s public conversions.
pub(super) struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Self(match error {
            jni::errors::Error::JniCall(JniError::NoMemory) => {
                Error::limit("the Java heap has no room for the result")
            }
            error => Error::internal(format!("a call into the JVM failed: {error}")),
        })
    }
}

/// Never returns to Java without an exception, since a zero could pass for a result.
pub(super) struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        Failure(error): Failure,
    ) -> jni::errors::Result<T> {
        throw(env, &error);
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        payload: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        throw(env, &Error::of_panic(&*payload));
        Ok(T::default())
    }
}

fn throw(env: &mut Env<'_>, error: &Error) {
    // Throwing reports success as an error, so the pending exception is what tells.
    if !env.exception_check() {
        drop(throw_typed(env, error));
    }
    if !env.exception_check() {
        drop(env.throw_new(jni_str!("java/lang/OutOfMemoryError"), jni_str!("in Dovetail")));
    }
}

fn throw_typed(env: &mut Env<'_>, error: &Error) -> jni::errors::Result<()> {
    let message = env.byte_array_from_slice(error.to_string().as_bytes())?;
    let settings = env.byte_array_from_slice(error.settings_at_fault().join(" ").as_bytes())?;
    let (map, attempt) = error
        .output()
        .map_or((-1, 0), |output| (output.map.cast_signed(), output.attempt.cast_signed()));
    let shuffle = error.shuffle().unwrap_or(0).cast_signed();
    // Inside a native method, this searches the class loader of `Native`.
    let class = env.find_class(jni_str!("io/dovetail/DovetailException"))?;
    let exception = env.call_static_method(
        &class,
        jni_str!("of"),
        jni_sig!("(I[B[BIIJ)Lio/dovetail/DovetailException;"),
        &[
            JValue::Int(error.kind() as i32),
            (&message).into(),
            (&settings).into(),
            shuffle.into(),
            map.into(),
            attempt.into(),
        ],
    )?;
    let exception = env.cast_local::<JThrowable<'_>>(exception.l()?)?;
    env.throw(exception)
}
