//! What each released format version stored must open whole in this release.

use std::fs;
use std::path::Path;

use dovetail::{Client, Location, Plan, Shuffle, Tracker};
use dovetail_testing::golden::outputs::*;
use dovetail_testing::golden::{CURRENT, NONCE, client, folder};

use crate::support::job::*;
use crate::support::s3::Server;

fn check(folder: &Path, variant: &Variant) {
    let server = Server::start();
    for path in files(&folder.join("root")) {
        server.put(path.strip_prefix(folder).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    }
    let (client, inputs) = (client(&server, variant.settings), inputs(variant));
    let kept = |name: &str| fs::read(folder.join(name)).unwrap();

    let shuffle = Shuffle::from_bytes(&kept("shuffle")).unwrap();
    assert_eq!((shuffle.id(), shuffle.maps(), shuffle.partitions()), (3, variant.maps, PARTITIONS));
    let plan = Plan::from_bytes(&kept("plan")).unwrap();
    assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 1..200));

    let [from_locations, from_footers] =
        [(); 2].map(|()| Tracker::mirror(&client, &shuffle).unwrap());
    for map in 0..2 {
        let location = Location::from_bytes(&kept(&format!("location-{map}"))).unwrap();
        from_locations.register(&location, b"").unwrap();
        let location = block_on(client.locate(&shuffle, map, 7, NONCE)).unwrap();
        from_footers.register(&location, b"").unwrap();
    }
    let from_snapshot = block_on(Tracker::load(&client, "Golden")).unwrap().unwrap();
    assert!(block_on(Tracker::load_for(&client, "Golden", "golden")).unwrap().is_some());
    assert_eq!(from_snapshot.output(3, 1).unwrap().unwrap().metadata, b"metadata");
    for tracker in [&from_locations, &from_footers, &from_snapshot] {
        assert_eq!(block_on(tracker.verify(3)).unwrap(), [] as [u32; 0]);
        let plan = tracker.plan(3, 0..2, 0..PARTITIONS).unwrap();
        assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 0..PARTITIONS));
    }
    block_on(from_snapshot.delete_all()).unwrap();
    assert!(server.keys().is_empty());
}

/// Objects do not name their root, so these are read where they lie.
fn open(folder: &Path) -> (Client, Tracker) {
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Shuffle::from_bytes(&fs::read(folder.join("shuffle")).unwrap()).unwrap();
    let mirror = Tracker::mirror(&client, &shuffle).unwrap();
    for map in 0..shuffle.maps() {
        mirror.register(&block_on(client.locate(&shuffle, map, 7, NONCE)).unwrap(), b"").unwrap();
    }
    (client, mirror)
}

fn check_runs(folder: &Path) {
    let (client, mirror) = open(folder);
    let plan = |maps, partitions| [mirror.plan(0, maps, partitions).unwrap()];
    assert!(read(&client, &plan(0..2, 0..2)).unwrap() == expected(&run_inputs(), 0..2));
    assert!(client.reader(&plan(0..1, 1..2)).unwrap().stats().requests > 1, "it has several runs");
}

fn check_letters(folder: &Path) {
    let (client, mirror) = open(folder);
    let plan = mirror.plan(0, 0..1, 0..1).unwrap();
    assert!(read(&client, &[plan]).unwrap() == expected(&letter_inputs(), 0..1));
    let object = &files(&folder.join("root"))[0];
    assert!(fs::metadata(object).unwrap().len() < 20 * 200 * 5 / 8, "its text is in letters");
}

#[test]
fn every_format_version_opens_whole() {
    for version in 1..=CURRENT {
        check_letters(&folder(version, "letters"));
        check_runs(&folder(version, "runs"));
        for variant in &VARIANTS {
            check(&folder(version, variant.name), variant);
        }
    }
}
