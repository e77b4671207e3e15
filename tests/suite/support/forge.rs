//! Edits locations, plans and snapshots as someone who knows the format could.

/// Applies `edit` to all but the checksum, and then makes the checksum right.
pub fn resealed(message: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = message[..message.len() - 4].to_vec();
    edit(&mut bytes);
    bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
    bytes
}

/// Where the application's name is: behind the magic number, the version and its length.
pub fn application_name(message: &[u8]) -> std::ops::Range<usize> {
    6..6 + usize::from(message[5])
}

/// The location of map 0 of shuffle 0, as if `map` had written it.
pub fn with_map(location: &[u8], mut map: u32) -> Vec<u8> {
    let mut varint = Vec::new();
    while map >= 0x80 {
        varint.push(map as u8 | 0x80);
        map >>= 7;
    }
    varint.push(map as u8);
    let at = application_name(location).end + 2;
    resealed(location, |bytes| drop(bytes.splice(at..=at, varint)))
}

/// Applies `edit`, and then rewrites the last four bytes so that the CRC is what it was.
pub fn with_same_checksum(bytes: &mut [u8], edit: impl FnOnce(&mut [u8])) {
    const POLYNOMIAL: u32 = 0x82f6_3b78;
    let mut register = !crc32c::crc32c(bytes);
    for _ in 0..32 {
        register =
            if register >> 31 == 1 { (register ^ POLYNOMIAL) << 1 | 1 } else { register << 1 };
    }
    let (front, last) = bytes.split_last_chunk_mut().unwrap();
    edit(front);
    *last = (register ^ !crc32c::crc32c(front)).to_le_bytes();
}

/// A signed snapshot less its last field, which is a tag, a length and the signature.
pub fn without_signature(snapshot: &[u8]) -> Vec<u8> {
    resealed(snapshot, |bytes| drop(bytes.drain(bytes.len() - 35..bytes.len() - 1)))
}
