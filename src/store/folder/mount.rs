//! Calls to a file system that may never answer.
//!
//! A system call cannot be taken back. So each call runs on a thread that owns all it uses, and its
//! caller gives up once that thread has been silent for too long. The thread is then a *stray*: it
//! keeps its buffers until the file system answers, and stops at its next [`step`].

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::Sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::base::counters::metered_call;
use crate::base::error::{Error, Result};
use crate::store::errors;

/// With this many strays, new calls wait without a thread. Fewer may be stuck on single files.
const MOST_STRAYS: usize = 8;
/// Silence is counted in ticks and not by the clock, so that a pause of this process is not blamed
/// on the file system.
const TICKS: u32 = 16;

thread_local! {
    static PULSE: RefCell<Option<Arc<Pulse>>> = const { RefCell::new(None) };
}

pub(in crate::store) struct Mount {
    /// How long a call may be silent.
    limit: Duration,
    strays: watch::Sender<usize>,
    pub(super) runtime: Handle,
}

/// What a call's thread and its caller share. A stray counts until both have dropped it.
struct Pulse {
    has_moved: AtomicBool,
    is_given_up: AtomicBool,
    strays: watch::Sender<usize>,
}

/// A running call. Any executor may poll it, and dropping it gives it up.
pub(in crate::store) struct Call<T> {
    task: AbortOnDropHandle<Option<T>>,
    /// Until the call has ended or is given up.
    pulse: Option<Arc<Pulse>>,
    runtime: Handle,
    tick: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    silent_ticks: u32,
    most_ticks: u32,
}

impl Mount {
    pub(in crate::store) fn new(limit: Duration, runtime: Handle) -> Self {
        Self { limit, strays: watch::Sender::new(0), runtime }
    }

    pub(in crate::store) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.wait_for_room().await?;
        self.start(work).await
    }

    pub(in crate::store) fn has_room(&self) -> bool {
        *self.strays.borrow() < MOST_STRAYS
    }

    pub(super) async fn wait_for_room(&self) -> Result<()> {
        if self.has_room() {
            return Ok(());
        }
        let mut strays = self.strays.subscribe();
        let room = strays.wait_for(|strays| *strays < MOST_STRAYS);
        tokio::time::timeout(self.limit, room).await.map(drop).map_err(|_| silent(self.limit))
    }

    /// Starts at once, however many strays there are.
    pub(in crate::store) fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Call<T> {
        let (has_moved, is_given_up) = Default::default();
        let pulse = Arc::new(Pulse { has_moved, is_given_up, strays: self.strays.clone() });
        let shared = pulse.clone();
        let task = self.runtime.spawn_blocking(metered_call(move || {
            PULSE.set(Some(shared));
            let _leaving = Leaving;
            // What nobody waits for is dropped here, since closing a file can hang too.
            Some(work()).filter(|_| step().is_ok())
        }));
        Call {
            task: AbortOnDropHandle::new(task),
            pulse: Some(pulse),
            runtime: self.runtime.clone(),
            tick: self.limit / TICKS,
            timer: None,
            silent_ticks: 0,
            most_ticks: TICKS,
        }
    }
}

struct Leaving;

impl Drop for Leaving {
    fn drop(&mut self) {
        PULSE.set(None);
    }
}

/// Tells this thread's caller that the file system has answered.
pub(super) fn beat() {
    PULSE.with_borrow(|pulse| pulse.iter().for_each(|pulse| pulse.has_moved.store(true, Relaxed)));
}

/// As [`beat`], and fails if the caller has given up: a late change could undo a newer one.
pub(super) fn step() -> io::Result<()> {
    beat();
    match PULSE.with_borrow(|pulse| pulse.iter().any(|pulse| pulse.is_given_up.load(Relaxed))) {
        true => Err(io::Error::other("nobody waits for it any more")),
        false => Ok(()),
    }
}

fn silent(time: Duration) -> Error {
    Error::unavailable(format!("the file system has not answered for {time:?} (`retry.timeout`)"))
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if *self.is_given_up.get_mut() {
            self.strays.send_modify(|strays| *strays -= 1);
        }
    }
}

impl<T> Call<T> {
    /// Lets it be silent for this many times the limit.
    pub(super) fn allowing(mut self, limits: u64) -> Self {
        self.most_ticks = TICKS.saturating_mul(limits.try_into().unwrap_or(u32::MAX));
        self
    }

    fn give_up(&mut self) {
        if let Some(pulse) = self.pulse.take() {
            pulse.strays.send_modify(|strays| *strays += 1);
            pulse.is_given_up.store(true, Relaxed);
        }
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let call = self.get_mut();
        if let Poll::Ready(joined) = Pin::new(&mut call.task).poll(context) {
            call.pulse = None;
            return Poll::Ready(joined?.ok_or_else(errors::cancelled));
        }
        while call.silent_ticks < call.most_ticks {
            let timer = call.timer.get_or_insert_with(|| {
                let _entered = call.runtime.enter();
                Box::pin(tokio::time::sleep(call.tick))
            });
            ready!(timer.as_mut().poll(context));
            call.timer = None;
            let has_moved = call.pulse.iter().any(|pulse| pulse.has_moved.swap(false, Relaxed));
            call.silent_ticks = if has_moved { 0 } else { call.silent_ticks + 1 };
        }
        call.give_up();
        Poll::Ready(Err(silent(call.tick * call.most_ticks)))
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        self.give_up();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures::poll;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(16);

    #[tokio::test]
    async fn only_silence_counts() {
        let mount = Mount::new(LIMIT, Handle::current());
        let (ask, asked) = mpsc::channel();
        let (tell, told) = mpsc::channel();
        let mut call = mount.start(move || {
            for () in asked {
                beat();
                tell.send(()).unwrap();
            }
        });
        // Each poll counts one tick at most, however busy the machine is.
        for _ in 0..4 * TICKS {
            ask.send(()).unwrap();
            told.recv().unwrap();
            assert!(poll!(&mut call).is_pending());
            tokio::time::sleep(LIMIT / 4).await;
        }
        assert!(call.await.unwrap_err().to_string().contains("has not answered for 16ms"));
    }

    #[tokio::test]
    async fn strays_hold_new_calls_back_and_stop_when_they_wake() {
        let mount = Mount::new(LIMIT, Handle::current());
        let (tell, told) = mpsc::channel();
        let mut wakers = Vec::new();
        for _ in 0..MOST_STRAYS {
            let ((wake, woken), tell) = (mpsc::channel::<()>(), tell.clone());
            let call = mount.start(move || {
                tell.send(true).unwrap();
                let _ = woken.recv();
                tell.send(step().is_ok()).unwrap();
            });
            assert!(told.recv().unwrap() && call.await.is_err());
            wakers.push(wake);
        }
        let refused = mount.run(move || tell.send(true)).await.unwrap_err();
        assert!(refused.to_string().contains("has not answered"));
        drop(wakers);
        assert_eq!(told.iter().collect::<Vec<_>>(), [false; MOST_STRAYS]);
        mount.strays.subscribe().wait_for(|strays| *strays == 0).await.unwrap();
    }
}
