//! Picks how a stream is written, by trying every way now and then.
//!
//! A column's pieces are much alike, so between trials it keeps the way that won.

use crate::codec::buffer::Buffer;

/// A slower way must save this fraction of what the faster ones take.
const WORTHWHILE_FRACTION: usize = 32;
const LONGEST_PAUSE_PIECES: usize = 256;
const LONGEST_PAUSE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Choice {
    way: usize,
    /// What it made of how many bytes, in the last trial.
    written: usize,
    raw: usize,
    /// The raw bytes between trials, and until the next.
    pause: usize,
    left: usize,
}

impl Choice {
    /// Appends `raw` bytes in one of `ways`, which are listed from the fastest. `write` returns false
    /// if its way does not suit them, which the first must never do.
    pub(super) fn write<W: Copy>(
        &mut self,
        ways: &[W],
        raw: usize,
        out: &mut Buffer,
        mut write: impl FnMut(W, &mut Buffer) -> bool,
    ) {
        let start = out.len();
        let mut attempt = |way: usize, out: &mut Buffer| {
            out.truncate(start);
            write(ways[way], out).then(|| out.len() - start)
        };
        if raw < self.left && attempt(self.way, out).is_some_and(|len| self.is_usual(len, raw)) {
            self.left -= raw;
            return;
        }
        let mut best = (0, usize::MAX);
        for way in 0..ways.len() {
            if let Some(len) = attempt(way, out)
                && len < best.1 - best.1 / WORTHWHILE_FRACTION
            {
                best = (way, len);
            }
        }
        (self.way, self.written, self.raw) = (best.0, best.1, raw);
        let pause = (4 * self.pause).clamp(2 * raw, LONGEST_PAUSE_PIECES * raw);
        self.pause = pause.min(LONGEST_PAUSE_BYTES);
        self.left = self.pause;
        if self.way + 1 < ways.len() && attempt(self.way, out).is_none() {
            attempt(0, out);
        }
    }

    /// Allows a quarter more than in the trial, and the fixed costs of a short stream.
    fn is_usual(&self, written: usize, raw: usize) -> bool {
        written <= self.written * raw / self.raw * 5 / 4 + 64
    }
}
