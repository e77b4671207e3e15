//! The `dovetail` command on each store that it can reach.

use dovetail_testing::wait::eventually;

use super::places::{self, Place};
use crate::cli::{column, json};

macro_rules! on {
    ($store:ident, $place:expr $(, $server:literal)?) => {
        mod $store {
            use super::places;

            #[tokio::test]
            $(#[ignore = $server])?
            async fn checks_lists_verifies_and_sweeps() {
                super::checks_lists_verifies_and_sweeps($place).await
            }
        }
    };
}

on!(folder, places::folder::place());
on!(test_server, places::s3::test_server());
on!(express_mock, places::express::mock());
on!(gcs_mock, places::gcs::mock());
on!(minio, places::s3::minio().place(), "needs MinIO: make test-minio");
on!(azurite, places::azure::azurite(), "needs Azurite: make test-azure");
on!(hdfs, places::clusters::hdfs(), "needs HDFS: make test-hdfs");
on!(alluxio, places::clusters::alluxio(), "needs Alluxio: make test-alluxio");

pub async fn wait_for_leases(place: &Place, count: usize) {
    let is_lease = |key: &&String| key.starts_with("leases/") && key.ends_with("/latest");
    eventually("the store shows it", async || {
        place.keys().await.iter().filter(is_lease).count() == count
    })
    .await;
}

async fn checks_lists_verifies_and_sweeps(place: Place) {
    let run = |arguments: &[&str]| json(&place.settings, arguments, 0);
    let report = &run(&["check", "--size", "17m"])["roots"][0];
    assert_eq!(report["deleted_data_kept_by"], serde_json::json!([]));
    let steps = &report["steps"];
    assert!(column(steps, "result").split(' ').all(|result| result == "ok"), "{steps:#}");
    assert_eq!((place.keys().await, place.open_uploads().await), (vec![], 0));

    let [dead, live] = [("app-1", "2s"), ("app-10", "1h")]
        .map(|(name, timeout)| place.named_job(name, &[("lease.timeout", timeout)]));
    for job in [&dead, &live] {
        job.write(0, 5000).await.unwrap();
    }
    wait_for_leases(&place, 2).await;
    assert_eq!(column(&run(&["inspect"])["shuffles"], "record_bytes"), "5000 5000");
    assert_eq!(run(&["verify", "--app", "app-10"])["objects"], 1);
    drop(dead);

    let states = |arguments: &[&str]| column(&run(arguments)["applications"], "state");
    eventually("the store shows it", async || states(&["ls"]) == "dead live").await;
    eventually("the store shows it", async || states(&["sweep", "--delete"]) == "live").await;
    let left = place.keys().await;
    assert!(left.len() == 2 && left.iter().all(|key| key.contains("app-10-")), "{left:?}");
    live.assert_intact(0..1, 5000).await;
}
