//! Text in four bits for each of its 15 commonest bytes, and twelve for any other.
//!
//! A block has too little text for LZ4 to find repeats in. This saves most of what a Huffman code
//! would, for no more work than bit packing.

use std::cmp::Reverse;

use super::Decoded;
use super::bits::{range, set_bits};
use super::buffer::{Buffer, Padded};
use super::input::Input;
use super::kernels::{Alphabet, Kernels, LETTERS, RUN};

const SAMPLE_BYTES: usize = 2048;
/// An alphabet is used for this many sections, unless it stops paying before.
const USES: u8 = 64;

/// Codes the sections of one writer.
pub(super) struct LetterWriter {
    kernels: Kernels,
    /// `None` while bit packing does as well.
    alphabet: Option<Alphabet>,
    uses_left: u8,
    /// The size of a section that is no longer worth coding, in 256ths of its length.
    limit: usize,
    rare: Vec<u64>,
    coded: Buffer,
}

impl LetterWriter {
    pub(super) fn new() -> Self {
        let (alphabet, uses_left, limit, rare, coded) = Default::default();
        Self { kernels: Kernels::best(), alphabet, uses_left, limit, rare, coded }
    }

    /// The coded bytes, if they are likely to be fewer than the packed ones.
    pub(super) fn code(&mut self, text: Padded) -> Option<&[u8]> {
        let len = text.len();
        if len < 2 * RUN {
            return None;
        }
        if self.uses_left == 0 {
            // From the end, since dictionaries' entries and short columns tend to come first.
            let sample = &text.contents()[len.saturating_sub(SAMPLE_BYTES)..];
            let (alphabet, rare) = commonest(sample);
            self.limit = 32 * usize::from(range(sample).1);
            let pays = 256 * (LETTERS + len / 2 + rare * len / sample.len()) < self.limit * len;
            (self.alphabet, self.uses_left) = (pays.then_some(alphabet), USES);
        }
        self.uses_left -= 1;
        self.write(text, &self.alphabet?);
        if 256 * self.coded.len() >= self.limit * len {
            self.uses_left = 0;
            return None;
        }
        Some(self.coded.contents())
    }

    fn write(&mut self, text: Padded, alphabet: &Alphabet) {
        let len = text.len();
        let runs = text.with_slack()[..len.next_multiple_of(RUN)].as_chunks().0;
        self.rare.resize(runs.len(), 0);
        self.coded.clear();
        self.coded.put(&alphabet[..LETTERS]);
        let codes = self.coded.append(len.div_ceil(2));
        (self.kernels.to_codes)(runs, alphabet, codes.as_chunks_mut().0, &mut self.rare);
        // Stale bytes after the text must not show in the body.
        if len % 2 == 1 {
            codes[len / 2] &= 0x0f;
        }
        trim(&mut self.rare, len);
        let (room, mut count) = (self.coded.spare(len), 0);
        for (run, &rare) in runs.iter().zip(&self.rare) {
            for place in set_bits(rare) {
                room[count] = run[place];
                count += 1;
            }
        }
        self.coded.advance(count);
    }
}

/// The alphabet for a text, and how many of its bytes that leaves out.
fn commonest(text: &[u8]) -> (Alphabet, usize) {
    let mut counts = [0_usize; 256];
    text.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let mut bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    bytes.select_nth_unstable_by_key(LETTERS, |&byte| (Reverse(counts[usize::from(byte)]), byte));
    let (letters, others) = bytes.split_at_mut(LETTERS);
    letters.sort_unstable_by_key(|&byte| byte as i8);
    let mut alphabet = [i8::MAX as u8; _];
    alphabet[..LETTERS].copy_from_slice(letters);
    (alphabet, others.iter().map(|&byte| counts[usize::from(byte)]).sum())
}

/// Undoes `LetterWriter::code`. `text` needs slack, which may be spoilt.
pub(super) fn read_letters(input: &mut Input, len: usize, text: &mut [u8]) -> Decoded<()> {
    const STEP: usize = 32;
    let mut alphabet = Alphabet::default();
    alphabet[..LETTERS].copy_from_slice(input.take(LETTERS)?);
    let codes = input.take(len.div_ceil(2))?;
    let from_codes = Kernels::best().from_codes;
    let (mut rare, mut padded) = ([0; STEP], [0; STEP * RUN / 2]);
    for (done, mut codes) in (0..).step_by(STEP * RUN).zip(codes.chunks(STEP * RUN / 2)) {
        let runs = codes.len().div_ceil(RUN / 2);
        if codes.len() < runs * RUN / 2 {
            padded[..codes.len()].copy_from_slice(codes);
            codes = &padded[..runs * RUN / 2];
        }
        let text = text[done..][..runs * RUN].as_chunks_mut().0;
        from_codes(codes.as_chunks().0, &alphabet, text, &mut rare);
        trim(&mut rare[..runs], (len - done).min(STEP * RUN));
        for (run, &rare) in text.iter_mut().zip(&rare) {
            for place in set_bits(rare) {
                run[place] = input.byte()?;
            }
        }
    }
    Ok(())
}

/// Clears the bits past the first `len`, which all lie in the last mask.
fn trim(masks: &mut [u64], len: usize) {
    let spare = RUN * masks.len() - len;
    if let Some(last) = masks.last_mut() {
        *last &= u64::MAX >> spare;
    }
}
