//! Packs that a release has stored must be read by this one, with no help from the maps' objects.

use dovetail_testing::golden::folder;
use dovetail_testing::golden::packs::{PARTITIONS, VARIANTS, inputs};

use super::*;

#[test]
fn stored_packs_open_whole() {
    VARIANTS.iter().for_each(|(name, settings)| check(folder(1, name), settings));
}

fn check(folder: PathBuf, settings: &[(&str, &str)]) {
    let server = Server::start();
    for path in files(&folder.join("root")) {
        server.put(path.strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    }
    let (client, inputs) = (client_of(&server, settings), inputs());
    let kept = |name: &str| fs::read(folder.join(name)).unwrap();
    let plan = Plan::from_bytes(&kept("plan")).unwrap();
    assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 1..35));

    let tracker = Tracker::restore(&client, &kept("snapshot")).unwrap();
    let packs = ["pack-0", "pack-1"].map(|name| Pack::from_bytes(&kept(name)).unwrap());
    assert_eq!(tracker.packs(0).unwrap(), packs);
    let plan = tracker.plan(0, 0..3, 0..PARTITIONS).unwrap();
    assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 0..PARTITIONS));
    block_on(tracker.delete_shuffle(0)).unwrap();
    assert!(server.keys().is_empty());
}
