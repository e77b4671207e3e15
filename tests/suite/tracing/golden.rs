//! Traces that an earlier release stored must replay in this one.

use std::path::PathBuf;

use super::*;

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1/tracing")
}

/// Encrypted under the keys of the signed form.
fn signed() -> PathBuf {
    golden().with_file_name("signed-tracing")
}

#[test]
fn the_golden_traces_of_the_signed_form_replay() {
    let all = traces(&signed(), &["run", "--set", &format!("trace.key={KEY}")]);
    assert_eq!(column(&all, "/encrypted"), ["true", "true"]);
    assert_eq!(column(&all, "/replays/0/compared_records"), ["100", "150"]);
}

#[test]
fn the_golden_traces_replay() {
    let all = traces(&golden(), &["run", "--set", &format!("trace.key={KEY}")]);
    assert_eq!(column(&all, "/role"), ["reader", "reader", "writer", "writer"]);
    assert_eq!(column(&all, "/encrypted"), ["false", "false", "true", "true"]);
    assert_eq!(column(&all, "/replays/0/compared_records"), ["100", "100", "150", "150"]);
    assert_eq!(column(&all, "/original/record_bytes"), ["2400", "2400", "3600", "3600"]);
    for trace in &all {
        assert_eq!(trace["labels"], json!({"query": "", "stage": "3", "task": "17"}));
        assert_eq!(trace["settings"], json!({"memory": "64m"}));
        assert_eq!((&trace["outcome"], &trace["whole"]), (&json!("finished"), &json!(true)));
    }
}

#[test]
#[ignore = "writes the golden traces of a new format version"]
fn write_golden_traces() {
    for (folder, key) in [(golden(), None), (signed(), Some(("encryption.key", KEY)))] {
        // Golden files never change.
        if folder.exists() {
            continue;
        }
        let trace_root = folder.display().to_string();
        let settings = [("trace.root", &*trace_root), ("memory", "64m")];
        let job = Job::new(&settings.into_iter().chain(key).collect::<Vec<_>>());
        let client = job.client.labelled([("query", ""), ("stage", "3"), ("task", "17")]).unwrap();
        let options = WriterOptions::default().fixed_width(24);
        let commit = write(&client, &job.shuffle(1, 3), 0, 5, options, &rows(150, 3));
        job.tracker.register(&commit.location, b"").unwrap();
        read(&client, &[job.plan(1..3)]).unwrap();
        wait_for(&client, "traces.written", 2);
    }
}
