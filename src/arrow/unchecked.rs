//! The one place where stored Arrow data is taken on trust.

use arrow_data::UnsafeFlag;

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
