//! One pass of a reaper: a sweep of a few disposable applications.
//!
//! It finds them by their names, so other applications cost no request. It lists all the objects
//! only of those that look dead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;

use super::filter::Filter;
use super::key::{self, Key, MARKS_FOLDER};
use super::life::{Rules, State};
use super::progress::Progress;
use super::removal::Removal;
use super::survey::{LeaseTerms, Survey, scan, top_of};
use super::{marks, vigil};
use crate::base::error::{ErrorKind, Result};
use crate::base::logging::{info, warning};
use crate::base::random;
use crate::format::lease::{self, RENEWALS_PER_TIMEOUT};
use crate::format::shuffle::Application;
use crate::store::{OpenUpload, Root};

/// Of each: marked applications, others with a lease, and the rest.
const LOOKED_AT: usize = 8;
/// Ample for a live driver to write its first lease.
const UNLEASED_GRACE: Duration = lease::MAX_DELAY.saturating_mul(10);

/// What a look at one application found.
enum Verdict {
    Spared,
    /// It may go after this long.
    Marked(Duration),
    /// Its mark is old enough. It may go if it stays silent for this long while the store works.
    Due(Box<Survey>, Duration),
}

/// Where the name of one application was seen. Roots go by their place.
#[derive(Default)]
struct Sightings {
    leases: Vec<(usize, String)>,
    marks: Vec<(usize, String)>,
    outputs: Vec<(usize, String)>,
    uploads: Vec<(usize, OpenUpload)>,
}

/// Returns how soon another pass would have something to do, if it knows. `is_own` tells the
/// applications that this process is running.
pub(super) async fn pass(
    all_roots: &[Arc<Root>],
    is_own: impl Fn(&str) -> bool,
) -> Result<Option<Duration>> {
    let (mut roots, mut found) = (Vec::new(), BTreeMap::new());
    for root in all_roots {
        if !root.is_missing_folder().await? {
            find_names(root, roots.len(), &mut found).await?;
            roots.push(root.clone());
        }
    }
    found.retain(|name, _| !is_own(name));
    let (mut next_due, mut due, mut wait) = (None, Vec::new(), Duration::ZERO);
    for (name, sightings) in choose(found) {
        match unless_only_its(&name, judge(&roots, &name, sightings).await)? {
            Some(Verdict::Marked(left)) => next_due = next_due.into_iter().chain([left]).min(),
            Some(Verdict::Due(survey, time_to_renew)) => {
                wait = wait.max(time_to_renew);
                due.push((name, survey));
            }
            Some(Verdict::Spared) | None => {}
        }
    }
    if let Some((first, _)) = due.first() {
        vigil::keep(&roots, wait, Some(&probe_key(first)?)).await?;
    }
    for (name, survey) in due {
        if unless_only_its(&name, reap(&survey, &name).await)?.is_some() {
            // Drivers that die together leave more than one pass looks at.
            next_due = Some(Duration::ZERO);
        }
    }
    Ok(next_due)
}

/// `None` for a failure that concerns only this application, so that the pass goes on.
fn unless_only_its<T>(name: &str, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => return Ok(Some(value)),
        // It is another user's, whose own drivers will reap it.
        Err(error) if error.kind() == ErrorKind::AccessDenied => {}
        Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
        Err(error) => warning!("cannot reap {name}: {error}"),
    }
    Ok(None)
}

/// Among the marks, where the next pass finds it if this process ends first.
fn probe_key(name: &str) -> Result<String> {
    Ok(format!("{}/.draft-{:016x}", marks::prefix(name), random::nonce()?))
}

async fn find_names(
    root: &Root,
    place: usize,
    found: &mut BTreeMap<String, Sightings>,
) -> Result<()> {
    for top in top_of(root).await?.0 {
        if top != lease::FOLDER && top != MARKS_FOLDER && key::spread(&top).is_none() {
            continue;
        }
        for folder in root.children(&top).await?.0 {
            let name = &folder[top.len() + 1..];
            if Key::of(&folder) == Key::Folder && Application::is_disposable(name) {
                let sightings = found.entry(name.to_owned()).or_default();
                match top.as_str() {
                    lease::FOLDER => sightings.leases.push((place, folder)),
                    MARKS_FOLDER => sightings.marks.push((place, folder)),
                    _ => sightings.outputs.push((place, folder)),
                }
            }
        }
    }
    // Not every role may list uploads. Those that are missed are found by their names later.
    for upload in root.open_uploads("").await.unwrap_or_default() {
        if let Key::Output { application, .. } = Key::of(&upload.key)
            && Application::is_disposable(application)
        {
            found.entry(application.to_owned()).or_default().uploads.push((place, upload));
        }
    }
    Ok(())
}

/// At random, so that all have their turn, and several reapers share the work.
fn choose(found: BTreeMap<String, Sightings>) -> Vec<(String, Sightings)> {
    let mut groups: [Vec<_>; 3] = Default::default();
    for (name, sightings) in found {
        let group = match (sightings.marks.is_empty(), sightings.leases.is_empty()) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => 2,
        };
        groups[group].push((name, sightings));
    }
    let some = |mut group: Vec<_>| {
        fastrand::shuffle(&mut group);
        group.into_iter().take(LOOKED_AT)
    };
    groups.into_iter().flat_map(some).collect()
}

/// Marks a dead application, and unmarks a live one.
async fn judge(roots: &[Arc<Root>], name: &str, sightings: Sightings) -> Result<Verdict> {
    let mut rules = Rules::by_this_clock(roots.len());
    let glance = Survey::of(roots, [&sightings.marks[..], &sightings.leases].concat()).await?;
    let looks_dead = match glance.applications.contains_key(name) {
        true => is_reapable(&glance, name, &rules),
        false => looks_abandoned(roots, &sightings, &rules).await?,
    };
    if !looks_dead {
        marks::remove(&glance, name).await;
        return Ok(Verdict::Spared);
    }

    let probe = probe_key(name)?;
    let mut prefixes = sightings.outputs;
    for (place, root) in roots.iter().enumerate() {
        rules.heed(place, marks::read_clock(root, &probe).await?);
        prefixes.extend([(place, marks::prefix(name)), (place, lease::prefix(name))]);
    }
    let mut survey = Survey::of(roots, prefixes).await?;
    for (root, upload) in sightings.uploads {
        survey.note_upload(root, upload, &Filter::default());
    }
    if !is_reapable(&survey, name, &rules) {
        marks::remove(&survey, name).await;
        return Ok(Verdict::Spared);
    }

    let application = &survey.applications[name];
    let grace = match application.lease {
        // Two renewals, so that the lease of a live driver is sure to have changed.
        LeaseTerms::Timeout(timeout) => 2 * (timeout / RENEWALS_PER_TIMEOUT),
        _ => UNLEASED_GRACE,
    };
    let time_to_renew = vigil::time_to_renew(rules.timeout(application));
    let (unmarked, left) = marks::standing(&survey, name, &rules, grace).await?;
    marks::write(&survey, name, &unmarked).await?;
    Ok(match left.is_zero() {
        true => Verdict::Due(Box::new(survey), time_to_renew),
        false => Verdict::Marked(left),
    })
}

/// Deletes the application, unless it has written since the survey.
async fn reap(survey: &Survey, name: &str) -> Result<()> {
    let removal = Removal { survey, progress: &Progress::default(), is_real: true };
    let outcome = removal.application(name).await;
    marks::remove(survey, name).await;
    if let Some(error) = outcome.errors.into_iter().next() {
        return Err(error);
    }
    if !outcome.came_back {
        info!("reaped the dead application {name}: {} bytes", outcome.deleted.bytes);
    }
    Ok(())
}

fn is_reapable(survey: &Survey, name: &str, rules: &Rules) -> bool {
    let application = survey.applications.get(name);
    application.is_some_and(|it| !it.may_be_resumed && rules.state(it) == State::Dead)
}

/// Whether an application with no lease has left something, and the first of it is all old.
async fn looks_abandoned(
    roots: &[Arc<Root>],
    sightings: &Sightings,
    rules: &Rules,
) -> Result<bool> {
    let uploads = sightings.uploads.iter();
    let mut times: Vec<_> = uploads.filter_map(|(root, it)| Some((*root, it.started?))).collect();
    for prefix in &sightings.outputs {
        let mut pages = scan(roots.to_vec(), vec![prefix.clone()]);
        while times.is_empty()
            && let Some(page) = pages.try_next().await?
        {
            let outputs = page.iter().filter(|found| found.kind().is_some());
            times.extend(outputs.map(|found| (found.root, found.entry.modified)));
        }
    }
    let youngest = times.into_iter().map(|(root, time)| rules.age(root, time)).min();
    Ok(youngest.is_some_and(|age| age > rules.unleased_timeout))
}
