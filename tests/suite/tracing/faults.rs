//! Tasks that fail, traces that are cut or damaged, and trace roots that misbehave.

use std::fs;
use std::process::Stdio;

use super::*;
use crate::support::forge::resealed;
use crate::support::process;
use crate::support::s3::Server;

#[test]
fn a_trace_past_its_cap_is_cut_short_and_replays_as_far_as_it_goes() {
    let (job, folder) = traced(&[("trace.max-size", "2m")]);
    // The reader's cap falls inside the large record.
    let mut input = random_input(1, 100, 1000..1001, 1);
    input.extend(random_input(2, 1, 3 << 20..(3 << 20) + 1, 1));
    job.run_map(&job.shuffle(1, 1), 0, &input);
    assert_eq!(job.read(0..1).unwrap(), expected(&[input], 0..1));
    wait_for(&job.client, "traces.written", 2);
    assert_eq!(job.client.counters()["traces.cut"], 2);

    let all = traces_with_code(folder.path(), &["run"], 6);
    assert_eq!(column(&all, "/whole"), ["false"; 2]);
    assert_eq!(column(&all, "/original/records"), ["101"; 2]);
    assert_eq!(column(&all, "/replays/0/compared_records"), ["100"; 2]);
    replay(folder.path(), &["run"])
        .says(6, "cut short: it reached `trace.max-size`")
        .says(6, "matches, as far as the trace goes");
}

#[test]
fn a_client_stops_tracing_at_its_total() {
    let (job, folder) = traced(&[("trace.total-size", "2m")]);
    let shuffle = job.shuffle(3, 1);
    job.run_map(&shuffle, 0, &rows(10, 1));
    job.run_map(&shuffle, 1, &random_input(1, 1500, 1000..1001, 1));
    job.run_map(&shuffle, 2, &rows(10, 1));
    wait_for(&job.client, "traces.written", 2);
    assert_eq!(job.client.counters()["traces.skipped"], 1);
    replay(folder.path(), &["run", "--task", "1"]).says(6, "used up `trace.total-size`");
    replay(folder.path(), &["run"]).says(6, "The output matches: 10 records.");
    replay(folder.path(), &["run", "--task", "0"]).says(0, "The output matches: 10 records.");
}

#[test]
fn tasks_that_fail_or_are_stopped_leave_their_traces() {
    let (job, folder) = traced(&[]);
    let shuffle = job.shuffle(2, 1);
    let mut stopped = job.client.writer(&shuffle, 0, 9, WriterOptions::default()).unwrap();
    block_on(stopped.write(0, b"taken")).unwrap();
    block_on(stopped.write(1, b"refused")).unwrap_err();
    drop(stopped);
    job.run_map(&shuffle, 0, &rows(10, 1));
    let damaged = job.file_of(&job.run_map(&shuffle, 1, &rows(20, 1)).location);
    let mut bytes = fs::read(&damaged).unwrap();
    bytes[20] ^= 1;
    fs::write(&damaged, bytes).unwrap();
    let error = job.read(0..1).unwrap_err();
    wait_for(&job.client, "traces.written", 4);

    let all = traces(folder.path(), &["run"]);
    let with = |outcome: &str| all.iter().find(|trace| trace["outcome"] == outcome).unwrap();
    assert_eq!(with("stopped")["replays"][0]["compared_records"], 1);
    assert_eq!(with("failed")["failure"], error.to_string());
    assert_eq!(with("failed")["replays"][0]["compared_records"], 10);
}

#[test]
fn a_writer_whose_store_fails_is_traced_with_the_error() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let trace_root = ("trace.root".to_owned(), folder.path().to_str().unwrap().to_owned());
    let client = Client::new(server.settings().into_iter().chain([trace_root])).unwrap();
    let shuffle = Tracker::new(&client, "").unwrap().register_shuffle(0, 1, 1).unwrap();
    server.fault("status=403:AccessDenied");
    let mut writer = client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    block_on(writer.write(0, b"lost")).unwrap();
    let error = block_on(writer.commit()).unwrap_err();
    wait_for(&client, "traces.written", 1);
    replay(folder.path(), &["run"])
        .says(0, &format!("The writer failed: {error}"))
        .says(0, "matches: 1 record.");
}

#[test]
fn a_killed_process_leaves_what_it_had_uploaded() {
    if let Some(folder) = process::role() {
        let client = client_on(Path::new(&folder), &[("trace.root", &folder)]);
        let shuffle = Tracker::new(&client, "").unwrap().register_shuffle(0, 1, 1).unwrap();
        let mut writer = client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
        block_on(writer.write(0, b"last words")).unwrap();
        // Until it is killed, or the test has ended.
        return drop(std::io::stdin().read_line(&mut String::new()));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut task = process::again(folder.path().to_str().unwrap());
    let mut task = task.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| replay(folder.path(), &["show"]).text.contains("1 record in 1 batch"));
    task.kill().unwrap();
    task.wait().unwrap();
    replay(folder.path(), &["run"])
        .says(6, "The trace is unfinished")
        .says(6, "as far as the trace goes: 1 record.");
}

fn traced_to(server: &Server) -> Job {
    traced_with(server, &[])
}

fn traced_with(server: &Server, more: &[(&str, &str)]) -> Job {
    let mut settings = server.settings();
    settings
        .iter_mut()
        .filter(|(name, _)| name == "root")
        .for_each(|root| root.0 = "trace.root".into());
    Job::new(
        &settings
            .iter()
            .map(|(name, value)| (&**name, &**value))
            .chain(more.iter().copied())
            .collect::<Vec<_>>(),
    )
}

#[test]
fn a_trace_root_that_hangs_holds_up_no_task_and_loses_nothing() {
    let server = Server::start();
    server.fault("hold-request");
    let job = traced_to(&server);
    let inputs = [random_input(1, 100, 100_000..100_001, 2)];
    job.run_map(&job.shuffle(1, 2), 0, &inputs[0]);
    assert_eq!(job.read(0..2).unwrap(), expected(&inputs, 0..2));
    assert_eq!((server.keys().len(), job.client.counters()["traces.written"]), (0, 0));

    server.clear_faults();
    wait_for(&job.client, "traces.written", 2);
    let copy = tempfile::tempdir().unwrap();
    for key in server.keys() {
        fs::create_dir_all(copy.path().join(&key).parent().unwrap()).unwrap();
        fs::write(copy.path().join(&key), server.get(&key).unwrap()).unwrap();
    }
    let root = copy.path().join("root");
    assert_eq!(column(&traces(&root, &["run"]), "/replays/0/compared_records"), ["100"; 2]);

    let middle = files(&root).into_iter().find(|file| file.ends_with("1")).unwrap();
    fs::remove_file(middle).unwrap();
    replay(&root, &["run"]).says(1, " frames");
}

#[test]
fn traces_that_pile_up_behind_a_hung_root_are_skipped() {
    let server = Server::start();
    server.fault("hold-request");
    let job = traced_to(&server);
    let shuffle = job.shuffle(1, 1);
    for attempt in 0..260 {
        drop(job.client.writer(&shuffle, 0, attempt, WriterOptions::default()).unwrap());
    }
    assert_eq!(job.client.counters()["traces.skipped"], 4);
    server.clear_faults();
    wait_for(&job.client, "traces.written", 256);
}

#[test]
fn a_trace_root_or_a_disk_that_fails_is_only_counted() {
    let server = Server::start();
    server.fault("status=403:AccessDenied");
    let file = tempfile::NamedTempFile::new().unwrap();
    let no_folder = file.path().join("below").display().to_string();
    let (no_disk, _folder) = traced(&[("spill.dir", &no_folder)]);
    let unopened = Job::new(&[("trace.root", "custom://not-given/traces")]);
    for job in [traced_to(&server), Job::new(&[("trace.root", &no_folder)]), no_disk, unopened] {
        let inputs = [rows(100, 1)];
        job.run_map(&job.shuffle(1, 1), 0, &inputs[0]);
        assert_eq!(job.read(0..1).unwrap(), expected(&inputs, 0..1));
        wait_for(&job.client, "traces.failed", 2);
        assert_eq!(job.client.counters()["traces.written"], 0);
    }
}

fn one_small_trace(role: &str) -> (TempDir, std::path::PathBuf) {
    let (job, folder) = traced(&[("compression", "none")]);
    job.run_map(&job.shuffle(1, 1), 0, &vec![(0, b"Original".to_vec())]);
    job.read(0..1).unwrap();
    wait_for(&job.client, "traces.written", 2);
    let is_own = |file: &std::path::PathBuf| file.to_str().unwrap().contains(role);
    let file = files(folder.path()).into_iter().find(is_own).unwrap();
    (folder, file.parent().unwrap().to_owned())
}

#[test]
fn damage_to_any_object_of_a_trace_is_named() {
    let (folder, trace) = one_small_trace("/writer-");
    for name in ["start", "0", "end"] {
        let whole = fs::read(trace.join(name)).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 4;
        for damaged in [&flipped[..], &whole[..whole.len() - 1]] {
            fs::write(trace.join(name), damaged).unwrap();
            replay(folder.path(), &["run"])
                .says(1, &format!("damaged in `{name}`"))
                .says(1, "The output matches");
        }
        fs::write(trace.join(name), whole).unwrap();
    }
}

#[test]
fn a_folder_with_no_start_spoils_no_other_replay() {
    let (folder, trace) = one_small_trace("/writer-");
    fs::rename(trace.join("start"), trace.join(".draft-0123")).unwrap();
    assert_eq!(column(&traces(folder.path(), &["run"]), "/role"), ["reader"]);
    let id = trace.to_str().unwrap().rsplit('-').next().unwrap();
    replay(folder.path(), &["run", "--id", id]).says(1, "`start`: it is missing");
}

#[test]
fn a_trace_gives_back_its_disk_while_its_task_runs() {
    use std::os::unix::fs::MetadataExt;
    let refusing = Server::start();
    refusing.fault("status=403:AccessDenied key=/1");
    for server in [Server::start(), refusing] {
        let spills = tempfile::tempdir().unwrap();
        let job = traced_with(&server, &[("spill.dir", spills.path().to_str().unwrap())]);
        let mut writer =
            job.client.writer(&job.shuffle(1, 1), 0, 0, WriterOptions::default()).unwrap();
        block_on(writer.write(0, &random_input(1, 1, 9 << 20..(9 << 20) + 1, 1)[0].1)).unwrap();
        // The file has no name.
        let is_spool = |link: &std::path::PathBuf| {
            fs::read_link(link).is_ok_and(|file| file.starts_with(spills.path()))
        };
        let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        let spool = open.find(is_spool).unwrap();
        wait_until(|| fs::metadata(&spool).unwrap().blocks() * 512 < 1 << 20);
    }
}

#[test]
fn records_that_differ_from_the_tasks_are_reported() {
    let (folder, trace) = one_small_trace("/reader-");
    let part = fs::read(trace.join("0")).unwrap();
    let (length, frame) = part.split_at(part.windows(4).position(|four| four == b"DVTF").unwrap());
    let changed = resealed(frame, |bytes| {
        let at = bytes.windows(8).position(|record| record == b"Original").unwrap();
        bytes[at] = b'o';
    });
    fs::write(trace.join("0"), [length, &changed].concat()).unwrap();
    replay(folder.path(), &["run"]).says(1, "partition 0 of map 0 has other records");
    replay(folder.path(), &["run", "--json"]).says(1, r#""matches": false"#);
}
