//! How much of the local disks the copies may take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{stat, statvfs};
use rustix::process::{Resource, getrlimit};

/// A quarter of what would be free without the `held` bytes, so that copies give way as the disk
/// fills. Files are spread evenly, so the fullest disk counts for all.
pub(super) fn room(folders: &[PathBuf], held: u64) -> u64 {
    let free: BTreeMap<_, _> = folders.iter().filter_map(|folder| free_space(folder)).collect();
    let least = free.values().copied().min().unwrap_or(0);
    least.saturating_mul(free.len() as u64).saturating_add(held) / 4
}

/// The device, and its free bytes. The folder is made only when it is first used.
fn free_space(folder: &Path) -> Option<(impl Ord + use<>, u64)> {
    let folder = std::path::absolute(folder).ok()?;
    folder.ancestors().find_map(|path| {
        let space = statvfs(path).ok()?;
        Some((stat(path).ok()?.st_dev, space.f_bavail.saturating_mul(space.f_frsize)))
    })
}

/// Each copy keeps a file open.
pub(super) fn most_files() -> usize {
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4).min(65_536) as usize
}
