//! The one shape in which results of varying size cross the boundary.

use crate::{
    Commit, Location, MapOutput, Merge, Pack, PartitionSize, Plan, ReaderStats, Result, Shuffle,
};

/// Which number stands where is part of both ABIs: only ever append.
#[derive(Default)]
pub(crate) struct Reply {
    pub items: Vec<Vec<u8>>,
    pub numbers: Vec<u64>,
    pub sizes: Vec<PartitionSize>,
}

impl Reply {
    pub(crate) fn item(bytes: impl Into<Vec<u8>>) -> Self {
        Self { items: vec![bytes.into()], ..Self::default() }
    }

    pub(crate) fn numbers(numbers: impl IntoIterator<Item = impl Into<u64>>) -> Self {
        Self { numbers: numbers.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub(crate) fn describe_shuffle(bytes: &[u8]) -> Result<Self> {
        let shuffle = Shuffle::from_bytes(bytes)?;
        Ok(Self::numbers([shuffle.id(), shuffle.maps(), shuffle.partitions()]))
    }

    pub(crate) fn describe_location(bytes: &[u8]) -> Result<Self> {
        let location = Location::from_bytes(bytes)?;
        let (shuffle, map) = (location.shuffle().into(), location.map().into());
        Ok(Self::numbers([shuffle, map, location.attempt(), location.is_inline().into()]))
    }

    pub(crate) fn describe_plan(bytes: &[u8]) -> Result<Self> {
        let plan = Plan::from_bytes(bytes)?;
        let attempts = plan.attempts().into_iter().flat_map(|one| [one.map.into(), one.attempt]);
        Ok(Self::numbers([plan.stored_bytes().unwrap_or(u64::MAX)].into_iter().chain(attempts)))
    }

    pub(crate) fn plan_without(bytes: &[u8], maps: &[u32]) -> Result<Self> {
        Ok(Self::item(Plan::from_bytes(bytes)?.without(maps).to_bytes()))
    }
}

impl From<()> for Reply {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Commit> for Reply {
    fn from(commit: Commit) -> Self {
        let hash = commit.content_hash;
        Self {
            items: vec![commit.location.to_bytes()],
            numbers: vec![
                hash.is_some().into(),
                hash.unwrap_or(0),
                commit.spilled_bytes,
                commit.peak_memory,
            ],
            sizes: commit.sizes,
        }
    }
}

impl From<Option<MapOutput>> for Reply {
    fn from(output: Option<MapOutput>) -> Self {
        let items = output.map(|output| vec![output.location.to_bytes(), output.metadata]);
        Self { items: items.unwrap_or_default(), ..Self::default() }
    }
}

impl From<Option<Merge>> for Reply {
    fn from(merge: Option<Merge>) -> Self {
        merge.map_or_else(Self::default, |Merge { locations, partitions }| Self {
            items: locations.iter().map(Location::to_bytes).collect(),
            ..Self::numbers([partitions.start, partitions.end])
        })
    }
}

impl From<Vec<Pack>> for Reply {
    fn from(packs: Vec<Pack>) -> Self {
        Self { items: packs.iter().map(Pack::to_bytes).collect(), ..Self::default() }
    }
}

impl From<ReaderStats> for Reply {
    fn from(stats: ReaderStats) -> Self {
        Self::numbers([stats.stored_bytes, stats.requests, stats.wait_nanos])
    }
}
