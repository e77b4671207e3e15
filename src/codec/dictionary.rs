//! Finds out quickly whether a column has few distinct values, and numbers them if so.

use super::Decoded;
use super::bits::{bits_for, pack, unpack};
use super::buffer::Buffer;
use super::input::Input;

const MAX_ENTRIES: usize = 255;
const SLOT_BITS: u32 = 11;

const MAX_KEY_WORDS: usize = 4;

pub(super) struct Dictionary {
    /// An entry's number plus one, or zero.
    slots: Box<[u8; 1 << SLOT_BITS]>,
    keys: Box<[[u64; MAX_KEY_WORDS]; MAX_ENTRIES + 1]>,
    first_rows: Vec<u32>,
    indexes: Buffer,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            slots: Box::new([0; _]),
            keys: Box::new([[0; _]; _]),
            first_rows: Vec::new(),
            indexes: Buffer::default(),
        }
    }

    /// Numbers the rows, or gives up and returns false as soon as repeats look rare. `confirm`
    /// says whether two rows with equal keys have equal values.
    #[inline(never)]
    pub(super) fn build<const N: usize>(
        &mut self,
        keys: impl ExactSizeIterator<Item = [u64; N]>,
        confirm: impl Fn(usize, usize) -> bool,
    ) -> bool {
        let most = MAX_ENTRIES.min(keys.len() / 2);
        let (slots, known) = (&mut *self.slots, &mut *self.keys);
        slots.fill(0);
        self.first_rows.clear();
        let indexes = &mut self.indexes.reset(keys.len())[..keys.len()];
        for ((row, key), index) in keys.enumerate().zip(indexes) {
            let mut slot = hash(key);
            *index = loop {
                let entry = usize::from(slots[slot]);
                if entry == 0 {
                    let entries = self.first_rows.len();
                    if entries >= most.min(8 + row * 5 / 8) {
                        return false;
                    }
                    slots[slot] = entries as u8 + 1;
                    known[entries + 1][..N].copy_from_slice(&key);
                    self.first_rows.push(row as u32);
                    break entries as u8;
                }
                if (0..N).all(|i| known[entry][i] == key[i])
                    && confirm(
                        self.first_rows.get(entry - 1).map_or(0, |&first| first as usize),
                        row,
                    )
                {
                    break entry as u8 - 1;
                }
                slot = (slot + 1) % slots.len();
            };
        }
        true
    }

    /// For each entry, the first row that has it.
    pub(super) fn first_rows(&self) -> &[u32] {
        &self.first_rows
    }

    /// Writes the number of entries, and each row's entry.
    pub(super) fn write_indexes(&self, out: &mut Buffer) {
        let last = self.first_rows.len() as u8 - 1;
        out.put_byte(last);
        pack(self.indexes.with_slack(), self.indexes.len(), 0, bits_for(last.into()), out);
    }
}

#[inline(always)]
fn hash<const N: usize>(key: [u64; N]) -> usize {
    let mixed = key.iter().fold(0_u64, |mixed, word| mixed.rotate_left(21).wrapping_add(*word));
    (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

/// Undoes `write_indexes`, and returns the number of entries. Every index is below it.
pub(super) fn read_indexes(input: &mut Input, rows: usize, indexes: &mut Buffer) -> Decoded<usize> {
    let last = input.byte()?;
    unpack(input, rows, 0, bits_for(last.into()), indexes.reset(rows))?;
    if indexes.contents().iter().fold(0, |max, &index| index.max(max)) > last {
        return Err("an index is outside its dictionary");
    }
    Ok(usize::from(last) + 1)
}
