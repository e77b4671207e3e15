//! `dovetail verify`: reads everything, and names what is damaged.

use clap::Args;
use serde_json::{Value, json};

use super::selection::Selection;
use super::{Console, SettingOptions, Status, ls, text};
use crate::status::Result;
use dovetail::admin;
use dovetail::admin::damage::Damage;
use dovetail::admin::verify::{Fault, Report, Verification};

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

impl Verify {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let (client, filter) = self.selection.open(settings)?;
        let print_fault = |fault: &Fault| print_fault(fault, console);
        let report = admin::block_on(&client, async {
            let verification =
                Verification::look(&client, filter, &console.progress("listing", "objects"))
                    .await?;
            verification.report.faults.iter().for_each(print_fault);
            ls::mention_foreign(verification.report.foreign_files, console);
            ls::mention_denied(&verification.report.denied, console);
            let read = console.progress("verifying", "objects");
            verification.finish(&read, print_fault).await
        })?;
        Ok(print_totals(&report, console))
    }
}

fn print_fault(fault: &Fault, console: &Console) {
    match fault {
        Fault::Damaged(url, damage) => {
            for Damage { reason, partition, block, bytes } in damage {
                let place = [
                    partition.map(|partition| format!(", partition {partition}")),
                    block.map(|block| format!(", block {block}")),
                    bytes.as_ref().map(|bytes| format!(", bytes {bytes:?}")),
                ];
                let place: String = place.into_iter().flatten().collect();
                console.line(format_args!("DAMAGED {url}{place}: {reason}"));
            }
        }
        Fault::Unfinished(url) => {
            console.line(format_args!("UNFINISHED {url}: its writer has not committed it"))
        }
        Fault::Missing(url) => console.line(format_args!("MISSING {url}: a snapshot names it")),
        Fault::Denied(error) => console.warn(error),
    }
}

fn to_json(url: &str, Damage { reason, partition, block, bytes }: &Damage) -> Value {
    let (start, end) = bytes.as_ref().map(|bytes| (bytes.start, bytes.end)).unzip();
    json!({
        "url": url, "reason": reason,
        "partition": partition, "block": block, "start": start, "end": end,
    })
}

fn print_totals(report: &Report, console: &Console) -> Status {
    let (mut damage, mut unfinished, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    let (mut damaged, mut denied) = (0, 0);
    for fault in &report.faults {
        match fault {
            Fault::Damaged(url, places) => {
                damaged += 1;
                damage.extend(places.iter().map(|place| to_json(url, place)));
            }
            Fault::Unfinished(url) => unfinished.push(url),
            Fault::Missing(url) => missing.push(url),
            Fault::Denied(_) => denied += 1,
        }
    }
    console.line(format_args!(
        "Read {} ({}, {}): {} damaged.",
        text::counted(report.read.objects, "object"),
        text::bytes(report.read.bytes),
        text::counted(report.blocks, "block"),
        text::count(damaged)
    ));
    let notes = [
        ("Encrypted, and checked by checksum only", report.sealed_blocks, "block"),
        ("Not yet finished", unfinished.len() as u64, "object"),
        ("Named by a snapshot, but missing", missing.len() as u64, "object"),
        ("Deleted before they were read", report.vanished, "object"),
        ("Not read, for want of permission", denied, "object"),
    ];
    for (note, count, noun) in notes.into_iter().filter(|note| note.1 > 0) {
        console.line(format_args!("{note}: {}.", text::counted(count, noun)));
    }
    console.json(|| {
        json!({
            "objects": report.read.objects, "bytes": report.read.bytes, "blocks": report.blocks,
            "checksum_only_blocks": report.sealed_blocks, "vanished_objects": report.vanished,
            "denied_objects": denied, "damaged_objects": damaged,
            "denied_applications": report.denied.applications.len(),
            "denied_snapshots": report.denied.snapshots.len(),
            "unfinished_objects": unfinished.len(), "missing_objects": missing.len(),
            "damage": damage, "unfinished": unfinished, "missing": missing,
        })
    });
    match (damaged, denied) {
        (0, 0) if report.faults.is_empty() && report.vanished == 0 => Status::Fine,
        (0, 0) => Status::Incomplete,
        (0, _) => Status::Denied,
        _ => Status::Wrong,
    }
}
