//! Progress on standard error: one line that a terminal redraws, or a new line now and then.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::ops::Deref;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dovetail::admin::progress::Progress as Done;
use indicatif::{
    MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle, TermLike,
};

use crate::text;

const ON_A_TERMINAL: Duration = Duration::from_millis(500);
const IN_A_LOG: Duration = Duration::from_secs(10);

static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes progress off the terminal while `print` writes to it.
pub(crate) fn around<T>(print: impl FnOnce() -> T) -> T {
    TERMINAL.suspend(print)
}

pub(crate) struct Progress {
    done: Arc<Done>,
    bar: ProgressBar,
}

impl Progress {
    pub(crate) fn start(doing: String, unit: &'static str, is_shown: bool) -> Self {
        let (done, bar) = (Arc::new(Done::default()), ProgressBar::hidden());
        if !is_shown {
            return Self { done, bar };
        }
        let (bar, pause) = if io::stderr().is_terminal() {
            (TERMINAL.add(bar), ON_A_TERMINAL)
        } else {
            bar.set_draw_target(ProgressDrawTarget::term_like(Box::new(Log)));
            (bar, IN_A_LOG)
        };
        let shown = done.clone();
        let line = move |state: &ProgressState, out: &mut dyn fmt::Write| {
            // Short work shows none.
            if state.elapsed() >= pause {
                let (amount, time) = (describe(&shown, unit), text::time(state.elapsed()));
                let _ = write!(out, "{doing}: {amount}, {time}");
            }
        };
        let style = ProgressStyle::with_template("{line}").expect("it is a template");
        bar.set_style(style.with_key("line", line));
        bar.enable_steady_tick(pause);
        Self { done, bar }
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
        self.bar.finish_and_clear();
    }
}

fn describe(done: &Done, unit: &str) -> String {
    let mut line = text::count(done.items());
    if let total @ 1.. = done.expected_items() {
        line += &format!(" of {}", text::count(total));
    }
    line += &format!(" {unit}");
    if let bytes @ 1.. = done.bytes() {
        line += &format!(", {}", text::bytes(bytes));
    }
    line
}

/// Standard error when it has no cursor: each drawing is a new line.
#[derive(Debug)]
struct Log;

impl TermLike for Log {
    fn write_str(&self, text: &str) -> io::Result<()> {
        match text.trim() {
            "" => Ok(()),
            line => writeln!(io::stderr(), "{line}"),
        }
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn width(&self) -> u16 {
        1000
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
