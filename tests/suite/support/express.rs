//! A mock of one directory bucket of S3 Express, with the rules of Amazon's API reference.
//!
//! It takes the client's own keys only to create a session, and checks each signature. It has no
//! MD5 for uploads and one storage class. Its listings are in no order, take only prefixes that end
//! in a slash, have opaque markers and pages of two, and show the folders of open uploads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{SHA256, digest};
use ring::hmac;

use super::web::{Call, Reply, Web, crc32c, elements, escape, ranged, refusal, reply, with_header};

pub const BUCKET: &str = "shuffle--usw2-az1--x-s3";
pub const SESSION_TOKEN: &str = "x-amz-s3session-token";
const OWN_KEYS: [&str; 3] = ["own-key", "own-secret", "own-token"];
const CRC32C: &str = "x-amz-checksum-crc32c";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct ExpressServer {
    pub web: Web,
    pub bucket: Arc<Mutex<Bucket>>,
}

#[derive(Default)]
pub struct Bucket {
    pub objects: BTreeMap<String, Bytes>,
    times: BTreeMap<String, DateTime<Utc>>,
    /// By id: the object's key, and its parts by number.
    pub uploads: BTreeMap<String, (String, BTreeMap<usize, Bytes>)>,
    /// Sessions are numbered from 0.
    pub sessions: usize,
    pub expired_sessions: usize,
    /// Five minutes, unless it is set.
    pub session_life: Option<Duration>,
}

impl ExpressServer {
    pub fn start() -> Self {
        let bucket = Arc::new(Mutex::new(Bucket::default()));
        let shared = bucket.clone();
        Self { web: Web::start(move |call| shared.lock().admit(call)), bucket }
    }

    pub fn settings(&self, prefix: &str) -> Vec<(String, String)> {
        let keys = ["s3.access-key", "s3.secret-key", "s3.session-token"].into_iter().zip(OWN_KEYS);
        let root = format!("s3://{BUCKET}/{prefix}");
        let all = keys.chain([("root", &*root), ("s3.endpoint", &self.web.url)]);
        all.map(|(name, value)| (name.into(), value.into())).collect()
    }
}

/// Signature Version 4, for the service `s3express` in the zone's region.
fn is_signed_with(call: &Call, access_key: &str, secret_key: &str) -> bool {
    let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let is_signed = |name: &&str| {
        let listed = call.header("authorization").split([';', ',', '=']).any(|it| it == *name);
        listed || *name == "host" || name.starts_with("x-amz-")
    };
    let names = BTreeSet::from_iter(call.headers.keys().map(|it| it.as_str()).filter(is_signed));
    let listed = Vec::from_iter(names.iter().copied()).join(";");
    let query = call.query.iter().map(|(name, value)| format!("{name}={}", escaped(value)));
    let request = [
        call.method.to_string(),
        Vec::from_iter(call.path.split('/').map(escaped)).join("/"),
        Vec::from_iter(query).join("&"),
        names.iter().map(|name| [name, ":", call.header(name), "\n"].concat()).collect(),
        listed.clone(),
        call.header("x-amz-content-sha256").into(),
    ];
    let time = call.header("x-amz-date");
    let scope = format!("{}/us-west-2/s3express/aws4_request", &time[..8]);
    let hash = hex::encode(digest(&SHA256, request.join("\n").as_bytes()));
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{hash}");
    let sign = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{secret_key}").into(), sign);
    call.header("authorization")
        == format!(
            "AWS4-HMAC-SHA256 Credential={access_key}/{scope}, SignedHeaders={listed}, Signature={}",
            hex::encode(signature)
        )
}

/// The two items that follow a marker, in the order of their hashes, and the next marker.
fn page(items: impl Iterator<Item = (String, String)>, after: &str) -> (String, Option<String>) {
    let marker = |name: String| hex::encode(digest(&SHA256, name.as_bytes()));
    let all: BTreeMap<_, _> = items.map(|(name, xml)| (marker(name), xml)).collect();
    let rest: Vec<_> = all.into_iter().filter(|(marker, _)| marker.as_str() > after).collect();
    let xml = rest.iter().take(2).map(|item| item.1.as_str()).collect();
    (xml, rest.get(2).map(|_| rest[1].0.clone()))
}

impl Bucket {
    fn admit(&mut self, call: &Call) -> Reply {
        let Some(key) = call.path.strip_prefix(&format!("/{BUCKET}")) else {
            return refusal(404, "NoSuchBucket");
        };
        let own_token = call.header("x-amz-security-token");
        if call.query.contains_key("session") {
            return match is_signed_with(call, OWN_KEYS[0], OWN_KEYS[1]) && own_token == OWN_KEYS[2]
            {
                true => self.create_session(),
                false => refusal(403, "SignatureDoesNotMatch"),
            };
        }
        let session = call.header(SESSION_TOKEN).strip_prefix("token-of-session-");
        match session.and_then(|number| number.parse::<usize>().ok()) {
            Some(number) if number < self.expired_sessions => refusal(400, "ExpiredToken"),
            Some(number)
                if own_token.is_empty()
                    && is_signed_with(
                        call,
                        &format!("key{number}"),
                        &format!("secret{number}"),
                    ) =>
            {
                self.answer(call, key.trim_start_matches('/'))
            }
            _ => refusal(403, "AccessDenied"),
        }
    }

    fn create_session(&mut self) -> Reply {
        let life = self.session_life.unwrap_or(Duration::from_secs(300));
        let (number, end) = (self.sessions, DateTime::<Utc>::from(SystemTime::now() + life));
        self.sessions += 1;
        let session = format!(
            "<CreateSessionResult><Credentials><SessionToken>token-of-session-{number}</SessionToken>\
             <SecretAccessKey>secret{number}</SecretAccessKey><AccessKeyId>key{number}</AccessKeyId>\
             <Expiration>{}</Expiration></Credentials></CreateSessionResult>",
            end.to_rfc3339()
        );
        reply(200, session)
    }

    fn answer(&mut self, call: &Call, key: &str) -> Reply {
        let (has, method) = (|name: &str| call.query.contains_key(name), call.method.as_str());
        if method == "PUT" && !call.header("content-md5").is_empty() {
            return refusal(501, "NotImplemented");
        }
        if !matches!(call.header("x-amz-storage-class"), "" | "EXPRESS_ONEZONE") {
            return refusal(400, "InvalidStorageClass");
        }
        if !call.header(CRC32C).is_empty() && call.header(CRC32C) != crc32c(&call.body) {
            return refusal(400, "BadDigest");
        }
        let prefix = call.parameter("prefix");
        if !(prefix.is_empty() || prefix.ends_with('/'))
            || has("start-after")
            || has("upload-id-marker")
        {
            return refusal(400, "InvalidRequest");
        }
        if matches!(method, "PUT" | "POST") {
            self.times.insert(key.into(), SystemTime::now().into());
        }
        match (method, key) {
            _ if has("uploadId") => self.continue_upload(call),
            ("GET", "") if has("uploads") => self.list_uploads(call),
            ("GET", "") => self.list(call),
            ("POST", "") => self.delete_several(call),
            ("POST", _) => {
                let id = format!("{:016x}", fastrand::u64(..));
                self.uploads.insert(id.clone(), (key.into(), BTreeMap::new()));
                reply(200, format!("<Result><UploadId>{id}</UploadId></Result>"))
            }
            ("PUT", _) => {
                self.objects.insert(key.into(), call.body.clone());
                reply(200, "")
            }
            ("DELETE", _) => {
                self.objects.remove(key);
                reply(204, "")
            }
            _ => self.objects.get(key).map_or(refusal(404, "NoSuchKey"), |it| ranged(call, it)),
        }
    }

    fn delete_several(&mut self, call: &Call) -> Reply {
        if call.header("content-md5").is_empty() && call.header(CRC32C).is_empty() {
            return refusal(400, "InvalidRequest");
        }
        let request = roxmltree::Document::parse(str::from_utf8(&call.body).unwrap()).unwrap();
        let mut deleted = String::new();
        for key in request.descendants().filter(|node| node.has_tag_name("Key")) {
            self.objects.remove(key.text().unwrap());
            deleted += &format!("<Deleted><Key>{}</Key></Deleted>", escape(key.text().unwrap()));
        }
        reply(200, format!("<DeleteResult>{deleted}</DeleteResult>"))
    }

    fn continue_upload(&mut self, call: &Call) -> Reply {
        let id = call.parameter("uploadId");
        let Some((key, parts)) = self.uploads.get_mut(id) else {
            return refusal(404, "NoSuchUpload");
        };
        let ended = match call.method.as_str() {
            "PUT" => {
                parts.insert(call.parameter("partNumber").parse().unwrap(), call.body.clone());
                return with_header(reply(200, ""), CRC32C, crc32c(&call.body));
            }
            "POST" => {
                let numbers = elements(&call.body, "PartNumber");
                if !numbers.iter().cloned().eq((1..=numbers.len()).map(|it| it.to_string())) {
                    return refusal(400, "InvalidPartOrder");
                }
                let listed: Vec<_> =
                    (1..=numbers.len()).map(|number| &parts[&number][..]).collect();
                if listed.iter().rev().skip(1).any(|part| part.len() < 5 << 20) {
                    return refusal(400, "EntityTooSmall");
                }
                self.objects.insert(key.clone(), listed.concat().into());
                reply(200, "<Result><ETag>\"0\"</ETag></Result>")
            }
            _ => reply(204, ""),
        };
        self.uploads.remove(id);
        ended
    }

    fn list(&self, call: &Call) -> Reply {
        let prefix = call.parameter("prefix");
        let folder = |key: &str| {
            let end = key.strip_prefix(prefix)?.find('/')?;
            let name = escape(&key[..=prefix.len() + end]);
            let xml = format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>");
            (call.parameter("delimiter") == "/").then_some((name, xml))
        };
        let object = |(key, content): (&String, &Bytes)| {
            let xml = format!(
                "<Contents><Key>{}</Key><Size>{}</Size><LastModified>{}</LastModified></Contents>",
                escape(key),
                content.len(),
                self.times[key].to_rfc3339()
            );
            folder(key).unwrap_or((key.clone(), xml))
        };
        let objects = self.objects.iter().filter(|(key, _)| key.starts_with(prefix)).map(object);
        let of_uploads = self.uploads.values().filter_map(|(key, _)| folder(key));
        let (mut xml, next) = page(objects.chain(of_uploads), call.parameter("continuation-token"));
        xml.extend(next.map(|it| format!("<NextContinuationToken>{it}</NextContinuationToken>")));
        reply(200, format!("<ListBucketResult>{xml}</ListBucketResult>"))
    }

    fn list_uploads(&self, call: &Call) -> Reply {
        let upload = |(id, (key, _)): (&String, &(String, _))| {
            let xml = format!(
                "<Upload><Key>{}</Key><UploadId>{id}</UploadId><Initiated>{}</Initiated></Upload>",
                escape(key),
                self.times[key].to_rfc3339()
            );
            key.starts_with(call.parameter("prefix")).then(|| (id.clone(), xml))
        };
        let (mut xml, next) =
            page(self.uploads.iter().filter_map(upload), call.parameter("key-marker"));
        if let Some(next) = next {
            xml += &format!("<IsTruncated>true</IsTruncated><NextKeyMarker>{next}</NextKeyMarker>");
        }
        reply(200, format!("<ListMultipartUploadsResult>{xml}</ListMultipartUploadsResult>"))
    }
}
