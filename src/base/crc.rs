//! CRC32C, the checksum of everything that is stored.

use crc_fast::{CrcAlgorithm, Digest, crc32_iscsi};

pub(crate) fn of(bytes: &[u8]) -> u32 {
    crc32_iscsi(bytes)
}

/// The checksum of some bytes that have the checksum `before`, and then of `bytes`.
pub(crate) fn append(before: u32, bytes: &[u8]) -> u32 {
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, (!before).into());
    digest.update(bytes);
    digest.finalize() as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_matches_another_implementation_at_any_length_and_cut() {
        let mut random = fastrand::Rng::with_seed(0);
        let bytes: Vec<u8> = (0..9000).map(|_| random.u8(..)).collect();
        for length in (0..1100).chain([4096, 8900]) {
            let whole = &bytes[random.usize(..64)..][..length];
            let (first, rest) = whole.split_at(random.usize(..=length));
            let expected = crc32c::crc32c(whole);
            assert_eq!([super::of(whole), super::append(super::of(first), rest)], [expected; 2]);
        }
    }
}
