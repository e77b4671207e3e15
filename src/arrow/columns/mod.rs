//! Rows of any Arrow type in a plain form that is quick to add to, to pick from and to encode.
//!
//! Offsets, views and bitmaps all become the same few kinds of buffer here, and nothing that a
//! null hides in a string or a list is kept.

mod decode;
mod encode;
mod import;
mod parts;
mod take;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef};

pub use decode::BatchDecoder;
pub use encode::BatchEncoder;
pub(super) use import::Room;
pub(super) use take::Picks;

use crate::codec::buffer::Buffer;

/// The first byte of a record of columns. That of an IPC message is 255.
pub(super) const MARK: u8 = 1;

/// How a type is held and stored.
enum Shape<'a> {
    Nulls,
    Flags,
    Fixed(usize),
    Strings,
    Lists(&'a FieldRef),
    /// Children that have this many rows for each of their parent's.
    Fields(usize, &'a [FieldRef]),
    /// Dictionaries, unions and runs, whose rows refer to other arrays.
    Indirect,
}

impl<'a> Shape<'a> {
    fn of(data_type: &'a DataType) -> Self {
        use DataType::*;
        match data_type {
            Boolean => Self::Flags,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Self::Strings,
            FixedSizeBinary(width) => Self::Fixed(width.unsigned_abs() as usize),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
                Self::Lists(item)
            }
            FixedSizeList(item, size) => {
                Self::Fields(size.unsigned_abs() as usize, std::slice::from_ref(item))
            }
            Struct(fields) => Self::Fields(1, fields),
            Dictionary(..) | Union(..) | RunEndEncoded(..) => Self::Indirect,
            _ => data_type.primitive_width().map_or(Self::Nulls, Self::Fixed),
        }
    }

    /// What a row counts toward sizes and limits, apart from its text and its children.
    fn row_bytes(&self) -> usize {
        match self {
            Self::Fixed(width) => (*width).max(1),
            Self::Strings | Self::Lists(_) => size_of::<u32>(),
            _ => 1,
        }
    }
}

pub(super) struct Column {
    rows: usize,
    row_bytes: usize,
    /// A byte of 0 or 1 for each row, or empty while no row is null.
    valid: Buffer,
    values: Values,
}

enum Values {
    Nulls,
    /// A byte for each row.
    Flags(Buffer),
    Fixed(usize, Buffer),
    /// Where each starts, and then where the last ends.
    Strings(Vec<u32>, Buffer),
    Lists(Vec<u32>, Box<Column>),
    Fields(usize, Vec<Column>),
    Indirect(Indirect),
}

/// Rows that stay in Arrow's form, and are gathered when they are encoded.
struct Indirect {
    field: Field,
    sources: Vec<ArrayRef>,
    /// For each row, which source, and which of its rows.
    picks: Vec<(u32, u32)>,
}

impl Column {
    /// Holds whole rows of a schema.
    pub(super) fn of_rows(fields: &[FieldRef]) -> Self {
        Self::new(&Field::new_struct("", fields.to_vec(), false))
    }

    fn new(field: &Field) -> Self {
        let shape = Shape::of(field.data_type());
        let values = match shape {
            Shape::Nulls => Values::Nulls,
            Shape::Flags => Values::Flags(Buffer::default()),
            Shape::Fixed(width) => Values::Fixed(width, Buffer::default()),
            Shape::Strings => Values::Strings(vec![0], Buffer::default()),
            Shape::Lists(item) => Values::Lists(vec![0], Self::new(item).into()),
            Shape::Fields(each, fields) => {
                Values::Fields(each, fields.iter().map(|field| Self::new(field)).collect())
            }
            Shape::Indirect => {
                let (sources, picks) = Default::default();
                Values::Indirect(Indirect { field: field.clone(), sources, picks })
            }
        };
        Self { rows: 0, row_bytes: shape.row_bytes(), valid: Buffer::default(), values }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    fn children(&self) -> &[Self] {
        match &self.values {
            Values::Lists(_, items) => std::slice::from_ref(items),
            Values::Fields(_, children) => children,
            _ => &[],
        }
    }

    /// Keeps its memory for the next rows, unless that is over `most` bytes.
    pub(super) fn clear(&mut self, most: usize) {
        self.reset(self.held() > most);
    }

    fn reset(&mut self, frees: bool) {
        let clear =
            |bytes: &mut Buffer| if frees { *bytes = Buffer::default() } else { bytes.clear() };
        let restart =
            |bounds: &mut Vec<u32>| if frees { *bounds = vec![0] } else { bounds.truncate(1) };
        self.rows = 0;
        clear(&mut self.valid);
        match &mut self.values {
            Values::Nulls => {}
            Values::Flags(bytes) | Values::Fixed(_, bytes) => clear(bytes),
            Values::Strings(bounds, text) => {
                restart(bounds);
                clear(text);
            }
            Values::Lists(bounds, items) => {
                restart(bounds);
                items.reset(frees);
            }
            Values::Fields(_, children) => children.iter_mut().for_each(|it| it.reset(frees)),
            Values::Indirect(rows) => (rows.sources, rows.picks) = Default::default(),
        }
    }

    /// Sets aside room to grow so many times as large. That takes no memory until it is used.
    pub(super) fn reserve(&mut self, times: usize) {
        let bytes = |bytes: &mut Buffer| bytes.reserve(bytes.len() * times);
        bytes(&mut self.valid);
        match &mut self.values {
            Values::Flags(values) | Values::Fixed(_, values) | Values::Strings(_, values) => {
                bytes(values)
            }
            Values::Lists(_, items) => items.reserve(times),
            Values::Fields(_, children) => children.iter_mut().for_each(|it| it.reserve(times)),
            Values::Nulls | Values::Indirect(_) => {}
        }
    }

    /// About the memory that `clear` would keep. A list has touched at least half of its room.
    fn held(&self) -> usize {
        let of_bounds =
            |bounds: &Vec<u32>| size_of::<u32>() * bounds.len().max(bounds.capacity() / 2);
        let own = match &self.values {
            Values::Flags(bytes) | Values::Fixed(_, bytes) => bytes.held(),
            Values::Strings(bounds, text) => of_bounds(bounds) + text.held(),
            Values::Lists(bounds, _) => of_bounds(bounds),
            _ => 0,
        };
        own + self.valid.held() + self.children().iter().map(Self::held).sum::<usize>()
    }

    /// The memory that a copy of all its rows would take.
    pub(super) fn bytes(&self) -> usize {
        let own = match &self.values {
            Values::Strings(_, text) => text.len(),
            Values::Indirect(Indirect { sources, picks, .. }) => {
                let arrays = sources.iter().map(|source| source.get_array_memory_size());
                size_of_val(&picks[..]) + arrays.sum::<usize>()
            }
            _ => 0,
        };
        let children = self.children().iter().map(Self::bytes).sum::<usize>();
        own + self.rows * (self.row_bytes + 1) + children
    }

    /// Makes `valid` cover the rows so far, and gives it.
    fn spelt_out_validity(&mut self) -> &mut Buffer {
        let missing = self.rows - self.valid.len();
        self.valid.extend(missing)[..missing].fill(1);
        &mut self.valid
    }

    /// Counts rows that were added to the values, and are valid unless `valid` has them already.
    fn count_rows(&mut self, added: usize) {
        self.rows += added;
        if self.valid.len() > 0 {
            self.spelt_out_validity();
        }
    }
}
