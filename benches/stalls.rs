//! Reduce tasks on a store where 1% of GETs stall for 2 s, with and without racing.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use dovetail::{Client, Result, Tracker, WriterOptions};
use dovetail_testing::s3;
use futures::{StreamExt, TryStreamExt, stream};

const MAPS: u32 = 20;
const TASKS: u32 = 500;
const TASKS_AT_ONCE: usize = 4;
const RECORD_BYTES: usize = 4096;
const FAULTS: [&str; 2] = ["delay=20 on=get", "delay=2000 on=get percent=1"];

struct Run {
    /// In ascending order.
    times: Vec<Duration>,
    gets: u64,
}

impl Run {
    fn percentile(&self, percent: usize) -> f64 {
        self.times[(self.times.len() * percent).div_ceil(100) - 1].as_secs_f64()
    }
}

async fn run(racing: &str) -> Result<Run> {
    let server = s3::Server::start();
    let mut settings = server.settings();
    settings.retain(|(name, _)| name != "request.racing");
    settings.push(("request.racing".into(), racing.into()));
    // Shared reads would leave too few GETs to stall.
    settings.push(("read.share".into(), "false".into()));
    let client = Client::new(settings)?;
    let tracker = Tracker::new(&client, "stalls")?;
    let shuffle = tracker.register_shuffle(0, MAPS, TASKS)?;
    let mut record = vec![0; RECORD_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut record);
    for map in 0..MAPS {
        let mut writer = client.writer(&shuffle, map, 0, WriterOptions::default())?;
        for partition in 0..TASKS {
            writer.write(partition, &record).await?;
        }
        tracker.register(&writer.commit().await?.location, b"")?;
    }

    FAULTS.into_iter().for_each(|rule| server.fault(rule));
    let reduce = async |partition| -> Result<Duration> {
        let start = Instant::now();
        let mut reader = client.reader(&[tracker.plan(0, 0..MAPS, partition..partition + 1)?])?;
        let mut intact = 0;
        while let Some(records) = reader.next().await? {
            intact += records.iter().filter(|read| *read == record).count();
        }
        assert_eq!(intact, MAPS as usize);
        Ok(start.elapsed())
    };
    let tasks = stream::iter(0..TASKS).map(reduce).buffer_unordered(TASKS_AT_ONCE);
    let mut times: Vec<_> = tasks.try_collect().await?;
    times.sort();
    Ok(Run { times, gets: server.count("get") })
}

fn main() -> Result<ExitCode> {
    let [plain, raced] = ["false", "true"].map(|racing| futures::executor::block_on(run(racing)));
    let (plain, raced) = (plain?, raced?);
    println!("| Racing | Median, s | p99, s | Slowest, s | GETs |\n|---|---|---|---|---|");
    for (name, run) in [("Off", &plain), ("On", &raced)] {
        let [median, p99, slowest] = [50, 99, 100].map(|percent| run.percentile(percent));
        println!("| {name} | {median:.3} | {p99:.3} | {slowest:.3} | {} |", run.gets);
    }
    let time = raced.percentile(99) / plain.percentile(99);
    let extra = 100.0 * (raced.gets as f64 / plain.gets as f64 - 1.0);
    println!("p99: {time:.2} times as long (target: at most 0.5)");
    println!("GETs: {extra:.1}% more (target: under 5%)");
    Ok(if time <= 0.5 && extra < 5.0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
