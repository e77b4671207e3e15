//! Whether a root is down, as far as this client has seen.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A root is down once its requests have done nothing but fail for this long.
const DOWN_AFTER: Duration = Duration::from_secs(2);
/// From the end of a failed probe to the next.
const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// How long a finished write vouches for its root.
const TRUST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Health(Mutex<State>);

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
    pub(super) fn is_down(&self) -> bool {
        self.0.lock().down_at.is_some()
    }

    pub(super) fn took_a_write_lately(&self) -> bool {
        self.0.lock().last_write.is_some_and(|time| time.elapsed() < TRUST)
    }

    /// This alone does not bring a root back: one that is full still answers reads.
    pub(super) fn request_answered(&self) {
        let mut state = self.0.lock();
        (state.failing_since, state.last_answer) = (None, Some(Instant::now()));
    }

    pub(super) fn request_failed(&self, sent: Instant) {
        let mut state = self.0.lock();
        match state.failing_since {
            None => state.failing_since = state.last_answer.max(Some(sent)),
            Some(since) if since.elapsed() >= DOWN_AFTER => {
                state.down_at.get_or_insert_with(Instant::now);
            }
            Some(_) => {}
        }
    }

    pub(super) fn write_finished(&self) {
        let mut state = self.0.lock();
        (state.down_at, state.last_write) = (None, Some(Instant::now()));
    }

    pub(super) fn write_failed(&self) {
        self.0.lock().down_at = Some(Instant::now());
    }

    /// Whether the caller should probe the root now, and then call `end_probe`.
    pub(super) fn start_probe(&self) -> bool {
        let mut state = self.0.lock();
        let is_due =
            !state.is_probed && state.down_at.is_some_and(|time| time.elapsed() >= PROBE_PAUSE);
        state.is_probed |= is_due;
        is_due
    }

    pub(super) fn end_probe(&self) {
        self.0.lock().is_probed = false;
    }
}
