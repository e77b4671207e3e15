//! Packs, without the objects of their maps.

use std::path::Path;

use dovetail::{Tracker, WriterOptions};

use super::{client, keep};
use crate::job::*;
use crate::s3::Server;

pub const PARTITIONS: u32 = 40;

pub const VARIANTS: [(&str, &[(&str, &str)]); 2] =
    [("packs", &[]), ("signed-packs", &[("encryption.key", KEY)])];

/// Enough for several sections, with empty cells and a record in fragments.
pub fn inputs() -> Vec<Input> {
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

pub(super) fn write_packs(folder: &Path, settings: &[(&str, &str)]) {
    let server = Server::start();
    let client = client(&server, settings);
    let tracker = Tracker::new(&client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, 3, PARTITIONS).unwrap();
    let mut locations = Vec::new();
    for (map, input) in (0..).zip(&inputs()) {
        let location = write(&client, &shuffle, map, 0, WriterOptions::default(), input).location;
        tracker.register(&location, b"").unwrap();
        locations.push(location);
    }
    for (name, partitions) in [("pack-0", 0..30), ("pack-1", 30..PARTITIONS)] {
        let pack = block_on(client.merge(&locations, partitions)).unwrap();
        tracker.register_pack(&pack).unwrap();
        keep(folder, name, &pack.to_bytes());
    }
    keep(folder, "plan", &tracker.plan(0, 0..3, 1..35).unwrap().to_bytes());
    keep(folder, "snapshot", &tracker.snapshot().unwrap());
    for key in server.keys().iter().filter(|key| key.contains("/pack-")) {
        keep(folder, key, &server.get(key).unwrap());
    }
}
