//! Ranges of files, with a short memory of where their blocks are.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileReader;
use object_store::path::Path;
use object_store::{GetRange, GetResult, GetResultPayload};
use parking_lot::Mutex;

use super::cluster::Cluster;
use super::{absolute, metadata};
use crate::store::remote::failure::{Cause, Failure};

const REMEMBERED_FILES: usize = 4096;
/// A longer file has many blocks to remember, and long reads that dwarf the NameNode's part.
const LONGEST_REMEMBERED: usize = 1 << 30;
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

/// Every reduce task reads every file, which would otherwise cost the NameNode a call each time.
pub(super) struct Locations(Mutex<Known>);

struct Known {
    /// All are forgotten together. Evicting the oldest would never hit, as tasks read in a cycle.
    since: Instant,
    files: HashMap<String, Arc<FileReader>>,
}

impl Locations {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Known { since: Instant::now(), files: HashMap::new() }))
    }

    fn get(&self, name: &str) -> Option<Arc<FileReader>> {
        let mut known = self.0.lock();
        if known.since.elapsed() > REMEMBERED_FOR {
            *known = Known { since: Instant::now(), files: HashMap::new() };
        }
        known.files.get(name).cloned()
    }

    fn remember(&self, name: &str, file: &Arc<FileReader>) {
        let files = &mut self.0.lock().files;
        if files.len() < REMEMBERED_FILES && file.file_length() <= LONGEST_REMEMBERED {
            files.insert(name.to_owned(), file.clone());
        }
    }

    pub(super) fn forget(&self, name: &str) {
        self.0.lock().files.remove(name);
    }
}

pub(super) async fn get(
    cluster: &Arc<Cluster>,
    locations: &Arc<Locations>,
    path: &Path,
    range: Option<GetRange>,
) -> Result<GetResult, Failure> {
    let name = absolute(path);
    // Only outputs are read by bounded ranges, and they never change.
    let end = if let Some(GetRange::Bounded(range)) = &range { Some(range.end) } else { None };
    let known = end.and_then(|end| locations.get(&name).filter(|f| f.file_length() as u64 >= end));
    let file = match known {
        Some(file) => file,
        None => {
            locations.forget(&name);
            let name = name.as_str();
            let file =
                Arc::new(cluster.ask(|client| async move { client.read(name).await }).await?);
            if end.is_some() {
                locations.remember(name, &file);
            }
            file
        }
    };
    let length = file.file_length() as u64;
    let range = range.map_or(Ok(0..length), |range| range.as_range(length));
    let range = range.map_err(|error| Failure::new(Cause::NoRange, error.to_string()))?;
    let bytes = (range.end - range.start) as usize;
    let pieces = match bytes {
        0 => stream::empty().boxed(),
        _ => file.read_range_stream(range.start as usize, bytes).boxed(),
    };
    let (cluster, locations) = (cluster.clone(), locations.clone());
    let body = stream::try_unfold((cluster, pieces), |(cluster, mut pieces)| async move {
        let piece = cluster.transfer(pieces.try_next()).await?;
        Ok::<_, Failure>(piece.map(|piece| (piece, (cluster, pieces))))
    });
    let body = body.map_err(move |failure| {
        locations.forget(&name);
        object_store::Error::from(failure)
    });
    Ok(GetResult {
        payload: GetResultPayload::Stream(body.boxed()),
        meta: metadata(path.clone(), length),
        range,
        attributes: Default::default(),
        extensions: Default::default(),
    })
}
