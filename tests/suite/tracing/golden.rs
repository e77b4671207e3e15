//! Traces that an earlier release stored must replay in this one.

use dovetail_testing::golden::folder;

use super::*;

#[test]
fn the_golden_traces_of_the_signed_form_replay() {
    let all = traces(&folder(1, "signed-tracing"), &["run", "--set", &format!("trace.key={KEY}")]);
    assert_eq!(column(&all, "/encrypted"), ["true", "true"]);
    assert_eq!(column(&all, "/replays/0/compared_records"), ["100", "150"]);
}

#[test]
fn the_golden_traces_replay() {
    let all = traces(&folder(1, "tracing"), &["run", "--set", &format!("trace.key={KEY}")]);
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
