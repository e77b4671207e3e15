//! A root on a mounted file system. Every call blocks, and so goes through its [`Mount`].

mod modes;
mod mount;
mod ranges;
mod temporary;
mod tree;
mod upload;
mod watched;

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::fs::Mode;
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

use super::errors;
use super::listing::Page;
use super::sharing::Modes;
use crate::base::counters::Counters;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::logging::warning;
pub(super) use mount::{Call, Mount};
pub(super) use ranges::RangeReader;
use temporary::Identity;
use tree::{Trail, split_key, unless_gone};
use upload::FileUpload;
pub(super) use watched::WatchedUpload;

/// How often a folder is made again when other clients keep removing it as empty.
const CREATE_TRIES: u32 = 1000;
/// The most that one system call moves, so that a slow mount shows life and cancelling is prompt.
const STEP: usize = 8 << 20;

pub(super) struct Folder {
    path: PathBuf,
    pub(super) mount: Mount,
    /// The file system on which the root last held a file, to tell a lost mount from a lost file.
    device: Mutex<Option<u64>>,
    /// The folder that the root's path was last seen to reach by a way that no stranger made.
    trusted: Mutex<Option<Identity>>,
    /// The keys of the uploads that exist, and so may still change or remove their files.
    claimed: Mutex<Vec<String>>,
    counters: Arc<Counters>,
}

impl Folder {
    pub(super) fn new(path: PathBuf, mount: Mount, counters: Arc<Counters>) -> Self {
        let (device, trusted, claimed) = Default::default();
        Self { path, mount, device, trusted, claimed, counters }
    }

    pub(super) fn is_claimed(&self, key: &str) -> bool {
        self.claimed.lock().iter().any(|claimed| claimed == key)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_missing(&self) -> Result<bool> {
        Ok(self.open_root()?.is_none())
    }

    pub(super) fn read_tail(&self, key: &str, max: usize) -> Result<(u64, Bytes)> {
        let file = self.open_output(key)?;
        let length = file.metadata().map_err(explain)?.len();
        let mut tail = vec![0; length.min(max as u64) as usize];
        self.read_at(&file, length - tail.len() as u64, &mut tail)?;
        Ok((length, tail.into()))
    }

    pub(super) fn get(&self, key: &str, max: usize) -> Result<Option<Bytes>> {
        let Some(file) = self.open(key)? else { return Ok(None) };
        let length = file.metadata().map_err(explain)?.len();
        if length > max as u64 {
            return Err(errors::too_long(length, max));
        }
        let mut content = vec![0; length as usize];
        self.read_at(&file, 0, &mut content)?;
        Ok(Some(content.into()))
    }

    pub(super) fn overwrite(self: &Arc<Self>, key: &str, content: Bytes) -> Result<()> {
        let (folder, name) = split_key(key);
        let draft = format!("{folder}/.draft-{:016x}", fastrand::u64(..));
        let draft = draft.trim_start_matches('/');
        FileUpload::new(self.clone(), draft, CancellationToken::new()).finish_as(&[content], name)
    }

    pub(super) fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.counters.lists.add(1);
        let mut keys = Vec::new();
        if let Some(mut trail) = self.open_root()?
            && unless_gone(trail.descend(prefix)).map_err(explain)?.is_some()
        {
            trail.collect_keys(&mut keys).map_err(explain)?;
        }
        if keys.is_empty() {
            self.check_mounted()?;
        }
        Ok(keys)
    }

    /// What one folder holds.
    pub(super) fn page(&self, prefix: &str) -> Result<Page> {
        self.counters.lists.add(1);
        if let Some(mut trail) = self.open_root()?
            && unless_gone(trail.descend(prefix)).map_err(explain)?.is_some()
        {
            return trail.page().map_err(explain);
        }
        self.check_mounted().map(|()| Page::default())
    }

    pub(super) fn delete(&self, keys: Vec<String>) -> Result<()> {
        self.delete_while(keys, mount::step)
    }

    /// Deletes a file that this call made, even if its caller has given up.
    fn take_back(&self, key: &str) -> Result<()> {
        self.delete_while(vec![key.to_owned()], || Ok(()))
    }

    fn note_failed_abort(&self, key: &str, error: &Error) {
        self.counters.failed_aborts.add(1);
        warning!("an aborted upload of {key} may be left in its folder: {error}");
    }

    /// Goes on after a failure, so that as little as possible is left, and reports the first.
    fn delete_while(&self, mut keys: Vec<String>, is_wanted: fn() -> io::Result<()>) -> Result<()> {
        keys.sort_unstable();
        let mut outcome = Ok(());
        for neighbours in keys.chunk_by(|a, b| split_key(a).0 == split_key(b).0) {
            let Some(mut trail) = self.open_root()? else { return self.check_mounted() };
            let folder = split_key(&neighbours[0]).0;
            match unless_gone(trail.descend(folder)) {
                Ok(Some(())) => {
                    for key in neighbours {
                        is_wanted().map_err(explain)?;
                        self.counters.deletes.add(1);
                        let removed = trail.remove_file(split_key(key).1);
                        outcome = outcome.and(removed.map_err(|error| explain(error).context(key)));
                    }
                }
                Ok(None) => {}
                Err(error) => outcome = outcome.and(Err(explain(error).context(folder))),
            }
            trail.prune();
        }
        outcome
    }

    pub(super) fn check(self: &Arc<Self>, key: &str) -> Result<()> {
        let probe = Bytes::copy_from_slice(key.as_bytes());
        let mut upload = FileUpload::new(self.clone(), key, CancellationToken::new());
        upload.finish(std::slice::from_ref(&probe))?;
        let read = self.get(key, probe.len());
        self.take_back(key)?;
        if read? == Some(probe) { Ok(()) } else { Err(errors::probe_changed()) }
    }

    fn read_at(&self, file: &File, offset: u64, target: &mut [u8]) -> Result<()> {
        let read = (offset..).step_by(STEP).zip(target.chunks_mut(STEP)).try_for_each(
            |(offset, piece)| mount::step().and_then(|()| file.read_exact_at(piece, offset)),
        );
        read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                errors::cut_short(file.metadata().ok().map(|status| status.len()))
            }
            _ => explain(error),
        })?;
        self.counters.bytes_read.add(target.len() as u64);
        Ok(())
    }

    /// Opens an object that was committed. Dovetail never removes a root, so if that is missing
    /// too, the fault is this machine's, and running the map again would not help.
    fn open_output(&self, key: &str) -> Result<File> {
        match self.open(key)? {
            Some(file) => Ok(file),
            None if self.open_root()?.is_some() => Err(errors::missing()),
            None => Err(Error::unavailable(
                "the root folder does not exist on this machine: every machine must mount it at \
                 the same path",
            )),
        }
    }

    fn open(&self, key: &str) -> Result<Option<File>> {
        self.counters.gets.add(1);
        let (folder, name) = split_key(key);
        if let Some(mut trail) = self.open_root()? {
            let opened = trail.descend(folder).and_then(|()| trail.open_file(name));
            if let Some(file) = unless_gone(opened).map_err(explain)? {
                // A share that was mounted again has a new device number.
                let device = trail.device();
                *self.device.lock() = device;
                return Ok(Some(file));
            }
        }
        self.check_mounted().map(|()| None)
    }

    /// Creates a file that does not exist yet, and the folders above it.
    fn create(&self, key: &str) -> Result<File> {
        let (folder, name) = split_key(key);
        let mut tries = 0;
        loop {
            mount::step().map_err(explain)?;
            let mut trail = self.open_or_make_root()?;
            let error = match trail.create_file(folder, name) {
                Ok(file) => {
                    let mut device = self.device.lock();
                    *device = device.or_else(|| trail.device());
                    return Ok(file);
                }
                Err(error) => error,
            };
            tries += 1;
            match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::STALE) if tries < CREATE_TRIES => {}
                // Another user may be between making a folder and sharing it.
                Some(Errno::ACCESS) if tries < 10 => std::thread::sleep(Duration::from_millis(10)),
                _ => {
                    trail.prune();
                    return Err(explain(error));
                }
            }
        }
    }

    /// The way to a file that has been written and closed, if it is there and whole. It is looked
    /// up by name, since NFS and FUSE only rename a file that is deleted while it is open.
    fn trail_to(&self, key: &str, length: u64) -> Result<Trail> {
        let deleted = || Error::unavailable("the file was deleted while it was being written");
        let (folder, name) = split_key(key);
        let mut trail = self.open_root()?.ok_or_else(deleted)?;
        let found = trail.descend(folder).and_then(|()| trail.length_of(name));
        match unless_gone(found).map_err(explain)?.ok_or_else(deleted)? {
            found if found == length => Ok(trail),
            found => Err(Error::unavailable(format!(
                "the file system kept {found} of the {length} bytes that were written"
            ))),
        }
    }

    fn open_root(&self) -> Result<Option<Trail>> {
        let root = self.open_trusted();
        mount::beat();
        let root = root.map_err(|error| explain(error).context("cannot open the root folder"))?;
        Ok(root.map(Trail::new))
    }

    /// The path is followed again whenever it leads elsewhere: a cleaner of the temporary folder
    /// may have removed the root, and another user made it again.
    fn open_trusted(&self) -> io::Result<Option<File>> {
        let root = match open_folder(&self.path) {
            Ok(root) => root,
            Err(error) => {
                temporary::follow(&self.path)?;
                return unless_gone(Err(error));
            }
        };
        let identity = Some(Identity::of(&root.metadata()?));
        if *self.trusted.lock() != identity {
            if temporary::follow(&self.path)? != identity {
                return Err(io::Error::other("it was replaced while it was being opened"));
            }
            *self.trusted.lock() = identity;
        }
        Ok(Some(root))
    }

    fn open_or_make_root(&self) -> Result<Trail> {
        if let Some(trail) = self.open_root()? {
            return Ok(trail);
        }
        self.check_mounted()?;
        make_durably(&self.path)
            .and_then(|()| self.open_trusted()?.ok_or(io::ErrorKind::NotFound.into()))
            .map(Trail::new)
            .map_err(|error| explain(error).context("cannot create the root folder"))
    }

    /// Fails if the root's path now leads to another file system than before.
    fn check_mounted(&self) -> Result<()> {
        let Some(before) = *self.device.lock() else { return Ok(()) };
        let now = self.path.ancestors().find_map(|path| path.metadata().ok());
        if now.is_some_and(|status| status.dev() == before) {
            return Ok(());
        }
        Err(Error::unavailable("the file system that held the root is no longer mounted there"))
    }
}

fn open_folder(path: &Path) -> io::Result<File> {
    Ok(rustix::io::retry_on_intr(|| rustix::fs::open(path, tree::FOLDER_FLAGS, Mode::empty()))?
        .into())
}

fn make_durably(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    DirBuilder::new().recursive(true).mode(Modes::PRIVATE.folder).create(path)?;
    for parent in path.ancestors().skip(1).take(missing) {
        // A drop folder may be written to but not opened.
        if let Ok(parent) = open_folder(parent) {
            tree::sync_folder(&parent)?;
        }
    }
    Ok(())
}

/// An I/O error never counts as a lost or damaged output: the data may well be intact.
fn explain(error: io::Error) -> Error {
    use io::ErrorKind as Io;
    let kind = match error.kind() {
        Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::AccessDenied,
        Io::NotADirectory | Io::InvalidFilename | Io::AlreadyExists => ErrorKind::InvalidArgument,
        Io::FileTooLarge => ErrorKind::LimitExceeded,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, error.to_string())
}
