//! `dovetail replay list`, and how all three actions describe a trace.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};

use super::Chosen;
use crate::Status;
use crate::text::{self, Table};
use dovetail::admin::replay::{Figures, Outcome, Role, Trace};

pub(super) fn list(chosen: &Chosen<'_>) -> Status {
    let Chosen { console, library, traces, damaged, .. } = chosen;
    let mut table = Table::new(&[
        "ID",
        "STARTED",
        "APPLICATION",
        "QUERY",
        ">STAGE",
        ">TASK",
        "ROLE",
        ">SHUFFLE",
        ">RECORDS",
        "OUTCOME",
    ]);
    for trace in traces {
        let start = &trace.start;
        let label = |name| Some(start.labels.get(name)).filter(|text| !text.is_empty());
        let cut = if cut_short(trace).is_some() { ", cut short" } else { "" };
        table.row([
            short_id(trace),
            started(trace),
            start.shuffle.application.name().to_owned(),
            label("query").unwrap_or("-").to_owned(),
            label("stage").unwrap_or("-").to_owned(),
            start.task(),
            start.role.name().to_owned(),
            start.shuffle.id.to_string(),
            trace.end.as_ref().map_or("-".to_owned(), |end| text::count(end.figures.records)),
            format!("{}{cut}", outcome(trace)),
        ]);
    }
    if !traces.is_empty() {
        console.table(&table);
    }
    let count = text::counted(traces.len() as u64, "trace");
    console.line(format_args!("{count} in {}.", library.place()));
    let described = || Value::from_iter(traces.iter().map(describe));
    console.json(|| json!({"traces": described(), "damaged": damaged}));
    chosen.status()
}

pub(super) fn short_id(trace: &Trace) -> String {
    format!("{:08x}", trace.start.id >> 32)
}

pub(super) fn started(trace: &Trace) -> String {
    DateTime::<Utc>::from(trace.start.time).to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub(super) fn outcome(trace: &Trace) -> &'static str {
    match trace.end.as_ref().map(|end| &end.outcome) {
        None => "unfinished",
        Some(Outcome::Finished) => "finished",
        Some(Outcome::Stopped) => "stopped",
        Some(Outcome::Failed(_)) => "failed",
    }
}

fn cut_short(trace: &Trace) -> Option<&str> {
    trace.end.as_ref()?.cut.as_deref()
}

/// What a person should know before trusting a trace, as sentences.
pub(super) fn remarks(trace: &Trace) -> Vec<String> {
    let role = trace.start.role.name();
    let ending = match trace.end.as_ref().map(|end| &end.outcome) {
        None => Some(
            "The trace is unfinished: its task still runs, or its process ended before all of the \
             trace was stored."
                .to_owned(),
        ),
        Some(Outcome::Finished) => None,
        Some(Outcome::Stopped) => Some(format!("The engine stopped the {role} before its end.")),
        Some(Outcome::Failed(message)) => Some(format!("The {role} failed: {message}")),
    };
    let cut = cut_short(trace).map(|reason| format!("The trace is cut short: {reason}."));
    ending.into_iter().chain(cut).collect()
}

pub(super) fn describe(trace: &Trace) -> Value {
    let start = &trace.start;
    let pair = |(name, value): (&String, &String)| (name.clone(), json!(value));
    let failure = trace.end.as_ref().and_then(|end| match &end.outcome {
        Outcome::Failed(message) => Some(message),
        _ => None,
    });
    let original = trace.end.as_ref().map(|end| {
        let mut original = figures(&end.figures, &start.role);
        original["lifetime_seconds"] = seconds(end.figures.lifetime_nanos);
        original
    });
    let mut described = json!({
        "id": format!("{:016x}", start.id),
        "url": trace.url,
        "started": started(trace),
        "release": start.release,
        "application": start.shuffle.application.name(),
        "shuffle": start.shuffle.id,
        "task": start.task(),
        "labels": Map::from_iter(start.labels.iter().map(pair)),
        "roots": start.roots,
        "settings": Map::from_iter(start.settings.iter().map(|(name, value)| pair((name, value)))),
        "role": start.role.name(),
        "encrypted": start.encryption.is_some(),
        "outcome": outcome(trace),
        "failure": failure,
        "whole": trace.is_whole(),
        "cut_short": cut_short(trace),
        "original": original,
    });
    described[start.role.name()] = match &start.role {
        Role::Writer(writer) => json!({
            "map": writer.output.map,
            "attempt": writer.output.attempt,
            "partitions": writer.partitions,
            "fixed_width": writer.fixed_width,
        }),
        Role::Reader(ranges) => {
            let ranges = ranges.iter().map(|one| json!({"first": one.start, "last": one.end - 1}));
            json!({"partitions": Value::from_iter(ranges)})
        }
    };
    described
}

pub(super) fn figures(figures: &Figures, role: &Role) -> Value {
    let mut described = json!({
        "records": figures.records,
        "record_bytes": figures.record_bytes,
        "stored_bytes": figures.stored_bytes,
        "peak_memory": figures.peak_memory,
        "busy_seconds": seconds(figures.busy_nanos),
        "wait_seconds": seconds(figures.wait_nanos),
    });
    match role {
        Role::Writer(_) => described["spilled_bytes"] = figures.spilled_bytes.into(),
        Role::Reader(_) => described["requests"] = figures.requests.into(),
    }
    described
}

pub(super) fn seconds(nanos: u64) -> Value {
    json!(nanos as f64 / 1e9)
}

/// One row for each of some runs of a task.
pub(super) fn figures_table<'a>(
    role: &Role,
    runs: impl IntoIterator<Item = (&'a str, Figures)>,
) -> Table {
    let is_writer = matches!(role, Role::Writer(_));
    let last = if is_writer { ">SPILLED" } else { ">REQUESTS" };
    let mut table =
        Table::new(&["RUN", ">RECORDS", ">SIZE", ">STORED", ">BUSY", ">WAITING", ">MEMORY", last]);
    let time = |nanos| text::time(std::time::Duration::from_nanos(nanos));
    for (name, run) in runs {
        table.row([
            name.to_owned(),
            text::count(run.records),
            text::bytes(run.record_bytes),
            text::bytes(run.stored_bytes),
            time(run.busy_nanos),
            time(run.wait_nanos),
            text::bytes(run.peak_memory),
            if is_writer { text::bytes(run.spilled_bytes) } else { text::count(run.requests) },
        ]);
    }
    table
}
