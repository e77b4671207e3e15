//! The settings that save requests: merging, its cost model, and shared reads.

use std::time::Duration;

use super::given::Given;
use super::{DAY, MIB, values};
use crate::base::error::Result;

/// Which merges the tracker proposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeMode {
    Off,
    /// Those that the cost model says save both time and money.
    Auto,
    Always,
}

#[derive(Clone, Debug)]
pub struct MergeSettings {
    pub mode: MergeMode,
    /// The most bytes that a proposed merge moves, if its partitions are even.
    pub size: usize,
    pub timeout: Duration,
    /// The price of 1,000 reads, and of 1,000 writes.
    pub get_price: f64,
    pub put_price: f64,
    /// By default it depends on the kind of root.
    pub latency: Option<Duration>,
    /// Bytes a second, for one task.
    pub bandwidth: usize,
    pub shares_reads: bool,
}

impl MergeSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        let mode = given.get("merge", mode)?.unwrap_or(MergeMode::Auto);
        let timeouts = Duration::from_millis(10)..=DAY;
        Ok(Self {
            mode,
            size: given
                .get("merge.size", |text| values::size(text, MIB..=MIB << 16))?
                .unwrap_or(512 << 20),
            timeout: given
                .get("merge.timeout", |text| values::duration(text, timeouts.clone()))?
                .unwrap_or(Duration::from_secs(60)),
            get_price: given.get("cost.get", price)?.unwrap_or(0.0004),
            put_price: given.get("cost.put", price)?.unwrap_or(0.005),
            latency: given
                .get("cost.latency", |text| values::duration(text, Duration::ZERO..=DAY))?,
            bandwidth: given.get("cost.bandwidth", bandwidth)?.unwrap_or(100 << 20),
            shares_reads: given
                .get("read.share", values::switch)?
                .unwrap_or(mode != MergeMode::Off),
        })
    }
}

fn mode(text: &str) -> Result<MergeMode, String> {
    match (text.to_ascii_lowercase().as_str(), values::switch(text)) {
        ("always", _) => Ok(MergeMode::Always),
        ("auto", _) | (_, Ok(true)) => Ok(MergeMode::Auto),
        ("never", _) | (_, Ok(false)) => Ok(MergeMode::Off),
        _ => Err(format!("{} is not one of auto, off and always", values::quoted(text))),
    }
}

fn price(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').trim_start().parse().ok();
    amount.filter(|amount| (0.0..=1e6).contains(amount)).ok_or_else(|| {
        format!("{} is not the price of 1,000 requests, such as 0.0004", values::quoted(text))
    })
}

fn bandwidth(text: &str) -> Result<usize, String> {
    let size = text.strip_suffix("/s").unwrap_or(text).trim_end();
    // Sizes ignore case, but in a rate a small b means bits.
    if size.len() < text.len() && size.ends_with('b') {
        return Err(format!("{} may mean bits: give bytes, as in 100MB/s", values::quoted(text)));
    }
    values::size(size, 1 << 10..=MIB << 20)
}
