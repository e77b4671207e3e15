//! `dovetail sweep`: deletes what dead applications left.

use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::text::{self, Table};
use super::{Console, SettingOptions, Status, ls};
use crate::status::Result;
use dovetail::admin;
use dovetail::admin::filter::Filter;
use dovetail::admin::life::Rules;
use dovetail::admin::removal::Outcome;
use dovetail::admin::settings::{MAX_LEASE_DELAY, parse_duration};
use dovetail::admin::sweep::{self, Action, Options, Report};

/// Ample for a live driver to write its first lease.
const SHORTEST_UNLEASED_TIMEOUT: Duration = MAX_LEASE_DELAY.saturating_mul(10);
const LONGEST_UNLEASED_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

const EXAMPLES: &str = "\
An application is dead when it has written nothing, not even its lease, for its own
`lease.timeout`. No option shortens that. Data with no lease, as under lease.timeout=off, goes
once it has lain untouched for --unleased-after. Before it deletes, a sweep watches the store work
for up to 30 seconds, so that a driver which an outage kept silent can renew its lease.

Examples:
  dovetail sweep s3://bucket/shuffle            Report
  dovetail sweep s3://bucket/shuffle --delete   Delete";

/// Report what dead applications left, or delete it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Sweep {
    /// A folder, or a URL such as s3://bucket/shuffle [default: the setting `root`]
    #[arg(value_name = "ROOT")]
    roots: Vec<String>,
    /// Delete. Without this, nothing is changed
    #[arg(long)]
    delete: bool,
    /// Only report, which is the default
    #[arg(long, conflicts_with = "delete")]
    dry_run: bool,
    /// Only this application: its name as `ls` shows it, or the engine's id for all its runs
    #[arg(long, short, visible_alias = "application", value_name = "NAME")]
    app: Option<String>,
    /// How long data with no lease must lie untouched: at least 10m, or `never` [default: 1d]
    #[arg(long, value_name = "DURATION", value_parser = unleased_timeout)]
    unleased_after: Option<Duration>,
    /// Also take dead applications that saved a snapshot, and the snapshot
    #[arg(long)]
    include_saved: bool,
    /// Go by this machine's clock alone, for a store that is full or may not be written to
    #[arg(long)]
    trust_clock: bool,
}

fn unleased_timeout(text: &str) -> Result<Duration, String> {
    if text.eq_ignore_ascii_case("never") {
        return Ok(Duration::MAX);
    }
    parse_duration(text, SHORTEST_UNLEASED_TIMEOUT..=LONGEST_UNLEASED_TIMEOUT)
}

impl Sweep {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let client = settings.client(&self.roots)?;
        let options = Options {
            filter: Filter { application: self.app.clone(), ..Filter::default() },
            deletes: self.delete,
            unleased_timeout: self.unleased_after.unwrap_or(Rules::UNLEASED_TIMEOUT),
            includes_saved: self.include_saved,
            trusts_clock: self.trust_clock,
        };
        admin::block_on(&client, async {
            let sweep =
                sweep::Sweep::start(&client, options, &console.progress("listing", "objects"))
                    .await?;
            if !sweep.wait.is_zero() {
                let wait = text::age(sweep.wait);
                console.line(format_args!(
                    "Waiting {wait}, in case drivers could not reach the store."
                ));
            }
            let report = sweep.finish(&console.progress("deleting", "objects")).await?;
            self.warn(&report, console);
            self.print(&report, console);
            Ok(if report.is_incomplete { Status::Wrong } else { Status::Fine })
        })
    }

    fn warn(&self, report: &Report, console: &Console) {
        ls::mention_unlisted_uploads(&report.upload_errors, console);
        ls::mention_denied(&report.denied, console);
        if !(self.include_saved || report.denied.snapshots.is_empty()) {
            console.warn(
                "an application that could own such a snapshot goes only with --include-saved",
            );
        }
        report.total.errors.iter().for_each(|error| console.warn(error));
        for (url, error) in report.damaged_snapshots.iter().filter(|_| !self.include_saved) {
            console.warn(format_args!("all are kept, since {url} could be anyone's: {error}"));
        }
        for (url, error) in &report.unreadable_leases {
            console.warn(format_args!("the application of {url} is kept: {error}"));
        }
    }

    fn print(&self, report: &Report, console: &Console) {
        let mut table = Table::new(&[&ls::HEADINGS[..], &["ACTION"]].concat());
        let mut listed = Vec::new();
        for (application, action) in &report.applications {
            let action = match action {
                Action::Keep => "keep",
                Action::WouldDelete => "would delete",
                Action::Deleted => "deleted",
                Action::Failed => "failed",
                Action::CameBack => "came back",
            };
            table.row(ls::row(application).into_iter().chain([action.to_owned()]));
            let mut described = ls::to_json(application);
            described["action"] = action.into();
            listed.push(described);
        }
        console.table(&table);
        let Outcome { deleted, aborted, failed, .. } = report.total;
        let amount = format!(
            "{} ({}) and {}",
            text::counted(deleted.objects, "object"),
            text::bytes(deleted.bytes),
            text::counted(aborted, "unfinished upload")
        );
        console.line(match (self.delete, failed) {
            (false, _) => format!("Nothing was changed. With --delete, {amount} would go."),
            (true, 0) => format!("Deleted {amount}."),
            (true, _) => format!("Deleted {amount}; {} failed.", text::counted(failed, "delete")),
        });
        ls::mention_foreign(report.foreign_files, console);
        console.json(|| {
            let snapshots = report.damaged_snapshots.iter().map(|(url, _)| url);
            json!({
                "dry_run": !self.delete, "applications": listed,
                "objects": deleted.objects, "bytes": deleted.bytes, "uploads": aborted,
                "failed": failed, "foreign_files": report.foreign_files,
                "denied_applications": report.denied.applications.len(),
                "denied_snapshots": report.denied.snapshots.len(),
                "uploads_listed": report.upload_errors.is_empty(),
                "damaged_snapshots": Vec::from_iter(snapshots),
            })
        });
    }
}
