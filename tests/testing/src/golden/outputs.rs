//! Maps' objects, with the locations, plans and snapshots that name them.

use std::path::Path;

use dovetail::{Tracker, WriterOptions};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{NONCE, client, keep};
use crate::job::*;
use crate::s3::Server;

pub const PARTITIONS: u32 = 300;

pub struct Variant {
    pub name: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
    pub fixed_width: u32,
    /// With many maps, locations and plans point into the index and do not carry it.
    pub maps: u32,
}

pub const VARIANTS: [Variant; 6] = [
    Variant { name: "lz4-planes", settings: &[], fixed_width: 40, maps: 2 },
    Variant {
        name: "zstd-rows",
        settings: &[("compression", "zstd")],
        fixed_width: 0,
        maps: 1 << 24,
    },
    Variant { name: "plain", settings: &[("compression", "none")], fixed_width: 0, maps: 2 },
    Variant { name: "encrypted", settings: &[("encryption.key", KEY)], fixed_width: 40, maps: 2 },
    Variant { name: "signed", settings: &[("encryption.key", KEY)], fixed_width: 40, maps: 2 },
    Variant {
        name: "signed-pages",
        settings: &[("encryption.key", KEY)],
        fixed_width: 40,
        maps: 1 << 24,
    },
];

/// Laid out as Spark does: null bits, a long, a double, and two strings.
fn row(index: u64) -> Vec<u8> {
    let flag = ["N", "returned", ""][index as usize % 3];
    let comment = format!("comment {}", index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (index % 60));
    let mut words = vec![0, index * 1001, [0.1f64, 7.3, 1e9][index as usize % 7 % 3].to_bits()];
    let mut tail = Vec::new();
    for text in [flag, &comment] {
        words.push((40 + tail.len() as u64) << 32 | text.len() as u64);
        tail.extend(text.bytes());
        tail.resize(tail.len().next_multiple_of(8), 0);
    }
    words.into_iter().flat_map(u64::to_le_bytes).chain(tail).collect()
}

/// Map 0 has two large partitions, many small ones and a record in fragments. Map 1 is empty.
pub fn inputs(variant: &Variant) -> [Input; 2] {
    let partition = |index: u64| if index < 200 { index % 2 } else { index * 3 % 300 } as u32;
    let mut input: Input = (0..300).map(|index| (partition(index), row(index))).collect();
    input.push((2, Vec::new()));
    if variant.name != "plain" {
        input.push((2, b"fragment".repeat(300_000)));
    }
    [input, Input::new()]
}

pub(super) fn write_variant(folder: &Path, variant: &Variant) {
    let server = Server::start();
    let client = client(&server, variant.settings);
    let tracker = Tracker::new(&client, "golden").unwrap();
    let shuffle = tracker.register_shuffle(3, variant.maps, PARTITIONS).unwrap();
    keep(folder, "shuffle", &shuffle.to_bytes());
    for (map, input) in (0..).zip(&inputs(variant)) {
        let options = WriterOptions::default().nonce(NONCE).fixed_width(variant.fixed_width);
        let location = write(&client, &shuffle, map, 7, options, input).location;
        tracker.register(&location, b"metadata").unwrap();
        keep(folder, &format!("location-{map}"), &location.to_bytes());
    }
    keep(folder, "plan", &tracker.plan(3, 0..2, 1..200).unwrap().to_bytes());
    block_on(tracker.save("Golden")).unwrap();
    server.keys().iter().for_each(|key| keep(folder, key, &server.get(key).unwrap()));
}

/// Map 0 has several runs, extents of several blocks, and bit-packed text. Map 1 has zstd planes.
pub fn run_inputs() -> [Input; 2] {
    let record = |index: u64| {
        let digits =
            (0..200).map(|at| xxh3_64_with_seed(&[at], index) % 10).map(|d| b'0' + d as u8);
        (
            u32::from(index.is_multiple_of(8)),
            (8u64 << 32 | 200).to_le_bytes().into_iter().chain(digits).collect(),
        )
    };
    [(0..4400).map(record).collect(), (0..100).map(|index| (0, row(index))).collect()]
}

pub(super) fn write_runs(folder: &Path) {
    let client =
        |codec| client_on(&folder.join("root"), &[("memory", "1m"), ("compression", codec)]);
    let shuffle =
        Tracker::new(&client("lz4"), "golden").unwrap().register_shuffle(0, 2, 2).unwrap();
    for ((map, input), (codec, width)) in (0..).zip(&run_inputs()).zip([("lz4", 8), ("zstd", 40)]) {
        let options = WriterOptions::default().nonce(NONCE).fixed_width(width);
        write(&client(codec), &shuffle, map, 7, options, input);
    }
    keep(folder, "shuffle", &shuffle.to_bytes());
}

/// Text with no repeats for LZ4, and too wide a range for packing.
pub fn letter_inputs() -> [Input; 1] {
    let letters = b" eetaaoinshrdlu ";
    let record = |index: u64| {
        let text = (0..200).map(|at| match xxh3_64_with_seed(&[at], index) as u8 {
            common @ ..240 => letters[usize::from(common) % letters.len()],
            rare => rare,
        });
        (0, (8u64 << 32 | 200).to_le_bytes().into_iter().chain(text).collect())
    };
    [(0..20).map(record).collect()]
}

pub(super) fn write_letters(folder: &Path) {
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Tracker::new(&client, "golden").unwrap().register_shuffle(0, 1, 1).unwrap();
    let options = WriterOptions::default().nonce(NONCE).fixed_width(8);
    write(&client, &shuffle, 0, 7, options, &letter_inputs()[0]);
    keep(folder, "shuffle", &shuffle.to_bytes());
}
