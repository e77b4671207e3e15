//! Reads `fs.s3a.*` for one bucket, as Hadoop's S3A connector does.

use std::net::Ipv6Addr;

use url::Host;

use super::{CREDENTIAL_STORES, Found, Mapping, simple_name};
use crate::settings::parse_endpoint;

const ALL: &str = "fs.s3a.";
const PROVIDERS: &str = "aws.credentials.provider";

struct S3a<'a> {
    hadoop: &'a Mapping<'a>,
    bucket: &'a str,
    of_bucket: String,
}

pub(super) fn add(hadoop: &Mapping<'_>, bucket: &str) {
    let s3a = S3a { hadoop, bucket, of_bucket: format!("{ALL}bucket.{bucket}.") };
    s3a.add_server();
    hadoop.put("s3.proxy", s3a.proxy());
    s3a.add_credentials(s3a.get(PROVIDERS), true);
    s3a.add_encryption();
    hadoop.put("s3.storage-class", s3a.get("create.storage.class"));
}

impl S3a<'_> {
    fn get(&self, name: &str) -> Option<Found> {
        self.either(name, name)
    }

    fn either(&self, name: &str, older: &str) -> Option<Found> {
        let levels = [self.of_bucket.as_str(), ALL];
        self.hadoop
            .first(levels.iter().flat_map(|level| [name, older].map(|it| [level, it].concat())))
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|found| found.is(value))
    }

    fn add_server(&self) {
        // Spark fills in this one when the user gives none, and it stands for any region.
        let endpoint = self.get("endpoint").filter(|endpoint| {
            endpoint.value.trim_start_matches("https://").trim_end_matches('/')
                != "s3.amazonaws.com"
        });
        let is_secure = !self.is("connection.ssl.enabled", "false");
        self.hadoop.put("s3.endpoint", endpoint.as_ref().map(|it| it.with_scheme(is_secure)));
        let is_region = |region: &Found| match region.value.as_str() {
            "sdk" | "ec2" => false,
            name => name != "auto" || endpoint.is_some(),
        };
        self.hadoop.put("s3.region", self.get("endpoint.region").filter(is_region));
        self.hadoop.put("s3.follow-region", self.get("cross.region.access.enabled"));
        if self.is("path.style.access", "true") {
            self.hadoop.put("s3.path-style", self.get("path.style.access"));
        } else if endpoint.is_some_and(|endpoint| self.can_prefix_host(&endpoint.value)) {
            self.hadoop
                .put("s3.path-style", Found::new(format!("{ALL}path.style.access"), "false"));
        }
    }

    /// Otherwise Amazon's SDK puts the bucket in the path, whatever it is told.
    fn can_prefix_host(&self, endpoint: &str) -> bool {
        (3..=63).contains(&self.bucket.len())
            && self.bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && parse_endpoint(endpoint).is_ok_and(|url| matches!(url.host(), Some(Host::Domain(_))))
    }

    fn proxy(&self) -> Option<Found> {
        // An empty host for one bucket exempts it from the general proxy.
        let own_host = format!("{}proxy.host", self.of_bucket);
        if self.hadoop.properties.get(&own_host).is_some_and(|host| host.trim().is_empty()) {
            return Some(Found::new(own_host, "none"));
        }
        let port = self.get("proxy.port").filter(|port| !port.is("-1"));
        let Some(mut address) = self.get("proxy.host") else {
            return port.map(|port| port.with_problem(format!("needs {ALL}proxy.host")));
        };
        if let Some(domain) = self.get("proxy.domain") {
            return Some(domain.unsupported("NTLM"));
        }
        if address.value.parse::<Ipv6Addr>().is_ok() {
            address.value = format!("[{}]", address.value);
        }
        address.value.extend(port.map(|port| format!(":{}", port.value)));
        let address = address.with_scheme(self.is("proxy.ssl.enabled", "true"));
        Some(address.with_login(self.get("proxy.username"), self.get("proxy.password")))
    }

    /// Follows the list to the first provider that has credentials.
    fn add_credentials(&self, providers: Option<Found>, may_assume_role: bool) {
        let Some(providers) = providers else { return self.add_default_credentials() };
        let has = |variable| self.hadoop.has_variable(variable);
        let identity = |name| self.hadoop.put("s3.identity", providers.with_value(name));
        let classes = providers.value.split(|c: char| c == ',' || c.is_whitespace());
        let mut classes = classes.filter(|class| !class.is_empty()).peekable();
        while let Some(class) = classes.next() {
            let is_last = classes.peek().is_none();
            match simple_name(class) {
                name @ ("TemporaryAWSCredentialsProvider" | "SimpleAWSCredentialsProvider") => {
                    if !self.add_keys(name.starts_with("Temporary")) {
                        continue;
                    }
                }
                "EnvironmentVariableCredentialsProvider" => {
                    if !has("AWS_ACCESS_KEY_ID") {
                        continue;
                    }
                }
                "WebIdentityTokenCredentialsProvider"
                | "WebIdentityTokenFileCredentialsProvider" => {
                    if !is_last && !has("AWS_WEB_IDENTITY_TOKEN_FILE") {
                        continue;
                    }
                    identity("web-identity");
                }
                "ContainerCredentialsProvider" => {
                    if !is_last
                        && !has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
                        && !has("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                    {
                        continue;
                    }
                    identity("container");
                }
                "ProfileCredentialsProvider" | "ProfileAWSCredentialsProvider" => {
                    self.hadoop.put("s3.profile", self.profile(&providers, is_last));
                }
                "AssumedRoleCredentialProvider" if may_assume_role => self.add_role(&providers),
                // The library looks in these places by itself.
                "AssumedRoleCredentialProvider"
                | "DefaultAWSCredentialsProviderChain"
                | "DefaultCredentialsProvider" => {}
                "IAMInstanceCredentialsProvider" | "EC2ContainerCredentialsProviderWrapper" => {
                    identity("machine");
                }
                "InstanceProfileCredentialsProvider" => identity("instance"),
                _ => self.hadoop.put("s3.access-key", providers.unsupported(class)),
            }
            return;
        }
    }

    /// Hadoop's default list ends with the machine's identity. Nobody chose that list, so a variable
    /// that gives this process another identity still counts. A profile that merely exists does not.
    fn add_default_credentials(&self) {
        let variables = ["AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_PROFILE"];
        if !self.add_keys(true)
            && !self.add_keys(false)
            && !variables.iter().any(|variable| self.hadoop.has_variable(variable))
        {
            let origin = format!("the default of {ALL}{PROVIDERS}");
            self.hadoop.put("s3.identity", Found::new(origin, "machine"));
        }
    }

    /// The bucket's own keys, or else the general ones, but never some of each.
    fn add_keys(&self, are_temporary: bool) -> bool {
        for level in [&format!("{}{ALL}", self.of_bucket), &self.of_bucket, ALL] {
            let get = |name| self.hadoop.first([[level, name].concat()]);
            let lacking = |half: Found, name| {
                let problem = format!("is set, but {level}{name} is not");
                self.hadoop.put("s3.access-key", half.with_problem(problem));
            };
            let token = get("session.token").filter(|_| are_temporary);
            match (get("access.key"), get("secret.key")) {
                (None, None) => continue,
                (Some(access), None) => lacking(access, "secret.key"),
                (None, Some(secret)) => lacking(secret, "access.key"),
                _ if are_temporary && token.is_none() => return false,
                (access, secret) => {
                    self.hadoop.put("s3.access-key", access);
                    self.hadoop.put("s3.secret-key", secret);
                    self.hadoop.put("s3.session-token", token);
                }
            }
            return true;
        }
        let stores = self.get("security.credential.provider.path");
        let stores = stores.or_else(|| self.hadoop.first([CREDENTIAL_STORES]));
        self.hadoop.put("s3.access-key", stores.as_ref().map(Found::hiding_keys));
        stores.is_some()
    }

    /// Naming the default profile would make it an error to have none.
    fn profile(&self, providers: &Found, is_last: bool) -> Option<Found> {
        if let Some(file) = self.get("auth.profile.file") {
            return Some(file.unsupported("a profile file of its own"));
        }
        let usual = (self.hadoop.environment)("AWS_PROFILE").unwrap_or_else(|| "default".into());
        self.get("auth.profile.name").or_else(|| is_last.then(|| providers.with_value(usual)))
    }

    fn add_role(&self, providers: &Found) {
        let get = |name| self.get(&format!("assumed.role.{name}"));
        let role = match (get("arn"), get("policy")) {
            (None, _) => providers.with_problem(format!("needs {ALL}assumed.role.arn")),
            (_, Some(policy)) => policy.unsupported("a session policy"),
            (Some(role), None) => role,
        };
        self.hadoop.put("s3.role-arn", role);
        self.hadoop.put("s3.role-session-name", get("session.name"));
        self.hadoop.put("s3.role-external-id", get("external.id"));
        self.hadoop.put("s3.sts-endpoint", get("sts.endpoint").map(|it| it.with_scheme(true)));
        self.add_credentials(get("credentials.provider"), false);
    }

    /// Client-side encryption is passed over: the plugin has refused it unless rows are encrypted.
    fn add_encryption(&self) {
        let method = self.either("encryption.algorithm", "server-side-encryption-algorithm");
        let name = method.as_ref().map(|it| it.value.to_ascii_uppercase().replace('_', "-"));
        let Some(name) = name.filter(|name| !name.starts_with("CSE")) else { return };
        self.hadoop.put("s3.sse", method);
        if !matches!(name.as_str(), "AES256" | "SSE-S3") {
            let key = self.either("encryption.key", "server-side-encryption.key");
            self.hadoop.put("s3.sse-key", key);
        }
    }
}
