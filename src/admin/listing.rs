//! What the roots hold, from their listings alone.

use std::time::Duration;

use futures::TryStreamExt;

use super::filter::Filter;
use super::key::Kind;
use super::life::{Rules, State};
use super::survey::{Application, LeaseTerms, Survey, Tally};
use crate::base::error::Result;
pub use crate::format::lease::Description;

pub struct ApplicationSummary {
    pub name: String,
    pub description: Description,
    pub state: State,
    pub silence: Option<Duration>,
    pub lease_timeout: Option<Duration>,
    pub shuffles: u64,
    pub stored: Tally,
    pub open_uploads: u64,
}

pub struct ObjectSummary {
    pub url: String,
    pub kind: Kind,
    pub bytes: u64,
    pub age: Duration,
}

impl ApplicationSummary {
    pub(super) fn new(name: &str, application: &Application, rules: &Rules) -> Self {
        Self {
            name: name.to_owned(),
            description: application.description.clone(),
            state: rules.state(application),
            silence: rules.silence(application),
            lease_timeout: match application.lease {
                LeaseTerms::Timeout(timeout) => Some(timeout),
                _ => None,
            },
            shuffles: application.shuffles.len() as u64,
            stored: application.total(),
            open_uploads: application.uploads.len() as u64,
        }
    }
}

/// In the order of their names.
pub fn applications(survey: &Survey, rules: &Rules) -> Vec<ApplicationSummary> {
    let all = survey.applications.iter();
    all.map(|(name, application)| ApplicationSummary::new(name, application, rules)).collect()
}

/// Shuffle by shuffle: its drafts, its maps in order, and its packs.
pub async fn objects(
    survey: &Survey,
    filter: &Filter,
    rules: &Rules,
) -> Result<Vec<ObjectSummary>> {
    let mut listed = Vec::new();
    for (name, id, _) in survey.shuffles() {
        let mut objects: Vec<_> = survey.outputs(name, Some(id), filter).try_collect().await?;
        objects.sort_by_cached_key(|object| (object.kind(), object.entry.key.clone()));
        listed.extend(objects.iter().map(|object| ObjectSummary {
            url: survey.url(object),
            kind: object.kind().unwrap_or(Kind::Draft),
            bytes: object.entry.bytes,
            age: rules.age(object.root, object.entry.modified),
        }));
    }
    Ok(listed)
}
