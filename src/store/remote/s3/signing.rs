//! The last step of a request to S3: its region, a checksum on what it carries, and its token.
//!
//! Bodies are not signed by default, since SHA-256 costs more than compressing them. A bit that
//! flipped on the way would then be stored, and be found only by a reader.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use http::Method;
use http::header::AUTHORIZATION;
use object_store::ClientOptions;
use object_store::aws::AwsAuthorizer;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
};

use super::credentials::Credentials;
use super::region::Region;
use crate::error::ErrorKind;
use crate::settings::S3Settings;
use crate::store::remote::checksum::crc32c_header;
use crate::store::remote::failure::{Cause, Failure};

/// What a request needs beyond the signature that `object_store` gave it.
#[derive(PartialEq)]
enum Addition {
    Nothing,
    Header,
    SignedBody,
}

#[derive(Clone, Debug)]
pub(super) struct Signing {
    http: HttpClient,
    credentials: Credentials,
    region: Arc<Region>,
    /// False also if the bodies are signed anyway.
    wants_checksums: bool,
    /// Settled for good by the first upload that works.
    store_takes_checksums: Arc<OnceLock<bool>>,
}

impl Signing {
    pub(super) fn new(
        http: impl HttpService + 'static,
        credentials: Credentials,
        region: Region,
        settings: &S3Settings,
    ) -> Self {
        Self {
            http: HttpClient::new(http),
            credentials,
            region: region.into(),
            wants_checksums: settings.checksum && !settings.sign_payload,
            store_takes_checksums: Arc::default(),
        }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let has_body = request.body().content_length() > 0;
        let store_takes = self.store_takes_checksums.get().copied();
        if !(has_body && self.wants_checksums) || store_takes == Some(false) {
            return self.send(request, Addition::Nothing).await;
        }
        if request.method() != Method::PUT {
            // A list of parts is small enough to sign.
            return self.send(request, Addition::SignedBody).await;
        }
        let mut checked = request.clone();
        let checksum = crc32c_header("", request.body().clone()).await?;
        checked.headers_mut().insert("x-amz-checksum-crc32c", checksum);
        let (reply, took_checksum) = match self.send(checked, Addition::Header).await {
            // Stores that lack the header refuse it in many words, so the test is to go without.
            Err(Failure { cause: Cause::Final(ErrorKind::InvalidArgument), .. })
                if store_takes.is_none() =>
            {
                (self.send(request, Addition::Nothing).await?, false)
            }
            outcome => (outcome?, true),
        };
        self.store_takes_checksums.get_or_init(|| took_checksum);
        Ok(reply)
    }

    /// `object_store` can neither add a header to one request nor change its region.
    async fn sign_again(
        &self,
        request: &mut HttpRequest,
        region: &str,
        with_body: bool,
    ) -> Result<(), Failure> {
        let credential = self.credentials.get().await?;
        request.headers_mut().remove(AUTHORIZATION);
        let digest = request.headers().get("x-amz-content-sha256");
        let digest = digest.and_then(|digest| hex::decode(digest).ok());
        let signer = AwsAuthorizer::new(&credential, "s3", region);
        let signer = signer.with_sign_payload(with_body || digest.is_some());
        Ok(signer.try_authorize(request, digest.as_deref())?)
    }

    async fn send(
        &self,
        mut request: HttpRequest,
        addition: Addition,
    ) -> Result<HttpResponse, Failure> {
        let found = self.region.found();
        if let Some(moved) = found.and_then(|found| self.region.moved(request.uri(), found)) {
            *request.uri_mut() = moved;
        }
        if found.is_some() || addition != Addition::Nothing {
            let region = found.unwrap_or(self.region.assumed());
            self.sign_again(&mut request, region, addition == Addition::SignedBody).await?;
        }
        let token = request.headers().get("x-amz-security-token").cloned();
        self.http.execute(request).await.map_err(|error| {
            let mut failure = Failure::from(error);
            let token = token.as_ref().and_then(|token| token.to_str().ok());
            if let Some(token) = token.filter(|token| token.len() >= 4) {
                failure.message = failure.message.replace(token, "<secret>");
            }
            if failure.cause == Cause::Expired && self.credentials.expire(token) {
                failure.cause = Cause::Broken;
            }
            if found.is_none()
                && failure.region.as_ref().is_some_and(|named| self.region.correct(named))
            {
                failure.cause = Cause::Unreachable;
            }
            failure
        })
    }
}

#[async_trait]
impl HttpService for Signing {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        Ok(self.exchange(request).await?)
    }
}

impl HttpConnector for Signing {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
