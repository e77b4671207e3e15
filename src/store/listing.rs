//! Listings with sizes and times, a page at a time, for the tools that look at a whole root.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use futures::stream::{self, BoxStream, StreamExt};

use super::root::{Backend, blocking};
use super::{Root, key};
use crate::base::error::{ErrorKind, Result};

#[derive(Clone, Debug)]
pub struct Entry {
    /// Relative to the root. It is any text at all if someone else put it there.
    pub key: String,
    pub bytes: u64,
    /// By the store's clock.
    pub modified: SystemTime,
    /// False for a link, a device or a folder that is not entered.
    pub is_object: bool,
}

/// A multipart upload that was neither completed nor aborted.
#[derive(Clone, Debug)]
pub struct OpenUpload {
    pub key: String,
    pub id: String,
    /// By the store's clock, if it says.
    pub started: Option<SystemTime>,
}

#[derive(Default)]
pub(super) struct Page {
    pub entries: Vec<Entry>,
    /// Those whose contents are not among the entries.
    pub folders: Vec<String>,
    /// What asks for the next page.
    pub next: Option<String>,
}

/// Which page to ask for.
struct Cursor {
    prefix: String,
    token: Option<String>,
    is_deep: bool,
}

impl Entry {
    pub(super) fn other(key: String) -> Self {
        Self { key, bytes: 0, modified: SystemTime::UNIX_EPOCH, is_object: false }
    }
}

impl Root {
    /// All that is below a prefix of whole segments, in no set order. It follows no link. Where it
    /// goes folder by folder, it enters only those that are wanted.
    pub(crate) fn scan(
        self: &Arc<Self>,
        prefix: String,
        is_wanted: fn(&str) -> bool,
    ) -> BoxStream<'static, Result<Vec<Entry>>> {
        let start = |prefix| Cursor { prefix, token: None, is_deep: true };
        let next_page = move |(root, mut waiting): (Arc<Self>, Vec<Cursor>)| async move {
            let Some(Cursor { prefix, token, mut is_deep }) = waiting.pop() else {
                return Ok(None);
            };
            let page = match root.page(&prefix, token.clone(), is_deep).await {
                // Someone else's key, such as `a//b`, spoils any page that it is on.
                Err(error) if error.kind() == ErrorKind::InvalidArgument && token.is_none() => {
                    is_deep = false;
                    root.page(&prefix, None, is_deep).await
                }
                page => page,
            };
            let Page { mut entries, folders, next } = page?;
            waiting.extend(next.map(|token| Cursor { prefix, token: Some(token), is_deep }));
            for folder in folders {
                if key::is_valid(&folder) && is_wanted(&folder) {
                    waiting.push(start(folder));
                } else {
                    entries.push(Entry::other(folder));
                }
            }
            Ok(Some((entries, (root, waiting))))
        };
        stream::try_unfold((self.clone(), vec![start(prefix)]), next_page).boxed()
    }

    /// The keys of the folders just below a prefix, which may be empty, and what lies beside them.
    pub(crate) async fn children(&self, prefix: &str) -> Result<(BTreeSet<String>, Vec<Entry>)> {
        let start = if prefix.is_empty() { 0 } else { prefix.len() + 1 };
        let (mut folders, mut entries, mut token) = (BTreeSet::new(), Vec::new(), None);
        loop {
            let page = self.page(prefix, token, false).await?;
            folders.extend(page.folders);
            for entry in page.entries {
                // Not every store of S3's kin heeds a delimiter.
                match entry.key[start..].find('/') {
                    Some(end) => _ = folders.insert(entry.key[..start + end].to_owned()),
                    None => entries.push(entry),
                }
            }
            token = page.next;
            if token.is_none() {
                return Ok((folders, entries));
            }
        }
    }

    async fn page(&self, prefix: &str, token: Option<String>, is_deep: bool) -> Result<Page> {
        if !prefix.is_empty() {
            key::check(prefix)?;
        }
        match &self.backend {
            Backend::Folder(folder) => {
                let prefix = prefix.to_owned();
                blocking(folder, move |folder| folder.page(&prefix)).await
            }
            Backend::Remote(remote) => remote.page(prefix, token, is_deep).await,
        }
        .map_err(|error| self.failed("list", prefix, error))
    }

    /// Whether the store keeps unfinished uploads apart from its objects, and can list them.
    pub(crate) fn lists_uploads(&self) -> bool {
        matches!(&self.backend, Backend::Remote(remote) if remote.lists_uploads())
    }

    /// The open uploads whose keys start with this text, if the store [lists](Self::lists_uploads).
    pub(crate) async fn open_uploads(&self, start: &str) -> Result<Vec<OpenUpload>> {
        let Backend::Remote(remote) = &self.backend else { return Ok(Vec::new()) };
        let uploads = remote.open_uploads(start).await;
        uploads.map_err(|failure| self.failed("list the uploads in", start, failure.into()))
    }

    /// One that has ended is no error.
    pub(crate) async fn abort_upload(&self, key: &str, id: &str) -> Result<()> {
        key::check(key)?;
        let Backend::Remote(remote) = &self.backend else { return Ok(()) };
        let aborted = remote.abort_upload(key, id).await;
        aborted.map_err(|failure| self.failed("abort the upload of", key, failure.into()))
    }
}
