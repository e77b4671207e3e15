//! Reads that resume where a body broke off, and that are raced when they stall.

use std::time::Instant;

use bytes::Bytes;
use futures::StreamExt;
use object_store::path::Path;
use object_store::{GetRange, GetResult, ObjectStoreExt};
use parking_lot::Mutex;

use super::Remote;
use super::failure::{Cause, Failure};
use super::race::Pulse;
use super::retry::Verb;
use crate::base::error::Result;
use crate::store::errors;

/// The buffer of one read. Rival requests get the same bytes, so they share it: whichever is ahead
/// fills it, and a race takes no more memory.
struct Target<'a> {
    progress: Mutex<Progress<'a>>,
    length: usize,
    pulse: Pulse,
}

struct Progress<'a> {
    buffer: &'a mut [u8],
    filled: usize,
}

impl<'a> Target<'a> {
    fn new(buffer: &'a mut [u8]) -> Self {
        let length = buffer.len();
        Self { progress: Mutex::new(Progress { buffer, filled: 0 }), length, pulse: Pulse::new() }
    }

    fn filled(&self) -> usize {
        self.progress.lock().filled
    }

    /// Takes a piece that lies at `place`, from a body that began at `start`.
    fn accept(&self, start: usize, place: usize, piece: &[u8]) -> Result<(), Failure> {
        let Progress { buffer, filled } = &mut *self.progress.lock();
        let end = place + piece.len();
        // The second is true once the bytes of a rival have been thrown out.
        if end > buffer.len() || place > *filled {
            *filled = start.min(*filled);
            return Err(Failure::new(Cause::Broken, "the reply is longer than its range"));
        }
        if end > *filled {
            buffer[*filled..end].copy_from_slice(&piece[*filled - place..]);
            *filled = end;
        }
        self.pulse.beat();
        Ok(())
    }
}

impl Remote {
    /// Fills the buffer. A body that breaks off is taken up again where it ended.
    pub(in crate::store) async fn read(
        &self,
        key: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let (path, target) = (self.path(key)?, Target::new(buffer));
        let mut attempts = self.requests.patient(Verb::Get);
        while target.filled() < target.length {
            let before = target.filled();
            let attempt = || self.read_once(&path, offset, &target);
            if let Err(failure) = attempts.race(&target.pulse, attempt).await {
                if target.filled() > before {
                    attempts.made_progress();
                }
                attempts.back_off(failure).await?;
            }
        }
        Ok(())
    }

    async fn read_once(
        &self,
        path: &Path,
        offset: u64,
        target: &Target<'_>,
    ) -> Result<(), Failure> {
        let start = target.filled();
        // All has come, and only the end of a rival's body has not.
        if start == target.length {
            return Ok(());
        }
        let range = offset + start as u64..offset + target.length as u64;
        let reply = self.start_get(path, Some(range.clone().into())).await?;
        if reply.meta.size < range.end {
            return Err(errors::cut_short(Some(reply.meta.size)).into());
        }
        self.receive(reply, target, start).await
    }

    pub(in crate::store) async fn read_tail(&self, key: &str, max: usize) -> Result<(u64, Bytes)> {
        let (path, pulse) = (self.path(key)?, Pulse::new());
        let mut attempts = self.requests.patient(Verb::Get);
        loop {
            match attempts.race(&pulse, || self.read_tail_once(&path, max)).await {
                Ok(tail) => return Ok(tail),
                Err(failure) => attempts.back_off(failure).await?,
            }
        }
    }

    pub(super) async fn read_tail_once(
        &self,
        path: &Path,
        max: usize,
    ) -> Result<(u64, Bytes), Failure> {
        let mut range = GetRange::Suffix(max.max(1) as u64);
        if !self.service.reads_suffixes() {
            let length = self.service.objects().head(path).await?.size;
            if length == 0 {
                return Ok((0, Bytes::new()));
            }
            self.requests.count(Verb::Get);
            range = (length.saturating_sub(max.max(1) as u64)..length).into();
        }
        let reply = match self.start_get(path, Some(range)).await {
            // Only an empty object has no last byte.
            Err(failure) if failure.cause == Cause::NoRange => return Ok((0, Bytes::new())),
            reply => reply?,
        };
        let length = reply.meta.size;
        let tail = self.receive_all(reply).await?;
        Ok((length, tail.slice(tail.len().saturating_sub(max)..)))
    }

    /// Starts again after a failure, since the object may have been replaced meanwhile.
    pub(in crate::store) async fn get(&self, key: &str, max: usize) -> Result<Option<Bytes>> {
        let path = self.path(key)?;
        let attempt = || async {
            let reply = self.start_get(&path, None).await?;
            if reply.meta.size > max as u64 {
                return Err(errors::too_long(reply.meta.size, max).into());
            }
            self.receive_all(reply).await
        };
        match self.requests.patient(Verb::Get).run(attempt).await {
            Err(failure) if failure.cause == Cause::NoObject => Ok(None),
            content => Ok(Some(content?)),
        }
    }

    async fn start_get(&self, path: &Path, range: Option<GetRange>) -> Result<GetResult, Failure> {
        let sent = Instant::now();
        let reply = self.service.get(path, range).await?;
        if let Some(racing) = &self.requests.racing {
            racing.note_latency(sent.elapsed());
        }
        Ok(reply)
    }

    async fn receive_all(&self, reply: GetResult) -> Result<Bytes, Failure> {
        let mut content = vec![0; (reply.range.end - reply.range.start) as usize];
        self.receive(reply, &Target::new(&mut content), 0).await?;
        Ok(content.into())
    }

    /// Copies a body to the target from `start` on, which it must fit exactly.
    async fn receive(
        &self,
        reply: GetResult,
        target: &Target<'_>,
        start: usize,
    ) -> Result<(), Failure> {
        target.pulse.beat();
        let (mut body, mut place) = (reply.into_stream(), start);
        while let Some(piece) = body.next().await {
            let piece = piece?;
            self.requests.counters.bytes_read.add(piece.len() as u64);
            target.accept(start, place, &piece)?;
            place += piece.len();
        }
        match target.length - place {
            0 => Ok(()),
            left => Err(Failure::new(Cause::Broken, format!("the reply ended {left} bytes early"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn rivals_fill_one_buffer_and_a_reply_that_runs_over_counts_for_nothing() {
        let mut buffer = [0; 8];
        let target = Target::new(&mut buffer);
        target.accept(0, 0, b"ab").unwrap();
        target.accept(2, 2, b"cde").unwrap();
        target.accept(0, 2, b"c").unwrap();
        target.accept(0, 3, b"def").unwrap();
        assert_eq!(target.filled(), 6);
        assert!(target.accept(2, 5, b"fghi").is_err());
        assert!(target.accept(0, 6, b"gh").is_err(), "that would leave a gap");
        target.accept(0, 0, b"abcdefgh").unwrap();
        assert_eq!(&buffer, b"abcdefgh");
    }
}
