//! A sweep takes all of a dead application, and nothing else.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use dovetail::{ErrorKind, WriterOptions};

use super::leases::leases_in;
use super::{App, HOUR, age, column, dovetail, json, leases, on_folder, said, text};
use crate::support::job::wait_until;
use crate::support::job::{block_on, files, is_empty, random_input, write};
use crate::support::process::{again, role};
use crate::support::s3::Server;

const DELETE: &[&str] = &["sweep", "--delete"];

/// Leaves an application whose lease has run out, with three objects.
fn leave_dead(server: &Server, name: &str) -> App {
    let app = App::start(name, &server.settings(), &[("lease.timeout", "10d")]);
    server.wait_until(|server| server.keys().iter().any(|key| key.contains("leases/")));
    server.age(HOUR * 24 * 11);
    app
}

#[test]
fn a_driver_killed_in_mid_upload_is_swept_beside_a_live_one() {
    if let Some(settings) = role() {
        let app = App::start("app-1", &serde_json::from_str(&settings).unwrap(), &[]);
        let (shuffle, input) =
            (app.tracker.shuffle(0).unwrap(), random_input(1, 17, 1 << 20..(1 << 20) + 1, 1));
        std::thread::scope(|scope| {
            for attempt in 0..3 {
                let (client, shuffle, input) = (&app.client, &shuffle, &input);
                scope.spawn(move || {
                    write(client, shuffle, 3, attempt, WriterOptions::default(), input)
                });
            }
        });
        unreachable!("its parts are held until it is killed");
    }
    let server = Server::start();
    let mut settings = server.settings();
    settings.push(("compression".into(), "none".into()));
    server.fault("hold on=part");
    let mut driver = again(&serde_json::to_string(&settings).unwrap());
    let mut driver = driver.stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| server.open_uploads().len() == 3 && leases_in(&server) == 1);
    driver.kill().unwrap();
    driver.wait().unwrap();
    server.clear_faults();
    assert_eq!(column(&json(&settings, DELETE, 0)["applications"], "action"), "keep");

    server.age(2 * HOUR);
    let live = App::start("app-10", &settings, &[]);
    server.wait_until(|server| leases_in(server) == 2);
    let (before, puts) = (server.keys(), server.count("put"));
    let report = json(&settings, &["sweep"], 0);
    assert_eq!(column(&report["applications"], "action"), "would delete keep");
    assert_eq!((server.keys(), server.count("put")), (before, puts));
    assert_eq!(server.open_uploads().len(), 3);

    let report = json(&settings, DELETE, 0);
    assert_eq!(column(&report["applications"], "state"), "dead live");
    assert_eq!([&report["objects"], &report["uploads"], &report["failed"]], [3, 3, 0]);
    assert_eq!(report["uploads_listed"], true);
    assert!(server.keys().iter().all(|key| key.contains("/app-10-")));
    assert_eq!((server.keys().len(), server.open_uploads()), (4, vec![]));
    live.read_back().unwrap();
}

#[test]
fn a_wrong_clock_on_either_side_kills_nobody() {
    let server = Server::start();
    server.skew_clock(-3 * 86_400);
    let live = App::start("job", &server.settings(), &[]);
    server.wait_until(|server| leases_in(server) == 1);
    assert_eq!(column(&json(&server.settings(), DELETE, 0)["applications"], "state"), "live");

    // The store's clock jumps, between two renewals.
    server.skew_clock(0);
    let second = App::start("second", &server.settings(), &[]);
    server.wait_until(|server| leases_in(server) == 2);
    server.skew_clock(3 * 86_400);
    json(&server.settings(), &["sweep", "--delete", "--app", "second"], 0);
    assert!(live.read_back().is_ok() && second.read_back().is_ok());
}

#[test]
fn a_driver_that_wakes_during_the_sweep_is_spared() {
    let server = Server::start();
    let app = leave_dead(&server, "job");
    server.fault("hold on=get key=leases count=1");
    let mut sweep = dovetail(&server.settings(), DELETE);
    let sweep = sweep.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    server.wait_until(|server| server.count("held") == 1);
    let puts = app.client.counters()["bytes.written"];
    let _woken = dovetail::Tracker::restore(&app.client, &app.tracker.snapshot().unwrap()).unwrap();
    wait_until(|| app.client.counters()["bytes.written"] > puts);
    server.release();
    assert!(said(sweep.wait_with_output().unwrap(), 0).contains("came back"));
    app.read_back().unwrap();
}

#[test]
fn a_driver_that_was_swept_sees_lost_outputs_and_can_run_them_again() {
    let server = Server::start();
    let app = leave_dead(&server, "job");
    json(&server.settings(), DELETE, 0);
    assert_eq!(server.keys(), [""; 0]);
    assert_eq!(app.read_back().unwrap_err().kind(), ErrorKind::OutputLost);
    app.run_shuffle(0);
    json(&server.settings(), DELETE, 0);
    app.read_back().unwrap();
}

#[test]
fn a_failed_delete_is_logged_and_counted_and_the_next_sweep_finishes() {
    let server = Server::start();
    drop(leave_dead(&server, "job"));
    server.fault("no-bulk-delete");
    server.fault("status=403:AccessDenied on=delete key=/0/1-0-");
    let said = text(&server.settings(), DELETE, 1);
    for words in ["Deleted 2 objects", "1 delete failed", "AccessDenied", "/0/1-0-"] {
        assert!(said.contains(words), "{said}");
    }
    assert_eq!((server.keys().len(), leases_in(&server)), (2, 1));
    server.clear_faults();
    json(&server.settings(), DELETE, 0);
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn thousands_of_objects_go_in_few_requests_from_a_bucket_with_odd_keys() {
    let server = Server::start();
    drop(leave_dead(&server, "job"));
    let folder = server.keys()[0].rsplit_once('/').unwrap().0.to_owned();
    server.skew_clock(-11 * 86_400);
    (0..2500).for_each(|map| server.put(&format!("{folder}/{map}-1-0123456789abcdef"), "x"));
    server.skew_clock(0);
    server.put("root//odd", "someone else's");
    assert_eq!(json(&server.settings(), DELETE, 0)["objects"], 2503);
    assert_eq!((server.keys(), server.count("bulk-delete")), (vec!["root//odd".to_owned()], 3));
}

#[test]
fn foreign_files_links_and_traces_stay() {
    let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (root, outside, settings) = (root.path(), outside.path(), on_folder(root.path()));
    let app = App::start("../App\x1b[2J\n", &settings, &[]);
    wait_until(|| leases(root) == 1);
    drop(app);
    let ours = files(root);
    let (object, shuffle) = (&ours[0], ours[0].parent().unwrap());
    let key = object.strip_prefix(root).unwrap();
    let foreign = [
        object.with_extension("bak"),
        shuffle.join("notes\x1b[2J"),
        shuffle.join("deeper/9-0-0123456789abcdef"),
        shuffle.with_file_name("README"),
        root.join("leases/README"),
        root.join("ab"),
        root.join("traces").join(key),
        outside.join("0/0-0-0123456789abcdef"),
    ];
    for file in &foreign {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "mine").unwrap();
    }
    age(root, "", 100 * HOUR);
    age(outside, "", 100 * HOUR);
    let links =
        [shuffle.with_file_name("7"), shuffle.join("8-0-0123456789abcdef"), root.join("ff")];
    for (link, target) in
        links.iter().zip([&outside.join("0"), &foreign[7], &outside.to_path_buf()])
    {
        symlink(target, link).unwrap();
    }

    let said = text(&settings, DELETE, 0);
    assert!(said.contains("Deleted 3 objects") && said.contains("7 files"), "{said}");
    assert!(!said.contains('\x1b') && ours.iter().all(|file| !file.exists()));
    assert!(foreign.iter().chain(&links).all(|file| file.exists()));
}

#[test]
fn only_silence_in_every_root_makes_an_application_dead() {
    let both = tempfile::tempdir().unwrap();
    let (both, roots) = (both.path(), ["a", "b"].map(|name| both.path().join(name)));
    let settings = vec![("root".into(), format!("{},{}", roots[0].display(), roots[1].display()))];
    let state = |settings| column(&json(settings, DELETE, 0)["applications"], "state");
    let app = App::start("job", &settings, &[]);
    wait_until(|| roots.iter().all(|root| leases(root) == 1));
    drop(app);

    age(both, "/0/", 100 * HOUR);
    let alone = on_folder(&roots[1]);
    assert_eq!([state(&settings), state(&alone)], ["live", "live"], "old data, new leases");
    age(both, "/a/leases/", 2 * HOUR);
    age(both, "/b/leases/", HOUR / 2);
    assert_eq!(state(&settings), "late");
    age(both, "/leases/", 2 * HOUR);
    age(both, "/0/1-", HOUR / 60);
    assert_eq!(state(&settings), "live", "a task still writes");
    age(both, "", 2 * HOUR);
    assert_eq!(state(&settings), "dead");
    assert!(roots.iter().all(|root| is_empty(root)));
}

#[test]
fn data_with_no_lease_a_bad_lease_or_a_snapshot_is_kept() {
    let root = tempfile::tempdir().unwrap();
    let (root, settings) = (root.path(), on_folder(root.path()));
    let sweep = |more: &[&str], code| {
        column(&json(&settings, &[DELETE, more].concat(), code)["applications"], "action")
    };
    let apps = [("bad", "1h"), ("none", "off"), ("saved", "1h")]
        .map(|(name, timeout)| App::start(name, &settings, &[("lease.timeout", timeout)]));
    block_on(apps[2].tracker.save("nightly")).unwrap();
    wait_until(|| leases(root) == 2);
    drop(apps);
    fs::write(&files(&root.join("leases"))[0], "damaged").unwrap();
    fs::write(root.join("probe-0123456789abcdef"), "").unwrap();

    age(root, "", 23 * HOUR);
    assert_eq!(
        column(&json(&settings, &["ls"], 0)["applications"], "state"),
        "unknown unleased saved"
    );
    assert_eq!(sweep(&[], 1), "keep keep keep");
    assert_eq!(json(&settings, &["verify", "--app", "bad"], 1)["damaged_objects"], 1);
    json(&settings, &["verify", "--app", "saved"], 0);
    assert!(text(&settings, &["sweep", "--unleased-after", "0s"], 2).contains("not between"));
    age(root, "", 25 * HOUR);
    assert_eq!(sweep(&["--unleased-after", "never"], 1), "keep keep keep");
    assert_eq!(sweep(&[], 1), "keep deleted keep");
    assert_eq!(sweep(&["--include-saved", "--app", "saved"], 0), "deleted");
    assert!(files(root).iter().all(|file| file.to_str().unwrap().contains("/bad-")));
}

#[test]
fn a_snapshot_that_cannot_be_read_could_be_anyones() {
    let server = Server::start();
    drop(leave_dead(&server, "job"));
    server.put("root/snapshots/nightly/latest", "DVSN of a later release");
    assert!(text(&server.settings(), DELETE, 1).contains("all are kept"));
    server.put("root/snapshots/nightly/latest", "");
    let report = json(&server.settings(), DELETE, 1);
    assert_eq!(report["damaged_snapshots"][0], "s3://shuffle/root/snapshots/nightly/latest");
    assert_eq!(json(&server.settings(), &["verify"], 1)["damaged_objects"], 1);
    assert_eq!(server.keys().len(), 5);
    server.put("root/snapshots/nightly/latest", "not Dovetail's");
    assert_eq!(json(&server.settings(), DELETE, 0)["foreign_files"], 1);
    assert_eq!(server.keys().len(), 1);
}

#[test]
fn a_full_store_is_swept_only_on_this_machines_word() {
    let server = Server::start();
    drop(leave_dead(&server, "job"));
    server.fault("status=507 on=put");
    assert!(text(&server.settings(), DELETE, 4).contains("--trust-clock"));
    assert_eq!(server.keys().len(), 4);
    json(&server.settings(), &["sweep", "--delete", "--trust-clock"], 0);
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn each_root_alone_knows_that_an_application_is_saved() {
    let both = tempfile::tempdir().unwrap();
    let (both, roots) = (both.path(), ["a", "b"].map(|name| both.path().join(name)));
    let settings = vec![("root".into(), format!("{},{}", roots[0].display(), roots[1].display()))];
    let app = App::start("job", &settings, &[]);
    (1..8).for_each(|id| app.run_shuffle(id));
    wait_until(|| roots.iter().all(|root| leases(root) == 1));
    block_on(app.tracker.save("nightly")).unwrap();
    drop(app);
    age(both, "", 2 * HOUR);
    let before = files(both);
    for root in &roots {
        assert_eq!(column(&json(&on_folder(root), DELETE, 0)["applications"], "state"), "saved");
    }
    assert_eq!(files(both), before);
}

fn sweep_after_an_outage(was_marked: bool) {
    let server = Server::start();
    let app = App::start("job", &server.settings(), &[("lease.timeout", "20s")]);
    server.wait_until(|server| leases_in(server) == 1);
    server.fault("status=500 on=put key=leases");
    server.age(2 * HOUR);
    if was_marked {
        server.put(&format!("root/marks/{}/latest", app.tracker.application()), "0");
        server.age(HOUR);
    }
    let mut sweep = dovetail(&server.settings(), DELETE);
    let sweep = sweep.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The driver gets through only once the sweep has acted on its silence.
    server.wait_until(|server| {
        let requests = server.requests();
        let probes =
            requests.iter().filter(|it| it.operation == "put" && it.key.contains("probe-"));
        server.count("bulk-delete") > 0 || probes.count() > 1
    });
    server.clear_faults();
    assert!(said(sweep.wait_with_output().unwrap(), 0).contains("came back"));
    app.read_back().unwrap();
    assert_eq!(server.keys().len(), 4);
}

#[test]
fn a_sweep_just_after_a_long_outage_gives_drivers_time_to_renew() {
    sweep_after_an_outage(false);
}

#[test]
fn an_old_mark_does_not_shorten_a_sweeps_wait() {
    sweep_after_an_outage(true);
}

#[test]
fn a_store_that_fails_in_the_middle_of_the_wait_is_not_swept() {
    let server = Server::start();
    drop(leave_dead(&server, "job"));
    server.fault("status=403:AccessDenied on=put key=probe- skip=2 count=1");
    text(&server.settings(), DELETE, 3);
    assert_eq!(server.keys().len(), 4);
}
