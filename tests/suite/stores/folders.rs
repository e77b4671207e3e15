//! What is special to a root on a file system.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use dovetail::{ErrorKind, Tracker, WriterOptions};
use futures::executor::block_on;
use tempfile::TempDir;

use super::{Job, MIB, assert_fails, folder_settings, leaves};

#[tokio::test]
async fn a_missing_root_is_made_by_the_first_write_and_then_kept() {
    let parent = TempDir::new().unwrap();
    let job = Job::new(folder_settings(&parent.path().join("new/root")), &[]);
    assert!(Tracker::load(&job.client, "none").await.unwrap().is_none());
    Tracker::new(&job.client, "idle").unwrap().delete_all().await.unwrap();
    assert_eq!(leaves(parent.path()), [""; 0]);
    job.write(0, 100).await.unwrap();
    job.tracker.delete_all().await.unwrap();
    assert_eq!(leaves(parent.path()), ["new/root/"]);
}

#[tokio::test]
async fn the_top_folders_of_a_shared_root_are_shared_too() {
    let root = TempDir::new().unwrap();
    fs::set_permissions(root.path(), fs::Permissions::from_mode(0o1777)).unwrap();
    let job = Job::new(folder_settings(root.path()), &[]);
    job.write(0, 100).await.unwrap();
    job.tracker.save("state").await.unwrap();
    let mode = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().metadata().unwrap().mode();
    let modes: Vec<_> = root.path().read_dir().unwrap().map(|top| mode(top) & 0o7777).collect();
    assert_eq!(modes, [0o1777; 2]);
}

#[tokio::test]
async fn a_root_that_is_a_file_is_refused_with_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for root in [file.path(), &file.path().join("below")] {
        let job = Job::new(folder_settings(root), &[]);
        let phrases = [root.to_str().unwrap(), "Not a directory"];
        assert_fails(job.client.check().await, ErrorKind::InvalidArgument, &phrases);
        assert_fails(job.write(0, 100).await, ErrorKind::InvalidArgument, &phrases);
    }
}

#[tokio::test]
async fn a_root_that_is_not_there_is_not_a_lost_output() {
    let parent = TempDir::new().unwrap();
    let (root, away) = (parent.path().join("root"), parent.path().join("away"));
    let job = Job::new(folder_settings(&root), &[]);
    job.write(0, 100).await.unwrap();
    fs::rename(&root, &away).unwrap();
    assert_fails(job.read(0..1).await, ErrorKind::Unavailable, &["root folder does not exist"]);
    assert_fails(job.tracker.verify(0).await, ErrorKind::Unavailable, &[]);
    fs::rename(&away, &root).unwrap();
    job.assert_intact(0..1, 100).await;
}

#[tokio::test]
async fn a_root_that_moved_to_another_file_system_is_not_a_lost_output() {
    let parent = TempDir::new().unwrap();
    let (mount, share) = (parent.path().join("mount"), parent.path().join("share"));
    // Pointing a link at an empty folder in memory has the effect of unmounting.
    let bare = TempDir::new_in("/dev/shm").unwrap();
    fs::create_dir(&share).unwrap();
    symlink(&share, &mount).unwrap();
    let job = Job::new(folder_settings(&mount.join("root")), &[]);
    job.write(0, 100).await.unwrap();
    fs::remove_file(&mount).unwrap();
    symlink(bare.path(), &mount).unwrap();

    let cause = ["no longer mounted"];
    assert_fails(job.write(1, 100).await, ErrorKind::Unavailable, &cause);
    assert_eq!(leaves(bare.path()), [""; 0]);
    fs::create_dir(bare.path().join("root")).unwrap();
    assert_fails(job.read(0..1).await, ErrorKind::Unavailable, &cause);
    assert_fails(Tracker::load(&job.client, "state").await, ErrorKind::Unavailable, &cause);
    assert_fails(job.tracker.delete_all().await, ErrorKind::Unavailable, &cause);
}

#[tokio::test]
async fn an_io_error_is_not_a_lost_output() {
    let root = TempDir::new().unwrap();
    let job = Job::new(folder_settings(root.path()), &[]);
    job.write(0, 100).await.unwrap();
    let file = root.path().join(&leaves(root.path())[0]);
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    assert_fails(job.read(0..1).await, ErrorKind::Unavailable, &["Is a directory"]);
}

#[tokio::test]
async fn no_link_leads_out_of_the_root() {
    // In turn, the object and each folder above it move outside, and leave a link behind.
    for levels_up in 0..4 {
        let (root, outside) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let job = Job::new(folder_settings(root.path()), &[]);
        job.write(0, 100).await.unwrap();
        let file = root.path().join(&leaves(root.path())[0]);
        let (moved, target) = (file.ancestors().nth(levels_up).unwrap(), outside.path().join("x"));
        fs::rename(moved, &target).unwrap();
        symlink(&target, moved).unwrap();
        let before = leaves(outside.path());

        assert_fails(job.read(0..1).await, ErrorKind::AccessDenied, &["symbolic link"]);
        assert_eq!(job.write(0, 100).await.is_ok(), levels_up == 0);
        assert_eq!(job.tracker.delete_all().await.is_ok(), levels_up < 2);
        assert_eq!(leaves(outside.path()), before);
    }
}

#[tokio::test]
async fn an_existing_file_is_neither_replaced_nor_removed() {
    let root = TempDir::new().unwrap();
    let job = Job::new(folder_settings(root.path()), &[]);
    let write = async |record: &[u8]| {
        let mut writer =
            job.client.writer(&job.shuffle, 0, 0, WriterOptions::default().nonce(1))?;
        writer.write(0, record).await?;
        writer.commit().await
    };
    job.tracker.register(&write(b"first").await.unwrap().location, b"").unwrap();
    assert_fails(write(b"second").await, ErrorKind::InvalidArgument, &["exists"]);
    assert_eq!(job.read(0..1).await.unwrap(), [(0, b"first".to_vec())]);
}

#[tokio::test]
async fn a_file_deleted_before_its_commit_is_no_success() {
    let root = TempDir::new().unwrap();
    let job = Job::new(folder_settings(root.path()), &[("memory", "4m")]);
    let writer = job.fill(0, 16 * MIB).await.unwrap();
    fs::remove_file(root.path().join(&leaves(root.path())[0])).unwrap();
    assert_fails(writer.commit().await, ErrorKind::Unavailable, &["deleted while"]);
    assert_eq!(leaves(root.path()), [""; 0]);
}

#[test]
fn writes_race_with_the_removal_of_empty_folders() {
    let root = TempDir::new_in("/dev/shm").unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let job = Job::new(folder_settings(root.path()), &[("prefixes", "1")]);
                for _ in 0..100 {
                    job.tracker.register_shuffle(0, 2000, super::PARTITIONS).unwrap();
                    block_on(job.write(0, 10)).unwrap();
                    block_on(job.assert_intact(0..1, 10));
                    block_on(job.tracker.delete_shuffle(0)).unwrap();
                }
            });
        }
    });
    assert_eq!(leaves(root.path()), [""; 0]);
}

/// This is what NFS and FUSE do to a file that is deleted while it is open.
#[tokio::test]
async fn a_file_renamed_or_replaced_before_its_commit_is_no_success() {
    for (is_replaced, cause) in [(false, "deleted while"), (true, "kept 5 of")] {
        let (root, aside) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let job = Job::new(folder_settings(root.path()), &[("memory", "4m")]);
        let writer = job.fill(0, 16 * MIB).await.unwrap();
        let file = root.path().join(&leaves(root.path())[0]);
        fs::rename(&file, aside.path().join(".nfs0001")).unwrap();
        if is_replaced {
            fs::write(&file, "short").unwrap();
        }
        assert_fails(writer.commit().await, ErrorKind::Unavailable, &[cause]);
        assert_eq!(leaves(root.path()), [""; 0]);
    }
}
