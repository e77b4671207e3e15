//! How much of the local disks the copies may take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{stat, statvfs};
use rustix::process::{Resource, getrlimit};

/// A quarter of what would be spare without the `held` bytes, so that copies give way as the disk
/// fills. Files are spread evenly, so the fullest disk counts for all.
pub(super) fn room(folders: &[PathBuf], held: u64) -> u64 {
    let free: BTreeMap<_, _> = folders.iter().filter_map(|folder| spare_space(folder)).collect();
    let least = free.values().copied().min().unwrap_or(0);
    (least.saturating_mul(free.len() as i64).saturating_add_unsigned(held) / 4).max(0) as u64
}

/// The device, and its free bytes beyond the last tenth, at which YARN and Kubernetes give a disk up.
fn spare_space(folder: &Path) -> Option<(impl Ord + use<>, i64)> {
    // The folder is made only when it is first used.
    let folder = std::path::absolute(folder).ok()?;
    folder.ancestors().find_map(|path| {
        let space = statvfs(path).ok()?;
        let usable = space.f_blocks.saturating_sub(space.f_bfree).saturating_add(space.f_bavail);
        let spare = space.f_bavail.min(i64::MAX as u64) as i64 - (usable / 10) as i64;
        Some((stat(path).ok()?.st_dev, spare.saturating_mul(space.f_frsize as i64)))
    })
}

/// Each copy keeps a file open.
pub(super) fn most_files() -> usize {
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4).min(65_536) as usize
}
