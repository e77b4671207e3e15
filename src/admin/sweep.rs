//! Finds what dead applications left, and deletes it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::filter::Filter;
use super::life::{Rules, State};
use super::listing::ApplicationSummary;
use super::progress::Progress;
use super::removal::{Outcome, Removal};
use super::survey::{LeaseTerms, Survey, require_present};
use crate::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::logging::warning;
use crate::store::{Entry, Root, probe};

const APPLICATIONS_SIDE_BY_SIDE: usize = 8;

pub(crate) struct Options {
    pub filter: Filter,
    /// Otherwise nothing is written.
    pub deletes: bool,
    pub unleased_timeout: Duration,
    pub includes_saved: bool,
    /// Whether to do without the store's clock, which takes a write to read.
    pub trusts_clock: bool,
}

/// A sweep that has looked, and has changed nothing yet.
pub(crate) struct Sweep {
    options: Options,
    survey: Survey,
    rules: Rules,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Keep,
    WouldDelete,
    Deleted,
    Failed,
    CameBack,
}

pub(crate) struct Report {
    pub applications: Vec<(ApplicationSummary, Action)>,
    pub total: Outcome,
    /// Each one's URL, and why it cannot be read.
    pub damaged_snapshots: Vec<(String, Error)>,
    pub unreadable_leases: Vec<(String, Error)>,
    /// Why stores did not list their uploads.
    pub upload_errors: Vec<Error>,
    pub foreign_files: u64,
    /// Whether something may have stayed that should have gone.
    pub is_incomplete: bool,
}

impl Sweep {
    /// The clocks are read first, so that a long listing makes nothing look older.
    pub(crate) async fn look(client: &Client, options: Options, listed: &Progress) -> Result<Self> {
        let mut rules = Rules::by_this_clock(client.0.stores.all().len());
        rules.unleased_timeout = options.unleased_timeout;
        if options.deletes && !options.trusts_clock {
            for (root, now) in client.0.stores.all().iter().zip(&mut rules.now) {
                // Either clock may be wrong, so both must say that a lease has run out.
                *now = read_clock(root).await?.min(*now);
            }
        }
        let mut survey = Survey::take(client, &options.filter, listed).await?;
        survey.add_uploads(&options.filter).await;
        survey.require_match(&options.filter)?;
        Ok(Self { options, survey, rules })
    }

    pub(crate) async fn finish(self, deleted: &Progress) -> Report {
        let Self { options, survey, rules } = &self;
        let removal = &Removal { survey, progress: deleted, is_real: options.deletes };
        let sweeps = survey.applications.iter().map(|(name, application)| {
            let is_due = self.is_due(rules.state(application));
            async move { if is_due { Some(removal.application(name).await) } else { None } }
        });
        let outcomes = stream::iter(sweeps).buffered(APPLICATIONS_SIDE_BY_SIDE).collect().await;
        let scraps = match options.filter.takes_all() {
            true => removal.scraps(rules).await,
            false => Outcome::default(),
        };
        self.report(outcomes, scraps)
    }

    fn is_due(&self, state: State) -> bool {
        match self.options.includes_saved {
            true => matches!(state, State::Dead | State::Saved),
            // A snapshot that cannot be read could be anyone's.
            false => state == State::Dead && self.survey.damaged_snapshots.is_empty(),
        }
    }

    fn report(self, outcomes: Vec<Option<Outcome>>, mut total: Outcome) -> Report {
        let Self { options, survey, rules } = self;
        let (mut applications, mut unreadable_leases) = (Vec::new(), Vec::new());
        for ((name, application), outcome) in survey.applications.iter().zip(outcomes) {
            let action = match &outcome {
                None => Action::Keep,
                Some(_) if !options.deletes => Action::WouldDelete,
                Some(outcome) if outcome.failed > 0 => Action::Failed,
                Some(outcome) if outcome.came_back => Action::CameBack,
                Some(_) => Action::Deleted,
            };
            total.add(outcome.unwrap_or_default());
            applications.push((ApplicationSummary::new(name, application, &rules), action));
            if let LeaseTerms::Unreadable(lease) = &application.lease {
                unreadable_leases.push((survey.url(&lease.0), lease.1.clone()));
            }
        }
        let damaged_snapshots: Vec<_> = (survey.damaged_snapshots.iter())
            .map(|(snapshot, error)| (survey.url(snapshot), error.clone()))
            .collect();
        let is_outage = |error: &Error| error.kind() == ErrorKind::Unavailable;
        Report {
            is_incomplete: total.failed > 0
                || survey.upload_errors.iter().any(is_outage)
                || !unreadable_leases.is_empty()
                || !(options.includes_saved || damaged_snapshots.is_empty()),
            applications,
            total,
            damaged_snapshots,
            unreadable_leases,
            upload_errors: survey.upload_errors,
            foreign_files: survey.foreign,
        }
    }
}

/// The time that the store puts on a new object.
async fn read_clock(root: &Arc<Root>) -> Result<SystemTime> {
    require_present(root).await?;
    let folder = probe::new_name();
    let key = format!("{folder}/0");
    root.overwrite_briefly(&key, Bytes::from_static(b"time")).await.map_err(|error| {
        error.context("cannot read the store's clock (--trust-clock does without)")
    })?;
    let listed: Result<Vec<Entry>> = root.scan(folder, |_| false).try_concat().await;
    if let Err(error) = root.delete(vec![key]).await {
        warning!("a probe is left for a later sweep: {error}");
    }
    let time = listed?.into_iter().map(|entry| entry.modified).min();
    time.ok_or_else(|| Error::unavailable(format!("{} lists no new object", root.url(""))))
}
