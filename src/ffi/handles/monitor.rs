//! A value that threads can sleep on until it changes.
//!
//! It uses the standard library's locks. Those of `parking_lot` list sleeping threads in one table
//! for the process, and a child made by `fork()` would inherit entries for threads that it lacks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::Deadline;

pub(super) struct Monitor<T> {
    value: Mutex<T>,
    changed: Condvar,
    /// Waking costs a system call, even if nobody sleeps.
    sleepers: AtomicUsize,
}

impl<T> Monitor<T> {
    pub(super) const fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Condvar::new(), sleepers: AtomicUsize::new(0) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call it after a change that was made under the lock.
    pub(super) fn wake_all(&self) {
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            self.changed.notify_all();
        }
    }

    /// Lets go of the lock until a wake-up or the deadline. It may also return early.
    pub(super) fn sleep<'a>(&self, guard: MutexGuard<'a, T>, until: Deadline) -> MutexGuard<'a, T> {
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        let guard = match until {
            Deadline::Now => guard,
            Deadline::At(instant) => {
                let left = instant.saturating_duration_since(Instant::now());
                self.changed.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
            }
            Deadline::Never => self.changed.wait(guard).unwrap_or_else(PoisonError::into_inner),
        };
        self.sleepers.fetch_sub(1, Ordering::Relaxed);
        guard
    }
}
