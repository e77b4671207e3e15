//! Keeps the fuzz targets working, and keeps what they found.

use std::path::Path;

use dovetail_fuzz::*;

use crate::support::job::files;

type Check = fn(&[u8]) -> bool;

const TARGETS: [(&str, Check); 14] = [
    ("arrow", arrow),
    ("block", block),
    ("columns", columns),
    ("descriptor", descriptor),
    ("footer", footer),
    ("index", index),
    ("location", location),
    ("pack", pack),
    ("plan", plan),
    ("reader", reader),
    ("section", section),
    ("settings", settings),
    ("snapshot", snapshot),
    ("trace", trace),
];

#[test]
fn each_target_has_seeds_and_accepts_them() {
    let programs = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/targets"));
    assert!(
        programs.iter().map(|path| path.file_stem().unwrap()).eq(TARGETS.map(|(name, _)| name))
    );
    let seeds = seeds::all();
    for (name, check) in TARGETS {
        let own: Vec<_> = seeds.iter().filter(|(target, _)| *target == name).collect();
        assert!(!own.is_empty(), "{name} has no seeds");
        for (number, (_, seed)) in own.iter().enumerate() {
            assert!(check(seed), "{name} refuses seed {number}");
        }
    }
}
