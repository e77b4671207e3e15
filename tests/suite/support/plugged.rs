//! A caller's own store: `InMemory`, with a count of open uploads and with faults on request.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};
use parking_lot::Mutex;

#[derive(Debug, Default)]
pub struct Plugged {
    inner: InMemory,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    open_uploads: AtomicUsize,
    faults: Mutex<Vec<(&'static str, Error)>>,
}

impl Plugged {
    pub fn open_uploads(&self) -> usize {
        self.shared.open_uploads.load(SeqCst)
    }

    /// Fails the next `get`, `put`, `part`, `complete` or `abort`.
    pub fn fail_once(&self, call: &'static str, error: Error) {
        self.shared.faults.lock().push((call, error));
    }
}

impl Shared {
    fn pass(&self, call: &str) -> Result<()> {
        let mut faults = self.faults.lock();
        let place = faults.iter().position(|fault| fault.0 == call);
        place.map_or(Ok(()), |place| Err(faults.remove(place).1))
    }
}

impl fmt::Display for Plugged {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Plugged")
    }
}

#[async_trait]
impl ObjectStore for Plugged {
    async fn put_opts(
        &self,
        path: &Path,
        content: PutPayload,
        how: PutOptions,
    ) -> Result<PutResult> {
        self.shared.pass("put")?;
        self.inner.put_opts(path, content, how).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.shared.open_uploads.fetch_add(1, SeqCst);
        Ok(Box::new(Upload(self.inner.put_multipart_opts(path, how).await?, self.shared.clone())))
    }

    async fn get_opts(&self, path: &Path, how: GetOptions) -> Result<GetResult> {
        self.shared.pass("get")?;
        self.inner.get_opts(path, how).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("Dovetail does not need this")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("Dovetail does not need this")
    }
}

#[derive(Debug)]
struct Upload(Box<dyn MultipartUpload>, Arc<Shared>);

#[async_trait]
impl MultipartUpload for Upload {
    /// As in `object_store`'s own stores, a part that fails has still taken its place.
    fn put_part(&mut self, content: PutPayload) -> UploadPart {
        let (sent, shared) = (self.0.put_part(content), self.1.clone());
        Box::pin(async move { sent.await.and(shared.pass("part")) })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.1.pass("complete")?;
        self.1.open_uploads.fetch_sub(1, SeqCst);
        self.0.complete().await
    }

    async fn abort(&mut self) -> Result<()> {
        self.1.pass("abort")?;
        self.1.open_uploads.fetch_sub(1, SeqCst);
        self.0.abort().await
    }
}
