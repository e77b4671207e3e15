//! One bucket in memory, with S3's and R2's rules for multipart uploads.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStreamExt;
use md5::{Digest, Md5};
use parking_lot::{Mutex, MutexGuard};
use s3s::dto::{self, ETag, StreamingBlob};
use s3s::{S3, S3Request, S3Response, S3Result, s3_error};

use super::BUCKET;
use super::faults::Effect;

const SMALLEST_PART: usize = 5 << 20;
const PAGE: usize = 1000;
/// Small, so that a few uploads take several pages.
const UPLOADS_PAGE: usize = 2;

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    /// By id.
    pub uploads: BTreeMap<String, OpenUpload>,
    /// When each key was last written. One that came by a control command is always new.
    pub times: BTreeMap<String, SystemTime>,
    /// How far this store's clock is from the machine's.
    pub skew_seconds: i64,
}

impl Contents {
    fn now(&self) -> SystemTime {
        let skew = Duration::from_secs(self.skew_seconds.unsigned_abs());
        if self.skew_seconds < 0 { SystemTime::now() - skew } else { SystemTime::now() + skew }
    }

    pub fn store(&mut self, key: String, content: Bytes) {
        self.times.insert(key.clone(), self.now());
        self.objects.insert(key, content);
    }
}

pub struct OpenUpload {
    pub key: String,
    pub started: SystemTime,
    parts: BTreeMap<i32, (ETag, Bytes)>,
    /// By part, if the upload declared them.
    checksums: Option<BTreeMap<i32, String>>,
}

#[derive(Clone, Default)]
pub struct Bucket(pub Arc<Mutex<Contents>>);

type Reply<T> = S3Result<S3Response<T>>;

impl Bucket {
    fn named(&self, name: &str) -> S3Result<MutexGuard<'_, Contents>> {
        if name == BUCKET { Ok(self.0.lock()) } else { Err(s3_error!(NoSuchBucket)) }
    }
}

fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

async fn drain(body: Option<StreamingBlob>) -> S3Result<Bytes> {
    let Some(body) = body else { return Ok(Bytes::new()) };
    let pieces: Vec<Bytes> = body.try_collect().await.map_err(|_| s3_error!(IncompleteBody))?;
    Ok(if let [only] = &pieces[..] { only.clone() } else { pieces.concat().into() })
}

/// As on S3, the same bytes get the same tag. Clients that send no checksum compare it with their MD5.
fn e_tag(content: &[u8], checksum: Option<&String>) -> ETag {
    ETag::Strong(match checksum {
        Some(_) => format!("{:08x}", crc32c::crc32c(content)),
        None => Md5::digest(content).iter().map(|byte| format!("{byte:02x}")).collect(),
    })
}

#[async_trait::async_trait]
impl S3 for Bucket {
    async fn put_object(
        &self,
        S3Request { input, .. }: S3Request<dto::PutObjectInput>,
    ) -> Reply<dto::PutObjectOutput> {
        let content = drain(input.body).await?;
        let e_tag = Some(e_tag(&content, input.checksum_crc32c.as_ref()));
        self.named(&input.bucket)?.store(input.key, content);
        Ok(S3Response::new(dto::PutObjectOutput { e_tag, ..Default::default() }))
    }

    async fn get_object(
        &self,
        S3Request { input, extensions, .. }: S3Request<dto::GetObjectInput>,
    ) -> Reply<dto::GetObjectOutput> {
        let object = self.named(&input.bucket)?.objects.get(&input.key).cloned();
        let mut content = object.ok_or_else(|| s3_error!(NoSuchKey))?;
        let mut content_range = None;
        if let Some(range) = input.range.filter(|_| extensions.get() != Some(&Effect::IgnoreRange))
        {
            let range = range.check(content.len() as u64)?;
            let last = range.end.checked_sub(1).ok_or_else(|| s3_error!(InvalidRange))?;
            content_range = Some(format!("bytes {}-{last}/{}", range.start, content.len()));
            content = content.slice(range.start as usize..range.end as usize);
        }
        Ok(S3Response::new(dto::GetObjectOutput {
            content_length: Some(content.len() as i64),
            content_range,
            body: Some(s3s::Body::from(content).into()),
            e_tag: Some(ETag::Strong("0".into())),
            last_modified: Some(SystemTime::now().into()),
            ..Default::default()
        }))
    }

    async fn delete_object(
        &self,
        S3Request { input, .. }: S3Request<dto::DeleteObjectInput>,
    ) -> Reply<dto::DeleteObjectOutput> {
        self.named(&input.bucket)?.objects.remove(&input.key);
        Ok(S3Response::new(Default::default()))
    }

    async fn delete_objects(
        &self,
        S3Request { input, .. }: S3Request<dto::DeleteObjectsInput>,
    ) -> Reply<dto::DeleteObjectsOutput> {
        let mut contents = self.named(&input.bucket)?;
        if input.delete.objects.len() > PAGE {
            return Err(s3_error!(MalformedXML));
        }
        let deleted = input.delete.objects.into_iter().map(|object| {
            contents.objects.remove(&object.key);
            dto::DeletedObject { key: Some(object.key), ..Default::default() }
        });
        let deleted = Some(deleted.collect());
        Ok(S3Response::new(dto::DeleteObjectsOutput { deleted, ..Default::default() }))
    }

    async fn list_objects_v2(
        &self,
        S3Request { input, .. }: S3Request<dto::ListObjectsV2Input>,
    ) -> Reply<dto::ListObjectsV2Output> {
        let contents = self.named(&input.bucket)?;
        let prefix = input.prefix.unwrap_or_default();
        let start =
            input.continuation_token.map_or(Bound::Included(prefix.clone()), Bound::Excluded);
        let mut found = contents
            .objects
            .range((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(&prefix))
            .map(|(key, content)| dto::Object {
                key: Some(key.clone()),
                size: Some(content.len() as i64),
                last_modified: Some(contents.times.get(key).map_or(contents.now(), |t| *t).into()),
                ..Default::default()
            });
        let page: Vec<_> = found.by_ref().take(PAGE).collect();
        let next_continuation_token = found.next().and_then(|_| page.last()?.key.clone());
        Ok(S3Response::new(dto::ListObjectsV2Output {
            is_truncated: Some(next_continuation_token.is_some()),
            next_continuation_token,
            contents: Some(page),
            ..Default::default()
        }))
    }

    async fn create_multipart_upload(
        &self,
        S3Request { input, .. }: S3Request<dto::CreateMultipartUploadInput>,
    ) -> Reply<dto::CreateMultipartUploadOutput> {
        let id = new_id();
        let mut contents = self.named(&input.bucket)?;
        let (key, started) = (input.key.clone(), contents.now());
        let checksums = input.checksum_algorithm.map(|_| BTreeMap::new());
        let upload = OpenUpload { key, started, parts: BTreeMap::new(), checksums };
        contents.uploads.insert(id.clone(), upload);
        Ok(S3Response::new(dto::CreateMultipartUploadOutput {
            key: Some(input.key),
            upload_id: Some(id),
            ..Default::default()
        }))
    }

    async fn upload_part(
        &self,
        S3Request { input, .. }: S3Request<dto::UploadPartInput>,
    ) -> Reply<dto::UploadPartOutput> {
        if !(1..=10_000).contains(&input.part_number) {
            return Err(s3_error!(InvalidArgument, "Part numbers run from 1 to 10000"));
        }
        let content = drain(input.body).await?;
        let mut contents = self.named(&input.bucket)?;
        let upload = contents.uploads.get_mut(&input.upload_id);
        let upload = upload.ok_or_else(|| s3_error!(NoSuchUpload))?;
        match (&mut upload.checksums, input.checksum_crc32c.clone()) {
            (Some(checksums), Some(checksum)) => _ = checksums.insert(input.part_number, checksum),
            (None, None) => {}
            _ => return Err(s3_error!(InvalidRequest, "The checksum is not the one declared")),
        }
        let e_tag = e_tag(&content, input.checksum_crc32c.as_ref());
        upload.parts.insert(input.part_number, (e_tag.clone(), content));
        Ok(S3Response::new(dto::UploadPartOutput {
            e_tag: Some(e_tag),
            checksum_crc32c: input.checksum_crc32c,
            ..Default::default()
        }))
    }

    async fn complete_multipart_upload(
        &self,
        S3Request { input, .. }: S3Request<dto::CompleteMultipartUploadInput>,
    ) -> Reply<dto::CompleteMultipartUploadOutput> {
        let mut contents = self.named(&input.bucket)?;
        let upload = contents.uploads.get(&input.upload_id);
        let upload = upload.ok_or_else(|| s3_error!(NoSuchUpload))?;
        let listed = input.multipart_upload.and_then(|upload| upload.parts).unwrap_or_default();
        if listed.is_empty() || !listed.is_sorted_by(|a, b| a.part_number < b.part_number) {
            return Err(s3_error!(InvalidPartOrder));
        }
        let mut parts: Vec<&[u8]> = Vec::new();
        for part in listed {
            if parts.last().is_some_and(|before| before.len() < SMALLEST_PART) {
                return Err(s3_error!(EntityTooSmall));
            }
            let checksum = upload.checksums.as_ref().and_then(|all| all.get(&part.part_number?));
            if checksum != part.checksum_crc32c.as_ref() {
                return Err(s3_error!(InvalidRequest, "A part is listed without its checksum"));
            }
            match part.part_number.and_then(|number| upload.parts.get(&number)) {
                Some((e_tag, content)) if Some(e_tag) == part.e_tag.as_ref() => parts.push(content),
                _ => return Err(s3_error!(InvalidPart)),
            }
        }
        // Cloudflare R2's rule.
        if let [first, between @ .., last] = &parts[..]
            && (between.iter().any(|part| part.len() != first.len()) || last.len() > first.len())
        {
            return Err(s3_error!(InvalidPart, "All parts but the last must have one length"));
        }
        let content = parts.concat().into();
        contents.store(input.key.clone(), content);
        contents.uploads.remove(&input.upload_id);
        Ok(S3Response::new(dto::CompleteMultipartUploadOutput {
            key: Some(input.key),
            e_tag: Some(ETag::Strong(new_id())),
            ..Default::default()
        }))
    }

    async fn abort_multipart_upload(
        &self,
        S3Request { input, .. }: S3Request<dto::AbortMultipartUploadInput>,
    ) -> Reply<dto::AbortMultipartUploadOutput> {
        let upload = self.named(&input.bucket)?.uploads.remove(&input.upload_id);
        upload.map(|_| S3Response::new(Default::default())).ok_or_else(|| s3_error!(NoSuchUpload))
    }

    async fn list_multipart_uploads(
        &self,
        S3Request { input, .. }: S3Request<dto::ListMultipartUploadsInput>,
    ) -> Reply<dto::ListMultipartUploadsOutput> {
        let contents = self.named(&input.bucket)?;
        let prefix = input.prefix.unwrap_or_default();
        let after = input.key_marker.as_ref().zip(input.upload_id_marker.as_ref());
        let all = contents.uploads.iter().map(|(id, upload)| (&upload.key, id, upload.started));
        let mut found: Vec<_> = all
            .filter(|(key, id, _)| key.starts_with(&prefix) && Some((*key, *id)) > after)
            .collect();
        found.sort();
        let last = found.get(UPLOADS_PAGE).map(|_| found[UPLOADS_PAGE - 1]);
        let uploads =
            found.iter().take(UPLOADS_PAGE).map(|&(key, id, started)| dto::MultipartUpload {
                key: Some(key.clone()),
                upload_id: Some(id.clone()),
                initiated: Some(started.into()),
                ..Default::default()
            });
        Ok(S3Response::new(dto::ListMultipartUploadsOutput {
            uploads: Some(uploads.collect()),
            is_truncated: Some(last.is_some()),
            next_key_marker: last.map(|last| last.0.clone()),
            next_upload_id_marker: last.map(|last| last.1.clone()),
            ..Default::default()
        }))
    }
}
