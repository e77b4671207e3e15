//! Whether a root is down, as far as this client has seen.

use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::base::logging::{info, warning};

/// A root is down once its requests have done nothing but fail for this long.
const DOWN_AFTER: Duration = Duration::from_secs(2);
/// From the end of a failed probe to the next.
const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// How long a finished write vouches for its root.
const TRUST: Duration = Duration::from_secs(10);

/// It is displayed as its root's URL.
pub(super) struct Health {
    root: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the root last failed a write or a probe, or went down, unless it is up.
    down_at: Option<Instant>,
    is_probed: bool,
    failing_since: Option<Instant>,
    last_answer: Option<Instant>,
    last_write: Option<Instant>,
}

impl Health {
    pub(super) fn new(root: String) -> Self {
        Self { root, state: Mutex::default() }
    }

    pub(super) fn is_down(&self) -> bool {
        self.state.lock().down_at.is_some()
    }

    pub(super) fn took_a_write_lately(&self) -> bool {
        self.state.lock().last_write.is_some_and(|time| time.elapsed() < TRUST)
    }

    /// This alone does not bring a root back: one that is full still answers reads.
    pub(super) fn request_answered(&self) {
        let mut state = self.state.lock();
        (state.failing_since, state.last_answer) = (None, Some(Instant::now()));
    }

    pub(super) fn request_failed(&self, sent: Instant, why: &dyn fmt::Display) {
        let mut state = self.state.lock();
        match state.failing_since {
            None => state.failing_since = state.last_answer.max(Some(sent)),
            Some(since) if since.elapsed() >= DOWN_AFTER && state.down_at.is_none() => {
                drop(state);
                self.write_failed(why);
            }
            Some(_) => {}
        }
    }

    pub(super) fn write_finished(&self) {
        let mut state = self.state.lock();
        state.last_write = Some(Instant::now());
        if state.down_at.take().is_some() {
            drop(state);
            info!("the root {self} is up again");
        }
    }

    pub(super) fn write_failed(&self, why: &dyn fmt::Display) {
        let was_up = self.state.lock().down_at.replace(Instant::now()).is_none();
        if was_up {
            warning!("the root {self} is down: {why}");
        }
    }

    /// Whether the caller should probe the root now, and then call `end_probe`.
    pub(super) fn start_probe(&self) -> bool {
        let mut state = self.state.lock();
        let is_due =
            !state.is_probed && state.down_at.is_some_and(|time| time.elapsed() >= PROBE_PAUSE);
        state.is_probed |= is_due;
        is_due
    }

    pub(super) fn end_probe(&self) {
        self.state.lock().is_probed = false;
    }
}

impl fmt::Display for Health {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.root)
    }
}
