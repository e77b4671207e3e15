//! What the golden files hold, and how each set was written.
//!
//! The files in `tests/golden` are never changed. For a new format, add a variant or raise
//! [`CURRENT`], and run `cargo run --example write-golden`, which writes the sets that are missing.

pub mod arrow;
pub mod inline;
pub mod outputs;
pub mod packs;
pub mod traces;

use std::fs;
use std::path::{Path, PathBuf};

use dovetail::Client;

use crate::s3::Server;

pub const CURRENT: u32 = 1;
pub const NONCE: u64 = 0x0123_4567_89ab_cdef;

pub fn folder(version: u32, name: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    tests.join(format!("golden/v{version}/{name}"))
}

/// Locations name their root, and an S3 root is the same on every machine.
pub fn client(server: &Server, settings: &[(&str, &str)]) -> Client {
    let own = settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Client::new(server.settings().into_iter().chain(own)).unwrap()
}

pub fn write_missing() {
    for variant in &outputs::VARIANTS {
        write_set(variant.name, |folder| outputs::write_variant(folder, variant));
    }
    write_set("runs", outputs::write_runs);
    write_set("letters", outputs::write_letters);
    write_set("arrow", |folder| arrow::write(folder, &arrow::batch()));
    write_set("columns", |folder| arrow::write(folder, &arrow::in_every_form()));
    for (name, settings) in packs::VARIANTS {
        write_set(name, |folder| packs::write_packs(folder, settings));
    }
    for (name, settings) in inline::VARIANTS {
        write_set(name, |folder| inline::write_inline(folder, settings));
    }
    for (name, settings) in traces::VARIANTS {
        write_set(name, |folder| traces::write_traces(folder, settings));
    }
}

fn write_set(name: &str, write: impl FnOnce(&Path)) {
    let folder = folder(CURRENT, name);
    if !folder.exists() {
        fs::create_dir_all(&folder).unwrap();
        write(&folder);
        println!("wrote {}", folder.display());
    }
}

fn keep(folder: &Path, name: &str, bytes: &[u8]) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
}
