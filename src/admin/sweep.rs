//! Finds what dead applications left, and deletes it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, stream};

use super::denied::Denied;
use super::filter::Filter;
use super::life::{Rules, State};
use super::listing::ApplicationSummary;
use super::progress::Progress;
use super::removal::{Outcome, Removal};
use super::survey::{LeaseTerms, Survey, require_present};
use super::{marks, vigil};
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
    /// Whether to write nothing: not even a probe to read the store's clock.
    pub trusts_clock: bool,
}

/// A sweep that has found the dead, and has deleted nothing yet.
pub struct Sweep {
    options: Options,
    survey: Survey,
    rules: Rules,
    /// The applications that are to go.
    due: BTreeSet<String>,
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
    pub denied: Denied,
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
        if options.includes_saved {
            survey.applications.values_mut().for_each(|it| it.may_be_saved = false);
        }
        let mut sweep = Self { options, survey, rules, due: BTreeSet::new(), wait: Duration::ZERO };
        for (name, application) in &sweep.survey.applications {
            if sweep.is_due(sweep.rules.state(application)) {
                sweep.due.insert(name.clone());
                if sweep.options.deletes {
                    let timeout = sweep.rules.timeout(application);
                    sweep.wait = sweep.wait.max(vigil::time_to_renew(timeout));
                }
            }
        }
        Ok(sweep)
    }

    /// Waits, and deletes the applications that have stayed silent.
    pub async fn finish(self, deleted: &Progress) -> Result<Report> {
        let Self { options, survey, rules, due, wait } = &self;
        let probe = (!options.trusts_clock).then(probe_key);
        let waited = vigil::keep(&survey.roots, *wait, probe.as_deref()).await;
        waited.map_err(|error| error.context("nothing is deleted, since the store failed"))?;
        let removal = &Removal { survey, progress: deleted, is_real: options.deletes };
        let sweeps = survey
            .applications
            .keys()
            .map(|name| async move { Some(removal.application(due.get(name)?).await) });
        let outcomes = stream::iter(sweeps).buffered(APPLICATIONS_SIDE_BY_SIDE).collect().await;
        for name in survey.marks.keys().filter(|_| options.deletes) {
            marks::remove(survey, name).await;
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
            denied: survey.denied,
        }
    }
}

fn probe_key() -> String {
    format!("{}/0", probe::new_name())
}

async fn read_clock(root: &Arc<Root>) -> Result<SystemTime> {
    require_present(root).await?;
    let time = marks::read_clock(root, &probe_key()).await;
    time.map_err(|error| {
        error.context("cannot read the store's clock (--trust-clock does without)")
    })
}
