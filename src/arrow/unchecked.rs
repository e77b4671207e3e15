//! The one place where stored Arrow data skips Arrow's own validation.

use arrow_array::types::ByteArrayType;
use arrow_array::{GenericByteArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder, UnsafeFlag};
use arrow_schema::ArrowError;

use crate::codec::bits::sum;
use crate::settings::Settings;

/// Set only by `arrow.validate=false`.
#[allow(unsafe_code)]
pub(super) fn skip_arrow_validation(settings: &Settings) -> UnsafeFlag {
    let mut skip = UnsafeFlag::new();
    // SAFETY: with that setting, the operator vouches that all who can write to the roots store
    // valid arrays. Checksums still rule out damage.
    unsafe { skip.set(!settings.arrow_validate) };
    skip
}

#[allow(unsafe_code)]
pub(super) fn build(builder: ArrayDataBuilder, skip: &UnsafeFlag) -> Result<ArrayData, ArrowError> {
    // SAFETY: whoever set the flag vouched for the data.
    unsafe { builder.skip_validation(skip.get()) }.build()
}

/// Strings of these lengths, which lie back to back in `text`. Most text is ASCII, and to see that
/// takes a fraction of the time that Arrow's check of each string does.
#[allow(unsafe_code)]
pub(super) fn byte_array<T: ByteArrayType>(
    lengths: &[u32],
    text: Buffer,
    nulls: Option<NullBuffer>,
    skip: &UnsafeFlag,
) -> Result<GenericByteArray<T>, ArrowError> {
    let fits = sum(lengths) == text.len() as u64 && T::Offset::from_usize(text.len()).is_some();
    assert!(fits && nulls.as_ref().is_none_or(|nulls| nulls.len() == lengths.len()));
    // SAFETY: they rise from zero to the text's length, which fits their type.
    let offsets = unsafe { OffsetBuffer::new_unchecked(offsets(lengths)) };
    if skip.get() || !T::DATA_TYPE.is_string() || text.is_ascii() {
        // SAFETY: the offsets and nulls fit. The text is binary, or is ASCII and so valid wherever it
        // is cut, or whoever set the flag vouched for it.
        return Ok(unsafe { GenericByteArray::new_unchecked(offsets, text, nulls) });
    }
    GenericByteArray::try_new(offsets, text, nulls)
}

/// The sum of the lengths must fit the type.
pub(super) fn offsets<O: OffsetSizeTrait>(lengths: &[u32]) -> ScalarBuffer<O> {
    let (mut offsets, mut end) = (Vec::with_capacity(lengths.len() + 1), 0);
    offsets.push(O::zero());
    offsets.extend(lengths.iter().map(move |&length| {
        end += length as usize;
        O::usize_as(end)
    }));
    offsets.into()
}
