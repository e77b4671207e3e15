//! AES-256-GCM by block, and HMAC-SHA-256 for what describes blocks, under keys derived for each
//! writer.

use std::fmt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{self, HKDF_SHA256, Salt};
use ring::hmac::{self, HMAC_SHA256};

/// The two forms share no key and no key check, so neither can be passed off as the other.
const UNSIGNED_FORM: &[u8] = b"dovetail 1";
const SIGNED_FORM: &[u8] = b"dovetail 2";
const KEY_LABEL: &[u8] = b" block key";
const CHECK_LABEL: &[u8] = b" key check";
const SIGNING_LABEL: &[u8] = b" signing key";

/// The engine's key, from which each writer's key is derived.
#[derive(Clone)]
pub struct MasterKey(Box<[u8]>);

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
pub struct Cipher {
    key: LessSafeKey,
    key_check: u32,
}

impl Cipher {
    /// What `seal` adds to a body.
    pub(crate) const TAG_BYTES: usize = 16;

    /// The salt must be random for each writer: nonces repeat between writers.
    pub(crate) fn new(master: &MasterKey, salt: &[u8; 16]) -> Self {
        Self::derive(master, salt, SIGNED_FORM)
    }

    /// For what was stored before footers were signed.
    pub(crate) fn of_unsigned_form(master: &MasterKey, salt: &[u8; 16]) -> Self {
        Self::derive(master, salt, UNSIGNED_FORM)
    }

    fn derive(master: &MasterKey, salt: &[u8; 16], form: &[u8]) -> Self {
        let (secret, label) = (Salt::new(HKDF_SHA256, salt).extract(&master.0), [form, KEY_LABEL]);
        let key = secret.expand(&label, &AES_256_GCM).expect("HKDF yields 32 bytes");
        let mut check = [0; 4];
        secret
            .expand(&[form, CHECK_LABEL], Length(check.len()))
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

/// Signs the footer of one writer, or the snapshots of one application.
pub(crate) struct Signer(hmac::Key);

impl Signer {
    pub(crate) fn new(master: &MasterKey, salt: &[u8; 16]) -> Self {
        let secret = Salt::new(HKDF_SHA256, salt).extract(&master.0);
        let key = secret.expand(&[SIGNED_FORM, SIGNING_LABEL], HMAC_SHA256);
        Self(key.expect("HKDF yields 32 bytes").into())
    }

    pub(crate) fn sign(&self, bytes: &[u8]) -> [u8; 32] {
        hmac::sign(&self.0, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
    }

    pub(crate) fn accepts(&self, bytes: &[u8], signature: &[u8; 32]) -> bool {
        hmac::verify(&self.0, bytes, signature).is_ok()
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
