//! Disks that a test can fill, or hang.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process;

/// Runs `test` with an empty folder, in a process whose mounts no other sees.
pub fn with_own_mounts(test: impl FnOnce(String)) {
    let Some(parent) = process::role() else {
        let parent = tempfile::tempdir().unwrap();
        let again = process::again(parent.path().to_str().unwrap());
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]).arg(again.get_program());
        command.args(again.get_args());
        command.envs(again.get_envs().map(|(name, value)| (name, value.unwrap())));
        return process::assert_passes(&mut command);
    };
    test(parent);
}

/// Runs `test` with three folders, each a file system of `mib` MiB that only this process sees.
pub fn with_small_disks(mib: u32, test: impl FnOnce([String; 3])) {
    with_own_mounts(|parent| {
        test(["a", "b", "c"].map(|name| {
            let disk = format!("{parent}/{name}");
            fs::create_dir(&disk).unwrap();
            let arguments = ["-t", "tmpfs", "-o", &format!("size={mib}m"), "tmpfs", &disk];
            assert!(Command::new("mount").args(arguments).status().unwrap().success());
            disk
        }))
    });
}

/// Covers a folder with a FUSE mount whose server never answers, until it is dropped.
pub struct Hang {
    folder: PathBuf,
    connection: File,
}

impl Hang {
    /// Call it inside [`with_own_mounts`].
    pub fn over(folder: &Path) -> Self {
        let connection = File::options().read(true).write(true).open("/dev/fuse");
        let connection = connection.expect("this test needs /dev/fuse");
        let mut mount = Command::new("mount");
        mount.args(["--internal-only", "--no-canonicalize", "-t", "fuse", "silent"]).arg(folder);
        mount.args(["-o", "fd=0,rootmode=40000,user_id=0,group_id=0"]);
        assert!(mount.stdin(connection.try_clone().unwrap()).status().unwrap().success());
        Self { folder: folder.into(), connection }
    }

    /// Uncovers the folder. The calls that wait go on waiting, until the result is dropped.
    pub fn lift(self) -> File {
        self.connection.try_clone().unwrap()
    }
}

/// Closing the connection then fails the calls that wait.
impl Drop for Hang {
    fn drop(&mut self) {
        let mut unmount = Command::new("umount");
        unmount.args(["--internal-only", "--no-canonicalize", "--lazy"]).arg(&self.folder);
        assert!(unmount.status().unwrap().success());
    }
}
