//! Each kind of store, in good weather and bad.

mod alluxio;
mod azure;
mod bad_replies;
mod checksums;
pub mod conformance;
mod credentials;
mod custom;
mod environment;
mod express;
mod folders;
mod gcs;
mod hdfs;
mod hung_mounts;
mod load;
mod outages;
mod privacy;
mod proxies;
mod racing;
mod refusals;
mod regions;
mod s3_options;
mod uploads;

use std::ops::Range;
use std::path::Path;

use dovetail::{Client, Error, ErrorKind, Reader, Result, Shuffle, Tracker, Writer, WriterOptions};

use crate::support::job::NO_LEASE;

const MIB: usize = 1 << 20;
const PARTITIONS: u32 = 4;

type Settings = Vec<(String, String)>;
/// Each record with its partition, sorted.
type Contents = Vec<(u32, Vec<u8>)>;

/// One shuffle of random records, stored with no compression, so that no codec catches damage.
struct Job {
    client: Client,
    tracker: Tracker,
    shuffle: Shuffle,
}

impl Job {
    /// The changes replace settings of the same name.
    fn new(settings: Settings, changes: &[(&str, &str)]) -> Self {
        Self::named("job", settings, changes)
    }

    fn named(application: &str, settings: Settings, changes: &[(&str, &str)]) -> Self {
        // A test that goes wrong should not take the default five minutes to say so.
        let settings = changed(settings, &[("retry.timeout", "30s")]);
        Self::of(application, Client::new(changed(settings, changes)).unwrap())
    }

    fn of(application: &str, client: Client) -> Self {
        let tracker = Tracker::new(&client, application).unwrap();
        let shuffle = tracker.register_shuffle(0, 2000, PARTITIONS).unwrap();
        Self { client, tracker, shuffle }
    }

    /// A writer that holds `records(map, bytes)`.
    async fn fill(&self, map: u32, bytes: usize) -> Result<Writer> {
        let mut writer = self.client.writer(&self.shuffle, map, 0, WriterOptions::default())?;
        for (partition, record) in records(map, bytes) {
            writer.write(partition, &record).await?;
        }
        Ok(writer)
    }

    async fn write(&self, map: u32, bytes: usize) -> Result<()> {
        let commit = self.fill(map, bytes).await?.commit().await?;
        self.tracker.replace(&commit.location, b"")
    }

    fn reader(&self, maps: Range<u32>, partitions: Range<u32>) -> Reader {
        self.client.reader(&[self.tracker.plan(0, maps, partitions).unwrap()]).unwrap()
    }

    async fn read(&self, maps: Range<u32>) -> Result<Contents> {
        drain(self.reader(maps, 0..PARTITIONS)).await
    }

    /// Checks that these maps read back as they were written, with this many bytes each.
    async fn assert_intact(&self, maps: Range<u32>, bytes: usize) {
        let read = self.read(maps.clone()).await.unwrap();
        assert!(read == expected(maps, bytes), "the records differ");
    }

    fn counter(&self, name: &str) -> u64 {
        self.client.counters()[name]
    }
}

fn changed(mut settings: Settings, changes: &[(&str, &str)]) -> Settings {
    settings.push(("compression".into(), "none".into()));
    settings.push((NO_LEASE.0.into(), NO_LEASE.1.into()));
    settings.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    settings.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
    settings
}

/// A root on the server of `scripts/with-minio`.
fn minio_settings() -> Settings {
    let variable = |name| {
        std::env::var(format!("DOVETAIL_TEST_S3_{name}")).expect("this test needs a MinIO server")
    };
    vec![
        ("root".into(), format!("s3://{}/root", variable("BUCKET"))),
        ("s3.endpoint".into(), variable("ENDPOINT")),
        ("s3.access-key".into(), variable("ACCESS_KEY")),
        ("s3.secret-key".into(), variable("SECRET_KEY")),
    ]
}

fn folder_settings(root: &Path) -> Settings {
    vec![("root".into(), root.to_str().unwrap().into())]
}

/// About 64 records, cut from a random pattern whose length is prime, so that no two match.
fn records(map: u32, bytes: usize) -> Contents {
    let mut random = fastrand::Rng::with_seed(map.into());
    let pattern: Vec<u8> = (0..bytes.min(4099)).map(|_| random.u8(..)).collect();
    let all = pattern.repeat(bytes.div_ceil(4099));
    let records = all[..bytes].chunks((bytes / 64).max(100)).map(<[u8]>::to_vec);
    (0..PARTITIONS).cycle().zip(records).collect()
}

fn expected(maps: Range<u32>, bytes: usize) -> Contents {
    let mut contents: Contents = maps.flat_map(|map| records(map, bytes)).collect();
    contents.sort();
    contents
}

async fn drain(mut reader: Reader) -> Result<Contents> {
    let mut contents = Vec::new();
    while let Some(records) = reader.next().await? {
        contents.extend(records.iter().map(|record| (records.partition(), record.to_vec())));
    }
    contents.sort();
    Ok(contents)
}

/// Checks the kind of a failure, and that its message has each of the phrases.
#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected {kind:?}, but the call succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
    error
}

/// Files and empty folders below a folder, relative to it. A folder's name ends in a slash.
fn leaves(root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in root.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            let mut inner = leaves(&entry.path());
            inner.resize(inner.len().max(1), String::new());
            found.extend(inner.iter().map(|leaf| format!("{name}/{leaf}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}
