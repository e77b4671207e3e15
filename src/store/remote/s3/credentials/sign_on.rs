//! A profile that uses single sign-on, with the token that `aws sso login` has cached.

use std::path::PathBuf;

use reqsign_aws_v4::{Credential, SSOCredentialProvider};
use reqsign_core::{FileRead, ProvideCredential, StaticEnv};

use super::profile::{Profile, Profiles};
use crate::base::error::Result;
use crate::settings::{parse_endpoint, parse_region};
use crate::store::remote::attempt::{Attempt, read_file};
use crate::store::remote::failure::Failure;
use crate::store::remote::s3::hashes::Ring;
use crate::store::remote::variables::Variables;

#[derive(Clone)]
pub(in crate::store::remote::s3) struct SignOn {
    pub profile: String,
    /// Kept, since it holds the token that it has refreshed.
    provider: SSOCredentialProvider,
    files: Files,
    refresh_url: String,
}

impl SignOn {
    pub(super) fn find(
        profiles: &Profiles,
        profile: Profile<'_>,
        variables: &Variables<'_>,
    ) -> Result<Option<Self>> {
        let lacking = |what: &str| profile.error(&format!("single sign-on needs {what}"));
        let line = |section: Profile<'_>, name: &str| {
            let line = section.text(name).map(|value| format!("{name}={value}\n"));
            line.ok_or_else(|| lacking(&format!("`{name}`")))
        };
        let (session, header) = match profile.text("sso_session") {
            Some(name) => {
                let (session, header) =
                    (profiles.session(name, profile), format!("[sso-session {name}]"));
                (
                    session.ok_or_else(|| lacking(&header))?,
                    format!("sso_session={name}\n{header}\n"),
                )
            }
            None if profile.text("sso_start_url").is_some() => (profile, String::new()),
            None => return Ok(None),
        };
        let region = session.get("sso_region", parse_region)?;
        let region = region.ok_or_else(|| lacking("`sso_region`"))?;
        let config = format!(
            "[default]\n{}{}{header}{}sso_region={region}\n",
            line(profile, "sso_account_id")?,
            line(profile, "sso_role_name")?,
            line(session, "sso_start_url")?,
        );
        let home = variables.get("HOME").ok_or_else(|| lacking("the variable HOME"))?.into();
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        let address = |variable, service, path| -> Result<_> {
            Ok(match variables.first(&[variable], parse_endpoint)? {
                Some(url) => format!("{}/{path}", url.as_str().trim_end_matches('/')),
                None => format!("https://{service}.{region}.amazonaws.com{country}/{path}"),
            })
        };
        let portal = address("AWS_ENDPOINT_URL_SSO", "portal.sso", "federation/credentials")?;
        Ok(Some(Self {
            profile: profile.name.into(),
            provider: SSOCredentialProvider::new().with_endpoint(portal),
            files: Files { home, config },
            refresh_url: address("AWS_ENDPOINT_URL_SSO_OIDC", "oidc", "token")?,
        }))
    }

    pub(super) async fn fetch(&self, attempt: Attempt) -> Result<Credential, Failure> {
        let refresh_url = self.refresh_url.clone();
        let attempt =
            attempt.rerouting(move |url| url.ends_with("/token").then(|| refresh_url.clone()));
        let home = StaticEnv { home_dir: Some(self.files.home.clone()), ..StaticEnv::default() };
        let context =
            attempt.context().with_env(home).with_file_read(self.files.clone()).with_crypto(Ring);
        attempt.explain(self.provider.provide_credential(&context).await)
    }
}

/// The cache as it is now, but the profile as it was chosen, so that no edit changes the identity.
#[derive(Clone, Debug)]
struct Files {
    home: PathBuf,
    config: String,
}

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let path = PathBuf::from(path);
        if path.ends_with(".aws/config") {
            return Ok(self.config.clone().into());
        }
        let read = tokio::task::spawn_blocking(move || read_file(&path));
        Ok(read.await.map_err(std::io::Error::from)??.into())
    }
}
