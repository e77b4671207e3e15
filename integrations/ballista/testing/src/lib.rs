//! Clusters of real Ballista processes on loopback, and the queries to run on them.

pub mod cluster;
pub mod http;
pub mod inputs;
pub mod rows;
pub mod stores;
pub mod tpch;

use std::time::{Duration, Instant};

/// The limit only ends a test that would hang.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
