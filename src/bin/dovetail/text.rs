//! Numbers, tables and other people's text, as a terminal should show them.

use std::time::Duration;

use comfy_table::{CellAlignment, presets};
pub(super) use dovetail::admin::plain;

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

/// Columns as wide as their cells, with no borders.
pub(super) struct Table(comfy_table::Table);

impl Table {
    /// A column whose heading starts with `>` is aligned to the right.
    pub(super) fn new(headings: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    pub(super) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.add_row(cells.into_iter().map(|cell| plain(&cell)));
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.lines().map(|line| line.trim_end().to_owned())
    }
}
