//! How the bytes of a file or a reply become text.

use std::borrow::Cow;

/// UTF-8, unless a byte-order mark says otherwise. What cannot be decoded becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
