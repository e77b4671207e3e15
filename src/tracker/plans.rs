//! Read plans and partition sizes.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::{Tracker, cost};
use crate::base::error::{Error, Result};
use crate::format::index::PartitionSize;
use crate::format::location::Location;
use crate::format::plan::Plan;
use crate::reader::{Found, Lookup, Wanted};

/// `sizes` expands this many indexes at a time.
const SIZED_TOGETHER: usize = 64;

impl Tracker {
    /// Plans the reading of `partitions` from the registered attempts of `maps`, with no I/O.
    /// The plan uses registered packs where they save requests.
    ///
    /// A map with no registered output is [`OutputLost`](crate::ErrorKind::OutputLost).
    pub fn plan(
        &self,
        shuffle: u32,
        maps: impl IntoIterator<Item = u32>,
        partitions: Range<u32>,
    ) -> Result<Plan> {
        self.resources().check_process()?;
        // The iterator is the caller's code, so it runs outside the lock.
        let most = self.shuffle(shuffle)?.maps() as usize + 1;
        let mut maps: Vec<u32> = maps.into_iter().take(most).collect();
        let table = self.0.table.read();
        let entry = table.get(shuffle)?;
        if maps.len() == most {
            return Err(Error::invalid(format!(
                "a plan names more than the {} maps of shuffle {shuffle}",
                most - 1
            )));
        }
        let count = entry.shuffle.partitions();
        if partitions.start > partitions.end || partitions.end > count {
            let message = format!("no partitions {partitions:?}: shuffle {shuffle} has {count}");
            return Err(Error::invalid(message));
        }
        let (mut parts, mut spare) = (Vec::new(), None);
        for &map in &maps {
            let part = entry.location(map)?.select(&partitions)?;
            if !part.selection.is_empty() {
                parts.push(part);
            } else if part.object.attachment.is_some() {
                spare.get_or_insert(part);
            }
        }
        maps.sort_unstable();
        if let Some(pair) = maps.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::invalid(format!("map {} is named twice", pair[0])));
        }
        let packs = entry.packs.serving(
            &parts,
            &partitions,
            cost::request_bytes(&self.resources().settings.merge),
        );
        // Even a plan with no records must lead to the schema.
        if parts.is_empty() {
            parts.extend(spare);
        }
        Ok(Plan { shuffle: entry.shuffle.key.clone(), parts, packs })
    }

    /// The exact size of each partition that has records, in order, over the outputs registered so
    /// far. It reads the indexes that locations do not carry.
    pub async fn sizes(&self, shuffle: u32) -> Result<Vec<PartitionSize>> {
        self.resources().check_process()?;
        let locations: Vec<Location> =
            self.0.table.read().get(shuffle)?.locations().cloned().collect();
        let context = &self.0.client.reading;
        let mut sizes: HashMap<u32, PartitionSize> = HashMap::new();
        for locations in locations.chunks(SIZED_TOGETHER) {
            let mut wanted = VecDeque::new();
            for location in locations {
                let everything = location.select(&(0..location.0.footer.partitions))?;
                wanted.push_back(Wanted::new(self.resources(), everything)?);
            }
            while !wanted.is_empty() {
                let found = Lookup::start(context, &mut wanted)?.finish(context).await?;
                for Found { source, extents } in &found {
                    for extent in extents {
                        sizes.entry(extent.partition).or_default().add(&source.object, extent);
                    }
                }
            }
        }
        let mut sizes: Vec<_> = sizes.into_values().collect();
        sizes.sort_unstable_by_key(|size| size.partition);
        Ok(sizes)
    }
}
