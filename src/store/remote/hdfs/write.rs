//! New files: a small one all at once, and a large one as a stream of parts.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Buf;
use hdfs_native::HdfsError;
use hdfs_native::file::FileWriter;
use object_store::PutPayload;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::cluster::Cluster;
use super::errors::while_writing;
use super::folders::Folders;
use crate::base::error::{Error, ErrorKind};
use crate::store::errors::cancelled;
use crate::store::remote::failure::{Cause, Failure};

/// What must move within `request.timeout`, and the most that is sent after a cancel.
const STEP: usize = 1 << 20;

pub(super) struct Writes {
    cluster: Arc<Cluster>,
    folders: Folders,
    streams: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Stream>>>>,
    /// Drafts of failed attempts. They go when the NameNode next shows that it works.
    strays: Mutex<Vec<String>>,
}

/// A file that grows part by part.
#[derive(Default)]
struct Stream {
    /// None before the first part, and after a failure.
    writer: Option<FileWriter>,
    /// The parts that the DataNodes have, and their bytes.
    parts: usize,
    length: usize,
}

impl Writes {
    pub(super) fn new(cluster: Arc<Cluster>, folders: Folders) -> Self {
        Self { cluster, folders, streams: Mutex::default(), strays: Mutex::default() }
    }

    /// Renames a draft into place, so that no reader sees half a snapshot, and so that an attempt
    /// which the NameNode serves late cannot empty the file that a later one wrote.
    pub(super) async fn put(
        self: Arc<Self>,
        name: String,
        data: PutPayload,
    ) -> Result<(), Failure> {
        run_to_the_end(|stop| async move {
            let folder = name.rsplit_once('/').unwrap_or_default().0;
            let draft = format!("{folder}/.draft-{:016x}", fastrand::u64(..));
            let mut writer = self.create(&draft).await.inspect_err(|failure| {
                if failure.cause == Cause::Broken {
                    self.note_stray(&draft);
                }
            })?;
            let outcome = async {
                self.send(&mut writer, &data, 0, &stop).await?;
                self.cluster.transfer(writer.close()).await?;
                let (draft, name) = (draft.as_str(), name.as_str());
                self.cluster
                    .ask(|client| async move { client.rename(draft, name, true).await })
                    .await
            };
            let outcome = outcome.await.inspect_err(|_| self.note_stray(&draft));
            self.delete_strays().await;
            outcome.map_err(while_writing)
        })
        .await
    }

    fn note_stray(&self, draft: &str) {
        let mut strays = self.strays.lock();
        // Past this, the draft of an output still goes with its shuffle.
        if strays.len() < 1000 {
            strays.push(draft.to_owned());
        }
    }

    pub(super) async fn delete_strays(&self) {
        loop {
            let Some(draft) = self.strays.lock().pop() else { return };
            if self.delete(&draft).await.is_err_and(|failure| failure.is_passing()) {
                return self.note_stray(&draft);
            }
        }
    }

    /// Deletes a file, or a folder if it is empty.
    pub(super) async fn delete(&self, name: &str) -> Result<(), Failure> {
        let delete = |client: hdfs_native::Client| async move {
            match client.delete(name, false).await {
                Err(HdfsError::RPCError(class, _)) if class.contains("PathIsNotEmpty") => Ok(()),
                outcome => outcome.map(drop),
            }
        };
        self.cluster.ask(delete).await
    }

    pub(super) fn start_stream(&self, name: String) {
        self.streams.lock().insert(name, Arc::default());
    }

    /// Appends a part and waits until the DataNodes have it, so that a failure costs only one.
    pub(super) async fn put_part(
        self: Arc<Self>,
        name: String,
        index: usize,
        data: PutPayload,
    ) -> Result<(), Failure> {
        let mut stream = self.stream(&name)?.lock_owned().await;
        if index != stream.parts {
            return Err(Error::internal("the parts of an HDFS file came out of order").into());
        }
        run_to_the_end(|stop| async move {
            let end = stream.length + data.content_length();
            let (mut writer, present) = match stream.writer.take() {
                Some(writer) => (writer, 0),
                None if index == 0 => (self.create(&name).await?, 0),
                None => {
                    let length = self.recover(&name, stream.length..=end).await?;
                    let name = name.as_str();
                    let append =
                        self.cluster.ask(|client| async move { client.append(name).await });
                    (append.await?, length - stream.length)
                }
            };
            self.send(&mut writer, &data, present, &stop).await?;
            self.cluster.transfer(sync(&mut writer)).await?;
            *stream = Stream { writer: Some(writer), parts: index + 1, length: end };
            Ok(())
        })
        .await
        .map_err(while_writing)
    }

    pub(super) async fn complete(&self, name: &str) -> Result<(), Failure> {
        let mut stream = self.stream(name)?.lock_owned().await;
        match stream.writer.take() {
            Some(mut writer) => self.cluster.transfer(writer.close()).await,
            None => self.recover(name, stream.length..=stream.length).await.map(drop),
        }
        .map_err(while_writing)?;
        self.streams.lock().remove(name);
        Ok(())
    }

    /// Waits for a part that is on its way, since it may still create the file.
    pub(super) async fn abort(&self, name: &str) -> Result<(), Failure> {
        let stream = self.streams.lock().remove(name);
        if let Some(stream) = stream
            && let Some(mut writer) = stream.lock().await.writer.take()
        {
            let _ = self.cluster.transfer(writer.close()).await;
        }
        self.delete(name).await
    }

    fn stream(&self, name: &str) -> Result<Arc<tokio::sync::Mutex<Stream>>, Failure> {
        let stream = self.streams.lock().get(name).cloned();
        stream.ok_or_else(|| Failure::new(Cause::NoUpload, "the upload has ended"))
    }

    async fn create(&self, name: &str) -> Result<FileWriter, Failure> {
        self.folders.create(&self.cluster, name).await
    }

    /// Sends all but the first `present` bytes.
    async fn send(
        &self,
        writer: &mut FileWriter,
        data: &PutPayload,
        mut present: usize,
        stop: &CancellationToken,
    ) -> Result<(), Failure> {
        for mut chunk in data.iter().cloned() {
            let skipped = present.min(chunk.len());
            chunk.advance(skipped);
            present -= skipped;
            while !chunk.is_empty() {
                if stop.is_cancelled() {
                    let _ = self.cluster.transfer(writer.close()).await;
                    return Err(cancelled().into());
                }
                let step = chunk.split_to(chunk.len().min(STEP));
                self.cluster.transfer(writer.write_bytes(step)).await?;
            }
        }
        Ok(())
    }

    /// Has the NameNode close a file whose writer failed, and returns how much of it is there.
    async fn recover(
        &self,
        name: &str,
        expected: std::ops::RangeInclusive<usize>,
    ) -> Result<usize, Failure> {
        if !self.cluster.ask(|client| async move { client.recover_lease(name).await }).await? {
            return Err(Failure::new(Cause::Broken, "the file is being recovered after a failure"));
        }
        let status = self.cluster.ask(|client| async move { client.get_file_info(name).await });
        Some(status.await?.length).filter(|length| expected.contains(length)).ok_or_else(|| {
            let message = "the DataNodes lost part of the file while it was being written";
            Failure::new(Cause::Final(ErrorKind::Unavailable), message)
        })
    }
}

/// An erasure-coded file cannot be synced, so a failure in the middle of one is final.
async fn sync(writer: &mut FileWriter) -> Result<(), HdfsError> {
    match writer.hsync().await {
        Err(HdfsError::OperationFailed(reason)) if reason.contains("erasure-coded") => Ok(()),
        outcome => outcome,
    }
}

/// A writer that is dropped while healthy holds its DataNodes' threads for good. So the work runs
/// in a task of its own, and a token tells it when nobody waits for it any more.
async fn run_to_the_end<F>(work: impl FnOnce(CancellationToken) -> F) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let stop = CancellationToken::new();
    let _stop_when_dropped = stop.clone().drop_guard();
    tokio::spawn(work(stop)).await.map_err(Error::from)?
}
