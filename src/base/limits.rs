//! The stated limits. `docs/operating.md` lists them for users.

use crate::base::error::{Error, Result};

pub(crate) const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Just under what a Java array holds.
pub(crate) const MAX_RECORD_BYTES: usize = 2047 * MIB;
/// Twice Spark's own limit for serialized shuffles.
pub(crate) const MAX_PARTITIONS: u32 = 1 << 25;
pub(crate) const MAX_MAPS: u32 = 1 << 24;
pub(crate) const MAX_PACK_MAPS: usize = 1 << 16;
pub(crate) const MAX_METADATA_BYTES: usize = 64 * KIB;
pub(crate) const MAX_ATTACHMENT_BYTES: usize = 64 * MIB;
pub(crate) const MAX_INDEX_BYTES: usize = 1024 * MIB;
/// For a location, plan or snapshot: each must fit a Java array.
pub(crate) const MAX_MESSAGE_BYTES: usize = 2047 * MIB;
pub(crate) const MAX_SETTINGS_FILE_BYTES: usize = MIB;

/// Refuses `amount` if it is over `limit`. `what` is a plural, such as "partitions".
pub(crate) fn check(what: &str, amount: usize, limit: usize) -> Result<()> {
    if amount > limit {
        return Err(Error::limit(format!("{amount} {what} is over the limit of {limit}")));
    }
    Ok(())
}
