//! Sending a request: its turn at the store, trying again, and racing it if it stalls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::failure::{Cause, Failure};
use super::race::{Pulse, Racing};
use super::turns::{Turn, Turns};
use crate::base::counters::Counters;
use crate::base::logging::{info, warning};
use crate::settings::Settings;
use crate::store::health::Health;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// A rival can stall too, and a task with many reads would meet that often.
const MOST_RIVALS: usize = 2;
/// How long clean-up waits for a root that is down, if the client has others to get on with.
const CLEAN_UP_WAIT: Duration = Duration::from_secs(10);

/// Pauses that double up to a cap, with jitter.
pub(super) struct Pauses(Duration);

impl Pauses {
    pub(super) fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    pub(super) fn draw(&mut self) -> Duration {
        let jittered = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = (self.0 * 2).min(LONGEST_PAUSE);
        jittered
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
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
    turns: Turns,
    /// `None` if it is turned off.
    pub racing: Option<Racing>,
    pub health: Arc<Health>,
    is_one_of_several: bool,
    retry_timeout: Duration,
    get_nanodollars: u64,
    put_nanodollars: u64,
    pub counters: Arc<Counters>,
}

impl Requests {
    pub(super) fn new(settings: &Settings, counters: Arc<Counters>, health: Arc<Health>) -> Self {
        // Prices are for 1,000 requests.
        let nanodollars = |price: f64| (price * 1e6).round() as u64;
        Self {
            turns: Turns::new(settings.request_concurrency),
            racing: settings.request_racing.then(Racing::new),
            health,
            is_one_of_several: settings.roots.len() + settings.draining_roots.len() > 1,
            retry_timeout: settings.retry_timeout,
            get_nanodollars: nanodollars(settings.merge.get_price),
            put_nanodollars: nanodollars(settings.merge.put_price),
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
            pauses: Pauses::new(),
        }
    }

    /// As the large clouds do, this prices a listing as a write, and a delete at nothing.
    pub(super) fn count(&self, verb: Verb) {
        let (requests, price) = match verb {
            Verb::Get => (&self.counters.gets, self.get_nanodollars),
            Verb::Put => (&self.counters.puts, self.put_nanodollars),
            Verb::List => (&self.counters.lists, self.put_nanodollars),
            Verb::Delete => (&self.counters.deletes, 0),
        };
        requests.add(1);
        self.counters.nanodollars.add(price);
    }

    /// Counts and runs one attempt, and learns from how it ends.
    async fn send<T>(
        &self,
        verb: Verb,
        turn: Turn<'_>,
        attempt: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.count(verb);
        let sent = Instant::now();
        let outcome = attempt.await;
        match &outcome {
            Err(failure) if failure.cause == Cause::Throttled => {
                self.counters.throttled.add(1);
                self.health.request_failed(sent, failure);
                self.turns.answered(&turn, true);
                // Refusals come back fast, so the next in the queue would only add to the rate.
                tokio::time::sleep(Pauses::new().draw()).await;
            }
            Err(failure) if failure.is_passing() => self.health.request_failed(sent, failure),
            _ => {
                self.health.request_answered();
                self.turns.answered(&turn, false);
            }
        }
        outcome
    }

    /// Ready once the read has stalled, and a rival has been paid for and has its turn.
    async fn rival_turn(&self, racing: &Racing, pulse: &Pulse, stall: Duration) -> Turn<'_> {
        loop {
            pulse.until_silent_for(stall).await;
            // A store that throttles needs fewer requests, not more.
            if !self.turns.is_reduced() {
                let turn = self.turns.for_rival().await;
                if pulse.is_silent_for(stall) && racing.pay_for_rival() {
                    return turn;
                }
            }
            tokio::time::sleep(stall).await;
        }
    }
}

/// The attempts at one request. Each is built afresh, so it is signed when it is sent.
pub(super) struct Attempts<'a> {
    requests: &'a Requests,
    verb: Verb,
    patience: Patience,
    sent: u32,
    failing_since: Option<Instant>,
    pauses: Pauses,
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
        match self.verb {
            Verb::Get => self.requests.turns.for_read().await,
            _ => self.requests.turns.for_other().await,
        }
    }

    /// Counts and runs one attempt, and gives up its turn afterwards.
    pub(super) async fn send<T>(
        &mut self,
        turn: Turn<'a>,
        attempt: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.count_attempt();
        let Patience { attempt: limit, otherwise, .. } = &mut self.patience;
        let limited = async {
            let Some(limit) = *limit else { return attempt.await };
            tokio::time::timeout(limit, attempt).await.unwrap_or_else(|_| {
                *otherwise = Duration::ZERO;
                Err(Failure::new(Cause::Broken, format!("the store did not answer in {limit:?}")))
            })
        };
        self.requests.send(self.verb, turn, limited).await
    }

    /// Takes a turn and sends one attempt, and further ones beside it while `pulse` is silent.
    /// The losers are dropped in flight, so this is only for requests that change nothing.
    pub(super) async fn race<T, F>(
        &mut self,
        pulse: &Pulse,
        attempt: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let (requests, verb, turn) = (self.requests, self.verb, self.turn().await);
        self.count_attempt();
        let Some(racing) = &requests.racing else {
            return requests.send(verb, turn, attempt()).await;
        };
        let (mut stall, mut rivals) = (racing.start_read(), 0);
        let mut running = FuturesUnordered::from_iter([requests.send(verb, turn, attempt())]);
        pulse.beat();
        loop {
            tokio::select! {
                biased;
                Some(outcome) = running.next() => {
                    if running.is_empty() || !outcome.as_ref().is_err_and(Failure::is_passing) {
                        return outcome;
                    }
                }
                turn = requests.rival_turn(racing, pulse, stall), if rivals < MOST_RIVALS => {
                    requests.counters.raced.add(1);
                    running.push(requests.send(verb, turn, attempt()));
                    (stall, rivals) = (stall * 2, rivals + 1);
                    pulse.beat();
                }
            }
        }
    }

    fn count_attempt(&mut self) {
        self.requests.counters.retries.add(u64::from(self.sent > 0));
        self.sent += 1;
    }

    /// Starts the clock and the pauses again: a read that moves on is not failing.
    pub(super) fn made_progress(&mut self) {
        self.failing_since = None;
        self.pauses = Pauses::new();
    }

    /// Waits before the next attempt, or returns the failure if there should be none.
    pub(super) async fn back_off(&mut self, mut failure: Failure) -> Result<(), Failure> {
        if !failure.is_passing() {
            return Err(failure);
        }
        let spent = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        let allowed = match failure.cause {
            Cause::Throttled => self.patience.when_throttled,
            _ if self.cleans_a_dead_root() => self.patience.otherwise.min(CLEAN_UP_WAIT),
            _ => self.patience.otherwise,
        };
        if spent >= allowed {
            if self.sent > 1 {
                failure.message += &format!(" (tried {} times in {spent:.1?})", self.sent);
            }
            return Err(failure);
        }
        let (root, verb) = (&self.requests.health, self.verb);
        if failure.cause == Cause::Throttled {
            warning!("{root} is throttling, so fewer requests are sent at once: {failure}");
        } else {
            info!("a {verb:?} request to {root} failed, and is sent again: {failure}");
        }
        tokio::time::sleep(self.pauses.draw().min(allowed - spent)).await;
        Ok(())
    }

    fn cleans_a_dead_root(&self) -> bool {
        matches!(self.verb, Verb::List | Verb::Delete)
            && self.requests.is_one_of_several
            && self.requests.health.is_down()
    }
}
