//! Roles from the Security Token Service.

use http::Request;
use http::header::CONTENT_TYPE;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use url::{Url, form_urlencoded};

use super::{Fetched, call, issued, refusal};
use crate::error::Error;
use crate::settings::{S3Role, Secret};
use crate::store::remote::failure::Cause;
use crate::store::remote::replies::quotable;
use crate::store::remote::transport::Transport;
use crate::store::remote::xml::Xml;

/// Errors that come with status 400 but pass.
const PASSING: [&str; 4] =
    ["Throttling", "ThrottlingException", "RequestLimitExceeded", "IDPCommunicationError"];

#[derive(Clone)]
pub(in crate::store::remote::s3) struct Sts {
    pub endpoint: Url,
    pub region: String,
}

impl Sts {
    pub(super) async fn assume_role(
        &self,
        transport: &Transport,
        role: &S3Role,
        base: &AwsCredential,
    ) -> Fetched {
        let external_id = role.external_id.as_ref().map(Secret::reveal);
        let request = self.request("AssumeRole", role, external_id.map(|id| ("ExternalId", id)));
        let mut request = request.map_err(|error| Error::invalid(error.to_string()))?;
        AwsAuthorizer::new(base, "sts", &self.region).try_authorize(&mut request, None)?;
        let secrets =
            [Some(&*base.key_id), Some(&base.secret_key), base.token.as_deref(), external_id];
        read(call(transport, Ok(request)).await?, secrets.into_iter().flatten())
    }

    pub(super) async fn exchange_token(
        &self,
        transport: &Transport,
        role: &S3Role,
        token: &Secret,
    ) -> Fetched {
        let proof = Some(("WebIdentityToken", token.reveal()));
        let request = self.request("AssumeRoleWithWebIdentity", role, proof);
        read(call(transport, request).await?, [token.reveal()])
    }

    /// The parameters go in the body, which proxies do not log.
    fn request(
        &self,
        action: &str,
        role: &S3Role,
        proof: Option<(&str, &str)>,
    ) -> http::Result<HttpRequest> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("Action", action), ("Version", "2011-06-15"), ("RoleArn", &role.arn)]);
        form.append_pair("RoleSessionName", role.session_name.as_deref().unwrap_or("dovetail"));
        form.extend_pairs(role.seconds.map(|seconds| ("DurationSeconds", seconds.to_string())));
        form.extend_pairs(proof);
        Request::post(self.endpoint.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.finish().into())
    }
}

fn read<'a>((status, reply): (u16, String), secrets: impl IntoIterator<Item = &'a str>) -> Fetched {
    let reply = Xml::parse(&reply);
    if status == 200 {
        return issued(|name| reply.text(name));
    }
    let code = reply.text("Code").unwrap_or_default();
    let said = match reply.text("Message") {
        // This one goes on to quote the signed request.
        Some(message) if code != "SignatureDoesNotMatch" => format!("{code}: {message}"),
        _ => code.to_owned(),
    };
    let mut failure = refusal(status, &quotable(said, secrets));
    if PASSING.contains(&code) {
        failure.cause = Cause::Broken;
    }
    Err(failure)
}
