//! `dovetail inspect`: sizes, compression and skew, from the objects' indexes.

use clap::Args;
use serde_json::{Value, json};

use super::selection::Selection;
use super::text::{self, Table};
use super::{Console, SettingOptions, Status, skew};
use crate::status::Result;
use dovetail::admin::inspect::{Contents, Described, Holds, Inspection};
use dovetail::{PartitionSize, admin};

const EXAMPLES: &str = "\
It reads the end of each object, and needs no encryption key. Of a map that has several
attempts, the one written last is counted.

Examples:
  dovetail inspect s3://bucket/shuffle --app app-7
  dovetail inspect /mnt/shuffle --app app-7 --shuffle 3 --objects";

/// Show each shuffle's records, compression and skew
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Inspect {
    #[command(flatten)]
    selection: Selection,
    /// Also show each object
    #[arg(long)]
    objects: bool,
}

impl Inspect {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let (client, filter) = self.selection.open(settings)?;
        let with_objects = self.objects || filter.key.is_some();
        let (mut shuffles, mut unreadable, mut unfinished) = (Vec::new(), 0, 0);
        let show = |contents: Contents| {
            unreadable += contents.unreadable.len();
            unfinished += contents.unfinished;
            print(&contents, console);
            shuffles.push(to_json(&contents));
        };
        admin::block_on(&client, async {
            let inspection =
                Inspection::look(&client, filter, &console.progress("listing", "objects")).await?;
            super::ls::mention_denied(inspection.denied(), console);
            let read = console.progress("inspecting", "objects");
            inspection.finish(with_objects, &read, show).await
        })?;
        console.line(format_args!("{}.", text::counted(shuffles.len() as u64, "shuffle")));
        console.json(|| json!({"shuffles": shuffles}));
        Ok(match (unreadable, unfinished) {
            (0, 0) => Status::Fine,
            (0, _) => Status::Incomplete,
            _ => Status::Wrong,
        })
    }
}

fn ratio(size: &PartitionSize) -> Option<f64> {
    (size.stored_bytes > 0).then(|| size.record_bytes as f64 / size.stored_bytes as f64)
}

fn summary(size: &PartitionSize) -> String {
    let (raw, stored) = (text::bytes(size.record_bytes), text::bytes(size.stored_bytes));
    let ratio = ratio(size).map(|ratio| format!(" (compression {ratio:.2})")).unwrap_or_default();
    let (count, unit) = if size.rows > 0 { (size.rows, "row") } else { (size.records, "record") };
    format!("{}, {raw} stored as {stored}{ratio}", text::counted(count, unit))
}

fn with_sizes(mut described: Value, size: &PartitionSize) -> Value {
    described["records"] = size.records.into();
    described["rows"] = size.rows.into();
    described["record_bytes"] = size.record_bytes.into();
    described["stored_bytes"] = size.stored_bytes.into();
    described["compression_ratio"] = ratio(size).into();
    described
}

fn print(contents: &Contents, console: &Console) {
    let Contents { application, shuffle, packs, .. } = contents;
    for (url, reason) in &contents.unreadable {
        console.warn(format_args!("{url} is left out: {reason}"));
    }
    let encrypted = if contents.is_encrypted { ", encrypted" } else { "" };
    console.line(format_args!("{application}, shuffle {shuffle}{encrypted}"));
    let maps = text::counted(contents.maps, "map");
    console.line(format_args!("  {maps}: {}", summary(&contents.total)));
    let beside = [
        (packs.objects, "pack", format!(" of {}", text::bytes(packs.bytes))),
        (contents.other_attempts, "other attempt", String::new()),
        (contents.unreadable.len() as u64, "unreadable object", String::new()),
        (contents.unfinished, "unfinished object", String::new()),
    ];
    for (count, noun, more) in beside.into_iter().filter(|kind| kind.0 > 0) {
        console.line(format_args!("  Also {}{more}", text::counted(count, noun)));
    }
    if contents.maps > 0 {
        skew::print(&contents.skew, console);
    }
    if let Some(objects) = &contents.objects {
        let mut table = Table::new(&["OBJECT", ">SIZE", "HOLDS", "URL"]);
        objects.iter().for_each(|object| table.row(row(object)));
        table.lines().for_each(|line| console.line(format!("    {line}")));
    }
    console.line("");
}

fn row(Described { url, bytes, holds }: &Described) -> [String; 4] {
    let (name, holds) = match holds {
        Holds::Map(output, size) => {
            (format!("map {}, attempt {}", output.map, output.attempt), summary(size))
        }
        Holds::Pack { maps, partitions } => {
            ("pack".into(), format!("partitions {partitions:?} of {}", text::counted(*maps, "map")))
        }
    };
    [name, text::bytes(*bytes), holds, url.clone()]
}

fn to_json(contents: &Contents) -> Value {
    let mut described = json!({
        "application": contents.application, "shuffle": contents.shuffle,
        "encrypted": contents.is_encrypted,
        "maps": contents.maps, "other_attempts": contents.other_attempts,
        "unreadable_objects": contents.unreadable.len(), "unfinished_objects": contents.unfinished,
        "packs": contents.packs.objects, "pack_bytes": contents.packs.bytes,
        "partitions": skew::to_json(&contents.skew),
    });
    if let Some(objects) = &contents.objects {
        described["objects"] = objects.iter().map(object_to_json).collect();
    }
    with_sizes(described, &contents.total)
}

fn object_to_json(Described { url, bytes, holds }: &Described) -> Value {
    let mut described = match holds {
        Holds::Map(output, size) => {
            with_sizes(json!({"kind": "map", "map": output.map, "attempt": output.attempt}), size)
        }
        Holds::Pack { maps, partitions } => {
            json!({"kind": "pack", "maps": maps, "partitions": [partitions.start, partitions.end]})
        }
    };
    described["url"] = url.as_str().into();
    described["bytes"] = (*bytes).into();
    described
}
