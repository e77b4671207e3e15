//! Finds out quickly whether a column has few distinct values, and numbers them if so.

use super::Decoded;
use super::bits::{bits_for, pack, unpack};
use super::buffer::Buffer;
use super::input::Input;

const MAX_ENTRIES: usize = 255;
const SLOT_BITS: u32 = 11;

/// Tells most values apart without a look at their bytes.
pub(super) type Key = [u64; 4];

pub(super) struct Dictionary {
    /// An entry's number plus one, or zero.
    slots: Box<[u8; 1 << SLOT_BITS]>,
    keys: Box<[Key; MAX_ENTRIES + 1]>,
    first_rows: Vec<u32>,
    indexes: Buffer,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            slots: Box::new([0; _]),
            keys: Box::new([Key::default(); _]),
            first_rows: Vec::new(),
            indexes: Buffer::default(),
        }
    }

    /// Numbers the rows, or gives up and returns false as soon as repeats look rare. `confirm`
    /// says whether two rows with equal keys have equal values.
    #[inline(always)]
    pub(super) fn build(
        &mut self,
        keys: impl ExactSizeIterator<Item = Key>,
        confirm: impl Fn(usize, usize) -> bool,
    ) -> bool {
        let most = MAX_ENTRIES.min(keys.len() / 2);
        self.slots.fill(0);
        self.first_rows.clear();
        let indexes = self.indexes.reset(keys.len());
        for ((row, key), index) in keys.enumerate().zip(indexes) {
            let mut slot = hash(key);
            *index = loop {
                let entry = self.slots[slot];
                if entry == 0 {
                    let entries = self.first_rows.len();
                    if entries >= most.min(12 + row / 2) {
                        return false;
                    }
                    self.slots[slot] = entries as u8 + 1;
                    self.keys[entries + 1] = key;
                    self.first_rows.push(row as u32);
                    break entries as u8;
                }
                let known = &self.keys[usize::from(entry)];
                if (0..key.len()).fold(0, |differ, i| differ | (known[i] ^ key[i])) == 0
                    && confirm(self.first_rows[usize::from(entry - 1)] as usize, row)
                {
                    break entry - 1;
                }
                slot = (slot + 1) % self.slots.len();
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
fn hash([a, b, c, d]: Key) -> usize {
    let mixed = a.wrapping_add(b.rotate_left(21)).wrapping_add(c.rotate_left(42)).wrapping_add(d);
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
