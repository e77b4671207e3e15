//! The traces of one writer and one reader.

use std::path::Path;

use dovetail::WriterOptions;

use crate::job::*;

/// The second is encrypted under the keys of the signed form.
pub(super) const VARIANTS: [(&str, &[(&str, &str)]); 2] =
    [("tracing", &[]), ("signed-tracing", &[("encryption.key", KEY)])];

pub(super) fn write_traces(folder: &Path, settings: &[(&str, &str)]) {
    let tracing = [("trace.root", folder.to_str().unwrap()), ("memory", "64m")];
    let job = Job::new(&[&tracing, settings].concat());
    let client = job.client.labelled([("query", ""), ("stage", "3"), ("task", "17")]).unwrap();
    let options = WriterOptions::default().fixed_width(24);
    let commit = write(&client, &job.shuffle(1, 3), 0, 5, options, &rows(150, 3));
    job.tracker.register(&commit.location, b"").unwrap();
    read(&client, &[job.plan(1..3)]).unwrap();
    wait_for(&client, "traces.written", 2);
}
