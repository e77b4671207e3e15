//! Lists objects, and unfinished multipart uploads.

use chrono::DateTime;
use http::header::SERVER;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use roxmltree::{Document, Node};

use super::Remote;
use super::failure::{Cause, Failure};
use super::replies::text;
use super::retry::Verb;
use crate::base::error::{Error, Result};
use crate::store::listing::{Entry, OpenUpload, Page};

/// One reply to S3's `ListMultipartUploads`. Its keys start at the bucket.
struct UploadsPage {
    uploads: Vec<OpenUpload>,
    /// The key and the id to go on from.
    next: Option<(String, String)>,
    is_from_minio: bool,
}

impl Remote {
    pub(in crate::store) async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let page = self.page(prefix, token, true).await?;
            keys.extend(page.entries.into_iter().map(|entry| entry.key));
            token = page.next;
            if token.is_none() {
                return Ok(keys);
            }
        }
    }

    pub(in crate::store) async fn page(
        &self,
        prefix: &str,
        token: Option<String>,
        is_deep: bool,
    ) -> Result<Page> {
        let slash = if prefix.is_empty() { "" } else { "/" };
        let start = format!("{}{prefix}{slash}", self.prefix);
        let attempt = || async {
            let (page_token, delimiter) = (token.clone(), (!is_deep).then_some("/".into()));
            let options = PaginatedListOptions { page_token, delimiter, ..Default::default() };
            match self.service.pages().list_paginated(Some(&start), options).await {
                // A key such as `a//b` is someone else's, and asking again would not help.
                Err(object_store::Error::InvalidPath { source }) => {
                    Err(Error::invalid(source.to_string()).into())
                }
                page => Ok(page?),
            }
        };
        let page = self.requests.patient(Verb::List).run(attempt).await?;
        let key_of = |path: &Path| {
            let name = path.as_ref();
            name.starts_with(&start).then(|| name[self.prefix.len()..].to_owned())
        };
        let entries = page.result.objects.iter().filter_map(|object| {
            let (bytes, modified) = (object.size, object.last_modified.into());
            Some(Entry { key: key_of(&object.location)?, bytes, modified, is_object: true })
        });
        let folders = page.result.common_prefixes.iter().filter_map(key_of).collect();
        Ok(Page { entries: entries.collect(), folders, next: page.page_token })
    }

    pub(in crate::store) fn lists_uploads(&self) -> bool {
        self.service.lists_uploads()
    }

    /// The open uploads whose keys start with this text.
    pub(in crate::store) async fn open_uploads(
        &self,
        start: &str,
    ) -> Result<Vec<OpenUpload>, Failure> {
        let start = format!("{}{start}", self.prefix);
        let (mut prefix, mut after, mut found) = (start.as_str(), None, Vec::new());
        if self.service.lists_only_folders() {
            prefix = prefix.trim_end_matches(|character| character != '/');
        }
        while self.lists_uploads() {
            let attempt = || self.list_uploads_once(prefix, after.as_ref());
            let page = self.requests.brief(Verb::List).run(attempt).await?;
            // MinIO answers for a whole key or a whole bucket, and finds nothing in between.
            if page.is_from_minio && page.uploads.is_empty() && prefix.ends_with('/') {
                prefix = "";
                continue;
            }
            for mut upload in page.uploads {
                if upload.key.starts_with(&start) {
                    upload.key.drain(..self.prefix.len());
                    found.push(upload);
                }
            }
            if page.next.is_none() || page.next == after {
                break;
            }
            after = page.next;
        }
        Ok(found)
    }

    async fn list_uploads_once(
        &self,
        prefix: &str,
        after: Option<&(String, String)>,
    ) -> Result<UploadsPage, Failure> {
        let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let mut query = format!("prefix={}&uploads=", escaped(prefix));
        if let Some((key, id)) = after {
            query += &format!("&key-marker={}", escaped(key));
            // A directory bucket gives none, and takes none.
            if !id.is_empty() {
                query += &format!("&upload-id-marker={}", escaped(id));
            }
        }
        let reply = self.service.list_uploads(&query).await?;
        let is_from_minio = reply.headers().get(SERVER).is_some_and(|name| name == "MinIO");
        parse_uploads(&text(reply.into_body()).await?, is_from_minio)
    }

    /// One that has ended is no error.
    pub(in crate::store) async fn abort_upload(&self, key: &str, id: &str) -> Result<(), Failure> {
        let (path, id) = (self.path(key)?, id.to_owned());
        let attempt = || self.service.abort_upload(&path, &id);
        match self.requests.patient(Verb::Delete).run(attempt).await {
            Err(failure) if matches!(failure.cause, Cause::NoUpload | Cause::NoObject) => Ok(()),
            result => result,
        }
    }
}

fn parse_uploads(xml: &str, is_from_minio: bool) -> Result<UploadsPage, Failure> {
    let document = Document::parse(xml)
        .map_err(|_| Failure::new(Cause::Broken, "the listing of uploads is not XML"))?;
    let listing = document.root_element();
    let field = |node: Node<'_, '_>, name: &str| {
        node.children().find(|child| child.tag_name().name() == name)?.text().map(str::to_owned)
    };
    let upload = |node| {
        let started =
            field(node, "Initiated").and_then(|time| DateTime::parse_from_rfc3339(&time).ok());
        let (key, id) = (field(node, "Key")?, field(node, "UploadId")?);
        Some(OpenUpload { key, id, started: started.map(Into::into) })
    };
    let uploads = listing.children().filter(|node| node.tag_name().name() == "Upload");
    let next = field(listing, "NextKeyMarker")
        .filter(|_| field(listing, "IsTruncated").is_some_and(|truncated| truncated == "true"))
        .map(|key| (key, field(listing, "NextUploadIdMarker").unwrap_or_default()));
    Ok(UploadsPage { uploads: uploads.filter_map(upload).collect(), next, is_from_minio })
}
