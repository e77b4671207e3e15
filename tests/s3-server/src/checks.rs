//! What S3 checks in a request besides its signature.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use md5::{Digest, Md5};
use ring::digest::{SHA256, digest};

pub const CRC32C: &str = "x-amz-checksum-crc32c";
pub const ALGORITHM: &str = "x-amz-checksum-algorithm";

/// The error code, if the body is not what a header says.
pub fn mismatch(headers: &HeaderMap, body: &[u8]) -> Option<&'static str> {
    let crc32c = || STANDARD.encode(crc32c::crc32c(body).to_be_bytes());
    if headers.get(CRC32C).is_some_and(|given| *given != crc32c()) {
        return Some("BadDigest");
    }
    if headers.get("content-md5").is_some_and(|given| *given != STANDARD.encode(Md5::digest(body)))
    {
        return Some("BadDigest");
    }
    let signed = headers.get("x-amz-content-sha256").filter(|given| given.len() == 64)?;
    (*signed != hex::encode(digest(&SHA256, body))).then_some("XAmzContentSHA256Mismatch")
}

pub fn is_signed_for(headers: &HeaderMap, region: &str) -> bool {
    let signature = headers.get("authorization").and_then(|signature| signature.to_str().ok());
    signature.is_some_and(|signature| signature.contains(&format!("/{region}/s3/")))
}

/// A session token expires only if it ends in `-until-` and the milliseconds since 1970.
pub fn has_expired(token: &str) -> bool {
    let end = token.rsplit_once("-until-").and_then(|(_, end)| end.parse::<u128>().ok());
    end.is_some_and(|end| SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() > end)
}
