//! The fixed part of each record, stored as bit-packed byte planes.

use super::Decoded;
use super::bits::{bits_for, pack, set_bits, unpack};
use super::buffer::{Buffer, word_at};
use super::input::Input;
use super::kernels::{GROUP, Kernels, TILE, Tile};

/// For each plane, the byte that its values count up from and the bits that they then need.
/// Both lists go on for a tile past the width.
#[derive(Default)]
pub(super) struct Ranges {
    width: usize,
    bases: Vec<u8>,
    bits: Vec<u8>,
}

impl Ranges {
    fn reset(&mut self, width: usize) {
        self.width = width;
        for list in [&mut self.bases, &mut self.bits] {
            list.clear();
            list.resize(width + TILE, 0);
        }
    }

    /// `rows` needs a tile of slack.
    pub(super) fn measure(&mut self, kernels: Kernels, rows: &[u8], starts: &[u32], width: usize) {
        self.reset(width);
        let tiles = self.bases.as_chunks_mut().0.iter_mut().zip(self.bits.as_chunks_mut().0);
        for (at, (bases, bits)) in (0..width).step_by(TILE).zip(tiles) {
            (*bases, *bits) = narrowest(kernels, &rows[at..], starts);
        }
        self.bases[width..].fill(0);
        self.bits[width..].fill(0);
    }

    /// The bases and the bits of the eight planes from `at`, a byte each.
    pub(super) fn word(&self, at: usize) -> (u64, u64) {
        (word_at(&self.bases, at), word_at(&self.bits, at))
    }

    /// Leaves out the eight planes from `at`, which are stored in another way.
    pub(super) fn omit_word(&mut self, at: usize) {
        self.bases[at..at + 8].fill(0);
        self.bits[at..at + 8].fill(0);
    }

    fn write(&self, out: &mut Buffer) {
        let bitmap_len = self.width.div_ceil(8);
        let (bitmap, entries) = out.spare(bitmap_len + 2 * self.width).split_at_mut(bitmap_len);
        let mut len = 0;
        for (group, listed) in bitmap.iter_mut().enumerate() {
            let (bases, bits) = self.word(8 * group);
            *listed = nonzero_bytes(bases | bits);
            for plane in set_bits(*listed) {
                entries[len] = (bases >> (8 * plane)) as u8;
                entries[len + 1] = (bits >> (8 * plane)) as u8;
                len += 2;
            }
        }
        out.advance(bitmap_len + len);
    }

    fn read(&mut self, input: &mut Input, width: usize) -> Decoded<()> {
        self.reset(width);
        for (group, &listed) in input.take(width.div_ceil(8))?.iter().enumerate() {
            for plane in set_bits(listed).map(|bit| 8 * group + bit) {
                let (base, bits) = (input.byte()?, input.byte()?);
                if plane >= width || bits > 8 {
                    return Err("the table of planes is impossible");
                }
                (self.bases[plane], self.bits[plane]) = (base, bits);
            }
        }
        Ok(())
    }

    fn tile_bases(&self, at: usize) -> &Tile {
        self.bases[at..].first_chunk().expect("the list goes on for a tile")
    }

    /// A bit for each plane of the tile whose bytes differ between rows.
    fn varying(&self, at: usize) -> u16 {
        u16::from_le_bytes([at, at + 8].map(|at| nonzero_bytes(word_at(&self.bits, at))))
    }
}

/// Reading bytes as signed gives the sign bytes of small integers, 0 and 255, a range of one.
#[inline]
fn narrowest(kernels: Kernels, rows: &[u8], starts: &[u32]) -> (Tile, Tile) {
    let found = (kernels.extremes)(rows, starts);
    let (mut bases, mut bits) = ([0; TILE], [0; TILE]);
    for p in 0..TILE {
        let unsigned = found.max[p].wrapping_sub(found.min[p]);
        let signed = found.signed_max[p].wrapping_sub(found.signed_min[p]);
        let base = if signed < unsigned { found.signed_min[p] } else { found.min[p] };
        let range = signed.min(unsigned);
        bases[p] = if range < 0x80 { base } else { 0 };
        bits[p] = bits_for(range.into());
    }
    (bases, bits)
}

/// Bit `i` tells whether byte `i` of the word is not zero.
fn nonzero_bytes(word: u64) -> u8 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let flags = (((word & LOW_BITS) + LOW_BITS) | word) & !LOW_BITS;
    ((flags >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// Writes and reads the planes of a block, one tile at a time so that they stay in cache.
pub(super) struct Planes {
    pub(super) kernels: Kernels,
    pub(super) ranges: Ranges,
    tile: Buffer,
    zeros: Vec<u8>,
}

impl Planes {
    pub(super) fn new() -> Self {
        let (ranges, tile, zeros) = Default::default();
        Self { kernels: Kernels::best(), ranges, tile, zeros }
    }

    /// Writes the planes that were measured. `starts` is padded to whole groups.
    pub(super) fn write(&mut self, rows: &[u8], starts: &[u32], count: usize, out: &mut Buffer) {
        let ranges = &self.ranges;
        ranges.write(out);
        let stride = stride(starts);
        let tile = self.tile.reset(TILE * stride);
        let mut at = 0;
        while let Some(skipped) = ranges.bits[at..].iter().position(|&bits| bits != 0) {
            at += skipped;
            (self.kernels.split)(&rows[at..], starts, ranges.tile_bases(at), tile, stride);
            for plane in set_bits(ranges.varying(at)) {
                pack(&tile[plane * stride..], count, 0, ranges.bits[at + plane], out);
            }
            at += TILE;
        }
    }

    /// Fills the first `width` bytes of each row, and may spoil its other bytes. `starts` is
    /// padded to whole groups with a place that may be spoiled too.
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        width: usize,
        starts: &[u32],
        count: usize,
        rows: &mut [u8],
    ) -> Decoded<()> {
        self.ranges.read(input, width)?;
        let ranges = &self.ranges;
        let stride = stride(starts);
        let tile = self.tile.reset(TILE * stride);
        self.zeros.resize(self.zeros.len().max(stride), 0);
        // The odd planes go first, so that what their tile writes beyond them is overwritten.
        let (mut at, mut len) = (0, (width - 1) % TILE + 1);
        while at < width {
            let varying = ranges.varying(at) & (u16::MAX >> (TILE - len));
            let bases = ranges.tile_bases(at);
            if varying == 0 {
                let (rows, bases) = (&mut rows[at..], *bases);
                for start in starts[..count].iter().map(|&start| start as usize) {
                    rows[start..start + TILE].copy_from_slice(&bases);
                }
            } else {
                for plane in set_bits(varying) {
                    unpack(input, count, 0, ranges.bits[at + plane], &mut tile[plane * stride..])?;
                }
                let mut planes = [self.zeros.as_slice(); TILE];
                for plane in set_bits(varying) {
                    planes[plane] = &tile[plane * stride..];
                }
                (self.kernels.join)(&planes, bases, starts, &mut rows[at..]);
            }
            (at, len) = (at + len, TILE);
        }
        Ok(())
    }
}

/// An odd number of groups, so that the planes of a tile do not share a cache set.
fn stride(starts: &[u32]) -> usize {
    starts.len() | GROUP
}
