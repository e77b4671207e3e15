//! Turns at the store, and trying again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::{Cause, Failure};
use crate::counters::Counters;
use crate::settings::Settings;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Get,
    Put,
    List,
    Delete,
}

/// How long a request is tried again, counted from its first failure.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    when_throttled: Duration,
    otherwise: Duration,
    /// A limit on each attempt, however healthy it is.
    attempt: Option<Duration>,
}

/// The requests of one root. Each root has its own, so that a throttled one slows no other.
pub(super) struct Requests {
    turns: Semaphore,
    /// Reads leave a quarter of the turns free, so that writers advance however many reads wait.
    read_turns: Semaphore,
    retry_timeout: Duration,
    pub counters: Arc<Counters>,
}

impl Requests {
    pub(super) fn new(settings: &Settings, counters: Arc<Counters>) -> Self {
        let limit = settings.request_concurrency;
        Self {
            turns: Semaphore::new(limit),
            read_turns: Semaphore::new((limit - limit.div_ceil(4)).max(1)),
            retry_timeout: settings.retry_timeout,
            counters,
        }
    }

    /// All of `retry.timeout`.
    pub(super) fn patient(&self, verb: Verb) -> Attempts<'_> {
        let time = self.retry_timeout;
        self.attempts(verb, Patience { when_throttled: time, otherwise: time, attempt: None })
    }

    /// For probes. A store that throttles is at least there, so it gets longer.
    pub(super) fn brief(&self, verb: Verb) -> Attempts<'_> {
        let patience = Patience {
            when_throttled: self.retry_timeout.min(Duration::from_secs(30)),
            otherwise: self.retry_timeout.min(Duration::from_secs(3)),
            attempt: Some(Duration::from_secs(10)),
        };
        self.attempts(verb, patience)
    }

    fn attempts(&self, verb: Verb, patience: Patience) -> Attempts<'_> {
        Attempts {
            requests: self,
            verb,
            patience,
            sent: 0,
            failing_since: None,
            pause: FIRST_PAUSE,
        }
    }
}

/// A place among the requests in flight.
pub(super) struct Turn<'a> {
    _permits: [Option<SemaphorePermit<'a>>; 2],
}

/// The attempts at one request. Each is built afresh, so it is signed when it is sent.
pub(super) struct Attempts<'a> {
    requests: &'a Requests,
    verb: Verb,
    patience: Patience,
    sent: u32,
    failing_since: Option<Instant>,
    pause: Duration,
}

impl<'a> Attempts<'a> {
    /// Sends attempts until one succeeds, one fails for good, or the time is up.
    pub(super) async fn run<T, F>(mut self, mut attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            let turn = self.turn().await;
            match self.send(turn, attempt()).await {
                Ok(value) => return Ok(value),
                Err(failure) => self.back_off(failure).await?,
            }
        }
    }

    pub(super) async fn turn(&self) -> Turn<'a> {
        let requests = self.requests;
        let read_turn = match self.verb {
            Verb::Get => requests.read_turns.acquire().await.ok(),
            _ => None,
        };
        Turn { _permits: [read_turn, requests.turns.acquire().await.ok()] }
    }

    /// Counts and runs one attempt, and gives up its turn afterwards.
    pub(super) async fn send<T>(
        &mut self,
        _turn: Turn<'a>,
        attempt: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let counters = &self.requests.counters;
        match self.verb {
            Verb::Get => counters.gets.add(1),
            Verb::Put => counters.puts.add(1),
            Verb::List => counters.lists.add(1),
            Verb::Delete => counters.deletes.add(1),
        }
        counters.retries.add(u64::from(self.sent > 0));
        self.sent += 1;
        let Some(limit) = self.patience.attempt else { return attempt.await };
        tokio::time::timeout(limit, attempt).await.unwrap_or_else(|_| {
            self.patience.otherwise = Duration::ZERO;
            Err(Failure::new(Cause::Broken, format!("the store did not answer in {limit:?}")))
        })
    }

    /// Starts the clock and the pauses again: a read that moves on is not failing.
    pub(super) fn made_progress(&mut self) {
        self.failing_since = None;
        self.pause = FIRST_PAUSE;
    }

    /// Waits before the next attempt, or returns the failure if there should be none.
    pub(super) async fn back_off(&mut self, mut failure: Failure) -> Result<(), Failure> {
        if !failure.is_passing() {
            return Err(failure);
        }
        let spent = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        let allowed = match failure.cause {
            Cause::Throttled => self.patience.when_throttled,
            _ => self.patience.otherwise,
        };
        if spent >= allowed {
            if self.sent > 1 {
                failure.message += &format!(" (tried {} times in {spent:.1?})", self.sent);
            }
            return Err(failure);
        }
        let jittered = self.pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        tokio::time::sleep(jittered.min(allowed - spent)).await;
        Ok(())
    }
}
