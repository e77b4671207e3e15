//! The `azure.*` settings, and the roots in Azure.

use std::fmt;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use super::given::Given;
use super::proxy::Proxy;
use super::root;
use super::s3::parse_endpoint;
use super::values::{self, Secret, quoted};
use crate::base::error::{Error, Result};

/// What `UseDevelopmentStorage=true` stands for. Microsoft publishes this key.
const EMULATOR: &str = "AccountName=devstoreaccount1;\
    BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;\
    AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

/// What the settings say. The store fills in the rest from the environment.
#[derive(Clone, Debug, Default)]
pub struct AzureSettings {
    pub account: Account,
    pub proxy: Proxy,
    pub tenant_id: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub token_file: Option<PathBuf>,
    pub authority: Option<Url>,
    pub identity_endpoint: Option<Url>,
    pub is_machine_identity: bool,
}

/// What a connection string can say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub name: Option<String>,
    pub endpoint: Option<Url>,
    pub secret: Option<AccountSecret>,
}

/// A credential that works for one account, and needs no token service.
#[derive(Clone, Debug, PartialEq)]
pub enum AccountSecret {
    /// In base64.
    Key(Secret),
    /// The query's names and values, with no escapes.
    Sas(Vec<(String, Secret)>),
}

/// Where a root's blobs are.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub name: String,
    /// Such as `account.dfs.core.windows.net`, if the root names its account.
    host: Option<String>,
}

impl AzureSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        let connection = given.get("azure.connection-string", Account::parse)?.unwrap_or_default();
        let key = given.get("azure.account-key", AccountSecret::parse_key)?;
        let sas = given.get("azure.sas-token", AccountSecret::parse_sas)?;
        let client_secret = given.get("azure.client-secret", Secret::parse)?;
        let token_file = given.get("azure.token-file", root::path_of_secret)?;
        let identity_endpoint = given.get("azure.identity-endpoint", parse_endpoint)?;
        let is_machine_identity = given.get("azure.identity", values::machine)?.is_some();
        refuse_several([
            ("azure.connection-string", connection.secret.is_some()),
            ("azure.account-key", key.is_some()),
            ("azure.sas-token", sas.is_some()),
            ("azure.client-secret", client_secret.is_some()),
            ("azure.token-file", token_file.is_some()),
            ("azure.identity-endpoint", identity_endpoint.is_some()),
            ("azure.identity", is_machine_identity && identity_endpoint.is_none()),
        ])?;
        let name = given.get("azure.account", Account::parse_name)?;
        if name.is_some() && connection.name.is_some() && name != connection.name {
            return Err(Error::in_settings(
                &["azure.account", "azure.connection-string"],
                "`azure.account` and `azure.connection-string` name different accounts",
            ));
        }
        Ok(Self {
            account: Account {
                name: name.or(connection.name),
                endpoint: given.get("azure.endpoint", parse_endpoint)?.or(connection.endpoint),
                secret: key.or(sas).or(connection.secret),
            },
            proxy: given.get("azure.proxy", Proxy::parse)?.unwrap_or_default(),
            tenant_id: given.get("azure.tenant-id", Self::parse_id)?,
            client_id: given.get("azure.client-id", Self::parse_id)?,
            client_secret,
            token_file,
            authority: given.get("azure.authority", parse_endpoint)?,
            identity_endpoint,
            is_machine_identity,
        })
    }

    /// A wrong value is not shown: the id and the secret of a client are easily swapped.
    pub(crate) fn parse_id(text: &str) -> Result<String, String> {
        let id = text.trim_matches(['{', '}']);
        let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
        if id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.chars().all(is_legal) {
            Ok(id.to_ascii_lowercase())
        } else {
            Err("it is neither a GUID nor a domain name".into())
        }
    }
}

fn refuse_several(ways: [(&str, bool); 7]) -> Result<()> {
    let mut given = ways.into_iter().filter(|(_, is_given)| *is_given);
    match (given.next(), given.next()) {
        (Some((first, _)), Some((second, _))) => Err(Error::in_settings(
            &[first, second],
            format!("`{first}` and `{second}` are two ways to sign in to Azure: give one"),
        )),
        _ => Ok(()),
    }
}

impl Account {
    /// Takes the account's host name too, as Hadoop's settings spell it.
    pub(crate) fn parse_name(text: &str) -> Result<String, String> {
        let name = text.split('.').next().unwrap_or_default().to_ascii_lowercase();
        if (3..=24).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            Ok(name)
        } else {
            Err("an account's name is 3 to 24 letters and digits".into())
        }
    }

    /// A connection string. No part of it is ever shown.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut account = Self::default();
        let (mut scheme, mut suffix) = ("https", None);
        for field in text.split(';').map(str::trim).filter(|field| !field.is_empty()) {
            let (name, value) = field.split_once('=').ok_or("a part of it is not Name=value")?;
            let value = value.trim();
            match name.trim().to_ascii_lowercase().as_str() {
                "usedevelopmentstorage" if value.eq_ignore_ascii_case("true") => {
                    return Self::parse(EMULATOR);
                }
                "accountname" => account.name = Some(Self::parse_name(value)?),
                "accountkey" => account.secret = Some(AccountSecret::parse_key(value)?),
                "sharedaccesssignature" => account.secret = Some(AccountSecret::parse_sas(value)?),
                "blobendpoint" => account.endpoint = Some(hidden_endpoint(value)?),
                "defaultendpointsprotocol" => scheme = value,
                "endpointsuffix" => suffix = Some(value),
                other if other.ends_with("endpoint") => {}
                _ => return Err("it has a part that connection strings do not have".into()),
            }
        }
        match (&account.name, &account.endpoint) {
            (Some(name), None) => {
                let suffix = suffix.unwrap_or("core.windows.net");
                account.endpoint =
                    Some(hidden_endpoint(&format!("{scheme}://{name}.blob.{suffix}"))?);
            }
            (None, Some(endpoint)) => account.name = Self::name_in(endpoint),
            (None, None) => return Err("it has neither AccountName nor BlobEndpoint".into()),
            (Some(_), Some(_)) => {}
        }
        Ok(account)
    }

    /// The account in `https://account.blob.core.windows.net` or an emulator's `http://host/account`.
    pub(crate) fn name_in(endpoint: &Url) -> Option<String> {
        let host = endpoint.host_str().filter(|host| is_azure_host(host));
        Self::parse_name(host.unwrap_or(endpoint.path().trim_matches('/'))).ok()
    }
}

fn hidden_endpoint(text: &str) -> Result<Url, String> {
    parse_endpoint(text).map_err(|_| "its endpoint is not an address such as https://host".into())
}

impl AccountSecret {
    pub(crate) fn parse_key(text: &str) -> Result<Self, String> {
        match STANDARD.decode(text) {
            Ok(key) if !key.is_empty() => Secret::parse(text).map(Self::Key),
            _ => Err("an account key is in base64, with its closing = signs".into()),
        }
    }

    /// Takes the token with or without its `?`, or a whole URL that ends in it.
    pub(crate) fn parse_sas(text: &str) -> Result<Self, String> {
        let malformed = || "a SAS token is a query such as sv=...&sp=...&sig=...".to_owned();
        let query = text.split_once('?').map_or(text, |(_, query)| query).replace("&amp;", "&");
        let mut pairs = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(malformed)?;
            if !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return Err(malformed());
            }
            // Not as in a form: a + in a signature that was never escaped is no space.
            let value = Secret::parse(&percent_decode_str(value).decode_utf8_lossy())?;
            pairs.push((name.to_owned(), value));
        }
        let is_signed = pairs.iter().any(|(name, _)| name == "sig");
        if is_signed { Ok(Self::Sas(pairs)) } else { Err(malformed()) }
    }
}

/// Whether the host is an account's blob or Data Lake service, in any of Azure's clouds.
pub(crate) fn is_azure_host(host: &str) -> bool {
    let clouds = [
        ".core.windows.net",
        ".core.chinacloudapi.cn",
        ".core.usgovcloudapi.net",
        ".storage.azure.net",
    ];
    let host = host.to_ascii_lowercase();
    clouds.iter().any(|cloud| host.ends_with(cloud))
        && (host.contains(".blob.") || host.contains(".dfs."))
}

impl Container {
    /// From `container@host`, `container@account` or `container`.
    pub(super) fn parse(authority: &str, shown: &str) -> Result<Self, String> {
        let authority = authority.to_ascii_lowercase();
        let (name, host) = match authority.split_once('@') {
            Some((name, host)) => (name, Some(host)),
            None => (authority.as_str(), None),
        };
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if !(3..=63).contains(&name.len()) || !name.bytes().all(is_legal) {
            return Err(format!(
                "{shown} does not begin with a container's name, as \
                 abfss://container@account.dfs.core.windows.net/prefix does"
            ));
        }
        let host = match host {
            None => None,
            Some(host) if !host.split('.').all(|l| !l.is_empty() && l.bytes().all(is_legal)) => {
                return Err("an Azure root has only a host name after its @: another server goes \
                            in `azure.endpoint`"
                    .into());
            }
            Some(host) if host.contains('.') => {
                Account::parse_name(host)?;
                Some(host.replacen(".blob.", ".dfs.", 1))
            }
            Some(account) => {
                Some(format!("{}.dfs.core.windows.net", Account::parse_name(account)?))
            }
        };
        Ok(Self { name: name.to_owned(), host })
    }

    pub(crate) fn account(&self) -> Option<&str> {
        self.host.as_ref()?.split('.').next()
    }

    /// The blob service, which serves accounts with and without a hierarchical namespace.
    pub(crate) fn endpoint(&self, account: &str) -> Result<Url> {
        let host = match &self.host {
            Some(host) => host.replacen(".dfs.", ".blob.", 1),
            None => format!("{account}.blob.core.windows.net"),
        };
        parse_endpoint(&host)
            .map_err(|_| Error::invalid(format!("{} is not a host name", quoted(&host))))
    }
}

impl fmt::Display for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Some(host) => write!(formatter, "abfss://{}@{host}", self.name),
            None => write!(formatter, "az://{}", self.name),
        }
    }
}
