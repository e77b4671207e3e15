//! A saved snapshot stays its application's, and stays whole, whatever happens around it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use dovetail::{Client, ErrorKind, Result, Tracker};

use crate::cli::{column, json};
use crate::support::forge::without_signature;
use crate::support::job::*;
use crate::support::s3::Server;

const NAME: &str = "checkpoint";

fn load(client: &Client) -> Tracker {
    block_on(Tracker::load(client, NAME)).unwrap().unwrap()
}

/// A tracker whose one shuffle has this id, which tells its snapshot from others.
fn tracker_of(client: &Client, label: &str, shuffle: u32) -> Tracker {
    let tracker = Tracker::new(client, label).unwrap();
    tracker.register_shuffle(shuffle, 1, 1).unwrap();
    tracker
}

fn leased_client(server: &Server) -> Client {
    let more = [("lease.timeout", "10d"), ("lease.delay", "1m")];
    let more = more.map(|(name, value)| (name.into(), value.into()));
    Client::new(server.settings().into_iter().chain(more)).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_name_is_kept_for_an_application_that_has_outputs() {
    let first = Job::new(&[]);
    first.run_map(&first.shuffle(1, 1), 0, &vec![(0, vec![1])]);
    block_on(first.tracker.save(NAME)).unwrap();
    let before = files(first.root.path());

    let second = tracker_of(&first.client, "other", 7);
    assert_refused(block_on(second.save(NAME)), &["test-", "still has outputs"]);
    assert_refused(block_on(second.delete_snapshot(NAME)), &["test-", "still has outputs"]);
    block_on(second.delete_all()).unwrap();
    assert_eq!((load(&first.client).shuffles(), files(first.root.path())), (vec![0], before));

    block_on(first.tracker.delete_shuffle(0)).unwrap();
    block_on(second.save(NAME)).unwrap();
    assert_eq!(load(&first.client).shuffles(), [0; 0]);
}

#[test]
fn a_name_is_kept_for_a_live_application_and_passes_on_when_it_is_dead() {
    let server = Server::start();
    // By this machine's clock alone, every lease has run out.
    server.skew_clock(-20 * 86_400);
    let client = leased_client(&server);
    let [first, second] = [1, 2].map(|shuffle| tracker_of(&client, "job", shuffle));
    block_on(first.save(NAME)).unwrap();
    assert_refused(block_on(second.save(NAME)), &["is alive"]);

    server.age(Duration::from_secs(11 * 86_400));
    block_on(tracker_of(&client, "job", 3).save(NAME)).unwrap();
    assert_refused(block_on(first.save(NAME)), &["is alive"]);
    assert_eq!(load(&client).shuffles(), [3]);
}

#[test]
fn a_name_is_kept_for_a_live_application_that_has_no_shuffle() {
    let server = Server::start();
    let client = leased_client(&server);
    let (first, second) = (tracker_of(&client, "first", 1), Tracker::new(&client, "b").unwrap());
    block_on(first.save(NAME)).unwrap();
    block_on(first.delete_shuffle(1)).unwrap();
    assert_refused(block_on(second.save(NAME)), &["is alive"]);
    block_on(first.delete_snapshot(NAME)).unwrap();
    assert_eq!(server.keys(), [""; 0]);

    // This one has never had a shuffle, and neither has the driver that takes over from it.
    block_on(second.save(NAME)).unwrap();
    assert_refused(block_on(first.save(NAME)), &["is alive"]);
    let lease = format!("root/leases/{}/latest", second.application());
    drop(second);
    server.delete(&lease);
    let later = load(&client);
    server.wait_until(|server| server.get(&lease).is_some());
    block_on(later.delete_all()).unwrap();
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn a_client_without_the_key_cannot_strip_a_signature() {
    let (job, new_root) = (Job::new(&[("encryption.key", KEY)]), tempfile::tempdir().unwrap());
    job.run_map(&job.shuffle(1, 1), 0, &vec![(0, vec![1])]);
    block_on(job.tracker.save(NAME)).unwrap();
    let keyless =
        client_on(new_root.path(), &[("draining-root", job.root.path().to_str().unwrap())]);
    let loaded = load(&keyless);
    // As a driver has it that carries on from a snapshot of the first release.
    let unsigned = without_signature(&job.tracker.snapshot().unwrap());
    let restored = Tracker::restore(&keyless, &unsigned).unwrap();
    for outcome in [
        block_on(loaded.relocate()).map(drop),
        block_on(loaded.save(NAME)),
        block_on(loaded.save("other")),
        loaded.snapshot().map(drop),
        block_on(restored.relocate()).map(drop),
        block_on(restored.save(NAME)),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AccessDenied);
        assert!(error.to_string().contains("`encryption.key` is not set"), "{error}");
    }
    assert!(is_empty(new_root.path()));
    assert_eq!(load(&job.client).missing(0).unwrap(), [0; 0]);
    block_on(loaded.delete_all()).unwrap();
    assert!(is_empty(job.root.path()));
}

#[test]
fn of_two_first_saves_at_once_one_is_refused() {
    let server = Server::start();
    let client = leased_client(&server);
    let trackers = [1, 2].map(|shuffle| tracker_of(&client, "job", shuffle));
    server.fault("hold-request on=put key=snapshots count=2");
    let saved = std::thread::scope(|scope| {
        let saves = trackers.each_ref().map(|it| scope.spawn(|| block_on(it.save(NAME)).is_ok()));
        server.wait_until(|server| server.count("held") == 2);
        server.release();
        saves.map(|save| save.join().unwrap())
    });
    assert_ne!(saved[0], saved[1]);
    assert_eq!(load(&client).shuffles(), [if saved[0] { 1 } else { 2 }]);
}

#[test]
fn a_caller_sees_and_can_require_whose_snapshot_it_loads() {
    let job = Job::new(&[]);
    let load_for = |application: &str| block_on(Tracker::load_for(&job.client, NAME, application));
    assert!(load_for("été").unwrap().is_none());
    let (saver, twin) = (tracker_of(&job.client, "été", 1), tracker_of(&job.client, "été", 2));
    block_on(saver.save(NAME)).unwrap();
    block_on(load(&job.client).save(NAME)).unwrap();
    for application in ["été", saver.application()] {
        assert_eq!(load_for(application).unwrap().unwrap().application(), saver.application());
    }
    for application in ["ôtô", "_t_", "", twin.application()] {
        assert_refused(load_for(application), &[saver.application()]);
    }
}

#[test]
fn the_claim_of_a_save_that_crashed_does_not_keep_the_name() {
    let server = Server::start();
    server.put("root/snapshots/checkpoint/claim-0123456789abcdef", "claim");
    server.age(Duration::from_secs(60));
    block_on(tracker_of(&Client::new(server.settings()).unwrap(), "job", 1).save(NAME)).unwrap();
    assert_eq!(server.keys(), ["root/snapshots/checkpoint/latest"]);
}

#[test]
fn a_snapshot_that_cannot_be_read_is_replaced_only_on_purpose() {
    let job = Job::new(&[]);
    block_on(job.tracker.save(NAME)).unwrap();
    fs::write(job.root.path().join("snapshots/checkpoint/latest"), b"DVSN").unwrap();
    let other = tracker_of(&job.client, "other", 7);
    assert_refused(block_on(other.save(NAME)), &["delete_snapshot"]);
    block_on(other.delete_snapshot(NAME)).unwrap();
    block_on(other.save(NAME)).unwrap();
}

#[test]
fn relocating_moves_every_saved_snapshot_and_adds_nothing_to_it() {
    let (job, new_root) = (Job::new(&[]), tempfile::tempdir().unwrap());
    let (shuffle, inputs) = (job.shuffle(3, 2), [1, 2].map(|seed| random_input(seed, 9, 1..9, 2)));
    let lost = job.run_map(&shuffle, 2, &inputs[0]).location;
    job.run_map(&shuffle, 0, &inputs[0]);
    block_on(job.tracker.save("earlier")).unwrap();
    job.run_map(&shuffle, 1, &inputs[1]);
    job.tracker.unregister(0, 2, 0).unwrap();
    fs::remove_file(job.file_of(&lost)).unwrap();
    block_on(job.tracker.save(NAME)).unwrap();
    block_on(tracker_of(&job.client, "other", 7).save("others")).unwrap();

    let text = |path: &Path| path.to_str().unwrap().to_owned();
    let draining = client_on(new_root.path(), &[("draining-root", &text(job.root.path()))]);
    assert_eq!(block_on(load(&draining).relocate()).unwrap(), 2);
    assert_eq!(files(&job.root.path().join("snapshots")).len(), 1);
    drop(job);

    let client = client_on(new_root.path(), &[]);
    let plan = load(&client).plan(0, 0..2, 0..2).unwrap();
    assert_eq!(read(&client, &[plan]).unwrap(), expected(&inputs, 0..2));
    let earlier = block_on(Tracker::load(&client, "earlier")).unwrap().unwrap();
    assert_eq!(earlier.missing(0).unwrap(), [1, 2]);
}

#[test]
fn on_alluxio_saves_that_break_off_lose_no_snapshot() {
    let server = Server::start();
    let root = ("root", "alluxio:///shuffle/root");
    let settings =
        [root, ("alluxio.endpoint", server.endpoint()), ("alluxio.user", "me"), NO_LEASE];
    let client = Client::new(settings).unwrap();
    let tracker = tracker_of(&client, "job", 1);
    block_on(tracker.save(NAME)).unwrap();
    for fault in ["key=/latest", "key=/snapshots/", "key=/latest"] {
        server.fault(&format!("status=403:AccessDenied on=put {fault}"));
        block_on(tracker.save(NAME)).unwrap_err();
        server.clear_faults();
        assert_eq!(load(&client).shuffles(), [1]);
    }
    server.put("root/snapshots/checkpoint/latest", "DVSN");
    let owned = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    server.age(Duration::from_secs(2 * 86_400));
    assert_eq!(column(&json(&owned, &["sweep", "--delete"], 0)["applications"], "state"), "saved");
    let tracker = load(&client);
    tracker.register_shuffle(2, 1, 1).unwrap();
    block_on(tracker.save(NAME)).unwrap();
    assert_eq!(load(&client).shuffles(), [1, 2]);
    assert_eq!(server.keys(), ["root/snapshots/checkpoint/latest"]);
}

#[test]
fn verify_goes_by_the_spare_of_a_torn_snapshot() {
    let job = Job::new(&[]);
    let location = job.run_map(&job.shuffle(1, 1), 0, &vec![(0, vec![1])]).location;
    block_on(job.tracker.save(NAME)).unwrap();
    let latest = job.root.path().join("snapshots/checkpoint/latest");
    fs::copy(&latest, latest.with_file_name("spare-0")).unwrap();
    fs::write(&latest, &fs::read(&latest).unwrap()[..20]).unwrap();
    let verify = |code| json(&vec![], &["verify", job.root.path().to_str().unwrap()], code);
    assert_eq!(verify(0)["objects"], 1);
    fs::remove_file(job.file_of(&location)).unwrap();
    assert_eq!(verify(6)["missing_objects"], 1);
}
