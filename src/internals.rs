//! What the project's fuzz targets and benchmarks need from inside. Any release may change it.
//!
//! Modules show their `pub` items. The types that users see keep their insides to the crate, and
//! show them only through the traits here.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::format::digest::Digest;
use crate::format::location::Placement;
use crate::format::object::ObjectId;
use crate::format::pack::{Member, PackId};
pub use crate::format::plan::{PackPart, Part};
use crate::format::section::Section;
use crate::format::shuffle::ShuffleKey;
use crate::format::wire::{Input, Parsed};
use crate::{Client, Location, Pack, Plan, Result, Shuffle};

#[cfg(feature = "arrow")]
pub mod arrow {
    pub use crate::arrow::columns::{BatchDecoder, BatchEncoder};
    pub use crate::arrow::ipc::{decode_schema, encode_schema};
}
pub mod base {
    pub use crate::base::*;
}
pub mod codec {
    pub use crate::codec::*;
}
pub mod format {
    pub use crate::format::*;
}
pub mod memory {
    pub use crate::memory::*;
}
pub mod settings {
    pub use crate::settings::*;
}
pub mod trace {
    pub use crate::trace::*;
}
pub mod writer {
    pub use crate::writer::*;
}

pub trait InsideClient {
    fn root_id(&self, place: usize) -> u32;
    fn attachment(&self, plan: &Plan) -> impl Future<Output = Result<Option<Bytes>>>;
}

impl InsideClient for Client {
    fn root_id(&self, place: usize) -> u32 {
        self.resources.stores.all()[place].id()
    }

    async fn attachment(&self, plan: &Plan) -> Result<Option<Bytes>> {
        Client::attachment(self, plan).await
    }
}

pub trait InsideShuffle {
    fn key(&self) -> &ShuffleKey;
}

impl InsideShuffle for Shuffle {
    fn key(&self) -> &ShuffleKey {
        &self.key
    }
}

pub trait InsideLocation {
    fn new(placement: Placement) -> Self;
    fn read(input: &mut Input<'_>) -> Parsed<Location>;
    fn placement(&self) -> &Placement;
    fn id(&self) -> &ObjectId;
    fn select(&self, partitions: &Range<u32>) -> Result<Part>;
}

impl InsideLocation for Location {
    fn new(placement: Placement) -> Self {
        Location::new(placement)
    }

    fn read(input: &mut Input<'_>) -> Parsed<Location> {
        Location::read(input)
    }

    fn placement(&self) -> &Placement {
        &self.0
    }

    fn id(&self) -> &ObjectId {
        Location::id(self)
    }

    fn select(&self, partitions: &Range<u32>) -> Result<Part> {
        Location::select(self, partitions)
    }
}

pub trait InsidePlan {
    fn new(shuffle: &ShuffleKey, parts: Vec<Part>, packs: Vec<PackPart>) -> Self;
    fn parts(&self) -> (&[Part], &[PackPart]);
    fn parts_mut(&mut self) -> (&mut [Part], &mut [PackPart]);
}

impl InsidePlan for Plan {
    fn new(shuffle: &ShuffleKey, parts: Vec<Part>, packs: Vec<PackPart>) -> Self {
        Self { packs, ..Plan::of(shuffle, parts) }
    }

    fn parts(&self) -> (&[Part], &[PackPart]) {
        (&self.parts, &self.packs)
    }

    fn parts_mut(&mut self) -> (&mut [Part], &mut [PackPart]) {
        (&mut self.parts, &mut self.packs)
    }
}

pub trait InsidePack {
    fn new(
        id: PackId,
        partitions: Range<u32>,
        members: Arc<[Member]>,
        sections: Arc<[Section]>,
        digests: Option<Arc<[Digest]>>,
    ) -> Self;
    fn id(&self) -> &PackId;
    fn id_mut(&mut self) -> &mut PackId;
    fn sections(&self) -> &[Section];
    fn select(&self, partitions: &Range<u32>) -> PackPart;
}

impl InsidePack for Pack {
    fn new(
        id: PackId,
        partitions: Range<u32>,
        members: Arc<[Member]>,
        sections: Arc<[Section]>,
        digests: Option<Arc<[Digest]>>,
    ) -> Self {
        Self { id, partitions, members, sections, digests }
    }

    fn id(&self) -> &PackId {
        &self.id
    }

    fn id_mut(&mut self) -> &mut PackId {
        &mut self.id
    }

    fn sections(&self) -> &[Section] {
        &self.sections
    }

    fn select(&self, partitions: &Range<u32>) -> PackPart {
        Pack::select(self, partitions)
    }
}
