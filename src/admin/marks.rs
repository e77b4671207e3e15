//! The step between finding an application dead and deleting it.
//!
//! Silence alone proves little, since the store may have been down. So whoever finds an
//! application dead writes a mark beside it, which shows that the store took writes at that time.
//! The application may go once it has stayed silent for a while after that. The mark is in the
//! store, so another process can finish what one began.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::key::{Key, MARKS_FOLDER};
use super::life::Rules;
use super::survey::{Stored, Survey};
use crate::base::error::{Error, Result};
use crate::base::logging::warning;
use crate::store::Root;

/// Ample for a driver to give up a request that hangs, pause, and renew its lease.
pub(super) fn time_to_renew(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(15), Duration::from_secs(30))
}

pub(super) fn prefix(application: &str) -> String {
    format!("{MARKS_FOLDER}/{application}")
}

fn key(application: &str) -> String {
    format!("{}/latest", prefix(application))
}

/// The roots in which a dead application has no mark that counts, and how much of `grace` is left.
pub(super) fn standing(
    survey: &Survey,
    name: &str,
    rules: &Rules,
    grace: Duration,
) -> (Vec<usize>, Duration) {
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
            Some(mark) => rules.age(root, mark.entry.modified),
            None => {
                unmarked.push(root);
                Duration::ZERO
            }
        };
        left = left.max(grace.saturating_sub(age));
    }
    (unmarked, left)
}

pub(super) async fn write(survey: &Survey, name: &str, roots: &[usize]) -> Result<()> {
    for &root in roots {
        survey.roots[root].overwrite_briefly(&key(name), Bytes::from_static(b"dead")).await?;
    }
    Ok(())
}

/// Removes the marks that the survey saw, and those written since to the roots `also_in`. A mark
/// that stays does no harm.
pub(super) async fn remove(survey: &Survey, name: &str, also_in: &[usize]) {
    let seen = survey.marks_of(name).iter().map(|mark| (mark.root, mark.entry.key.clone()));
    for (root, key) in seen.chain(also_in.iter().map(|&root| (root, key(name)))) {
        if let Err(error) = survey.roots[root].delete(vec![key]).await {
            warning!("a mark is left for a later sweep: {error}");
        }
    }
}

/// The time that the store puts on a new object, which is written at `key` and deleted again.
pub(super) async fn read_clock(root: &Arc<Root>, key: &str) -> Result<SystemTime> {
    root.overwrite_briefly(key, Bytes::from_static(b"time")).await?;
    let listed = root.children(key.rsplit_once('/').unwrap_or_default().0).await;
    if let Err(error) = root.delete(vec![key.to_owned()]).await {
        warning!("a probe is left for a later sweep: {error}");
    }
    let probe = listed?.1.into_iter().find(|entry| entry.key == key);
    let unlisted = || Error::unavailable(format!("{} lists no new object", root.url("")));
    probe.map(|entry| entry.modified).ok_or_else(unlisted)
}
