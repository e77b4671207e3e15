//! The last step of a request to S3: a checksum on what it carries, and the fate of its token.
//!
//! Bodies are not signed by default, since SHA-256 costs more than compressing them. A bit that
//! flipped on the way would then be stored, and be found only by a reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use http::Method;
use http::header::AUTHORIZATION;
use object_store::ClientOptions;
use object_store::aws::AwsAuthorizer;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
};

use super::credentials::Credentials;
use crate::error::ErrorKind;
use crate::settings::S3Settings;
use crate::store::remote::checksum::crc32c_header;
use crate::store::remote::failure::{Cause, Failure};

#[derive(Clone, Debug)]
pub(super) struct Signing {
    http: HttpClient,
    credentials: Credentials,
    region: String,
    /// False also if the bodies are signed anyway, or the store has shown that it takes none.
    sends_checksums: Arc<AtomicBool>,
}

impl Signing {
    pub(super) fn new(
        http: impl HttpService + 'static,
        credentials: Credentials,
        region: &str,
        settings: &S3Settings,
    ) -> Self {
        let sends_checksums =
            Arc::new(AtomicBool::new(settings.checksum && !settings.sign_payload));
        Self { http: HttpClient::new(http), credentials, region: region.into(), sends_checksums }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let has_body = request.body().content_length() > 0;
        if !(has_body && self.sends_checksums.load(Ordering::Relaxed)) {
            return self.send(request).await;
        }
        if request.method() != Method::PUT {
            // A list of parts is small enough to sign.
            return self.send(self.sign_again(request, true).await?).await;
        }
        let mut checked = request.clone();
        let checksum = crc32c_header("", request.body().clone()).await?;
        checked.headers_mut().insert("x-amz-checksum-crc32c", checksum);
        match self.send(self.sign_again(checked, false).await?).await {
            // Stores that lack the header refuse it in many words, so the test is to go without.
            Err(failure) if failure.cause == Cause::Final(ErrorKind::InvalidArgument) => {
                let reply = self.send(request).await?;
                self.sends_checksums.store(false, Ordering::Relaxed);
                Ok(reply)
            }
            outcome => outcome,
        }
    }

    /// `object_store` has no way to add a header of one request before it signs.
    async fn sign_again(
        &self,
        mut request: HttpRequest,
        with_body: bool,
    ) -> Result<HttpRequest, Failure> {
        let credential = self.credentials.get().await?;
        request.headers_mut().remove(AUTHORIZATION);
        let signer = AwsAuthorizer::new(&credential, "s3", &self.region);
        signer.with_sign_payload(with_body).try_authorize(&mut request, None)?;
        Ok(request)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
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
