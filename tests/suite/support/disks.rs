//! Disks that a test can fill.

use std::fs;
use std::process::Command;

use super::process;

/// Runs `test` with three folders, each a file system of `mib` MiB that only this process sees.
pub fn with_small_disks(mib: u32, test: impl FnOnce([String; 3])) {
    let Some(parent) = process::role() else {
        let parent = tempfile::tempdir().unwrap();
        let again = process::again(parent.path().to_str().unwrap());
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]).arg(again.get_program());
        command.args(again.get_args());
        command.envs(again.get_envs().map(|(name, value)| (name, value.unwrap())));
        return process::assert_passes(&mut command);
    };
    test(["a", "b", "c"].map(|name| {
        let disk = format!("{parent}/{name}");
        fs::create_dir(&disk).unwrap();
        let arguments = ["-t", "tmpfs", "-o", &format!("size={mib}m"), "tmpfs", &disk];
        assert!(Command::new("mount").args(arguments).status().unwrap().success());
        disk
    }));
}
