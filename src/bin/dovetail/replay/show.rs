//! `dovetail replay show`.

use std::time::Duration;

use serde_json::json;

use super::Chosen;
use super::list::{self, seconds};
use crate::status::Result;
use crate::{Console, Status, text};
use dovetail::ErrorKind;
use dovetail::admin::replay::{Contents, Role, Trace};

pub(super) fn show(chosen: &Chosen<'_>) -> Result<Status> {
    chosen.require_some()?;
    let (console, mut status, mut shown) = (chosen.console, chosen.status(), Vec::new());
    for trace in &chosen.traces {
        if !shown.is_empty() {
            console.line("");
        }
        print_outline(console, trace);
        let mut described = list::describe(trace);
        match chosen.load(trace).and_then(|loaded| Contents::of(&loaded)) {
            Ok(contents) => {
                print_contents(console, &contents, &trace.start.role);
                described["contents"] = to_json(&contents);
            }
            // The rest is of use without the key.
            Err(error) if chosen.library.lacks_key(trace) => {
                console.line(format_args!("{error}."));
                described["error"] = error.to_string().into();
            }
            Err(error) if error.kind() == ErrorKind::OutputCorrupt => {
                console.warn(&error);
                (described["error"], status) = (error.to_string().into(), Status::Wrong);
            }
            Err(error) => return Err(error.into()),
        }
        if let Some(end) = &trace.end {
            console.table(&list::figures_table(&trace.start.role, [("original", end.figures)]));
        }
        list::remarks(trace).into_iter().for_each(|remark| console.line(remark));
        shown.push(described);
    }
    console.json(|| json!({"traces": shown, "damaged": chosen.damaged}));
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

fn print_contents(console: &Console, contents: &Contents, role: &Role) {
    let units = match role {
        Role::Writer(_) if contents.batches == 1 => "1 batch".to_owned(),
        Role::Writer(_) => format!("{} batches", text::count(contents.batches)),
        Role::Reader(_) => {
            let named =
                [(contents.plans, "plan"), (contents.maps, "map"), (contents.packs, "pack")];
            field(console, "input", named.map(|(n, noun)| text::counted(n, noun)).join(", "));
            text::counted(contents.blocks, "block")
        }
    };
    let (records, bytes) = (text::counted(contents.records, "record"), text::bytes(contents.bytes));
    field(console, "recorded", format_args!("{records} in {units}, stored in {bytes}"));
    let [last, pause] = [contents.last_micros, contents.longest_pause_micros]
        .map(|micros| text::time(Duration::from_micros(micros)));
    field(console, "timing", format_args!("last event after {last}, longest pause {pause}"));
}

fn to_json(contents: &Contents) -> serde_json::Value {
    json!({
        "bytes": contents.bytes,
        "records": contents.records,
        "batches": contents.batches,
        "blocks": contents.blocks,
        "plans": contents.plans,
        "maps": contents.maps,
        "packs": contents.packs,
        "last_event_seconds": seconds(contents.last_micros.saturating_mul(1000)),
        "longest_pause_seconds": seconds(contents.longest_pause_micros.saturating_mul(1000)),
    })
}
