//! Finds what dead applications left, and deletes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};

use super::filter::Filter;
use super::life::{Rules, State};
use super::listing::ApplicationSummary;
use super::marks;
use super::progress::Progress;
use super::removal::{Outcome, Removal};
use super::survey::{LeaseTerms, Survey, require_present};
use crate::base::error::{Error, ErrorKind, Result};
use crate::client::Client;
use crate::store::{Root, probe};

const APPLICATIONS_SIDE_BY_SIDE: usize = 8;

pub struct Options {
    pub filter: Filter,
    /// Otherwise nothing is written.
    pub deletes: bool,
    pub unleased_timeout: Duration,
    pub includes_saved: bool,
    /// Whether to write nothing: no marks, and no probe to read the store's clock.
    pub trusts_clock: bool,
}

/// A sweep that has marked the dead, and has deleted nothing yet.
pub struct Sweep {
    options: Options,
    survey: Survey,
    rules: Rules,
    /// The applications that are to go, each with the roots in which this sweep marked it.
    due: BTreeMap<String, Vec<usize>>,
    /// How long their drivers still have to show that they are alive.
    pub wait: Duration,
}

#[derive(Clone, Copy)]
pub enum Action {
    Keep,
    WouldDelete,
    Deleted,
    Failed,
    CameBack,
}

pub struct Report {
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
    pub async fn start(client: &Client, options: Options, listed: &Progress) -> Result<Self> {
        let mut rules = Rules::by_this_clock(client.resources.stores.all().len());
        rules.unleased_timeout = options.unleased_timeout;
        if options.deletes && !options.trusts_clock {
            for (place, root) in client.resources.stores.all().iter().enumerate() {
                rules.heed(place, read_clock(root).await?);
            }
        }
        let mut survey = Survey::take(client, &options.filter, listed).await?;
        survey.add_uploads(&options.filter).await;
        survey.require_match(&options.filter)?;
        let mut sweep = Self { options, survey, rules, due: BTreeMap::new(), wait: Duration::ZERO };
        sweep.mark().await?;
        Ok(sweep)
    }

    async fn mark(&mut self) -> Result<()> {
        for (name, application) in &self.survey.applications {
            if !self.is_due(self.rules.state(application)) {
                continue;
            }
            let mut marked = Vec::new();
            if self.options.deletes {
                let grace = marks::time_to_renew(self.rules.timeout(application));
                let (unmarked, left) = marks::standing(&self.survey, name, &self.rules, grace);
                self.wait = self.wait.max(left);
                marked.extend(unmarked.into_iter().filter(|_| !self.options.trusts_clock));
            }
            self.due.insert(name.clone(), marked);
        }
        let writes = self.due.iter().map(|(name, roots)| marks::write(&self.survey, name, roots));
        stream::iter(writes).buffer_unordered(APPLICATIONS_SIDE_BY_SIDE).try_collect().await
    }

    /// Waits, and deletes the applications that have stayed silent.
    pub async fn finish(self, deleted: &Progress) -> Result<Report> {
        let Self { options, survey, rules, due, wait } = &self;
        tokio::time::sleep(*wait).await;
        if !wait.is_zero() && !options.trusts_clock {
            // If the store has gone down again, the wait showed nothing.
            for root in &survey.roots {
                read_clock(root).await?;
            }
        }
        let removal = &Removal { survey, progress: deleted, is_real: options.deletes };
        let sweeps = survey.applications.keys().map(|name| async move {
            let marked = due.get(name)?;
            let outcome = removal.application(name).await;
            if options.deletes {
                marks::remove(survey, name, marked).await;
            }
            Some(outcome)
        });
        let outcomes = stream::iter(sweeps).buffered(APPLICATIONS_SIDE_BY_SIDE).collect().await;
        for name in survey.marks.keys().filter(|name| options.deletes && !due.contains_key(*name)) {
            marks::remove(survey, name, &[]).await;
        }
        let scraps = match options.filter.takes_all() {
            true => removal.scraps(rules).await,
            false => Outcome::default(),
        };
        Ok(self.report(outcomes, scraps))
    }

    fn is_due(&self, state: State) -> bool {
        match self.options.includes_saved {
            true => matches!(state, State::Dead | State::Saved),
            // A snapshot that cannot be read could be anyone's.
            false => state == State::Dead && self.survey.damaged_snapshots.is_empty(),
        }
    }

    fn report(self, outcomes: Vec<Option<Outcome>>, mut total: Outcome) -> Report {
        let Self { options, survey, rules, .. } = self;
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

async fn read_clock(root: &Arc<Root>) -> Result<SystemTime> {
    require_present(root).await?;
    let time = marks::read_clock(root, &format!("{}/0", probe::new_name())).await;
    time.map_err(|error| {
        error.context("cannot read the store's clock (--trust-clock does without)")
    })
}
