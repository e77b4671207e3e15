//! Copies chosen rows from one column to another of the same type.

use std::sync::Arc;

use super::{Column, Indirect, Values};
use crate::codec::buffer::{Buffer, copy_spans};
use crate::codec::{CACHE_LINE, Span, prefetch};

#[derive(Clone, Copy)]
pub(in crate::arrow) enum Picks<'a> {
    Rows(&'a [u32]),
    /// With the sum of their lengths.
    Spans(&'a [Span], usize),
}

impl Picks<'_> {
    fn len(self) -> usize {
        match self {
            Self::Rows(rows) => rows.len(),
            Self::Spans(_, rows) => rows,
        }
    }

    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Rows(rows) => rows.iter().for_each(|&row| visit(row as usize, 1)),
            Self::Spans(spans, _) => {
                spans.iter().for_each(|span| visit(span.offset as usize, span.len as usize));
            }
        }
    }
}

impl Column {
    /// `spans` is scratch space.
    pub(in crate::arrow) fn take(&mut self, from: &Self, picks: Picks, spans: &mut Vec<Span>) {
        if from.valid.len() > 0 {
            copy(&from.valid, 1, picks, self.spelt_out_validity());
        }
        match (&mut self.values, &from.values) {
            (Values::Flags(to), Values::Flags(from)) => copy(from, 1, picks, to),
            (Values::Fixed(width, to), Values::Fixed(_, from)) => copy(from, *width, picks, to),
            (Values::Strings(bounds, to), Values::Strings(old_bounds, from)) => {
                copy(from, 1, take_bounds(old_bounds, picks, bounds, spans), to);
            }
            (Values::Lists(bounds, to), Values::Lists(old_bounds, from)) => {
                to.take(from, take_bounds(old_bounds, picks, bounds, spans), &mut Vec::new());
            }
            (Values::Fields(each, to), Values::Fields(_, from)) => {
                let mut inner = Vec::new();
                let picks = if *each == 1 { picks } else { in_child(picks, *each, &mut inner) };
                to.iter_mut().zip(from).for_each(|(to, from)| to.take(from, picks, spans));
            }
            (Values::Indirect(to), Values::Indirect(from)) => to.take(from, picks),
            _ => {}
        }
        self.count_rows(picks.len());
    }
}

impl Indirect {
    /// Keeps only the sources that are picked from.
    fn take(&mut self, from: &Self, picks: Picks) {
        picks.for_each(|start, len| {
            for &(source, row) in &from.picks[start..start + len] {
                let source = &from.sources[source as usize];
                if !self.sources.last().is_some_and(|last| Arc::ptr_eq(last, source)) {
                    self.sources.push(source.clone());
                }
                self.picks.push((self.sources.len() as u32 - 1, row));
            }
        });
    }
}

fn in_child<'a>(picks: Picks, each: usize, spans: &'a mut Vec<Span>) -> Picks<'a> {
    picks.for_each(|start, len| {
        spans.push(Span { offset: (start * each) as u32, len: (len * each) as u32 });
    });
    Picks::Spans(spans, picks.len() * each)
}

/// Adds the picked rows to `bounds`, and gives their items.
fn take_bounds<'a>(
    from: &[u32],
    picks: Picks,
    bounds: &mut Vec<u32>,
    items: &'a mut Vec<Span>,
) -> Picks<'a> {
    let first = bounds[bounds.len() - 1];
    let span = |start: usize, len: usize| Span {
        offset: from[start],
        len: from[start + len] - from[start],
    };
    items.clear();
    match picks {
        Picks::Rows(rows) => {
            items.extend(rows.iter().map(|&row| span(row as usize, 1)));
            let mut end = first;
            bounds.extend(items.iter().map(move |item| {
                end += item.len;
                end
            }));
        }
        Picks::Spans(spans, _) => {
            fetch(bytemuck::cast_slice(from), size_of::<u32>(), spans);
            for &Span { offset, len } in spans {
                let item = span(offset as usize, len as usize);
                let shift = bounds[bounds.len() - 1].wrapping_sub(item.offset);
                let ends = &from[offset as usize + 1..][..len as usize];
                bounds.extend(ends.iter().map(move |end| end.wrapping_add(shift)));
                items.push(item);
            }
        }
    }
    Picks::Spans(items, (bounds[bounds.len() - 1] - first) as usize)
}

/// A piece's few spans are far apart in the pool, and would each wait for memory in turn.
fn fetch(bytes: &[u8], width: usize, spans: &[Span]) {
    const MOST_SPANS: usize = 128;
    // The CPU's own prefetcher takes over inside a longer one.
    const MOST_BYTES: usize = 512;
    for span in spans.iter().filter(|_| spans.len() <= MOST_SPANS) {
        let (start, len) = (span.offset as usize * width, span.len as usize * width);
        (0..len.min(MOST_BYTES) + CACHE_LINE)
            .step_by(CACHE_LINE)
            .for_each(|at| prefetch(bytes, start + at));
    }
}

fn copy(from: &Buffer, width: usize, picks: Picks, to: &mut Buffer) {
    fn each<const W: usize>(from: &[u8], rows: &[u32], out: &mut [u8]) {
        let values = from.as_chunks::<W>().0;
        out.as_chunks_mut()
            .0
            .iter_mut()
            .zip(rows)
            .for_each(|(to, &row)| *to = values[row as usize]);
    }
    let total = picks.len() * width;
    let out = to.extend(total);
    // Only a buffer that was never added to has no slack.
    if from.len() == 0 {
        return;
    }
    let from = from.with_slack();
    match (picks, width) {
        (Picks::Rows(rows), 1) => each::<1>(from, rows, out),
        (Picks::Rows(rows), 2) => each::<2>(from, rows, out),
        (Picks::Rows(rows), 4) => each::<4>(from, rows, out),
        (Picks::Rows(rows), 8) => each::<8>(from, rows, out),
        (Picks::Rows(rows), 16) => each::<16>(from, rows, out),
        (Picks::Rows(rows), _) => {
            copy_spans(from, rows.iter().map(|&row| (row as usize * width, width)), total, out);
        }
        (Picks::Spans(spans, _), _) => {
            fetch(from, width, spans);
            let bytes = |span: &Span| (span.offset as usize * width, span.len as usize * width);
            copy_spans(from, spans.iter().map(bytes), total, out);
        }
    }
}
