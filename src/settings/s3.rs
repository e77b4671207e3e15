//! The `s3.*` settings.

use url::Url;

use super::given::Given;
use super::values::{self, Secret, quoted};
use crate::error::{Error, Result};

/// What the settings say. The store fills in the rest from the environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct S3Settings {
    pub endpoint: Option<Url>,
    pub region: Option<String>,
    pub keys: Option<S3Keys>,
    pub path_style: Option<bool>,
    pub sign_payload: bool,
}

/// Static credentials.
#[derive(Clone, Debug)]
pub(crate) struct S3Keys {
    pub access_key: Secret,
    pub secret_key: Secret,
    pub session_token: Option<Secret>,
}

impl S3Settings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        let names = ["s3.access-key", "s3.secret-key", "s3.session-token"];
        Ok(Self {
            endpoint: given.get("s3.endpoint", parse_endpoint)?,
            region: given.get("s3.region", parse_region)?,
            keys: S3Keys::gather(names, |name| given.get(name, Secret::parse))?,
            path_style: given.get("s3.path-style", values::switch)?,
            sign_payload: given.get("s3.sign-payload", values::switch)?.unwrap_or(false),
        })
    }

    pub(super) fn names_a_store(&self) -> bool {
        self.endpoint.is_some() || self.region.is_some() || self.keys.is_some()
    }
}

impl S3Keys {
    /// Reads an access key, a secret key and a token by these names, and refuses half a set.
    pub(crate) fn gather(
        [access, secret, token]: [&str; 3],
        get: impl Fn(&str) -> Result<Option<Secret>>,
    ) -> Result<Option<Self>> {
        let lacking = |set: &str, missing: &str| {
            Err(Error::invalid(format!("`{set}` is set, but `{missing}` is missing")))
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

/// An address with no scheme means HTTPS, as it does in Hadoop.
pub(crate) fn parse_endpoint(text: &str) -> Result<Url, String> {
    if text.contains(['@', '?', '#']) {
        return Err("an endpoint holds no user, password or query: credentials go in \
                    `s3.access-key` and `s3.secret-key`"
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
