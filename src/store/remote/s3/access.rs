//! A bucket's address and credentials: from the settings first, then from `AWS_*` variables.

use http::Uri;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use url::{Host, Url};

use crate::error::{Error, Result};
use crate::settings::{S3Keys, S3Settings, Secret, parse_endpoint, parse_region};

/// Looks up an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The variables of each source of expiring credentials, in the order of preference.
const ROLE_SOURCES: [&[(&str, Key)]; 3] = [
    &[("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile), ("AWS_ROLE_ARN", Key::RoleArn)],
    &[("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", Key::ContainerCredentialsRelativeUri)],
    &[
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Key::ContainerCredentialsFullUri),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Key::ContainerAuthorizationTokenFile),
    ],
];

/// Variables that adjust a source without choosing it.
const ROLE_OPTIONS: [(&str, Key); 3] = [
    ("AWS_ROLE_SESSION_NAME", Key::RoleSessionName),
    ("AWS_ENDPOINT_URL_STS", Key::StsEndpoint),
    ("AWS_EC2_METADATA_SERVICE_ENDPOINT", Key::MetadataEndpoint),
];

pub(super) struct Access {
    /// Keys follow it after a slash.
    pub bucket_url: Uri,
    pub region: String,
    pub keys: Option<S3Keys>,
    /// With no keys, how `object_store` gets credentials. It falls back on the instance's role.
    role: Vec<(Key, String)>,
}

impl Access {
    pub(super) fn resolve(
        bucket: &str,
        settings: &S3Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let variables = Variables(environment);
        let endpoint = match &settings.endpoint {
            Some(endpoint) => Some(endpoint.clone()),
            None => {
                variables.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], parse_endpoint)?
            }
        };
        let region = match settings.region.clone().or_else(|| region_in(endpoint.as_ref()?)) {
            Some(region) => region,
            None => variables
                .first(&["AWS_REGION", "AWS_DEFAULT_REGION"], parse_region)?
                .unwrap_or_else(|| "us-east-1".to_owned()),
        };
        let keys = match &settings.keys {
            Some(keys) => Some(keys.clone()),
            None => S3Keys::gather(
                ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
                |name| variables.first(&[name], Secret::parse),
            )?,
        };
        let is_amazon = endpoint.as_ref().is_none_or(is_amazon);
        let role = if keys.is_some() { Vec::new() } else { role(&variables, is_amazon)? };
        // Amazon's certificates do not cover a bucket name with dots as a host name.
        let fits_host = bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let path_style = settings.path_style.unwrap_or(endpoint.is_some() || !fits_host);
        let bucket_url = bucket_url(bucket, endpoint, &region, path_style)?;
        Ok(Self { bucket_url, region, keys, role })
    }

    pub(super) fn apply(&self, builder: AmazonS3Builder) -> AmazonS3Builder {
        // In this style the builder takes the endpoint as the bucket's whole address.
        let mut builder = builder
            .with_virtual_hosted_style_request(true)
            .with_endpoint(self.bucket_url.to_string().trim_end_matches('/'))
            .with_region(&self.region);
        if let Some(keys) = &self.keys {
            builder = builder
                .with_access_key_id(keys.access_key.reveal())
                .with_secret_access_key(keys.secret_key.reveal());
            if let Some(token) = &keys.session_token {
                builder = builder.with_token(token.reveal());
            }
        }
        self.role.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value))
    }
}

struct Variables<'a>(Environment<'a>);

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn first<T>(
        &self,
        names: &[&str],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let found = names.iter().find_map(|name| Some((name, self.get(name)?)));
        let Some((name, value)) = found else { return Ok(None) };
        parse(&value).map(Some).map_err(|reason| {
            Error::invalid(format!("the environment variable {name} is wrong: {reason}"))
        })
    }
}

fn role(variables: &Variables<'_>, is_amazon: bool) -> Result<Vec<(Key, String)>> {
    let read = |&(name, key): &(&str, Key)| Some((key, variables.get(name)?));
    let source: Option<Vec<_>> =
        ROLE_SOURCES.iter().find_map(|source| source.iter().map(read).collect());
    // An instance's role means nothing to another store, unless its service is named on purpose.
    let may_ask_instance = (is_amazon
        || variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT").is_some())
        && !variables
            .get("AWS_EC2_METADATA_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if source.is_none() && !may_ask_instance {
        return Err(Error::invalid(
            "no credentials were found: set `s3.access-key` and `s3.secret-key`, or the \
             environment variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        ));
    }
    let options = ROLE_OPTIONS.iter().filter_map(read);
    let options = options.map(|(key, value)| (key, value.trim_end_matches('/').to_owned()));
    Ok(source.into_iter().flatten().chain(options).collect())
}

fn is_amazon(endpoint: &Url) -> bool {
    let host = endpoint.host_str().unwrap_or_default();
    host.trim_end_matches(".cn").ends_with(".amazonaws.com")
}

/// The region in a name such as `s3.eu-west-1.amazonaws.com`.
fn region_in(endpoint: &Url) -> Option<String> {
    let host = endpoint.host_str().filter(|_| is_amazon(endpoint))?;
    let mut labels = host.rsplit('.').map(|label| label.trim_start_matches("s3-"));
    labels
        .find(|label| label.matches('-').count() >= 2 && !label.starts_with("vpce"))
        .map(Into::into)
}

fn bucket_url(bucket: &str, endpoint: Option<Url>, region: &str, path_style: bool) -> Result<Uri> {
    let malformed =
        || Error::invalid("the endpoint, region and bucket do not make a valid address");
    let mut url = match endpoint {
        Some(endpoint) => endpoint,
        None => {
            let country = if region.starts_with("cn-") { ".cn" } else { "" };
            Url::parse(&format!("https://s3.{region}.amazonaws.com{country}"))
                .map_err(|_| malformed())?
        }
    };
    if path_style {
        url.set_path(&format!("{}/{bucket}", url.path().trim_end_matches('/')));
    } else if let Some(Host::Domain(host)) = url.host() {
        url.set_host(Some(&format!("{bucket}.{host}"))).map_err(|_| malformed())?;
    } else {
        return Err(Error::invalid(
            "the setting `s3.path-style` is false, which needs a host name in `s3.endpoint`, not \
             an IP address",
        ));
    }
    url.as_str().parse().map_err(|_| malformed())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "key")];

    /// Only works out the address and the source of credentials. Nothing is sent.
    fn resolve(bucket: &str, pairs: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Access> {
        let settings = Settings::parse(pairs.iter().copied().chain([("root", "/unused")]))?;
        let find =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        Access::resolve(bucket, &settings.s3, &find)
    }

    #[test]
    fn the_address_suits_the_bucket_and_the_endpoint() {
        let url =
            |bucket, pairs: &[_]| resolve(bucket, pairs, &KEYS).unwrap().bucket_url.to_string();
        assert_eq!(url("b", &[]), "https://b.s3.us-east-1.amazonaws.com/");
        assert_eq!(
            url("a.b", &[("s3.region", "cn-north-1")]),
            "https://s3.cn-north-1.amazonaws.com.cn/a.b"
        );
        assert_eq!(url("b", &[("s3.endpoint", "http://host:1/s3/")]), "http://host:1/s3/b");
        assert_eq!(
            url("b", &[("s3.endpoint", "host"), ("s3.path-style", "no")]),
            "https://b.host/"
        );
        let by_number = [("s3.endpoint", "127.0.0.1"), ("s3.path-style", "no")];
        assert!(resolve("b", &by_number, &KEYS).is_err());
    }

    #[test]
    fn settings_win_over_variables() {
        let variables = [KEYS[0], KEYS[1], ("AWS_SESSION_TOKEN", "t"), ("AWS_REGION", "us-west-2")];
        let region = |pairs: &[_]| resolve("b", pairs, &variables).unwrap().region;
        assert_eq!(region(&[]), "us-west-2");
        assert_eq!(region(&[("s3.region", "eu-west-3")]), "eu-west-3");
        assert_eq!(region(&[("s3.endpoint", "s3.eu-west-1.amazonaws.com")]), "eu-west-1");
        let own_keys = [("s3.access-key", "own"), ("s3.secret-key", "own")];
        let keys = resolve("b", &own_keys, &variables).unwrap().keys.unwrap();
        assert_eq!((keys.access_key.reveal(), keys.session_token), ("own", None));
    }

    #[test]
    fn only_amazon_falls_back_on_the_instance_role() {
        assert!(resolve("b", &[], &[]).is_ok_and(|access| access.keys.is_none()));
        let other_store = resolve("b", &[("s3.endpoint", "http://127.0.0.1:1")], &[]);
        let turned_off = resolve("b", &[], &[("AWS_EC2_METADATA_DISABLED", "TRUE")]);
        for refused in [other_store, turned_off] {
            assert!(refused.is_err_and(|error| error.to_string().contains("`s3.access-key`")));
        }
        let half = resolve("b", &[], &KEYS[..1]);
        assert!(half.is_err_and(|error| error.to_string().contains("AWS_SECRET_ACCESS_KEY")));
    }
}
