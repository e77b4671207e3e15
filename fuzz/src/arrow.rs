//! Arrow schemas and records.

use arrow_array::RecordBatch;
use arrow_data::UnsafeFlag;

use dovetail::internals::arrow::{BatchDecoder, BatchEncoder, decode_schema};
use dovetail::internals::codec::Compression;

/// Far below the real limit, or the fuzzer would spend its time on huge columns of zeros.
const MOST_DECODED_BYTES: usize = 256 << 10;

/// A schema's message and then a record of either form.
pub fn arrow(input: &[u8]) -> bool {
    decoded(input).is_some()
}

/// As `arrow`, and whatever rows the fuzzer made up must survive the encoder too.
pub fn columns(input: &[u8]) -> bool {
    let Some(batch) = decoded(input) else { return false };
    if batch.num_rows() > MOST_DECODED_BYTES {
        return true;
    }
    let mut encoder = BatchEncoder::new(Compression::Lz4);
    if encoder.encode_batch(&batch).is_ok() {
        let again =
            BatchDecoder::new(UnsafeFlag::new()).decode(encoder.record(), batch.schema_ref());
        let hashes =
            |batch: &RecordBatch| dovetail::arrow::hash_partitions(batch.columns(), u32::MAX).ok();
        assert_eq!(hashes(&again.unwrap()), hashes(&batch), "the rows changed in a round trip");
    }
    true
}

/// Callers use a batch without bounds checks, so any that is accepted must be valid.
fn decoded(input: &[u8]) -> Option<RecordBatch> {
    #[cfg(fuzzing)]
    allow_arrow_to_panic();
    let &[_, _, _, _, length @ ..] = input.first_chunk::<8>()?;
    let (message, record) = input.split_at_checked(8 + u32::from_le_bytes(length) as usize)?;
    let schema = decode_schema(message).ok()?;
    let mut decoder = BatchDecoder::new(UnsafeFlag::new());
    decoder.most_bytes = MOST_DECODED_BYTES;
    let batch = decoder.decode(record, &schema).ok()?;
    assert_eq!(batch.schema(), schema);
    for column in batch.columns() {
        assert_eq!(column.len(), batch.num_rows());
        column.to_data().validate_full().unwrap();
    }
    Some(batch)
}

/// The decoder catches Arrow's panics, but libFuzzer's hook would abort first. A panic in
/// Dovetail's own code, or one that is not caught, still counts as a crash.
#[cfg(fuzzing)]
fn allow_arrow_to_panic() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            if panic.location().is_some_and(|place| !place.file().starts_with('/')) {
                eprintln!("{panic}");
                std::process::abort();
            }
        }));
    });
}
