//! Benchmarks of one map task on TPC-H lineitem, each beside its peers in the same run.
//!
//! Usage: lineitem-bench arrow|codec lineitem.tbl CASES

mod arrow;
mod codec;
mod columns;
mod table;

use std::path::Path;
use std::time::Instant;

use dovetail::{Client, Commit, Plan, Shuffle, Tracker};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Timed rounds, after one to warm up.
const ROUNDS: usize = 5;

fn main() -> Outcome {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [name, file, cases] if name == "arrow" => arrow::run(&table::load(file)?, cases),
        [name, file, _] if name == "codec" => codec::run(&table::load(file)?),
        _ => Err("usage: lineitem-bench arrow|codec lineitem.tbl CASES".into()),
    }
}

/// One way of writing the data to a folder and reading it back.
type Contender<'a> = (&'a str, &'a dyn Fn(&Path) -> Outcome<Trial>);

struct Trial {
    write_seconds: f64,
    read_seconds: f64,
    stored_bytes: u64,
}

/// Runs the contenders in turn, and prints their medians, with ratios to the first.
fn compare(title: &str, raw_bytes: usize, contenders: &[Contender]) -> Outcome {
    let mut trials: Vec<Vec<Trial>> = contenders.iter().map(|_| Vec::new()).collect();
    for _ in 0..=ROUNDS {
        for ((_, run), trials) in contenders.iter().zip(&mut trials) {
            trials.push(run(tempfile::tempdir()?.path())?);
        }
    }
    let figures = |trials: &[Trial]| {
        let speed = |seconds: fn(&Trial) -> f64| {
            let mut seconds: Vec<_> = trials[1..].iter().map(seconds).collect();
            seconds.sort_by(f64::total_cmp);
            raw_bytes as f64 / 1e6 / seconds[ROUNDS / 2]
        };
        let stored = trials[ROUNDS].stored_bytes as f64 / 1e6;
        [speed(|trial| trial.write_seconds), speed(|trial| trial.read_seconds), stored]
    };
    println!("\n{title}: {} MB", raw_bytes / 1_000_000);
    println!("{:40}{:>18}{:>18}{:>18}", "", "write MB/s", "read MB/s", "stored MB");
    for ((name, _), own) in contenders.iter().zip(&trials) {
        print!("{name:40}");
        for (figure, first) in figures(own).into_iter().zip(figures(&trials[0])) {
            print!("{figure:10.1} ({:4.2}x)", figure / first);
        }
        println!();
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<(f64, T)> {
    let start = Instant::now();
    work().map(|value| (start.elapsed().as_secs_f64(), value))
}

fn partition_of(key: i64, partitions: u32) -> u32 {
    let mixed = (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 % partitions
}

/// A shuffle of one map, with a local root.
struct Job {
    client: Client,
    tracker: Tracker,
    shuffle: Shuffle,
}

impl Job {
    fn new(root: &Path, partitions: u32, settings: &[(&str, &str)]) -> Outcome<Self> {
        let root = [("root", root.to_str().ok_or("the temporary folder's name is not UTF-8")?)];
        let client = Client::new(root.iter().chain(settings).copied())?;
        let tracker = Tracker::new(&client, "bench")?;
        let shuffle = tracker.register_shuffle(0, 1, partitions)?;
        Ok(Self { client, tracker, shuffle })
    }

    /// Returns a plan for each partition, as reduce tasks would have, and the bytes stored.
    fn register(&self, commit: &Commit) -> Outcome<(Vec<Plan>, u64)> {
        self.tracker.register(&commit.location, b"")?;
        let plans = (0..self.shuffle.partitions()).map(|p| self.tracker.plan(0, [0], p..p + 1));
        Ok((plans.collect::<Result<_, _>>()?, self.client.counters()["bytes.written"]))
    }
}
