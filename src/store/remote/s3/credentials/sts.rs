//! Roles from the Security Token Service.

use std::path::Path;

use bytes::Bytes;
use http::Request;
use http::header::CONTENT_TYPE;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use reqsign_aws_v4::{AssumeRoleWithWebIdentityCredentialProvider, Credential};
use url::{Url, form_urlencoded};

use super::{Fetched, issued};
use crate::base::error::Error;
use crate::settings::S3Role;
use crate::store::remote::attempt::Attempt;
use crate::store::remote::failure::Failure;
use crate::store::remote::xml::Xml;

#[derive(Clone)]
pub(in crate::store::remote::s3) struct Sts {
    pub endpoint: Url,
    pub region: String,
}

impl Sts {
    pub(super) async fn exchange_token(
        &self,
        attempt: Attempt,
        role: &S3Role,
        token_file: &Path,
    ) -> Result<Credential, Failure> {
        let mut provider = AssumeRoleWithWebIdentityCredentialProvider::new()
            .with_sts_endpoint(self.endpoint.as_str())
            .with_role_arn(&role.arn)
            .with_role_session_name(session_name(role).into())
            .with_web_identity_token_file(token_file);
        if let Some(seconds) = role.seconds {
            provider = provider.with_duration_seconds(seconds);
        }
        attempt.ask(&provider).await
    }

    /// Not left to `reqsign`, which refuses the role names of other stores, and puts the external
    /// id in the address, where proxies log it.
    pub(super) async fn assume_role(
        &self,
        attempt: Attempt,
        role: &S3Role,
        base: &AwsCredential,
    ) -> Fetched {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", "AssumeRole"), ("Version", "2011-06-15")])
            .extend_pairs([("RoleArn", &*role.arn), ("RoleSessionName", session_name(role))])
            .extend_pairs(role.seconds.map(|seconds| ("DurationSeconds", seconds.to_string())))
            .extend_pairs(role.external_id.as_ref().map(|id| ("ExternalId", id.reveal())))
            .finish();
        let mut request = Request::post(self.endpoint.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.clone().into())
            .map_err(|error| Error::invalid(error.to_string()))?;
        AwsAuthorizer::new(base, "sts", &self.region).try_authorize(&mut request, None)?;
        let (request, keys) =
            (request.map(|_| Bytes::from(form)), [&*base.key_id, &base.secret_key]);
        let reply = attempt.send(request, &keys).await?.into_body()?;
        let reply = Xml::parse(&reply);
        issued(|name| reply.text(name))
    }
}

fn session_name(role: &S3Role) -> &str {
    role.session_name.as_deref().unwrap_or("dovetail")
}
