//! Credentials that expire: fetched once for all requests, and renewed before they run out.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::failure::{Cause, Failure};
use super::retry::Pauses;
use crate::base::error::Error;

/// Renewal starts this long before the end, or half-way if that is later.
const RENEWAL_LEAD: Duration = Duration::from_secs(5 * 60);
/// Use stops this long before the end, or after nine tenths if that is later.
const USE_MARGIN: Duration = Duration::from_secs(30);
/// For what has expired on arrival. This machine's clock may be wrong, so the store decides.
const LIFE_IN_DOUBT: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How long one renewal retries before its waiters hear why. They then retry as for any request.
const RENEWAL_TIME: Duration = Duration::from_secs(3);
/// The least time between renewals, and how long a refusal is repeated without asking again.
const REST: Duration = Duration::from_millis(500);

/// A value, and how long it has left unless it never expires.
pub(super) type Issued<T> = (T, Option<Duration>);
type Outcome<T> = Result<Arc<T>, Failure>;
type Fetch<T> = dyn Fn() -> BoxFuture<'static, Result<Issued<T>, Failure>> + Send + Sync;

/// The current value from one source. It never turns to another source.
pub(super) struct Cache<T>(Arc<Inner<T>>);

struct Inner<T> {
    fetch: Box<Fetch<T>>,
    state: Mutex<State<T>>,
}

struct State<T> {
    current: Option<Held<T>>,
    renewal: Option<Shared<BoxFuture<'static, Outcome<T>>>>,
    /// How the last renewal failed, if trying again would not help.
    refusal: Option<Failure>,
    next_fetch: Instant,
    pauses: Pauses,
}

struct Held<T> {
    value: Arc<T>,
    renew_at: Instant,
    use_until: Instant,
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// `fetch` makes a single attempt. It is not called until the first `get`.
    pub(super) fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Issued<T>, Failure>> + Send + 'static,
    {
        let state = State {
            current: None,
            renewal: None,
            refusal: None,
            next_fetch: Instant::now(),
            pauses: Pauses::new(),
        };
        Self(Arc::new(Inner { fetch: Box::new(move || fetch().boxed()), state: Mutex::new(state) }))
    }

    /// Waits only if there is no value that is still good.
    pub(super) async fn get(&self) -> Outcome<T> {
        let renewal = {
            let (state, now) = (&mut *self.0.state.lock(), Instant::now());
            match &state.current {
                Some(held) if now < held.use_until => {
                    let value = held.value.clone();
                    if now >= held.renew_at {
                        drop(self.renewal(state));
                    }
                    return Ok(value);
                }
                _ => match &state.refusal {
                    Some(refusal) if now < state.next_fetch => return Err(refusal.clone()),
                    _ => self.renewal(state),
                },
            }
        };
        renewal.await
    }

    /// Stops using the current value if it is the one that the store has called expired.
    pub(super) fn expire_if(&self, was_refused: impl FnOnce(&T) -> bool) {
        if let Some(held) = &mut self.0.state.lock().current
            && was_refused(&held.value)
        {
            held.use_until = Instant::now();
        }
    }

    /// The running renewal, or a new one. It is a task, so that no waiter's cancel undoes it.
    fn renewal(&self, state: &mut State<T>) -> Shared<BoxFuture<'static, Outcome<T>>> {
        let start = || {
            let task = tokio::spawn(self.0.clone().renew());
            task.map(|joined| joined.map_err(Error::from)?).boxed().shared()
        };
        state.renewal.get_or_insert_with(start).clone()
    }
}

impl<T> Inner<T> {
    async fn renew(self: Arc<Self>) -> Outcome<T> {
        let end = Instant::now() + RENEWAL_TIME;
        loop {
            let due = self.state.lock().next_fetch;
            tokio::time::sleep_until(due).await;
            // `reqsign` panics at a life that overflows a date, which must not end all renewals.
            let fetched = AssertUnwindSafe((self.fetch)()).catch_unwind().await;
            let senseless =
                |_| Err(Failure::new(Cause::Broken, "cannot read the token service's reply"));
            let fetched = fetched.unwrap_or_else(senseless);
            if let Some(outcome) = self.state.lock().settle(fetched, end) {
                return outcome;
            }
        }
    }
}

impl<T> State<T> {
    /// `None` if the renewal should fetch again.
    fn settle(&mut self, fetched: Result<Issued<T>, Failure>, end: Instant) -> Option<Outcome<T>> {
        let now = Instant::now();
        self.refusal = None;
        let outcome = match fetched {
            Ok((value, life)) => {
                (self.next_fetch, self.pauses) = (now + REST, Pauses::new());
                Ok(self.current.insert(Held::new(value, life, now)).value.clone())
            }
            Err(failure) => {
                self.next_fetch = now + self.pauses.draw();
                // A source that has worked may refuse only because its token file is being rotated.
                if self.next_fetch < end && (failure.is_passing() || self.current.is_some()) {
                    return None;
                }
                if failure.is_passing() {
                    // Whatever the token service said, the store itself has not been asked.
                    Err(Failure::new(Cause::Unreachable, failure.message))
                } else {
                    self.next_fetch = self.next_fetch.max(now + REST);
                    Err(self.refusal.insert(failure).clone())
                }
            }
        };
        self.renewal = None;
        Some(outcome)
    }
}

impl<T> Held<T> {
    fn new(value: T, life: Option<Duration>, now: Instant) -> Self {
        let life = match life {
            Some(Duration::ZERO) => LIFE_IN_DOUBT,
            life => life.map_or(LONGEST_LIFE, |life| life.min(LONGEST_LIFE)),
        };
        Self {
            value: Arc::new(value),
            renew_at: now + life - RENEWAL_LEAD.min(life / 2),
            use_until: now + life - USE_MARGIN.min(life / 10),
        }
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<credentials>")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use futures::future::join_all;

    use super::*;
    use crate::base::error::ErrorKind;

    /// A source whose value is the number of the call, and the count of its calls.
    fn source(failure: fn(usize) -> Option<Cause>) -> (Cache<usize>, Arc<AtomicUsize>) {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let cache = Cache::new(move || {
            let call = counter.fetch_add(1, SeqCst) + 1;
            std::future::ready(match failure(call) {
                Some(cause) => Err(Failure::new(cause, "no")),
                None => Ok((call, Some(Duration::from_secs(3600)))),
            })
        });
        (cache, calls)
    }

    #[tokio::test]
    async fn the_old_value_serves_while_its_renewal_fails() {
        let denied = |call| (call == 2).then_some(Cause::Final(ErrorKind::AccessDenied));
        let (cache, calls) = source(denied);
        assert_eq!(*cache.get().await.unwrap(), 1);
        cache.0.state.lock().current.as_mut().unwrap().renew_at = Instant::now();
        while *cache.get().await.unwrap() == 1 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!((*cache.get().await.unwrap(), calls.load(SeqCst)), (3, 3));
    }

    #[tokio::test]
    async fn many_reports_of_one_expiry_cause_one_fetch() {
        let (cache, calls) = source(|_| None);
        cache.get().await.unwrap();
        for _ in 0..2 {
            let report = async |_| {
                cache.expire_if(|value| *value == 1);
                *cache.get().await.unwrap()
            };
            assert_eq!(join_all((0..64).map(report)).await, [2; 64]);
        }
        assert_eq!(calls.load(SeqCst), 2);
    }

    #[tokio::test]
    async fn a_first_refusal_is_final_and_shared() {
        let (cache, calls) = source(|_| Some(Cause::Final(ErrorKind::AccessDenied)));
        let outcomes = join_all((0..64).map(|_| cache.get())).await;
        assert!(outcomes.into_iter().all(|outcome| !outcome.unwrap_err().is_passing()));
        assert_eq!(calls.load(SeqCst), 1);
    }
}
