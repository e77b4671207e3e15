//! A trace's frames on local disk, between the task and the upload.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::frames::{Frames, MAX_FRAME_BYTES};
use super::outline::End;
use crate::base::error::Result;
use crate::base::limits::MIB;
use crate::memory::LocalFile;

/// A part is closed at the first frame that takes it to this length.
const PART_BYTES: u64 = 4 * MIB as u64;

pub(super) struct Spool {
    disk: LocalFile,
    state: Mutex<State>,
    /// A part is closed, or the trace has ended.
    pub changed: Notify,
}

struct State {
    frames: Frames,
    /// Events that are in no frame yet.
    open: Vec<u8>,
    /// Where the frames are that are in no part yet.
    part: Range<u64>,
    closed: VecDeque<Range<u64>>,
    /// Why no more is taken.
    failure: Option<String>,
    end: Option<End>,
}

impl Spool {
    pub(super) fn new(folders: &[PathBuf], frames: Frames) -> Result<Self> {
        let (open, closed, failure, end) = Default::default();
        let state = Mutex::new(State { frames, open, part: 0..0, closed, failure, end });
        Ok(Self { disk: LocalFile::create(folders)?, state, changed: Notify::new() })
    }

    /// The error says why the trace stops here.
    pub(super) fn append(&self, mut bytes: &[u8]) -> Result<(), String> {
        let state = &mut *self.state.lock();
        while state.failure.is_none() && !bytes.is_empty() {
            let taken;
            (taken, bytes) = bytes.split_at(bytes.len().min(MAX_FRAME_BYTES - state.open.len()));
            state.open.reserve_exact(MAX_FRAME_BYTES - state.open.len());
            state.open.extend_from_slice(taken);
            if state.open.len() == MAX_FRAME_BYTES {
                self.write_frame(state);
            }
            if state.part.end - state.part.start >= PART_BYTES {
                self.close_part(state);
            }
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Makes all that has been appended ready for upload.
    pub(super) fn flush(&self) {
        let state = &mut *self.state.lock();
        self.write_frame(state);
        self.close_part(state);
    }

    pub(super) fn finish(&self, end: End) {
        self.flush();
        let state = &mut *self.state.lock();
        let cut = end.cut.or(state.failure.clone());
        state.end = Some(End { cut, frames: state.frames.count, ..end });
        state.open = Vec::new();
        self.changed.notify_one();
    }

    /// For when the upload has failed. Frees the disk at once, since the task's spills share it.
    pub(super) fn refuse_more(&self) {
        self.state.lock().failure = Some("it could not be stored".to_owned());
        self.disk.discard_all();
    }

    /// The parts that are ready, and the end if they are the last.
    pub(super) fn take(&self) -> (VecDeque<Range<u64>>, Option<End>) {
        let mut state = self.state.lock();
        (std::mem::take(&mut state.closed), state.end.take())
    }

    /// Also frees the part's disk, where the file system can.
    pub(super) fn remove(&self, part: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (part.end - part.start) as usize];
        let read = self.disk.read(part.start, &mut bytes);
        self.disk.discard(part);
        read.map(|()| bytes)
    }

    fn write_frame(&self, state: &mut State) {
        if state.open.is_empty() || state.failure.is_some() {
            return;
        }
        let frame = state.frames.seal(&state.open);
        state.open.clear();
        match self.disk.append(&frame) {
            Ok(end) => state.part.end = end,
            Err(error) => {
                state.frames.count -= 1;
                state.failure = Some(error.to_string());
            }
        }
    }

    fn close_part(&self, state: &mut State) {
        if !state.part.is_empty() {
            state.closed.push_back(state.part.clone());
            state.part.start = state.part.end;
            self.changed.notify_one();
        }
    }
}
