//! The structures that are parsed with no store at hand.

use std::ops::Range;

use super::sealed;
use dovetail::internals::format::footer::Footer;
use dovetail::internals::format::index::{self, Directory};
use dovetail::internals::format::trailer::Trailer;
use dovetail::internals::format::wire::Input;
use dovetail::internals::{InsideLocation, InsidePlan, InsideShuffle};
use dovetail::{Location, Plan, Shuffle};

/// The magic number and version that begin an envelope.
const ENVELOPE_START: usize = 5;

pub(super) const RANGES: [Range<u32>; 4] = [0..u32::MAX, 0..1, 1..200, 150..151];

/// A shuffle descriptor.
pub fn descriptor(input: &[u8]) -> bool {
    let Ok(shuffle) = Shuffle::from_bytes(&sealed(input)) else { return false };
    assert_eq!(Shuffle::from_bytes(&shuffle.to_bytes()).unwrap(), shuffle);
    for prefix in shuffle.key().key_prefixes(shuffle.maps()) {
        check_stays_in_root(&prefix, 3);
    }
    true
}

pub(super) fn check_stays_in_root(key: &str, segments: usize) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    assert_eq!(key.split('/').count(), segments, "{key}");
    assert!(key.split('/').all(|name| !name.is_empty() && name.bytes().all(is_plain)), "{key}");
}

/// One page of an index.
pub fn index(input: &[u8]) -> bool {
    let Ok(extents) = index::all_extents(input) else { return false };
    let (directory, bytes) = Directory::build(&extents, 1 << 40);
    directory.verify(&bytes).unwrap();
    for range in &RANGES {
        let mut direct = Vec::new();
        index::read_extents(input, range, &mut direct).unwrap();
        assert!(direct.iter().eq(extents.iter().filter(|one| range.contains(&one.partition))));
        assert_eq!(direct, directory.extents(&bytes, range).unwrap());
    }
    true
}

/// A footer, with no trailer.
pub fn footer(input: &[u8]) -> bool {
    _ = Footer::from_tail(input, input.len() as u64);
    let tail = Trailer::OF_OBJECT.behind(sealed(input));
    // The footer fixes the length of its object.
    let claimed = Footer::read(&mut Input(input.get(ENVELOPE_START..).unwrap_or_default()));
    let start = claimed.map_or(0, |footer| footer.index.end());
    let Ok(footer) = Footer::from_tail(&tail, start + tail.len() as u64) else { return false };
    assert!(Footer::from_tail(&tail, start + tail.len() as u64 + 1).is_err());
    check_stays_in_root(&footer.object.id.key(), 4);
    let tail = footer.to_tail();
    assert_eq!(Footer::from_tail(&tail, start + tail.len() as u64), Ok(footer));
    true
}

/// A location. Bytes that follow it become the index that it carries.
pub fn location(input: &[u8]) -> bool {
    let mut rest = Input(input.get(ENVELOPE_START..).unwrap_or_default());
    let bytes = match Location::read(&mut rest) {
        Ok(location) if !rest.is_empty() => carrying(&location, rest.0).to_bytes(),
        _ => sealed(input),
    };
    let Ok(location) = Location::from_bytes(&bytes) else { return false };
    assert_eq!(Location::from_bytes(&location.to_bytes()).unwrap(), location);
    check_stays_in_root(&location.id().key(), 4);
    for part in RANGES.iter().filter_map(|range| location.select(range).ok()) {
        check_plan(&Plan::new(&location.id().shuffle, vec![part], Vec::new()));
    }
    true
}

fn carrying(location: &Location, index: &[u8]) -> Location {
    let mut placement = location.placement().clone();
    let mut rest = index;
    for page in &mut placement.footer.index.pages {
        page.checksum = rest.split_off(..page.length as usize).map_or(0, crc32c::crc32c);
    }
    if placement.footer.object.is_signed() && placement.footer.index.bytes() <= index.len() {
        placement.footer.index.add_digests(index);
    }
    placement.index = Some(index[..index.len() - rest.len()].into());
    Location::new(placement)
}

/// A plan.
pub fn plan(input: &[u8]) -> bool {
    Plan::from_bytes(&sealed(input)).inspect(check_plan).is_ok()
}

pub(super) fn check_plan(plan: &Plan) {
    assert_eq!(Plan::from_bytes(&plan.to_bytes()).unwrap(), *plan);
    let maps: Vec<_> = plan.attempts().iter().map(|attempt| attempt.map).collect();
    let rest = plan.without(&maps);
    assert_eq!((rest.attempts(), rest.stored_bytes()), (Vec::new(), Some(0)));
    for part in plan.parts().0.iter().take(2) {
        check_stays_in_root(&part.object.id.key(), 4);
    }
}
