//! How many requests a root may have in flight: fewer while it throttles, and more again after.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// One read and one write.
const LEAST_LIMIT: usize = 2;
/// A round has at least this many answers, so that a single one does not decide it.
const SHORTEST_ROUND: usize = 8;

/// The turns of one root.
pub(super) struct Turns {
    all: Pool,
    /// Reads leave a quarter of the turns free, so that writers advance however many reads wait.
    reads: Pool,
    /// Rivals of stalled reads may borrow half of that quarter, and so skip the queue of reads.
    rivals: Pool,
    limit: Mutex<Limit>,
}

/// A place among the requests in flight.
pub(super) struct Turn<'a> {
    _places: [Option<Place<'a>>; 2],
    /// How many cuts of the limit came before it.
    cuts: u64,
}

impl Turns {
    pub(super) fn new(most: usize) -> Self {
        Self {
            all: Pool::new(most),
            reads: Pool::new(read_share(most)),
            rivals: Pool::new(most / 8),
            limit: Mutex::new(Limit::new(most)),
        }
    }

    pub(super) async fn for_read(&self) -> Turn<'_> {
        self.take(self.reads.take().await).await
    }

    pub(super) async fn for_rival(&self) -> Turn<'_> {
        let place = tokio::select! {
            biased;
            place = self.rivals.take() => place,
            place = self.reads.take() => place,
        };
        self.take(place).await
    }

    pub(super) async fn for_other(&self) -> Turn<'_> {
        self.take(None).await
    }

    async fn take<'a>(&'a self, first: Option<Place<'a>>) -> Turn<'a> {
        let places = [first, self.all.take().await];
        Turn { _places: places, cuts: self.limit.lock().cuts }
    }

    pub(super) fn is_reduced(&self) -> bool {
        let limit = self.limit.lock();
        limit.now < limit.most
    }

    /// Adapts the limit to how the store answered in this turn.
    pub(super) fn answered(&self, turn: &Turn<'_>, is_throttled: bool) {
        let mut limit = self.limit.lock();
        // A request from before the last cut says nothing about the new limit.
        if turn.cuts == limit.cuts {
            let before = limit.now;
            limit.count(is_throttled);
            self.all.resize(before, limit.now);
            self.reads.resize(read_share(before), read_share(limit.now));
        }
    }
}

fn read_share(limit: usize) -> usize {
    (limit - limit.div_ceil(4)).max(1)
}

/// Changes once a round, which is as many answers as the limit allows at once.
struct Limit {
    now: usize,
    most: usize,
    cuts: u64,
    answers: usize,
    throttled: usize,
}

impl Limit {
    fn new(most: usize) -> Self {
        Self { now: most, most, cuts: 0, answers: 0, throttled: 0 }
    }

    fn count(&mut self, is_throttled: bool) {
        self.answers += 1;
        self.throttled += usize::from(is_throttled);
        if self.answers < self.now.max(SHORTEST_ROUND) {
            return;
        }
        // A busy store refuses the odd request however few this client sends, so the cut is in
        // proportion to the refusals: at most a half, and nothing for up to one in eight.
        if self.throttled * 8 > self.answers {
            let cut = (self.now * self.throttled).div_ceil(2 * self.answers);
            self.now = (self.now - cut).max(LEAST_LIMIT.min(self.most));
            self.cuts += 1;
        } else if self.throttled * 16 <= self.answers {
            self.now = (self.now + self.now.div_ceil(8)).min(self.most);
        }
        (self.answers, self.throttled) = (0, 0);
    }
}

/// A fair semaphore that can shrink while its permits are out.
struct Pool {
    permits: Semaphore,
    /// How many of the permits that are out will not be given back.
    surplus: Mutex<usize>,
}

struct Place<'a> {
    pool: &'a Pool,
    /// Taken only by `drop`.
    permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    fn new(size: usize) -> Self {
        Self { permits: Semaphore::new(size), surplus: Mutex::new(0) }
    }

    /// Always `Some`, since the semaphore is never closed.
    async fn take(&self) -> Option<Place<'_>> {
        Some(Place { pool: self, permit: Some(self.permits.acquire().await.ok()?) })
    }

    fn resize(&self, from: usize, to: usize) {
        if to < from {
            *self.surplus.lock() += from - to - self.permits.forget_permits(from - to);
        } else if to > from {
            let mut surplus = self.surplus.lock();
            let kept = (to - from).min(*surplus);
            *surplus -= kept;
            self.permits.add_permits(to - from - kept);
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut surplus = self.pool.surplus.lock();
        if let Some(permit) = self.permit.take_if(|_| *surplus > 0) {
            *surplus -= 1;
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take_all(turns: &Turns) -> Vec<Turn<'_>> {
        std::iter::from_fn(|| turns.for_other().now_or_never()).collect()
    }

    /// Fills every turn, has the store accept the first `capacity`, and returns how many there were.
    fn round(turns: &Turns, capacity: usize) -> usize {
        let taken = take_all(turns);
        taken.iter().enumerate().for_each(|(place, turn)| turns.answered(turn, place >= capacity));
        taken.len()
    }

    #[test]
    fn the_limit_settles_near_what_the_store_takes_and_then_comes_back() {
        let turns = Turns::new(64);
        let limits: Vec<_> = (0..100).map(|_| round(&turns, 10)).collect();
        assert!(limits[8..].iter().all(|limit| (9..=13).contains(limit)), "{limits:?}");
        let limits: Vec<_> = (0..20).map(|_| round(&turns, usize::MAX)).collect();
        assert_eq!((limits[19], turns.is_reduced()), (64, false));
    }

    #[test]
    fn a_store_that_takes_nothing_still_gets_a_read_and_a_write() {
        let turns = Turns::new(64);
        (0..50).for_each(|_| _ = round(&turns, 0));
        let read = turns.for_read().now_or_never();
        assert!(read.is_some() && turns.for_read().now_or_never().is_none());
        assert_eq!(take_all(&turns).len(), 1);
    }

    #[test]
    fn scattered_refusals_cost_little() {
        let (mut limit, mut random) = (Limit::new(64), fastrand::Rng::with_seed(1));
        let mut total = 0;
        for _ in 0..100_000 {
            limit.count(random.u8(..20) == 0);
            total += limit.now;
        }
        assert!(total > 60 * 100_000, "{total}");
    }

    #[test]
    fn rivals_pass_the_queue_of_reads_and_leave_turns_for_writes() {
        let turns = Turns::new(64);
        let reads: Vec<_> = std::iter::from_fn(|| turns.for_read().now_or_never()).collect();
        let rivals: Vec<_> = std::iter::from_fn(|| turns.for_rival().now_or_never()).collect();
        assert_eq!((reads.len(), rivals.len(), take_all(&turns).len()), (48, 8, 8));
    }
}
