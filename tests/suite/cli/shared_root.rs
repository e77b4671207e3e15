//! A root in which several users keep private folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{App, HOUR, age, column, leases, on_folder, said};
use crate::support::job::{block_on, files, wait_until};

const BOB: u32 = 60_002;

/// Gives Bob the files and folders whose paths hold this text.
fn give_to_bob(root: &Path, part: &str) {
    for file in files(root) {
        for path in file.ancestors().filter(|path| path.to_str().unwrap().contains(part)) {
            chown(path, Some(BOB), Some(BOB)).unwrap();
        }
    }
}

#[test]
#[ignore = "needs to be root: make test-users"]
fn as_root_what_another_user_keeps_private_is_passed_over_and_never_taken_for_dead() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for folder in &folders {
        fs::set_permissions(folder.path(), Permissions::from_mode(0o1777)).unwrap();
    }
    // Bob may not be able to reach the folder of the build.
    let (root, program) = (folders[0].path(), folders[1].path().join("dovetail"));
    let mut install = Command::new("install");
    assert!(install.arg(env!("CARGO_BIN_EXE_dovetail")).arg(&program).status().unwrap().success());
    let run = |arguments: &[&str]| {
        let mut command = Command::new(&program);
        command.env_clear().uid(BOB).gid(BOB).args(arguments).arg(root).output().unwrap()
    };
    let json = |arguments: &[&str]| {
        let output = run(&[arguments, &["--json"]].concat());
        said(output.clone(), 0);
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };

    let apps = ["bobs", "mixed", "others"].map(|name| App::start(name, &on_folder(root), &[]));
    block_on(apps[0].tracker.save("nightly")).unwrap();
    wait_until(|| leases(root) == 3);
    let mixed_outputs = format!("{}/0", apps[1].tracker.application());
    drop(apps);
    age(root, "", 100 * HOUR);
    // So of the first he cannot read the snapshot, and of the second the lease.
    give_to_bob(root, "/bobs-");
    give_to_bob(root, &mixed_outputs);
    for file in files(root).iter().filter(|it| it.to_str().unwrap().contains(&mixed_outputs)) {
        chown(file.ancestors().nth(2).unwrap(), Some(BOB), Some(BOB)).unwrap();
    }

    let listed = json(&["ls"]);
    assert_eq!(column(&listed["applications"], "state"), "unknown");
    assert_eq!([&listed["denied_applications"], &listed["denied_snapshots"]], [2, 1]);
    for command in ["ls", "verify", "sweep"] {
        assert!(said(run(&[command]), 0).contains("2 applications and 1 snapshot"));
        said(run(&[command, "--app", "bobs"]), 0);
        said(run(&[command, "--app", "others"]), 3);
    }
    assert_eq!(json(&["verify"])["objects"], 3);

    let mut before = files(root);
    json(&["sweep", "--delete"]);
    assert_eq!(files(root), before);
    json(&["sweep", "--delete", "--include-saved"]);
    before.retain(|file| !file.to_str().unwrap().contains("/bobs-"));
    assert_eq!(files(root), before);
}
