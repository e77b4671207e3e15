//! Packs that a release has stored must be read by this one, with no help from the maps' objects.

use super::*;

const PARTITIONS: u32 = 40;

const VARIANTS: [(&str, &[(&str, &str)]); 2] =
    [("packs", &[]), ("signed-packs", &[("encryption.key", KEY)])];

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1").join(name)
}

/// Enough for several sections, with empty cells and a record in fragments.
fn inputs() -> Vec<Input> {
    let record = |map: u64, index: u64| {
        let word =
            |at| xxhash_rust::xxh3::xxh3_64_with_seed(&[at], map << 32 | index).to_le_bytes();
        ((index * (map + 1) % u64::from(PARTITIONS)) as u32, (0..20).flat_map(word).collect())
    };
    let mut inputs: Vec<Input> =
        (0..3).map(|map| (0..100).map(|index| record(map, index)).collect()).collect();
    inputs[1].push((2, b"fragment".repeat(300_000)));
    inputs
}

#[test]
fn stored_packs_open_whole() {
    VARIANTS.iter().for_each(|(name, settings)| check(folder(name), settings));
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

#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_current_packs() {
    // Golden files are never replaced.
    let missing = VARIANTS.iter().filter(|(name, _)| !folder(name).exists());
    missing.for_each(|(name, settings)| write_packs(folder(name), settings));
}

fn write_packs(folder: PathBuf, settings: &[(&str, &str)]) {
    let server = Server::start();
    let keep = |name: &str, bytes: &[u8]| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    };
    let client = client_of(&server, settings);
    let (tracker, locations) = run_maps(&client, &inputs(), PARTITIONS);
    for (name, partitions) in [("pack-0", 0..30), ("pack-1", 30..PARTITIONS)] {
        let pack = block_on(client.merge(&locations, partitions)).unwrap();
        tracker.register_pack(&pack).unwrap();
        keep(name, &pack.to_bytes());
    }
    keep("plan", &tracker.plan(0, 0..3, 1..35).unwrap().to_bytes());
    keep("snapshot", &tracker.snapshot().unwrap());
    for key in server.keys().iter().filter(|key| key.contains("/pack-")) {
        keep(key, &server.get(key).unwrap());
    }
}
