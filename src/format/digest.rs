//! Stands in for a checksum where bytes must not be forged. Checking one needs no key, so a merge
//! can: what makes a digest true is the signed footer, or the engine, that brought it.

use ring::digest::SHA256;

use super::wire::{Parsed, ensure};

pub type Digest = [u8; 16];

pub fn of(bytes: &[u8]) -> Digest {
    *ring::digest::digest(&SHA256, bytes).as_ref().first_chunk().expect("SHA-256 has 32 bytes")
}

/// Exactly `count` digests, back to back.
pub fn read_all(bytes: &[u8], count: usize) -> Parsed<Vec<Digest>> {
    let (digests, rest) = bytes.as_chunks();
    ensure(digests.len() == count && rest.is_empty(), "it has the wrong number of digests")?;
    Ok(digests.to_vec())
}
