//! The checksums that let a store refuse a body which was damaged on its way.

use std::future::poll_fn;
use std::pin::Pin;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http_body::Body;
use md5::{Digest, Md5};
use object_store::client::HttpRequestBody;

use super::failure::Failure;
use crate::base::crc;
use crate::base::error::Error;

/// The label, then the body's CRC32C in base64.
pub(super) async fn crc32c_header(
    label: &str,
    body: HttpRequestBody,
) -> Result<HeaderValue, Failure> {
    let mut checksum = 0;
    each_piece(body, |piece| checksum = crc::append(checksum, piece)).await?;
    header(label, &checksum.to_be_bytes())
}

/// The body's MD5 in base64.
pub(super) async fn md5_header(body: HttpRequestBody) -> Result<HeaderValue, Failure> {
    let mut digest = Md5::new();
    each_piece(body, |piece| digest.update(piece)).await?;
    header("", &digest.finalize())
}

async fn each_piece(mut body: HttpRequestBody, mut take: impl FnMut(&[u8])) -> Result<(), Failure> {
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        take(&frame?.into_data().unwrap_or_default());
    }
    Ok(())
}

fn header(label: &str, checksum: &[u8]) -> Result<HeaderValue, Failure> {
    let value = HeaderValue::try_from(format!("{label}{}", STANDARD.encode(checksum)));
    value.map_err(|_| Error::internal("a checksum is not fit for a header").into())
}
