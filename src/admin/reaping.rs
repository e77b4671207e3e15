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
use super::marks;
use super::progress::Progress;
use super::removal::Removal;
use super::survey::{Survey, scan, top_of};
use crate::base::error::{ErrorKind, Result};
use crate::base::logging::{info, warning};
use crate::base::random;
use crate::format::lease;
use crate::format::shuffle::Application;
use crate::store::{OpenUpload, Root};

/// Of each: marked applications, others with a lease, and the rest.
const LOOKED_AT: usize = 8;
const LONGEST_GRACE: Duration = Duration::from_secs(10 * 60);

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
    let mut next_due = None;
    for (name, sightings) in choose(found) {
        match reap(&roots, &name, sightings).await {
            Ok(due) => next_due = due.into_iter().chain(next_due).min(),
            // It is another user's, whose own drivers will reap it.
            Err(error) if error.kind() == ErrorKind::AccessDenied => {}
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            Err(error) => warning!("cannot reap {name}: {error}"),
        }
    }
    Ok(next_due)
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

/// Takes one step: it marks a dead application, deletes one that is due, or unmarks a live one.
async fn reap(roots: &[Arc<Root>], name: &str, sightings: Sightings) -> Result<Option<Duration>> {
    let mut rules = Rules::by_this_clock(roots.len());
    let glance = Survey::of(roots, [&sightings.marks[..], &sightings.leases].concat()).await?;
    let looks_dead = match glance.applications.contains_key(name) {
        true => is_reapable(&glance, name, &rules),
        false => looks_abandoned(roots, &sightings, &rules).await?,
    };
    if !looks_dead {
        marks::remove(&glance, name, &[]).await;
        return Ok(None);
    }

    // Among the marks, where the next pass finds it if this process ends first.
    let probe = format!("{}/.draft-{:016x}", marks::prefix(name), random::nonce()?);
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
        marks::remove(&survey, name, &[]).await;
        return Ok(None);
    }

    let grace = grace(rules.timeout(&survey.applications[name]));
    let (unmarked, left) = marks::standing(&survey, name, &rules, grace);
    marks::write(&survey, name, &unmarked).await?;
    if !left.is_zero() {
        return Ok(Some(left));
    }
    let removal = Removal { survey: &survey, progress: &Progress::default(), is_real: true };
    let outcome = removal.application(name).await;
    marks::remove(&survey, name, &[]).await;
    if let Some(error) = outcome.errors.into_iter().next() {
        return Err(error);
    }
    if !outcome.came_back {
        info!("reaped the dead application {name}: {} bytes", outcome.deleted.bytes);
    }
    // Drivers that die together leave more than one pass looks at.
    Ok(Some(Duration::ZERO))
}

/// Nobody waits for a reaper, so it gives drivers longer than a sweep does.
fn grace(timeout: Duration) -> Duration {
    (timeout / 6).clamp(marks::time_to_renew(timeout), LONGEST_GRACE)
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
