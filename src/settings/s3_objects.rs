//! How S3 is asked to keep objects: their encryption and their storage class.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::given::Given;
use super::values::{self, Secret};
use crate::base::error::{Error, Result};

/// Server-side encryption.
#[derive(Clone, Debug, PartialEq)]
pub enum Sse {
    /// With the store's own key.
    S3,
    /// With a key in KMS, or the account's default one.
    Kms { key_id: Option<Secret>, two_layers: bool },
    /// With a key that each request carries, in base64.
    Customer(Secret),
}

impl Sse {
    pub(super) fn from_given(given: &Given) -> Result<Option<Self>> {
        let kms = |two_layers| {
            Ok(Some(Self::Kms { key_id: given.get("s3.sse-key", Secret::parse)?, two_layers }))
        };
        let has_key = given.get("s3.sse-key", Secret::parse)?.is_some();
        match given.get("s3.sse", method)?.unwrap_or("none") {
            "sse-kms" => kms(false),
            "dsse-kms" => kms(true),
            "sse-c" => match given.get("s3.sse-key", customer_key)? {
                Some(key) => Ok(Some(Self::Customer(key))),
                None => Err(Error::in_settings(
                    &["s3.sse"],
                    "`s3.sse` is sse-c, but `s3.sse-key` is missing",
                )),
            },
            _ if has_key => Err(Error::in_settings(
                &["s3.sse-key", "s3.sse"],
                "`s3.sse-key` is set, so `s3.sse` must be sse-kms, dsse-kms or sse-c",
            )),
            "sse-s3" => Ok(Some(Self::S3)),
            _ => Ok(None),
        }
    }
}

/// Takes the words of Amazon, Hadoop and Trino. A wrong one may be a key, so it is not shown.
fn method(text: &str) -> Result<&'static str, String> {
    match text.to_ascii_lowercase().replace(['-', '_', ':', ' '], "").as_str() {
        "none" | "off" | "false" => Ok("none"),
        "sses3" | "s3" | "aes256" => Ok("sse-s3"),
        "ssekms" | "kms" | "awskms" => Ok("sse-kms"),
        "dssekms" | "awskmsdsse" => Ok("dsse-kms"),
        "ssec" | "customer" => Ok("sse-c"),
        _ => Err("it is not one of none, sse-s3, sse-kms, dsse-kms and sse-c".into()),
    }
}

fn customer_key(text: &str) -> Result<Secret, String> {
    match values::key_bytes(text)? {
        key if key.len() == 32 => Secret::parse(&STANDARD.encode(key)),
        key => Err(format!("it holds {} bytes, but a key for sse-c has 32", key.len())),
    }
}

/// Other stores have classes of their own, so the store judges the name.
pub(super) fn storage_class(text: &str) -> Result<String, String> {
    let class = text.to_ascii_uppercase().replace(['-', ' '], "_");
    if matches!(class.as_str(), "GLACIER" | "DEEP_ARCHIVE") {
        return Err(format!("objects in {class} cannot be read until they are restored"));
    }
    if class.len() > 64 || !class.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(format!("{} is not a class such as STANDARD", values::quoted(text)));
    }
    Ok(class)
}
