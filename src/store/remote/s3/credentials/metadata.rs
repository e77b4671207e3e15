//! The roles that a container or an EC2 instance is given by its host.

use std::path::PathBuf;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_LENGTH};
use http::{Request, Uri};
use object_store::client::HttpRequestBody;

use super::{Fetched, call, denied, issued_as_json, read_token, refusal};
use crate::settings::Secret;
use crate::store::remote::failure::{Cause, Failure};
use crate::store::remote::transport::Transport;

/// In a container, the reply with the session token may be dropped for going one hop too far.
const SESSION_WAIT: Duration = Duration::from_secs(2);

/// An ECS task role or an EKS pod identity.
#[derive(Clone)]
pub(in crate::store::remote::s3) struct Container {
    pub url: Uri,
    pub token_file: Option<PathBuf>,
    pub token: Option<Secret>,
}

impl Container {
    pub(super) async fn fetch(&self, transport: &Transport) -> Fetched {
        let token = match &self.token_file {
            Some(file) => Some(read_token(file).await?),
            None => self.token.clone(),
        };
        let header = token.as_ref().map(|token| (AUTHORIZATION.as_str(), token.reveal()));
        issued_as_json(&get(transport, &self.url.to_string(), header).await?)
    }
}

#[derive(Clone)]
pub(in crate::store::remote::s3) struct Instance {
    /// With no slash at its end.
    pub endpoint: String,
    pub needs_session: bool,
}

impl Instance {
    pub(super) async fn fetch(&self, transport: &Transport) -> Fetched {
        match self.open_session(transport).await {
            Ok(session) => self.fetch_role(transport, Some(session.trim())).await,
            Err(failure) if self.needs_session => Err(failure),
            // The older protocol gives the same role. If it is off, the first failure is the cause.
            Err(first) => self
                .fetch_role(transport, None)
                .await
                .map_err(|second| if first.is_passing() { first } else { second }),
        }
    }

    async fn open_session(&self, transport: &Transport) -> Result<String, Failure> {
        let request = Request::put(format!("{}/latest/api/token", self.endpoint))
            .header("x-aws-ec2-metadata-token-ttl-seconds", "300")
            .header(CONTENT_LENGTH, "0")
            .body(HttpRequestBody::empty());
        let silent = |_| Failure::new(Cause::Broken, format!("{} did not answer", self.endpoint));
        match tokio::time::timeout(SESSION_WAIT, call(transport, request))
            .await
            .map_err(silent)??
        {
            (200, session) => Ok(session),
            (status, _) => Err(refusal(status, "")),
        }
    }

    async fn fetch_role(&self, transport: &Transport, session: Option<&str>) -> Fetched {
        let header = session.map(|session| ("x-aws-ec2-metadata-token", session));
        let url = format!("{}/latest/meta-data/iam/security-credentials/", self.endpoint);
        let roles = get(transport, &url, header).await.map_err(|mut failure| {
            if !failure.is_passing() {
                failure.message += "; this instance may have no role";
            }
            failure
        })?;
        let role = roles.split_whitespace().next();
        let role = role.ok_or_else(|| denied("this instance has no role"))?;
        issued_as_json(&get(transport, &format!("{url}{role}"), header).await?)
    }
}

async fn get(
    transport: &Transport,
    url: &str,
    header: Option<(&str, &str)>,
) -> Result<String, Failure> {
    let mut request = Request::get(url);
    if let Some((name, value)) = header {
        request = request.header(name, value);
    }
    match call(transport, request.body(HttpRequestBody::empty())).await? {
        (200, text) => Ok(text),
        (status, _) => Err(refusal(status, "")),
    }
}
