//! A mock of one bucket in Google Cloud Storage's XML API.
//!
//! Unlike S3, it wants a bearer token, has no bulk delete, and answers 404 to the delete of an
//! object that is not there. Its pages hold two objects, so that every listing has several.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::oauth::TokenService;
use super::web::{Call, Reply, Web, crc32c, elements, escape, ranged, refusal, reply, with_header};

pub const BUCKET: &str = "shuffle_test.example";
const SMALLEST_PART: usize = 5 << 20;

pub struct GcsServer {
    pub web: Web,
    pub bucket: Arc<Mutex<Bucket>>,
}

#[derive(Default)]
pub struct Bucket {
    pub objects: BTreeMap<String, Bytes>,
    times: BTreeMap<String, DateTime<Utc>>,
    /// By id: the object's name, and its parts by number.
    pub uploads: BTreeMap<String, (String, BTreeMap<String, Bytes>)>,
}

impl GcsServer {
    pub fn start(tokens: &TokenService) -> Self {
        let bucket = Arc::new(Mutex::new(Bucket::default()));
        let (shared, accepts) = (bucket.clone(), tokens.verifier());
        let web = Web::start(move |call| match accepts(call) {
            true => shared.lock().answer(call),
            false => refusal(401, "AuthenticationRequired"),
        });
        Self { web, bucket }
    }
}

impl Bucket {
    fn answer(&mut self, call: &Call) -> Reply {
        // The JSON API's description of a bucket that keeps nothing.
        if call.path == format!("/storage/v1/b/{BUCKET}") {
            return reply(200, "{}");
        }
        let (bucket, name) = call.path[1..].split_once('/').unwrap_or((&call.path[1..], ""));
        if bucket != BUCKET {
            return refusal(404, "NoSuchBucket");
        }
        let has_body = matches!(call.method.as_str(), "PUT" | "POST");
        if has_body && call.header("content-length").is_empty() {
            return refusal(411, "MissingContentLength");
        }
        let hash = call.header("x-goog-hash").strip_prefix("crc32c=");
        if hash.is_some_and(|hash| hash != crc32c(&call.body)) {
            return refusal(400, "CrcMismatch");
        }
        if has_body {
            self.times.insert(name.into(), SystemTime::now().into());
        }
        if call.query.contains_key("uploadId") {
            return self.continue_upload(call);
        }
        match (call.method.as_str(), name, call.query.contains_key("uploads")) {
            ("GET", "", true) => self.list_uploads(call),
            ("GET", "", false) => self.list(call),
            ("POST", _, true) => {
                let id = format!("{:016x}", fastrand::u64(..));
                self.uploads.insert(id.clone(), (name.into(), BTreeMap::new()));
                reply(200, format!("<Result><UploadId>{id}</UploadId></Result>"))
            }
            (_, "", _) | ("POST", ..) => refusal(400, "InvalidArgument"),
            ("PUT", ..) => {
                self.objects.insert(name.into(), call.body.clone());
                reply(200, "")
            }
            _ if !self.objects.contains_key(name) => refusal(404, "NoSuchKey"),
            ("DELETE", ..) => {
                self.objects.remove(name);
                reply(204, "")
            }
            _ => ranged(call, &self.objects[name]),
        }
    }

    fn continue_upload(&mut self, call: &Call) -> Reply {
        let id = call.parameter("uploadId");
        let Some((name, parts)) = self.uploads.get_mut(id) else {
            return refusal(404, "NoSuchUpload");
        };
        let ended = match call.method.as_str() {
            "PUT" => {
                parts.insert(call.parameter("partNumber").into(), call.body.clone());
                return with_header(reply(200, ""), "etag", format!("\"{}\"", crc32c(&call.body)));
            }
            "POST" => {
                let numbers = elements(&call.body, "PartNumber");
                let mut listed: Vec<&[u8]> = Vec::new();
                for (number, tag) in numbers.iter().zip(elements(&call.body, "ETag")) {
                    if listed.last().is_some_and(|before| before.len() < SMALLEST_PART) {
                        return refusal(400, "InvalidArgument");
                    }
                    match parts.get(number) {
                        Some(part) if tag.trim_matches('"') == crc32c(part) => listed.push(part),
                        _ => return refusal(400, "InvalidPart"),
                    }
                }
                self.objects.insert(name.clone(), listed.concat().into());
                reply(200, "<Result><ETag>\"0\"</ETag></Result>")
            }
            _ => reply(204, ""),
        };
        self.uploads.remove(id);
        ended
    }

    fn list(&self, call: &Call) -> Reply {
        let (prefix, after) = (call.parameter("prefix"), call.parameter("continuation-token"));
        let mut found = self
            .objects
            .iter()
            .filter(|(name, _)| name.starts_with(prefix) && name.as_str() > after);
        let (mut page, mut last) = (String::new(), String::new());
        for (name, content) in found.by_ref().take(2) {
            last = escape(name);
            page += &format!(
                "<Contents><Key>{last}</Key><Size>{}</Size>\
                 <LastModified>{}</LastModified></Contents>",
                content.len(),
                self.times[name].to_rfc3339()
            );
        }
        if found.next().is_some() {
            page += &format!("<NextContinuationToken>{last}</NextContinuationToken>");
        }
        reply(200, format!("<ListBucketResult>{page}</ListBucketResult>"))
    }

    fn list_uploads(&self, call: &Call) -> Reply {
        let mut page = String::new();
        for (id, (name, _)) in &self.uploads {
            if name.starts_with(call.parameter("prefix")) {
                let name = escape(name);
                page += &format!("<Upload><Key>{name}</Key><UploadId>{id}</UploadId></Upload>");
            }
        }
        reply(200, format!("<ListMultipartUploadsResult>{page}</ListMultipartUploadsResult>"))
    }
}
