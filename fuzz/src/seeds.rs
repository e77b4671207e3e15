//! The inputs that fuzzing starts from: the golden files, taken apart, and some made here.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema};

use super::stored::children;
use dovetail::internals::arrow::{BatchEncoder, encode_schema};
use dovetail::internals::codec::Compression;
use dovetail::internals::format::block::{Block, Header};
use dovetail::internals::format::footer::Footer;
use dovetail::internals::format::location::Placement;
use dovetail::internals::format::section::{Cell, stored_bytes};
use dovetail::internals::format::trailer::Trailer;
use dovetail::internals::format::wire::{Input, Put};
use dovetail::internals::{InsideLocation, InsidePack, InsidePlan};
use dovetail::{Location, Pack, Plan};
use dovetail_testing::arrays;

/// Larger inputs only slow the fuzzer down.
const MAX_SEED_BYTES: usize = 8 << 10;
const CHECKSUM_BYTES: usize = 4;

/// Each input with the name of its target.
pub type Seeds = Vec<(&'static str, Vec<u8>)>;

pub fn all() -> Seeds {
    let mut seeds = Seeds::new();
    add_golden(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden"), &mut seeds);
    add_arrow(&mut seeds);
    seeds.extend(crate::settings::seeds().into_iter().map(|seed| ("settings", seed)));
    seeds.retain(|(_, seed)| seed.len() <= MAX_SEED_BYTES);
    seeds
}

fn unsealed(bytes: &[u8]) -> Vec<u8> {
    bytes[..bytes.len() - CHECKSUM_BYTES].to_vec()
}

fn add_golden(path: &Path, seeds: &mut Seeds) {
    if path.ends_with("traces") {
        return seeds.extend(super::traces::seeds(path).into_iter().map(|seed| ("trace", seed)));
    }
    if path.is_dir() {
        return children(path).iter().for_each(|child| add_golden(child, seeds));
    }
    let bytes = std::fs::read(path).unwrap();
    match bytes.first_chunk().unwrap() {
        b"DVSH" => seeds.push(("descriptor", unsealed(&bytes))),
        b"DVSN" => seeds.push(("snapshot", unsealed(&bytes))),
        b"DVPL" => add_plan(&Plan::from_bytes(&bytes).unwrap(), seeds),
        b"DVLO" => add_location(&Location::from_bytes(&bytes).unwrap(), seeds),
        b"DVPK" => seeds.push(("pack", unsealed(&bytes))),
        // A lease has no part of its own to fuzz.
        b"DVLS" => {}
        _ if Trailer::OF_PACK.tail_bytes(&bytes).is_ok() => add_pack(&bytes, seeds),
        _ => add_object(bytes, seeds),
    }
}

fn add_plan(plan: &Plan, seeds: &mut Seeds) {
    seeds.push(("plan", unsealed(&plan.to_bytes())));
    if plan.parts().0.iter().all(|part| part.object.encryption.is_none()) {
        seeds.push(("reader", unsealed(&plan.to_bytes())));
    }
}

fn add_location(location: &Location, seeds: &mut Seeds) {
    seeds.push(("location", unsealed(&location.to_bytes())));
    if let Placement { index: Some(index), blocks: None, .. } = location.placement() {
        let bare = Location::new(Placement { index: None, ..location.placement().clone() });
        seeds.push(("location", [&unsealed(&bare.to_bytes()), &index[..]].concat()));
    }
}

fn add_pack(bytes: &[u8], seeds: &mut Seeds) {
    let description = Trailer::OF_PACK.envelope(bytes).unwrap();
    seeds.push(("pack", unsealed(description)));
    for section in Pack::from_bytes(description).unwrap().sections() {
        let bytes = &bytes[section.offset as usize..section.end() as usize];
        let end = |cell: &Cell| Some(cell.blocks_at? + stored_bytes(&cell.extents) as usize);
        let first_cells = section.open(bytes).unwrap().iter().take(3).filter_map(end).max();
        seeds.push(("section", bytes[..first_cells.unwrap_or(bytes.len())].to_vec()));
    }
}

fn add_object(mut bytes: Vec<u8>, seeds: &mut Seeds) {
    let object_length = bytes.len() as u64;
    let footer = Footer::from_tail(&bytes, object_length).unwrap();
    seeds.push(("footer", unsealed(Trailer::OF_OBJECT.envelope(&bytes).unwrap())));

    let index = bytes[footer.index.offset as usize..][..footer.index.bytes()].to_vec();
    let pages = footer.index.pages.iter();
    seeds.extend(pages.map(|page| ("index", footer.index.slice(&index, page).to_vec())));
    add_blocks(&mut bytes[..footer.index.offset as usize], seeds);

    for index in [None, Some(index.into())] {
        let location = Location::new(Placement {
            footer: footer.clone(),
            root: 0,
            object_length,
            index,
            blocks: None,
        });
        add_location(&location, seeds);
        let parts = vec![location.select(&(0..2)).unwrap()];
        add_plan(&Plan::new(&location.id().shuffle, parts, Vec::new()), seeds);
    }
}

fn add_blocks(mut bytes: &mut [u8], seeds: &mut Seeds) {
    while !bytes.is_empty() {
        let block = Block::open(bytes).unwrap();
        let (header, length) = (block.header, block.len());
        let mut start = Vec::new();
        Header { body_bytes: 0, ..header }.write(&mut start);
        start.pop();
        if !header.encrypted {
            seeds.push(("block", [&start, &block.body[..]].concat()));
            if header.encoding == 1 {
                seeds.push(("block", [start, with_stored_sections(block.body)].concat()));
            }
        }
        bytes = &mut bytes[length..];
    }
}

/// The same body of planes with LZ4 undone, so that a small mutation makes a small change.
fn with_stored_sections(body: &[u8]) -> Vec<u8> {
    let (mut input, mut out) = (Input(body), Vec::new());
    while !input.is_empty() {
        let header: usize = input.varint().unwrap();
        let (length, method) = (header >> 2, header & 3);
        let section = match method {
            0 => input.take(length).unwrap().to_vec(),
            1 => {
                let [low, middle, high] = input.array().unwrap();
                let stored = input.take(u32::from_le_bytes([low, middle, high, 0]) as usize);
                lz4_flex::block::decompress(stored.unwrap(), length).unwrap()
            }
            _ => return body.to_vec(),
        };
        out.count(length << 2);
        out.extend(section);
    }
    out
}

/// Each type as IPC and as columns. Rows that repeat bring out the columns' other forms.
fn add_arrow(seeds: &mut Seeds) {
    let mut random = fastrand::Rng::with_seed(1);
    for data_type in arrays::flat_types().into_iter().chain(arrays::nested_types(&DataType::Utf8)) {
        let field = Field::new("x", data_type, true);
        let few = arrays::random_array(&mut random, &field, 5);
        let picks = UInt32Array::from_iter_values((0..200).map(|row| row / 9 % 5));
        let many = arrow_select::take::take(&few, &picks, None).unwrap();
        let schema = Arc::new(Schema::new(vec![field]));
        let [few, many] =
            [few, many].map(|it| RecordBatch::try_new(schema.clone(), vec![it]).unwrap());

        let mut stream = StreamWriter::try_new(Vec::new(), &schema).unwrap();
        stream.write(&few).unwrap();
        seeds.push(("arrow", stream.get_ref().clone()));
        for (batch, compression) in [(&few, Compression::None), (&many, Compression::Lz4)] {
            let mut encoder = BatchEncoder::new(compression);
            encoder.encode_batch(batch).unwrap();
            seeds.push(("columns", [&encode_schema(&schema).unwrap(), encoder.record()].concat()));
        }
    }
}
