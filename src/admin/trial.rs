//! Tries each operation on one root, under a prefix of its own, or on one `spill.dir`, and removes
//! what it wrote.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::check::RootReport;
use super::interrupt;
use super::object::Object;
use super::permission::Permission;
use super::progress::Progress;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::{KIB, MIB};
use crate::client::Client;
use crate::memory::LocalFile;
use crate::store::{Retention, Root, Upload, probe};

const SMALL_OBJECTS: usize = 8;
const SMALL_BYTES: usize = 4 * KIB;
const LARGE: usize = SMALL_OBJECTS;
const ABORTED: usize = LARGE + 1;
const MISSING: usize = ABORTED + 1;
/// A prime, so that a read from the wrong place shows.
const PATTERN_BYTES: usize = 1_048_573;
const RANGE_BYTES: usize = 4 * MIB;
const SIDE_BY_SIDE: usize = 8;
const SPILL_BYTES: usize = 256 * KIB;

pub struct Step {
    pub name: &'static str,
    pub permission: Permission,
    /// Jobs run without it, and only a sweep does less.
    pub is_optional: bool,
    /// The time of each round, in rising order.
    pub outcome: Result<Vec<Duration>>,
    /// What it moved, if it measures throughput.
    pub bytes: Option<usize>,
}

pub(super) struct Trial<'a> {
    client: &'a Client,
    root: &'a Arc<Root>,
    interrupt: &'a CancellationToken,
    progress: &'a Progress,
    folder: String,
    pattern: Bytes,
    steps: Vec<Step>,
    retention: Option<Result<Vec<Retention>>>,
}

fn ensure(condition: bool, complaint: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::corrupt(complaint)) }
}

/// `folder` and those above it, as far as they do not exist.
fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    folder.ancestors().take_while(|folder| !folder.exists()).map(Into::into).collect()
}

fn remove_if_empty(folders: Vec<PathBuf>) {
    folders.into_iter().for_each(|folder| _ = std::fs::remove_dir(folder));
}

/// Writes to this folder alone as a task would, and reads that back.
pub(super) fn try_spilling(folder: &Path) -> Result<()> {
    let made = missing_folders(folder);
    let (mut written, mut read) = (vec![0; SPILL_BYTES], vec![0; SPILL_BYTES]);
    fastrand::fill(&mut written);
    let outcome = LocalFile::create(&[folder.into()]).and_then(|file| {
        file.append(&written)?;
        file.read(0, &mut read)?;
        ensure(read == written, &format!("{} gave back different bytes", folder.display()))
    });
    remove_if_empty(made);
    outcome
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        client: &'a Client,
        root: &'a Arc<Root>,
        interrupt: &'a CancellationToken,
        progress: &'a Progress,
    ) -> Self {
        let mut pattern = vec![0; PATTERN_BYTES];
        fastrand::fill(&mut pattern);
        let (folder, pattern) = (probe::new_name(), pattern.into());
        Self {
            client,
            root,
            interrupt,
            progress,
            folder,
            pattern,
            steps: Vec::new(),
            retention: None,
        }
    }

    pub(super) fn run(mut self, large_bytes: usize) -> RootReport {
        let made = self.wait(self.root.with_folder(missing_folders)).unwrap_or_else(|error| {
            self.record("find the folder", Permission::Read, Err(error));
            None
        });
        // Nothing is written unless it can be deleted again.
        let may_delete = self.step("delete", Permission::Delete, 1, |trial, _| {
            trial.wait(trial.root.delete(vec![trial.key(MISSING)]))
        });
        if may_delete {
            self.write_and_read(large_bytes);
        }
        if let Some(made) = made.filter(|made| !made.is_empty()) {
            let removal = self.root.with_folder(|_| remove_if_empty(made));
            let _ = self.client.resources.runtime.handle.block_on(removal);
        }
        let was_interrupted = |error: &Error| error.kind() == ErrorKind::Cancelled;
        self.steps.retain(|step| !step.outcome.as_ref().is_err_and(was_interrupted));
        RootReport { url: self.root.url(""), steps: self.steps, retention: self.retention }
    }

    fn write_and_read(&mut self, large_bytes: usize) {
        let has_written = self.step("write", Permission::Write, SMALL_OBJECTS, |trial, number| {
            trial.upload(number, SMALL_BYTES)
        });
        let may_read = has_written
            && self.step("read a range", Permission::Read, SMALL_OBJECTS, |trial, number| {
                trial.wait(trial.read(number, 100, 1000))
            });
        if may_read {
            self.step("read the end", Permission::Read, SMALL_OBJECTS, Self::read_end);
            self.step("overwrite", Permission::Write, 1, Self::overwrite);
        }
        if may_read || !has_written {
            self.step("read a missing object", Permission::ReadMissing, 1, |trial, _| {
                let found = trial.wait(trial.root.get(&trial.key(MISSING), 1))?;
                ensure(found.is_none(), "the store has an object that was never written")
            });
        }
        let may_list = self.step("list", Permission::List, 1, |trial, _| {
            let listed = trial.wait(trial.list())?;
            ensure(!has_written || listed == SMALL_OBJECTS, "the listing misses new objects")
        });
        if has_written && self.abort_an_upload() {
            let has_uploaded =
                self.step("upload in parts", Permission::WriteParts, 1, |trial, _| {
                    trial.upload(LARGE, large_bytes)
                });
            self.note_throughput(has_uploaded, large_bytes);
            if has_uploaded && may_read {
                let has_downloaded = self.step("download", Permission::Read, 1, |trial, _| {
                    trial.wait(trial.download(large_bytes))
                });
                self.note_throughput(has_downloaded, large_bytes);
            }
        }
        if has_written && !self.is_over() {
            let (runtime, probe) = (&self.client.resources.runtime.handle, self.key(0));
            self.retention = Some(runtime.block_on(self.root.retention(&probe)));
        }
        if has_written || self.steps.iter().any(|step| step.name == "write") {
            self.clean_up(has_written && may_list);
        }
    }

    fn is_over(&self) -> bool {
        let is_down = |step: &Step| {
            step.outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable)
        };
        self.interrupt.is_cancelled()
            || self.steps.iter().filter(|step| !step.is_optional).any(is_down)
    }

    /// Runs and times the rounds of a step, unless the trial is over. Returns whether all passed.
    fn step(
        &mut self,
        name: &'static str,
        permission: Permission,
        rounds: usize,
        round: impl Fn(&Self, usize) -> Result<()>,
    ) -> bool {
        if self.is_over() {
            return false;
        }
        let timed = |number| {
            let started = Instant::now();
            round(self, number).map(|()| started.elapsed())
        };
        let outcome = (0..rounds).map(timed).collect();
        self.record(name, permission, outcome)
    }

    fn record(
        &mut self,
        name: &'static str,
        permission: Permission,
        mut outcome: Result<Vec<Duration>>,
    ) -> bool {
        let has_passed = outcome.as_mut().map(|times| times.sort_unstable()).is_ok();
        let is_optional = matches!(permission, Permission::ListUploads);
        self.steps.push(Step { name, permission, is_optional, outcome, bytes: None });
        self.progress.add(1, 0);
        has_passed
    }

    fn note_throughput(&mut self, has_passed: bool, bytes: usize) {
        if let Some(step) = self.steps.last_mut().filter(|_| has_passed) {
            step.bytes = Some(bytes);
        }
    }

    fn key(&self, number: usize) -> String {
        format!("{}/{number}", self.folder)
    }

    /// Only for work that leaves nothing behind when it is dropped.
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.client.resources.runtime.handle.block_on(interrupt::unless(self.interrupt, work))
    }

    /// The pieces of a range of the pattern, repeated without end.
    fn content(&self, mut offset: usize, length: usize) -> impl Iterator<Item = Bytes> {
        let end = offset + length;
        std::iter::from_fn(move || {
            let start = offset % PATTERN_BYTES;
            let piece = self.pattern.slice(start..PATTERN_BYTES.min(start + end - offset));
            offset += piece.len();
            (!piece.is_empty()).then_some(piece)
        })
    }

    fn start_upload(&self, number: usize, window: usize) -> Upload {
        let mut upload = self.root.upload(&self.key(number), self.interrupt.clone());
        upload.set_window(window);
        upload
    }

    fn upload(&self, number: usize, bytes: usize) -> Result<()> {
        let mut upload = self.start_upload(number, 4 * self.client.resources.settings.part_size);
        let written = self.content(0, bytes).try_for_each(|piece| upload.write(piece));
        let finished = written.and_then(|()| upload.finish(Vec::new()));
        if finished.is_err() {
            upload.abort();
        }
        finished
    }

    async fn read(&self, number: usize, offset: usize, length: usize) -> Result<()> {
        let (client, root, key) = (self.client.clone(), self.root.clone(), self.key(number));
        let bytes = Object { client, root, key }.read(offset as u64, length).await?;
        let mut rest = &bytes[..];
        let matches = |piece: Bytes| rest.split_off(..piece.len()) == Some(&piece[..]);
        ensure(self.content(offset, length).all(matches), "what was read is not what was written")
    }

    fn read_end(&self, number: usize) -> Result<()> {
        let found = self.wait(self.root.read_tail(&self.key(number), 100))?;
        let written = (SMALL_BYTES as u64, self.pattern.slice(SMALL_BYTES - 100..SMALL_BYTES));
        ensure(found == written, "what was read is not what was written")
    }

    /// As leases and snapshots are.
    fn overwrite(&self, _: usize) -> Result<()> {
        let (key, content) = (self.key(0), self.pattern.slice(1..100));
        self.client
            .resources
            .runtime
            .handle
            .block_on(self.root.overwrite(&key, content.clone()))?;
        let found = self.wait(self.root.get(&key, SMALL_BYTES))?;
        ensure(found == Some(content), "an object that was replaced reads as it was before")
    }

    async fn list(&self) -> Result<usize> {
        Ok(self.root.list(&self.folder).await?.len())
    }

    async fn download(&self, bytes: usize) -> Result<()> {
        let range = |offset| self.read(LARGE, offset, RANGE_BYTES.min(bytes - offset));
        let reads = stream::iter((0..bytes).step_by(RANGE_BYTES).map(range));
        reads.buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }

    /// Returns whether an upload can be taken back, so that a large one may be risked.
    fn abort_an_upload(&mut self) -> bool {
        let key = self.key(ABORTED);
        if self.root.lists_uploads() {
            // Stores check the permission before they look for the upload.
            let unknown = self.wait(self.root.abort_upload(&key, "none"));
            if let Some(error) = unknown.err().filter(|it| it.kind() == ErrorKind::AccessDenied) {
                return self.record("abort an upload", Permission::Abort, Err(error));
            }
        }
        let mut upload = self.start_upload(ABORTED, 0);
        let sent = self.content(0, 5 * MIB).try_for_each(|piece| upload.write(piece));
        if sent.is_ok() && self.root.lists_uploads() {
            self.step("list uploads", Permission::ListUploads, 1, |trial, _| {
                let open = trial.wait(trial.root.open_uploads(&format!("{}/", trial.folder)))?;
                ensure(open.iter().any(|upload| upload.key == key), "an open upload is not listed")
            });
        }
        let (failures, started) = (&self.client.resources.counters.failed_aborts, Instant::now());
        let failures_before = failures.get();
        upload.abort();
        if let Err(error) = sent {
            return self.record("upload in parts", Permission::WriteParts, Err(error));
        }
        let left = format!("the upload of {} may be left open", self.root.url(&key));
        let aborted = ensure(failures.get() == failures_before, &left);
        self.record("abort an upload", Permission::Abort, aborted.map(|()| vec![started.elapsed()]))
    }

    /// It runs after a failure and an interrupt too.
    fn clean_up(&mut self, looks_afterwards: bool) {
        let started = Instant::now();
        let outcome = self.client.resources.runtime.handle.block_on(async {
            self.root.delete((0..MISSING).map(|number| self.key(number)).collect()).await?;
            let time = started.elapsed();
            ensure(!looks_afterwards || self.list().await? == 0, "deleted objects are listed")?;
            Ok::<_, Error>(vec![time])
        });
        let left = format!("objects may be left in {}", self.root.url(&self.folder));
        self.record("delete several", Permission::Delete, outcome.map_err(|it| it.context(left)));
    }
}
