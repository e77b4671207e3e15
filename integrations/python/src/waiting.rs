//! Runs a future on the calling thread without the GIL, and looks for Ctrl-C meanwhile.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Taking the GIL more often than this would slow the caller's other threads.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub fn wait<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = dovetail::Result<T>> + Send,
) -> PyResult<T> {
    unless_signalled(py, work)?.or_raise()
}

/// The error is what a signal's handler raised, and the future is then dropped.
pub fn unless_signalled<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = T> + Send,
) -> PyResult<T> {
    let (mut work, waker) = (pin!(work), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        py.check_signals()?;
        let outcome = py.detach(|| {
            let next_look = Instant::now() + BETWEEN_LOOKS;
            loop {
                let outcome = work.as_mut().poll(&mut Context::from_waker(&waker));
                match next_look.checked_duration_since(Instant::now()) {
                    Some(left) if outcome.is_pending() => thread::park_timeout(left),
                    _ => return outcome,
                }
            }
        });
        crate::logging::deliver(py)?;
        if let Poll::Ready(outcome) = outcome {
            return Ok(outcome);
        }
    }
}
