//! The process's table of open handles, where panics stop.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use super::signal::Signal;
use crate::base::fork::{self, PerProcess};
use crate::{Error, Result};

/// A handle is its own generation: no number is given out twice, so a stale one finds nothing.
pub(crate) type Handle = u64;

/// Far from any count or index that a caller might pass by mistake, and positive in Java.
const FIRST_HANDLE: Handle = 0x0d07_e000_0000_0001;

static NEXT_HANDLE: AtomicU64 = AtomicU64::new(FIRST_HANDLE);
/// A child made by `fork()` starts with an empty table, and never touches its parent's objects.
static TABLE: PerProcess<Table> = PerProcess::new(|| Table {
    entries: RwLock::default(),
    first_own: NEXT_HANDLE.load(Ordering::Relaxed),
});

struct Table {
    entries: RwLock<BTreeMap<Handle, Arc<Entry>>>,
    /// Lower handles were given out before a fork.
    first_own: Handle,
}

/// A kind of thing that a handle can stand for. Any thread may call any method at any time.
pub(crate) trait Object: Any + Send + Sync {
    /// For messages, with its article: "a writer".
    fn name() -> &'static str
    where
        Self: Sized;

    /// Ends its waits, present and future.
    fn cancel(&self) {}

    /// Called when its handle is freed, while other threads may still be inside calls on it.
    fn close(&self) {
        self.cancel();
    }

    /// Must not wait.
    fn memory_used(&self) -> u64 {
        0
    }

    /// What its waits sleep on, if it has any.
    fn signal(&self) -> Option<&Signal> {
        None
    }
}

struct Entry {
    name: &'static str,
    object: Box<dyn Object>,
    poison: OnceLock<Error>,
}

impl Entry {
    fn call<R>(&self, call: impl FnOnce(&dyn Object) -> Result<R>) -> Result<R> {
        if let Some(error) = self.poison.get() {
            return Err(error.clone());
        }
        catch_unwind(AssertUnwindSafe(|| call(&*self.object))).unwrap_or_else(|payload| {
            let error = self.poison.get_or_init(|| Error::of_panic(&*payload)).clone();
            // Other threads may be waiting on it. A second panic has nothing to add.
            drop(catch_unwind(AssertUnwindSafe(|| self.object.cancel())));
            Err(error)
        })
    }
}

/// Gives an object a handle.
pub(crate) fn insert<T: Object>(object: T) -> Handle {
    let entry = Entry { name: T::name(), object: Box::new(object), poison: OnceLock::new() };
    // The table comes first, so that it counts this handle as its own.
    let entries = &TABLE.entries;
    let handle = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
    entries.write().insert(handle, Arc::new(entry));
    handle
}

/// Runs a call on the object behind a handle. A panic in it poisons the handle.
pub(crate) fn with<T: Object, R>(handle: Handle, call: impl FnOnce(&T) -> Result<R>) -> Result<R> {
    let entry = find(handle).map_err(|error| error.context(format!("expected {}", T::name())))?;
    entry.call(|object| match (object as &dyn Any).downcast_ref() {
        Some(object) => call(object),
        None => Err(Error::invalid(format!("the handle is {}, not {}", entry.name, T::name()))),
    })
}

/// As [`with`], for a handle of any kind.
pub(crate) fn with_any<R>(
    handle: Handle,
    call: impl FnOnce(&dyn Object) -> Result<R>,
) -> Result<R> {
    find(handle)?.call(call)
}

pub(crate) fn is_open(handle: Handle) -> bool {
    TABLE.entries.read().contains_key(&handle)
}

/// Freeing the null handle or an inherited one does nothing. Calls that are under way keep the
/// object alive.
pub(crate) fn free(handle: Handle) -> Result<()> {
    if handle == 0 || is_inherited(handle) {
        return Ok(());
    }
    let entry = TABLE.entries.write().remove(&handle).ok_or_else(|| unknown(handle))?;
    entry.object.close();
    Ok(())
}

pub(crate) fn cancel(handle: Handle) -> Result<()> {
    with_any(handle, |object| {
        object.cancel();
        Ok(())
    })
}

pub(crate) fn memory_used(handle: Handle) -> Result<u64> {
    with_any(handle, |object| Ok(object.memory_used()))
}

/// Puts the handle on its client's ready queue, once, as soon as it can make progress.
pub(crate) fn watch(handle: Handle) -> Result<()> {
    with_any(handle, |object| {
        let signal = object.signal().ok_or_else(|| {
            Error::invalid("only a writer, a reader or an operation can be watched")
        })?;
        signal.watch(handle);
        Ok(())
    })
}

fn find(handle: Handle) -> Result<Arc<Entry>> {
    TABLE.entries.read().get(&handle).cloned().ok_or_else(|| unknown(handle))
}

fn is_inherited(handle: Handle) -> bool {
    (FIRST_HANDLE..TABLE.first_own).contains(&handle)
}

fn unknown(handle: Handle) -> Error {
    if handle == 0 {
        Error::invalid("the handle is null")
    } else if is_inherited(handle) {
        fork::inherited()
    } else if (FIRST_HANDLE..NEXT_HANDLE.load(Ordering::Relaxed)).contains(&handle) {
        Error::invalid("the handle is already closed")
    } else {
        Error::invalid(format!("{handle:#x} is not a handle"))
    }
}
