//! Carries log lines to Python's `logging`. They wait in a queue for a Python thread, since the
//! library's own threads must never need the GIL.

use std::sync::Mutex;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

const NAME: &str = "dovetail";
/// Later ones are dropped.
const MOST_WAITING: usize = 1000;

type Line = (Level, String);

struct Queue {
    sender: SyncSender<Line>,
    receiver: Mutex<Receiver<Line>>,
}

static QUEUE: OnceLock<Queue> = OnceLock::new();

pub fn install() {
    let (sender, receiver) = sync_channel(MOST_WAITING);
    if log::set_logger(QUEUE.get_or_init(|| Queue { sender, receiver: receiver.into() })).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

pub fn deliver(py: Python<'_>) -> PyResult<()> {
    let next = || QUEUE.get()?.receiver.try_lock().ok()?.try_recv().ok();
    while let Some((level, line)) = next() {
        let logger = py.import("logging")?.call_method1("getLogger", (NAME,))?;
        logger.call_method1(if level == Level::Info { "info" } else { "warning" }, ("%s", line))?;
    }
    Ok(())
}

impl Log for Queue {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == NAME
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            _ = self.sender.try_send((record.level(), record.args().to_string()));
        }
    }

    fn flush(&self) {}
}
