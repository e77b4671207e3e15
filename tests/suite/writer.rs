//! Spills, runs, hashes, bad input, and commit against abort.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use dovetail::{Batch, ErrorKind, WriterOptions};

use crate::support::job::*;

#[test]
fn small_partitions_are_spilled_and_stored_as_one_run() {
    let spill_dir = tempfile::tempdir().unwrap();
    let spill_path = spill_dir.path().to_str().unwrap();
    let job = Job::new(&[("memory", "1m"), ("compression", "none"), ("spill.dir", spill_path)]);
    let input = random_input(1, 12_000, 0..4000, 1000);
    let commit = job.run_map(&job.shuffle(1, 1000), 0, &input);
    assert!(commit.spilled_bytes > 24_000_000, "some spills were joined: {}", commit.spilled_bytes);
    assert!(commit.peak_memory < 4 << 20, "{}", commit.peak_memory);
    assert!(is_empty(spill_dir.path()));

    let mut reader = job.client.reader(&[job.plan(500..520)]).unwrap();
    while block_on(reader.next()).unwrap().is_some() {}
    let stored: u64 = commit.sizes[500..520].iter().map(|size| size.stored_bytes).sum();
    assert_eq!((reader.stats().requests, reader.stats().stored_bytes), (1, stored));
    assert!(job.read(0..1000).unwrap() == expected(&[input], 0..1000));
}

#[test]
fn large_partitions_are_uploaded_while_the_task_goes_on() {
    let job = Job::new(&[("memory", "8m"), ("compression", "none")]);
    let shuffle = job.shuffle(1, 3);
    let input = random_input(2, 600, 0..100_000, 3);
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    for (partition, record) in &input {
        block_on(writer.write(*partition, record)).unwrap();
    }
    assert!(files(job.root.path())[0].metadata().unwrap().len() > 15_000_000);
    let commit = block_on(writer.commit()).unwrap();
    assert_eq!(commit.spilled_bytes, 0);
    job.tracker.register(&commit.location, b"").unwrap();
    assert!(job.read(1..3).unwrap() == expected(&[input], 1..3));
    assert_eq!(job.client.counters()["memory.used"], 0);
}

#[test]
fn an_unusable_spill_folder_fails_the_writer_by_name_and_leaves_nothing() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let job = Job::new(&[("memory", "1m"), ("spill.dir", not_a_folder.path().to_str().unwrap())]);
    let shuffle = job.shuffle(1, 1000);
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    let input = random_input(3, 2000, 0..4000, 1000);
    let written = input.iter().try_for_each(|(p, record)| block_on(writer.write(*p, record)));
    let error = written.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("spill.dir"), "{error}");
    assert_eq!(block_on(writer.commit()).unwrap_err().to_string(), error.to_string());
    assert!(is_empty(job.root.path()));
}

#[test]
fn the_content_hash_sees_records_and_partitions_but_not_order() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(1, 4);
    let hash = |input: &Input| {
        let options = WriterOptions::default().content_hash(true);
        write(&job.client, &shuffle, 0, 0, options, input).content_hash.unwrap()
    };
    let mut input = random_input(4, 300, 0..50, 4);
    input.push((2, vec![7; 3 << 20]));
    let original = hash(&input);
    input.reverse();
    assert_eq!(hash(&input), original);

    let changes: [fn(&mut Input); 4] = [
        |input| input[5].0 ^= 1,
        |input| input[0].1[2 << 20] ^= 1,
        |input| input.push((0, Vec::new())),
        |input| input.extend([input[9].clone(), input[9].clone()]),
    ];
    for change in changes {
        let mut changed = input.clone();
        change(&mut changed);
        assert_ne!(hash(&changed), original);
    }
}

#[test]
fn a_bad_batch_is_refused_whole_and_the_writer_goes_on() {
    assert!(Batch::new(b"abc", &[1, 1], &[0, 0]).unwrap_err().to_string().contains("add up to 2"));
    assert!(Batch::new(b"ab", &[1, 1], &[0]).unwrap_err().to_string().contains("1 partitions"));

    let job = Job::new(&[]);
    let shuffle = job.shuffle(1, 2);
    let error = job.client.writer(&shuffle, 1, 0, WriterOptions::default()).unwrap_err();
    assert!(error.to_string().contains("no map 1"), "{error}");

    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    let error = block_on(writer.write_batch(Batch::new(b"ab", &[1, 1], &[0, 2]).unwrap()));
    assert!(error.unwrap_err().to_string().contains("no partition 2"));
    // Never touched, so never resident.
    let error = block_on(writer.write(0, &vec![0; (2047 << 20) + 1])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    block_on(writer.write(1, b"kept")).unwrap();
    job.tracker.register(&block_on(writer.commit()).unwrap().location, b"").unwrap();
    assert_eq!(job.read(0..2).unwrap(), expected(&[vec![(1, b"kept".to_vec())]], 0..2));
}

#[test]
fn half_a_record_can_never_be_committed() {
    let job = Job::new(&[("memory", "1m"), ("compression", "none")]);
    let shuffle = job.shuffle(1, 1);
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    let record = vec![1; 64 << 20];
    let once = pin!(writer.write(0, &record)).poll(&mut Context::from_waker(Waker::noop()));
    assert!(once.is_pending(), "it is far over the budget");
    let error = block_on(writer.commit()).unwrap_err();
    assert!(error.to_string().contains("given up"), "{error}");
    assert!(is_empty(job.root.path()));
}

#[test]
fn a_commit_that_is_given_up_at_any_point_has_one_outcome() {
    let Job { client, tracker, root } = Job::new(&[]);
    let shuffle = tracker.register_shuffle(0, 1000, 1).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let (mut committed, mut patience) = (Vec::new(), 1000);
    for map in 0..1000 {
        let mut writer = client.writer(&shuffle, map, 0, WriterOptions::default()).unwrap();
        block_on(writer.write(0, &map.to_le_bytes())).unwrap();
        let mut commit = pin!(writer.commit());
        let mut poll = || commit.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let outcome = match poll() {
            Poll::Pending => {
                std::thread::sleep(Duration::from_micros(random.u64(..=patience)));
                poll()
            }
            ready => ready,
        };
        // The wait follows the disk's speed, so that both outcomes are common.
        patience = if outcome.is_ready() { patience * 7 / 8 } else { patience * 17 / 16 + 1 };
        if let Poll::Ready(commit) = outcome {
            tracker.register(&commit.unwrap().location, b"").unwrap();
            committed.push(map);
        }
    }
    assert!((100..900).contains(&committed.len()), "{}", committed.len());
    let plan = tracker.plan(0, committed.iter().copied(), 0..1).unwrap();
    // Dropping the client waits for the aborts.
    drop((client, tracker));
    assert_eq!(files(root.path()).len(), committed.len());
    let output = read(&client_on(root.path(), &[]), &[plan]).unwrap();
    assert!(output.into_values().eq(committed.iter().map(|map| vec![map.to_le_bytes().to_vec()])));
}

#[test]
fn an_abort_removes_a_started_upload_and_frees_all_memory() {
    let job = Job::new(&[("memory", "4m"), ("compression", "none")]);
    let shuffle = job.shuffle(1, 1);
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    block_on(writer.write(0, &vec![1; 20 << 20])).unwrap();
    assert!(!is_empty(job.root.path()) && writer.memory_used() > 0);
    block_on(writer.abort());
    assert!(is_empty(job.root.path()));
    assert_eq!(job.client.counters()["memory.used"], 0);
}

#[test]
fn handles_work_and_can_be_dropped_inside_another_runtime() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async {
        let job = Job::new(&[]);
        let mut writer = job.client.writer(&job.shuffle(1, 1), 0, 0, WriterOptions::default())?;
        writer.write(0, b"row").await?;
        job.tracker.register(&writer.commit().await?.location, b"")?;
        let mut reader = job.client.reader(&[job.plan(0..1)])?;
        Ok::<_, dovetail::Error>(reader.next().await?.map(|records| records.data().to_vec()))
    });
    assert_eq!(runtime.block_on(task).unwrap().unwrap(), Some(b"row".to_vec()));
}
