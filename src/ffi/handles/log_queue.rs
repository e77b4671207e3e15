//! Holds the process's log lines until a thread of the host takes them.

use std::collections::VecDeque;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::monitor::Monitor;
use super::{Deadline, Reply};
use crate::base::fork::PerProcess;
use crate::base::logging::TARGET;

/// With lines of at most 2 KiB, a host that takes none loses about half a MiB.
const MAX_LINES: usize = 256;

static QUEUE: LogQueue = LogQueue::new();

/// Starts to keep lines, unless this is a Rust program with a logger of its own.
pub(super) fn keep_log_lines() {
    if log::set_logger(&QUEUE).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// The oldest line: its text, and its level as the `log` crate numbers them.
pub(crate) fn next_log_line(deadline: Deadline) -> Option<Reply> {
    let (level, text) = QUEUE.pop(deadline)?;
    Some(Reply { numbers: vec![level as u64], ..Reply::item(text) })
}

struct LogQueue {
    state: PerProcess<Monitor<State>>,
}

struct State {
    lines: VecDeque<(Level, String)>,
    dropped: u64,
}

impl LogQueue {
    const fn new() -> Self {
        Self {
            state: PerProcess::new(|| Monitor::new(State { lines: VecDeque::new(), dropped: 0 })),
        }
    }

    fn push(&self, level: Level, text: String) {
        let mut state = self.state.lock();
        if state.lines.len() == MAX_LINES {
            state.lines.pop_front();
            state.dropped += 1;
        }
        state.lines.push_back((level, text));
        self.state.wake_all();
    }

    fn pop(&self, deadline: Deadline) -> Option<(Level, String)> {
        let mut state = self.state.lock();
        while state.lines.is_empty() && !deadline.has_passed() {
            state = self.state.sleep(state, deadline);
        }
        match std::mem::take(&mut state.dropped) {
            0 => state.lines.pop_front(),
            lost => Some((Level::Warn, format!("{lost} log lines were not taken in time"))),
        }
    }
}

impl Log for LogQueue {
    /// Other crates make no promise about secrets.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == TARGET
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            self.push(record.level(), record.args().to_string());
        }
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_keeps_the_newest_lines_and_counts_the_rest() {
        let queue = LogQueue::new();
        (0..1000).for_each(|line| queue.push(Level::Info, line.to_string()));
        let taken: Vec<_> = std::iter::from_fn(|| queue.pop(Deadline::Now)).collect();
        assert_eq!(taken.len(), 1 + MAX_LINES);
        assert_eq!(taken[0], (Level::Warn, "744 log lines were not taken in time".into()));
        assert_eq!((&*taken[1].1, &*taken[MAX_LINES].1), ("744", "999"));
    }

    #[test]
    fn other_crates_are_not_heard() {
        let queue = LogQueue::new();
        for target in ["hdfs_native", TARGET] {
            queue.log(&Record::builder().target(target).args(format_args!("{target}")).build());
        }
        assert_eq!(queue.pop(Deadline::Now), Some((Level::Info, TARGET.into())));
        assert_eq!(queue.pop(Deadline::Now), None);
    }
}
