//! `dovetail check`: tries the operations that Dovetail needs, and reports on each.

use std::path::Path;
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::text::{self, Table};
use super::{Console, SettingOptions, Status, interrupt};
use crate::status::Result;
use dovetail::Error;
use dovetail::ErrorKind;
use dovetail::admin::check::{self, Retention, RootReport};
use dovetail::admin::settings::parse_size;
use dovetail::admin::trial::Step;

const EXAMPLES: &str = "\
It writes below a new prefix, probe-<random>, and removes that again, also after Ctrl-C.

Examples:
  dovetail check /mnt/shuffle
  dovetail check s3://bucket/shuffle --set s3.endpoint=http://minio:9000 --size 1g";

/// Try every operation that Dovetail needs, and measure latency and throughput
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    /// A folder, or a URL such as s3://bucket/shuffle [default: the setting `root`]
    #[arg(value_name = "ROOT")]
    roots: Vec<String>,
    /// The size of the object that measures throughput: 17MiB to 64GiB
    #[arg(long, default_value = "64MiB", value_parser = size)]
    size: usize,
}

/// A smaller object could go up in one request.
fn size(text: &str) -> Result<usize, String> {
    parse_size(text, 17 << 20..=64 << 30)
}

impl Check {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let client = settings.client(&self.roots)?;
        let interrupt = interrupt::catch()?;
        let (mut status, mut roots) = (Status::Fine, Vec::new());
        for trial in check::roots(&client, self.size, &interrupt) {
            let report = trial(&console.progress("checking", "steps"));
            let (url, steps, failure) = (&report.url, &report.steps, report.failure());
            if let (Status::Fine, Some(error)) = (status, failure) {
                let is_lost = error.kind() == ErrorKind::OutputLost;
                status = if is_lost { Status::Wrong } else { Status::of(error) };
            }
            print(url, steps, console);
            let passed = failure.is_none() && !interrupt.is_cancelled();
            let steps: Vec<_> = steps.iter().map(|step| to_json(url, step)).collect();
            let kept = report_retention(&report, console);
            roots.push(json!({
                "root": url, "passed": passed, "steps": steps, "deleted_data_kept_by": kept,
            }));
        }
        let mut spill_dirs = Vec::new();
        for (folder, failure) in check::spill_dirs(&client) {
            if let (Status::Fine, Some(error)) = (status, &failure) {
                status = Status::of(error);
            }
            spill_dirs.push(report_spilling(&folder, failure, console));
        }
        if interrupt.is_cancelled() {
            status = Status::Interrupted;
        }
        console.line(match status {
            Status::Fine => "Passed.",
            Status::Interrupted => "Interrupted.",
            _ => "Failed. Steps that need a failed one were not tried.",
        });
        console.json(
            || json!({"passed": status == Status::Fine, "roots": roots, "spill_dirs": spill_dirs}),
        );
        Ok(status)
    }
}

/// `None` if it is not known. Jobs run either way, so neither is a failure.
fn report_retention(report: &RootReport, console: &Console) -> Option<Vec<&'static str>> {
    let kept = match report.retention.as_ref()? {
        Ok(kept) => kept,
        Err(error) => {
            let reason = match error.kind() {
                ErrorKind::AccessDenied => "this identity may not ask, and jobs do not need to",
                _ => "the store did not say",
            };
            console.line(format_args!("  Versioning and soft delete were not checked: {reason}."));
            return None;
        }
    };
    let name = |retention: &Retention| match retention {
        Retention::Versioning => "versioning",
        Retention::SoftDelete => "soft delete",
    };
    let names: Vec<_> = kept.iter().map(name).collect();
    for name in &names {
        console.line(format_args!(
            "  Warning: {name} is on, so deleted shuffle data is kept and billed. Turn it off, or \
             use a store without it."
        ));
    }
    Some(names)
}

fn report_spilling(folder: &Path, failure: Option<Error>, console: &Console) -> Value {
    let (folder, error) = (folder.display().to_string(), failure.map(|error| error.to_string()));
    console.line(match &error {
        None => format!("spill.dir {folder}: ok"),
        Some(error) => format!("spill.dir FAILED: {error}"),
    });
    json!({"folder": folder, "passed": error.is_none(), "error": error})
}

fn median(times: &[Duration]) -> Duration {
    times[times.len() / 2]
}

fn bytes_per_second(step: &Step, times: &[Duration]) -> Option<u64> {
    step.bytes.map(|bytes| (bytes as f64 / median(times).as_secs_f64()) as u64)
}

fn print(url: &str, steps: &[Step], console: &Console) {
    let mut table = Table::new(&["OPERATION", "RESULT", ">TIME", ">SLOWEST", ">THROUGHPUT"]);
    let mut failures = Vec::new();
    for step in steps {
        let name = step.name.to_owned();
        match &step.outcome {
            Ok(times) => {
                let slowest = times.last().filter(|_| times.len() > 1).copied().map(text::time);
                let speed = bytes_per_second(step, times).map(|speed| text::bytes(speed) + "/s");
                let figures = [Some(text::time(median(times))), slowest, speed];
                table.row(
                    [name, "ok".into()].into_iter().chain(figures.map(Option::unwrap_or_default)),
                );
            }
            Err(error) => {
                table.row([name, if step.is_optional { "warning" } else { "FAILED" }.into()]);
                failures.push(format!("{}: {error}", step.name));
                let permission = step.permission.missing(url, error);
                failures.extend(permission.map(|name| format!("  Missing permission: {name}")));
                if step.is_optional {
                    failures.push("  Jobs will run, but a sweep will miss open uploads.".into());
                }
            }
        }
    }
    console.line(url);
    table.lines().chain(failures).for_each(|line| console.line(format!("  {line}")));
}

fn to_json(url: &str, step: &Step) -> Value {
    match &step.outcome {
        Ok(times) => json!({
            "operation": step.name, "result": "ok",
            "seconds": median(times).as_secs_f64(),
            "slowest_seconds": times.last().map(Duration::as_secs_f64),
            "bytes_per_second": bytes_per_second(step, times),
        }),
        Err(error) => json!({
            "operation": step.name,
            "result": if step.is_optional { "warning" } else { "failed" },
            "error": error.to_string(),
            "missing_permission": step.permission.missing(url, error),
        }),
    }
}
