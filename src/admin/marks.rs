//! How reapers tell one another that an application has looked dead for a while.
//!
//! A mark holds the time that the lease bore when it was written. Some mounts stamp a file with
//! its writer's clock, so a lease that has moved on since is alive, however old it looks.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use super::key::{Key, MARKS_FOLDER};
use super::life::Rules;
use super::survey::{Application, Stored, Survey};
use crate::base::error::{Error, Result};
use crate::base::logging::warning;
use crate::store::Root;

const MAX_BYTES: usize = 64;

pub(super) fn prefix(application: &str) -> String {
    format!("{MARKS_FOLDER}/{application}")
}

fn key(application: &str) -> String {
    format!("{}/latest", prefix(application))
}

/// The roots in which a dead application has no mark that counts, and how much of `grace` is left.
pub(super) async fn standing(
    survey: &Survey,
    name: &str,
    rules: &Rules,
    grace: Duration,
) -> Result<(Vec<usize>, Duration)> {
    let application = &survey.applications[name];
    let (mut unmarked, mut left) = (Vec::new(), Duration::ZERO);
    for (&root, &last_write) in &application.last_writes {
        // A mark says nothing of an application that was alive when it was written, or since.
        let counts = |mark: &&Stored| {
            let silence = mark.entry.modified.duration_since(last_write).unwrap_or_default();
            mark.root == root
                && matches!(Key::of(&mark.entry.key), Key::Mark { is_draft: false, .. })
                && silence > rules.timeout(application)
        };
        let age = match survey.marks_of(name).iter().find(counts) {
            Some(mark) if read(survey, mark).await? >= Some(lease_time(application, root)) => {
                rules.age(root, mark.entry.modified)
            }
            _ => {
                unmarked.push(root);
                Duration::ZERO
            }
        };
        left = left.max(grace.saturating_sub(age));
    }
    Ok((unmarked, left))
}

/// In milliseconds since 1970, or 0 if the root has no lease of it.
fn lease_time(application: &Application, root: usize) -> u128 {
    let time = application.last_renewal(root).unwrap_or(UNIX_EPOCH);
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
}

/// `None` if it has gone, or holds no time.
async fn read(survey: &Survey, mark: &Stored) -> Result<Option<u128>> {
    if mark.entry.bytes > MAX_BYTES as u64 {
        return Ok(None);
    }
    let bytes = survey.roots[mark.root].get(&mark.entry.key, MAX_BYTES).await?;
    Ok(bytes.and_then(|bytes| str::from_utf8(&bytes).ok()?.parse().ok()))
}

pub(super) async fn write(survey: &Survey, name: &str, roots: &[usize]) -> Result<()> {
    for &root in roots {
        let time = lease_time(&survey.applications[name], root).to_string();
        survey.roots[root].overwrite_briefly(&key(name), time.into()).await?;
    }
    Ok(())
}

/// Removes the marks that the survey saw. A mark that stays does no harm.
pub(super) async fn remove(survey: &Survey, name: &str) {
    for mark in survey.marks_of(name) {
        if let Err(error) = survey.roots[mark.root].delete(vec![mark.entry.key.clone()]).await {
            warning!("a mark is left for a later sweep: {error}");
        }
    }
}

pub(super) async fn remove_probe(root: &Root, key: &str) {
    if let Err(error) = root.delete(vec![key.to_owned()]).await {
        warning!("a probe is left for a later sweep: {error}");
    }
}

/// The time that the store puts on a new object, which is written at `key` and deleted again.
pub(super) async fn read_clock(root: &Arc<Root>, key: &str) -> Result<SystemTime> {
    root.overwrite_briefly(key, Bytes::from_static(b"time")).await?;
    let listed = root.children(key.rsplit_once('/').unwrap_or_default().0).await;
    remove_probe(root, key).await;
    let probe = listed?.1.into_iter().find(|entry| entry.key == key);
    let unlisted = || Error::unavailable(format!("{} lists no new object", root.url("")));
    probe.map(|entry| entry.modified).ok_or_else(unlisted)
}
