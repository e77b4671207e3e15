//! Who the client is on AWS. One source is chosen when the client is made, and kept: falling
//! through to the next after a failure would turn a hiccup into another identity.

mod metadata;
mod process;
mod profile;
mod source;
mod sts;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::client::HttpRequest;

use crate::error::{Error, ErrorKind};
use crate::settings::{S3Keys, Secret};
use crate::store::remote::expiring::{Cache, Issued};
use crate::store::remote::failure::{Cause, Failure};
use crate::store::remote::replies::text;
use crate::store::remote::transport::Transport;
pub(super) use source::{Identity, Source};
pub(super) use sts::Sts;

type Fetched = Result<Issued<AwsCredential>, Failure>;

/// The credentials that all of a root's requests share.
#[derive(Clone, Debug)]
pub(super) struct Credentials {
    cache: Cache<AwsCredential>,
    are_fixed: bool,
}

impl Credentials {
    pub(super) fn new(source: Source, sts: Sts, transport: Arc<Transport>) -> Self {
        let are_fixed = matches!(source, Source::Keys(_));
        let parts = Arc::new((source, sts, transport));
        let cache = Cache::new(move || {
            let parts = parts.clone();
            async move {
                let (source, sts, transport) = &*parts;
                fetch(source, sts, transport).await.map_err(|mut failure| {
                    failure.message =
                        format!("cannot get AWS credentials from {source}: {}", failure.message);
                    failure
                })
            }
        });
        Self { cache, are_fixed }
    }

    pub(super) async fn get(&self) -> Result<Arc<AwsCredential>, Failure> {
        self.cache.get().await
    }

    /// Drops the credentials with this token, and says whether new ones can be had.
    pub(super) fn expire(&self, token: Option<&str>) -> bool {
        if !self.are_fixed {
            self.cache.expire_if(|current| current.token.as_deref() == token);
        }
        !self.are_fixed
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        Ok(self.get().await?)
    }
}

async fn fetch(source: &Source, sts: &Sts, transport: &Transport) -> Fetched {
    match source {
        Source::Keys(keys) => Ok((credential(keys), None)),
        Source::Process(command) => process::run(command).await,
        Source::Container(container) => container.fetch(transport).await,
        Source::Instance(instance) => instance.fetch(transport).await,
        Source::WebIdentity { role, token_file } => {
            sts.exchange_token(transport, role, &read_token(token_file).await?).await
        }
        Source::Role { role, base } => {
            let (base, _) = Box::pin(fetch(base, sts, transport)).await?;
            sts.assume_role(transport, role, &base).await
        }
    }
}

fn credential(keys: &S3Keys) -> AwsCredential {
    AwsCredential {
        key_id: keys.access_key.reveal().to_owned(),
        secret_key: keys.secret_key.reveal().to_owned(),
        token: keys.session_token.as_ref().map(|token| token.reveal().to_owned()),
    }
}

/// Read for each use, since the platform replaces it.
async fn read_token(file: &Path) -> Result<Secret, Failure> {
    let path = file.to_owned();
    let read = tokio::task::spawn_blocking(|| std::fs::read_to_string(path));
    let unusable =
        |reason: &str| denied(format!("cannot use the token file {}: {reason}", file.display()));
    let token = read.await.map_err(Error::from)?.map_err(|error| unusable(&error.to_string()))?;
    match token.trim() {
        "" => Err(unusable("it is empty")),
        token => Secret::parse(token).map_err(|reason| unusable(&reason)),
    }
}

fn denied(message: impl Into<String>) -> Failure {
    Failure::new(Cause::Final(ErrorKind::AccessDenied), message)
}

/// The status and text of a token service's reply.
async fn call(
    transport: &Transport,
    request: http::Result<HttpRequest>,
) -> Result<(u16, String), Failure> {
    let request = request.map_err(|error| Error::invalid(error.to_string()))?;
    let reply = transport.send(request).await?;
    Ok((reply.status().as_u16(), text(reply.into_body()).await?))
}

fn refusal(status: u16, said: &str) -> Failure {
    let message = format!("the server answered {status} {said}").trim_end().to_owned();
    match status {
        408 | 429 | 500.. => Failure::new(Cause::Broken, message),
        _ => denied(message),
    }
}

/// Credentials from the fields of a reply. No error quotes it.
fn issued<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Fetched {
    let field = |name: &str| field(name).map(str::trim).filter(|value| !value.is_empty());
    let malformed =
        |name: &str| Failure::new(Cause::Broken, format!("its reply has no valid {name}"));
    let secret = |name: &str| {
        field(name).map(|value| Secret::parse(value).map_err(|_| malformed(name))).transpose()
    };
    let needed = |name: &str| secret(name)?.ok_or_else(|| malformed(name));
    let keys = S3Keys {
        access_key: needed("AccessKeyId")?,
        secret_key: needed("SecretAccessKey")?,
        session_token: secret("SessionToken")?.or(secret("Token")?),
    };
    let life =
        field("Expiration").map(|time| life_until(time).ok_or_else(|| malformed("Expiration")));
    Ok((credential(&keys), life.transpose()?))
}

fn issued_as_json(text: &str) -> Fetched {
    let reply: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    issued(|name| reply.get(name)?.as_str())
}

fn life_until(time: &str) -> Option<Duration> {
    let end = SystemTime::from(chrono::DateTime::parse_from_rfc3339(time).ok()?);
    Some(end.duration_since(SystemTime::now()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_checked_and_never_quoted() {
        let reply = |more: &str| {
            issued_as_json(&format!(r#"{{"AccessKeyId": "id", "SecretAccessKey": "hush"{more}}}"#))
        };
        assert_eq!(reply("").unwrap().1, None);
        let past = reply(r#", "Token": "t", "Expiration": "2001-01-01T01:00:00.5+01:00""#).unwrap();
        assert_eq!((past.0.token.as_deref(), past.1), (Some("t"), Some(Duration::ZERO)));
        for wrong in [r#", "Token": "hush\nhush""#, r#", "Expiration": "hush""#, "hush"] {
            assert!(!reply(wrong).unwrap_err().message.contains("hush"));
        }
    }
}
