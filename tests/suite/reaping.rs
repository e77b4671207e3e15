//! Running drivers delete the dead applications that nobody can resume, and no others.

use std::time::Duration;

use dovetail::{Client, ErrorKind, Reaper, Tracker, WriterOptions};

use crate::support::job::{block_on, random_input, read, write};
use crate::support::s3::Server;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// So long that no renewal comes by itself.
const LONG_LEASE: (&str, &str) = ("lease.timeout", "10d");
const PAST_THE_LEASE: Duration = DAY.saturating_mul(11);
const PAST_THE_GRACE: Duration = DAY.saturating_mul(2);
const PAST_THE_UNLEASED_GRACE: Duration = Duration::from_secs(11 * 60);
/// The mark of no application. Each pass tries once to delete it, and is refused.
const TICK: &str = "root/marks/golden-0123456788c10e01/latest";

fn client(server: &Server, more: &[(&str, &str)]) -> Client {
    let more = more.iter().map(|&(name, value)| (name.into(), value.into()));
    Client::new(server.settings().into_iter().chain(more)).unwrap()
}

/// Its reaper is dropped, so it reaps nothing itself.
fn disposable(client: &Client, label: &str) -> Tracker {
    Reaper::new(client).unwrap().tracker(label).unwrap()
}

fn run_map(client: &Client, tracker: &Tracker) {
    let (shuffle, input) = (tracker.register_shuffle(0, 1, 1).unwrap(), vec![(0, vec![7])]);
    let commit = write(client, &shuffle, 0, 0, WriterOptions::default(), &input);
    tracker.replace(&commit.location, b"").unwrap();
}

fn lease_of(tracker: &Tracker) -> String {
    format!("root/leases/{}/latest", tracker.application())
}

fn mark_of(tracker: &Tracker) -> String {
    format!("root/marks/{}/latest", tracker.application())
}

fn renew(server: &Server, tracker: &Tracker) {
    server.put(&lease_of(tracker), server.get(&lease_of(tracker)).expect("it has been reaped"));
}

/// A disposable application with one object and a lease.
fn leased(server: &Server, client: &Client) -> Tracker {
    let tracker = disposable(client, "job");
    run_map(client, &tracker);
    server.wait_until(|server| server.get(&lease_of(&tracker)).is_some());
    tracker
}

/// Less the probes of a reaper that was stopped.
fn keys_of(server: &Server, tracker: &Tracker) -> usize {
    let is_its = |key: &&String| key.contains(tracker.application()) && !key.contains(".draft-");
    server.keys().iter().filter(is_its).count()
}

fn start_reaper(server: &Server) -> Reaper {
    let reaper = Reaper::new(&client(server, &[("lease.timeout", "1s")])).unwrap();
    reaper.tracker("running").unwrap();
    reaper
}

/// Runs a driver for at least one whole pass, and returns how many requests a pass sent.
fn reap(server: &Server) -> usize {
    server.put(TICK, "dead");
    server.fault(&format!("status=403:AccessDenied on=delete key={TICK}"));
    let before = server.requests().len();
    let ticks = || {
        let requests = server.requests().into_iter().enumerate().skip(before);
        Vec::from_iter(requests.filter(|(_, it)| it.key == TICK).map(|(place, _)| place))
    };
    let _reaper = start_reaper(server);
    server.wait_until(|_| ticks().len() >= 2);
    server.delete(TICK);
    ticks()[1] - ticks()[0]
}

#[test]
fn one_driver_marks_a_dead_application_and_a_later_one_deletes_it() {
    let server = Server::start();
    let client = client(&server, &[LONG_LEASE, ("upload.part-size", "5m")]);
    let dead = leased(&server, &client);
    server.fault("status=403:AccessDenied on=complete,abort");
    let mut writer = client.writer(&dead.shuffle(0).unwrap(), 0, 1, Default::default()).unwrap();
    block_on(writer.write(0, &random_input(1, 1, 17 << 20..(17 << 20) + 1, 1)[0].1)).unwrap();
    block_on(writer.commit()).unwrap_err();
    server.wait_until(|server| server.count("abort") > 0);
    server.clear_faults();
    server.age(PAST_THE_LEASE);

    reap(&server);
    assert!(server.get(&mark_of(&dead)).is_some());
    assert_eq!((keys_of(&server, &dead), server.open_uploads().len()), (3, 1));
    server.age(PAST_THE_GRACE);
    let _later = start_reaper(&server);
    server.wait_until(|server| server.keys().is_empty() && server.open_uploads().is_empty());
}

#[test]
fn what_someone_could_resume_or_still_use_is_never_even_marked() {
    let server = Server::start();
    let (with_lease, without) = (client(&server, &[LONG_LEASE]), client(&server, &[]));
    let of_the_api = Tracker::new(&with_lease, "job").unwrap();
    run_map(&with_lease, &of_the_api);
    server.wait_until(|server| server.get(&lease_of(&of_the_api)).is_some());
    run_map(&without, &Tracker::new(&without, "job").unwrap());
    run_map(&without, &disposable(&without, "job"));
    // The first release's lease has no field, whatever its application happens to be named.
    let lease = lease_of(&leased(&server, &with_lease));
    let bytes = server.get(&lease).unwrap();
    let first_field = bytes.windows(2).position(|field| field == [2, 0]).unwrap();
    let fieldless = [&bytes[..first_field], &[0]].concat();
    server.put(&lease, [&fieldless[..], &crc32c::crc32c(&fieldless).to_le_bytes()].concat());
    server.put(&lease_of(&leased(&server, &with_lease)), "damaged");
    server.age(PAST_THE_LEASE);
    let _live = leased(&server, &with_lease);

    let before = server.keys();
    reap(&server);
    assert_eq!(server.keys(), before);
}

#[test]
fn a_driver_that_came_back_is_not_held_to_its_old_mark() {
    let server = Server::start();
    let client = client(&server, &[LONG_LEASE]);
    let paused = leased(&server, &client);
    server.age(PAST_THE_LEASE);
    reap(&server);
    // It renews once, and a second outage follows before any reaper has seen that.
    renew(&server, &paused);
    server.age(PAST_THE_LEASE);
    reap(&server);
    assert_eq!(keys_of(&server, &paused), 3);

    server.age(PAST_THE_GRACE);
    renew(&server, &paused);
    reap(&server);
    assert_eq!((keys_of(&server, &paused), server.get(&mark_of(&paused))), (2, None));
    read(&client, &[paused.plan(0, 0..1, 0..1).unwrap()]).unwrap();
}

#[test]
fn a_reaper_that_finds_an_old_mark_still_gives_the_driver_time_to_renew() {
    let server = Server::start();
    let cut_off = leased(&server, &client(&server, &[LONG_LEASE]));
    server.age(PAST_THE_LEASE);
    reap(&server);
    // The store failed again before the driver got through, and is back only now.
    server.age(PAST_THE_GRACE);
    let (before, mark) = (server.requests().len(), mark_of(&cut_off));
    let _reaper = start_reaper(&server);
    // The first probe reads the store's clock, and the next ones belong to the wait.
    server.wait_until(|server| {
        let requests = server.requests().split_off(before);
        let probes =
            requests.iter().filter(|it| it.operation == "put" && it.key.contains(".draft-"));
        probes.count() > 2 || server.get(&mark).is_none()
    });
    renew(&server, &cut_off);
    server.wait_until(|server| server.get(&mark).is_none());
    assert_eq!(keys_of(&server, &cut_off), 2);
}

/// As on a mount that stamps each file with its writer's clock.
#[test]
fn a_lease_that_changes_is_alive_however_old_it_looks() {
    let server = Server::start();
    let at_day = |day: i64, write: &dyn Fn()| {
        server.skew_clock(day * 86_400);
        write();
        server.skew_clock(0);
    };
    let live = leased(&server, &client(&server, &[LONG_LEASE]));
    // Its output stays newer than its lease.
    server.age(PAST_THE_LEASE);
    at_day(-20, &|| renew(&server, &live));
    reap(&server);
    server.age(PAST_THE_GRACE);
    at_day(-18, &|| renew(&server, &live));
    reap(&server);
    assert_eq!(keys_of(&server, &live), 3);

    // A lease this long is not due to be renewed yet.
    server.age(DAY / 2);
    reap(&server);
    assert_eq!(keys_of(&server, &live), 3);
}

#[test]
fn a_wrong_clock_on_either_side_marks_nobody() {
    for (when_written, when_reaped) in [(-20, -20), (0, 20)] {
        let server = Server::start();
        server.skew_clock(when_written * 86_400);
        let live = leased(&server, &client(&server, &[LONG_LEASE]));
        server.skew_clock(when_reaped * 86_400);
        reap(&server);
        assert_eq!(keys_of(&server, &live), 2);
    }
}

#[test]
fn several_reapers_at_once_take_many_dead_and_spare_the_live() {
    let server = Server::start();
    let client = client(&server, &[LONG_LEASE]);
    let dead: Vec<_> = (0..12).map(|_| leased(&server, &client)).collect();
    server.age(PAST_THE_LEASE);
    let live = leased(&server, &client);
    let _reapers = [(); 3].map(|()| start_reaper(&server));
    server.wait_until(|server| dead.iter().all(|it| server.get(&mark_of(it)).is_some()));
    server.wait_until(|server| {
        // A slower reaper may write a mark again, which starts its wait again.
        std::thread::sleep(Duration::from_millis(500));
        server.age(PAST_THE_GRACE);
        renew(server, &live);
        server.keys().len() == 2
    });
    assert_eq!(keys_of(&server, &live), 2);
}

#[test]
fn a_driver_that_died_before_its_first_lease_is_reaped_after_a_day() {
    let server = Server::start();
    let client = client(&server, &[LONG_LEASE, ("lease.delay", "1m")]);
    run_map(&client, &disposable(&client, "query"));
    server.age(DAY - PAST_THE_UNLEASED_GRACE);
    reap(&server);
    assert_eq!(server.keys().len(), 1);
    server.age(2 * PAST_THE_UNLEASED_GRACE);
    reap(&server);
    server.age(PAST_THE_UNLEASED_GRACE);
    let _later = start_reaper(&server);
    server.wait_until(|server| server.keys().is_empty());
}

#[test]
fn a_driver_takes_its_own_application_only_once_it_has_closed_it() {
    let server = Server::start();
    let client = client(&server, &[("lease.timeout", "6s")]);
    server.fault("status=403:AccessDenied on=put key=leases");
    let reaper = Reaper::new(&client).unwrap();
    let [open, closed] = ["a", "b"].map(|label| reaper.tracker(label).unwrap());
    [&open, &closed].into_iter().for_each(|tracker| run_map(&client, tracker));
    server.age(2 * DAY);
    let mark = mark_of(&closed);
    drop(closed);
    server.wait_until(|server| server.get(&mark).is_some());
    server.age(PAST_THE_UNLEASED_GRACE);
    server.wait_until(|server| server.keys().len() == 1);
    assert_eq!(keys_of(&server, &open), 1);
}

#[test]
fn a_pass_costs_no_more_for_many_applications() {
    let server = Server::start();
    let client = client(&server, &[LONG_LEASE]);
    let _live: Vec<_> = (0..60).map(|_| leased(&server, &client)).collect();
    // The top, 18 folders in it, the uploads, 8 leases listed and read, and the tick's two.
    let requests = reap(&server);
    assert!(requests <= 1 + 18 + 1 + 16 + 2, "{requests}");
}

#[test]
fn a_disposable_application_has_no_snapshots() {
    let server = Server::start();
    let tracker = disposable(&client(&server, &[LONG_LEASE]), "job");
    assert_eq!(tracker.snapshot().unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(block_on(tracker.save("job")).unwrap_err().kind(), ErrorKind::InvalidArgument);
}
