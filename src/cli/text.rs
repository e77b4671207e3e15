//! Numbers, tables and other people's text, as a terminal should show them.

use std::time::Duration;

pub(super) use crate::admin::plain;

/// As in `1,234,567`.
pub(super) fn count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// As in `1 object` and `2 objects`.
pub(super) fn counted(amount: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(amount), if amount == 1 { "" } else { "s" })
}

pub(super) fn bytes(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or(0) / 10 {
        0 => format!("{bytes} B"),
        step => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][step as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * step)) as f64)
        }
    }
}

pub(super) fn time(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86400),
    }
}

/// For times that a store gives, which are in whole seconds.
pub(super) fn age(age: Duration) -> String {
    if age.as_secs() < 60 { format!("{} s", age.as_secs()) } else { time(age) }
}

/// Columns as wide as their cells.
pub(super) struct Table {
    is_right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A column whose heading starts with `>` is aligned to the right.
    pub(super) fn new(headings: &[&str]) -> Self {
        let names = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned());
        let is_right_aligned = headings.iter().map(|heading| heading.starts_with('>')).collect();
        Self { is_right_aligned, rows: vec![names.collect()] }
    }

    pub(super) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| plain(&cell)).collect());
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.is_right_aligned.len()).map(width).collect();
        self.rows.iter().map(move |row| {
            let columns = row.iter().zip(&widths).zip(&self.is_right_aligned);
            let cells = columns.map(|((cell, &width), is_right_aligned)| match is_right_aligned {
                true => format!("{cell:>width$}  "),
                false => format!("{cell:width$}  "),
            });
            cells.collect::<String>().trim_end().to_owned()
        })
    }
}
