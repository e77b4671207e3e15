//! `dovetail sweep`: deletes what dead applications left.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::life::{Rules, State};
use super::removal::{Outcome, Removal};
use super::selection::Filter;
use super::survey::{LeaseTerms, Survey, require_present};
use super::text::{self, Table};
use super::{Console, SettingOptions, Status, ls};
use crate::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::format::lease;
use crate::settings::parse_duration;
use crate::store::{Entry, Root, probe};

const APPLICATIONS_SIDE_BY_SIDE: usize = 8;
/// Ample for a live driver to write its first lease.
const SHORTEST_UNLEASED_TIMEOUT: Duration = lease::MAX_DELAY.saturating_mul(10);
const LONGEST_UNLEASED_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

const EXAMPLES: &str = "\
An application is dead when it has written nothing, not even its lease, for its own
`lease.timeout`. No option shortens that. Data with no lease, as under lease.timeout=off, goes
once it has lain untouched for --unleased-after. A snapshot protects its application only if
the root that holds it is among those swept.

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
        let filter = Filter { application: self.app.clone(), ..Filter::default() };
        client.runtime().block_on(async {
            let (survey, rules) = self.look(&client, &filter, console).await?;
            let progress = console.progress("deleting", "objects");
            let removal = Removal { survey: &survey, console, progress, is_real: self.delete };
            let sweeps = survey.applications.iter().map(|(name, application)| {
                let (state, removal) = (rules.state(application), &removal);
                let is_due = match self.include_saved {
                    true => matches!(state, State::Dead | State::Saved),
                    // A snapshot that cannot be read could be anyone's.
                    false => state == State::Dead && survey.damaged_snapshots.is_empty(),
                };
                async move { if is_due { Some(removal.application(name).await) } else { None } }
            });
            let outcomes: Vec<_> =
                stream::iter(sweeps).buffered(APPLICATIONS_SIDE_BY_SIDE).collect().await;
            let scraps = match filter.takes_all() {
                true => removal.scraps(&rules).await,
                false => Outcome::default(),
            };
            drop(removal);
            Ok(self.report(&survey, &rules, &outcomes, scraps, console))
        })
    }

    /// The clocks are read first, so that a long listing makes nothing look older.
    async fn look(
        &self,
        client: &Client,
        filter: &Filter,
        console: &Console,
    ) -> Result<(Survey, Rules)> {
        let mut rules = Rules::by_this_clock(client.0.stores.all().len());
        rules.unleased_timeout = self.unleased_after.unwrap_or(rules.unleased_timeout);
        if self.delete && !self.trust_clock {
            for (root, now) in client.0.stores.all().iter().zip(&mut rules.now) {
                // Either clock may be wrong, so both must say that a lease has run out.
                *now = read_clock(root, console).await?.min(*now);
            }
        }
        let mut survey = Survey::take(client, filter, console).await?;
        survey.add_uploads(filter, console).await;
        survey.require_match(filter)?;
        Ok((survey, rules))
    }

    fn report(
        &self,
        survey: &Survey,
        rules: &Rules,
        outcomes: &[Option<Outcome>],
        mut total: Outcome,
        console: &Console,
    ) -> Status {
        let mut table = Table::new(&[&ls::HEADINGS[..], &["ACTION"]].concat());
        let mut listed = Vec::new();
        for ((name, application), outcome) in survey.applications.iter().zip(outcomes) {
            let action = match outcome {
                None => "keep",
                Some(_) if !self.delete => "would delete",
                Some(outcome) if outcome.failed > 0 => "failed",
                Some(outcome) if outcome.came_back => "came back",
                Some(_) => "deleted",
            };
            outcome.iter().for_each(|outcome| total.add(outcome));
            table.row(ls::row(name, application, rules).into_iter().chain([action.to_owned()]));
            let mut described = ls::to_json(name, application, rules);
            described["action"] = action.into();
            listed.push(described);
        }
        let is_outage = |error: &Error| error.kind() == ErrorKind::Unavailable;
        let mut is_wrong = total.failed > 0 || survey.upload_errors.iter().any(is_outage);
        for (snapshot, error) in survey.damaged_snapshots.iter().filter(|_| !self.include_saved) {
            let url = survey.url(snapshot);
            console.warn(format_args!("all are kept, since {url} could be anyone's: {error}"));
            is_wrong = true;
        }
        for application in survey.applications.values() {
            if let LeaseTerms::Unreadable(lease) = &application.lease {
                let (url, error) = (survey.url(&lease.0), &lease.1);
                console.warn(format_args!("the application of {url} is kept: {error}"));
                is_wrong = true;
            }
        }
        console.table(&table);
        let Outcome { deleted, aborted, failed, .. } = total;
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
        ls::mention_foreign(survey, console);
        console.json(|| {
            let snapshots = survey.damaged_snapshots.iter().map(|(stored, _)| survey.url(stored));
            json!({
                "dry_run": !self.delete, "applications": listed,
                "objects": deleted.objects, "bytes": deleted.bytes, "uploads": aborted,
                "failed": failed, "foreign_files": survey.foreign,
                "uploads_listed": survey.upload_errors.is_empty(),
                "damaged_snapshots": Vec::from_iter(snapshots),
            })
        });
        if is_wrong { Status::Wrong } else { Status::Fine }
    }
}

/// The time that the store puts on a new object.
async fn read_clock(root: &Arc<Root>, console: &Console) -> Result<SystemTime> {
    require_present(root).await?;
    let folder = probe::new_name();
    let key = format!("{folder}/0");
    root.overwrite_briefly(&key, Bytes::from_static(b"time")).await.map_err(|error| {
        error.context("cannot read the store's clock (--trust-clock does without)")
    })?;
    let listed: Result<Vec<Entry>> = root.scan(folder, |_| false).try_concat().await;
    if let Err(error) = root.delete(vec![key]).await {
        console.warn(format_args!("a probe is left for a later sweep: {error}"));
    }
    let time = listed?.into_iter().map(|entry| entry.modified).min();
    time.ok_or_else(|| Error::unavailable(format!("{} lists no new object", root.url(""))))
}
