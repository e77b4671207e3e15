//! A widened read, whose bytes serve several readers.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::base::error::{Error, Result};
use crate::memory::{Account, Buffer};
use crate::store::{Read, Stores};

/// The first to want it fetches it, and if that one leaves, the next.
pub(super) struct Span {
    pub read: Read,
    account: Arc<Account>,
    /// Allocated with the span, so that it is inside the grant.
    spare: Mutex<Option<Buffer>>,
    /// A failure is shared too, or each waiter would retry for the whole `retry.timeout` in turn.
    bytes: OnceCell<Result<Buffer>>,
}

impl Span {
    pub(super) fn new(read: Read, account: &Arc<Account>) -> Option<Arc<Self>> {
        let spare = Mutex::new(Some(Buffer::new(account, read.length).ok()?));
        Some(Arc::new(Self { read, account: account.clone(), spare, bytes: OnceCell::new() }))
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(self.bytes.get(), Some(Err(_)))
    }

    pub(super) fn overlaps(&self, read: &Read) -> bool {
        self.read.offset < read.end() && read.offset < self.read.end()
    }

    /// What it has of `read`.
    pub(super) async fn bytes_of(&self, stores: &Arc<Stores>, read: &Read) -> Result<&[u8]> {
        let bytes = self.fetch(stores).await?;
        let (start, end) = (read.offset.max(self.read.offset), read.end().min(self.read.end()));
        Ok(&bytes[(start - self.read.offset) as usize..(end - self.read.offset) as usize])
    }

    pub(super) async fn fetch(&self, stores: &Arc<Stores>) -> Result<&Buffer> {
        let fetch = || async {
            let spare = self.spare.lock().take();
            let buffer = spare.map_or_else(|| Buffer::new(&self.account, self.read.length), Ok)?;
            stores.fetch(vec![self.read.clone()], buffer).await.map_err(|(_, error)| error)
        };
        self.bytes.get_or_init(fetch).await.as_ref().map_err(Error::clone)
    }
}
