//! Scratch memory that is never cleared, with slack so that short copies can have a fixed size.

/// Bytes that may be read or written past the end of a buffer's contents.
pub const SLACK: usize = 64;

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn contents(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn contents_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }

    /// The contents, then stale bytes: at least `SLACK` of them once anything was appended.
    pub fn with_slack(&self) -> &[u8] {
        &self.bytes
    }

    pub fn padded(&self) -> Padded<'_> {
        Padded { bytes: &self.bytes, len: self.len }
    }

    /// The memory that it has touched.
    pub fn held(&self) -> usize {
        self.bytes.len()
    }

    /// Sets aside room for `len` bytes in all, and does not touch it.
    pub fn reserve(&mut self, len: usize) {
        self.bytes.reserve_exact((len + SLACK).saturating_sub(self.bytes.len()));
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// As `append`, for a buffer that grows large in small steps. Room is doubled, and is not
    /// touched until it is needed.
    #[inline]
    pub fn extend(&mut self, len: usize) -> &mut [u8] {
        let end = self.len + len + SLACK;
        if end > self.bytes.len() {
            self.bytes.resize(end, 0);
        }
        self.append(len)
    }

    /// The `len + SLACK` stale bytes after the contents.
    #[inline]
    pub fn spare(&mut self, len: usize) -> &mut [u8] {
        let end = self.len + len + SLACK;
        if end > self.bytes.len() {
            self.grow(end);
        }
        &mut self.bytes[self.len..end]
    }

    #[cold]
    fn grow(&mut self, needed: usize) {
        let size = needed + needed / 8;
        self.bytes.reserve_exact(size - self.bytes.len());
        self.bytes.resize(size, 0);
    }

    /// Adds `len` bytes that were written to `spare` to the contents.
    pub fn advance(&mut self, len: usize) {
        self.len += len;
    }

    /// Adds `len` stale bytes, and returns them with the slack for the caller to fill.
    #[inline]
    pub fn append(&mut self, len: usize) -> &mut [u8] {
        self.spare(len);
        self.len += len;
        &mut self.bytes[self.len - len..self.len + SLACK]
    }

    /// As `append`, in place of the contents.
    pub fn reset(&mut self, len: usize) -> &mut [u8] {
        self.clear();
        self.append(len)
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.append(bytes.len())[..bytes.len()].copy_from_slice(bytes);
    }

    pub fn put_byte(&mut self, byte: u8) {
        self.append(1)[0] = byte;
    }

    pub fn put_varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.put_byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_byte(value as u8);
    }
}

/// Some of a buffer's contents, which can be read past their end.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    bytes: &'a [u8],
    len: usize,
}

impl<'a> Padded<'a> {
    pub fn len(self) -> usize {
        self.len
    }

    pub fn contents(self) -> &'a [u8] {
        &self.bytes[..self.len]
    }

    pub fn with_slack(self) -> &'a [u8] {
        self.bytes
    }

    pub fn chunks(self, most: usize) -> impl Iterator<Item = Self> {
        let chunk =
            move |at: usize| Self { bytes: &self.bytes[at..], len: most.min(self.len - at) };
        (0..self.len).step_by(most).map(chunk)
    }
}

/// Copies `len` bytes, and perhaps more: both sides need `SLACK` bytes from their start.
#[inline(always)]
pub fn copy_with_slack(to: &mut [u8], at: usize, from: &[u8], start: usize, len: usize) {
    if len <= SLACK {
        to[at..at + SLACK].copy_from_slice(&from[start..start + SLACK]);
    } else {
        copy_long(&mut to[at..at + len], &from[start..start + len]);
    }
}

/// Copies each start and length to `out`, back to back, which makes `total` bytes. Both sides need
/// slack. Most copies have one fixed size, which is picked by their mean.
#[inline(always)]
pub fn copy_spans(
    from: &[u8],
    spans: impl ExactSizeIterator<Item = (usize, usize)>,
    total: usize,
    out: &mut [u8],
) {
    #[inline(always)]
    fn with<const N: usize>(
        from: &[u8],
        spans: impl Iterator<Item = (usize, usize)>,
        out: &mut [u8],
    ) {
        let mut at = 0;
        for (start, len) in spans {
            if len <= N {
                out[at..at + N].copy_from_slice(&from[start..start + N]);
            } else {
                copy_long(&mut out[at..at + len], &from[start..start + len]);
            }
            at += len;
        }
    }
    match total / spans.len().max(1) {
        0..8 => with::<16>(from, spans, out),
        8..16 => with::<32>(from, spans, out),
        _ => with::<SLACK>(from, spans, out),
    }
}

/// Kept apart, or the compiler merges the fixed-size copy with this one into a call of `memcpy`.
#[inline(never)]
pub fn copy_long(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("the range has 8 bytes"))
}

#[inline(always)]
pub fn set_word(bytes: &mut [u8], at: usize, word: u64) {
    bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
}
