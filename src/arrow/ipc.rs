//! Encapsulated Arrow IPC messages: a schema, or a batch as release 0.1.0 stored it.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::UnsafeFlag;
use arrow_ipc::convert::try_schema_from_ipc_buffer;
use arrow_ipc::reader::{RecordBatchDecoder, read_dictionary_impl};
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions, write_message};
use arrow_ipc::{Message, MetadataVersion, root_as_message};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};

/// It shows in the schema's hash, which all maps of a shuffle must share.
const ALIGNMENT: usize = 16;
const CONTINUATION: [u8; 4] = [0xff; 4];

pub fn encode_schema(schema: &Schema) -> Result<Vec<u8>, ArrowError> {
    for field in schema.flattened_fields() {
        if let DataType::Dictionary(_, values) = field.data_type()
            && matches!(**values, DataType::Dictionary(..))
        {
            return Err(malformed(&format!("{:?} is a dictionary of a dictionary", field.name())));
        }
    }
    let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
    let encoded = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
        schema,
        &mut DictionaryTracker::new(false),
        &options,
    );
    let mut message = Vec::new();
    write_message(&mut message, encoded, &options)?;
    // Readers have limits, on nesting for one, that writing does not check.
    decode_schema(&message).map_err(|error| {
        let cause: String = error.to_string().lines().take(1).collect();
        malformed(&format!("it is nested too deeply or too large to be read back ({cause})"))
    })?;
    Ok(message)
}

pub fn decode_schema(message: &[u8]) -> Result<SchemaRef, ArrowError> {
    without_panic(|| try_schema_from_ipc_buffer(message).map(Arc::new))
}

/// The batch owns a copy of the record.
pub(super) fn decode_batch(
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
pub(super) fn without_panic<T>(
    decode: impl FnOnce() -> Result<T, ArrowError>,
) -> Result<T, ArrowError> {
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
    use arrow_ipc::writer::StreamWriter;

    use super::*;

    /// A batch and its record: a stream, without its schema and its end.
    fn example() -> (RecordBatch, Vec<u8>) {
        let column: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["ab", "cd", "ab"]));
        let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        stream.get_mut().clear();
        stream.write(&batch).unwrap();
        (batch, stream.get_ref().clone())
    }

    #[test]
    fn a_cut_or_changed_record_gives_an_error_or_valid_arrays() {
        let (batch, record) = example();
        let decode = |record: &[u8]| decode_batch(record, &batch.schema(), &UnsafeFlag::new());
        assert_eq!(decode(&record).unwrap(), batch);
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
