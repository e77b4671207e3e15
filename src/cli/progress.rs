//! Progress on standard error: one line that a terminal redraws, or a new line now and then.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::text;

pub(super) const CLEAR_LINE: &str = "\r\x1b[K";
const ON_A_TERMINAL: Duration = Duration::from_millis(500);
const IN_A_LOG: Duration = Duration::from_secs(10);

pub(super) struct Progress {
    done: Arc<Done>,
    /// Dropping the sender stops the thread.
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

#[derive(Default)]
struct Done {
    items: AtomicU64,
    bytes: AtomicU64,
    /// 0 while it is not known.
    total_items: AtomicU64,
}

impl Progress {
    pub(super) fn start(doing: String, unit: &'static str, is_shown: bool) -> Self {
        let done = Arc::new(Done::default());
        let painter = is_shown.then(|| {
            let (done, (stop, stopped)) = (done.clone(), mpsc::channel());
            (stop, thread::spawn(move || paint(&doing, unit, &done, &stopped)))
        });
        Self { done, painter }
    }

    pub(super) fn expect(&self, items: u64) {
        self.done.total_items.fetch_add(items, Relaxed);
    }

    pub(super) fn add(&self, items: u64, bytes: u64) {
        self.done.items.fetch_add(items, Relaxed);
        self.done.bytes.fetch_add(bytes, Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.painter.take() {
            drop(stop);
            let _ = painter.join();
        }
    }
}

fn paint(doing: &str, unit: &str, done: &Done, stopped: &mpsc::Receiver<()>) {
    let started = Instant::now();
    let (pause, before, after) = match io::stderr().is_terminal() {
        true => (ON_A_TERMINAL, CLEAR_LINE, ""),
        false => (IN_A_LOG, "", "\n"),
    };
    while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
        let mut line = format!("{doing}: {}", text::count(done.items.load(Relaxed)));
        if let total @ 1.. = done.total_items.load(Relaxed) {
            line += &format!(" of {}", text::count(total));
        }
        line += &format!(" {unit}");
        if let bytes @ 1.. = done.bytes.load(Relaxed) {
            line += &format!(", {}", text::bytes(bytes));
        }
        let _ = write!(io::stderr(), "{before}{line}, {}{after}", text::time(started.elapsed()));
    }
    let _ = write!(io::stderr(), "{before}");
}
