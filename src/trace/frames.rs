//! A trace's events are one stream of bytes, cut into frames: compressed, encrypted and checked.

use crate::base::limits::KIB;
use crate::codec::Cipher;
use crate::format::envelope::Envelope;
use crate::format::wire::{Input, Parsed, Put, ensure};

const ENVELOPE: Envelope = Envelope { magic: *b"DVTF", name: "trace's frame" };
/// The most bytes of events in a frame.
pub const MAX_FRAME_BYTES: usize = 256 * KIB;

/// Seals, or opens, the frames of one trace in their order.
pub struct Frames {
    /// Each frame is tied to the trace's start by this hash of it.
    start_hash: u64,
    cipher: Option<Cipher>,
    pub count: u64,
}

impl Frames {
    pub fn new(start: &[u8], cipher: Option<Cipher>) -> Self {
        Self { start_hash: xxhash_rust::xxh3::xxh3_64(start), cipher, count: 0 }
    }

    /// The next frame, behind its length.
    pub fn seal(&mut self, events: &[u8]) -> Vec<u8> {
        let mut body =
            lz4::block::compress(events, None, false).expect("a frame is far under 2 GiB");
        if let Some(cipher) = &self.cipher {
            let tag = cipher.seal(0, self.count, &self.start_hash.to_le_bytes(), &mut body);
            body.extend_from_slice(&tag);
        }
        let mut frame = Vec::new();
        frame.string(&ENVELOPE.seal(|out| {
            out.fixed64(self.start_hash);
            out.varint(self.count);
            out.count(events.len());
            out.string(&body);
        }));
        self.count += 1;
        frame
    }

    /// The events in the frame at the front of `part`, which must be the next one.
    pub fn open(&mut self, part: &mut Input<'_>) -> Parsed<Vec<u8>> {
        let (length, mut body): (usize, _) = ENVELOPE.open(part.string()?, |input| {
            let place = (input.fixed64()?, input.varint()?);
            ensure(place == (self.start_hash, self.count), "it is not the one that belongs there")?;
            Ok((input.varint()?, input.string()?.to_vec()))
        })?;
        ensure(length <= MAX_FRAME_BYTES, "it is too long")?;
        let body = match &self.cipher {
            None => &body[..],
            Some(cipher) => cipher
                .open(0, self.count, &self.start_hash.to_le_bytes(), &mut body)
                .ok_or("it fails authentication")?,
        };
        let events = lz4::block::decompress(body, Some(length as i32)).ok();
        let events = events.filter(|events| events.len() == length);
        let events = events.ok_or("it does not decompress")?;
        self.count += 1;
        Ok(events)
    }
}
