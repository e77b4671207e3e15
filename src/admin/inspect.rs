//! Sizes, compression and skew, from the objects' indexes.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use super::denied::Denied;
use super::expected::Expected;
use super::filter::Filter;
use super::key::Kind;
use super::object::{NO_FOOTER, Object};
use super::progress::Progress;
use super::skew::Skew;
use super::survey::{Stored, Survey, Tally};
use crate::base::error::{ErrorKind, MapAttempt, Result};
use crate::client::Client;
use crate::format::index::PartitionSize;

const OBJECTS_SIDE_BY_SIDE: usize = 32;

/// The sums over one shuffle. Of a map's attempts, the one written last is counted.
#[derive(Default)]
pub struct Contents {
    pub application: String,
    pub shuffle: u32,
    pub is_encrypted: bool,
    pub maps: u64,
    pub other_attempts: u64,
    pub packs: Tally,
    /// The URL of each, and what is wrong with it.
    pub unreadable: Vec<(String, String)>,
    pub unfinished: u64,
    pub total: PartitionSize,
    pub skew: Skew,
    /// If they were asked for.
    pub objects: Option<Vec<Described>>,
}

pub struct Described {
    pub url: String,
    pub bytes: u64,
    pub holds: Holds,
}

pub enum Holds {
    Map(MapAttempt, PartitionSize),
    Pack { maps: u64, partitions: Range<u32> },
}

/// Roots that have been listed, and whose indexes are yet to be read.
pub struct Inspection {
    client: Client,
    filter: Filter,
    survey: Survey,
    expected: Expected,
}

impl Inspection {
    pub async fn look(client: &Client, filter: Filter, listed: &Progress) -> Result<Self> {
        let survey = Survey::take(client, &filter, listed).await?;
        survey.require_match(&filter)?;
        let expected = Expected::of(&survey, &filter).await?;
        Ok(Self { client: client.clone(), filter, survey, expected })
    }

    pub fn denied(&self) -> &Denied {
        &self.survey.denied
    }

    /// Gives `each` one shuffle at a time, so that only one is held in memory.
    pub async fn finish(
        self,
        with_objects: bool,
        read: &Progress,
        mut each: impl FnMut(Contents),
    ) -> Result<()> {
        read.expect(self.survey.shuffles().map(|(.., shuffle)| shuffle.all.objects).sum());
        for (name, id, listed) in self.survey.shuffles() {
            let mut contents = Contents {
                application: name.to_owned(),
                shuffle: id,
                packs: listed.packs,
                objects: with_objects.then(Vec::new),
                ..Contents::default()
            };
            let all: Vec<_> =
                self.survey.outputs(name, Some(id), &self.filter).try_collect().await?;
            self.add_maps(&all, read, &mut contents).await?;
            if with_objects {
                self.add_packs(&all, &mut contents).await?;
            }
            each(contents);
        }
        Ok(())
    }

    async fn add_maps(
        &self,
        all: &[Stored],
        read: &Progress,
        contents: &mut Contents,
    ) -> Result<()> {
        let map_of = |stored| match Stored::kind(stored) {
            Some(Kind::Map(output)) => Some((output, stored)),
            _ => None,
        };
        let mut maps: Vec<_> = all.iter().filter_map(map_of).collect();
        maps.sort_by_key(|(it, stored)| (it.map, Reverse((stored.entry.modified, *it))));
        read.add((all.len() - maps.len()) as u64, 0);
        let reads = maps.into_iter().map(|(output, stored)| async move {
            (output, stored, self.open(stored).index().await)
        });
        let mut reads = stream::iter(reads).buffered(OBJECTS_SIDE_BY_SIDE);
        let (mut last_map, mut partitions) = (None, 0);
        let mut by_partition = HashMap::<u32, PartitionSize>::new();
        while let Some((output, stored, outcome)) = reads.next().await {
            read.add(1, 0);
            let Some((footer, extents)) = self.sift(stored, outcome, contents)? else {
                continue;
            };
            if last_map.replace(output.map) == Some(output.map) {
                contents.other_attempts += 1;
            } else {
                contents.maps += 1;
                partitions = footer.partitions.max(partitions);
                contents.is_encrypted |= footer.object.encryption.is_some();
                for extent in &extents {
                    contents.total.add(&footer.object, extent);
                    by_partition.entry(extent.partition).or_default().add(&footer.object, extent);
                }
            }
            if let Some(objects) = &mut contents.objects {
                let mut size = PartitionSize::default();
                extents.iter().for_each(|extent| size.add(&footer.object, extent));
                objects.push(self.describe(stored, Holds::Map(output, size)));
            }
        }
        contents.skew = Skew::new(partitions, by_partition.into_values());
        Ok(())
    }

    async fn add_packs(&self, all: &[Stored], contents: &mut Contents) -> Result<()> {
        for stored in all.iter().filter(|stored| stored.kind() == Some(Kind::Pack)) {
            if let Some(pack) = self.sift(stored, self.open(stored).pack().await, contents)? {
                let holds =
                    Holds::Pack { maps: pack.members.len() as u64, partitions: pack.partitions };
                contents.objects.get_or_insert_default().push(self.describe(stored, holds));
            }
        }
        Ok(())
    }

    fn open(&self, stored: &Stored) -> Object {
        let root = self.survey.roots[stored.root].clone();
        Object { client: self.client.clone(), root, key: stored.entry.key.clone() }
    }

    /// What was read, if anything. Counts an object that is left out, unless it has gone.
    fn sift<T>(
        &self,
        stored: &Stored,
        read: Result<Option<T>>,
        contents: &mut Contents,
    ) -> Result<Option<T>> {
        let reason = match read {
            Ok(Some(found)) => return Ok(Some(found)),
            Ok(None) if self.expected.may_be_growing(&self.survey, stored) => {
                contents.unfinished += 1;
                return Ok(None);
            }
            Ok(None) => NO_FOOTER.to_owned(),
            Err(error) if error.kind() == ErrorKind::OutputLost => return Ok(None),
            Err(error) if error.kind() == ErrorKind::OutputCorrupt => error.to_string(),
            Err(error) => return Err(error),
        };
        contents.unreadable.push((self.survey.url(stored), reason));
        Ok(None)
    }

    fn describe(&self, stored: &Stored, holds: Holds) -> Described {
        Described { url: self.survey.url(stored), bytes: stored.entry.bytes, holds }
    }
}
