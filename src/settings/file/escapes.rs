//! The backslash escapes of Java's properties files.

pub(super) fn unescape(value: &str) -> Result<String, String> {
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
