//! A schema, or one batch with its dictionaries, as encapsulated Arrow IPC messages.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::UnsafeFlag;
use arrow_ipc::convert::try_schema_from_ipc_buffer;
use arrow_ipc::reader::{RecordBatchDecoder, read_dictionary_impl};
use arrow_ipc::writer::{
    DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, write_message,
};
use arrow_ipc::{Message, MetadataVersion, root_as_message};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};

/// What the widest values need. The usual 64 would only pad small pieces.
const ALIGNMENT: usize = 16;
const MAX_KEPT_BYTES: usize = 2 << 20;
const CONTINUATION: [u8; 4] = [0xff; 4];

pub struct IpcEncoder {
    options: IpcWriteOptions,
    dictionaries: usize,
    context: IpcWriteContext,
}

impl IpcEncoder {
    /// Also returns the schema's message.
    pub fn new(schema: &Schema) -> Result<(Self, Vec<u8>), ArrowError> {
        for field in schema.flattened_fields() {
            if let DataType::Dictionary(_, values) = field.data_type()
                && matches!(**values, DataType::Dictionary(..))
            {
                let name = field.name();
                return Err(malformed(&format!("{name:?} is a dictionary of a dictionary")));
            }
        }
        let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
        let mut tracker = DictionaryTracker::new(false);
        let encoded = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            schema,
            &mut tracker,
            &options,
        );
        let mut message = Vec::new();
        write_message(&mut message, encoded, &options)?;
        // Readers have limits, on nesting for one, that writing does not check.
        decode_schema(&message).map_err(|error| {
            let cause: String = error.to_string().lines().take(1).collect();
            malformed(&format!("it is nested too deeply or too large to be read back ({cause})"))
        })?;
        let (dictionaries, context) = (tracker.dict_id().len(), new_context());
        Ok((Self { options, dictionaries, context }, message))
    }

    pub fn encode(&mut self, batch: &RecordBatch, record: &mut Vec<u8>) -> Result<(), ArrowError> {
        // A tracker that remembers nothing makes each record carry its own dictionaries.
        let mut tracker = DictionaryTracker::new(false);
        for _ in 0..self.dictionaries {
            tracker.next_dict_id();
        }
        let generator = IpcDataGenerator::default();
        let (dictionaries, rows) =
            generator.encode(batch, &mut tracker, &self.options, &mut self.context)?;
        if rows.arrow_data.capacity() > MAX_KEPT_BYTES {
            // Or the room for one huge row would stay reserved, outside the budget.
            self.context = new_context();
        }
        for message in dictionaries.into_iter().chain([rows]) {
            write_message(&mut *record, message, &self.options)?;
        }
        Ok(())
    }
}

/// Each body starts with the room that the last one needed, so that it is not copied as it grows.
fn new_context() -> IpcWriteContext {
    let mut context = IpcWriteContext::default();
    context.set_reserve_scratch(true);
    context
}

pub fn decode_schema(message: &[u8]) -> Result<SchemaRef, ArrowError> {
    without_panic(|| try_schema_from_ipc_buffer(message).map(Arc::new))
}

/// The batch owns a copy of the record.
pub fn decode_batch(
    record: &[u8],
    schema: &SchemaRef,
    skip_validation: &UnsafeFlag,
) -> Result<RecordBatch, ArrowError> {
    let mut aligned = MutableBuffer::with_capacity(record.len());
    aligned.extend_from_slice(record);
    let aligned = Buffer::from(aligned);
    without_panic(|| {
        let mut dictionaries = HashMap::new();
        let mut rest = record;
        loop {
            let (message, body_len) = next_message(&mut rest)?;
            let body = aligned.slice_with_length(record.len() - rest.len() - body_len, body_len);
            let (version, skip) = (message.version(), skip_validation.clone());
            if let Some(values) = message.header_as_dictionary_batch() {
                let known = &mut dictionaries;
                read_dictionary_impl(&body, values, schema, known, &version, false, skip)?;
            } else if let Some(rows) = message.header_as_record_batch().filter(|_| rest.is_empty())
            {
                let schema = schema.clone();
                return RecordBatchDecoder::try_new(&body, rows, schema, &dictionaries, &version)?
                    .with_skip_validation(skip)
                    .read_record_batch();
            } else {
                return Err(malformed("a record is not dictionaries and then one batch"));
            }
        }
    })
}

/// Moves past a message and its body, and returns the message and the body's length.
fn next_message<'a>(rest: &mut &'a [u8]) -> Result<(Message<'a>, usize), ArrowError> {
    let mut take = |len: usize| rest.split_off(..len).ok_or_else(|| malformed("a message is cut"));
    if take(CONTINUATION.len())? != CONTINUATION {
        return Err(malformed("a message has no marker"));
    }
    let len = u32::from_le_bytes(take(4)?.try_into().expect("4 bytes were taken"));
    let message =
        root_as_message(take(len as usize)?).map_err(|error| malformed(&error.to_string()))?;
    Ok((message, take(message.bodyLength() as usize)?.len()))
}

/// Arrow's decoders panic on some bad input, such as a buffer outside its message.
fn without_panic<T>(decode: impl FnOnce() -> Result<T, ArrowError>) -> Result<T, ArrowError> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(malformed("a message contradicts itself")))
}

fn malformed(reason: &str) -> ArrowError {
    ArrowError::IpcError(reason.into())
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int8Type;
    use arrow_array::{ArrayRef, DictionaryArray};
    use arrow_ipc::reader::StreamReader;

    use super::*;

    /// A batch, its schema's message and its record.
    fn example() -> (RecordBatch, Vec<u8>, Vec<u8>) {
        let column: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["ab", "cd", "ab"]));
        let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let (mut encoder, schema) = IpcEncoder::new(&batch.schema()).unwrap();
        let mut record = Vec::new();
        for _ in 0..2 {
            record.clear();
            encoder.encode(&batch, &mut record).unwrap();
        }
        (batch, schema, record)
    }

    #[test]
    fn the_schema_and_any_record_make_an_ipc_stream() {
        let (batch, schema, record) = example();
        let stream = [schema, record].concat();
        let reader = StreamReader::try_new(stream.as_slice(), None).unwrap();
        assert_eq!(reader.map(Result::unwrap).collect::<Vec<_>>(), [batch]);
    }

    #[test]
    fn a_cut_or_changed_record_gives_an_error_or_valid_arrays() {
        let (batch, _, record) = example();
        let decode = |record: &[u8]| decode_batch(record, &batch.schema(), &UnsafeFlag::new());
        for at in 0..record.len() {
            assert!(decode(&record[..at]).is_err());
            let mut changed = record.clone();
            changed[at] ^= 0x80;
            if let Ok(batch) = decode(&changed) {
                batch.column(0).to_data().validate_full().unwrap();
            }
        }
    }
}
