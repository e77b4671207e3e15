//! Applications and shuffles, and the key prefixes that belong to them.

use std::sync::Arc;

use super::envelope::Envelope;
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::limits::{self, MAX_MAPS, MAX_PARTITIONS};

const ENVELOPE: Envelope = Envelope { magic: *b"DVSH", name: "shuffle descriptor" };
const SIGNED_ONLY_FIELD: u32 = 2;
const MAX_LABEL_CHARS: usize = 64;
const MAX_NAME_BYTES: usize = MAX_LABEL_CHARS + 17;
const MAX_PREFIXES: u32 = 256;
/// Neighbouring maps share a prefix, so that a small shuffle has few prefixes to list.
const MAPS_PER_PREFIX: u32 = 8;

/// One run of an engine. Its name is a single safe key segment, whatever it was parsed from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Application {
    name: Arc<str>,
    prefixes: u32,
}

fn is_name_char(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '-' | '_')
}

fn checksum(text: &str) -> String {
    format!("{:08x}", crc::of(text.as_bytes()))
}

impl Application {
    /// The label only helps people to find the data; the nonce makes the name unique. Lower case
    /// keeps words such as `SlowDown` out of keys, where S3 clients take them for errors.
    pub fn new(label: &str, nonce: u64, prefixes: u32) -> Self {
        Self { name: format!("{}-{nonce:016x}", Self::stem(label)).into(), prefixes }
    }

    /// One that nobody can resume. Its name says so, by ending in the checksum of the rest, so
    /// that what it leaves is known for that even where it had no lease.
    pub fn disposable(label: &str, serial: u32, prefixes: u32) -> Self {
        let start = format!("{}-{serial:08x}", Self::stem(label));
        Self { name: format!("{start}{}", checksum(&start)).into(), prefixes }
    }

    pub fn is_disposable(name: &str) -> bool {
        let halves = name.split_at_checked(name.len().saturating_sub(8));
        halves.is_some_and(|(start, end)| checksum(start) == end)
    }

    /// What a label becomes at the start of a name.
    pub fn stem(label: &str) -> String {
        let label = if label.is_empty() { "app" } else { label };
        let lower = label.chars().take(MAX_LABEL_CHARS).map(|letter| letter.to_ascii_lowercase());
        lower.map(|character| if is_name_char(character) { character } else { '_' }).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every key prefix under which the application can have objects.
    pub fn key_prefixes(&self) -> Vec<String> {
        (0..self.prefixes).map(|spread| format!("{spread:02x}/{}", self.name)).collect()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.string(self.name.as_bytes());
        out.varint(self.prefixes);
    }

    pub fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let name = str::from_utf8(input.string()?).unwrap_or_default();
        let safe = (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_name_char);
        ensure(safe, "its application name could point outside the configured roots")?;
        let prefixes = input.varint()?;
        ensure((1..=MAX_PREFIXES).contains(&prefixes), "its prefix count is out of range")?;
        Ok(Self { name: name.into(), prefixes })
    }
}

/// Names one shuffle among all applications.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShuffleKey {
    pub application: Application,
    pub id: u32,
}

impl ShuffleKey {
    /// The key prefix of a map's objects.
    pub fn key_prefix(&self, map: u32) -> String {
        let Application { name, prefixes } = &self.application;
        let start = crc::append(crc::of(name.as_bytes()), &self.id.to_le_bytes());
        let spread = (start % prefixes + map / MAPS_PER_PREFIX) % prefixes;
        format!("{spread:02x}/{name}/{}", self.id)
    }

    /// The distinct key prefixes of the first `maps` maps.
    pub fn key_prefixes(&self, maps: u32) -> Vec<String> {
        let groups = maps.div_ceil(MAPS_PER_PREFIX).min(self.application.prefixes);
        (0..groups).map(|group| self.key_prefix(group * MAPS_PER_PREFIX)).collect()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.application.write(out);
        out.varint(self.id);
    }

    pub fn read(input: &mut Input<'_>) -> Parsed<Self> {
        Ok(Self { application: Application::read(input)?, id: input.varint()? })
    }
}

/// Describes a registered shuffle. The driver sends it to the map tasks, which need it to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shuffle {
    pub(crate) key: ShuffleKey,
    maps: u32,
    partitions: u32,
    /// Only a shuffle from before footers were signed does.
    pub(crate) takes_unsigned_outputs: bool,
}

impl Shuffle {
    pub(crate) fn new(key: ShuffleKey, maps: u32, partitions: u32) -> Result<Self> {
        limits::check("maps", maps as usize, MAX_MAPS as usize)?;
        limits::check("partitions", partitions as usize, MAX_PARTITIONS as usize)?;
        Ok(Self { key, maps, partitions, takes_unsigned_outputs: false })
    }

    /// The id that the shuffle was registered with.
    pub fn id(&self) -> u32 {
        self.key.id
    }

    /// How many maps it has.
    pub fn maps(&self) -> u32 {
        self.maps
    }

    /// How many partitions it has.
    pub fn partitions(&self) -> u32 {
        self.partitions
    }

    /// Serialises the descriptor, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(|out| self.write(out))
    }

    /// Parses what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, Self::read)
    }

    pub(crate) fn check_map(&self, map: u32) -> Result<()> {
        if map >= self.maps {
            let (id, maps) = (self.id(), self.maps);
            return Err(Error::invalid(format!("no map {map}: shuffle {id} has {maps} maps")));
        }
        Ok(())
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.key.write(out);
        out.varint(self.maps);
        out.varint(self.partitions);
        if !self.takes_unsigned_outputs {
            out.field(SIGNED_ONLY_FIELD, &[]);
        }
        out.end_fields();
    }

    pub(crate) fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let (key, maps, partitions) = (ShuffleKey::read(input)?, input.varint()?, input.varint()?);
        let mut takes_unsigned_outputs = true;
        input.fields(|tag, _| {
            takes_unsigned_outputs &= tag != SIGNED_ONLY_FIELD;
            Ok(tag == SIGNED_ONLY_FIELD)
        })?;
        let shuffle =
            Self::new(key, maps, partitions).map_err(|_| "its size is over the limits")?;
        Ok(Self { takes_unsigned_outputs, ..shuffle })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reparse(application: &Application) -> Parsed<Application> {
        let mut bytes = Vec::new();
        application.write(&mut bytes);
        Application::read(&mut Input(&bytes))
    }

    #[test]
    fn any_label_gives_a_safe_name() {
        for label in ["", "../../etc", "SlowDown", "naïve job/1", &"é".repeat(500)] {
            let application = Application::new(label, u64::MAX, 16);
            assert!(!application.name().contains(['/', '.', 'S']));
            assert_eq!(reparse(&application), Ok(application));
        }
    }

    #[test]
    fn a_name_that_leaves_the_root_is_refused() {
        for name in ["..", "a/../../b", "/etc", ""] {
            assert!(reparse(&Application { name: name.into(), prefixes: 16 }).is_err(), "{name}");
        }
    }

    #[test]
    fn the_listed_prefixes_cover_every_map() {
        let key = ShuffleKey { application: Application::new("job", 7, 5), id: 3 };
        for maps in [1, 8, 9, 40, 41, 1000] {
            let listed = key.key_prefixes(maps);
            assert!((0..maps).all(|map| listed.contains(&key.key_prefix(map))));
            assert_eq!(listed.len(), maps.div_ceil(8).min(5) as usize);
        }
    }
}
