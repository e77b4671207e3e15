//! Takes Arrow columns that are encoded already, and makes them blocks without the arena.

use std::task::{self, Poll, ready};

use super::Writer;
use super::intake::PIECE_BYTES;
use crate::base::error::Result;
use crate::format::block::Columns;

impl Writer {
    /// Counts in `taken` how much of the record is in blocks. After `Pending`, call again with the
    /// same arguments. A writer that is given columns must be given no other records.
    pub(crate) fn poll_columns(
        &mut self,
        cx: &mut task::Context<'_>,
        columns: Columns<'_>,
        taken: &mut usize,
    ) -> Poll<Result<()>> {
        if let Some(trace) = self.trace.take() {
            return self.poll_columns_traced(trace, cx, columns, taken);
        }
        self.check_open()?;
        self.check_partition(columns.partition)?;
        self.drive(|pipeline, _| {
            while columns.record.len() - *taken > PIECE_BYTES {
                let record = &columns.record[*taken..][..PIECE_BYTES];
                let piece = Columns { rows: 1, decoded_bytes: 0, record, ..columns };
                ready!(pipeline.poll_columns(cx, piece, true))?;
                *taken += PIECE_BYTES;
            }
            pipeline.poll_columns(
                cx,
                Columns { record: &columns.record[*taken..], ..columns },
                false,
            )
        })
    }
}
