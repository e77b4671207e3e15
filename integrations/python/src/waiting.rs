//! Runs a future on the calling thread without the GIL, and looks for Ctrl-C meanwhile.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::ffi;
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

/// Waits inside a call from another library's native code, which may be on any thread, and may or
/// may not hold the GIL. The error says what a signal's handler raised.
pub fn in_callback<T: Send>(work: impl Future<Output = T> + Send) -> Result<T, String> {
    // SAFETY: any thread may ask this, without the GIL.
    if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
        // A thread that is not Python's gets no signals, and would hang on the GIL at exit.
        return Ok(futures::executor::block_on(work));
    }
    let _gil = Gil::ensure();
    Python::attach(|py| {
        unless_signalled(py, work).map_err(|raised| {
            // First, since making the text would take the interrupt that is set below.
            let text = raised.to_string();
            if raised.is_instance_of::<PyKeyboardInterrupt>(py) {
                // SAFETY: any thread may call this. Python raises the interrupt again once it runs.
                unsafe { ffi::PyErr_SetInterrupt() };
            }
            text
        })
    })
}

/// PyO3 goes by a count of its own, which is wrong if it called a library that released the GIL.
struct Gil(ffi::PyGILState_STATE);

impl Gil {
    fn ensure() -> Self {
        // SAFETY: this thread is one of Python's, so the interpreter is running.
        Self(unsafe { ffi::PyGILState_Ensure() })
    }
}

impl Drop for Gil {
    fn drop(&mut self) {
        // SAFETY: it undoes `ensure`, on the same thread.
        unsafe { ffi::PyGILState_Release(self.0) };
    }
}
