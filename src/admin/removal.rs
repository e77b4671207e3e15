//! The deleting half of a sweep. It looks again before each step, since a driver can wake up.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::filter::Filter;
use super::key::Key;
use super::life::Rules;
use super::progress::Progress;
use super::survey::{Stored, Survey, Tally, scan};
use crate::base::error::{Error, Result};
use crate::format::lease;
use crate::store::OpenUpload;

/// How many objects go between two looks at the lease.
const BATCH: usize = 10_000;
const ABORTS_SIDE_BY_SIDE: usize = 16;

pub(crate) struct Removal<'a> {
    pub survey: &'a Survey,
    pub progress: &'a Progress,
    /// Otherwise it only counts.
    pub is_real: bool,
}

#[derive(Default)]
pub struct Outcome {
    pub deleted: Tally,
    pub aborted: u64,
    /// Objects and uploads that should have gone, and may not have.
    pub failed: u64,
    /// The application wrote again, so the rest of it was spared.
    pub came_back: bool,
    pub errors: Vec<Error>,
}

impl Outcome {
    pub(crate) fn add(&mut self, other: Self) {
        self.deleted.add(other.deleted.objects, other.deleted.bytes);
        self.aborted += other.aborted;
        self.failed += other.failed;
        self.errors.extend(other.errors);
    }
}

impl Removal<'_> {
    pub(crate) async fn application(&self, name: &str) -> Outcome {
        let (application, mut outcome) = (&self.survey.applications[name], Outcome::default());
        let total = application.total();
        if !self.is_real {
            return Outcome {
                deleted: total,
                aborted: application.uploads.len() as u64,
                ..outcome
            };
        }
        self.progress.expect(total.objects);
        if let Err(error) = self.remove(name, &mut outcome).await {
            outcome.errors.push(error.context(format_args!("cannot sweep {name}")));
            let left = total.objects.saturating_sub(outcome.deleted.objects);
            outcome.failed = outcome.failed.max(left).max(1);
        }
        outcome
    }

    async fn remove(&self, name: &str, outcome: &mut Outcome) -> Result<()> {
        let (application, all) = (&self.survey.applications[name], Filter::default());
        let mut batches = self.survey.outputs(name, None, &all).try_chunks(BATCH);
        while let Some(batch) = batches.try_next().await.map_err(|error| error.1)? {
            if self.came_back(name, &batch, outcome).await? {
                return Ok(());
            }
            self.delete(&batch, outcome).await;
        }
        if self.came_back(name, &[], outcome).await? {
            return Ok(());
        }
        self.abort(&application.uploads, outcome).await;
        // These go last, so that the next sweep knows whatever is left for a dead application's.
        if outcome.failed == 0 {
            let mut last = application.lease_files.clone();
            for snapshot in &application.snapshots {
                // Another application may have saved under the same name by now.
                let now = self.find_again(snapshot.root, std::slice::from_ref(snapshot)).await?;
                last.extend(
                    now.into_iter().filter(|it| it.entry.modified == snapshot.entry.modified),
                );
            }
            let mut records = Outcome::default();
            self.delete(&last, &mut records).await;
            outcome.add(Outcome { deleted: Tally::default(), ..records });
        }
        Ok(())
    }

    /// Whether a lease has been renewed since the survey, or one of these objects written. A lease
    /// is compared only with itself, since another clock may have stamped the objects.
    async fn came_back(&self, name: &str, batch: &[Stored], outcome: &mut Outcome) -> Result<bool> {
        let roots = self.survey.roots.clone();
        let prefixes = (0..roots.len()).map(|root| (root, lease::prefix(name)));
        let mut leases: Vec<_> = scan(roots, prefixes.collect()).try_concat().await?;
        leases.retain(|found| matches!(Key::of(&found.entry.key), Key::Lease { .. }));
        let seen = &self.survey.applications[name];
        let is_renewed =
            |lease: &Stored| Some(lease.entry.modified) > seen.last_renewal(lease.root);
        let is_new = |it: &Stored| Some(&it.entry.modified) > seen.last_writes.get(&it.root);
        outcome.came_back = leases.iter().any(is_renewed) || batch.iter().any(is_new);
        Ok(outcome.came_back)
    }

    /// Takes the probes and drafts that killed processes left.
    pub(crate) async fn scraps(&self, rules: &Rules) -> Outcome {
        let is_old = |root, time| rules.age(root, time) > Rules::UNLEASED_TIMEOUT;
        let (mut files, mut uploads) =
            (self.survey.scraps.clone(), self.survey.scrap_uploads.clone());
        files.retain(|file| is_old(file.root, file.entry.modified));
        uploads.retain(|(root, upload)| upload.started.is_some_and(|time| is_old(*root, time)));
        let mut outcome = Outcome::default();
        if self.is_real {
            self.delete(&files, &mut outcome).await;
            self.abort(&uploads, &mut outcome).await;
        } else {
            files.iter().for_each(|file| outcome.deleted.add(1, file.entry.bytes));
            outcome.aborted = uploads.len() as u64;
        }
        outcome
    }

    async fn delete(&self, objects: &[Stored], outcome: &mut Outcome) {
        let mut by_root = BTreeMap::<_, Vec<_>>::new();
        objects.iter().for_each(|it| by_root.entry(it.root).or_default().push(it.clone()));
        for (root, objects) in by_root {
            let keys = objects.iter().map(|object| object.entry.key.clone()).collect();
            let mut left = Vec::new();
            if let Err(error) = self.survey.roots[root].delete(keys).await {
                // The error tells of the first failure only.
                left = self.find_again(root, &objects).await.unwrap_or_else(|_| objects.clone());
                let first = left.first().map(|object| self.survey.url(object)).unwrap_or_default();
                outcome
                    .errors
                    .push(error.context(format_args!("{} left, such as {first}", left.len())));
            }
            let size = |objects: &[Stored]| objects.iter().map(|it| it.entry.bytes).sum::<u64>();
            let gone = objects.len().saturating_sub(left.len()) as u64;
            let bytes = size(&objects).saturating_sub(size(&left));
            outcome.deleted.add(gone, bytes);
            outcome.failed += left.len() as u64;
            self.progress.add(gone, bytes);
        }
    }

    /// Those of the objects that the root still has, as they are now.
    async fn find_again(&self, root: usize, objects: &[Stored]) -> Result<Vec<Stored>> {
        let mut by_folder = BTreeMap::<_, BTreeSet<_>>::new();
        for key in objects.iter().map(|object| object.entry.key.as_str()) {
            by_folder.entry(key.rsplit_once('/').unwrap_or_default().0).or_default().insert(key);
        }
        let mut found = Vec::new();
        for (folder, keys) in by_folder {
            let (_, mut entries) = self.survey.roots[root].children(folder).await?;
            entries.retain(|entry| keys.contains(entry.key.as_str()));
            found.extend(entries.into_iter().map(|entry| Stored { root, entry }));
        }
        Ok(found)
    }

    async fn abort(&self, uploads: &[(usize, OpenUpload)], outcome: &mut Outcome) {
        let roots = &self.survey.roots;
        let aborts = uploads.iter().map(|(root, it)| roots[*root].abort_upload(&it.key, &it.id));
        let mut aborts = stream::iter(aborts).buffer_unordered(ABORTS_SIDE_BY_SIDE);
        while let Some(aborted) = aborts.next().await {
            match aborted {
                Ok(()) => outcome.aborted += 1,
                Err(error) => {
                    outcome.errors.push(error);
                    outcome.failed += 1;
                }
            }
        }
    }
}
