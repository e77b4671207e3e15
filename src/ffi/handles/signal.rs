//! Turns polling into waits with a timeout, and into a queue of handles that became ready.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Handle;
use super::monitor::Monitor;
use crate::{Error, Result};

/// When a wait gives up.
#[derive(Clone, Copy)]
pub(crate) enum Deadline {
    Now,
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        if timeout.is_zero() {
            return Self::Now;
        }
        Instant::now().checked_add(timeout).map_or(Self::Never, Self::At)
    }

    pub(super) fn has_passed(self) -> bool {
        match self {
            Self::Now => true,
            Self::At(instant) => instant <= Instant::now(),
            Self::Never => false,
        }
    }
}

/// The waker of one handle. Waking only sets a flag, so it never runs a caller's code.
pub(crate) struct Signal {
    flag: Arc<Flag>,
    waker: Waker,
}

struct Flag {
    state: Monitor<FlagState>,
    queue: Arc<ReadyQueue>,
}

struct FlagState {
    /// False only from a poll that was pending until its wake-up.
    ready: bool,
    watched: Option<Handle>,
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.ready = true;
        if let Some(handle) = state.watched.take() {
            self.queue.push(handle);
        }
        self.state.wake_all();
    }
}

impl Signal {
    pub(super) fn new(queue: &Arc<ReadyQueue>) -> Self {
        let state = Monitor::new(FlagState { ready: true, watched: None });
        let flag = Arc::new(Flag { state, queue: queue.clone() });
        Self { waker: flag.clone().into(), flag }
    }

    /// Polls until there is a result or time is up. The lock is held while polling but not while
    /// sleeping, so other threads can cancel.
    pub(super) fn wait<S, T>(
        &self,
        state: &Mutex<S>,
        deadline: Deadline,
        mut poll: impl FnMut(&mut S, &mut Context<'_>) -> Poll<Result<T>>,
    ) -> Result<Option<T>> {
        loop {
            let mut state = state.lock();
            self.flag.state.lock().ready = false;
            if let Poll::Ready(result) = poll(&mut state, &mut Context::from_waker(&self.waker)) {
                self.wake();
                return result.map(Some);
            }
            drop(state);

            let mut flag = self.flag.state.lock();
            loop {
                if deadline.has_passed() {
                    return Ok(None);
                }
                if flag.ready {
                    break;
                }
                flag = self.flag.state.sleep(flag, deadline);
            }
        }
    }

    pub(super) fn wake(&self) {
        self.waker.wake_by_ref();
    }

    pub(super) fn watch(&self, handle: Handle) {
        let mut state = self.flag.state.lock();
        if state.ready {
            self.flag.queue.push(handle);
        } else {
            state.watched = Some(handle);
        }
    }
}

/// A client's watched handles that have become ready.
pub(super) struct ReadyQueue {
    /// `None` once closed.
    handles: Monitor<Option<VecDeque<Handle>>>,
}

impl ReadyQueue {
    pub(super) fn new() -> Self {
        Self { handles: Monitor::new(Some(VecDeque::new())) }
    }

    fn push(&self, handle: Handle) {
        if let Some(handles) = &mut *self.handles.lock() {
            handles.push_back(handle);
            self.handles.wake_all();
        }
    }

    pub(super) fn pop(&self, deadline: Deadline) -> Result<Option<Handle>> {
        let mut handles = self.handles.lock();
        loop {
            let open = handles.as_mut();
            let next =
                open.ok_or_else(|| Error::cancelled("the client was cancelled"))?.pop_front();
            if next.is_some() || deadline.has_passed() {
                return Ok(next);
            }
            handles = self.handles.sleep(handles, deadline);
        }
    }

    pub(super) fn close(&self) {
        *self.handles.lock() = None;
        self.handles.wake_all();
    }
}
