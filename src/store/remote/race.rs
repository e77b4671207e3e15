//! When a read counts as stalled, and whether a second request for it can be afforded.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Each read earns a share of a rival, and nothing is lent, so rivals never add more than 4%.
const READS_FOR_A_RIVAL: u32 = 25;
/// Stalls come in bursts, but a long calm must not save up for a flood.
const MOST_SAVED: u32 = 64 * READS_FOR_A_RIVAL;
/// Below this, a pause is as likely to be this machine's own.
const SHORTEST_STALL: Duration = Duration::from_millis(100);
/// Until the root's usual latency is known.
const FIRST_STALL: Duration = Duration::from_secs(1);
const SAMPLES: usize = 64;

/// What one root's reads have shown and earned.
pub(super) struct Racing(Mutex<State>);

struct State {
    credit: u32,
    stall: Duration,
    latencies: Vec<Duration>,
}

impl Racing {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { credit: 0, stall: FIRST_STALL, latencies: Vec::new() }))
    }

    /// Counts a read, and returns how long it may be silent before it is raced.
    pub(super) fn start_read(&self) -> Duration {
        let mut state = self.0.lock();
        state.credit = (state.credit + 1).min(MOST_SAVED);
        state.stall
    }

    /// Takes the time from a request to the start of its reply.
    pub(super) fn note_latency(&self, latency: Duration) {
        let mut state = self.0.lock();
        state.latencies.push(latency);
        if state.latencies.len() == SAMPLES {
            let (_, &mut slow, _) = state.latencies.select_nth_unstable(SAMPLES * 9 / 10);
            state.stall = (slow * 3).max(SHORTEST_STALL);
            state.latencies.clear();
        }
    }

    pub(super) fn pay_for_rival(&self) -> bool {
        let mut state = self.0.lock();
        state.credit.checked_sub(READS_FOR_A_RIVAL).map(|left| state.credit = left).is_some()
    }
}

/// When any of the requests for one read last moved.
pub(super) struct Pulse(Mutex<Instant>);

impl Pulse {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub(super) fn beat(&self) {
        *self.0.lock() = Instant::now();
    }

    pub(super) fn is_silent_for(&self, time: Duration) -> bool {
        self.0.lock().elapsed() >= time
    }

    pub(super) async fn until_silent_for(&self, time: Duration) {
        while !self.is_silent_for(time) {
            let last = *self.0.lock();
            tokio::time::sleep_until(last + time).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rivals_are_earned_first_and_few_are_saved() {
        let racing = Racing::new();
        let rivals_after = |reads| {
            (0..reads).for_each(|_| _ = racing.start_read());
            std::iter::from_fn(|| racing.pay_for_rival().then_some(())).count()
        };
        assert_eq!([24, 1, 100, 100_000].map(rivals_after), [0, 1, 4, 64]);
    }

    #[test]
    fn a_stall_is_measured_against_the_usual_latency() {
        let racing = Racing::new();
        let stall_at = |usual| {
            let latency = |read: usize| if read.is_multiple_of(20) { 2000 } else { usual };
            (0..SAMPLES).for_each(|read| racing.note_latency(Duration::from_millis(latency(read))));
            racing.start_read().as_millis()
        };
        assert_eq!([1, 500, 50].map(stall_at), [100, 1500, 150]);
    }
}
