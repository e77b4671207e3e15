//! The last step of a request to S3: its region, its signature and its token.

use std::sync::Arc;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Uri};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{HttpClient, HttpError, HttpRequest, HttpResponse, HttpService};
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::{Context, SignRequest};
use ring::digest::{SHA256, digest};

use super::credentials::Credentials;
use super::hashes::Ring;
use super::region::Region;
use crate::base::error::Error;
use crate::store::remote::failure::{Cause, Failure};

const BODY_DIGEST: HeaderName = HeaderName::from_static("x-amz-content-sha256");
const OWN_TOKEN: &str = "x-amz-security-token";
const SESSION_TOKEN: &str = "x-amz-s3session-token";

/// What a request needs beyond the signature that `object_store` gave it.
#[derive(PartialEq)]
pub(super) enum Addition {
    Nothing,
    Header,
    SignedBody,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scheme {
    General,
    /// With the client's own credentials, to create a directory bucket's session.
    ForSession,
    InSession,
}

#[derive(Clone, Debug)]
pub(super) struct Signing {
    http: HttpClient,
    credentials: Credentials,
    region: Arc<Region>,
    scheme: Scheme,
}

impl Signing {
    pub(super) fn new(
        http: impl HttpService + 'static,
        credentials: Credentials,
        region: Region,
    ) -> Self {
        let (http, region) = (HttpClient::new(http), region.into());
        Self { http, credentials, region, scheme: Scheme::General }
    }

    /// For a directory bucket. The sessions of `object_store` would not do: it gives nobody their
    /// keys to sign a checksum with, and cannot be told that one has expired.
    pub(super) fn in_sessions(self, bucket_url: &Uri) -> Self {
        let own = Self { scheme: Scheme::ForSession, ..self };
        let credentials = Credentials::of_sessions(own.clone(), bucket_url);
        Self { credentials, scheme: Scheme::InSession, ..own }
    }

    pub(super) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// `object_store` can neither add a header to one request nor change its region.
    async fn sign_again(
        &self,
        mut request: HttpRequest,
        region: &str,
        with_body: bool,
    ) -> Result<HttpRequest, Failure> {
        let credential = self.credentials.get().await?;
        request.headers_mut().remove(AUTHORIZATION);
        if self.scheme != Scheme::General {
            return self.sign_for_directory(request, &credential, region, with_body).await;
        }
        let digest = request.headers().get(BODY_DIGEST);
        let digest = digest.and_then(|digest| hex::decode(digest).ok());
        let signer = AwsAuthorizer::new(&credential, "s3", region);
        let signer = signer.with_sign_payload(with_body || digest.is_some());
        signer.try_authorize(&mut request, digest.as_deref())?;
        Ok(request)
    }

    /// For any service but `s3`, `object_store` would escape the path twice.
    async fn sign_for_directory(
        &self,
        request: HttpRequest,
        credential: &AwsCredential,
        region: &str,
        with_body: bool,
    ) -> Result<HttpRequest, Failure> {
        let (mut head, body) = request.into_parts();
        // `object_store` writes a space in a query as a plus, which `reqsign` would sign as a plus.
        if let Some((start, query)) = head.uri.to_string().split_once('?') {
            let uri = format!("{start}?{}", query.replace('+', "%20")).parse();
            head.uri = uri.map_err(|_| Error::internal("a query is malformed"))?;
        }
        head.headers.remove(OWN_TOKEN);
        head.headers.remove("x-amz-date");
        if let Some(bytes) = body.as_bytes().filter(|_| with_body) {
            let digest = HeaderValue::try_from(hex::encode(digest(&SHA256, bytes)));
            head.headers.extend(digest.ok().map(|digest| (BODY_DIGEST, digest)));
        }
        let credential = Credential {
            access_key_id: credential.key_id.clone(),
            secret_access_key: credential.secret_key.clone(),
            session_token: credential.token.clone(),
            expires_in: None,
        };
        let mut signer = RequestSigner::new("s3express", region);
        if self.scheme == Scheme::ForSession {
            signer = signer.with_standard_session_token();
        }
        let context = Context::new().with_crypto(Ring);
        let signed = signer.sign_request(&context, &mut head, Some(&credential), None).await;
        signed.map_err(|error| Error::invalid(format!("cannot sign a request: {error}")))?;
        Ok(HttpRequest::from_parts(head, body))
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
        if found.is_some() || addition != Addition::Nothing || self.scheme != Scheme::General {
            let region = found.unwrap_or(self.region.assumed());
            request = self.sign_again(request, region, addition == Addition::SignedBody).await?;
        }
        let token = if self.scheme == Scheme::InSession { SESSION_TOKEN } else { OWN_TOKEN };
        let token = request.headers().get(token).cloned();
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
