//! Reading through a `Stream`, whose items must own their bytes.

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::{OwnedRecords, Reader};
use crate::base::error::Result;

impl Reader {
    /// The rest of the records as a stream, which ends after an error. Each item is a copy that no
    /// longer counts in the client's budget; [`next`](Self::next) copies nothing.
    ///
    /// ```
    /// # use dovetail::{Client, Tracker, WriterOptions};
    /// use futures::TryStreamExt;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # futures::executor::block_on(async {
    /// # let client = Client::new([("root", folder.path().to_str().unwrap())])?;
    /// # let tracker = Tracker::new(&client, "stream")?;
    /// # let shuffle = tracker.register_shuffle(0, 1, 1)?;
    /// # let mut writer = client.writer(&shuffle, 0, 0, WriterOptions::default())?;
    /// # writer.write(0, b"row").await?;
    /// # tracker.register(&writer.commit().await?.location, b"")?;
    /// let mut stream = client.reader(&[tracker.plan(0, 0..1, 0..1)?])?.into_stream();
    /// while let Some(owned) = stream.try_next().await? {
    ///     assert_eq!(owned.records().data(), b"row");
    /// }
    /// # Ok::<(), dovetail::Error>(())
    /// # }).unwrap();
    /// ```
    pub fn into_stream(self) -> BoxStream<'static, Result<OwnedRecords>> {
        let step = |mut reader: Self| async move {
            let records = reader.next().await?.map(OwnedRecords::from);
            Ok(records.map(|records| (records, reader)))
        };
        stream::try_unfold(self, step).fuse().boxed()
    }
}
