//! A new driver carries on from the last snapshot, and runs only the maps that it must.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use dovetail::{Client, ErrorKind, Location, Shuffle, Tracker, WriterOptions};

use crate::support::job::*;
use crate::support::process;

const MAPS: u32 = 24;
const PARTITIONS: u32 = 4;
const ROOT: &str = "DOVETAIL_TEST_ROOT";

fn map_input(map: u32) -> Input {
    random_input(map.into(), 40, 0..100_000, PARTITIONS)
}

/// The budget is so small that a map's object grows while it runs.
fn small_client(root: &Path) -> Client {
    client_on(root, &[("memory", "1m"), ("compression", "none")])
}

fn run_map_process(client: &Client, map: u32, shuffle: &[u8]) {
    let shuffle = Shuffle::from_bytes(shuffle).unwrap();
    let commit = write(client, &shuffle, map, 0, WriterOptions::default(), &map_input(map));
    println!("location {}", hex::encode(commit.location.to_bytes()));
}

fn run_driver_process(client: &Client) {
    let tracker = block_on(Tracker::load(client, "job")).unwrap().unwrap();
    block_on(tracker.verify(0)).unwrap();
    let shuffle = hex::encode(tracker.shuffle(0).unwrap().to_bytes());
    for maps in tracker.missing(0).unwrap().chunks(2) {
        let start = |map| {
            println!("started {map}");
            process::again(&format!("{map} {shuffle}")).stdout(Stdio::piped()).spawn().unwrap()
        };
        for task in maps.iter().map(start).collect::<Vec<_>>() {
            let output = String::from_utf8(task.wait_with_output().unwrap().stdout).unwrap();
            let location = output.lines().find_map(|line| line.strip_prefix("location ")).unwrap();
            let location = Location::from_bytes(&hex::decode(location).unwrap()).unwrap();
            tracker.register(&location, b"").unwrap();
            println!("saving {}", location.map());
            block_on(tracker.save("job")).unwrap();
            println!("saved {}", location.map());
        }
    }
}

/// Starts a driver, and kills it and its maps soon after its `events`th report. Returns them all.
fn run_and_kill(root: &Path, events: usize, delay: Duration) -> Vec<(String, u32)> {
    let mut command = process::again("driver");
    let command = command.env(ROOT, root).process_group(0).stdout(Stdio::piped());
    let mut driver = command.spawn().unwrap();
    let mut reports = BufReader::new(driver.stdout.take().unwrap()).lines().filter_map(|line| {
        let line = line.unwrap();
        let (event, map) = line.split_once(' ')?;
        Some((event.to_owned(), map.parse().ok()?))
    });
    let mut seen: Vec<_> = reports.by_ref().take(events).collect();
    assert!(!seen.is_empty(), "the driver did not start");
    std::thread::sleep(delay);
    // The group is the driver's own, and its id stays taken until the driver is waited for.
    let kill = format!("kill -s KILL -- -{} 2>/dev/null", driver.id());
    Command::new("sh").args(["-c", &kill]).status().unwrap();
    seen.extend(reports);
    driver.wait().unwrap();
    seen
}

#[test]
fn a_job_killed_at_random_points_finishes_without_redoing_saved_maps() {
    if let Some(role) = process::role() {
        let client = small_client(Path::new(&std::env::var(ROOT).unwrap()));
        return match role.split_once(' ') {
            Some((map, shuffle)) => {
                run_map_process(&client, map.parse().unwrap(), &hex::decode(shuffle).unwrap());
            }
            None => run_driver_process(&client),
        };
    }
    let job = Job::new(&[]);
    job.shuffle(MAPS, PARTITIONS);
    block_on(job.tracker.save("job")).unwrap();
    let load = || block_on(Tracker::load(&job.client, "job")).unwrap().unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let (mut unfinished, mut kills): (BTreeSet<u32>, _) = ((0..MAPS).collect(), 0);
    while !unfinished.is_empty() {
        let delay = Duration::from_micros(1 << random.u32(..15));
        let events = run_and_kill(job.root.path(), random.usize(1..8), delay);
        kills += 1;
        assert!(kills < 500, "no progress");
        let tracker = load();
        block_on(tracker.verify(0)).unwrap();
        let missing = BTreeSet::from_iter(tracker.missing(0).unwrap());
        assert!(missing.is_subset(&unfinished), "a finished map was forgotten");
        for (event, map) in events {
            assert!(unfinished.contains(&map), "map {map} was finished, but {event} again");
            assert!(event != "saved" || !missing.contains(&map));
        }
        unfinished = missing;
        // Now and then the store also loses the end of an object that it had.
        if kills % 8 == 0
            && let Some(map) = (0..MAPS).find(|map| !unfinished.contains(map))
        {
            let name = format!("/0/{map}-");
            let mut objects = files(job.root.path());
            objects.retain(|path| path.to_str().unwrap().contains(&name));
            for path in objects {
                let file = fs::File::options().write(true).open(path).unwrap();
                file.set_len(file.metadata().unwrap().len() / 2).unwrap();
            }
            unfinished.insert(map);
        }
    }

    let tracker = load();
    assert!(kills > 5 && files(job.root.path()).len() > MAPS as usize + 1, "little was killed");
    let inputs: Vec<_> = (0..MAPS).map(map_input).collect();
    let plan = tracker.plan(0, 0..MAPS, 0..PARTITIONS).unwrap();
    assert!(read(&job.client, &[plan]).unwrap() == expected(&inputs, 0..PARTITIONS));
    block_on(tracker.delete_all()).unwrap();
    assert_eq!(files(job.root.path()), [] as [&Path; 0]);
}

#[test]
fn verify_unregisters_exactly_the_outputs_that_are_not_whole() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(5, 2);
    let input = random_input(1, 10, 0..20, 2);
    let paths =
        [0, 1, 2, 3, 4].map(|map| job.file_of(&job.run_map(&shuffle, map, &input).location));
    let bytes = |map: usize| fs::read(&paths[map]).unwrap();
    fs::remove_file(&paths[0]).unwrap();
    fs::write(&paths[1], &bytes(1)[..bytes(1).len() - 1]).unwrap();
    fs::write(&paths[3], bytes(2)).unwrap();
    fs::write(&paths[4], b"").unwrap();
    assert_eq!(block_on(job.tracker.verify(0)).unwrap(), [0, 1, 3, 4]);
    assert_eq!(job.tracker.missing(0).unwrap(), [0, 1, 3, 4]);
}

#[test]
fn any_text_names_a_snapshot_of_its_own_inside_the_root() {
    let job = Job::new(&[]);
    let names = ["job", "Job", "_4aob", "..", "../up", "a/b", "né 1"];
    for (id, name) in (0..).zip(names) {
        assert!(block_on(Tracker::load(&job.client, name)).unwrap().is_none());
        job.tracker.register_shuffle(id, 1, 1).unwrap();
        block_on(job.tracker.save(name)).unwrap();
    }
    assert_eq!(files(&job.root.path().join("snapshots")).len(), names.len());
    for (count, name) in (1..).zip(names) {
        let loaded = block_on(Tracker::load(&job.client, name)).unwrap().unwrap();
        assert_eq!(loaded.shuffles().len(), count);
    }
    block_on(job.tracker.delete_snapshot("job")).unwrap();
    assert!(block_on(Tracker::load(&job.client, "job")).unwrap().is_none());
    block_on(job.tracker.delete_all()).unwrap();
    assert!(is_empty(job.root.path()));
}

#[test]
fn deleting_an_application_spares_a_later_ones_snapshot_of_the_same_name() {
    let job = Job::new(&[]);
    block_on(job.tracker.save("job")).unwrap();
    block_on(Tracker::new(&job.client, "test").unwrap().save("job")).unwrap();
    block_on(job.tracker.delete_all()).unwrap();
    assert!(block_on(Tracker::load(&job.client, "job")).unwrap().is_some());
}

#[test]
fn a_damaged_snapshot_is_an_error_and_not_a_fresh_start() {
    let job = Job::new(&[]);
    block_on(job.tracker.save("job")).unwrap();
    fs::write(job.root.path().join("snapshots/job/latest"), b"").unwrap();
    let error = block_on(Tracker::load(&job.client, "job")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains("snapshots/job"), "{error}");
}
