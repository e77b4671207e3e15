//! The roles that a container or an EC2 instance is given by its host.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, Uri};
use reqsign_aws_v4::{Credential, ECSCredentialProvider, IMDSv2CredentialProvider};
use reqsign_core::{HttpSend, ProvideCredential};

use crate::settings::Secret;
use crate::store::remote::attempt::Attempt;
use crate::store::remote::failure::{Cause, Failure};

/// In a container, the reply with the session token may be dropped for going one hop too far.
const SESSION_WAIT: Duration = Duration::from_secs(2);

/// An ECS task role or an EKS pod identity.
#[derive(Clone)]
pub(in crate::store::remote::s3) struct Container {
    pub url: Uri,
    pub token_file: Option<String>,
    pub token: Option<Secret>,
}

impl Container {
    pub(super) async fn fetch(&self, attempt: Attempt) -> Result<Credential, Failure> {
        // The provider logs its address, and on ECS the real one is all that guards the role.
        let provider = ECSCredentialProvider::new().with_endpoint("http://container.invalid");
        let provider = match (&self.token_file, &self.token) {
            (Some(file), _) => provider.with_auth_token_file(file),
            (None, Some(token)) => provider.with_auth_token(token.reveal()),
            (None, None) => provider,
        };
        let url = self.url.to_string();
        attempt.rerouting(move |_| Some(url.clone())).ask(&provider).await
    }
}

#[derive(Clone)]
pub(in crate::store::remote::s3) struct Instance {
    /// With no slash at its end.
    pub endpoint: String,
    pub needs_session: bool,
}

impl Instance {
    pub(super) async fn fetch(&self, attempt: Attempt) -> Result<Credential, Failure> {
        let mut provider = IMDSv2CredentialProvider::new().with_endpoint(&self.endpoint);
        if !self.needs_session {
            provider = provider.with_imdsv1_fallback();
        }
        let context = attempt.context().with_http_send(BriefSessionWait(attempt.clone()));
        attempt.explain(provider.provide_credential(&context).await).map_err(|mut failure| {
            if !failure.is_passing() {
                failure.message += "; this instance may have no role";
            }
            failure
        })
    }
}

/// Reports a session that gets no reply as refused, so that the older protocol is tried.
#[derive(Debug)]
struct BriefSessionWait(Attempt);

impl HttpSend for BriefSessionWait {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        if request.method() != Method::PUT {
            return self.0.http_send(request).await;
        }
        let silent = Failure::new(Cause::Broken, format!("{} did not answer", request.uri()));
        let reply = tokio::time::timeout(SESSION_WAIT, self.0.http_send(request)).await;
        reply.unwrap_or_else(|_| Err(self.0.fail(silent))).or_else(|_| {
            Ok(Response::builder().status(StatusCode::METHOD_NOT_ALLOWED).body(Bytes::new())?)
        })
    }
}
