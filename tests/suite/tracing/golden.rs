//! Traces that an earlier release stored must replay in this one.

use std::path::PathBuf;

use super::*;

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1/tracing")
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
    assert!(!golden().exists(), "golden files never change");
    let trace_root = golden().display().to_string();
    for key in [None, Some(("encryption.key", KEY))] {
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
