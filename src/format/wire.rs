//! Integers, byte strings and tagged fields: what every structure is made of.

use std::borrow::Cow;
use std::fmt;

/// Why bytes could not be parsed. The caller knows whose fault that is, and picks the error kind.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed(pub Cow<'static, str>);

pub type Parsed<T> = Result<T, Malformed>;

impl From<&'static str> for Malformed {
    fn from(reason: &'static str) -> Self {
        Self(reason.into())
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub fn ensure(condition: bool, reason: &'static str) -> Parsed<()> {
    if condition { Ok(()) } else { Err(reason.into()) }
}

/// Appends values to a byte vector.
pub trait Put {
    fn varint(&mut self, value: impl Into<u64>);
    fn count(&mut self, count: usize);
    fn fixed32(&mut self, value: u32);
    fn fixed64(&mut self, value: u64);
    /// Bytes behind their length.
    fn string(&mut self, bytes: &[u8]);
    fn field(&mut self, tag: u32, value: &[u8]);
    fn end_fields(&mut self);
}

impl Put for Vec<u8> {
    fn varint(&mut self, value: impl Into<u64>) {
        let mut rest: u64 = value.into();
        while rest >= 0x80 {
            self.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.push(rest as u8);
    }

    fn count(&mut self, count: usize) {
        self.varint(count as u64);
    }

    fn fixed32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn fixed64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.extend_from_slice(bytes);
    }

    fn field(&mut self, tag: u32, value: &[u8]) {
        self.varint(tag);
        self.string(value);
    }

    fn end_fields(&mut self) {
        self.push(0);
    }
}

/// Takes values from the front of untrusted bytes.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: usize) -> Parsed<&'a [u8]> {
        Ok(self.0.split_off(..length).ok_or("it is cut short")?)
    }

    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (front, rest) = self.0.split_first_chunk().ok_or("it is cut short")?;
        self.0 = rest;
        Ok(*front)
    }

    pub fn byte(&mut self) -> Parsed<u8> {
        self.array().map(|[byte]| byte)
    }

    pub fn fixed32(&mut self) -> Parsed<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn fixed64(&mut self) -> Parsed<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn varint<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            if shift == 63 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return T::try_from(value).map_err(|_| "a number is too large".into());
            }
        }
        Err("a number is too large".into())
    }

    pub fn string(&mut self) -> Parsed<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }

    /// A count and that many items. Memory grows with the items found, not the count claimed.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let count: usize = self.varint()?;
        let mut items = Vec::with_capacity(count.min(128));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Hands each tagged field to `known`, which says whether it knew the tag. An unknown even
    /// tag is skipped; an unknown odd one changes the meaning of the rest, so it is refused.
    pub fn fields(&mut self, mut known: impl FnMut(u32, Input<'a>) -> Parsed<bool>) -> Parsed<()> {
        loop {
            let tag: u32 = self.varint()?;
            if tag == 0 {
                return Ok(());
            }
            if !known(tag, Input(self.string()?))? && tag % 2 == 1 {
                let reason = format!("its field {tag} needs a newer release of Dovetail");
                return Err(Malformed(reason.into()));
            }
        }
    }

    /// Passes over the fields of a structure that has none yet.
    pub fn no_fields(&mut self) -> Parsed<()> {
        self.fields(|_, _| Ok(false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_at_every_width() {
        for value in (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            let mut bytes = Vec::new();
            bytes.varint(value);
            let mut input = Input(&bytes);
            assert_eq!(input.varint(), Ok(value));
            assert!(input.is_empty());
        }
    }

    #[test]
    fn oversized_varints_are_refused() {
        assert!(Input(&[0xff; 11]).varint::<u64>().is_err());
        assert!(Input(&[0x80, 0x80, 0x80, 0x80, 0x10]).varint::<u32>().is_err());
    }

    #[test]
    fn unknown_fields_are_skipped_only_if_even() {
        for (tag, accepted) in [(40, true), (41, false)] {
            let mut bytes = Vec::new();
            bytes.field(tag, b"later");
            bytes.end_fields();
            assert_eq!(Input(&bytes).no_fields().is_ok(), accepted);
        }
    }
}
