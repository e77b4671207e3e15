//! The backslash escapes of Java's properties files.

use crate::settings::given::is_quoted;

pub(in crate::settings) fn unescape(value: &str) -> Result<String, String> {
    let malformed = || "it has a \\u escape that is not a character".to_owned();
    let mut units = Vec::new();
    let mut characters = value.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    let mut unit = [0; 2];
                    hex::decode_to_slice(digits, &mut unit).map_err(|_| malformed())?;
                    units.push(u16::from_be_bytes(unit));
                    continue;
                }
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| malformed())
}

/// A value that either a person or Java's `Properties.store` wrote. A person's backslash, as in
/// `DOMAIN\user`, is seldom followed by what `store` escapes, and one in quotes never counts.
pub(super) fn unescape_if_stored(value: &str) -> Result<String, String> {
    let (mut is_stored, mut is_typed, mut rest) = (false, false, value);
    while let Some((_, after)) = rest.split_once('\\') {
        let is_unit = after.get(1..5).is_some_and(|digits| hex::decode(digits).is_ok());
        let mut characters = after.chars();
        match characters.next() {
            Some(':' | '=' | '#' | '!' | '\\' | ' ') => is_stored = true,
            Some('u') if is_unit => is_stored = true,
            Some('t' | 'n' | 'r' | 'f') => {}
            _ => is_typed = true,
        }
        rest = characters.as_str();
    }
    if !is_stored || is_quoted(value) {
        Ok(value.to_owned())
    } else if is_typed {
        Err("only some of its backslashes are Java's escapes: double the others, or put the value \
             in quotes to keep them all"
            .into())
    } else {
        unescape(value)
    }
}
