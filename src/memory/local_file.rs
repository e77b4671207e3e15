//! Bytes on local disk, for what does not fit in memory.
//!
//! The files have no name, so even a crash leaves none behind. Where one folder takes no more, the
//! bytes go on in the next, so a full or bad disk among several fails nothing.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::base::error::{Error, Result};

/// A stream that grows at its end, and can be read anywhere meanwhile.
pub(crate) struct LocalFile {
    disks: Vec<Disk>,
    /// In the stream's order, with no gaps.
    stretches: Mutex<Vec<Stretch>>,
}

/// One of the `spill.dir` folders, and the file there once it is needed.
struct Disk {
    folder: PathBuf,
    file: OnceLock<File>,
}

/// A part of the stream that is in one piece on one disk.
struct Stretch {
    bytes: Range<u64>,
    disk: usize,
    offset: u64,
}

impl LocalFile {
    /// Starts in a random folder, which spreads the load. Fails if no folder takes a file.
    pub(crate) fn create(folders: &[PathBuf]) -> Result<Self> {
        let disk = |folder: &PathBuf| Disk { folder: folder.clone(), file: OnceLock::new() };
        let mut disks: Vec<_> = folders.iter().map(disk).collect();
        fastrand::shuffle(&mut disks);
        let file = Self { disks, stretches: Mutex::default() };
        file.append(&[]).map(|_| file)
    }

    /// Adds all of `bytes` or none, and returns the stream's new length.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<u64> {
        let mut stretches = self.stretches.lock();
        let (start, current) = stretches.last().map_or((0, 0), |last| (last.bytes.end, last.disk));
        let end = start + bytes.len() as u64;
        let mut failures = Vec::new();
        // A disk that was full may have room again.
        for disk in (current..self.disks.len()).chain(0..current) {
            let offset = stretches.iter().rfind(|it| it.disk == disk).map_or(0, Stretch::file_end);
            if let Err(error) = self.disks[disk].write(bytes, offset) {
                failures.push(self.disks[disk].describe(&error));
                continue;
            }
            match stretches.last_mut() {
                Some(last) if last.disk == disk => last.bytes.end = end,
                _ => stretches.push(Stretch { bytes: start..end, disk, offset }),
            }
            return Ok(end);
        }
        Err(Error::unavailable(format!("cannot spill to {}", failures.join(", or to "))))
    }

    /// Fills `target` with bytes that were appended.
    pub(crate) fn read(&self, position: u64, mut target: &mut [u8]) -> Result<()> {
        for (disk, place) in self.places(position..position + target.len() as u64) {
            let piece;
            (piece, target) = target.split_at_mut((place.end - place.start) as usize);
            let read = disk.open().and_then(|file| file.read_exact_at(piece, place.start));
            read.map_err(|error| {
                Error::unavailable(format!("cannot read a spill in {}", disk.describe(&error)))
            })?;
        }
        if target.is_empty() { Ok(()) } else { Err(Error::internal("a read passes a spill's end")) }
    }

    /// Like `read`, but never waits for the disk. Says whether the kernel had all the bytes at hand.
    pub(crate) fn read_if_cached(&self, position: u64, target: &mut [u8]) -> bool {
        #[cfg(target_os = "linux")]
        if let [(disk, place)] = &self.places(position..position + target.len() as u64)[..] {
            use rustix::io::{ReadWriteFlags, preadv2};
            let (length, pieces) = (target.len(), &mut [io::IoSliceMut::new(target)]);
            let read = |file| preadv2(file, pieces, place.start, ReadWriteFlags::NOWAIT);
            return disk.file.get().map(read) == Some(Ok(length));
        }
        false
    }

    /// Frees the disk under bytes that will not be read again, where the file system can.
    pub(crate) fn discard(&self, bytes: Range<u64>) {
        #[cfg(target_os = "linux")]
        for (disk, place) in self.places(bytes) {
            use rustix::fs::{FallocateFlags, fallocate};
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let length = place.end - place.start;
            let _ = disk.file.get().map(|file| fallocate(file, hole, place.start, length));
        }
        #[cfg(not(target_os = "linux"))]
        let _ = bytes;
    }

    /// Frees all the disk. Reads fail from now on.
    pub(crate) fn discard_all(&self) {
        for file in self.disks.iter().filter_map(|disk| disk.file.get()) {
            let _ = file.set_len(0);
        }
    }

    /// Where in which files these bytes of the stream are.
    fn places(&self, bytes: Range<u64>) -> Vec<(&Disk, Range<u64>)> {
        let place = |stretch: &Stretch| {
            let (start, end) =
                (bytes.start.max(stretch.bytes.start), bytes.end.min(stretch.bytes.end));
            let in_file = |position| stretch.offset + (position - stretch.bytes.start);
            (start < end).then(|| (&self.disks[stretch.disk], in_file(start)..in_file(end)))
        };
        self.stretches.lock().iter().filter_map(place).collect()
    }
}

impl Stretch {
    fn file_end(&self) -> u64 {
        self.offset + (self.bytes.end - self.bytes.start)
    }
}

impl Disk {
    fn open(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let file = tempfile::tempfile_in(&self.folder)?;
        // Not every file system has modes, and a file with no name is out of reach even so.
        let _ = file.set_permissions(fs::Permissions::from_mode(0o600));
        Ok(self.file.get_or_init(|| file))
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let file = self.open()?;
        // What did fit would only keep the disk full for others.
        file.write_all_at(bytes, offset).inspect_err(|_| drop(file.set_len(offset)))
    }

    fn describe(&self, error: &io::Error) -> String {
        format!("{} (`spill.dir`): {error}", self.folder.display())
    }
}
