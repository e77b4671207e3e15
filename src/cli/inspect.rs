//! `dovetail inspect`: sizes, compression and skew, from the objects' indexes.

use std::collections::HashMap;

use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::expected::Expected;
use super::object::{NO_FOOTER, Object};
use super::progress::Progress;
use super::selection::Selection;
use super::skew::Skew;
use super::text::{self, Table};
use super::{Console, SettingOptions, Status};
use crate::admin::filter::Filter;
use crate::admin::key::Kind;
use crate::admin::survey::{Stored, Survey};
use crate::client::Client;
use crate::error::{ErrorKind, Result};
use crate::format::index::PartitionSize;

const OBJECTS_SIDE_BY_SIDE: usize = 32;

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

/// The sums over one shuffle.
#[derive(Default)]
struct Contents {
    maps: u64,
    other_attempts: u64,
    unreadable: u64,
    unfinished: u64,
    is_encrypted: bool,
    partitions: u32,
    total: PartitionSize,
    by_partition: HashMap<u32, PartitionSize>,
    /// Each object's row and JSON, if they are wanted.
    objects: Vec<([String; 4], Value)>,
}

struct Inspection<'a> {
    client: &'a Client,
    survey: &'a Survey,
    expected: Expected<'a>,
    filter: &'a Filter,
    console: &'a Console,
    progress: Progress,
    shows_objects: bool,
}

fn ratio(size: &PartitionSize) -> Option<f64> {
    (size.stored_bytes > 0).then(|| size.record_bytes as f64 / size.stored_bytes as f64)
}

fn summary(size: &PartitionSize) -> String {
    let (raw, stored) = (text::bytes(size.record_bytes), text::bytes(size.stored_bytes));
    let ratio = ratio(size).map(|ratio| format!(" (compression {ratio:.2})")).unwrap_or_default();
    format!("{}, {raw} stored as {stored}{ratio}", text::counted(size.records, "record"))
}

fn with_sizes(mut described: Value, size: &PartitionSize) -> Value {
    described["records"] = size.records.into();
    described["record_bytes"] = size.record_bytes.into();
    described["stored_bytes"] = size.stored_bytes.into();
    described["compression_ratio"] = ratio(size).into();
    described
}

impl Inspect {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let (client, filter) = &self.selection.open(settings)?;
        client.runtime().block_on(async {
            let survey =
                &Survey::take(client, filter, &console.progress("listing", "objects")).await?;
            survey.require_match(filter)?;
            let progress = console.progress("inspecting", "objects");
            progress.expect(survey.shuffles().map(|(.., shuffle)| shuffle.all.objects).sum());
            let shows_objects = self.objects || filter.key.is_some();
            let expected = Expected::of(survey, filter).await?;
            let inspection =
                Inspection { client, survey, expected, filter, console, progress, shows_objects };
            let (mut shuffles, mut unreadable, mut unfinished) = (Vec::new(), 0, 0);
            for (name, id, _) in survey.shuffles() {
                let contents = inspection.read(name, id).await?;
                unreadable += contents.unreadable;
                unfinished += contents.unfinished;
                shuffles.push(inspection.report(name, id, contents));
            }
            console.line(format_args!("{}.", text::counted(shuffles.len() as u64, "shuffle")));
            console.json(|| json!({"shuffles": shuffles}));
            Ok(match (unreadable, unfinished) {
                (0, 0) => Status::Fine,
                (0, _) => Status::Incomplete,
                _ => Status::Wrong,
            })
        })
    }
}

impl Inspection<'_> {
    fn open(&self, stored: &Stored) -> Object {
        let root = self.survey.roots[stored.root].clone();
        Object { client: self.client.clone(), root, key: stored.entry.key.clone() }
    }

    async fn read(&self, name: &str, id: u32) -> Result<Contents> {
        let all: Vec<_> = self.survey.outputs(name, Some(id), self.filter).try_collect().await?;
        let map_of = |stored| match Stored::kind(stored) {
            Some(Kind::Map(output)) => Some((output, stored)),
            _ => None,
        };
        let mut maps: Vec<_> = all.iter().filter_map(map_of).collect();
        maps.sort_by_key(|(it, stored)| (it.map, std::cmp::Reverse((stored.entry.modified, *it))));
        self.progress.add((all.len() - maps.len()) as u64, 0);
        let reads = maps.into_iter().map(|(output, stored)| async move {
            (output, stored, self.open(stored).index().await)
        });
        let mut reads = stream::iter(reads).buffered(OBJECTS_SIDE_BY_SIDE);
        let (mut contents, mut last_map) = (Contents::default(), None);
        while let Some((output, stored, outcome)) = reads.next().await {
            self.progress.add(1, 0);
            let Some((footer, extents)) = self.sift(stored, outcome, &mut contents)? else {
                continue;
            };
            if last_map.replace(output.map) == Some(output.map) {
                contents.other_attempts += 1;
            } else {
                contents.maps += 1;
                contents.partitions = footer.partitions.max(contents.partitions);
                contents.is_encrypted |= footer.object.encryption.is_some();
                for extent in &extents {
                    contents.total.add(extent);
                    contents.by_partition.entry(extent.partition).or_default().add(extent);
                }
            }
            if self.shows_objects {
                let mut size = PartitionSize::default();
                extents.iter().for_each(|extent| size.add(extent));
                let details = json!({"kind": "map", "map": output.map, "attempt": output.attempt});
                let name = format!("map {}, attempt {}", output.map, output.attempt);
                let details = with_sizes(details, &size);
                contents.objects.push(self.describe(stored, name, summary(&size), details));
            }
        }
        for stored in all.iter().filter(|it| self.shows_objects && it.kind() == Some(Kind::Pack)) {
            let outcome = self.open(stored).pack().await;
            let Some(pack) = self.sift(stored, outcome, &mut contents)? else { continue };
            let (maps, range) = (pack.members.len() as u64, pack.partitions);
            let holds = format!("partitions {range:?} of {}", text::counted(maps, "map"));
            let details =
                json!({"kind": "pack", "maps": maps, "partitions": [range.start, range.end]});
            contents.objects.push(self.describe(stored, "pack".into(), holds, details));
        }
        Ok(contents)
    }

    /// What was read, if anything. Counts an object that is left out, unless it has gone.
    fn sift<T>(
        &self,
        stored: &Stored,
        read: Result<Option<T>>,
        contents: &mut Contents,
    ) -> Result<Option<T>> {
        let reason = match read {
            Ok(Some(found)) => return Ok(Some(found)),
            Ok(None) if self.expected.may_be_growing(stored) => {
                contents.unfinished += 1;
                return Ok(None);
            }
            Ok(None) => NO_FOOTER.to_owned(),
            Err(error) if error.kind() == ErrorKind::OutputLost => return Ok(None),
            Err(error) if error.kind() == ErrorKind::OutputCorrupt => error.to_string(),
            Err(error) => return Err(error),
        };
        self.console.warn(format_args!("{} is left out: {reason}", self.survey.url(stored)));
        contents.unreadable += 1;
        Ok(None)
    }

    fn describe(
        &self,
        stored: &Stored,
        name: String,
        holds: String,
        mut details: Value,
    ) -> ([String; 4], Value) {
        let (url, bytes) = (self.survey.url(stored), stored.entry.bytes);
        details["url"] = url.as_str().into();
        details["bytes"] = bytes.into();
        ([name, text::bytes(bytes), holds, url], details)
    }

    fn report(&self, name: &str, id: u32, contents: Contents) -> Value {
        let (console, packs) = (self.console, self.survey.applications[name].shuffles[&id].packs);
        let encrypted = if contents.is_encrypted { ", encrypted" } else { "" };
        console.line(format_args!("{name}, shuffle {id}{encrypted}"));
        let maps = text::counted(contents.maps, "map");
        console.line(format_args!("  {maps}: {}", summary(&contents.total)));
        let beside = [
            (packs.objects, "pack", format!(" of {}", text::bytes(packs.bytes))),
            (contents.other_attempts, "other attempt", String::new()),
            (contents.unreadable, "unreadable object", String::new()),
            (contents.unfinished, "unfinished object", String::new()),
        ];
        for (count, noun, more) in beside.into_iter().filter(|kind| kind.0 > 0) {
            console.line(format_args!("  Also {}{more}", text::counted(count, noun)));
        }
        let skew = Skew::new(contents.partitions, contents.by_partition.into_values());
        if contents.maps > 0 {
            skew.print(console);
        }
        let mut described = json!({
            "application": name, "shuffle": id, "encrypted": contents.is_encrypted,
            "maps": contents.maps, "other_attempts": contents.other_attempts,
            "unreadable_objects": contents.unreadable, "unfinished_objects": contents.unfinished,
            "packs": packs.objects, "pack_bytes": packs.bytes, "partitions": skew.to_json(),
        });
        if self.shows_objects {
            let (rows, objects): (Vec<_>, Vec<_>) = contents.objects.into_iter().unzip();
            let mut table = Table::new(&["OBJECT", ">SIZE", "HOLDS", "URL"]);
            rows.into_iter().for_each(|row| table.row(row));
            table.lines().for_each(|line| console.line(format!("    {line}")));
            described["objects"] = objects.into();
        }
        console.line("");
        with_sizes(described, &contents.total)
    }
}
