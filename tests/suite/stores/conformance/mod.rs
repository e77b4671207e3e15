//! What every store must do. To add one, give it a file in `places` and a line below.

mod command;
pub mod places;

use dovetail::{ErrorKind, Tracker, WriterOptions};
use dovetail_testing::wait::eventually;
use futures::future::try_join_all;

use super::{MIB, PARTITIONS, assert_fails, drain, expected, records};
use places::Place;

/// A module of tests, one for each case, that runs on this place.
macro_rules! conform {
    ($store:ident on $place:expr) => { conform!(@with $store, $place, #[cfg(test)]); };
    ($store:ident on $place:expr, needs $server:literal) => {
        conform!(@with $store, $place, #[ignore = $server]);
    };
    (@with $store:ident, $place:expr, #[$ignored:meta]) => {
        conform!(@cases $store, $place, #[$ignored],
            a_check_leaves_nothing,
            outputs_of_every_size_read_back,
            a_small_budget_still_makes_legal_parts,
            parts_stay_legal_when_the_budget_shrinks,
            any_range_of_partitions_reads_with_no_listing,
            an_output_is_found_from_its_footer,
            a_deleted_output_is_lost,
            a_cut_output_is_corrupt,
            an_abort_leaves_nothing,
            clean_up_spares_the_neighbours,
            a_snapshot_is_replaced_whole,
            signed_payloads_are_accepted,
            a_lease_is_kept_until_the_end,
        );
    };
    (@cases $store:ident, $place:expr, #[$ignored:meta], $($case:ident,)*) => {
        mod $store {
            use super::places;
            $(#[tokio::test] #[$ignored] async fn $case() { super::$case($place).await })*
        }
    };
}

conform!(folder on places::folder::place());
conform!(test_server on places::s3::test_server());
conform!(without_bulk_delete on places::s3::test_server_without_bulk_delete());
conform!(express_mock on places::express::mock());
conform!(gcs_mock on places::gcs::mock());
conform!(custom on places::custom::place());
conform!(minio on places::s3::minio().place(), needs "MinIO: make test-minio");
conform!(azurite on places::azure::azurite(), needs "Azurite: make test-azure");
conform!(hdfs on places::clusters::hdfs(), needs "HDFS: make test-hdfs");
conform!(alluxio on places::clusters::alluxio(), needs "Alluxio: make test-alluxio");

async fn a_check_leaves_nothing(place: Place) {
    let job = place.job(&[]);
    job.client.check().await.unwrap();
    let sent = ["requests.put", "requests.get", "requests.delete"].map(|name| job.counter(name));
    assert_eq!(sent, [1, place.gets_for_a_tail, 1]);
    assert_eq!(place.keys().await, [""; 0]);
}

async fn outputs_of_every_size_read_back(place: Place) {
    let job = place.job(&[]);
    for (map, bytes) in (0..).zip([0, 1, 70_000, 9 * MIB, 25 * MIB]) {
        job.write(map, bytes).await.unwrap();
        job.assert_intact(map..map + 1, bytes).await;
    }
    assert_eq!(place.keys().await.len(), 5);
    assert_eq!(place.open_uploads().await, 0);
    job.tracker.delete_all().await.unwrap();
    assert_eq!(place.keys().await, [""; 0]);
}

async fn a_small_budget_still_makes_legal_parts(place: Place) {
    let job = place.job(&[("memory", "1m")]);
    job.write(0, 18 * MIB).await.unwrap();
    job.assert_intact(0..1, 18 * MIB).await;
}

async fn parts_stay_legal_when_the_budget_shrinks(place: Place) {
    let job = place.job(&[("memory", "32m")]);
    let mut writer = job.client.writer(&job.shuffle, 0, 0, WriterOptions::default()).unwrap();
    let mut rivals = Vec::new();
    for (number, (partition, record)) in records(0, 36 * MIB).into_iter().enumerate() {
        writer.write(partition, &record).await.unwrap();
        if number == 40 {
            rivals = try_join_all((1..4).map(|map| job.fill(map, 100))).await.unwrap();
        }
    }
    job.tracker.register(&writer.commit().await.unwrap().location, b"").unwrap();
    drop(rivals);
    job.assert_intact(0..1, 36 * MIB).await;
}

async fn any_range_of_partitions_reads_with_no_listing(place: Place) {
    let job = place.job(&[("read.share", "false")]);
    try_join_all((0..8).map(|map| job.write(map, 20_000))).await.unwrap();
    assert_eq!(job.counter("requests.put"), 8);
    for partitions in [0..1, 1..3, 3..PARTITIONS] {
        let mut wanted = expected(0..8, 20_000);
        wanted.retain(|(partition, _)| partitions.contains(partition));
        assert!(drain(job.reader(0..8, partitions)).await.unwrap() == wanted);
    }
    assert_eq!((job.counter("requests.get"), job.counter("requests.list")), (3 * 8, 0));
}

async fn an_output_is_found_from_its_footer(place: Place) {
    let job = place.job(&[]);
    for (map, bytes) in [(0, 10), (1, MIB)] {
        let options = WriterOptions::default().nonce(7);
        let mut writer = job.client.writer(&job.shuffle, map, 3, options).unwrap();
        writer.write(2, &vec![9; bytes]).await.unwrap();
        writer.commit().await.unwrap();
        let location = job.client.locate(&job.shuffle, map, 3, 7).await.unwrap();
        job.tracker.register(&location, b"").unwrap();
        assert!(job.read(map..map + 1).await.unwrap() == [(2, vec![9; bytes])]);
    }
    assert_fails(job.client.locate(&job.shuffle, 0, 4, 7).await, ErrorKind::OutputLost, &[]);
}

async fn a_deleted_output_is_lost(place: Place) {
    let job = place.job(&[]);
    job.write(1, 5000).await.unwrap();
    let key = place.keys().await.remove(0);
    job.write(0, 5000).await.unwrap();
    place.inspector.delete(&key).await;
    let error = assert_fails(job.read(0..2).await, ErrorKind::OutputLost, &[&key]);
    assert_eq!(error.output().unwrap().map, 1);
    assert_eq!(job.tracker.verify(0).await.unwrap(), [1]);
}

async fn a_cut_output_is_corrupt(place: Place) {
    let job = place.job(&[]);
    for length in [4000, 1, 0] {
        job.write(0, 5000).await.unwrap();
        let key = place.keys().await.remove(0);
        place.inspector.cut(&key, length).await;
        // The second range starts past the end.
        for partitions in [0..PARTITIONS, PARTITIONS - 1..PARTITIONS] {
            let read = drain(job.reader(0..1, partitions)).await;
            assert_fails(read, ErrorKind::OutputCorrupt, &[&key]);
        }
        assert_eq!(job.tracker.verify(0).await.unwrap(), [0]);
        place.inspector.delete(&key).await;
    }
}

async fn an_abort_leaves_nothing(place: Place) {
    let job = place.job(&[("memory", "16m")]);
    let writer = job.fill(0, 40 * MIB).await.unwrap();
    let has_begun = async || place.keys().await.len() + place.open_uploads().await > 0;
    eventually("the upload has begun", has_begun).await;
    writer.abort().await;
    assert_eq!((place.keys().await, place.open_uploads().await), (vec![], 0));
}

async fn clean_up_spares_the_neighbours(place: Place) {
    let [first, second] =
        ["app-1", "app-10"].map(|name| place.named_job(name, &[("prefixes", "1")]));
    for job in [&first, &second] {
        try_join_all((0..3).map(|map| job.write(map, 100))).await.unwrap();
    }
    for id in [1, 10] {
        let shuffle = first.tracker.register_shuffle(id, 1, 1).unwrap();
        let writer = first.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
        writer.commit().await.unwrap();
    }
    first.tracker.delete_shuffle(1).await.unwrap();
    assert_eq!(place.keys().await.len(), 7);
    first.tracker.delete_all().await.unwrap();
    assert_eq!(place.keys().await.len(), 3);
    second.assert_intact(0..3, 100).await;
}

async fn a_snapshot_is_replaced_whole(place: Place) {
    let job = place.job(&[]);
    assert!(Tracker::load(&job.client, "state").await.unwrap().is_none());
    for id in [1, 2] {
        job.tracker.register_shuffle(id, 1, 1).unwrap();
        job.tracker.save("state").await.unwrap();
        let loaded = Tracker::load(&job.client, "state").await.unwrap().unwrap();
        assert_eq!(loaded.shuffles(), job.tracker.shuffles());
    }
    assert_eq!(place.keys().await.len(), 1);
    for _ in 0..2 {
        job.tracker.delete_snapshot("state").await.unwrap();
    }
    assert_eq!(place.keys().await, [""; 0]);
}

async fn signed_payloads_are_accepted(place: Place) {
    let job = place.job(&[("s3.sign-payload", "true")]);
    job.write(0, 50_000).await.unwrap();
    job.assert_intact(0..1, 50_000).await;
}

async fn a_lease_is_kept_until_the_end(place: Place) {
    let job = place.job(&[("lease.timeout", "1h")]);
    command::wait_for_leases(&place, 1).await;
    job.write(0, 100).await.unwrap();
    job.tracker.delete_all().await.unwrap();
    assert_eq!(place.keys().await, [""; 0]);
}
