//! A child process that inherits its parent's handles.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use dovetail::{ErrorKind, Result, Tracker, WriterOptions};

use crate::support::job::*;
use crate::support::process;

unsafe extern "C" {
    fn fork() -> i32;
    safe fn alarm(seconds: u32) -> u32;
    safe fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
    safe fn _exit(code: i32) -> !;
}

/// Gives a child its copy of `inherited`, and returns the parent's once the child has passed.
fn in_a_child<T>(inherited: T, work: impl FnOnce(T)) -> T {
    // SAFETY: the test has its process to itself, and the child leaves by `_exit`.
    let child = unsafe { fork() };
    if child == 0 {
        alarm(60);
        _exit(catch_unwind(AssertUnwindSafe(|| work(inherited))).is_err().into());
    }
    let mut status = 0;
    assert_eq!((waitpid(child, &mut status, 0), status), (child, 0), "the child failed or hung");
    inherited
}

#[track_caller]
fn assert_inherited<T>(outcome: Result<T>) {
    let error = outcome.err().expect("the call was made");
    assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("fork()"));
}

#[test]
fn a_child_cannot_use_or_harm_what_it_inherits() {
    process::alone(fork_with_open_handles);
}

fn fork_with_open_handles() {
    let traces = tempfile::tempdir().unwrap();
    let trace_root = ("trace.root", traces.path().to_str().unwrap());
    let job = Job::new(&[("memory", "4m"), ("compression", "none"), trace_root]);
    let (shuffle, options) = (job.shuffle(2, 1), WriterOptions::default);
    let inputs = [random_input(1, 10, 10..20, 1), vec![(0, vec![1; 20 << 20])]];
    let location = job.run_map(&shuffle, 0, &inputs[0]).location;
    let plan = job.tracker.plan(0, [0], 0..1).unwrap();
    let reader = job.client.reader(std::slice::from_ref(&plan)).unwrap();
    let [mut dropped, mut used] =
        [0, 1].map(|attempt| job.client.writer(&shuffle, 1, attempt, options()).unwrap());
    block_on(dropped.write(0, &inputs[1][0].1)).unwrap();
    block_on(used.write(0, &inputs[1][0].1)).unwrap();

    let Job { client, tracker, root } = job;
    let inherited = (client, tracker, reader, dropped, used);
    let inherited = in_a_child(inherited, |(client, tracker, mut reader, dropped, mut used)| {
        assert_inherited(block_on(client.check()));
        assert_inherited(block_on(client.split(&plan, 1)));
        assert_inherited(block_on(client.merge(std::slice::from_ref(&location), 0..1)));
        assert_inherited(client.writer(&shuffle, 1, 2, options()));
        assert_inherited(client.reader(std::slice::from_ref(&plan)));
        assert_inherited(Tracker::new(&client, "child"));
        assert_inherited(tracker.register(&location, b""));
        assert_inherited(tracker.plan(0, [0], 0..1));
        assert_inherited(block_on(tracker.delete_all()));
        assert_inherited(block_on(reader.next()));
        assert_inherited(block_on(used.write(0, b"row")));
        assert_inherited(block_on(used.commit()));
        drop((client, tracker, reader, dropped));

        let own = client_on(root.path(), &[]);
        write(&own, &shuffle, 1, 3, options(), &inputs[0]);
        assert_eq!(read(&own, &[plan]).unwrap(), expected(&inputs[..1], 0..1));
    });

    let (client, tracker, mut reader, dropped, used) = inherited;
    assert!(block_on(reader.next()).unwrap().is_some());
    for writer in [dropped, used] {
        tracker.replace(&block_on(writer.commit()).unwrap().location, b"").unwrap();
        let output = read(&client, &[tracker.plan(0, 0..2, 0..1).unwrap()]).unwrap();
        assert!(output == expected(&inputs, 0..1));
    }
}
