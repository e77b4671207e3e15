//! A new object: one PUT if it is small, else parts that are sent in the background.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use object_store::PutPayload;
use object_store::multipart::PartId;
use object_store::path::Path;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::failure::{Cause, Failure};
use super::retry::Verb;
use super::{Remote, errors};
use crate::base::counters::metered;
use crate::base::error::{Error, Result};
use crate::base::logging::warning;

const LARGEST_SINGLE_PUT: usize = 16 << 20;
const SMALLEST_PART: usize = 5 << 20;
const MOST_PARTS: usize = 10_000;
/// Cloudflare R2 refuses parts that differ in size. These hold at least 24 GiB.
const EQUAL_PARTS: usize = 5000;
/// How long `abort` waits for the clean-up, which then goes on in the background.
const ABORT_WAIT: Duration = Duration::from_secs(10);

pub(in crate::store) struct RemoteUpload {
    object: Arc<Object>,
    window: usize,
    /// The size of the first part, once it is sent.
    first_part: Option<usize>,
    gathered: VecDeque<Bytes>,
    gathered_bytes: usize,
    sending: JoinSet<Result<SentPart>>,
    sending_bytes: usize,
    sent: Vec<SentPart>,
    length: u64,
    /// Committed, or already being removed.
    settled: bool,
}

struct SentPart {
    index: usize,
    bytes: usize,
    id: PartId,
}

/// What an upload shares with its background tasks.
struct Object {
    remote: Arc<Remote>,
    key: String,
    stop: CancellationToken,
    tasks: TaskTracker,
    upload_id: OnceCell<Result<String, Failure>>,
    /// The store may have opened an upload whose id never arrived.
    may_have_strays: AtomicBool,
    /// A PUT or a completion was sent.
    may_exist: AtomicBool,
}

impl RemoteUpload {
    pub(in crate::store) fn new(
        remote: Arc<Remote>,
        key: &str,
        cancel: &CancellationToken,
    ) -> Self {
        Self {
            window: 2 * remote.part_size,
            first_part: None,
            object: Arc::new(Object {
                remote,
                key: key.to_owned(),
                stop: cancel.child_token(),
                tasks: TaskTracker::new(),
                upload_id: OnceCell::new(),
                may_have_strays: AtomicBool::new(false),
                may_exist: AtomicBool::new(false),
            }),
            gathered: VecDeque::new(),
            gathered_bytes: 0,
            sending: JoinSet::new(),
            sending_bytes: 0,
            sent: Vec::new(),
            length: 0,
            settled: false,
        }
    }

    pub(in crate::store) fn set_window(&mut self, bytes: usize) {
        self.window = bytes;
    }

    /// The size of the next part, however small the window.
    pub(in crate::store) fn least_part_size(&self) -> usize {
        part_size(self.parts_started(), self.first_part.unwrap_or(0))
    }

    pub(in crate::store) fn write(&mut self, chunk: Bytes) -> Result<()> {
        self.gather(chunk);
        while self.gathered_bytes >= self.next_part_size() {
            self.send_part()?;
        }
        self.wait_until_holding(self.window)
    }

    pub(in crate::store) fn finish(&mut self, last: Vec<Bytes>) -> Result<()> {
        last.into_iter().for_each(|chunk| self.gather(chunk));
        let object = self.object.clone();
        if self.parts_started() == 0 && self.gathered_bytes <= LARGEST_SINGLE_PUT {
            let content = self.take(self.gathered_bytes);
            self.commit(async move { object.put(content).await })
        } else {
            while self.gathered_bytes > 0 {
                self.send_part()?;
            }
            self.wait_until_holding(0)?;
            self.sent.sort_unstable_by_key(|part| part.index);
            let parts = self.sent.iter().map(|part| part.id.clone()).collect();
            let length = self.length;
            self.commit(async move { object.complete(parts, length).await })
        }
    }

    pub(in crate::store) fn abort(mut self) {
        let removed = self.start_removal();
        self.gathered.clear();
        // Not a timer of the runtime, which may be shutting down.
        let _ = removed.recv_timeout(ABORT_WAIT);
    }

    /// Stops, because the object goes to another root. If a PUT or a completion was sent and got
    /// through, that copy stays until its shuffle is deleted: a reader may have found it.
    pub(in crate::store) fn abandon(mut self) {
        self.object.stop.cancel();
        self.settled |= self.object.may_exist.load(Ordering::Relaxed);
    }

    fn gather(&mut self, chunk: Bytes) {
        if !chunk.is_empty() {
            self.gathered_bytes += chunk.len();
            self.length += chunk.len() as u64;
            self.gathered.push_back(chunk);
        }
    }

    fn take(&mut self, mut bytes: usize) -> PutPayload {
        self.gathered_bytes -= bytes;
        let mut pieces = Vec::new();
        while bytes > 0
            && let Some(mut chunk) = self.gathered.pop_front()
        {
            if chunk.len() > bytes {
                self.gathered.push_front(chunk.split_off(bytes));
            }
            bytes -= chunk.len();
            pieces.push(chunk);
        }
        pieces.into_iter().collect()
    }

    fn parts_started(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn next_part_size(&self) -> usize {
        let affordable = self.object.remote.part_size.min(self.window);
        part_size(self.parts_started(), self.first_part.unwrap_or(affordable))
    }

    fn send_part(&mut self) -> Result<()> {
        let index = self.parts_started();
        if index == MOST_PARTS {
            return Err(Error::limit(format!("the object needs over {MOST_PARTS} parts")));
        }
        let bytes = self.next_part_size().min(self.gathered_bytes);
        self.first_part.get_or_insert(bytes);
        if self.object.remote.service.takes_parts_in_order() {
            self.wait_until_holding(0)?;
        }
        let content = self.take(bytes);
        let object = self.object.clone();
        let task = self.object.tasks.track_future(async move {
            Ok(SentPart { index, bytes, id: object.put_part(index, content).await? })
        });
        self.sending.spawn_on(metered(task), &self.object.remote.runtime);
        self.sending_bytes += bytes;
        Ok(())
    }

    /// Collects the parts that are done, and waits for more while too many bytes are held.
    fn wait_until_holding(&mut self, bytes: usize) -> Result<()> {
        loop {
            let joined = if self.sending_bytes + self.gathered_bytes > bytes {
                self.object.wait_for(self.sending.join_next())?
            } else {
                self.sending.try_join_next()
            };
            let Some(joined) = joined else { return Ok(()) };
            // With a part missing, nothing more may be sent, least of all the completion.
            let part = joined.unwrap_or_else(|error| Err(error.into()));
            let part = part.inspect_err(|_| self.object.stop.cancel())?;
            self.sending_bytes -= part.bytes;
            self.sent.push(part);
        }
    }

    /// Runs the last request as a task, so that it outlives a caller who stops waiting.
    fn commit(&mut self, request: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        let task = self.object.tasks.spawn_on(metered(request), &self.object.remote.runtime);
        self.object.wait_for(task)???;
        self.settled = true;
        Ok(())
    }

    /// The channel closes when the removal has ended.
    fn start_removal(&mut self) -> std::sync::mpsc::Receiver<()> {
        self.settled = true;
        self.object.stop.cancel();
        let (running, ended) = std::sync::mpsc::channel();
        let object = self.object.clone();
        self.object.remote.runtime.spawn(metered(async move {
            // What cannot be removed now goes with its shuffle, or by the bucket's lifecycle rule.
            if let Err(failure) = object.remove().await {
                let (requests, key) = (&object.remote.requests, &object.key);
                requests.counters.failed_aborts.add(1);
                warning!(
                    "an aborted upload of {key} may be left in {}: {failure}",
                    requests.health
                );
            }
            drop(running);
        }));
        ended
    }
}

impl Drop for RemoteUpload {
    fn drop(&mut self) {
        // An aborted task could drop the request that opens the upload before its id arrives.
        self.sending.detach_all();
        if !self.settled {
            self.start_removal();
        }
    }
}

/// Past the equal parts, the smallest doubles every 500, so that 10,000 parts hold 4.9 TiB.
fn part_size(index: usize, first: usize) -> usize {
    let doublings = index.checked_sub(EQUAL_PARTS).map_or(0, |past| 1 + past / 500);
    first.max(SMALLEST_PART << doublings)
}

impl Object {
    fn wait_for<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.remote.runtime.block_on(self.unless_stopped(future))
    }

    async fn unless_stopped<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.stop.run_until_cancelled(future).await.ok_or_else(errors::cancelled)
    }

    /// Retries a request that makes something. An attempt in flight is never dropped: the
    /// clean-up must come after it, or the store could act on it later.
    async fn see_through<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut attempts = self.remote.requests.patient(Verb::Put);
        loop {
            let turn = self.unless_stopped(attempts.turn()).await?;
            match attempts.send(turn, attempt()).await {
                Ok(value) => return Ok(value),
                Err(failure) => self.unless_stopped(attempts.back_off(failure)).await??,
            }
        }
    }

    async fn put(&self, content: PutPayload) -> Result<()> {
        let path = self.remote.path(&self.key)?;
        let attempt = || {
            self.may_exist.store(true, Ordering::Relaxed);
            self.remote.put_once(&path, &content)
        };
        Ok(self.see_through(attempt).await?)
    }

    /// Opens the multipart upload on first use.
    async fn upload_id(&self, path: &Path) -> Result<&String, Failure> {
        let attempt = || async {
            let service = &self.remote.service;
            let created =
                service.uploads().create_multipart_opts(path, service.attributes().into()).await;
            created.map_err(Failure::from).inspect_err(|failure| {
                self.may_have_strays.fetch_or(failure.cause == Cause::Broken, Ordering::Relaxed);
            })
        };
        self.upload_id
            .get_or_init(|| self.see_through(attempt))
            .await
            .as_ref()
            .map_err(Clone::clone)
    }

    async fn put_part(&self, index: usize, content: PutPayload) -> Result<PartId> {
        let path = self.remote.path(&self.key)?;
        let id = self.upload_id(&path).await?;
        let uploads = self.remote.service.uploads();
        let attempt = || async { Ok(uploads.put_part(&path, id, index, content.clone()).await?) };
        let requests = &self.remote.requests;
        let part = if self.remote.service.keeps_late_parts() {
            self.see_through(attempt).await?
        } else {
            self.unless_stopped(requests.patient(Verb::Put).run(attempt)).await??
        };
        requests.counters.bytes_written.add(content.content_length() as u64);
        Ok(part)
    }

    async fn complete(&self, parts: Vec<PartId>, length: u64) -> Result<()> {
        let path = self.remote.path(&self.key)?;
        let id = self.upload_id(&path).await?;
        let attempt = || async {
            self.may_exist.store(true, Ordering::Relaxed);
            Ok(self.remote.service.uploads().complete_multipart(&path, id, parts.clone()).await?)
        };
        match self.see_through(attempt).await {
            Ok(_) => {}
            // An earlier attempt may have succeeded, and only its reply been lost.
            Err(failure) if failure.cause == Cause::NoUpload => {
                let read = || self.remote.read_tail_once(&path, 1);
                let found = self.remote.requests.patient(Verb::Get).run(read);
                if !self.unless_stopped(found).await?.is_ok_and(|(found, _)| found == length) {
                    return Err(failure.into());
                }
            }
            Err(failure) => return Err(failure.into()),
        }
        // The object is whole whether or not this works.
        let _ = self.unless_stopped(self.abort_strays()).await;
        Ok(())
    }

    /// Waits for the requests in flight, then takes back whatever they made.
    async fn remove(&self) -> Result<(), Failure> {
        self.tasks.close();
        self.tasks.wait().await;
        let path = self.remote.path(&self.key)?;
        let mut outcome = Ok(());
        if let Some(Ok(id)) = self.upload_id.get() {
            outcome = self.remote.abort_upload(&self.key, id).await;
        }
        if self.may_exist.load(Ordering::Relaxed) {
            let attempts = self.remote.requests.patient(Verb::Delete);
            outcome = outcome.and(self.remote.delete_one(&path, attempts).await);
        }
        outcome = outcome.and(self.abort_strays().await);
        if self.upload_id.initialized() || self.may_exist.load(Ordering::Relaxed) {
            outcome?;
            return self.remote.remove_empty_folders(std::slice::from_ref(&self.key)).await;
        }
        outcome
    }

    async fn abort_strays(&self) -> Result<(), Failure> {
        if self.may_have_strays.load(Ordering::Relaxed) {
            let uploads = self.remote.open_uploads(&self.key).await?;
            for upload in uploads.into_iter().filter(|upload| upload.key == self.key) {
                self.remote.abort_upload(&self.key, &upload.id).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_parts_still_reach_terabytes_within_the_rules() {
        let sizes: Vec<_> = (0..MOST_PARTS).map(|index| part_size(index, 0) as u64).collect();
        assert!(sizes.iter().all(|size| (5 << 20..=5 << 30).contains(size)));
        assert!(sizes[..EQUAL_PARTS].iter().all(|size| *size == sizes[0]));
        assert!(sizes.iter().sum::<u64>() > 4 << 40);
    }
}
