//! What each released format version stored must open whole in this release.
//!
//! The files in `tests/golden` are never changed. To add a version, raise `CURRENT` and run
//! `cargo test --test suite golden -- --ignored`.

use std::fs;
use std::path::{Path, PathBuf};

use dovetail::{Client, Location, Plan, Shuffle, Tracker, WriterOptions};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::job::*;
use crate::support::s3::Server;

const CURRENT: u32 = 1;
const PARTITIONS: u32 = 300;
const NONCE: u64 = 0x0123_4567_89ab_cdef;

struct Variant {
    name: &'static str,
    settings: &'static [(&'static str, &'static str)],
    fixed_width: u32,
    /// With many maps, locations and plans point into the index and do not carry it.
    maps: u32,
}

const VARIANTS: [Variant; 6] = [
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
fn inputs(variant: &Variant) -> [Input; 2] {
    let partition = |index: u64| if index < 200 { index % 2 } else { index * 3 % 300 } as u32;
    let mut input: Input = (0..300).map(|index| (partition(index), row(index))).collect();
    input.push((2, Vec::new()));
    if variant.name != "plain" {
        input.push((2, b"fragment".repeat(300_000)));
    }
    [input, Input::new()]
}

fn folder(version: u32, variant: &Variant) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/v{version}/{}", variant.name))
}

/// Locations name their root, and an S3 root is the same on every machine.
fn client(server: &Server, variant: &Variant) -> Client {
    let own = variant.settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Client::new(server.settings().into_iter().chain(own)).unwrap()
}

fn check(folder: &Path, variant: &Variant) {
    let server = Server::start();
    for path in files(&folder.join("root")) {
        server.put(path.strip_prefix(folder).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    }
    let (client, inputs) = (client(&server, variant), inputs(variant));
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
    assert_eq!(from_snapshot.output(3, 1).unwrap().unwrap().metadata, b"metadata");
    for tracker in [&from_locations, &from_footers, &from_snapshot] {
        assert_eq!(block_on(tracker.verify(3)).unwrap(), [] as [u32; 0]);
        let plan = tracker.plan(3, 0..2, 0..PARTITIONS).unwrap();
        assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 0..PARTITIONS));
    }
    block_on(from_snapshot.delete_all()).unwrap();
    assert!(server.keys().is_empty());
}

/// Map 0 has several runs, extents of several blocks, and bit-packed text. Map 1 has zstd planes.
fn run_inputs() -> [Input; 2] {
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

fn runs_folder(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/v{version}/runs"))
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

#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_current_runs() {
    let folder = runs_folder(CURRENT);
    assert!(!folder.exists(), "golden files are never replaced");
    let client =
        |codec| client_on(&folder.join("root"), &[("memory", "1m"), ("compression", codec)]);
    let shuffle =
        Tracker::new(&client("lz4"), "golden").unwrap().register_shuffle(0, 2, 2).unwrap();
    for ((map, input), (codec, width)) in (0..).zip(&run_inputs()).zip([("lz4", 8), ("zstd", 40)]) {
        let options = WriterOptions::default().nonce(NONCE).fixed_width(width);
        write(&client(codec), &shuffle, map, 7, options, input);
    }
    fs::write(folder.join("shuffle"), shuffle.to_bytes()).unwrap();
    check_runs(&folder);
}

/// Text with no repeats for LZ4, and too wide a range for packing.
fn letter_inputs() -> [Input; 1] {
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

fn letters_folder(version: u32) -> PathBuf {
    runs_folder(version).with_file_name("letters")
}

fn check_letters(folder: &Path) {
    let (client, mirror) = open(folder);
    let plan = mirror.plan(0, 0..1, 0..1).unwrap();
    assert!(read(&client, &[plan]).unwrap() == expected(&letter_inputs(), 0..1));
    let object = &files(&folder.join("root"))[0];
    assert!(fs::metadata(object).unwrap().len() < 20 * 200 * 5 / 8, "its text is in letters");
}

#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_current_letters() {
    let folder = letters_folder(CURRENT);
    assert!(!folder.exists(), "golden files are never replaced");
    let client = client_on(&folder.join("root"), &[]);
    let shuffle = Tracker::new(&client, "golden").unwrap().register_shuffle(0, 1, 1).unwrap();
    let options = WriterOptions::default().nonce(NONCE).fixed_width(8);
    write(&client, &shuffle, 0, 7, options, &letter_inputs()[0]);
    fs::write(folder.join("shuffle"), shuffle.to_bytes()).unwrap();
    check_letters(&folder);
}

#[test]
fn every_format_version_opens_whole() {
    for version in 1..=CURRENT {
        check_letters(&letters_folder(version));
        check_runs(&runs_folder(version));
        for variant in &VARIANTS {
            check(&folder(version, variant), variant);
        }
    }
}

#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_current_version() {
    // Golden files are never replaced.
    for variant in VARIANTS.iter().filter(|variant| !folder(CURRENT, variant).exists()) {
        let (folder, server) = (folder(CURRENT, variant), Server::start());
        let keep = |name: &str, bytes: &[u8]| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, bytes))
                .unwrap();
        };
        let client = client(&server, variant);
        let tracker = Tracker::new(&client, "golden").unwrap();
        let shuffle = tracker.register_shuffle(3, variant.maps, PARTITIONS).unwrap();
        keep("shuffle", &shuffle.to_bytes());
        for (map, input) in (0..).zip(&inputs(variant)) {
            let options = WriterOptions::default().nonce(NONCE).fixed_width(variant.fixed_width);
            let location = write(&client, &shuffle, map, 7, options, input).location;
            tracker.register(&location, b"metadata").unwrap();
            keep(&format!("location-{map}"), &location.to_bytes());
        }
        keep("plan", &tracker.plan(3, 0..2, 1..200).unwrap().to_bytes());
        block_on(tracker.save("Golden")).unwrap();
        server.keys().iter().for_each(|key| keep(key, &server.get(key).unwrap()));
        check(&folder, variant);
    }
}
