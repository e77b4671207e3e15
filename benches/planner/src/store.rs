//! Makes up what writers and merges would store, and counts the requests that they would send.

use std::collections::HashSet;

use dovetail::internals::base::limits::MIB;
use dovetail::internals::format::footer::Footer;
use dovetail::internals::format::index::{Directory, Extent};
use dovetail::internals::format::location::Placement;
use dovetail::internals::format::object::{Object, ObjectId};
use dovetail::internals::format::pack::{Member, PackId};
use dovetail::internals::format::plan::Part;
use dovetail::internals::format::section::{self, Position, Section};
use dovetail::internals::{InsideLocation, InsidePack, InsidePlan, InsideShuffle};
use dovetail::{Location, MapAttempt, Pack, Plan, Shuffle};

pub const ROOT: &str = "s3://bucket/shuffle";
/// The library's defaults.
const PART_BYTES: u64 = 8 * MIB as u64;
const WINDOW_BYTES: u64 = 16 * MIB as u64;
const PREFIXES: u64 = 16;
const KEYS_PER_REQUEST: u64 = 1000;

pub struct Store {
    shuffle: Shuffle,
    /// Every map's. None is small enough to travel in its location.
    index: Directory,
    block_bytes: u32,
    cell_bytes: u32,
    pub map_puts: u64,
    pub merge_gets: u64,
    pub merge_puts: u64,
    pub packs: u64,
    pub pack_bytes: u64,
}

impl Store {
    pub fn new(shuffle: &Shuffle, block_bytes: u32) -> Self {
        let shuffle = shuffle.clone();
        let extent = |partition| Extent {
            partition,
            offset: u64::from(partition) * u64::from(block_bytes),
            length: block_bytes,
            first_ordinal: 0,
            blocks: 1,
            records: u64::from(block_bytes / 50),
            record_bytes: u64::from(block_bytes * 4),
        };
        let extents: Vec<_> = (0..shuffle.partitions()).map(extent).collect();
        let (index, _) = Directory::build(&extents, extents[extents.len() - 1].end());
        let mut head = Vec::new();
        section::write_cell_head(100, &extents[extents.len() - 1..], true, &mut head);
        let cell_bytes = block_bytes + head.len() as u32;
        let (map_puts, merge_gets, merge_puts, packs, pack_bytes) = Default::default();
        Self {
            shuffle,
            index,
            block_bytes,
            cell_bytes,
            map_puts,
            merge_gets,
            merge_puts,
            packs,
            pack_bytes,
        }
    }

    pub fn commit(&mut self, map: u32) -> Location {
        let Member { output, nonce } = member(map);
        let id = ObjectId { shuffle: self.shuffle.key().clone(), output, nonce };
        let object = Object { id, encryption: None, attachment: None };
        let footer = Footer {
            object,
            partitions: self.shuffle.partitions(),
            index: self.index.clone(),
            signature: None,
        };
        let object_length = footer.index.end() + footer.to_tail().len() as u64;
        self.map_puts += puts(object_length, 2 * PART_BYTES);
        let location = Location::new(Placement {
            footer,
            root: root(),
            object_length,
            index: None,
            blocks: None,
        });
        Location::from_bytes(&location.to_bytes()).unwrap()
    }

    /// Each partition is large enough to begin a section.
    pub fn merge(&mut self, merge: &dovetail::Merge) -> Pack {
        let (maps, most_cells) = (merge.locations.len() as u32, MIB as u32 / self.cell_bytes);
        let mut sections: Vec<Section> = Vec::new();
        for partition in merge.partitions.clone() {
            for member in (0..maps).step_by(most_cells as usize) {
                sections.push(Section {
                    start: Position { partition, member },
                    offset: sections.last().map_or(0, Section::end),
                    length: most_cells.min(maps - member) * self.cell_bytes,
                    checksum: partition,
                });
            }
        }
        let bytes = sections[sections.len() - 1].end();
        let range_bytes = merge.partitions.len() as u64 * u64::from(self.block_bytes);
        // From each map: its index pages, and then its blocks.
        self.merge_gets += u64::from(maps) * (1 + range_bytes.div_ceil(WINDOW_BYTES));
        self.merge_puts += puts(bytes, PART_BYTES);
        self.pack_bytes += bytes;
        self.packs += 1;
        let shuffle = self.shuffle.key().clone();
        let id = PackId { shuffle, beside: 0, nonce: self.packs, root: root() };
        let members = merge.locations.iter().map(|location| member(location.map())).collect();
        let pack = Pack::new(id, merge.partitions.clone(), members, sections.into(), None);
        Pack::from_bytes(&pack.to_bytes()).unwrap()
    }

    /// Listing each prefix, and deleting what was found.
    pub fn clean_up(&self) -> u64 {
        let objects = u64::from(self.shuffle.maps()) + self.packs;
        PREFIXES * objects.div_ceil(PREFIXES * KEYS_PER_REQUEST)
            + objects.div_ceil(KEYS_PER_REQUEST)
    }
}

/// For a plan of one partition, with no index cached and no read shared.
pub fn requests_to_read(plan: &Plan) -> u64 {
    let (parts, packs) = plan.parts();
    let seats = packs.iter().flat_map(|pack| &pack.seats);
    let packed: HashSet<u32> = seats.map(|seat| seat.map).collect();
    let is_unpacked = |part: &&Part| !packed.contains(&part.object.id.output.map);
    let bytes =
        |sections: &[Section]| sections.iter().map(|one| u64::from(one.length)).sum::<u64>();
    let from_packs: u64 =
        packs.iter().map(|pack| bytes(&pack.sections).div_ceil(WINDOW_BYTES)).sum();
    from_packs + 2 * parts.iter().filter(is_unpacked).count() as u64
}

fn member(map: u32) -> Member {
    Member { output: MapAttempt { map, attempt: map.into() }, nonce: !u64::from(map) }
}

fn root() -> u32 {
    crc32c::crc32c(ROOT.as_bytes())
}

/// One request, or else the parts and two more.
fn puts(bytes: u64, most_at_once: u64) -> u64 {
    if bytes <= most_at_once { 1 } else { bytes.div_ceil(PART_BYTES) + 2 }
}
