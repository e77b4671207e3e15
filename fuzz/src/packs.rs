//! Packs, and their sections.

use super::messages::{RANGES, check_plan, check_stays_in_root};
use super::sealed;
use dovetail::internals::format::section::{self, Cell, Position, Section};
use dovetail::internals::{InsidePack, InsidePlan};
use dovetail::{Pack, Plan};

/// What describes a pack, both in messages and at the end of its object.
pub fn pack(input: &[u8]) -> bool {
    let Ok(pack) = Pack::from_bytes(&sealed(input)) else { return false };
    assert_eq!(Pack::from_bytes(&pack.to_bytes()).unwrap(), pack);
    check_stays_in_root(&pack.id().key(), 4);
    let parts = RANGES.iter().map(|range| pack.select(range));
    for part in parts.filter(|part| !part.partitions.is_empty()) {
        check_plan(&Plan::new(&pack.id().shuffle, Vec::new(), vec![part]));
    }
    true
}

/// A section's bytes.
pub fn section(input: &[u8]) -> bool {
    let Some(cells) = open(input) else { return false };
    let mut again = Vec::new();
    for Cell { member, extents, blocks_at } in &cells {
        section::write_cell_head(*member, extents, blocks_at.is_some(), &mut again);
        if let Some(start) = *blocks_at {
            again.extend_from_slice(&input[start..][..section::stored_bytes(extents) as usize]);
        }
    }
    let places = cells.iter().map(|cell| (cell.extents[0].partition, cell.member));
    assert!(places.is_sorted_by(|a, b| a < b), "a cell could be read twice");
    let contents = |cell: Cell| (cell.member, cell.extents, cell.blocks_at.is_some());
    assert!(open(&again).unwrap().into_iter().map(contents).eq(cells.into_iter().map(contents)));
    true
}

fn open(bytes: &[u8]) -> Option<Vec<Cell>> {
    let (start, checksum) = (Position { partition: 0, member: 0 }, crc32c::crc32c(bytes));
    Section { start, offset: 0, length: bytes.len() as u32, checksum }.open(bytes).ok()
}
