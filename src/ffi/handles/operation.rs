//! A call that waits for the store, running in the background behind a handle.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::signal::Signal;
use super::table::{self, Object};
use super::{ClientHandle, Deadline, Handle, Reply};
use crate::{Error, Result};

/// Run when the result is first collected, so that a result nobody collects opens no handle.
type Finish = Box<dyn FnOnce() -> Reply + Send>;

pub(crate) struct Operation {
    state: Mutex<State>,
    signal: Signal,
    /// Keeps the runtime alive.
    _client: ClientHandle,
}

enum State {
    Running(AbortOnDropHandle<Result<Finish>>),
    Ended(Finish),
    Collected(Result<Arc<Reply>>),
}

impl State {
    fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if let Self::Running(task) = self {
            *self = match ready!(Pin::new(task).poll(cx)).map_err(Error::from).flatten() {
                Ok(finish) => Self::Ended(finish),
                Err(error) => Self::Collected(Err(error)),
            };
        }
        Poll::Ready(Ok(()))
    }

    fn collect(&mut self) -> Result<Arc<Reply>> {
        let result = match mem::replace(self, Self::Collected(Err(cancelled()))) {
            Self::Running(_) => Err(cancelled()),
            Self::Ended(finish) => Ok(Arc::new(finish())),
            Self::Collected(result) => result,
        };
        *self = Self::Collected(result.clone());
        result
    }
}

impl Operation {
    pub(super) fn start<T: Send + 'static>(
        client: &ClientHandle,
        work: impl Future<Output = Result<T>> + Send + 'static,
        reply: impl FnOnce(T) -> Reply + Send + 'static,
    ) -> Handle {
        let task = client.client.resources.runtime.handle.spawn(async move {
            let value = work.await?;
            Ok(Box::new(move || reply(value)) as Finish)
        });
        let operation = Self {
            state: Mutex::new(State::Running(AbortOnDropHandle::new(task))),
            signal: client.new_signal(),
            _client: client.clone(),
        };
        // Registers the waker without collecting, so that a watch right away waits for the end.
        drop(operation.signal.wait(&operation.state, Deadline::Now, State::poll_end));
        table::insert(operation)
    }

    /// Gives the same answer each time, once there is one.
    pub(crate) fn wait(&self, deadline: Deadline) -> Result<Option<Arc<Reply>>> {
        self.signal.wait(&self.state, deadline, |state, cx| {
            ready!(state.poll_end(cx))?;
            Poll::Ready(state.collect())
        })
    }
}

impl Object for Operation {
    fn name() -> &'static str {
        "an operation"
    }

    fn cancel(&self) {
        let mut state = self.state.lock();
        if matches!(&*state, State::Running(task) if !task.is_finished()) {
            *state = State::Collected(Err(cancelled()));
        }
        self.signal.wake();
    }

    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }
}

fn cancelled() -> Error {
    Error::cancelled("the operation was cancelled")
}
