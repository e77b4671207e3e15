//! The checksum that lets a store refuse a body which was damaged on its way.

use std::future::poll_fn;
use std::pin::Pin;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http_body::Body;
use object_store::client::HttpRequestBody;

use super::failure::Failure;
use crate::error::Error;

/// The label, then the body's CRC32C in base64.
pub(super) async fn crc32c_header(
    label: &str,
    mut body: HttpRequestBody,
) -> Result<HeaderValue, Failure> {
    let mut checksum = 0;
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        checksum = crc32c::crc32c_append(checksum, &frame?.into_data().unwrap_or_default());
    }
    let value =
        HeaderValue::try_from(format!("{label}{}", STANDARD.encode(checksum.to_be_bytes())));
    value.map_err(|_| Error::internal("a checksum is not fit for a header").into())
}
