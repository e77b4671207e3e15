//! Chooses the source of credentials. It reads variables and files, and sends nothing.

use std::fmt;
use std::path::PathBuf;

use http::Uri;
use url::Url;

use super::metadata::{Container, Instance};
use super::process::Process;
use super::profile::{Profile, Profiles};
use super::sign_on::SignOn;
use crate::base::error::{Error, Result};
use crate::settings::{
    S3Identity, S3Keys, S3Role, S3Settings, Secret, parse_endpoint, parse_region,
};
use crate::store::remote::transport::is_local;
use crate::store::remote::variables::Variables;

/// More than anyone chains, so a longer chain is a loop.
const MOST_ROLES: usize = 16;

#[derive(Clone)]
pub(in crate::store::remote::s3) enum Source {
    Keys(S3Keys),
    Process(Process),
    Container(Container),
    Instance(Instance),
    SignOn(Box<SignOn>),
    WebIdentity { role: S3Role, token_file: PathBuf },
    Role { role: S3Role, base: Box<Source> },
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keys(_) => formatter.write_str("static keys"),
            Self::Process(process) => write!(formatter, "the program {:?}", process.program),
            Self::Container(_) => formatter.write_str("the container's role"),
            Self::Instance(_) => formatter.write_str("the EC2 instance's role"),
            Self::SignOn(sign_on) => {
                write!(formatter, "single sign-on (`aws sso login --profile {}`)", sign_on.profile)
            }
            Self::WebIdentity { role, .. } => {
                write!(formatter, "the role {}, by web identity", role.arn)
            }
            Self::Role { role, base } => write!(formatter, "the role {}, with {base}", role.arn),
        }
    }
}

/// The first source that is present, and what its profile, if it has one, says of the store.
#[derive(Default)]
pub(in crate::store::remote::s3) struct Identity {
    source: Option<Source>,
    pub region: Option<String>,
    pub endpoint: Option<Url>,
}

impl Identity {
    pub(in crate::store::remote::s3) fn find(
        settings: &S3Settings,
        variables: &Variables<'_>,
    ) -> Result<Self> {
        let found = |source| Ok(Self { source: Some(source), ..Self::default() });
        if let Some(keys) = &settings.keys {
            return found(Source::Keys(keys.clone()));
        }
        if let Some(name) = &settings.profile {
            let profiles = Profiles::load(variables)?;
            let profile = named(&profiles, name, "the setting `s3.profile`")?;
            let identity = Self::of_profile(&profiles, profile, variables)?;
            return identity.ok_or_else(|| profile.error("there are no credentials"));
        }
        if let Some(identity) = settings.identity {
            return Ok(Self { source: asked_for(identity, variables)?, ..Self::default() });
        }
        if let Some(source) = keys(variables)? {
            return found(source);
        }
        if let Some(source) = web_identity(variables)? {
            return found(source);
        }
        let profiles = Profiles::load(variables)?;
        let profile = match variables.get("AWS_PROFILE").filter(|name| name != "default") {
            Some(name) => Some(named(&profiles, &name, "the environment variable AWS_PROFILE")?),
            None => profiles.get("default"),
        };
        if let Some(profile) = profile
            && let Some(identity) = Self::of_profile(&profiles, profile, variables)?
        {
            return Ok(identity);
        }
        Ok(Self { source: container(variables)?, ..Self::default() })
    }

    fn of_profile(
        profiles: &Profiles,
        profile: Profile<'_>,
        variables: &Variables<'_>,
    ) -> Result<Option<Self>> {
        let Some(source) = profile_source(profiles, profile, variables, 0)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            source: Some(source),
            region: profile.get("region", parse_region)?,
            endpoint: profile.get("endpoint_url", parse_endpoint)?,
        }))
    }

    /// Falls back on the instance's role, and puts the role of the settings on top.
    pub(in crate::store::remote::s3) fn into_source(
        self,
        settings: &S3Settings,
        variables: &Variables<'_>,
        is_amazon: bool,
    ) -> Result<Source> {
        // An instance's role means nothing to another store, unless its service is named on purpose.
        let may_ask_instance =
            is_amazon || variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT").is_some();
        let source = match self.source {
            None if may_ask_instance => instance(variables)?,
            source => source,
        };
        let source = source.ok_or_else(|| {
            let otherwise = match settings.identity {
                None => {
                    ", or the environment variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                }
                Some(_) => {
                    "; `s3.identity` asks for the machine's role, which this store cannot use"
                }
            };
            Error::invalid(format!(
                "no credentials were found: set `s3.access-key` and `s3.secret-key`, or \
                 `s3.profile`{otherwise}"
            ))
        })?;
        Ok(match settings.role.clone() {
            Some(role) => Source::Role { role, base: Box::new(source) },
            None => source,
        })
    }
}

/// `None` stands for the instance's role.
fn asked_for(identity: S3Identity, variables: &Variables<'_>) -> Result<Option<Source>> {
    let (source, variable) = match identity {
        S3Identity::Machine => return container(variables),
        S3Identity::Instance => return Ok(None),
        S3Identity::Container => (container(variables)?, "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        S3Identity::WebIdentity => (web_identity(variables)?, "AWS_WEB_IDENTITY_TOKEN_FILE"),
    };
    source.map(Some).ok_or_else(|| {
        Error::invalid(format!("`s3.identity` asks for a role, but {variable} is not set"))
    })
}

fn named<'a>(profiles: &'a Profiles, name: &str, by: &str) -> Result<Profile<'a>> {
    profiles.get(name).ok_or_else(|| {
        Error::invalid(format!(
            "{by} names the AWS profile {name:?}, which is in neither ~/.aws/config nor \
             ~/.aws/credentials on this machine"
        ))
    })
}

fn keys(variables: &Variables<'_>) -> Result<Option<Source>> {
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    Ok(S3Keys::gather(names, |name| variables.first(&[name], Secret::parse))?.map(Source::Keys))
}

fn web_identity(variables: &Variables<'_>) -> Result<Option<Source>> {
    let Some(token_file) = variables.get("AWS_WEB_IDENTITY_TOKEN_FILE") else { return Ok(None) };
    let arn = variables.first(&["AWS_ROLE_ARN"], S3Role::parse_arn)?.ok_or_else(|| {
        Error::invalid("`AWS_WEB_IDENTITY_TOKEN_FILE` is set, but `AWS_ROLE_ARN` is missing")
    })?;
    let session_name = variables.first(&["AWS_ROLE_SESSION_NAME"], S3Role::parse_session_name)?;
    let role = S3Role { arn, session_name, external_id: None, seconds: None };
    Ok(Some(Source::WebIdentity { role, token_file: token_file.into() }))
}

fn container(variables: &Variables<'_>) -> Result<Option<Source>> {
    let on_ecs = |path: &str| container_url(&format!("http://169.254.170.2{path}"));
    let url = match variables.first(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"], on_ecs)? {
        None => variables.first(&["AWS_CONTAINER_CREDENTIALS_FULL_URI"], container_url)?,
        url => url,
    };
    let Some(url) = url else { return Ok(None) };
    Ok(Some(Source::Container(Container {
        url,
        token_file: variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        token: variables.first(&["AWS_CONTAINER_AUTHORIZATION_TOKEN"], Secret::parse)?,
    })))
}

/// Credentials must not cross a network in the clear.
fn container_url(text: &str) -> Result<Uri, String> {
    let is_safe = |url: &Uri| match url.scheme_str() {
        Some("http") => url.host().is_some_and(is_local),
        scheme => scheme == Some("https"),
    };
    let url = text.parse().ok().filter(is_safe);
    url.ok_or_else(|| "it is neither an https:// URL nor one on this host".to_owned())
}

fn instance(variables: &Variables<'_>) -> Result<Option<Source>> {
    let is = |name, value| variables.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    if is("AWS_EC2_METADATA_DISABLED", "true") {
        return Ok(None);
    }
    let endpoint = match variables.first(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"], parse_endpoint)? {
        Some(endpoint) => endpoint.as_str().trim_end_matches('/').to_owned(),
        None if is("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "IPv6") => {
            "http://[fd00:ec2::254]".to_owned()
        }
        None => "http://169.254.169.254".to_owned(),
    };
    let needs_session = is("AWS_EC2_METADATA_V1_DISABLED", "true");
    Ok(Some(Source::Instance(Instance { endpoint, needs_session })))
}

/// `depth` is how many roles lead here. As in Amazon's tools, keys end a chain of them.
fn profile_source(
    profiles: &Profiles,
    profile: Profile<'_>,
    variables: &Variables<'_>,
    depth: usize,
) -> Result<Option<Source>> {
    let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
    let secret = |name: &str| {
        profile
            .text(name)
            .map(Secret::parse)
            .transpose()
            .map_err(|reason| Error::invalid(format!("`{name}` is wrong: {reason}")))
    };
    let own_keys =
        S3Keys::gather(names, secret).map_err(|error| profile.error(&error.to_string()))?;
    if let Some(arn) = profile.get("role_arn", S3Role::parse_arn)?
        && (depth == 0 || own_keys.is_none())
    {
        return profile_role(profiles, profile, arn, variables, depth).map(Some);
    }
    if let Some(keys) = own_keys {
        return Ok(Some(Source::Keys(keys)));
    }
    let process = profile.get("credential_process", |command| {
        let mut words = shlex::split(command).ok_or("a quote is not closed")?.into_iter();
        let program = words.next().ok_or("it names no program")?;
        Ok(Process { program, arguments: words.collect() })
    })?;
    if let Some(process) = process {
        return Ok(Some(Source::Process(process)));
    }
    if profile.text("login_session").is_some() {
        return Err(profile.error(
            "`login_session` is not supported: use another profile, with `credential_process = aws \
             configure export-credentials --profile NAME`",
        ));
    }
    Ok(SignOn::find(profiles, profile, variables)?.map(Box::new).map(Source::SignOn))
}

fn profile_role(
    profiles: &Profiles,
    profile: Profile<'_>,
    arn: String,
    variables: &Variables<'_>,
    depth: usize,
) -> Result<Source> {
    if depth == MOST_ROLES {
        return Err(profile.error("`source_profile` leads round in a circle"));
    }
    if profile.text("mfa_serial").is_some() {
        return Err(profile.error("`mfa_serial` needs a code, which no one is there to type"));
    }
    let seconds = |text: &str| text.parse().map_err(|_| "it is not a number".to_owned());
    let role = S3Role {
        arn,
        session_name: profile.get("role_session_name", S3Role::parse_session_name)?,
        external_id: profile.get("external_id", Secret::parse)?,
        seconds: profile.get("duration_seconds", seconds)?,
    };
    let ways = ["source_profile", "credential_source", "web_identity_token_file"];
    let base = match ways.map(|name| profile.text(name)) {
        [Some(name), None, None] => {
            let base = named(profiles, name, "`source_profile`")?;
            profile_source(profiles, base, variables, depth + 1)?
        }
        [None, Some(kind), None] => match kind.to_ascii_lowercase().as_str() {
            "environment" => keys(variables)?,
            "ecscontainer" => container(variables)?,
            "ec2instancemetadata" => instance(variables)?,
            _ => {
                return Err(profile.error(
                    "`credential_source` is not Environment, EcsContainer or Ec2InstanceMetadata",
                ));
            }
        },
        [None, None, Some(file)] => {
            return Ok(Source::WebIdentity { role, token_file: file.into() });
        }
        _ => {
            return Err(profile.error(
                "`role_arn` needs exactly one of `source_profile`, `credential_source` and \
                 `web_identity_token_file`",
            ));
        }
    };
    let base = base.ok_or_else(|| profile.error("the source of the role has no credentials"))?;
    Ok(Source::Role { role, base: Box::new(base) })
}
