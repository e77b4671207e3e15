//! The `s3.*` settings.

use url::Url;

use super::given::Given;
use super::proxy::Proxy;
use super::s3_objects::{Sse, storage_class};
use super::values::{self, Secret, quoted};
use crate::base::error::{Error, Result};

/// What the settings say. The store fills in the rest from the environment.
#[derive(Clone, Debug, Default)]
pub struct S3Settings {
    pub endpoint: Option<Url>,
    pub proxy: Proxy,
    pub region: Option<String>,
    pub follow_region: bool,
    pub keys: Option<S3Keys>,
    pub profile: Option<String>,
    pub identity: Option<S3Identity>,
    pub role: Option<S3Role>,
    pub sts_endpoint: Option<Url>,
    pub path_style: Option<bool>,
    pub sign_payload: bool,
    pub checksum: bool,
    pub sse: Option<Sse>,
    pub storage_class: Option<String>,
}

/// Static credentials.
#[derive(Clone, Debug)]
pub struct S3Keys {
    pub access_key: Secret,
    pub secret_key: Secret,
    pub session_token: Option<Secret>,
}

/// An identity that the platform gives the process. Naming one rules out every other source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum S3Identity {
    /// The container's role if there is one, or else the instance's.
    Machine,
    Container,
    Instance,
    WebIdentity,
}

/// A role to assume.
#[derive(Clone, Debug)]
pub struct S3Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<Secret>,
    /// How long a session lasts. Only a profile gives it.
    pub seconds: Option<u32>,
}

impl S3Settings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        let names = ["s3.access-key", "s3.secret-key", "s3.session-token"];
        let keys = S3Keys::gather(names, |name| given.get(name, Secret::parse))?;
        let profile = given.get("s3.profile", parse_profile)?;
        let identity = given.get("s3.identity", parse_identity)?;
        given.refuse_several(&["s3.access-key", "s3.profile", "s3.identity"])?;
        Ok(Self {
            endpoint: given.get("s3.endpoint", parse_endpoint)?,
            proxy: given.get("s3.proxy", Proxy::parse)?.unwrap_or_default(),
            region: given.get("s3.region", parse_region)?,
            follow_region: given.get("s3.follow-region", values::switch)?.unwrap_or(true),
            keys,
            profile,
            identity,
            role: S3Role::from_given(given)?,
            sts_endpoint: given.get("s3.sts-endpoint", parse_endpoint)?,
            sse: Sse::from_given(given)?,
            storage_class: given.get("s3.storage-class", storage_class)?,
            path_style: given.get("s3.path-style", values::switch)?,
            sign_payload: given.get("s3.sign-payload", values::switch)?.unwrap_or(false),
            checksum: given.get("s3.checksum", values::switch)?.unwrap_or(true),
        })
    }

    pub(super) fn names_a_store(&self) -> bool {
        let names_a_user = self.keys.is_some()
            || self.profile.is_some()
            || self.identity.is_some()
            || self.role.is_some();
        self.endpoint.is_some() || self.region.is_some() || names_a_user
    }
}

impl S3Keys {
    /// Reads an access key, a secret key and a token by these names, and refuses half a set.
    pub(crate) fn gather(
        [access, secret, token]: [&str; 3],
        get: impl Fn(&str) -> Result<Option<Secret>>,
    ) -> Result<Option<Self>> {
        let lacking = |set: &str, missing: &str| {
            Err(Error::in_settings(&[set], format!("`{set}` is set, but `{missing}` is missing")))
        };
        match (get(access)?, get(secret)?, get(token)?) {
            (Some(access_key), Some(secret_key), session_token) => {
                Ok(Some(Self { access_key, secret_key, session_token }))
            }
            (Some(_), None, _) => lacking(access, secret),
            (None, Some(_), _) => lacking(secret, access),
            (None, None, Some(_)) => lacking(token, access),
            (None, None, None) => Ok(None),
        }
    }
}

impl S3Role {
    fn from_given(given: &Given) -> Result<Option<Self>> {
        let session_name = given.get("s3.role-session-name", Self::parse_session_name)?;
        let external_id = given.get("s3.role-external-id", Secret::parse)?;
        let detail = match given.get("s3.role-arn", Self::parse_arn)? {
            Some(arn) => return Ok(Some(Self { arn, session_name, external_id, seconds: None })),
            None if session_name.is_some() => "s3.role-session-name",
            None if external_id.is_some() => "s3.role-external-id",
            None => return Ok(None),
        };
        Err(Error::in_settings(
            &[detail],
            format!("`{detail}` is set, but `s3.role-arn` is missing"),
        ))
    }

    pub(crate) fn parse_arn(text: &str) -> Result<String, String> {
        let is_plain = text.len() <= 2048 && text.bytes().all(|byte| byte.is_ascii_graphic());
        if text.starts_with("arn:") && is_plain {
            return Ok(text.to_owned());
        }
        Err("it is not an ARN such as arn:aws:iam::123456789012:role/shuffle".into())
    }

    pub(crate) fn parse_session_name(text: &str) -> Result<String, String> {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        if (2..=64).contains(&text.len()) && text.chars().all(is_legal) {
            return Ok(text.to_owned());
        }
        Err("a session's name is 2 to 64 letters, digits and any of _+=,.@-".into())
    }
}

fn parse_identity(text: &str) -> Result<S3Identity, String> {
    match text.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "machine" => Ok(S3Identity::Machine),
        "container" => Ok(S3Identity::Container),
        "instance" => Ok(S3Identity::Instance),
        "webidentity" => Ok(S3Identity::WebIdentity),
        _ => Err("it is not one of machine, container, instance and web-identity".into()),
    }
}

fn parse_profile(text: &str) -> Result<String, String> {
    if text.len() > 200 || text.contains(|c: char| c.is_control() || c == '=') {
        return Err("it is not the name of a profile".into());
    }
    Ok(text.to_owned())
}

/// An address with no scheme means HTTPS, as it does in Hadoop.
pub(crate) fn parse_endpoint(text: &str) -> Result<Url, String> {
    if text.contains(['@', '?', '#']) {
        return Err("an endpoint holds no user, password or query: credentials have \
                    settings of their own, such as `s3.access-key` and `azure.sas-token`"
            .into());
    }
    let malformed = || format!("{} is not an address such as https://host:9000", quoted(text));
    let has_scheme = text.contains(":/");
    let full = if has_scheme { text.to_owned() } else { format!("https://{text}") };
    let mut url = Url::parse(&full).map_err(|_| malformed())?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    let is_usable = matches!(url.scheme(), "http" | "https")
        && !matches!(url.host_str(), None | Some("http" | "https"))
        && !text.contains(char::is_whitespace)
        && url.as_str().parse::<http::Uri>().is_ok();
    if is_usable { Ok(url) } else { Err(malformed()) }
}

/// Takes `EU_WEST_1` too. Other names keep their case, which a private store may depend on.
pub(crate) fn parse_region(text: &str) -> Result<String, String> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if text.len() > 63 || !text.chars().all(is_legal) {
        return Err(format!("{} is not a region such as eu-west-1", quoted(text)));
    }
    let usual = text.to_ascii_lowercase().replace('_', "-");
    let words: Vec<_> = usual.split('-').collect();
    let is_aws = matches!(words[..], [area, _, .., number]
        if area.len() == 2 && number.parse::<u8>().is_ok());
    Ok(if is_aws { usual } else { text.to_owned() })
}
