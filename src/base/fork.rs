//! Keeps a child process away from what `fork()` copied from its parent.
//!
//! The child has none of the parent's threads, so a wait for them or for their locks never ends. It
//! shares the parent's files and sockets, so its clean-up would undo the parent's work. What it
//! inherits is therefore neither used nor dropped.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use crate::base::error::{Error, Result};

/// How many forks lie between the first process and this one. Asking for the process's id would
/// cost each call a system call.
static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

#[allow(unsafe_code)]
fn start_counting() {
    type Handler = Option<extern "C" fn()>;
    // SAFETY: this is POSIX's signature. The handler only adds to an atomic, as a child may.
    unsafe extern "C" {
        safe fn pthread_atfork(before: Handler, in_parent: Handler, in_child: Handler) -> i32;
    }
    assert_eq!(pthread_atfork(None, None, Some(count_fork)), 0, "no memory for a fork handler");
}

pub(crate) fn inherited() -> Error {
    Error::invalid(
        "the client and its handles were inherited through fork(), and belong to the parent \
         process: make a new client in the child",
    )
}

/// The process in which something was made.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) fn here() -> Self {
        static COUNTING: Once = Once::new();
        COUNTING.call_once(start_counting);
        Self(FORKS.load(Ordering::Relaxed))
    }

    pub(crate) fn is_inherited(self) -> bool {
        self.0 != FORKS.load(Ordering::Relaxed)
    }

    pub(crate) fn check(self) -> Result<()> {
        if self.is_inherited() { Err(inherited()) } else { Ok(()) }
    }
}

/// A value that only the process which made it drops.
pub(crate) struct Owned<T> {
    /// Taken only by `drop`.
    value: Option<T>,
    origin: Origin,
}

impl<T> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), origin: Origin::here() }
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("it has not been dropped")
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("it has not been dropped")
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.origin.is_inherited() {
            mem::forget(self.value.take());
        }
    }
}

/// What a client's handles have in common.
pub(crate) type Shared<T> = Arc<Owned<T>>;

pub(crate) fn share<T>(value: T) -> Shared<T> {
    Arc::new(Owned::new(value))
}

/// A static of which each child gets a new one, whose locks no thread of the parent can hold.
pub(crate) struct PerProcess<T> {
    first: OnceLock<Box<Link<T>>>,
    make: fn() -> T,
}

struct Link<T> {
    value: T,
    origin: Origin,
    child: OnceLock<Box<Link<T>>>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new(make: fn() -> T) -> Self {
        Self { first: OnceLock::new(), make }
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let make = || {
            Box::new(Link { origin: Origin::here(), value: (self.make)(), child: OnceLock::new() })
        };
        let mut link = self.first.get_or_init(make);
        while link.origin.is_inherited() {
            link = link.child.get_or_init(make);
        }
        &link.value
    }
}
