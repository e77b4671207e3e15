//! A section: a run of bytes that is stored as it is, compressed, bit-packed, or coded as letters.

use lz4::block::{CompressionMode, compress_to_buffer, decompress_to_buffer};

use super::bits::{bits_for, pack, packed_len, range, unpack};
use super::buffer::{Buffer, Padded};
use super::input::Input;
use super::letters::{LetterWriter, read_letters};
use super::{Compression, Decoded};
use crate::format::block::MAX_BLOCK_BYTES;

const STORED: usize = 0;
const LZ4: usize = 1;
const ZSTD: usize = 2;
const PACKED: usize = 3;
/// The base and the bits that turn a packed section into one of letters.
const LETTERS: [u8; 2] = [0, u8::MAX];

const MAX_SECTION_LEN: usize = 2 * MAX_BLOCK_BYTES;
/// Anything shorter cannot pay for a compressor's framing.
const MIN_COMPRESSED_LEN: usize = 32;
/// The bytes that hold a compressed length.
const LENGTH_BYTES: usize = 3;

/// Starts a stored section, and returns its `len` bytes, with slack, for the caller to fill.
pub(super) fn append_stored(len: usize, out: &mut Buffer) -> &mut [u8] {
    out.put_varint(len << 2 | STORED);
    out.append(len)
}

pub(super) fn write_stored(bytes: &[u8], out: &mut Buffer) {
    append_stored(bytes.len(), out)[..bytes.len()].copy_from_slice(bytes);
}

/// The cheap ways to write a section.
#[derive(Clone, Copy)]
pub(super) enum Packing<'a> {
    Stored,
    Packed { base: u8, bits: u8 },
    Letters(&'a [u8]),
}

impl<'a> Packing<'a> {
    pub(super) fn of(bytes: Padded, letters: &'a mut LetterWriter) -> Self {
        if bytes.len() < MIN_COMPRESSED_LEN {
            return Self::Stored;
        }
        if let Some(coded) = letters.code(bytes) {
            return Self::Letters(coded);
        }
        Self::in_bits(bytes)
    }

    pub(super) fn in_bits(bytes: Padded) -> Self {
        match range(bytes.contents()) {
            (_, 8) => Self::Stored,
            (base, bits) => Self::Packed { base, bits },
        }
    }

    pub(super) fn len(self, count: usize) -> usize {
        match self {
            Self::Stored => count,
            Self::Packed { bits, .. } => packed_len(count, bits),
            Self::Letters(coded) => coded.len(),
        }
    }

    pub(super) fn write(self, bytes: Padded, out: &mut Buffer) {
        match self {
            Self::Stored => write_stored(bytes.contents(), out),
            Self::Packed { base, bits } => {
                out.put_varint(bytes.len() << 2 | PACKED);
                out.put(&[base, bits]);
                pack(bytes.with_slack(), bytes.len(), base, bits, out);
            }
            Self::Letters(coded) => {
                out.put_varint(bytes.len() << 2 | PACKED);
                out.put(&LETTERS);
                out.put(coded);
            }
        }
    }
}

/// How closely LZ4 looks for repeats. Each value is liblz4's acceleration.
#[derive(Clone, Copy)]
pub(super) enum Search {
    Thorough = 1,
    Hasty = 4,
}

pub(super) enum Compressor {
    Lz4,
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub(super) fn new(compression: Compression) -> Option<Self> {
        match compression {
            Compression::None => None,
            Compression::Lz4 => Some(Self::Lz4),
            Compression::Zstd(level) => Some(Self::Zstd(
                zstd::bulk::Compressor::new(level).expect("zstd clamps a level to its range"),
            )),
        }
    }

    /// Writes a compressed section if that is clearly under `rival` bytes, and returns the bytes
    /// saved. Otherwise writes nothing.
    pub(super) fn write(&mut self, bytes: &[u8], rival: usize, out: &mut Buffer) -> Option<usize> {
        self.write_with(Search::Thorough, bytes, rival, out)
    }

    /// As `write`. Zstd keeps to its level, whatever the search.
    pub(super) fn write_with(
        &mut self,
        search: Search,
        bytes: &[u8],
        rival: usize,
        out: &mut Buffer,
    ) -> Option<usize> {
        if rival < MIN_COMPRESSED_LEN {
            return None;
        }
        let header = usize::from(bits_for((bytes.len() << 2) as u32)).div_ceil(7) + LENGTH_BYTES;
        let (method, len) = match self {
            Self::Lz4 => {
                // With room for the worst case, liblz4 takes a path that checks less.
                let room = out.spare(header + bytes.len() + bytes.len() / 255);
                let mode = Some(CompressionMode::FAST(search as i32));
                (LZ4, compress_to_buffer(bytes, mode, false, &mut room[header..]).ok()?)
            }
            Self::Zstd(zstd) => {
                let room = out.spare(header + rival);
                (ZSTD, zstd.compress_to_buffer(bytes, &mut room[header..]).ok()?)
            }
        };
        let saved = rival.checked_sub(len + LENGTH_BYTES).filter(|&saved| saved > rival / 128)?;
        out.put_varint(bytes.len() << 2 | method);
        out.put(&len.to_le_bytes()[..LENGTH_BYTES]);
        out.advance(len);
        Some(saved)
    }
}

#[derive(Default)]
pub(super) struct Decompressor {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Decompressor {
    /// Replaces the contents of `out` with the next section.
    pub(super) fn read(&mut self, input: &mut Input, out: &mut Buffer) -> Decoded<()> {
        let header = input.varint()?;
        if header >> 2 > MAX_SECTION_LEN {
            return Err("a section is too long");
        }
        self.read_body(header, input, out.reset(header >> 2))
    }

    /// Reads the next section, which must have `len` bytes. `room` needs slack, which may be spoilt.
    pub(super) fn read_exactly(
        &mut self,
        input: &mut Input,
        len: usize,
        room: &mut [u8],
    ) -> Decoded<()> {
        match input.varint()? {
            header if header >> 2 == len => self.read_body(header, input, room),
            _ => Err("a section does not have the length that belongs there"),
        }
    }

    fn read_body(&mut self, header: usize, input: &mut Input, room: &mut [u8]) -> Decoded<()> {
        let len = header >> 2;
        let written = match header & 3 {
            STORED => return input.take(len).map(|bytes| room[..len].copy_from_slice(bytes)),
            PACKED => {
                return match [input.byte()?, input.byte()?] {
                    LETTERS => read_letters(input, len, room),
                    [base, bits] => unpack(input, len, base, bits, room),
                };
            }
            LZ4 => decompress_to_buffer(compressed(input)?, Some(len as i32), room).ok(),
            _ => {
                let zstd = self.zstd.get_or_insert_default();
                zstd.decompress_to_buffer(compressed(input)?, &mut room[..len]).ok()
            }
        };
        if written == Some(len) { Ok(()) } else { Err("a section does not decompress") }
    }
}

fn compressed<'a>(input: &mut Input<'a>) -> Decoded<&'a [u8]> {
    let len = input.take(LENGTH_BYTES)?.iter().rev().fold(0, |len, &b| len << 8 | usize::from(b));
    input.take(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Release 0.1.0 compressed with `lz4_flex`, and liblz4 is strict about how a block ends.
    #[test]
    fn what_another_lz4_compressed_opens() {
        let mut random = fastrand::Rng::with_seed(4);
        for len in (1..600).chain([65_535, 65_536, 200_000]) {
            let letters = random.u8(1..5);
            let text: Vec<u8> = (0..len).map(|_| random.u8(..letters)).collect();
            let block = lz4_flex::block::compress(&text);
            let (mut section, mut back) = (Buffer::default(), Buffer::default());
            section.put_varint(len << 2 | LZ4);
            section.put(&block.len().to_le_bytes()[..LENGTH_BYTES]);
            section.put(&block);
            Decompressor::default().read(&mut Input::new(section.contents()), &mut back).unwrap();
            assert_eq!(back.contents(), text);
        }
    }

    #[test]
    fn stale_bytes_after_a_section_do_not_show_in_it() {
        // The first is bit-packed, and the second is coded as letters.
        for (letters, is_coded) in [(b"abcdefgh", false), (b" eat,~AZ", true)] {
            let written = [letters[0], letters[7]].map(|stale| {
                let (mut text, mut out) = (Buffer::default(), Buffer::default());
                text.spare(1001).fill(stale);
                (0..1001).for_each(|at| text.put_byte(letters[at % 8]));
                let mut writer = LetterWriter::new();
                let packing = Packing::of(text.padded(), &mut writer);
                assert_eq!(matches!(packing, Packing::Letters(_)), is_coded);
                packing.write(text.padded(), &mut out);
                out.contents().to_vec()
            });
            assert!(written[0].len() < 600 && written[0] == written[1]);
        }
    }
}
