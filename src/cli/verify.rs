//! `dovetail verify`: reads everything, and names what is damaged.

use std::collections::BTreeSet;

use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::damage::{Damage, Findings, examine};
use super::expected::Expected;
use super::object::{NO_FOOTER, Object};
use super::selection::Selection;
use super::{Console, SettingOptions, Status, ls, text};
use crate::admin::key::Kind;
use crate::admin::survey::{LeaseTerms, Survey, Tally};
use crate::error::{Error, ErrorKind, Result};

const SIDE_BY_SIDE: usize = 16;

const EXAMPLES: &str = "\
Encrypted blocks are checked against their checksums. With `encryption.key`, those in maps'
objects are decrypted and decoded too.

Examples:
  dovetail verify s3://bucket/shuffle
  dovetail verify /mnt/shuffle --app app-7 --shuffle 3";

/// Read everything, and name each damaged object and block
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Verify {
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default)]
struct Report {
    read: Tally,
    blocks: u64,
    sealed_blocks: u64,
    damaged_objects: u64,
    vanished: u64,
    denied: u64,
    damage: Vec<Value>,
    unfinished: Vec<String>,
    missing: Vec<String>,
}

impl Verify {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let (client, filter) = self.selection.open(settings)?;
        let report = client.runtime().block_on(async {
            let survey =
                Survey::take(&client, &filter, &console.progress("listing", "objects")).await?;
            survey.require_match(&filter)?;
            let expected = Expected::of(&survey, &filter).await?;
            let mut unseen: BTreeSet<_> =
                expected.committed().map(|(root, key)| (root, key.to_owned())).collect();
            let mut report = Report::default();
            if filter.shuffle.is_none() {
                report.add_leases_and_snapshots(&survey, filter.takes_all(), console);
            }
            ls::mention_foreign(survey.foreign, console);
            let progress = console.progress("verifying", "objects");
            progress.expect(survey.shuffles().map(|(.., shuffle)| shuffle.all.objects).sum());
            let objects = stream::iter(survey.applications.keys())
                .flat_map(|name| survey.outputs(name, None, &filter))
                .try_filter(|stored| std::future::ready(stored.kind() != Some(Kind::Draft)));
            let examinations = objects.map_ok(|stored| {
                let (root, key) = (survey.roots[stored.root].clone(), stored.entry.key.clone());
                let object = Object { client: client.clone(), root, key };
                let is_pack = stored.kind() == Some(Kind::Pack);
                let task = client.0.runtime.spawn(examine_twice(object, is_pack));
                async move { Ok::<_, Error>((stored, task.await?)) }
            });
            let mut examinations = examinations.try_buffer_unordered(SIDE_BY_SIDE);
            while let Some((stored, outcome)) = examinations.try_next().await? {
                progress.add(1, stored.entry.bytes);
                let (url, may_grow) = (survey.url(&stored), expected.may_be_growing(&stored));
                report.add(&url, stored.entry.bytes, may_grow, outcome, console)?;
                unseen.remove(&(stored.root, stored.entry.key));
            }
            // The listing may be older than the snapshot.
            let probes = stream::iter(unseen).map(|(root, key)| {
                let root = &survey.roots[root];
                async move { (root.url(&key), root.read_tail(&key, 1).await) }
            });
            let mut probes = probes.buffered(SIDE_BY_SIDE);
            while let Some((url, outcome)) = probes.next().await {
                match outcome {
                    Err(error) if error.kind() == ErrorKind::OutputLost => {
                        console.line(format_args!("MISSING {url}: a snapshot names it"));
                        report.missing.push(url);
                    }
                    outcome => drop(outcome?),
                }
            }
            Ok::<_, Error>(report)
        })?;
        Ok(report.print(console))
    }
}

/// Damage counts only if it shows again, since it may have happened on the way.
async fn examine_twice(object: Object, is_pack: bool) -> Result<Findings> {
    let findings = examine(&object, is_pack).await?;
    let is_sound = findings.damage.is_empty() && !findings.lacks_footer;
    if is_sound { Ok(findings) } else { examine(&object, is_pack).await }
}

impl Report {
    fn add(
        &mut self,
        url: &str,
        bytes: u64,
        may_grow: bool,
        outcome: Result<Findings>,
        console: &Console,
    ) -> Result<()> {
        match outcome {
            Ok(Findings { lacks_footer: true, .. }) if may_grow => {
                console.line(format_args!("UNFINISHED {url}: its writer has not committed it"));
                self.unfinished.push(url.to_owned());
            }
            Ok(Findings { mut damage, blocks, sealed_blocks, lacks_footer }) => {
                damage.extend(
                    lacks_footer.then(|| Damage { reason: NO_FOOTER.into(), ..Damage::default() }),
                );
                self.read.add(1, bytes);
                self.blocks += blocks;
                self.sealed_blocks += sealed_blocks;
                self.add_damage(url, damage, console);
            }
            Err(error) if error.kind() == ErrorKind::OutputLost => self.vanished += 1,
            Err(error) if error.kind() == ErrorKind::AccessDenied => {
                console.warn(error);
                self.denied += 1;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// A damaged snapshot names no application, so it counts only when all are meant.
    fn add_leases_and_snapshots(&mut self, survey: &Survey, is_all: bool, console: &Console) {
        let leases = survey.applications.values().filter_map(|found| match &found.lease {
            LeaseTerms::Unreadable(lease) => Some(&**lease),
            _ => None,
        });
        for (stored, error) in leases.chain(survey.damaged_snapshots.iter().filter(|_| is_all)) {
            if error.kind() == ErrorKind::AccessDenied {
                console.warn(error);
                self.denied += 1;
            } else {
                let damage = Damage { reason: error.to_string(), ..Damage::default() };
                self.add_damage(&survey.url(stored), vec![damage], console);
            }
        }
    }

    fn add_damage(&mut self, url: &str, damage: Vec<Damage>, console: &Console) {
        self.damaged_objects += u64::from(!damage.is_empty());
        for Damage { reason, partition, block, bytes } in damage {
            let place = [
                partition.map(|partition| format!(", partition {partition}")),
                block.map(|block| format!(", block {block}")),
                bytes.as_ref().map(|bytes| format!(", bytes {bytes:?}")),
            ];
            let place: String = place.into_iter().flatten().collect();
            console.line(format_args!("DAMAGED {url}{place}: {reason}"));
            let (start, end) = bytes.map(|bytes| (bytes.start, bytes.end)).unzip();
            self.damage.push(json!({
                "url": url, "reason": reason,
                "partition": partition, "block": block, "start": start, "end": end,
            }));
        }
    }

    fn print(self, console: &Console) -> Status {
        console.line(format_args!(
            "Read {} ({}, {}): {} damaged.",
            text::counted(self.read.objects, "object"),
            text::bytes(self.read.bytes),
            text::counted(self.blocks, "block"),
            text::count(self.damaged_objects)
        ));
        let (unfinished, missing) = (self.unfinished.len() as u64, self.missing.len() as u64);
        let notes = [
            ("Encrypted, and checked by checksum only", self.sealed_blocks, "block"),
            ("Not yet finished", unfinished, "object"),
            ("Named by a snapshot, but missing", missing, "object"),
            ("Deleted before they were read", self.vanished, "object"),
            ("Not read, for want of permission", self.denied, "object"),
        ];
        for (note, count, noun) in notes.into_iter().filter(|note| note.1 > 0) {
            console.line(format_args!("{note}: {}.", text::counted(count, noun)));
        }
        console.json(|| {
            json!({
                "objects": self.read.objects, "bytes": self.read.bytes, "blocks": self.blocks,
                "checksum_only_blocks": self.sealed_blocks, "vanished_objects": self.vanished,
                "denied_objects": self.denied, "damaged_objects": self.damaged_objects,
                "unfinished_objects": unfinished, "missing_objects": missing,
                "damage": self.damage, "unfinished": self.unfinished, "missing": self.missing,
            })
        });
        match (self.damaged_objects, self.denied) {
            (0, 0) if unfinished + missing + self.vanished > 0 => Status::Incomplete,
            (0, 0) => Status::Fine,
            (0, _) => Status::Denied,
            _ => Status::Wrong,
        }
    }
}
