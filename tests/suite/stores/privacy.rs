//! Who can read what Dovetail creates on a file system. `make test-users` runs the ignored cases.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use dovetail::{ErrorKind, Tracker};
use dovetail_testing::wait::eventually;
use tempfile::TempDir;

use super::{Job, MIB, assert_fails, folder_settings, leaves};

const ANN: u32 = 60_001;
const BOB: u32 = 60_002;
const TEAM: u32 = 60_003;

fn folder_with(mode: u32) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(folder.path(), Permissions::from_mode(mode)).unwrap();
    folder
}

/// The mode of all that is below `folder`, in octal behind a `d` or an `f`.
fn modes(folder: &Path) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mode = path.metadata().unwrap().mode() & 0o7777;
        found.insert(format!("{}{mode:o}", if path.is_dir() { 'd' } else { 'f' }));
        if path.is_dir() {
            found.extend(modes(&path));
        }
    }
    found
}

/// Leaves outputs, a pack, a snapshot, a lease and traces in `root`.
async fn fill(root: &Path, more: &[(&str, &str)]) {
    let own = [("trace.root", root.to_str().unwrap()), ("lease.timeout", "1h"), ("memory", "4m")];
    let job = Job::new(folder_settings(root), &[&own, more].concat());
    job.write(0, 8 * MIB).await.unwrap();
    let location = job.tracker.output(0, 0).unwrap().unwrap().location;
    job.client.merge(&[location], 0..1).await.unwrap();
    job.tracker.save("state").await.unwrap();
    let has =
        |part| leaves(root).iter().any(|leaf| leaf.contains(part) && leaf.ends_with(['t', 'd']));
    let is_whole = || has("leases/") && has("/end") && !leaves(root).concat().contains(".draft");
    eventually("the lease and the trace are stored", async || is_whole()).await;
}

#[tokio::test]
async fn all_that_is_made_is_private_and_so_are_its_parents() {
    let parent = folder_with(0o755);
    fill(&parent.path().join("new/root"), &[]).await;
    assert_eq!(Vec::from_iter(modes(parent.path())), ["d700", "f600"]);
}

#[tokio::test]
async fn only_a_root_that_is_shared_on_purpose_lets_its_group_in() {
    for (mode, expected) in [
        (0o755, &["d700", "f600"][..]),
        (0o2755, &["d2700", "f600"]),
        // What `mkdir` gives under a umask of 002.
        (0o775, &["d700", "d775", "f600"]),
        (0o1777, &["d1777", "d700", "f600"]),
        (0o2777, &["d2700", "d2777", "f600"]),
        (0o2770, &["d2770", "f660"]),
        (0o3775, &["d2770", "d3775", "f660"]),
    ] {
        let root = folder_with(mode);
        fill(root.path(), &[]).await;
        assert_eq!(Vec::from_iter(modes(root.path())), expected, "{mode:o}");
    }
}

#[tokio::test]
async fn a_default_acl_shares_a_root() {
    let root = folder_with(0o700);
    // As `setfacl` stores it: a version, then the owner, Bob, the group, the mask and others.
    let entries = [(1u16, 7u16, !0), (2, 7, BOB), (4, 0, !0), (16, 7, !0), (32, 0, !0)];
    let entry = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    let acl = [2u32.to_le_bytes().to_vec(), entries.map(entry).concat()].concat();
    for name in ["system.posix_acl_access", "system.posix_acl_default"] {
        rustix::fs::setxattr(root.path(), name, &acl, rustix::fs::XattrFlags::empty()).unwrap();
    }
    fill(root.path(), &[]).await;
    // With an ACL, the group's bits are the mask on Bob's.
    assert_eq!(Vec::from_iter(modes(root.path())), ["d770", "f660"]);
}

#[tokio::test]
async fn spill_files_and_their_new_folders_are_private() {
    let (root, parent) = (TempDir::new().unwrap(), folder_with(0o755));
    let spills = parent.path().join("new/spills");
    let settings = [("memory", "1m"), ("spill.dir", spills.to_str().unwrap())];
    let job = crate::support::job::client_on(root.path(), &settings);
    let shuffle = Tracker::new(&job, "test").unwrap().register_shuffle(0, 1, 500).unwrap();
    let mut writer = job.writer(&shuffle, 0, 0, Default::default()).unwrap();
    for (partition, record) in crate::support::job::random_input(1, 2000, 2000..2001, 500) {
        writer.write(partition, &record).await.unwrap();
    }
    assert_eq!(Vec::from_iter(modes(parent.path())), ["d700"]);
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let open: BTreeSet<_> = descriptors
        .filter(|path| path.read_link().is_ok_and(|target| target.starts_with(&spills)))
        .filter_map(|path| Some(path.metadata().ok()?.mode() & 0o777))
        .collect();
    assert_eq!(open, [0o600].into());
}

#[tokio::test]
#[ignore = "needs to be root: make test-users"]
async fn as_root_a_root_that_another_user_made_in_the_temporary_folder_is_refused() {
    let (theirs, ours) = (folder_with(0o777), folder_with(0o700));
    chown(theirs.path(), Some(ANN), None).unwrap();
    let (our_link, their_link) = (ours.path().join("link"), ours.path().with_extension("link"));
    symlink(theirs.path(), &our_link).unwrap();
    symlink(ours.path(), &their_link).unwrap();
    let their_link = tempfile::TempPath::try_from_path(their_link).unwrap();
    lchown(&their_link, Some(ANN), None).unwrap();
    for root in [theirs.path(), &theirs.path().join("a/b"), &our_link, &their_link.join("root")] {
        let job = Job::new(folder_settings(root), &[]);
        let cause = ["belongs to user 60001", "temporary folder"];
        assert_fails(job.client.check().await, ErrorKind::AccessDenied, &cause);
        assert_fails(job.write(0, 100).await, ErrorKind::AccessDenied, &cause);
    }
    assert_eq!([theirs.path(), ours.path()].map(|it| it.read_dir().unwrap().count()), [0, 1]);
}

#[tokio::test]
#[ignore = "needs to be root: make test-users"]
async fn as_root_a_root_that_another_user_makes_again_is_refused() {
    let root = folder_with(0o700);
    let job = Job::new(folder_settings(root.path()), &[]);
    job.write(0, 100).await.unwrap();
    // As after a cleaner of the temporary folder has passed.
    fs::remove_dir_all(root.path()).unwrap();
    fs::create_dir(root.path()).unwrap();
    chown(root.path(), Some(ANN), None).unwrap();
    assert_fails(job.write(1, 100).await, ErrorKind::AccessDenied, &["belongs to user 60001"]);
    assert_fails(Tracker::load(&job.client, "state").await, ErrorKind::AccessDenied, &[]);
}

#[tokio::test]
#[ignore = "needs to be root: make test-users"]
async fn as_root_only_the_group_of_a_shared_root_can_read_and_delete() {
    for (mode, group, is_let_in) in
        [(0o2775, TEAM, true), (0o2775, BOB, false), (0o755, TEAM, false)]
    {
        let root = folder_with(mode);
        chown(root.path(), None, Some(TEAM)).unwrap();
        let job = Job::new(folder_settings(root.path()), &[]);
        job.write(0, 100).await.unwrap();
        let file = root.path().join(&leaves(root.path())[0]);
        for program in ["cat", "unlink"] {
            let output = Command::new(program).arg(&file).uid(BOB).gid(group).output().unwrap();
            assert_eq!(output.status.success(), is_let_in, "{program} in {mode:o}");
        }
    }
}
