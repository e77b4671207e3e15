//! Reads ranges of files, one after another, with as few system calls as it can.

use std::fs::File;

use super::Folder;
use super::tree::Trail;
use crate::base::error::Result;

/// A reducer reads a few bytes from each of many files, so opening them is most of its I/O.
/// Nothing stays open past one fetch, which leaves no handle to go stale.
pub(in crate::store) struct RangeReader<'a> {
    folder: &'a Folder,
    root: Option<Trail>,
    latest: Option<(&'a str, File)>,
}

impl<'a> RangeReader<'a> {
    pub(in crate::store) fn new(folder: &'a Folder) -> Self {
        Self { folder, root: None, latest: None }
    }

    pub(in crate::store) fn read(
        &mut self,
        key: &'a str,
        offset: u64,
        target: &mut [u8],
    ) -> Result<()> {
        let at_hand = self.latest.take().filter(|(open, _)| *open == key).map(|(_, file)| file);
        let file = match at_hand.or_else(|| self.root.as_ref()?.open_at_once(key)) {
            Some(file) => {
                self.folder.counters.gets.add(1);
                file
            }
            // The long way notes the root's device, and can say why a file does not open.
            None => self.folder.open_output(key)?,
        };
        if self.root.is_none() {
            self.root = self.folder.open_root()?;
        }
        self.folder.read_at(&self.latest.insert((key, file)).1, offset, target)
    }
}
