//! Arrow schemas and records.

use arrow_data::UnsafeFlag;

use dovetail::internals::arrow::{decode_batch, decode_schema};

/// A schema's message and then a record. Callers use a batch without bounds checks, so any that is
/// accepted must be valid.
pub fn arrow(input: &[u8]) -> bool {
    #[cfg(fuzzing)]
    allow_arrow_to_panic();
    let Some(&[_, _, _, _, length @ ..]) = input.first_chunk::<8>() else { return false };
    let message_bytes = 8 + u32::from_le_bytes(length) as usize;
    let Some((message, record)) = input.split_at_checked(message_bytes) else { return false };
    let Ok(schema) = decode_schema(message) else { return false };
    let Ok(batch) = decode_batch(record, &schema, &UnsafeFlag::new()) else { return false };
    assert_eq!(batch.schema(), schema);
    for column in batch.columns() {
        assert_eq!(column.len(), batch.num_rows());
        column.to_data().validate_full().unwrap();
    }
    true
}

/// The decoder catches Arrow's panics, but libFuzzer's hook would abort first. A panic that is not
/// caught still counts as a crash.
#[cfg(fuzzing)]
fn allow_arrow_to_panic() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            if panic.location().is_some_and(|place| !place.file().starts_with('/')) {
                eprintln!("{panic}");
            }
        }));
    });
}
