//! Rows chosen from an array, with nulls between them, kept as runs.

use std::ops::Range;

#[derive(Clone)]
pub(super) enum Run {
    Rows(Range<usize>),
    Nulls(usize),
}

#[derive(Default)]
pub(super) struct Picks {
    runs: Vec<Run>,
    len: usize,
}

impl Picks {
    pub(super) fn all(len: usize) -> Self {
        let mut picks = Self::default();
        picks.push(Run::Rows(0..len));
        picks
    }

    pub(super) fn push(&mut self, run: Run) {
        self.len += run.len();
        match (self.runs.last_mut(), run) {
            (_, run) if run.len() == 0 => {}
            (Some(Run::Rows(last)), Run::Rows(next)) if last.end == next.start => {
                last.end = next.end;
            }
            (Some(Run::Nulls(last)), Run::Nulls(more)) => *last += more,
            (_, run) => self.runs.push(run),
        }
    }

    pub(super) fn push_row(&mut self, row: Option<usize>) {
        self.push(row.map_or(Run::Nulls(1), |row| Run::Rows(row..row + 1)));
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// `None` stands for a null.
    pub(super) fn rows(&self) -> impl Iterator<Item = Option<usize>> {
        self.runs.iter().flat_map(|run| {
            (0..run.len()).map(move |i| match run {
                Run::Rows(rows) => Some(rows.start + i),
                Run::Nulls(_) => None,
            })
        })
    }

    /// The same rows in a child that has `each` values for a row, after `offset` rows.
    pub(super) fn in_child(&self, offset: usize, each: usize) -> Self {
        let mut inner = Self::default();
        for run in &self.runs {
            inner.push(match run {
                Run::Rows(rows) => {
                    Run::Rows((offset + rows.start) * each..(offset + rows.end) * each)
                }
                Run::Nulls(count) => Run::Nulls(count * each),
            });
        }
        inner
    }
}

impl Run {
    fn len(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Nulls(count) => *count,
        }
    }
}

impl FromIterator<Option<usize>> for Picks {
    fn from_iter<I: IntoIterator<Item = Option<usize>>>(rows: I) -> Self {
        let mut picks = Self::default();
        rows.into_iter().for_each(|row| picks.push_row(row));
        picks
    }
}
