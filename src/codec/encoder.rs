//! Turns records into a block's body, choosing its layout and what to compress.

use super::bits::{Numbers, set_bounds};
use super::buffer::{Buffer, copy_long};
use super::fields::{FieldWriter, Rows, Sections};
use super::kernels::{CACHE_LINE, GROUP, prefetch};
use super::letters::LetterWriter;
use super::planes::Planes;
use super::section::{Compressor, Packing, Search, append_stored, write_stored};
use super::{Compression, PLANES, ROWS, Span};
use crate::format::block::{MAX_BLOCK_BYTES, MAX_BLOCK_RECORDS};

/// With fewer records, the cost for each plane outweighs what planes save.
const MIN_PLANE_RECORDS: usize = 4;
/// LZ4 is by far the slowest step, so a section of the planes layout gets it only while it saves
/// this fraction of the block's raw bytes. Rows that save less get a hasty search next time.
const WORTHWHILE_FRACTION: usize = 16;
/// A shorter block may save little only because it is short, which says nothing about the next.
const MIN_TELLING_BYTES: usize = 16 << 10;

/// Encodes the blocks of one writer.
pub struct Encoder {
    compressor: Option<Compressor>,
    fixed_width: usize,
    body: Buffer,
    gathered: Buffer,
    lengths: Vec<u32>,
    numbers: Numbers,
    planes: Option<Box<PlaneEncoder>>,
    row_search: Search,
}

impl Encoder {
    /// `fixed_width` is how many bytes at the start of each record have a fixed layout, or 0.
    pub fn new(compression: Compression, fixed_width: u32) -> Self {
        let compressor = Compressor::new(compression);
        let planes = (fixed_width > 0 && compressor.is_some()).then(|| PlaneEncoder::new().into());
        let (body, gathered, lengths, numbers) = Default::default();
        let fixed_width = fixed_width as usize;
        let row_search = Search::Thorough;
        Self { compressor, fixed_width, body, gathered, lengths, numbers, planes, row_search }
    }

    /// The raw bytes at which to close a block: few enough to stay in cache, and enough rows to
    /// spread the cost of each plane.
    pub fn block_target(&self) -> usize {
        let width = if self.planes.is_some() { self.fixed_width } else { 0 };
        width.saturating_mul(128).clamp(64 << 10, 512 << 10)
    }

    /// Returns the encoding byte and the body, which is at most 3 bytes a record and 16 bytes
    /// longer than the records.
    pub fn encode(&mut self, arena: &[u8], records: &[Span]) -> (u8, &mut [u8]) {
        self.lengths.clear();
        self.lengths.extend(records.iter().map(|record| record.len));
        let raw_len = self.lengths.iter().sum::<u32>() as usize;
        self.write(arena, records, raw_len)
    }

    /// As `encode`, where each span holds any number of records of one length.
    pub fn encode_even(&mut self, arena: &[u8], spans: &[Span], length: usize) -> (u8, &mut [u8]) {
        let raw_len = spans.iter().map(|span| span.len as usize).sum::<usize>();
        self.lengths.clear();
        self.lengths.resize(raw_len / length, length as u32);
        self.write(arena, spans, raw_len)
    }

    fn write(&mut self, arena: &[u8], spans: &[Span], raw_len: usize) -> (u8, &mut [u8]) {
        assert!(
            (1..=MAX_BLOCK_RECORDS).contains(&self.lengths.len()) && raw_len <= MAX_BLOCK_BYTES
        );
        self.body.clear();

        let Some(compressor) = &mut self.compressor else {
            self.numbers.write(&self.lengths, &mut self.body);
            gather(arena, spans, append_stored(raw_len, &mut self.body));
            return (ROWS, self.body.contents_mut());
        };
        let data = if self.lengths.len() == 1 {
            &arena[spans[0].offset as usize..][..raw_len]
        } else {
            gather(arena, spans, self.gathered.reset(raw_len));
            self.gathered.contents()
        };
        if let Some(planes) = &mut self.planes
            && planes.suits(&self.lengths, self.fixed_width)
        {
            planes.split(self.gathered.with_slack(), &self.lengths, self.fixed_width);
            if planes.write(compressor, raw_len, &mut self.body) {
                return (PLANES, self.body.contents_mut());
            }
            self.body.clear();
        }
        self.numbers.write(&self.lengths, &mut self.body);
        let saved = compressor.write_with(self.row_search, data, raw_len, &mut self.body);
        if saved.is_none() {
            write_stored(data, &mut self.body);
        }
        // LZ4 is slowest on noise with a short repeat in each row, since every match resets its
        // stride. Unlike a pause, a hasty search still shrinks the first block that would pay.
        let paid = saved.is_some_and(|saved| saved >= raw_len / WORTHWHILE_FRACTION);
        let is_noise = !paid && raw_len >= MIN_TELLING_BYTES;
        self.row_search = if is_noise { Search::Hasty } else { Search::Thorough };
        (ROWS, self.body.contents_mut())
    }
}

/// Copies the records to `out`. They are scattered, so this waits on memory.
fn gather(arena: &[u8], records: &[Span], mut out: &mut [u8]) {
    const AHEAD: usize = 24;
    const HALF: usize = 16;
    // The CPU's own prefetcher takes over inside a longer record.
    const MAX_PREFETCH: usize = 512;

    let fetch = |record: &Span| {
        let (start, len) = (record.offset as usize, record.len as usize);
        prefetch(arena, start);
        if len > CACHE_LINE {
            (CACHE_LINE..len.min(MAX_PREFETCH))
                .step_by(CACHE_LINE)
                .for_each(|at| prefetch(arena, start + at));
        }
        prefetch(arena, (start + len).wrapping_sub(1));
    };
    records.iter().take(AHEAD).for_each(fetch);
    for (i, record) in records.iter().enumerate() {
        if let Some(later) = records.get(i + AHEAD) {
            fetch(later);
        }
        let len = record.len as usize;
        let from = &arena[record.offset as usize..][..len];
        let to = out.split_off_mut(..len).expect("there is room for all records");
        if (HALF..=2 * HALF).contains(&len) {
            to[..HALF].copy_from_slice(&from[..HALF]);
            to[len - HALF..].copy_from_slice(&from[len - HALF..]);
        } else {
            copy_long(to, from);
        }
    }
}

struct PlaneEncoder {
    bounds: Vec<u32>,
    planes: Planes,
    fields: FieldWriter,
    letters: LetterWriter,
    sections: Sections,
    layout_backoff: Backoff,
    section_backoffs: [Backoff; 3],
}

impl PlaneEncoder {
    fn new() -> Self {
        let (bounds, sections, layout_backoff, section_backoffs) = Default::default();
        let (planes, fields, letters) = (Planes::new(), FieldWriter::new(), LetterWriter::new());
        Self { bounds, planes, fields, letters, sections, layout_backoff, section_backoffs }
    }

    fn suits(&mut self, lengths: &[u32], width: usize) -> bool {
        lengths.len() >= MIN_PLANE_RECORDS
            && lengths.iter().fold(true, |all, &len| all & (len >= width as u32))
            && self.layout_backoff.is_due()
    }

    /// Fills the sections from records that lie back to back, with slack.
    fn split(&mut self, bytes: &[u8], lengths: &[u32], width: usize) {
        let count = lengths.len();
        set_bounds(lengths, &mut self.bounds);
        let out = &mut self.sections;
        for section in [&mut out.columns, &mut out.values, &mut out.rests] {
            section.clear();
        }
        out.columns.put_varint(width);
        self.planes.ranges.measure(self.planes.kernels, bytes, &self.bounds[..count], width);
        let rows = Rows { bytes, bounds: &self.bounds, width };
        self.fields.write(rows, &mut self.planes.ranges, out);
        // The kernels take whole groups: the first row pads the last one.
        self.bounds.truncate(count);
        self.bounds.resize(count.next_multiple_of(GROUP), 0);
        self.planes.write(bytes, &self.bounds, count, &mut out.columns);
    }

    /// Writes the sections, and returns whether they are smaller than the records.
    fn write(&mut self, compressor: &mut Compressor, raw_len: usize, body: &mut Buffer) -> bool {
        let Sections { columns, values, rests } = &self.sections;
        let coded = Packing::of(values.padded(), &mut self.letters);
        let packings = [Packing::Stored, coded, Packing::Stored];
        // Whoever picks zstd has put size before speed.
        let always = matches!(compressor, Compressor::Zstd(_));
        let worthwhile = raw_len / WORTHWHILE_FRACTION;
        for ((section, packing), backoff) in
            [columns, values, rests].into_iter().zip(packings).zip(&mut self.section_backoffs)
        {
            let rival = packing.len(section.len());
            if always || (rival > worthwhile && backoff.is_due()) {
                let saved = compressor.write(section.contents(), rival, body);
                backoff.record(saved.is_some_and(|saved| saved >= worthwhile));
                if saved.is_some() {
                    continue;
                }
            }
            packing.write(section.padded(), body);
        }
        let paid = body.len() < raw_len;
        self.layout_backoff.record(paid);
        paid
    }
}

/// Tries a step less and less often while it does not pay.
#[derive(Default)]
struct Backoff {
    pause: u8,
    left: u8,
}

impl Backoff {
    const MAX_PAUSE: u8 = 63;

    fn is_due(&mut self) -> bool {
        let due = self.left == 0;
        self.left = self.left.saturating_sub(1);
        due
    }

    fn record(&mut self, paid: bool) {
        self.left = if paid { 0 } else { self.pause };
        self.pause = if paid { 0 } else { (2 * self.pause + 1).min(Self::MAX_PAUSE) };
    }
}
