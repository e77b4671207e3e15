//! Results go to standard output, as text or as JSON. Warnings and progress go to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use parking_lot::Mutex;
use serde_json::Value;

use super::progress::{self, Progress};
use super::text::{Table, plain};
use dovetail::admin::LOG_TARGET;

pub(super) struct Console {
    is_json: bool,
    is_quiet: bool,
    /// Why standard output took no more. The work goes on, so that it is not left half done.
    write_error: Mutex<Option<io::Error>>,
}

impl Console {
    pub(super) fn new(is_json: bool, is_quiet: bool) -> Self {
        Self { is_json, is_quiet, write_error: Mutex::new(None) }
    }

    /// Prints a line, with its control characters escaped, unless the result is wanted as JSON.
    pub(super) fn line(&self, text: impl Display) {
        if !self.is_json {
            self.print(&plain(&text.to_string()));
        }
    }

    pub(super) fn table(&self, table: &Table) {
        table.lines().for_each(|line| self.line(line));
    }

    /// Prints the whole result, if it is wanted as JSON. A command calls this once.
    pub(super) fn json(&self, result: impl FnOnce() -> Value) {
        if self.is_json {
            self.print(&format!("{:#}", result()));
        }
    }

    pub(super) fn warn(&self, text: impl Display) {
        let line = plain(&text.to_string());
        let _ = progress::around(|| writeln!(io::stderr(), "dovetail: {line}"));
    }

    /// Shows how the work goes, if it takes long, until the result is dropped.
    pub(super) fn progress(&self, doing: &str, unit: &'static str) -> Progress {
        Progress::start(plain(doing), unit, !self.is_quiet)
    }

    /// Whether all output was written, or its reader had seen enough.
    pub(super) fn finish(self) -> bool {
        let error = self.write_error.lock().take();
        let error = error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        error.inspect(|error| self.warn(format_args!("cannot write the output: {error}"))).is_none()
    }

    fn print(&self, line: &str) {
        let mut error = self.write_error.lock();
        if error.is_none() {
            *error = progress::around(|| writeln!(io::stdout(), "{line}")).err();
        }
    }
}

/// Such as that a root is down, while its requests are tried again.
pub(super) fn show_library_warnings() {
    if log::set_logger(&LibraryWarnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

struct LibraryWarnings;

impl log::Log for LibraryWarnings {
    /// Other crates may log secrets.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() == LOG_TARGET
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            Console::new(false, false).warn(record.args());
        }
    }

    fn flush(&self) {}
}
