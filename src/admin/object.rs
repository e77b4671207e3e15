//! Reads how a stored object describes itself, with no location to go by.

use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::client::Client;
use crate::format::footer::{Footer, MAX_FOOTER_BYTES};
use crate::format::index::Extent;
use crate::format::pack::Pack;
use crate::format::section::Section;
use crate::format::trailer::Trailer;
use crate::format::wire::Malformed;
use crate::store::{Read, Root};

/// Several times what describes the largest merge.
const MAX_PACK_TAIL_BYTES: usize = 256 * MIB;

pub(super) struct Object {
    pub client: Client,
    pub root: Arc<Root>,
    pub key: String,
}

fn damaged(Malformed(reason): Malformed) -> Error {
    Error::corrupt(reason)
}

/// What is wrong with an object that has no footer, and that no writer will finish.
pub(super) const NO_FOOTER: &str =
    "it does not end in a footer: it is cut, or its writer was killed";

impl Object {
    pub(super) async fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let read = Read::stored(&self.root, self.key.as_str(), offset, length);
        self.client
            .resources
            .stores
            .fetch(vec![read], vec![0; length])
            .await
            .map_err(|(_, error)| error)
    }

    /// A map's footer, and the extents in its index. `None` if it has no footer.
    pub(super) async fn index(&self) -> Result<Option<(Footer, Vec<Extent>)>> {
        let (length, tail) = self.root.read_tail(&self.key, MAX_FOOTER_BYTES).await?;
        if Trailer::OF_OBJECT.tail_bytes(&tail).is_err() {
            return Ok(None);
        }
        let footer = Footer::from_tail(&tail, length).map_err(damaged)?;
        if footer.object.id.key() != self.key {
            return Err(Error::corrupt("its footer is another object's"));
        }
        let directory = &footer.index;
        let index = match directory.offset.checked_sub(length - tail.len() as u64) {
            Some(start) => tail[start as usize..][..directory.bytes()].to_vec(),
            None => self.read(directory.offset, directory.bytes()).await?,
        };
        directory.verify(&index).map_err(damaged)?;
        let extents = directory.extents(&index, &(0..footer.partitions)).map_err(damaged)?;
        Ok(Some((footer, extents)))
    }

    /// `None` if it has no footer.
    pub(super) async fn pack(&self) -> Result<Option<Pack>> {
        let (length, mut tail) = self.root.read_tail(&self.key, MAX_FOOTER_BYTES).await?;
        let Ok(tail_bytes) = Trailer::OF_PACK.tail_bytes(&tail) else { return Ok(None) };
        if tail_bytes as u64 > length || tail_bytes > MAX_PACK_TAIL_BYTES {
            return Err(Error::corrupt("its footer's length is wrong"));
        }
        let sections_end = length - tail_bytes as u64;
        if tail_bytes > tail.len() {
            tail = self.read(sections_end, tail_bytes).await?.into();
        }
        let pack = Pack::from_bytes(Trailer::OF_PACK.envelope(&tail).map_err(damaged)?)
            .map_err(|error| Error::corrupt(error.to_string()))?;
        if pack.id.key() != self.key {
            return Err(Error::corrupt("its footer is another pack's"));
        }
        if pack.sections.last().map_or(0, Section::end) != sections_end {
            return Err(Error::corrupt("its length is not the one in its footer"));
        }
        Ok(Some(pack))
    }
}
