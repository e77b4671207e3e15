//! The first and last objects of a trace. They hold no record, and are read without a key.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Labels;
use crate::base::error::MapAttempt;
use crate::base::limits::{MAX_MAPS, MAX_PARTITIONS};
use crate::format::envelope::Envelope;
use crate::format::object::Encryption;
use crate::format::plan::{Plan, Selection};
use crate::format::shuffle::ShuffleKey;
use crate::format::wire::{Input, Parsed, Put, ensure};
use crate::settings::{Choice, Numbers};

const START: Envelope = Envelope { magic: *b"DVTS", name: "trace's start" };
const END: Envelope = Envelope { magic: *b"DVTE", name: "trace's end" };
const WRITER: u8 = 0;
const READER: u8 = 1;
const NEWER: &str = "it needs a newer release of Dovetail";

/// Whose trace it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub id: u64,
    pub time: SystemTime,
    pub release: String,
    pub shuffle: ShuffleKey,
    pub labels: Labels,
    pub role: Role,
    pub roots: Vec<String>,
    pub settings: Vec<(String, String)>,
    pub is_shuffle_encrypted: bool,
    /// Of the trace's own frames.
    pub encryption: Option<Encryption>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Writer(WriterRole),
    /// The partitions that its plans name, in order.
    Reader(Vec<Range<u32>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WriterRole {
    pub output: MapAttempt,
    pub maps: u32,
    pub partitions: u32,
    pub fixed_width: u32,
    pub content_hash: bool,
}

impl Role {
    pub fn reader(plans: &[Plan]) -> Self {
        let mut named = BTreeSet::new();
        for part in plans.iter().flat_map(|plan| &plan.parts) {
            match &part.selection {
                Selection::Pages { partitions, .. } => {
                    named.insert((partitions.start, partitions.end));
                }
                Selection::Extents(extents) => named.extend(
                    extents.iter().map(|one| (one.partition, one.partition.saturating_add(1))),
                ),
            }
        }
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for (start, end) in named.into_iter().filter(|(start, end)| start < end) {
            match ranges.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => ranges.push(start..end),
            }
        }
        Self::Reader(ranges)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Writer(_) => "writer",
            Self::Reader(_) => "reader",
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Writer(WriterRole { output, maps, partitions, fixed_width, content_hash }) => {
                out.push(WRITER);
                out.varint(output.map);
                out.varint(output.attempt);
                [*maps, *partitions, *fixed_width].into_iter().for_each(|value| out.varint(value));
                out.push(u8::from(*content_hash));
            }
            Self::Reader(ranges) => {
                out.push(READER);
                out.count(ranges.len());
                ranges.iter().flat_map(|one| [one.start, one.end]).for_each(|at| out.varint(at));
            }
        }
    }

    fn read(input: &mut Input<'_>) -> Parsed<Self> {
        match input.byte()? {
            WRITER => {
                let output = MapAttempt { map: input.varint()?, attempt: input.varint()? };
                let (maps, partitions) = (input.varint()?, input.varint()?);
                let fits = output.map < maps && maps <= MAX_MAPS && partitions <= MAX_PARTITIONS;
                ensure(fits, "its shuffle's size is out of range")?;
                let (fixed_width, content_hash) = (input.varint()?, input.byte()? != 0);
                Ok(Self::Writer(WriterRole { output, maps, partitions, fixed_width, content_hash }))
            }
            READER => {
                let ranges: Vec<Range<u32>> =
                    input.list(|input| Ok(input.varint()?..input.varint()?))?;
                ensure(!ranges.iter().any(Range::is_empty), "a range of partitions is empty")?;
                Ok(Self::Reader(ranges))
            }
            _ => Err(NEWER.into()),
        }
    }
}

impl Start {
    pub fn is_in(&self, choice: &Choice) -> bool {
        let has = |numbers: &Numbers, number: u64| numbers.has_any_of(number..=number);
        let has_label =
            |numbers: &Numbers, name| self.labels.get(name).parse().is_ok_and(|n| has(numbers, n));
        let has_task = |numbers: &Numbers| match &self.role {
            _ if !self.labels.get("task").is_empty() => has_label(numbers, "task"),
            Role::Writer(writer) => has(numbers, writer.output.map.into()),
            Role::Reader(ranges) => ranges
                .iter()
                .any(|range| numbers.has_any_of(range.start.into()..=(range.end - 1).into())),
        };
        choice.query.as_ref().is_none_or(|ids| ids.has(self.labels.get("query")))
            && choice.stage.as_ref().is_none_or(|numbers| has_label(numbers, "stage"))
            && choice.shuffle.as_ref().is_none_or(|numbers| has(numbers, self.shuffle.id.into()))
            && choice.task.as_ref().is_none_or(has_task)
    }

    /// The engine's number for the task, or else a writer's map, or a reader's partitions.
    pub fn task(&self) -> String {
        let shown = |range: &Range<u32>| match range.len() {
            1 => range.start.to_string(),
            _ => format!("{}-{}", range.start, range.end - 1),
        };
        match (self.labels.get("task"), &self.role) {
            ("", Role::Writer(writer)) => writer.output.map.to_string(),
            ("", Role::Reader(ranges)) => {
                let more = (ranges.len() > 4).then(|| "...".to_owned());
                ranges.iter().take(4).map(shown).chain(more).collect::<Vec<_>>().join(",")
            }
            (task, _) => task.to_owned(),
        }
    }

    pub fn millis(&self) -> u64 {
        self.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        START.seal(|out| {
            out.fixed64(self.id);
            out.varint(self.millis());
            out.string(self.release.as_bytes());
            self.shuffle.write(out);
            write_pairs(self.labels.iter(), out);
            self.role.write(out);
            out.count(self.roots.len());
            self.roots.iter().for_each(|root| out.string(root.as_bytes()));
            write_pairs(self.settings.iter().map(|(name, value)| (name, value)), out);
            out.push(u8::from(self.is_shuffle_encrypted));
            if let Some(encryption) = self.encryption {
                encryption.write_field(out);
            }
            out.end_fields();
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Parsed<Self> {
        let pairs = |input: &mut Input<'_>| input.list(|input| Ok((text(input)?, text(input)?)));
        START.open(bytes, |input| {
            let (id, millis) = (input.fixed64()?, input.varint()?);
            ensure(millis < 1 << 47, "its time is out of range")?;
            let mut start = Self {
                id,
                time: UNIX_EPOCH + Duration::from_millis(millis),
                release: text(input)?,
                shuffle: ShuffleKey::read(input)?,
                labels: Labels::default()
                    .with(pairs(input)?)
                    .map_err(|_| "a label is not valid")?,
                role: Role::read(input)?,
                roots: input.list(text)?,
                settings: pairs(input)?,
                is_shuffle_encrypted: input.byte()? != 0,
                encryption: None,
            };
            input.fields(|tag, value| Encryption::read_field(tag, value, &mut start.encryption))?;
            Ok(start)
        })
    }
}

impl fmt::Display for Start {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the {} of task {}", self.role.name(), self.task())?;
        let stage = self.labels.get("stage");
        if !stage.is_empty() {
            write!(formatter, " of stage {stage}")?;
        }
        write!(formatter, " (shuffle {} of {})", self.shuffle.id, self.shuffle.application.name())
    }
}

/// How the writer or reader ended. It is stored last, so the trace is whole once it is there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct End {
    pub id: u64,
    pub outcome: Outcome,
    /// Why the events stop before the task did, if they do.
    pub cut: Option<String>,
    pub frames: u64,
    pub figures: Figures,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    /// The engine gave it up: its task failed elsewhere, was killed, or had read enough.
    #[default]
    Stopped,
    /// A writer committed, or a reader came to its end.
    Finished,
    Failed(String),
}

impl Outcome {
    /// Without the panic's message, which may quote a record.
    pub fn panicked() -> Self {
        Self::Failed("a fault in Dovetail: the library panicked".to_owned())
    }
}

/// Of the whole task, even if its trace is cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub records: u64,
    pub record_bytes: u64,
    pub stored_bytes: u64,
    pub spilled_bytes: u64,
    pub requests: u64,
    pub peak_memory: u64,
    /// From its opening to its end, with the engine's own work.
    pub lifetime_nanos: u64,
    /// In the library's calls, on the task's thread.
    pub busy_nanos: u64,
    pub wait_nanos: u64,
}

impl Figures {
    fn each(&mut self) -> [&mut u64; 9] {
        [
            &mut self.records,
            &mut self.record_bytes,
            &mut self.stored_bytes,
            &mut self.spilled_bytes,
            &mut self.requests,
            &mut self.peak_memory,
            &mut self.lifetime_nanos,
            &mut self.busy_nanos,
            &mut self.wait_nanos,
        ]
    }
}

impl End {
    pub fn to_bytes(&self) -> Vec<u8> {
        END.seal(|out| {
            out.fixed64(self.id);
            let (outcome, message) = match &self.outcome {
                Outcome::Stopped => (0, ""),
                Outcome::Finished => (1, ""),
                Outcome::Failed(message) => (2, message.as_str()),
            };
            out.push(outcome);
            out.string(message.as_bytes());
            out.string(self.cut.as_deref().unwrap_or_default().as_bytes());
            out.varint(self.frames);
            { self.figures }.each().into_iter().for_each(|figure| out.varint(*figure));
            out.end_fields();
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Parsed<Self> {
        END.open(bytes, |input| {
            let id = input.fixed64()?;
            let outcome = match (input.byte()?, text(input)?) {
                (0, _) => Outcome::Stopped,
                (1, _) => Outcome::Finished,
                (2, message) => Outcome::Failed(message),
                _ => return Err(NEWER.into()),
            };
            let cut = Some(text(input)?).filter(|reason| !reason.is_empty());
            let (frames, mut figures) = (input.varint()?, Figures::default());
            for figure in figures.each() {
                *figure = input.varint()?;
            }
            input.no_fields()?;
            Ok(Self { id, outcome, cut, frames, figures })
        })
    }
}

fn write_pairs<'a>(
    pairs: impl ExactSizeIterator<Item = (&'a String, &'a String)>,
    out: &mut Vec<u8>,
) {
    out.count(pairs.len());
    pairs.flat_map(|(name, value)| [name, value]).for_each(|text| out.string(text.as_bytes()));
}

fn text(input: &mut Input<'_>) -> Parsed<String> {
    Ok(str::from_utf8(input.string()?).map_err(|_| "a text is not UTF-8")?.to_owned())
}
