//! Waits for what happens in the background. The limit only ends a test that would hang.

use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(300);

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        std::thread::sleep(next_pause(start));
    }
}

/// The same, for a test that runs on Tokio.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < LIMIT, "gave up waiting until {what}");
        tokio::time::sleep(next_pause(start)).await;
    }
}

/// It grows, since some conditions cost a request.
#[track_caller]
fn next_pause(start: Instant) -> Duration {
    assert!(start.elapsed() < LIMIT, "still waiting");
    (start.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(20))
}
