//! Copies one object to another root, verifying every byte on the way.

use std::sync::Arc;

use futures::executor::block_on;
use tokio_util::sync::CancellationToken;

use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::format::block::Block;
use crate::format::footer::Footer;
use crate::format::location::{Location, Placement};
use crate::format::wire::{Parsed, ensure};
use crate::memory::{Account, Buffer};
use crate::reader::refetch_damage;
use crate::resources::Resources;
use crate::store::{Read, Root, Upload};

/// More than any block.
const READ_BYTES: u64 = 4 * MIB as u64;

/// Blocks until the copy is durable, or has been removed. At most `window` bytes are under way.
pub(super) fn copy(
    resources: &Resources,
    location: &Location,
    target: &Arc<Root>,
    window: usize,
    cancel: CancellationToken,
) -> Result<()> {
    let key: Arc<str> = location.id().key().into();
    let root = resources.root_of(location.id(), location.0.root)?;
    let mut upload = target.upload(&key, cancel.clone());
    upload.set_window(window);
    let original = Original { resources, account: resources.memory.account(), root, key, cancel };
    let copied = original.copy_to(&mut upload, &location.0);
    if copied.is_err() {
        upload.abort();
    }
    copied
}

struct Original<'a> {
    resources: &'a Resources,
    account: Arc<Account>,
    root: &'a Arc<Root>,
    key: Arc<str>,
    cancel: CancellationToken,
}

impl Original<'_> {
    fn copy_to(&self, upload: &mut Upload, placement: &Placement) -> Result<()> {
        let Placement { footer, object_length, .. } = placement;
        let mut offset = 0;
        while offset < footer.index.offset {
            let length = (footer.index.offset - offset).min(READ_BYTES);
            let blocks = self.read(offset, length, whole_blocks)?;
            offset += blocks.len() as u64;
            upload.write(blocks)?;
        }
        let tail = self.read(offset, object_length - offset, |bytes| {
            footer.index.verify(&bytes[..footer.index.bytes()])?;
            ensure(Footer::from_tail(bytes, *object_length)? == *footer, "it has another footer")?;
            Ok(bytes.len())
        })?;
        upload.finish(vec![tail])
    }

    /// Gives as much of a range as `verify` says is good.
    fn read(
        &self,
        offset: u64,
        length: u64,
        verify: impl Fn(&mut [u8]) -> Parsed<usize>,
    ) -> Result<bytes::Bytes> {
        let length = length as usize;
        let verified = refetch_damage(self.resources, || async {
            let read = Read::stored(self.root, self.key.clone(), offset, length);
            let fetch =
                self.resources.stores.fetch(vec![read], Buffer::new(&self.account, length)?);
            let mut buffer = fetch.await.map_err(|(_, error)| error)?;
            let good = verify(&mut buffer[..length]).map_err(|reason| {
                let url = self.root.url(&self.key);
                Error::corrupt(format!("{url} is damaged at {offset}: {reason}"))
            })?;
            Ok(buffer.freeze(good))
        });
        block_on(self.cancel.run_until_cancelled(verified))
            .ok_or_else(|| Error::cancelled("the move was cancelled"))?
    }
}

/// The length of the intact blocks at the front of `bytes`, of which there must be one.
fn whole_blocks(bytes: &mut [u8]) -> Parsed<usize> {
    let mut length = Block::open(bytes)?.len();
    while let Ok(block) = Block::open(&mut bytes[length..]) {
        length += block.len();
    }
    Ok(length)
}
