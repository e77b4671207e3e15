//! A bucket's address and credentials: from the settings first, then from `AWS_*` variables.

use http::Uri;
use object_store::aws::AmazonS3Builder;
use url::{Host, Url};

use super::credentials::{Identity, Source, Sts};
use super::directory::{self, Zone};
use crate::base::error::{Error, Result};
use crate::settings::{S3Keys, S3Settings, parse_endpoint, parse_region};
use crate::store::remote::variables::{Environment, Variables};

pub(super) struct Access {
    /// Keys follow it after a slash.
    pub bucket_url: Uri,
    pub region: String,
    /// By the settings, or by an endpoint that serves one region only.
    pub is_region_fixed: bool,
    pub is_directory: bool,
    pub source: Source,
    pub sts: Sts,
}

impl Access {
    pub(super) fn resolve(
        bucket: &str,
        settings: &S3Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let variables = Variables(environment);
        let identity = Identity::find(settings, &variables)?;
        let endpoint_for = |set: &Option<Url>, variable| -> Result<_> {
            let found = match set {
                None => variables.first(&[variable, "AWS_ENDPOINT_URL"], parse_endpoint)?,
                set => set.clone(),
            };
            Ok(found.or_else(|| identity.endpoint.clone()))
        };
        let endpoint = endpoint_for(&settings.endpoint, "AWS_ENDPOINT_URL_S3")?;
        let of_endpoint = endpoint.as_ref().and_then(region_in);
        let zone = Zone::of(bucket);
        let is_region_fixed = of_endpoint.is_some() || zone.is_some() || !settings.follow_region;
        let region = match settings.region.clone().or(of_endpoint).or_else(|| zone?.region()) {
            Some(region) => region,
            None => variables
                .first(&["AWS_REGION", "AWS_DEFAULT_REGION"], parse_region)?
                .or_else(|| identity.region.clone())
                .unwrap_or_else(|| "us-east-1".to_owned()),
        };
        let sts = sts(endpoint_for(&settings.sts_endpoint, "AWS_ENDPOINT_URL_STS")?, &region)?;
        let is_amazon = endpoint.as_ref().is_none_or(is_amazon);
        let source = identity.into_source(settings, &variables, is_amazon)?;
        // Amazon's certificates do not cover a bucket name with dots as a host name.
        let fits_host = bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let path_style = settings.path_style.unwrap_or(endpoint.is_some() || !fits_host);
        let bucket_url = match zone {
            Some(zone) => {
                directory::refuse_what_it_lacks(settings)?;
                let endpoint = zone.endpoint(endpoint, &region)?;
                // Amazon never takes its name in the path.
                bucket_url(bucket, Some(endpoint), &region, path_style && !is_amazon)?
            }
            None => bucket_url(bucket, endpoint, &region, path_style)?,
        };
        Ok(Self { bucket_url, region, is_region_fixed, is_directory: zone.is_some(), source, sts })
    }

    pub(super) fn static_keys(&self) -> Option<&S3Keys> {
        if let Source::Keys(keys) = &self.source { Some(keys) } else { None }
    }

    pub(super) fn apply(&self, builder: AmazonS3Builder) -> AmazonS3Builder {
        // In this style the builder takes the endpoint as the bucket's whole address.
        builder
            .with_virtual_hosted_style_request(true)
            .with_endpoint(self.bucket_url.to_string().trim_end_matches('/'))
            .with_region(&self.region)
    }
}

fn sts(endpoint: Option<Url>, region: &str) -> Result<Sts> {
    let endpoint = endpoint.map_or_else(|| amazon_endpoint("sts", region), Ok)?;
    let is_global = endpoint.host_str() == Some("sts.amazonaws.com");
    let fallback = if is_global { "us-east-1" } else { region };
    Ok(Sts { region: region_in(&endpoint).unwrap_or_else(|| fallback.to_owned()), endpoint })
}

pub(super) fn amazon_endpoint(service: &str, region: &str) -> Result<Url> {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    Url::parse(&format!("https://{service}.{region}.amazonaws.com{country}"))
        .map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::invalid("the endpoint, region and bucket do not make a valid address")
}

pub(super) fn is_amazon(endpoint: &Url) -> bool {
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
    let mut url = endpoint.map_or_else(|| amazon_endpoint("s3", region), Ok)?;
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
    fn a_directory_bucket_is_reached_in_its_zone() {
        let url = |zone: &str, pairs: &[_]| {
            let variables = [KEYS[0], KEYS[1], ("AWS_REGION", "eu-west-3")];
            let access = resolve(&format!("b--{zone}--x-s3"), pairs, &variables);
            access.map_or_else(|error| error.to_string(), |access| access.bucket_url.to_string())
        };
        for (zone, region) in [
            ("use1-az4", "us-east-1.amazonaws.com"),
            ("apne1-az1", "ap-northeast-1.amazonaws.com"),
            ("usw2-lax1-az1", "us-west-2.amazonaws.com"),
            ("cnn1-pkx1-az1", "cn-north-1.amazonaws.com.cn"),
            ("novel-az1", "eu-west-3.amazonaws.com"),
        ] {
            assert_eq!(
                url(zone, &[]),
                format!("https://b--{zone}--x-s3.s3express-{zone}.{region}/")
            );
        }
        let zonal = "s3express-usw2-az1.us-west-2.amazonaws.com";
        for endpoint in [zonal, "s3.us-west-2.amazonaws.com", "s3.amazonaws.com"] {
            let pairs = [("s3.endpoint", endpoint), ("s3.path-style", "true")];
            assert_eq!(url("usw2-az1", &pairs), format!("https://b--usw2-az1--x-s3.{zonal}/"));
        }
        for (pair, said) in [
            (("s3.endpoint", "http://127.0.0.1:1"), "http://127.0.0.1:1/b--usw2-az1--x-s3"),
            (("s3.region", "us-east-1"), "is in us-west-2, but `s3.region`"),
            (("s3.endpoint", "s3-fips.us-west-2.amazonaws.com"), "serves no directory bucket"),
        ] {
            assert!(url("usw2-az1", &[pair]).contains(said), "{pair:?}");
        }
    }

    #[test]
    fn settings_win_over_variables() {
        let variables = [KEYS[0], KEYS[1], ("AWS_SESSION_TOKEN", "t"), ("AWS_REGION", "us-west-2")];
        let region = |pairs: &[_]| resolve("b", pairs, &variables).unwrap().region;
        assert_eq!(region(&[]), "us-west-2");
        assert_eq!(region(&[("s3.region", "eu-west-3")]), "eu-west-3");
        assert_eq!(region(&[("s3.endpoint", "s3.eu-west-1.amazonaws.com")]), "eu-west-1");
        let own_keys = [("s3.access-key", "own"), ("s3.secret-key", "own")];
        let keys = resolve("b", &own_keys, &variables).unwrap().static_keys().unwrap().clone();
        assert_eq!((keys.access_key.reveal(), keys.session_token), ("own", None));
    }

    #[test]
    fn only_amazon_falls_back_on_the_instance_role() {
        assert!(
            resolve("b", &[], &[]).is_ok_and(|access| matches!(access.source, Source::Instance(_)))
        );
        let other_store = resolve("b", &[("s3.endpoint", "http://127.0.0.1:1")], &[]);
        let turned_off = resolve("b", &[], &[("AWS_EC2_METADATA_DISABLED", "TRUE")]);
        for refused in [other_store, turned_off] {
            assert!(refused.is_err_and(|error| error.to_string().contains("`s3.access-key`")));
        }
        let half = resolve("b", &[], &KEYS[..1]);
        assert!(half.is_err_and(|error| error.to_string().contains("AWS_SECRET_ACCESS_KEY")));
    }

    #[test]
    fn the_token_service_is_that_of_the_region_unless_one_is_named() {
        let sts = |pairs: &[_]| {
            let Sts { endpoint, region } = resolve("b", pairs, &KEYS).unwrap().sts;
            format!("{endpoint} {region}")
        };
        let region = ("s3.region", "cn-north-1");
        assert_eq!(sts(&[region]), "https://sts.cn-north-1.amazonaws.com.cn/ cn-north-1");
        let named = |endpoint| sts(&[region, ("s3.sts-endpoint", endpoint)]);
        assert_eq!(named("sts.amazonaws.com"), "https://sts.amazonaws.com/ us-east-1");
        assert!(named("sts.eu-west-1.amazonaws.com").ends_with(" eu-west-1"));
    }

    #[test]
    fn sources_have_an_order_and_a_wrong_one_is_never_passed_over() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        let config = "[default]\ncredential_process = 'a b' c\nregion = eu-north-1\n\
                      [profile idle]\nregion = eu-west-1\n\
                      [profile sso]\nsso_session = s\n\
                      [profile half]\naws_access_key_id = hush\n\
                      [profile lone]\nrole_arn = arn:r\n\
                      [profile ring]\nrole_arn = arn:r\nsource_profile = ring\n\
                      [profile own]\nrole_arn = arn:r\nsource_profile = own\n\
                      aws_access_key_id = hush\naws_secret_access_key = hush\n\
                      [profile task]\nrole_arn = arn:r\ncredential_source = EcsContainer";
        std::fs::write(home.path().join(".aws/config"), config).unwrap();
        let all = [
            KEYS[0],
            KEYS[1],
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "/token"),
            ("AWS_ROLE_ARN", "arn:w"),
            ("HOME", home.path().to_str().unwrap()),
            ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/x"),
        ];
        let chosen = |pairs: &[_], variables: &[_]| match resolve("b", pairs, variables) {
            Ok(access) => format!("{} in {}", access.source, access.region),
            Err(error) => error.to_string(),
        };
        let expected = [
            (0, "static keys in us-east-1"),
            (2, "the role arn:w, by web identity in us-east-1"),
            (4, "the program \"a b\" in eu-north-1"),
            (5, "the container's role in us-east-1"),
            (6, "the EC2 instance's role in us-east-1"),
        ];
        expected.iter().for_each(|&(from, source)| assert_eq!(chosen(&[], &all[from..]), source));
        let by_profile = [
            ("own", "the role arn:r, with static keys"),
            ("task", "the role arn:r, with the container's role"),
            ("idle", "no credentials"),
            ("typo", "`s3.profile` names the AWS profile \"typo\""),
            ("sso", "single sign-on"),
            ("half", "`aws_secret_access_key` is missing"),
            ("lone", "exactly one of"),
            ("ring", "circle"),
        ];
        for (profile, phrase) in by_profile {
            let said = chosen(&[("s3.profile", profile)], &all);
            assert!(said.contains(phrase) && !said.contains("hush"), "{said}");
        }
        assert!(chosen(&[], &[all[4], ("AWS_PROFILE", "idle")]).contains("EC2"));
        assert!(chosen(&[], &[all[4], ("AWS_PROFILE", "typo")]).contains("AWS_PROFILE"));
        assert!(chosen(&[], &all[2..3]).contains("`AWS_ROLE_ARN` is missing"));
        let in_clear = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://host.invalid/")];
        assert!(chosen(&[], &in_clear).contains("neither an https:// URL"));
    }
}
