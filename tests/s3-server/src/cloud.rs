//! The manners of a cloud's store: its latencies, the speed of a connection, and S3's limits.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const READ_MEDIAN: Duration = Duration::from_millis(30);
const WRITE_MEDIAN: Duration = Duration::from_millis(60);
/// Latencies are log-normal. With this, one request in a hundred takes 3.2 times the median.
const SIGMA: f64 = 0.5;
const BYTES_PER_SECOND: f64 = 80e6;
const READS_PER_SECOND: f64 = 5500.0;
const WRITES_PER_SECOND: f64 = 3500.0;

pub struct Cloud {
    random: Mutex<fastrand::Rng>,
    /// By prefix and whether it is for reads: the requests still allowed, as of some time.
    allowances: Mutex<HashMap<(String, bool), (f64, Instant)>>,
}

fn is_read(operation: &str) -> bool {
    matches!(operation, "get" | "head" | "list")
}

pub fn transfer_time(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND)
}

impl Cloud {
    pub fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(1).into(), allowances: Mutex::default() }
    }

    /// Whether the key's prefix, which is its first two segments, takes another request now.
    pub fn admits(&self, operation: &str, key: &str) -> bool {
        let prefix = key.split_inclusive('/').take(2).collect();
        let rate = if is_read(operation) { READS_PER_SECOND } else { WRITES_PER_SECOND };
        let (mut allowances, now) = (self.allowances.lock(), Instant::now());
        let (left, since) = allowances.entry((prefix, is_read(operation))).or_insert((rate, now));
        *left = rate.min(*left + rate * (now - *since).as_secs_f64());
        *since = now;
        let is_admitted = *left >= 1.0;
        *left -= f64::from(is_admitted);
        is_admitted
    }

    /// How long a request with a body of so many bytes takes, until its reply starts.
    pub fn time(&self, operation: &str, bytes: usize) -> Duration {
        let mut random = self.random.lock();
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
        let median = if is_read(operation) { READ_MEDIAN } else { WRITE_MEDIAN };
        median.mul_f64((SIGMA * normal).exp()) + transfer_time(bytes)
    }
}
