//! A client and tracker on a temporary folder, and blocking shorthands for whole maps and reads.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use dovetail::{Batch, Client, Commit, Location, Plan, Result, Shuffle, Tracker, WriterOptions};
pub use futures::executor::block_on;
use tempfile::TempDir;

pub use crate::wait::{eventually, wait_until};

/// Each record with its partition, in the order written.
pub type Input = Vec<(u32, Vec<u8>)>;
/// Records by map and partition, in order.
pub type Output = BTreeMap<(u32, u32), Vec<Vec<u8>>>;

pub const KEY: &str = "000102030405060708090a0b0c0d0e0f";
/// For tests that count files or requests, which a lease joins at a moment of its own.
pub const NO_LEASE: (&str, &str) = ("default.lease.timeout", "off");

pub struct Job {
    pub client: Client,
    pub tracker: Tracker,
    pub root: TempDir,
}

impl Job {
    pub fn new(settings: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let client = client_on(root.path(), settings);
        Self { tracker: Tracker::new(&client, "test").unwrap(), client, root }
    }

    pub fn shuffle(&self, maps: u32, partitions: u32) -> Shuffle {
        self.tracker.register_shuffle(0, maps, partitions).unwrap()
    }

    /// Writes and registers attempt 0 of a map.
    pub fn run_map(&self, shuffle: &Shuffle, map: u32, input: &Input) -> Commit {
        let commit = write(&self.client, shuffle, map, 0, WriterOptions::default(), input);
        assert!(self.tracker.register(&commit.location, b"").unwrap());
        commit
    }

    /// Plans `partitions` of all maps of shuffle 0.
    pub fn plan(&self, partitions: Range<u32>) -> Plan {
        self.tracker.plan(0, 0..self.tracker.shuffle(0).unwrap().maps(), partitions).unwrap()
    }

    pub fn read(&self, partitions: Range<u32>) -> Result<Output> {
        read(&self.client, &[self.plan(partitions)])
    }

    pub fn file_of(&self, location: &Location) -> PathBuf {
        file_of(self.root.path(), location)
    }
}

pub fn client_on(root: &Path, settings: &[(&str, &str)]) -> Client {
    let root = [("root", root.to_str().unwrap()), NO_LEASE];
    Client::new(root.iter().chain(settings).copied()).unwrap()
}

pub fn write(
    client: &Client,
    shuffle: &Shuffle,
    map: u32,
    attempt: u64,
    options: WriterOptions,
    input: &Input,
) -> Commit {
    let mut writer = client.writer(shuffle, map, attempt, options).unwrap();
    for records in input.chunks(100) {
        let data = records.iter().map(|(_, record)| &record[..]).collect::<Vec<_>>().concat();
        let lengths: Vec<_> = records.iter().map(|(_, record)| record.len() as u32).collect();
        let partitions: Vec<_> = records.iter().map(|(partition, _)| *partition).collect();
        block_on(writer.write_batch(Batch::new(&data, &lengths, &partitions).unwrap())).unwrap();
    }
    block_on(writer.commit()).unwrap()
}

pub fn read(client: &Client, plans: &[Plan]) -> Result<Output> {
    let mut output = Output::new();
    read_into(client, plans, &mut output).map(|()| output)
}

/// Keeps what came before an error, too.
pub fn read_into(client: &Client, plans: &[Plan], output: &mut Output) -> Result<()> {
    let mut reader = client.reader(plans)?;
    while let Some(records) = block_on(reader.next())? {
        let group = output.entry((records.source().map, records.partition())).or_default();
        group.extend(records.iter().map(<[u8]>::to_vec));
    }
    Ok(())
}

/// What reading `partitions` should give, if each map wrote the input at its index.
pub fn expected(inputs: &[Input], partitions: Range<u32>) -> Output {
    let mut output = Output::new();
    for (map, input) in (0..).zip(inputs) {
        for (partition, record) in input.iter().filter(|(p, _)| partitions.contains(p)) {
            output.entry((map, *partition)).or_default().push(record.clone());
        }
    }
    output
}

pub fn random_bytes(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    random.fill(&mut bytes);
    bytes
}

/// Records that do not compress, over random partitions.
pub fn random_input(seed: u64, records: usize, lengths: Range<usize>, partitions: u32) -> Input {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut record = || {
        let length = random.usize(lengths.clone());
        (random.u32(..partitions), random_bytes(&mut random, length))
    };
    (0..records).map(|_| record()).collect()
}

/// Every file below `folder`, in order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        found.extend(if path.is_dir() { files(&path) } else { vec![path] });
    }
    found.sort();
    found
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

pub fn file_of(root: &Path, location: &Location) -> PathBuf {
    let name = format!("/{}/{}-{}-", location.shuffle(), location.map(), location.attempt());
    let mut matching = files(root);
    matching.retain(|path| path.to_str().unwrap().contains(&name));
    assert_eq!(matching.len(), 1, "{matching:?}");
    matching.remove(0)
}

#[track_caller]
pub fn wait_for(client: &Client, counter: &str, count: u64) {
    wait_until(|| client.counters()[counter] >= count);
    assert_eq!(client.counters()[counter], count);
}

/// Rows of three 8-byte fields, which compress.
pub fn rows(count: u64, partitions: u32) -> Input {
    let row = |n: u64| [n, n % 7, n / 100].map(u64::to_le_bytes).concat();
    (0..count).map(|n| (n as u32 % partitions, row(n))).collect()
}
