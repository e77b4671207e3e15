//! A checksum on each upload to S3, so that the store refuses one that was damaged on its way.
//!
//! Bodies are not signed by default, since SHA-256 costs more than compressing them. They carry a
//! CRC32C, or an MD5 where the store refuses that. A part may carry a CRC32C only if its upload
//! declared one when it was opened, and the list of parts must then repeat it.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use async_trait::async_trait;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderValue, Method};
use object_store::client::{HttpError, HttpRequest, HttpResponse, HttpService};
use parking_lot::Mutex;
use roxmltree::Document;
use url::form_urlencoded;

use super::signing::{Addition, Signing};
use crate::base::error::ErrorKind;
use crate::base::logging::warning;
use crate::store::remote::checksum::{crc32c_header, md5_header};
use crate::store::remote::failure::{Cause, Failure};
use crate::store::remote::replies::text;
use crate::store::remote::xml::Xml;

const CRC32C: &str = "x-amz-checksum-crc32c";
const ALGORITHM: &str = "x-amz-checksum-algorithm";
const CUSTOMER_KEY: &str = "x-amz-server-side-encryption-customer-";
/// One or two refusals may be strays.
const MOST_REFUSALS: u32 = 3;

/// By part number, the checksums that the store confirmed.
type Parts = HashMap<String, String>;

#[derive(Debug)]
pub(super) struct Checksums {
    http: Signing,
    bucket: String,
    on_objects: Support,
    on_parts: Support,
    /// By id, the open uploads that declared CRC32C.
    declared: Mutex<HashMap<String, Parts>>,
    /// The headers of SSE-C. The store needs them to complete an upload that has checksums.
    customer_key: OnceLock<HeaderMap>,
}

/// What the store has made of CRC32C so far.
#[derive(Debug, Default)]
struct Support {
    has_worked: AtomicBool,
    refusals: AtomicU32,
}

impl Support {
    fn is_worth_trying(&self) -> bool {
        self.has_worked.load(Relaxed) || self.refusals.load(Relaxed) < MOST_REFUSALS
    }

    /// Stores that lack CRC32C refuse it in many words, so the only test is to go without.
    fn may_explain(&self, failure: &Failure) -> bool {
        failure.cause == Cause::Final(ErrorKind::InvalidArgument) && !self.has_worked.load(Relaxed)
    }
}

impl Checksums {
    /// A store that is known to lack MD5 is known to have CRC32C.
    pub(super) fn new(http: Signing, bucket: &str, has_md5: bool) -> Self {
        let support = || Support { has_worked: (!has_md5).into(), ..Support::default() };
        let (on_objects, on_parts) = (support(), support());
        let (declared, customer_key) = Default::default();
        Self { http, bucket: bucket.to_owned(), on_objects, on_parts, declared, customer_key }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let has_body = request.body().content_length() > 0;
        match (request.method().clone(), parameter(&request, "uploadId")) {
            (Method::PUT, Some(upload)) => self.put_part(request, &upload).await,
            (Method::PUT, None) if has_body && self.on_objects.is_worth_trying() => {
                self.put(request, &self.on_objects).await
            }
            (Method::PUT, None) if has_body => self.put_with_md5(request).await,
            (Method::POST, Some(upload)) => self.complete(request, &upload).await,
            (Method::POST, None) if has_body => self.http.send(request, Addition::SignedBody).await,
            (Method::POST, None) if self.on_parts.is_worth_trying() => self.open(request).await,
            (Method::DELETE, Some(upload)) => {
                self.declared.lock().remove(&upload);
                self.http.send(request, Addition::Nothing).await
            }
            _ => self.http.send(request, Addition::Nothing).await,
        }
    }

    async fn put(&self, request: HttpRequest, support: &Support) -> Result<HttpResponse, Failure> {
        let checksum = crc32c_header("", request.body().clone()).await?;
        match self.send_with(request.clone(), CRC32C, checksum).await {
            Err(refusal) if support.may_explain(&refusal) => {
                self.put_with_md5(request).await.inspect(|_| self.count(&refusal, support))
            }
            outcome => outcome.inspect(|_| support.has_worked.store(true, Relaxed)),
        }
    }

    async fn put_with_md5(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let checksum = md5_header(request.body().clone()).await?;
        self.send_with(request, "content-md5", checksum).await
    }

    async fn open(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        self.customer_key.get_or_init(|| customer_key(&request));
        let algorithm = HeaderValue::from_static("CRC32C");
        let (head, body) = match self.send_with(request.clone(), ALGORITHM, algorithm).await {
            Err(refusal) if self.on_parts.may_explain(&refusal) => {
                let outcome = self.http.send(request, Addition::Nothing).await;
                return outcome.inspect(|_| self.count(&refusal, &self.on_parts));
            }
            outcome => outcome?.into_parts(),
        };
        let body = text(body).await?;
        if let Some(upload) = Xml::parse(&body).text("UploadId") {
            self.declared.lock().insert(upload.trim().to_owned(), Parts::new());
        }
        Ok(HttpResponse::from_parts(head, body.into()))
    }

    async fn put_part(&self, request: HttpRequest, upload: &str) -> Result<HttpResponse, Failure> {
        if !self.declared.lock().contains_key(upload) {
            return self.put_with_md5(request).await;
        }
        let number = parameter(&request, "partNumber").unwrap_or_default();
        let reply = self.put(request, &self.on_parts).await?;
        // A store that passes over the header would not know it in the list of parts either.
        if let Some(checksum) = reply.headers().get(CRC32C).and_then(|value| value.to_str().ok())
            && let Some(parts) = self.declared.lock().get_mut(upload)
        {
            parts.insert(number, checksum.to_owned());
        }
        Ok(reply)
    }

    async fn complete(
        &self,
        mut request: HttpRequest,
        upload: &str,
    ) -> Result<HttpResponse, Failure> {
        let listed = request.body().as_bytes().and_then(|list| str::from_utf8(list).ok());
        let full = listed.and_then(|list| with_checksums(list, self.declared.lock().get(upload)?));
        if let Some(list) = full {
            request.headers_mut().insert(CONTENT_LENGTH, list.len().into());
            request.headers_mut().remove("x-amz-content-sha256");
            request.headers_mut().extend(self.customer_key.get().cloned().unwrap_or_default());
            *request.body_mut() = list.into();
        }
        // A list of parts is small enough to sign.
        let outcome = self.http.send(request, Addition::SignedBody).await;
        if !outcome.as_ref().is_err_and(Failure::is_passing) {
            self.declared.lock().remove(upload);
        }
        outcome
    }

    async fn send_with(
        &self,
        mut request: HttpRequest,
        header: &'static str,
        value: HeaderValue,
    ) -> Result<HttpResponse, Failure> {
        request.headers_mut().insert(header, value);
        self.http.send(request, Addition::Header).await
    }

    /// Counts a request that was refused with CRC32C, and taken without.
    fn count(&self, refusal: &Failure, support: &Support) {
        if support.refusals.fetch_add(1, Relaxed) + 1 == MOST_REFUSALS {
            let bucket = &self.bucket;
            warning!("the bucket {bucket} refuses CRC32C, so uploads carry an MD5: {refusal}");
        }
    }
}

fn customer_key(request: &HttpRequest) -> HeaderMap {
    let own = request.headers().iter().filter(|(name, _)| name.as_str().starts_with(CUSTOMER_KEY));
    let mut headers: HeaderMap = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    headers.values_mut().for_each(|value| value.set_sensitive(true));
    headers
}

fn parameter(request: &HttpRequest, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
    pairs.find(|pair| pair.0 == name).map(|pair| pair.1.into_owned())
}

/// The list of parts that `object_store` wrote, with each part's checksum after its number.
fn with_checksums(list: &str, parts: &Parts) -> Option<String> {
    let document = Document::parse(list).ok()?;
    let (mut full, mut copied) = (String::new(), 0);
    for number in document.descendants().filter(|node| node.has_tag_name("PartNumber")) {
        let Some(checksum) = parts.get(number.text()?) else { continue };
        full += &list[copied..number.range().end];
        full += &format!("<ChecksumCRC32C>{checksum}</ChecksumCRC32C>");
        copied = number.range().end;
    }
    Some(full + &list[copied..])
}

#[async_trait]
impl HttpService for Checksums {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.exchange(request).await?)
    }
}
