//! The rule that keeps every key inside its root.

use crate::base::error::{Error, Result};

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

#[cfg(test)]
mod tests {
    use super::is_valid;

    #[test]
    fn no_key_can_leave_its_root() {
        assert!(is_valid("0a/app_1-f.x/..3/0-1"));
        for key in ["", "/a", "a/", "a//b", "..", "a/../b", "./a", "a\\b", "%2e%2e", "é", "a\0"] {
            assert!(!is_valid(key), "{key:?}");
        }
    }
}
