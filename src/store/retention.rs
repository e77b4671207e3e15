//! What a store keeps, and bills, of the objects that are deleted.

use super::root::Backend;
use super::{Root, key};
use crate::base::error::Result;

/// A setting of a bucket or account under which deleted objects stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retention {
    /// A deleted object stays as an earlier version.
    Versioning,
    /// A deleted object can be restored for some days.
    SoftDelete,
}

impl Root {
    /// Finds out with an object that it may replace or delete.
    pub(crate) async fn retention(&self, probe: &str) -> Result<Vec<Retention>> {
        key::check(probe)?;
        match &self.backend {
            Backend::Folder(_) => Ok(Vec::new()),
            Backend::Remote(remote) => remote.retention(probe).await,
        }
    }
}
