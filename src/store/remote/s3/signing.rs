//! The last step of a request to S3: its region, its signature and its token.

use std::sync::Arc;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpClient, HttpError, HttpRequest, HttpResponse, HttpService};

use super::credentials::Credentials;
use super::region::Region;
use crate::store::remote::failure::{Cause, Failure};

/// What a request needs beyond the signature that `object_store` gave it.
#[derive(PartialEq)]
pub(super) enum Addition {
    Nothing,
    Header,
    SignedBody,
}

#[derive(Clone, Debug)]
pub(super) struct Signing {
    http: HttpClient,
    credentials: Credentials,
    region: Arc<Region>,
}

impl Signing {
    pub(super) fn new(
        http: impl HttpService + 'static,
        credentials: Credentials,
        region: Region,
    ) -> Self {
        Self { http: HttpClient::new(http), credentials, region: region.into() }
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

    pub(super) async fn send(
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
        Ok(self.send(request, Addition::Nothing).await?)
    }
}
