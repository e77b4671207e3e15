//! Finds traces in a root, and reads them back.

use std::collections::BTreeMap;
use std::fmt::Display;

use bytes::Bytes;

use super::events::Event;
use super::frames::Frames;
use super::outline::{End, Start};
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::codec::MasterKey;
use crate::encryption;
use crate::format::wire::Input;
use crate::store::Root;

/// No key of a shuffle starts with this, so clean-up never comes here.
const TRACES: &str = "traces";
pub(super) const START: &str = "start";
pub(super) const END: &str = "end";
const MAX_OBJECT_BYTES: usize = 256 * MIB;

pub(super) fn folder_of(start: &Start) -> String {
    let application = start.shuffle.application.name();
    format!("{TRACES}/{application}/{}-{:016x}", start.role.name(), start.id)
}

/// The objects of one trace, as a listing shows them.
pub(crate) struct Listed {
    pub application: String,
    pub id: String,
    folder: String,
    names: Vec<String>,
}

pub(crate) async fn list(root: &Root) -> Result<Vec<Listed>> {
    let mut traces = BTreeMap::new();
    for key in root.list(TRACES).await? {
        if let [_, application, trace, name] = key.split('/').collect::<Vec<_>>()[..]
            && let Some(("writer" | "reader", id)) = trace.split_once('-')
        {
            let folder = format!("{TRACES}/{application}/{trace}");
            let listed = traces.entry(folder.clone()).or_insert_with(|| {
                let (application, id) = (application.to_owned(), id.to_owned());
                Listed { application, id, folder, names: Vec::new() }
            });
            listed.names.push(name.to_owned());
        }
    }
    Ok(traces.into_values().collect())
}

impl Listed {
    /// It has none while that is being written, or once a lifecycle rule has begun to delete it.
    pub(crate) fn has_start(&self) -> bool {
        self.has(START)
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|listed| listed == name)
    }

    /// Reads its start and end.
    pub(crate) async fn open(self, root: &Root) -> Result<Trace> {
        let url = root.url(&self.folder);
        let start_bytes = fetch(root, &self.folder, START).await?;
        let start = Start::from_bytes(&start_bytes).map_err(|why| damaged(&url, START, why))?;
        let mut end = None;
        if self.has(END) {
            let read = End::from_bytes(&fetch(root, &self.folder, END).await?);
            if end.insert(read.map_err(|why| damaged(&url, END, why))?).id != start.id {
                return Err(damaged(&url, END, "it belongs to another trace"));
            }
        }
        // Parts are stored side by side, so a killed process can leave a gap before its last.
        let mut numbers: Vec<usize> = self.names.iter().flat_map(|name| name.parse()).collect();
        numbers.sort_unstable();
        let parts = numbers.iter().enumerate().take_while(|(place, number)| place == *number);
        Ok(Trace { url, part_count: parts.count(), folder: self.folder, start_bytes, start, end })
    }
}

pub struct Trace {
    pub url: String,
    pub start: Start,
    /// It is missing while the task runs, and if its process died first.
    pub end: Option<End>,
    pub part_count: usize,
    folder: String,
    start_bytes: Bytes,
}

impl Trace {
    /// Whether the events are all that the task did.
    pub fn is_whole(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.cut.is_none())
    }

    pub(crate) async fn part(&self, root: &Root, number: usize) -> Result<Bytes> {
        fetch(root, &self.folder, &number.to_string()).await
    }

    /// Fails unless one of `keys` opens the trace, or it needs none.
    pub(crate) fn unlock(&self, keys: &[&MasterKey]) -> Result<Frames> {
        let Some(encryption) = &self.start.encryption else {
            return Ok(Frames::new(&self.start_bytes, None));
        };
        match keys.iter().find_map(|key| encryption::resume(key, encryption)) {
            Some(cipher) => Ok(Frames::new(&self.start_bytes, Some(cipher))),
            None => Err(Error::denied(format!(
                "{} is encrypted{}: set `trace.key` to the job's `trace.key`, or if it had none, \
                 to its `encryption.key`",
                self.url,
                if keys.is_empty() { "" } else { " with a different key" }
            ))),
        }
    }

    /// Hands each event in `parts` to `each`, with its time in microseconds.
    pub(crate) fn read_events(
        &self,
        mut frames: Frames,
        parts: &[Bytes],
        mut each: impl FnMut(u64, Event<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut unread = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            let damaged = |why| damaged(&self.url, &number.to_string(), why);
            let mut part = Input(part);
            while !part.is_empty() {
                unread.extend(frames.open(&mut part).map_err(damaged)?);
                let (mut input, mut used) = (Input(&unread), 0);
                while let Some((kind, micros, value)) = Event::split(&mut input) {
                    used = unread.len() - input.0.len();
                    if let Some(event) = Event::parse(kind, value).map_err(damaged)? {
                        each(micros, event)?;
                    }
                }
                unread.drain(..used);
            }
        }
        let problem = match &self.end {
            Some(end) if end.frames != frames.count => {
                format!("it has {} of its {} frames", frames.count, end.frames)
            }
            _ if self.is_whole() && !unread.is_empty() => "its last event is cut".to_owned(),
            _ => return Ok(()),
        };
        Err(Error::corrupt(format!("the trace {} is damaged: {problem}", self.url)))
    }
}

async fn fetch(root: &Root, folder: &str, name: &str) -> Result<Bytes> {
    let found = root.get(&format!("{folder}/{name}"), MAX_OBJECT_BYTES).await?;
    found.ok_or_else(|| damaged(&root.url(folder), name, "it is missing"))
}

fn damaged(url: &str, name: &str, why: impl Display) -> Error {
    Error::corrupt(format!("the trace {url} is damaged in `{name}`: {why}"))
}
