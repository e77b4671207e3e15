//! `dovetail replay show`.

use std::time::Duration;

use serde_json::json;

use super::Library;
use super::list::{self, seconds};
use crate::cli::{Console, Status, text};
use crate::error::{ErrorKind, Result};
use crate::format::plan::Plan;
use crate::trace::events::Event;
use crate::trace::outline::Role;
use crate::trace::stored::Trace;

/// What only a trace's events tell.
#[derive(Default)]
struct Contents {
    bytes: u64,
    records: u64,
    batches: u64,
    blocks: u64,
    plans: u64,
    maps: u64,
    packs: u64,
    last_micros: u64,
    longest_pause_micros: u64,
}

pub(super) fn show(library: &Library<'_>) -> Result<Status> {
    library.require_some()?;
    let (console, mut status, mut shown) = (library.console, library.status(), Vec::new());
    for trace in &library.traces {
        if !shown.is_empty() {
            console.line("");
        }
        print_outline(console, trace);
        let mut described = list::describe(trace);
        match Contents::of(library, trace) {
            Ok(contents) => {
                contents.print(console, &trace.start.role);
                described["contents"] = contents.to_json();
            }
            // The rest is of use without the key.
            Err(error) if library.unlock(trace).is_err() => {
                console.line(format_args!("{error}."));
                described["error"] = error.to_string().into();
            }
            Err(error) if error.kind() == ErrorKind::OutputCorrupt => {
                console.warn(&error);
                (described["error"], status) = (error.to_string().into(), Status::Wrong);
            }
            Err(error) => return Err(error),
        }
        if let Some(end) = &trace.end {
            console.table(&list::figures_table(&trace.start.role, [("original", end.figures)]));
        }
        list::remarks(trace).into_iter().for_each(|remark| console.line(remark));
        shown.push(described);
    }
    console.json(|| json!({"traces": shown, "damaged": library.damaged}));
    Ok(status)
}

fn field(console: &Console, name: &str, value: impl std::fmt::Display) {
    console.line(format_args!("  {name:10}{value}"));
}

fn print_outline(console: &Console, trace: &Trace) {
    fn pairs<'a>(pairs: impl Iterator<Item = (&'a String, &'a String)>) -> String {
        let shown: Vec<_> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
        if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
    }
    let start = &trace.start;
    console.line(format_args!("Trace {}: {start}", list::short_id(trace)));
    field(console, "url", &trace.url);
    field(console, "release", &start.release);
    field(console, "started", list::started(trace));
    if let Some(end) = &trace.end {
        let lifetime = text::time(Duration::from_nanos(end.figures.lifetime_nanos));
        field(console, "outcome", format_args!("{} after {lifetime}", list::outcome(trace)));
    }
    field(console, "labels", pairs(start.labels.iter()));
    field(console, "roots", start.roots.join(", "));
    field(console, "settings", pairs(start.settings.iter().map(|(name, value)| (name, value))));
    if let Role::Writer(writer) = &start.role {
        let (map, attempt, width) = (writer.output.map, writer.output.attempt, writer.fixed_width);
        let partitions = text::counted(writer.partitions.into(), "partition");
        let output = format!("map {map}, attempt {attempt}, {partitions}, fixed width {width}");
        field(console, "output", output);
    }
}

impl Contents {
    fn of(library: &Library<'_>, trace: &Trace) -> Result<Self> {
        let loaded = library.load(trace)?;
        let bytes = loaded.parts.iter().map(|part| part.len() as u64).sum();
        let mut contents = Self { bytes, ..Self::default() };
        loaded.events(|micros, event| contents.add(micros, event))?;
        Ok(contents)
    }

    fn add(&mut self, micros: u64, event: Event<'_>) -> Result<()> {
        let pause = micros.saturating_sub(std::mem::replace(&mut self.last_micros, micros));
        self.longest_pause_micros = self.longest_pause_micros.max(pause);
        match event {
            Event::Batch { lengths, .. } => {
                self.batches += 1;
                self.records += lengths.len() as u64;
            }
            Event::Plan(bytes) => {
                let plan = Plan::from_bytes(bytes)?;
                self.plans += 1;
                self.maps += plan.attempts().len() as u64;
                self.packs += plan.packs.len() as u64;
            }
            Event::Block { .. } => self.blocks += 1,
            Event::Delivery(digest) => self.records += digest.records,
            Event::Attachment(_) | Event::Commit(_) => {}
        }
        Ok(())
    }

    fn print(&self, console: &Console, role: &Role) {
        let units = match role {
            Role::Writer(_) if self.batches == 1 => "1 batch".to_owned(),
            Role::Writer(_) => format!("{} batches", text::count(self.batches)),
            Role::Reader(_) => {
                let named = [(self.plans, "plan"), (self.maps, "map"), (self.packs, "pack")];
                field(console, "input", named.map(|(n, noun)| text::counted(n, noun)).join(", "));
                text::counted(self.blocks, "block")
            }
        };
        let (records, bytes) = (text::counted(self.records, "record"), text::bytes(self.bytes));
        field(console, "recorded", format_args!("{records} in {units}, stored in {bytes}"));
        let [last, pause] = [self.last_micros, self.longest_pause_micros]
            .map(|micros| text::time(Duration::from_micros(micros)));
        field(console, "timing", format_args!("last event after {last}, longest pause {pause}"));
    }

    fn to_json(&self) -> serde_json::Value {
        json!({
            "bytes": self.bytes,
            "records": self.records,
            "batches": self.batches,
            "blocks": self.blocks,
            "plans": self.plans,
            "maps": self.maps,
            "packs": self.packs,
            "last_event_seconds": seconds(self.last_micros.saturating_mul(1000)),
            "longest_pause_seconds": seconds(self.longest_pause_micros.saturating_mul(1000)),
        })
    }
}
