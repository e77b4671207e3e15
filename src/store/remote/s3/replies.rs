//! What S3 means by its errors.

use crate::base::error::ErrorKind;
use crate::store::remote::failure::Cause;
use crate::store::remote::replies::{Dialect, Refusal};

/// What Amazon answers in place of a redirect, if either region is one that accounts opt in to.
const OPT_IN_REGION: &str = "IllegalLocationConstraintException";

#[derive(Debug)]
pub(in crate::store::remote) struct Errors;

impl Dialect for Errors {
    fn cause(&self, refusal: &Refusal<'_>) -> Cause {
        let code = refusal.code;
        match (refusal.status, code) {
            // A bare 404 could be from a proxy or a wrong endpoint, and proves nothing.
            (_, "NoSuchKey") => Cause::NoObject,
            (_, "NoSuchUpload") => Cause::NoUpload,
            (416, _) => Cause::NoRange,
            (429, _) | (_, "Throttling" | "ThrottlingException" | "RequestLimitExceeded") => {
                Cause::Throttled
            }
            (503, "ServiceUnavailable") => Cause::Throttled,
            _ if code.starts_with("SlowDown") => Cause::Throttled,
            (_, "ExpiredToken" | "TokenRefreshRequired") => Cause::Expired,
            (401 | 403, _) | (_, "AccessDenied" | "InvalidToken") => {
                Cause::Final(ErrorKind::AccessDenied)
            }
            (_, "EntityTooLarge") => Cause::Final(ErrorKind::LimitExceeded),
            (507, _) | (_, "InvalidPart") => Cause::Final(ErrorKind::Unavailable),
            (501, _) | (_, "EntityTooSmall") => Cause::Final(ErrorKind::InvalidArgument),
            (200 | 408 | 499..=599, _) => Cause::Broken,
            (_, "RequestTimeout" | "IncompleteBody" | "BadDigest" | "OperationAborted") => {
                Cause::Broken
            }
            (_, "XAmzContentSHA256Mismatch" | "XAmzContentChecksumMismatch") => Cause::Broken,
            _ => Cause::Final(ErrorKind::InvalidArgument),
        }
    }

    fn advice(&self, refusal: &Refusal<'_>) -> Option<String> {
        match self.region(refusal) {
            Some(region) => Some(format!("set `s3.region` to {}", region.escape_debug())),
            None if refusal.code == OPT_IN_REGION || refusal.code == "PermanentRedirect" => {
                Some("set `s3.region` to the bucket's region".into())
            }
            None => None,
        }
    }

    fn region(&self, refusal: &Refusal<'_>) -> Option<String> {
        let is_elsewhere = (300..400).contains(&refusal.status)
            || matches!(refusal.code, "AuthorizationHeaderMalformed" | OPT_IN_REGION);
        let named = refusal.headers.get("x-amz-bucket-region").and_then(|name| name.to_str().ok());
        let in_words = || {
            let (before, _) = refusal.xml.text("Message")?.split_once(" location constraint")?;
            before.strip_prefix("The ").filter(|region| region.contains('-'))
        };
        let named = named.or_else(|| refusal.xml.text("Region")).or_else(in_words);
        named.filter(|_| is_elsewhere).map(Into::into)
    }
}
