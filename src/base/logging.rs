//! Log lines, which leave through the `log` crate under the target `dovetail`.
//!
//! Write them with [`warning!`] and [`info!`]. Each becomes one line of bounded length, and each
//! place in the code has its own allowance, so an outage neither floods a log nor hides rarer news.
//! Never format a setting's value into one. An `Error` holds no secret.

use std::fmt;
use std::time::{Duration, Instant};

use log::Level;
use parking_lot::Mutex;

/// The target of every line that the library logs.
pub const TARGET: &str = "dovetail";
const MAX_LINE_BYTES: usize = 2048;
/// One place may write this many lines at once, and earns one more in each `PAUSE`.
const BURST: u32 = 5;
const PAUSE: Duration = Duration::from_secs(10);

macro_rules! write_at {
    ($level:ident, $($text:tt)+) => {{
        static PLACE: $crate::base::logging::Place = $crate::base::logging::Place::new();
        PLACE.write(::log::Level::$level, format_args!($($text)+));
    }};
}

/// Something failed that no caller is told of, or is not told of yet.
macro_rules! warning {
    ($($text:tt)+) => { $crate::base::logging::write_at!(Warn, $($text)+) };
}

/// Something that an operator would like to know, and need not act on.
macro_rules! info {
    ($($text:tt)+) => { $crate::base::logging::write_at!(Info, $($text)+) };
}

pub(crate) use {info, warning, write_at};

/// One use of a macro.
pub(crate) struct Place(Mutex<Allowance>);

impl Place {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Allowance::FULL))
    }

    pub(crate) fn write(&self, level: Level, text: fmt::Arguments<'_>) {
        if !log::log_enabled!(target: TARGET, level) {
            return;
        }
        let Some(left_out) = self.0.lock().take(Instant::now()) else { return };
        let mut line = one_line(&text.to_string());
        if left_out > 0 {
            line += &format!(" [and {left_out} like it since the last]");
        }
        log::log!(target: TARGET, level, "{line}");
    }
}

struct Allowance {
    /// When all that was spent will have been earned again.
    full_at: Option<Instant>,
    left_out: u64,
}

impl Allowance {
    const FULL: Self = Self { full_at: None, left_out: 0 };

    /// If a line may be written now, how many were left out before it.
    fn take(&mut self, now: Instant) -> Option<u64> {
        let full_at = self.full_at.map_or(now, |time| time.max(now)) + PAUSE;
        if full_at > now + PAUSE * BURST {
            self.left_out += 1;
            return None;
        }
        self.full_at = Some(full_at);
        Some(std::mem::take(&mut self.left_out))
    }
}

/// Escapes what could start a line of its own, steer a terminal or reverse the text.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_layout {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A message may hold names and stores' replies, of any length.
fn one_line(text: &str) -> String {
    let line = plain(text);
    match line.split_at(line.ceil_char_boundary(MAX_LINE_BYTES)) {
        (_, "") => line,
        (start, _) => format!("{start}..."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_gives_a_few_lines_that_count_the_rest() {
        let (mut allowance, start) = (Allowance::FULL, Instant::now());
        let a_minute = (0..=60_000).map(|millis| start + Duration::from_millis(millis));
        let written: Vec<_> = a_minute.filter_map(|now| allowance.take(now)).collect();
        assert_eq!(written, [0, 0, 0, 0, 0, 9995, 9999, 9999, 9999, 9999, 9999]);

        let much_later = start + Duration::from_secs(3600);
        assert_eq!((0..100).filter_map(|_| allowance.take(much_later)).count(), BURST as usize);
    }

    #[test]
    fn any_text_stays_on_one_short_line() {
        assert_eq!(
            one_line("a\r\nb\0\x1b[2J\u{2028}é {} %s"),
            r"a\r\nb\u{0}\u{1b}[2J\u{2028}é {} %s"
        );
        let long = one_line(&"é".repeat(MAX_LINE_BYTES));
        assert_eq!(long, "é".repeat(MAX_LINE_BYTES / 2) + "...");
    }
}
