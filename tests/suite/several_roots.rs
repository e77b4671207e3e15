//! Outputs spread over roots, and move off one that is being decommissioned.

use std::fs;
use std::path::Path;
use std::task::{Context, Waker};

use dovetail::{Client, ErrorKind, Tracker, WriterOptions};

use crate::support::job::*;
use crate::support::s3::Server;

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn outputs_spread_over_the_roots_and_can_be_located_in_any_order_of_them() {
    let roots = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let both = |a: usize, b: usize| {
        let list = format!("{},{}", text(roots[a].path()), text(roots[b].path()));
        Client::new([("root", list)]).unwrap()
    };
    let (writing, locating) = (both(0, 1), both(1, 0));
    let tracker = Tracker::new(&locating, "").unwrap();
    let shuffle = tracker.register_shuffle(0, 40, 2).unwrap();
    let inputs: Vec<_> = (0..40).map(|seed| random_input(seed, 5, 0..9, 2)).collect();
    for (map, input) in (0..).zip(&inputs) {
        let commit = write(&writing, &shuffle, map, 0, WriterOptions::default().nonce(5), input);
        let location = block_on(locating.locate(&shuffle, map, 0, 5)).unwrap();
        assert_eq!(location, commit.location);
        tracker.register(&location, b"").unwrap();
    }
    assert!(roots.iter().all(|root| !is_empty(root.path())));
    let plan = tracker.plan(0, 0..40, 0..2).unwrap();
    assert_eq!(read(&locating, &[plan]).unwrap(), expected(&inputs, 0..2));
    block_on(tracker.delete_all()).unwrap();
    assert!(roots.iter().all(|root| is_empty(root.path())));
}

/// The job's tracker, in a new process that writes to `new_root` and drains the job's root.
fn draining(job: &Job, new_root: &Path) -> Tracker {
    let client = client_on(new_root, &[("draining-root", text(job.root.path()))]);
    Tracker::restore(&client, &job.tracker.snapshot().unwrap()).unwrap()
}

#[test]
fn relocated_outputs_no_longer_need_the_old_root() {
    let (job, new_root) = (Job::new(&[("compression", "none")]), tempfile::tempdir().unwrap());
    let shuffle = job.shuffle(2, 4);
    let inputs = [random_input(1, 100, 0..200_000, 4), Input::new()];
    let location = job.run_map(&shuffle, 0, &inputs[0]).location;
    job.run_map(&shuffle, 1, &inputs[1]);
    job.tracker.replace(&location, b"note").unwrap();

    assert_eq!(block_on(draining(&job, new_root.path()).relocate()).unwrap(), 2);
    // That driver died before it saved, and in the middle of one copy.
    fs::write(file_of(new_root.path(), &location), b"half").unwrap();
    let tracker = draining(&job, new_root.path());
    assert_eq!(block_on(tracker.relocate()).unwrap(), 2);
    assert_eq!(block_on(tracker.relocate()).unwrap(), 0);
    assert_eq!(tracker.output(0, 0).unwrap().unwrap().metadata, b"note");
    assert!(job.read(0..4).unwrap() == expected(&inputs, 0..4), "old plans still work");

    drop(job);
    let plan = tracker.plan(0, 0..2, 0..4).unwrap();
    assert!(read(&client_on(new_root.path(), &[]), &[plan]).unwrap() == expected(&inputs, 0..4));
}

#[test]
fn a_lost_output_is_named_and_the_others_still_move() {
    let (job, new_root) = (Job::new(&[]), tempfile::tempdir().unwrap());
    let shuffle = job.shuffle(3, 1);
    let commits = [0, 1, 2].map(|map| job.run_map(&shuffle, map, &vec![(0, vec![1])]));
    fs::remove_file(job.file_of(&commits[0].location)).unwrap();
    let error = block_on(draining(&job, &new_root.path().join("new")).relocate()).unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputLost, 0));
    assert_eq!(files(new_root.path()).len(), 2);
}

#[test]
fn a_copy_is_verified_on_its_way_and_a_cancelled_one_spares_its_retry() {
    let (server, new_root) = (Server::start(), tempfile::tempdir().unwrap());
    let old = Client::new(server.settings()).unwrap();
    let before = Tracker::new(&old, "").unwrap();
    let shuffle = before.register_shuffle(0, 1, 4).unwrap();
    let inputs = [random_input(1, 100, 0..100_000, 4)];
    let commit = write(&old, &shuffle, 0, 0, WriterOptions::default(), &inputs[0]);
    before.register(&commit.location, b"").unwrap();

    let mut settings = server.settings();
    settings.iter_mut().find(|(name, _)| name == "root").unwrap().0 = "draining-root".into();
    settings.push(("root".into(), text(new_root.path()).into()));
    let client = Client::new(settings).unwrap();
    let tracker = Tracker::restore(&client, &before.snapshot().unwrap()).unwrap();

    server.fault("hold on=get skip=1 count=1");
    let mut cancelled = Box::pin(tracker.relocate());
    assert!(cancelled.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    server.wait_until(|server| server.count("held") == 1);
    drop(cancelled);
    server.fault("flip on=get every=2");
    assert_eq!(block_on(tracker.relocate()).unwrap(), 1);
    server.release();
    drop((tracker, client));

    let copy = fs::read(file_of(new_root.path(), &commit.location)).unwrap();
    assert!(copy == server.get(&server.keys()[0]).unwrap());
}

#[test]
fn draining_a_root_into_itself_under_another_name_loses_nothing() {
    let (job, links) = (Job::new(&[]), tempfile::tempdir().unwrap());
    let inputs = [random_input(1, 10, 0..20, 1)];
    job.run_map(&job.shuffle(1, 1), 0, &inputs[0]);
    let alias = links.path().join("alias");
    std::os::unix::fs::symlink(job.root.path(), &alias).unwrap();
    block_on(draining(&job, &alias).relocate()).unwrap();
    assert_eq!(job.read(0..1).unwrap(), expected(&inputs, 0..1));
}
