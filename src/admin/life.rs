//! Whether an application is alive.

use std::time::{Duration, SystemTime};

use super::survey::{Application, LeaseTerms};
use crate::format::lease::RENEWALS_PER_TIMEOUT;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Live,
    /// It has missed renewals, and its lease has not run out.
    Late,
    Dead,
    /// Dead, but a later driver may carry on from its snapshot.
    Saved,
    /// It has no lease, and has not been silent for long enough to do without one.
    Unleased,
    /// Its lease cannot be read, or a snapshot that could be its, or nothing of it has a time.
    Unknown,
}

/// What an application is judged by.
pub struct Rules {
    /// The present, for each root.
    pub now: Vec<SystemTime>,
    pub unleased_timeout: Duration,
}

impl Rules {
    pub const UNLEASED_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn by_this_clock(roots: usize) -> Self {
        Self { now: vec![SystemTime::now(); roots], unleased_timeout: Self::UNLEASED_TIMEOUT }
    }

    /// Either clock may be wrong, so both this machine's and the store's must say that time is up.
    pub(super) fn heed(&mut self, root: usize, stores_time: SystemTime) {
        self.now[root] = self.now[root].min(stores_time);
    }

    /// How long the application may be silent.
    pub(super) fn timeout(&self, application: &Application) -> Duration {
        match application.lease {
            LeaseTerms::Timeout(timeout) => timeout,
            _ => self.unleased_timeout,
        }
    }

    pub(crate) fn age(&self, root: usize, time: SystemTime) -> Duration {
        self.now[root].duration_since(time).unwrap_or_default()
    }

    /// How long ago the application last wrote anything, to any root.
    pub(crate) fn silence(&self, application: &Application) -> Option<Duration> {
        application.last_writes.iter().map(|(root, time)| self.age(*root, *time)).min()
    }

    pub(crate) fn state(&self, application: &Application) -> State {
        let Some(silence) = self.silence(application) else { return State::Unknown };
        match application.lease {
            LeaseTerms::Unreadable(_) => State::Unknown,
            LeaseTerms::None if silence <= self.unleased_timeout => State::Unleased,
            LeaseTerms::Timeout(timeout) if silence <= timeout => {
                let is_late = silence > 2 * (timeout / RENEWALS_PER_TIMEOUT);
                if is_late { State::Late } else { State::Live }
            }
            _ if !application.snapshots.is_empty() => State::Saved,
            _ if application.may_be_saved => State::Unknown,
            _ => State::Dead,
        }
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Late => "late",
            Self::Dead => "dead",
            Self::Saved => "saved",
            Self::Unleased => "unleased",
            Self::Unknown => "unknown",
        }
    }
}
