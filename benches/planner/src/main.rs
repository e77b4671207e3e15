//! Drives the real tracker and planner through shuffles that are too large to store.
//!
//! The outputs and packs are made up, with the library's own encoders. Requests are counted from
//! the merges that the tracker proposes and the plans that it makes.

mod store;

use std::process::Command;
use std::time::{Duration, Instant};

use dovetail::{Client, Tracker};
use store::Store;

/// Maps, partitions, bytes in a block, and how many of the reducers are planned.
const CASES: [[u32; 4]; 5] = [
    [10_000, 4_000, 2048, 4_000],
    [100_000, 10_000, 2048, 200],
    [10_000, 4_000, 1024, 200],
    [10_000, 4_000, 4096, 200],
    [10_000, 4_000, 32_768, 200],
];

fn main() {
    if let Some(case) = std::env::args().nth(1) {
        return run(CASES[case.parse::<usize>().unwrap()]);
    }
    // A process for each case, so that each has its own peak of memory.
    let figures: Vec<Vec<f64>> = (0..CASES.len())
        .map(|case| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let output = command.arg(case.to_string()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let text = String::from_utf8(output.stdout).unwrap();
            let (report, figures) = text.trim_end().rsplit_once('\n').unwrap();
            println!("{report}");
            figures.split(' ').map(|figure| figure.parse().unwrap()).collect()
        })
        .collect();
    let [job, time, memory] = [0, 1, 2].map(|figure| figures[1][figure] / figures[0][figure]);
    println!(
        "From the first case to the second, the job grows {job:.1} times, planning time \
         {time:.1} times, and memory {memory:.1} times"
    );
}

fn run([maps, partitions, block_bytes, planned]: [u32; 4]) {
    let client = Client::new([
        ("root", store::ROOT),
        ("s3.endpoint", "http://127.0.0.1:1"),
        ("s3.access-key", "unused"),
        ("s3.secret-key", "unused"),
    ])
    .unwrap();
    let tracker = Tracker::new(&client, "planner").unwrap();
    let mut store =
        Store::new(&tracker.register_shuffle(0, maps, partitions).unwrap(), block_bytes);
    let (memory_before, mut tracking, mut planning) =
        (peak_memory(), Duration::ZERO, Duration::ZERO);

    for map in 0..maps {
        let location = store.commit(map);
        let merge = timed(&mut tracking, || {
            tracker.register(&location, b"").unwrap();
            tracker.propose_merge(0, partitions).unwrap()
        });
        if let Some(merge) = merge {
            let pack = store.merge(&merge);
            timed(&mut tracking, || tracker.register_pack(&pack).unwrap());
        }
    }
    let memory = peak_memory() - memory_before;

    let mut reads = 0;
    for partition in (0..partitions).step_by((partitions / planned) as usize) {
        let plan = timed(&mut planning, || tracker.plan(0, 0..maps, partition..partition + 1));
        reads += store::requests_to_read(&plan.unwrap());
    }
    let reads = reads * u64::from(partitions) / u64::from(planned);
    assert_eq!(client.counters()["requests.get"], 0, "planning needs no request");

    let blocks = f64::from(maps) * f64::from(partitions);
    let total = store.map_puts + store.merge_gets + store.merge_puts + reads + store.clean_up();
    let one_plan = planning.as_secs_f64() / f64::from(planned);
    let time = tracking.as_secs_f64() + one_plan * f64::from(partitions);
    println!(
        "{maps} x {partitions}, blocks of {block_bytes} bytes: {total} requests, 1/{:.0} of the blocks",
        blocks / total as f64
    );
    println!(
        "  maps {} PUT; {} merges, {} GET and {} PUT; readers {reads} GET; clean-up {}",
        store.map_puts,
        store.packs,
        store.merge_gets,
        store.merge_puts,
        store.clean_up()
    );
    println!(
        "  packs {:.1} GB; tables {:.0} MiB; tracking {tracking:.2?}; a plan {:.2} ms, of {planned} \
         made; all planning {time:.1} s",
        store.pack_bytes as f64 / 1e9,
        memory / f64::from(1 << 20),
        one_plan * 1e3
    );
    println!("{blocks} {time} {memory}");
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}

/// The most that has been resident, in bytes.
fn peak_memory() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0
}
