//! Outputs that are in their locations, and so in a plan and a snapshot.

use std::path::Path;

use dovetail::{Tracker, WriterOptions};

use super::{client, keep};
use crate::job::*;
use crate::s3::Server;

pub const VARIANTS: [(&str, &[(&str, &str)]); 2] =
    [("inline", &[]), ("signed-inline", &[("encryption.key", KEY)])];

pub fn inputs() -> Vec<Input> {
    vec![rows(100, 4), Vec::new(), rows(7, 3)]
}

pub(super) fn write_inline(folder: &Path, settings: &[(&str, &str)]) {
    let client = client(&Server::start(), settings);
    let tracker = Tracker::new(&client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, 3, 4).unwrap();
    for (map, input) in (0..).zip(&inputs()) {
        let options = WriterOptions::default().inline(usize::MAX);
        let location = write(&client, &shuffle, map, 0, options, input).location;
        tracker.register(&location, b"").unwrap();
        keep(folder, &format!("location-{map}"), &location.to_bytes());
    }
    keep(folder, "plan", &tracker.plan(0, 0..3, 1..3).unwrap().to_bytes());
    keep(folder, "snapshot", &tracker.snapshot().unwrap());
}
