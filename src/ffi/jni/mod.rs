//! The native half of `io.dovetail.Native`. Only Java's own threads ever enter the JVM from here.

/// Declares static methods of `Native` and lists them in `METHODS`. Each is served by the function
/// of the same name in snake case, and its signature is checked against both sides.
macro_rules! natives {
    ($(fn $name:ident $arguments:tt -> $returned:tt $(. $rest:ident)*;)*) => {
        use super::failure::Throw;

        pub(super) const METHODS: &[jni::NativeMethod<'static>] = &[$(jni::native_method! {
            static fn $name $arguments -> $returned $(. $rest)*,
            error_policy = Throw,
        }),*];
    };
}

mod arrow;
mod client;
mod convert;
mod copies;
mod failure;
mod handle;
mod merge;
mod reader;
mod tracker;
mod writer;

use jni::EnvUnowned;
use jni::objects::JClass;
use jni::sys::jint;

/// The twin of `Native.ABI_VERSION`.
const ABI_VERSION: jint = 10;

#[unsafe(no_mangle)]
extern "system" fn Java_io_dovetail_Native_abiVersion(_: EnvUnowned<'_>, _: JClass<'_>) -> jint {
    ABI_VERSION
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_dovetail_Native_bind<'local>(
    mut env: EnvUnowned<'local>,
    class: JClass<'local>,
) {
    let methods = [
        handle::METHODS,
        client::METHODS,
        writer::METHODS,
        reader::METHODS,
        arrow::METHODS,
        tracker::METHODS,
        merge::METHODS,
        copies::METHODS,
    ];
    env.with_env(|env| -> failure::Outcome<()> {
        for methods in methods {
            // SAFETY: `native_method!` checked each function against its signature, and all are
            // static, as `Native` declares them.
            unsafe { env.register_native_methods(&class, methods) }?;
        }
        Ok(())
    })
    .resolve::<failure::Throw>();
}
