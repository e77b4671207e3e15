//! Grouping rows by partition in the writer's arena.

use std::hint::black_box;
use std::rc::Rc;

use dovetail::Batch;
use dovetail::internals::writer::arena::{Arena, Grouped};

use crate::Case;
use crate::rows::Rows;
use dovetail::internals::codec::{Compression, Encoder};
use dovetail::internals::memory::Memory;

pub(crate) fn cases(rows: Rows) -> Vec<Case> {
    let (group, rows) = (format!("arena-{}", rows.name), Rc::new(rows));
    let mut cases = vec![Case::memcpy(&group, &rows.data)];
    for partitions in [200, 2_000] {
        for (step, encode) in [("group", false), ("group-and-encode", true)] {
            let run = grouping(rows.clone(), partitions, encode);
            cases.push(Case::new(&group, &format!("{step}-{partitions}"), rows.data.len(), run));
        }
    }
    cases
}

/// Grouping moves only short rows, so most cache misses come when the groups are encoded.
fn grouping(rows: Rc<Rows>, partitions: u32, encode: bool) -> impl FnMut() {
    let mut random = fastrand::Rng::with_seed(1);
    let targets: Vec<u32> = rows.lengths.iter().map(|_| random.u32(..partitions)).collect();
    let capacity = 4 * rows.data.len();
    let account = Memory::new(2 * capacity, 0).account();
    let mut arena = Arena::new(&account, partitions as usize).expect("it is empty");
    arena.resize(&account, capacity).expect("there is memory");
    let mut encoder = Encoder::new(Compression::Lz4, rows.fixed_width);
    move || {
        let mut batch = Batch::new(&rows.data, &rows.lengths, &targets).expect("it is a batch");
        arena.take(&mut batch);
        assert!(batch.is_empty());
        let groups = black_box(arena.group());
        if encode {
            let (all, mut start, mut bytes) = (arena.grouped(), 0, 0);
            for end in groups.iter().map(|group| group.end as usize) {
                bytes +=
                    encode_blocks(&mut encoder, Grouped { spans: &all.spans[start..end], ..all });
                start = end;
            }
            assert_eq!(bytes, rows.data.len());
        }
        arena.clear();
    }
}

/// Returns the bytes of the records.
fn encode_blocks(encoder: &mut Encoder, group: Grouped) -> usize {
    let bytes: usize = group.spans.iter().map(|span| span.len as usize).sum();
    let blocks = (bytes / encoder.block_target()).max(1);
    for block in group.spans.chunks(group.spans.len().div_ceil(blocks)) {
        black_box(match group.record_length {
            Some(length) => encoder.encode_even(group.data, block, length),
            None => encoder.encode(group.data, block),
        });
    }
    bytes
}
