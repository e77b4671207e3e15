//! What a driver does to show that it lives, and to leave nothing when it ends.

use dovetail::{Client, Tracker};

use super::{App, column, json, leases, on_folder, text};
use crate::support::job::wait_until;
use crate::support::job::{block_on, is_empty};
use crate::support::s3::Server;

pub fn leases_in(server: &Server) -> usize {
    server.keys().iter().filter(|key| key.starts_with("root/leases/")).count()
}

fn lease_requests(server: &Server) -> Vec<&'static str> {
    let requests = server.requests().into_iter().filter(|request| request.key.contains("/leases/"));
    requests.map(|request| request.operation).collect()
}

#[test]
fn a_clean_end_leaves_nothing_even_with_no_bulk_delete() {
    let server = Server::start();
    server.fault("no-bulk-delete");
    let app = App::start("app-1", &server.settings(), &[]);
    server.wait_until(|server| leases_in(server) == 1);
    block_on(app.tracker.delete_all()).unwrap();
    assert_eq!((server.keys(), server.open_uploads()), (vec![], vec![]));
    assert_eq!(lease_requests(&server), ["put", "delete"]);
}

#[test]
fn a_dropped_shuffle_goes_and_the_lease_stays_until_the_last() {
    let server = Server::start();
    let app = App::start("app-1", &server.settings(), &[]);
    app.run_shuffle(1);
    server.wait_until(|server| leases_in(server) == 1);
    block_on(app.tracker.delete_shuffle(1)).unwrap();
    assert_eq!((server.keys().len(), leases_in(&server)), (4, 1));
    app.read_back().unwrap();

    block_on(app.tracker.delete_shuffle(0)).unwrap();
    assert_eq!(server.keys(), [""; 0]);
    app.run_shuffle(2);
    server.wait_until(|server| leases_in(server) == 1);
}

#[test]
fn a_failed_clean_up_is_counted_and_leaves_the_lease_to_run_out() {
    let server = Server::start();
    let app = App::start("job", &server.settings(), &[]);
    server.wait_until(|server| leases_in(server) == 1);
    server.fault("status=403:AccessDenied on=bulk-delete");
    server.fault("status=403:AccessDenied on=delete key=/0/");
    assert!(block_on(app.tracker.delete_all()).is_err());
    assert_eq!((app.client.counters()["deletes.failed"], leases_in(&server)), (1, 1));
}

#[test]
fn renewals_outlast_an_outage_and_none_lands_after_the_end() {
    let server = Server::start();
    server.fault("status=403:AccessDenied on=put key=leases count=3");
    let app = App::start("job", &server.settings(), &[("lease.timeout", "1s")]);
    server.wait_until(|server| leases_in(server) == 1);

    server.fault("hold-request on=put key=leases count=1");
    server.wait_until(|server| server.count("held") == 1);
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(app.tracker.delete_all()).unwrap());
        server.wait_until(|server| server.keys().len() <= 1);
        server.release();
    });
    assert_eq!((server.keys(), lease_requests(&server).pop()), (vec![], Some("delete")));
}

#[test]
fn work_that_ends_within_the_delay_costs_no_request() {
    let server = Server::start();
    let app = App::start("job", &server.settings(), &[("lease.delay", "1m")]);
    block_on(app.tracker.delete_all()).unwrap();
    assert_eq!(lease_requests(&server), [""; 0]);

    let short = [("lease.delay", "1m"), ("lease.timeout", "1s")];
    let _longer = App::start("job", &server.settings(), &short);
    server.wait_until(|server| leases_in(server) == 1);
}

#[test]
fn a_later_driver_takes_the_lease_over_and_makes_no_missing_root() {
    let (root, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let first = App::start("job", &on_folder(root.path()), &[]);
    let snapshot = first.tracker.snapshot().unwrap();
    wait_until(|| leases(root.path()) == 1);
    drop(first);
    std::fs::remove_dir_all(root.path().join("leases")).unwrap();

    let unmounted = other.path().join("unmounted");
    let roots = format!("{},{}", unmounted.display(), root.path().display());
    let later = Tracker::restore(&Client::new([("root", roots)]).unwrap(), &snapshot).unwrap();
    wait_until(|| leases(root.path()) == 1);
    block_on(later.delete_all()).unwrap();
    assert!(is_empty(root.path()) && !unmounted.exists());
}

#[test]
fn ls_shows_the_name_and_user_in_each_lease() {
    let root = tempfile::tempdir().unwrap();
    let settings = on_folder(root.path());
    let client = Client::new(settings.clone()).unwrap();
    let labelled = client.labelled([("name", "Daily \u{1b}[2Jreport"), ("user", "ann")]).unwrap();
    let trackers = [(&labelled, "a"), (&client, "b")].map(|(client, id)| {
        let tracker = Tracker::new(client, id).unwrap();
        tracker.register_shuffle(0, 1, 1).unwrap();
        tracker
    });
    wait_until(|| leases(root.path()) == trackers.len());
    let older = root.path().join("leases/golden-0123456789abcdef");
    std::fs::create_dir(&older).unwrap();
    std::fs::write(older.join("latest"), include_bytes!("../../golden/v1/lease/lease")).unwrap();

    let listed = &json(&settings, &["ls"], 0)["applications"];
    let own = whoami::username().unwrap_or("null".into());
    assert_eq!(column(listed, "user"), format!("ann {own} null"));
    assert_eq!(column(listed, "display_name"), "Daily \\u001b[2Jreport null null");
    let said = text(&settings, &["ls"], 0);
    let line = said.lines().nth(1).unwrap();
    assert!(
        line.contains(" ann ") && line.ends_with("report") && !said.contains('\u{1b}'),
        "{said}"
    );
}
