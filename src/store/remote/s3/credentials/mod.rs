//! Who the client is on AWS. One source is chosen when the client is made, and kept: falling
//! through to the next after a failure would turn a hiccup into another identity.

mod metadata;
mod process;
mod profile;
mod session;
mod sign_on;
mod source;
mod sts;

use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqsign_aws_v4::Credential;

use crate::settings::{S3Keys, Secret};
use crate::store::remote::attempt::{Attempt, life_until};
use crate::store::remote::expiring::{Cache, Issued};
use crate::store::remote::failure::{Cause, Failure};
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

async fn fetch(source: &Source, sts: &Sts, transport: &Arc<Transport>) -> Fetched {
    let attempt = Attempt::new(transport);
    checked(match source {
        Source::Keys(keys) => return Ok((credential(keys), None)),
        Source::Process(command) => return process::run(command).await,
        Source::Container(container) => container.fetch(attempt).await?,
        Source::Instance(instance) => instance.fetch(attempt).await?,
        Source::SignOn(sign_on) => sign_on.fetch(attempt).await?,
        Source::WebIdentity { role, token_file } => {
            sts.exchange_token(attempt, role, token_file).await?
        }
        Source::Role { role, base } => {
            let (base, _) = Box::pin(fetch(base, sts, transport)).await?;
            return sts.assume_role(attempt, role, &base).await;
        }
    })
}

fn credential(keys: &S3Keys) -> AwsCredential {
    AwsCredential {
        key_id: keys.access_key.reveal().to_owned(),
        secret_key: keys.secret_key.reveal().to_owned(),
        token: keys.session_token.as_ref().map(|token| token.reveal().to_owned()),
    }
}

fn malformed(name: &str) -> Failure {
    Failure::new(Cause::Broken, format!("its reply has no valid {name}"))
}

/// Refuses what could not go into a header. No error quotes it.
fn checked(given: Credential) -> Fetched {
    let secret = |name, value: &str| {
        Secret::parse(value).ok().filter(|_| !value.is_empty()).ok_or_else(|| malformed(name))
    };
    let keys = S3Keys {
        access_key: secret("AccessKeyId", &given.access_key_id)?,
        secret_key: secret("SecretAccessKey", &given.secret_access_key)?,
        session_token: given.session_token.map(|token| secret("Token", &token)).transpose()?,
    };
    Ok((credential(&keys), given.expires_in.map(life_until)))
}

/// Credentials from the fields of a reply.
fn issued<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Fetched {
    let field = |name| field(name).map(str::trim).filter(|value| !value.is_empty());
    let end = field("Expiration").map(str::parse).transpose();
    checked(Credential {
        access_key_id: field("AccessKeyId").unwrap_or_default().into(),
        secret_access_key: field("SecretAccessKey").unwrap_or_default().into(),
        session_token: field("SessionToken").or(field("Token")).map(Into::into),
        expires_in: end.map_err(|_| malformed("Expiration"))?,
    })
}

fn issued_as_json(text: &str) -> Fetched {
    let reply: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    issued(|name| reply.get(name)?.as_str())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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
