//! Bytes of no known shape, as sections.

use super::{Stream, StreamReader, Tools};
use crate::codec::Decoded;
use crate::codec::buffer::{Buffer, Padded};
use crate::codec::input::Input;
use crate::codec::letters::LetterWriter;
use crate::codec::section::Packing;
use crate::format::block::MAX_BLOCK_BYTES;

const SECTION_BYTES: usize = MAX_BLOCK_BYTES;

#[derive(Clone, Copy)]
pub(super) enum Effort {
    Store,
    Pack,
    Compress,
}

impl Tools {
    /// The first of `ways`, if the settings ask for no compression.
    pub(super) fn allowed<'a, W>(&self, ways: &'a [W]) -> &'a [W] {
        if self.compressor.is_some() { ways } else { &ways[..1] }
    }

    pub(super) fn choose_text(&mut self, stream: &mut Stream, text: Padded, out: &mut Buffer) {
        let ways = self.allowed(&[Effort::Store, Effort::Pack, Effort::Compress]);
        if text.len() > 0 {
            stream.choice.write(ways, text.len(), out, |effort, out| {
                self.write_text(text, effort, &mut stream.letters, out);
                true
            });
        }
    }

    pub(super) fn write_text(
        &mut self,
        text: Padded,
        effort: Effort,
        letters: &mut LetterWriter,
        out: &mut Buffer,
    ) {
        for section in text.chunks(SECTION_BYTES) {
            match effort {
                Effort::Pack => Packing::of(section, letters).write(section, out),
                Effort::Compress => self.compress_or(Packing::Stored, section, out),
                Effort::Store => Packing::Stored.write(section, out),
            }
        }
    }

    pub(super) fn compress_or(&mut self, packing: Packing, section: Padded, out: &mut Buffer) {
        let (bytes, rival) = (section.contents(), packing.len(section.len()));
        if self.compressor.as_mut().and_then(|it| it.write(bytes, rival, out)).is_none() {
            packing.write(section, out);
        }
    }
}

impl StreamReader {
    /// `room` needs slack, which may be spoilt.
    pub(super) fn text(&mut self, input: &mut Input, len: usize, room: &mut [u8]) -> Decoded<()> {
        (0..len).step_by(SECTION_BYTES).try_for_each(|at| {
            self.decompressor.read_exactly(input, SECTION_BYTES.min(len - at), &mut room[at..])
        })
    }
}
