//! Memory stays bounded for the whole client, however many handles, records or maps there are.

use std::thread;
use std::time::Duration;

use dovetail::{Location, Shuffle, WriterOptions};

use crate::support::job::*;
use crate::support::{forge, process};

const MIB: u64 = 1 << 20;
const BUDGET_MIB: u64 = 64;
/// What each handle may hold beyond the budget, with its thread and its codec's scratch.
const FLOOR_MIB: u64 = 4;
const TASKS: u32 = 8;
const LARGE_RECORD_MIB: u64 = 80;

/// 128 MiB over 8 partitions. Map 0 adds one record that is larger than the budget.
fn write_map(job: &Job, shuffle: &Shuffle, map: u32) {
    let mut writer = job.client.writer(shuffle, map, 0, WriterOptions::default()).unwrap();
    let record = vec![map as u8; 32 << 10];
    for index in 0..4096 {
        block_on(writer.write(index % TASKS, &record)).unwrap();
    }
    if map == 0 {
        // Zeros that are only read take no memory.
        block_on(writer.write(0, &vec![0; (LARGE_RECORD_MIB * MIB) as usize])).unwrap();
    }
    job.tracker.register(&block_on(writer.commit()).unwrap().location, b"").unwrap();
}

/// Returns the bytes read, and the most memory that the reader reported.
fn read_slowly(job: &Job, partition: u32) -> (u64, u64) {
    let mut reader = job.client.reader(&[job.plan(partition..partition + 1)]).unwrap();
    let (mut bytes, mut reported) = (0, 0);
    while let Some(records) = block_on(reader.next()).unwrap() {
        let map = records.source().map as u8;
        assert!(records.iter().all(|record| record[0] == map && record[record.len() - 1] == map));
        bytes += records.data().len() as u64;
        reported = reported.max(reader.memory_used());
        thread::sleep(Duration::from_micros(200));
    }
    (bytes, reported)
}

fn side_by_side<T: Send>(task: impl Fn(u32) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let task = &task;
        let threads: Vec<_> = (0..TASKS).map(|index| scope.spawn(move || task(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn eight_tasks_move_a_gibibyte_within_one_budget() {
    process::alone(|| {
        let job = Job::new(&[("memory", &format!("{BUDGET_MIB}m")), ("compression", "none")]);
        let shuffle = job.shuffle(TASKS, TASKS);
        let allowed = process::memory_mib("VmRSS") + BUDGET_MIB + FLOOR_MIB * u64::from(TASKS);

        side_by_side(|map| write_map(&job, &shuffle, map));
        assert!(process::memory_mib("VmHWM") <= allowed, "{}", process::memory_mib("VmHWM"));

        let reads = side_by_side(|partition| read_slowly(&job, partition));
        assert_eq!(reads.iter().map(|read| read.0).sum::<u64>(), (1024 + LARGE_RECORD_MIB) * MIB);
        assert!(reads[0].1 >= LARGE_RECORD_MIB * MIB && reads[1].1 <= BUDGET_MIB / 2 * MIB);
        let peak = process::memory_mib("VmHWM");
        assert!(peak <= allowed + LARGE_RECORD_MIB, "{peak}");
        assert_eq!(job.client.counters()["memory.used"], 0);
    });
}

#[test]
fn one_thread_can_read_and_write_while_idle_handles_hold_the_budget() {
    let job = Job::new(&[("memory", "8m"), ("compression", "none")]);
    let inputs = [random_input(1, 2000, 0..20_000, 200)];
    job.run_map(&job.shuffle(1, 200), 0, &inputs[0]);
    let next = job.tracker.register_shuffle(1, 1, 200).unwrap();
    let new_writer = || job.client.writer(&next, 0, 0, WriterOptions::default()).unwrap();
    let idle_readers = [(); 16].map(|()| job.client.reader(&[job.plan(0..200)]).unwrap());
    let mut idle_writers = [(); 8].map(|()| new_writer());
    for writer in &mut idle_writers {
        block_on(writer.write(0, &vec![0; 3 << 20])).unwrap();
    }
    assert!(job.client.counters()["memory.used"] >= 8 * MIB);

    let (mut reader, mut writer) = (job.client.reader(&[job.plan(0..200)]).unwrap(), new_writer());
    while let Some(records) = block_on(reader.next()).unwrap() {
        for record in records.iter() {
            block_on(writer.write(records.partition(), record)).unwrap();
        }
    }
    job.tracker.register(&block_on(writer.commit()).unwrap().location, b"").unwrap();
    let plan = job.tracker.plan(1, [0], 0..200).unwrap();
    assert!(read(&job.client, &[plan]).unwrap() == expected(&inputs, 0..200));
    drop(idle_readers);
}

#[test]
fn the_tracker_holds_20_000_maps_of_10_000_partitions_and_plans_grow_with_maps_only() {
    process::alone(|| {
        let job = Job::new(&[]);
        let shuffle = job.shuffle(20_000, 10_000);
        let inputs = [(0..10_000u32).map(|p| (p, p.to_le_bytes().to_vec())).collect()];
        let real = job.run_map(&shuffle, 0, &inputs[0]).location.to_bytes();
        for map in 1..20_000 {
            let location = Location::from_bytes(&forge::with_map(&real, map)).unwrap();
            assert!(job.tracker.register(&location, b"").unwrap());
        }
        let plan = job.plan(7777..7778);
        assert_eq!(plan.attempts().len(), 20_000);
        assert!(plan.to_bytes().len() < 20_000 * 40, "{}", plan.to_bytes().len());
        assert!(process::memory_mib("VmHWM") < 128, "{}", process::memory_mib("VmHWM"));

        let real_part = plan.without(&Vec::from_iter(1..20_000));
        assert_eq!(read(&job.client, &[real_part]).unwrap(), expected(&inputs, 7777..7778));
        assert!(job.client.counters()["bytes.read"] < 2000, "one page of the index, and one block");
    });
}
