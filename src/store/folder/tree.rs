//! The folders below a root. Each is opened from its parent, so no link leads out of the root.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, Dir, DirEntry, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{modes, mount};
use crate::store::listing::{Entry, Page};
use crate::store::sharing::Modes;

/// Deeper than any key, and shallow enough for the stack.
const MAX_DEPTH: usize = 32;

pub(super) const FOLDER_FLAGS: OFlags =
    OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The open folders from a root down towards one of its keys.
pub(super) struct Trail {
    /// The root, then one for each name.
    folders: Vec<File>,
    names: Vec<String>,
}

impl Trail {
    pub(super) fn new(root: File) -> Self {
        Self { folders: vec![root], names: Vec::new() }
    }

    /// The root's file system.
    pub(super) fn device(&self) -> Option<u64> {
        self.folders[0].metadata().ok().map(|status| status.dev())
    }

    /// Opens each folder of a relative path. On failure the trail ends at the last that opened.
    pub(super) fn descend(&mut self, path: &str) -> io::Result<()> {
        path.split_terminator('/').try_for_each(|name| self.enter(name))
    }

    /// Creates a file that does not exist yet, and those folders of `path` that are missing.
    pub(super) fn create_file(&mut self, path: &str, name: &str) -> io::Result<File> {
        let modes = modes::below(&self.folders[0])?;
        for name in path.split_terminator('/') {
            if unless_gone(self.enter(name))?.is_none() {
                let mode = if self.names.is_empty() { modes.top } else { modes.folder };
                let made = rustix::fs::mkdirat(self.end(), name, Mode::from_raw_mode(mode as _));
                if made != Err(Errno::EXIST) {
                    made?;
                }
                self.enter(name)?;
                if made.is_ok() {
                    undo_umask(self.end(), mode);
                }
            }
        }
        let file = self.open_entry(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        undo_umask(&file, modes.file);
        Ok(file)
    }

    fn enter(&mut self, name: &str) -> io::Result<()> {
        let folder = self.open_entry(name, FOLDER_FLAGS)?;
        self.folders.push(folder);
        self.names.push(name.to_owned());
        Ok(())
    }

    fn leave(&mut self) -> Option<String> {
        let name = self.names.pop()?;
        self.folders.pop();
        Some(name)
    }

    fn end(&self) -> &File {
        &self.folders[self.names.len()]
    }

    fn open_entry(&self, name: &str, flags: OFlags) -> io::Result<File> {
        mount::beat();
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(Modes::PRIVATE.file as _);
        let open = || rustix::fs::openat(self.end(), name, flags, mode);
        rustix::io::retry_on_intr(open).map(File::from).map_err(|error| match error {
            Errno::LOOP | Errno::NOTDIR if self.kind_of(name).is_ok_and(FileType::is_symlink) => {
                let reason = format!("{name} is a symbolic link, which could lead out of the root");
                io::Error::new(io::ErrorKind::PermissionDenied, reason)
            }
            _ => error.into(),
        })
    }

    fn kind_of(&self, name: &str) -> io::Result<FileType> {
        let status = rustix::fs::statat(self.end(), name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileType::from_raw_mode(status.st_mode))
    }

    pub(super) fn length_of(&self, name: &str) -> io::Result<u64> {
        Ok(rustix::fs::statat(self.end(), name, AtFlags::SYMLINK_NOFOLLOW)?.st_size as u64)
    }

    pub(super) fn open_file(&self, name: &str) -> io::Result<File> {
        // Without NONBLOCK, opening a named pipe would wait for ever.
        self.open_entry(name, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    /// Opens a file at any depth with one call, unless the kernel lacks it or anything is amiss.
    pub(super) fn open_at_once(&self, path: &str) -> Option<File> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::ResolveFlags;
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let inside = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
            rustix::fs::openat2(self.end(), path, flags, Mode::empty(), inside).ok().map(File::from)
        }
        #[cfg(not(target_os = "linux"))]
        None
    }

    pub(super) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(rustix::fs::renameat(self.end(), from, self.end(), to)?)
    }

    pub(super) fn remove_file(&self, name: &str) -> io::Result<()> {
        let result = rustix::fs::unlinkat(self.end(), name, AtFlags::empty());
        unless_gone(result.map_err(io::Error::from)).map(drop)
    }

    /// Syncs every folder, since the writer that made one may not have synced it yet.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.folders.iter().rev().try_for_each(sync_folder)
    }

    /// Removes the folders that are empty, from the end up to, but not including, the root.
    pub(super) fn prune(&mut self) {
        while let Some(name) = self.leave() {
            mount::beat();
            let result = rustix::fs::unlinkat(self.end(), name.as_str(), AtFlags::REMOVEDIR);
            if unless_gone(result.map_err(io::Error::from)).is_err() {
                return;
            }
        }
    }

    /// What the folder at the end of the trail holds.
    pub(super) fn page(&self) -> io::Result<Page> {
        let (prefix, mut page) = (self.prefix(), Page::default());
        for entry in self.entries()? {
            mount::step()?;
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            let status = rustix::fs::statat(self.end(), name, AtFlags::SYMLINK_NOFOLLOW);
            let Some(status) = unless_gone(status.map_err(io::Error::from))? else { continue };
            let key = format!("{prefix}{}", name.to_string_lossy());
            match FileType::from_raw_mode(status.st_mode) {
                FileType::Directory => page.folders.push(key),
                FileType::RegularFile => {
                    let since_epoch = Duration::from_secs(status.st_mtime.try_into().unwrap_or(0));
                    let (bytes, modified) = (status.st_size as u64, UNIX_EPOCH + since_epoch);
                    page.entries.push(Entry { key, bytes, modified, is_object: true });
                }
                _ => page.entries.push(Entry::other(key)),
            }
        }
        Ok(page)
    }

    fn prefix(&self) -> String {
        self.names.iter().flat_map(|name| [name, "/"]).collect()
    }

    fn entries(&self) -> io::Result<Vec<DirEntry>> {
        let entries = Dir::read_from(self.end())
            .and_then(|entries| entries.inspect(|_| mount::beat()).collect::<Result<Vec<_>, _>>());
        Ok(unless_gone(entries.map_err(io::Error::from))?.unwrap_or_default())
    }

    /// Adds the key of each plain file below the end of the trail.
    pub(super) fn collect_keys(&mut self, keys: &mut Vec<String>) -> io::Result<()> {
        let prefix = self.prefix();
        for entry in self.entries()? {
            mount::step()?;
            let name = match entry.file_name().to_str() {
                Ok("." | "..") | Err(_) => continue,
                Ok(name) => name,
            };
            let kind = match entry.file_type() {
                FileType::Unknown => unless_gone(self.kind_of(name))?,
                kind => Some(kind),
            };
            if kind == Some(FileType::RegularFile) {
                keys.push(format!("{prefix}{name}"));
            } else if kind == Some(FileType::Directory)
                && self.names.len() < MAX_DEPTH
                && unless_gone(self.enter(name))?.is_some()
            {
                self.collect_keys(keys)?;
                self.leave();
            }
        }
        Ok(())
    }
}

/// Gives other users what `mode` means them to have, which a umask takes away.
fn undo_umask(made: &File, mode: u32) {
    if mode & 0o077 != 0 {
        // Not every file system has modes.
        let _ = made.set_permissions(Permissions::from_mode(mode));
    }
}

/// Some network and FUSE file systems cannot sync a folder, and do not need to.
pub(super) fn sync_folder(folder: &File) -> io::Result<()> {
    mount::beat();
    match rustix::fs::fsync(folder) {
        Ok(()) | Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// `None` if the file or folder does not exist.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// A key's folder, which may be empty, and its file name.
pub(super) fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}
