//! Progress on standard error: one line that a terminal redraws, or a new line now and then.

use std::io::{self, IsTerminal, Write};
use std::ops::Deref;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::text;
use crate::admin::progress::Progress as Done;

pub(super) const CLEAR_LINE: &str = "\r\x1b[K";
const ON_A_TERMINAL: Duration = Duration::from_millis(500);
const IN_A_LOG: Duration = Duration::from_secs(10);

pub(super) struct Progress {
    done: Arc<Done>,
    /// Dropping the sender stops the thread.
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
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
}

impl Deref for Progress {
    type Target = Done;

    fn deref(&self) -> &Done {
        &self.done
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
        let mut line = format!("{doing}: {}", text::count(done.items()));
        if let total @ 1.. = done.expected_items() {
            line += &format!(" of {}", text::count(total));
        }
        line += &format!(" {unit}");
        if let bytes @ 1.. = done.bytes() {
            line += &format!(", {}", text::bytes(bytes));
        }
        let _ = write!(io::stderr(), "{before}{line}, {}{after}", text::time(started.elapsed()));
    }
    let _ = write!(io::stderr(), "{before}");
}
