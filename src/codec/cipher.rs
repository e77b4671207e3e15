//! AES-256-GCM by block, under a key derived for each writer.

use std::fmt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{self, HKDF_SHA256, Salt};

const KEY_LABEL: &[u8] = b"dovetail 1 block key";
const CHECK_LABEL: &[u8] = b"dovetail 1 key check";

/// The engine's key, from which each writer's key is derived.
#[derive(Clone)]
pub(crate) struct MasterKey(Box<[u8]>);

impl MasterKey {
    /// `None` unless the key has 16, 24 or 32 bytes.
    pub(crate) fn new(bytes: &[u8]) -> Option<Self> {
        matches!(bytes.len(), 16 | 24 | 32).then(|| Self(bytes.into()))
    }
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("MasterKey(redacted)")
    }
}

/// Seals and opens the blocks of one writer.
pub(crate) struct Cipher {
    key: LessSafeKey,
    key_check: u32,
}

impl Cipher {
    /// What `seal` adds to a body.
    pub(crate) const TAG_BYTES: usize = 16;

    /// The salt must be random for each writer: nonces repeat between writers.
    pub(crate) fn new(master: &MasterKey, salt: &[u8; 16]) -> Self {
        let secret = Salt::new(HKDF_SHA256, salt).extract(&master.0);
        let key = secret.expand(&[KEY_LABEL], &AES_256_GCM).expect("HKDF yields 32 bytes");
        let mut check = [0; 4];
        secret
            .expand(&[CHECK_LABEL], Length(check.len()))
            .and_then(|output| output.fill(&mut check))
            .expect("HKDF yields 4 bytes");
        Self { key: LessSafeKey::new(UnboundKey::from(key)), key_check: u32::from_le_bytes(check) }
    }

    /// A value that is safe to store, and tells a wrong key from damaged data.
    pub(crate) fn key_check(&self) -> u32 {
        self.key_check
    }

    /// Encrypts `body` in place and returns its tag. Each partition and ordinal may be used once.
    pub(crate) fn seal(
        &self,
        partition: u32,
        ordinal: u64,
        aad: &[u8],
        body: &mut [u8],
    ) -> [u8; Self::TAG_BYTES] {
        let tag = self
            .key
            .seal_in_place_separate_tag(nonce(partition, ordinal), Aad::from(aad), body)
            .expect("a block is far below GCM's length limit");
        tag.as_ref().try_into().expect("a GCM tag has 16 bytes")
    }

    /// Decrypts in place. `None` if the key, position, `aad` or any byte differs from the sealed.
    pub(crate) fn open<'a>(
        &self,
        partition: u32,
        ordinal: u64,
        aad: &[u8],
        body_and_tag: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        let nonce = nonce(partition, ordinal);
        self.key.open_in_place(nonce, Aad::from(aad), body_and_tag).ok().map(|body| &*body)
    }
}

fn nonce(partition: u32, ordinal: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..4].copy_from_slice(&partition.to_le_bytes());
    bytes[4..].copy_from_slice(&ordinal.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}
