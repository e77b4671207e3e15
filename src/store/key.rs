//! The rule that keeps every key inside its root.

use crate::error::{Error, Result};

pub(super) fn is_valid(key: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    key.split('/').all(|segment| {
        !matches!(segment, "" | "." | "..") && segment.len() <= 255 && segment.bytes().all(is_legal)
    })
}

pub(super) fn check(key: &str) -> Result<()> {
    if is_valid(key) {
        return Ok(());
    }
    let start: String = key.chars().take(200).collect();
    Err(Error::invalid(format!(
        "{start:?} is not a key: the parts between slashes are 1 to 255 letters, digits, dots, \
         dashes and underscores, and not . or .."
    )))
}
