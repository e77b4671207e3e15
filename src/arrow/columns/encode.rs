//! Writes rows as one record. `docs/codec.md` has the format.

use arrow_array::Array;

use super::{Column, Indirect, MARK, Room, Values, parts};
use crate::arrow::gather::{Gathered, Pick, gather};
use crate::base::limits::MAX_RECORD_BYTES;
use crate::codec::Compression;
use crate::codec::columns::StreamWriter;

/// Encodes the batches of one schema, and learns from each how to encode the next.
pub struct BatchEncoder {
    streams: StreamWriter,
    decoded_bytes: usize,
    /// The part of those in ordered dictionaries, which are stored whole however few the rows.
    ordered_bytes: usize,
}

impl BatchEncoder {
    pub fn new(compression: Compression) -> Self {
        Self { streams: StreamWriter::new(compression), decoded_bytes: 0, ordered_bytes: 0 }
    }

    /// The latest.
    pub fn record(&self) -> &[u8] {
        self.streams.record()
    }

    pub fn decoded_bytes(&self) -> usize {
        self.decoded_bytes
    }

    /// Whether fewer rows would make a record of at most `bytes`, when this one is larger.
    pub(in crate::arrow) fn rows_exceed(&self, bytes: usize) -> bool {
        self.decoded_bytes - self.ordered_bytes > bytes
    }

    /// For the fuzz target's seeds. A writer encodes from its pool.
    #[cfg(feature = "internals")]
    pub fn encode_batch(&mut self, batch: &arrow_array::RecordBatch) -> Gathered<()> {
        let mut rows = Column::of_rows(batch.schema_ref().fields());
        rows.import_rows(batch.columns(), 0..batch.num_rows(), &mut Room(MAX_RECORD_BYTES))?;
        self.encode(&rows)
    }

    /// Fails if the rows do not fit one array, as when they need more keys than their type has.
    pub(in crate::arrow) fn encode(&mut self, rows: &Column) -> Gathered<()> {
        self.streams.clear();
        (self.decoded_bytes, self.ordered_bytes) = (0, 0);
        self.streams.byte(MARK);
        self.streams.count(rows.rows as u32);
        rows.children().iter().try_for_each(|column| self.column(column))?;
        Room(MAX_RECORD_BYTES).spend(self.decoded_bytes.max(self.record().len()), 1)
    }

    fn column(&mut self, column: &Column) -> Gathered<()> {
        self.decoded_bytes += column.rows * column.row_bytes;
        let has_bitmap = !matches!(column.values, Values::Nulls | Values::Indirect(_));
        let has_nulls = has_bitmap && self.streams.validity(&column.valid);
        let valid = has_nulls.then(|| column.valid.contents());
        match &column.values {
            Values::Nulls | Values::Fixed(0, _) | Values::Fields(..) => {}
            Values::Flags(flags) => self.streams.flags(flags),
            Values::Fixed(width, values) => self.streams.values(values, *width, valid),
            Values::Strings(bounds, text) => {
                self.decoded_bytes += text.len();
                self.streams.strings(bounds, text, valid);
            }
            Values::Lists(bounds, _) => self.streams.lengths(bounds, valid),
            Values::Indirect(rows) => self.indirect(rows)?,
        }
        column.children().iter().try_for_each(|child| self.column(child))
    }

    fn indirect(&mut self, Indirect { field, sources, picks }: &Indirect) -> Gathered<()> {
        let sources: Vec<&dyn Array> = sources.iter().map(AsRef::as_ref).collect();
        let picks: Vec<Pick> = picks.iter().map(|&(of, row)| (of as usize, row as usize)).collect();
        let parts = parts::split(&gather(field, &sources, &picks)?);
        for (place, (part, array)) in parts::fields(field.data_type()).iter().zip(parts).enumerate()
        {
            let (mut column, all) = (Column::new(part), 0..array.len());
            column.import(&array, &[all], &mut Room(MAX_RECORD_BYTES))?;
            self.streams.count(column.rows as u32);
            let (decoded, ordered) = (self.decoded_bytes, self.ordered_bytes);
            self.column(&column)?;
            if place == 1 && field.dict_is_ordered() == Some(true) {
                self.ordered_bytes = ordered + self.decoded_bytes - decoded;
            }
        }
        Ok(())
    }
}
