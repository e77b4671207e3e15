//! A mount that stops answering. `make test-fuse` runs the ignored tests, on rclone.

use std::fs;
use std::path::Path;

use dovetail::ErrorKind::Unavailable;
use dovetail::{Client, Result, Tracker};
use futures::future::join_all;
use futures::join;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Job, MIB, assert_fails, folder_settings, leaves};
use crate::cli::json;
use crate::support::disks::{Hang, with_own_mounts};
use crate::support::job::{block_on, wait_until};
use crate::support::s3::Server;

/// Long enough for a healthy folder on a busy machine.
const LIMITS: [(&str, &str); 2] = [("retry.timeout", "3s"), ("request.timeout", "1s")];

fn job_on(root: &Path) -> Job {
    Job::new(folder_settings(root), &[LIMITS[0], LIMITS[1], ("read.share", "false")])
}

#[track_caller]
fn assert_silent<T>(result: Result<T>) {
    assert_fails(result, Unavailable, &["has not answered for 3s (`retry.timeout`)"]);
}

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

fn new_folder(parent: &str, name: &str) -> std::path::PathBuf {
    let folder = Path::new(parent).join(name);
    fs::create_dir(&folder).unwrap();
    folder
}

#[test]
fn each_operation_fails_and_the_root_works_again_afterwards() {
    with_own_mounts(|parent| {
        let root = new_folder(&parent, "root");
        let job = job_on(&root);
        block_on(job.write(0, 5000)).unwrap();
        let other = Tracker::new(&job.client, "other").unwrap();
        let hang = Hang::over(&root);
        block_on(async {
            join!(
                async { assert_silent(job.read(0..1).await) },
                async { assert_silent(job.write(1, 100).await) },
                async { assert_silent(job.client.check().await) },
                async { assert_silent(job.tracker.verify(0).await) },
                async { assert_silent(Tracker::load(&job.client, "state").await) },
                async { assert_silent(other.delete_all().await) },
            )
        });
        drop(hang);
        block_on(job.write(1, 5000)).unwrap();
        block_on(job.assert_intact(0..2, 5000));
        block_on(job.tracker.delete_all()).unwrap();
        assert_eq!(leaves(&root), [""; 0]);
    });
}

#[test]
fn stuck_threads_do_not_pile_up_and_the_client_closes_without_them() {
    with_own_mounts(|parent| {
        let root = new_folder(&parent, "root");
        let job = job_on(&root);
        block_on(job.write(0, 500_000)).unwrap();
        let before = job.counter("memory.used");
        let _hang = Hang::over(&root);
        let read_side_by_side = |readers| {
            let reads = block_on(join_all((0..readers).map(|_| job.read(0..1))));
            reads.into_iter().for_each(assert_silent);
        };
        read_side_by_side(8);
        let (stuck, held) = (threads(), job.counter("memory.used"));
        assert!(held >= before + 8 * 100_000, "their buffers must not be reused");
        read_side_by_side(40);
        assert!(threads() <= stuck);
        wait_until(|| job.counter("memory.used") <= held);
        drop(job);
    });
}

#[test]
fn outputs_go_to_the_root_that_answers() {
    with_own_mounts(|parent| {
        let [hung, healthy] = ["hung", "healthy"].map(|name| new_folder(&parent, name));
        let roots = format!("{},{}", hung.display(), healthy.display());
        let job = Job::new(vec![("root".into(), roots)], &LIMITS);
        let _hang = Hang::over(&hung);
        let writes = block_on(join_all((0..32).map(|map| job.write(map, 100))));
        writes.into_iter().for_each(Result::unwrap);
        assert_eq!((job.counter("roots.down"), leaves(&healthy).len()), (1, 32));
        block_on(job.assert_intact(0..32, 100));
    });
}

#[test]
fn a_copy_that_was_given_up_does_not_remove_a_later_one() {
    with_own_mounts(|parent| {
        let (server, root) = (Server::start(), new_folder(&parent, "root"));
        let old = Job::new(server.settings(), &[]);
        block_on(old.write(0, 5000)).unwrap();
        let mut settings = server.settings();
        settings.iter_mut().find(|(name, _)| name == "root").unwrap().0 = "draining-root".into();
        settings.extend(folder_settings(&root));
        let client = Client::new(super::changed(settings, &LIMITS)).unwrap();
        let tracker = Tracker::restore(&client, &old.tracker.snapshot().unwrap()).unwrap();

        // The copy has its file open by then, so it hangs only once that is whole.
        server.fault("hold on=get skip=1");
        let hang = std::thread::scope(|scope| {
            let first = scope.spawn(|| block_on(tracker.relocate()));
            server.wait_until(|server| server.count("held") > 0);
            let hang = Hang::over(&root);
            server.clear_faults();
            server.release();
            assert_silent(first.join().unwrap());
            hang
        });
        let stuck = hang.lift();
        assert_eq!(leaves(&root).len(), 1);
        assert_fails(block_on(tracker.relocate()), Unavailable, &["an earlier copy"]);

        drop(stuck);
        wait_until(|| block_on(tracker.relocate()).is_ok_and(|moved| moved == 1));
        server.delete(&server.keys()[0]);
        block_on(Job { client, tracker, shuffle: old.shuffle }.assert_intact(0..1, 5000));
    });
}

#[test]
fn the_command_says_that_the_store_is_unavailable() {
    with_own_mounts(|parent| {
        let root = new_folder(&parent, "root");
        let settings = super::changed(folder_settings(&root), &LIMITS);
        let _hang = Hang::over(&root);
        std::thread::scope(|scope| {
            for command in ["check", "ls", "sweep"] {
                let settings = &settings;
                scope.spawn(move || {
                    let said = json(settings, &[command], 4).to_string();
                    assert!(said.contains("has not answered"), "{said}");
                });
            }
        });
    });
}

/// Stops the server of `scripts/with-fuse`, until it is dropped.
struct Stopped(Pid);

impl Stopped {
    fn now() -> Self {
        let id = std::env::var("DOVETAIL_TEST_FUSE_PID").expect("run `make test-fuse`");
        let server = Pid::from_raw(id.parse().unwrap()).unwrap();
        kill_process(server, Signal::STOP).unwrap();
        let is_stopped = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
        };
        wait_until(|| fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten().all(is_stopped));
        Self(server)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        kill_process(self.0, Signal::CONT).unwrap();
    }
}

fn on_rclone() -> TempDir {
    TempDir::new_in(std::env::var("DOVETAIL_TEST_FOLDER").expect("run `make test-fuse`")).unwrap()
}

#[test]
#[ignore = "needs a FUSE mount: make test-fuse"]
fn rclone_stops_while_files_are_open_and_nothing_is_left_when_it_goes_on() {
    let root = on_rclone();
    let job = Job::new(folder_settings(root.path()), &[LIMITS[0], LIMITS[1], ("memory", "16m")]);
    block_on(job.write(0, 5000)).unwrap();
    let stored = leaves(root.path());
    let [mut written, committed, aborted, dropped] =
        [1, 2, 3, 4].map(|map| block_on(job.fill(map, 20 * MIB)).unwrap());
    assert_eq!(leaves(root.path()).len(), 5);

    let stopped = Stopped::now();
    drop(dropped);
    let write_on = async {
        for _ in 0..1024 {
            written.write(0, &[7; 64 << 10]).await?;
        }
        Ok(())
    };
    block_on(async {
        join!(
            async { assert_silent(write_on.await) },
            async { assert_silent(committed.commit().await) },
            aborted.abort(),
            async { assert_silent(job.read(0..1).await) },
        )
    });
    drop((written, stopped));

    wait_until(|| leaves(root.path()) == stored);
    block_on(job.write(1, 5000)).unwrap();
    block_on(job.assert_intact(0..2, 5000));
}

#[test]
#[ignore = "needs a FUSE mount: make test-fuse"]
fn rclone_stops_before_a_clean_up_and_the_client_closes() {
    let root = on_rclone();
    let job = job_on(root.path());
    block_on(job.write(0, 5000)).unwrap();
    let _stopped = Stopped::now();
    assert_silent(block_on(job.tracker.delete_all()));
    drop(job);
}

#[test]
#[ignore = "needs a FUSE mount: make test-fuse"]
fn rclone_stops_for_less_than_the_limit_and_nothing_fails() {
    let root = on_rclone();
    let job = Job::new(folder_settings(root.path()), &[LIMITS[1]]);
    let stopped = Stopped::now();
    std::thread::scope(|scope| {
        let write = scope.spawn(|| block_on(job.write(0, 9 * MIB)));
        std::thread::sleep(std::time::Duration::from_secs(3));
        assert!(!write.is_finished());
        drop(stopped);
        write.join().unwrap().unwrap();
    });
    block_on(job.assert_intact(0..1, 9 * MIB));
}
