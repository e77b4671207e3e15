//! Anyone can take a name in the machine's temporary folders, and wait for a job to use it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

use super::tree::unless_gone;

const SUPERUSER: u32 = 0;
/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Tells one folder from another, and from a later one of another user that has its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity {
    device: u64,
    inode: u64,
    owner: u32,
}

impl Identity {
    pub(super) fn of(status: &Metadata) -> Self {
        Self { device: status.dev(), inode: status.ino(), owner: status.uid() }
    }
}

/// Follows `path` link by link, and fails at a folder or link that another user made in a temporary
/// folder. Gives what the path leads to, if that exists.
pub(super) fn follow(path: &Path) -> io::Result<Option<Identity>> {
    let known = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let temporary = known.into_iter().chain([std::env::temp_dir()]);
    let temporary = temporary.filter_map(|folder| folder.canonicalize().ok()).collect();
    let user = rustix::process::geteuid().as_raw();
    let mut walk = Walk { user, temporary, place: PathBuf::new(), links: 0 };
    let end = walk.along(&std::path::absolute(path)?).and_then(|()| walk.place.metadata());
    Ok(unless_gone(end)?.as_ref().map(Identity::of))
}

struct Walk {
    user: u32,
    temporary: Vec<PathBuf>,
    /// Has no links in it.
    place: PathBuf,
    links: u32,
}

impl Walk {
    fn along(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::Normal(name) => self.enter(self.place.join(name))?,
                Component::ParentDir => drop(self.place.pop()),
                Component::CurDir => {}
                top => self.place.push(top),
            }
        }
        Ok(())
    }

    fn enter(&mut self, entry: PathBuf) -> io::Result<()> {
        let status = fs::symlink_metadata(&entry)?;
        if self.is_planted(&status)? {
            let (entry, owner) = (entry.display(), status.uid());
            let reason = format!(
                "{entry} belongs to user {owner}, who could have made it in the shared temporary \
                 folder to get at this job's rows: choose another root, or give it to user {} or \
                 to the superuser",
                self.user
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
        }
        if !status.is_symlink() {
            self.place = entry;
            return Ok(());
        }
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        self.along(&fs::read_link(entry)?)
    }

    /// Whether a stranger could have made this entry of `place`. Its owner is no stranger: the
    /// walk has come through it.
    fn is_planted(&self, entry: &Metadata) -> io::Result<bool> {
        let is_temporary = self.temporary.iter().any(|folder| self.place.starts_with(folder));
        if !is_temporary || [self.user, SUPERUSER].contains(&entry.uid()) {
            return Ok(false);
        }
        let folder = self.place.metadata()?;
        Ok(folder.mode() & 0o002 != 0 && folder.uid() != entry.uid())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{lchown, symlink};

    use super::*;

    /// Any user can run this: the walk is made as someone else, to whom the folder is a stranger's.
    #[test]
    fn a_strangers_folder_is_found_behind_links_and_above_the_root() {
        let planted = tempfile::tempdir_in("/tmp").unwrap();
        if rustix::process::geteuid().is_root() {
            lchown(planted.path(), Some(60_001), None).unwrap();
        }
        let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
        let link = elsewhere.path().join("link");
        symlink(Path::new("../../..").join(planted.path().strip_prefix("/").unwrap()), &link)
            .unwrap();
        let maker = planted.path().metadata().unwrap().uid();
        let walk = |user, temporary: &str, path: &Path| {
            let temporary = vec![temporary.into()];
            let mut walk = Walk { user, temporary, place: PathBuf::new(), links: 0 };
            walk.along(path).map_err(|error| error.kind())
        };
        for path in [planted.path(), &link] {
            assert_eq!(walk(maker, "/tmp", path), Ok(()));
            assert_eq!(walk(maker + 1, "/var/tmp", path), Ok(()));
            for path in [path, &path.join("not/yet")] {
                assert_eq!(walk(maker + 1, "/tmp", path), Err(io::ErrorKind::PermissionDenied));
            }
        }
    }
}
