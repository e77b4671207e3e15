//! The cases that both the timed benchmark and the count of instructions run.
//!
//! Each case checks its result once, as it is set up.

mod blocks;
mod planes;
mod rows;
mod writer;

use std::hint::black_box;

use rows::Rows;

/// One kernel on one input.
pub struct Case {
    /// Cases of one group have the same input, and can be compared.
    pub group: String,
    pub name: String,
    /// The plain bytes that one run handles.
    pub bytes: usize,
    /// Whether it is a yardstick, and not Dovetail's code.
    pub is_peer: bool,
    pub run: Box<dyn FnMut()>,
}

impl Case {
    fn new(group: &str, name: &str, bytes: usize, run: impl FnMut() + 'static) -> Self {
        Self { group: group.into(), name: name.into(), bytes, is_peer: false, run: Box::new(run) }
    }

    fn peer(self) -> Self {
        Self { is_peer: true, ..self }
    }

    fn memcpy(group: &str, bytes: &[u8]) -> Self {
        let (from, mut to) = (bytes.to_vec(), bytes.to_vec());
        let copy = move || black_box(&mut to).copy_from_slice(black_box(&from));
        Self::new(group, "memcpy", bytes.len(), copy).peer()
    }
}

/// Every case, group by group. The inputs are the same on each run.
pub fn cases(arena_bytes: usize) -> Vec<Case> {
    const BLOCK_BYTES: usize = 64 << 10;

    let mut cases = planes::transposes();
    cases.extend(planes::bit_packing());
    cases.extend(planes::letters());
    for rows in [Rows::wide, Rows::narrow, Rows::random] {
        cases.extend(blocks::cases(&rows(BLOCK_BYTES)));
    }
    for rows in [Rows::wide, Rows::narrow] {
        cases.extend(writer::cases(rows(arena_bytes)));
    }
    cases
}
