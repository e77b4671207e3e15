//! Nonces and salts.

use ring::rand::{SecureRandom, SystemRandom};

use crate::base::error::{Error, Result};

/// From the operating system, so that forked or cloned processes never draw the same bytes.
pub(crate) fn bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Error::internal("the operating system gave no random bytes"))?;
    Ok(bytes)
}

pub(crate) fn nonce() -> Result<u64> {
    bytes().map(u64::from_le_bytes)
}
