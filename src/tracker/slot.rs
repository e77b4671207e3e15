//! Where the snapshot of one name lies in a root, and how it is replaced so that one is always whole.

use std::fmt::Write;

use bytes::Bytes;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::{self, MAX_MESSAGE_BYTES};
use crate::codec::MasterKey;
use crate::encryption;
use crate::format::snapshot::{self, Snapshot};
use crate::store::Root;

const MAX_ESCAPED_NAME_BYTES: usize = 200;
/// A save that runs meanwhile can take away first the spare and then the snapshot.
const LOOKS: usize = 3;
const CHECKSUM_BYTES: usize = 4;

/// A snapshot has a prefix to itself, so that deleting it also takes what a crashed save left.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    pub prefix: String,
}

/// What one root has in a slot.
pub(super) struct Saved {
    pub url: String,
    /// Good for telling whose it is. To act on what it holds, see [`Self::authenticated`].
    pub snapshot: Result<Snapshot>,
    bytes: Bytes,
}

impl Saved {
    pub(super) fn is_signed(&self) -> bool {
        self.snapshot.as_ref().is_ok_and(|it| encryption::is_signed(it, &self.bytes))
    }

    pub(super) fn authenticated(self, master: Option<&MasterKey>) -> Result<Snapshot> {
        let snapshot = self.snapshot?;
        encryption::check_snapshot(master, &snapshot, &self.bytes)
            .map_err(|error| error.context(&self.url))?;
        Ok(snapshot)
    }
}

/// A snapshot's length and checksum, which tell it from any other without fetching it.
#[derive(PartialEq)]
pub(super) struct Fingerprint(u64, Bytes);

impl Fingerprint {
    pub(super) fn of(snapshot: &[u8]) -> Self {
        let checksum = &snapshot[snapshot.len() - CHECKSUM_BYTES..];
        Self(snapshot.len() as u64, Bytes::copy_from_slice(checksum))
    }
}

impl Slot {
    /// Escapes the name, so that any text is one key segment and no two names share one.
    pub(super) fn named(name: &str) -> Result<Self> {
        if name.is_empty() {
            return Err(Error::invalid("a snapshot's name cannot be empty"));
        }
        let mut escaped = String::new();
        for byte in name.bytes().take(MAX_ESCAPED_NAME_BYTES + 1) {
            if matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-') {
                escaped.push(byte.into());
            } else {
                let _ = write!(escaped, "_{byte:02x}");
            }
        }
        let what = "bytes in a snapshot's name (3 for each outside a-z, 0-9 and -)";
        limits::check(what, escaped.len().max(name.len()), MAX_ESCAPED_NAME_BYTES)?;
        Ok(Self { prefix: format!("{}/{escaped}", snapshot::FOLDER) })
    }

    pub(super) async fn read(&self, root: &Root) -> Result<Option<Saved>> {
        if root.replaces_atomically() {
            return read(root, &self.latest()).await;
        }
        let mut found = None;
        for _ in 0..LOOKS {
            let spares = self.spares(root).await?.into_iter().rev();
            let keys: Vec<_> = spares.map(|number| self.spare(number)).collect();
            for key in keys.into_iter().chain([self.latest()]) {
                found = read(root, &key).await?;
                if found.as_ref().is_some_and(|saved| saved.snapshot.is_ok()) {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    pub(super) async fn holds(&self, root: &Root, expected: &Fingerprint) -> Result<bool> {
        match root.read_tail(&self.latest(), CHECKSUM_BYTES).await {
            Ok((length, checksum)) => Ok(Fingerprint(length, checksum) == *expected),
            Err(error) => match error.kind() {
                ErrorKind::OutputLost | ErrorKind::OutputCorrupt => Ok(false),
                _ => Err(error),
            },
        }
    }

    /// Where a store replaces in place, a spare goes first. It has a new key, since the spare of a
    /// save that crashed may be the only whole snapshot.
    pub(super) async fn write(&self, root: &Root, snapshot: &Bytes) -> Result<()> {
        if root.replaces_atomically() {
            return root.overwrite(&self.latest(), snapshot.clone()).await;
        }
        let earlier = self.spares(root).await?;
        let number = earlier.last().map_or(0, |last| last.saturating_add(1));
        root.overwrite(&self.spare(number), snapshot.clone()).await?;
        root.overwrite(&self.latest(), snapshot.clone()).await?;
        for number in earlier.into_iter().chain([number]) {
            root.delete(vec![self.spare(number)]).await?;
        }
        Ok(())
    }

    fn latest(&self) -> String {
        format!("{}/latest", self.prefix)
    }

    fn spare(&self, number: u64) -> String {
        format!("{}/{}{number}", self.prefix, snapshot::SPARE)
    }

    /// Their numbers, in ascending order.
    async fn spares(&self, root: &Root) -> Result<Vec<u64>> {
        let start = format!("{}/{}", self.prefix, snapshot::SPARE);
        let keys = root.list(&self.prefix).await?;
        let mut numbers: Vec<u64> =
            keys.iter().filter_map(|key| key.strip_prefix(&start)?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }
}

async fn read(root: &Root, key: &str) -> Result<Option<Saved>> {
    let url = root.url(key);
    let (snapshot, bytes) = match root.get(key, MAX_MESSAGE_BYTES).await {
        Ok(None) => return Ok(None),
        Ok(Some(bytes)) => (Snapshot::decode(&bytes).map_err(|error| error.context(&url)), bytes),
        Err(error) if error.kind() == ErrorKind::LimitExceeded => (Err(error), Bytes::new()),
        Err(error) => return Err(error),
    };
    Ok(Some(Saved { url, snapshot, bytes }))
}
