//! The `hdfs.*` settings, and the roots in Hadoop's file systems.

use std::fmt;
use std::path::PathBuf;

use super::given::Given;
use super::root;
use super::values::{self, quoted};
use crate::base::error::{Error, Result};

/// What the settings say. The store fills in the rest from Hadoop's files.
#[derive(Clone, Default)]
pub struct HdfsSettings {
    /// XML files, and folders that hold the usual two.
    pub config: Option<Vec<PathBuf>>,
    /// Hadoop properties, which win over the files.
    pub properties: Vec<(String, String)>,
    pub user: Option<String>,
    pub keytab: Option<Keytab>,
    pub replication: Option<u32>,
}

#[derive(Clone)]
pub struct Keytab {
    pub principal: String,
    pub file: PathBuf,
}

impl HdfsSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        Ok(Self {
            config: given.get("hdfs.config", root::folders)?,
            properties: given.get("hdfs.properties", properties)?.unwrap_or_default(),
            user: given.get("hdfs.user", user)?,
            keytab: keytab(given)?,
            replication: given.get("hdfs.replication", |text| values::number(text, 1..=512))?,
        })
    }
}

/// Shows nothing, since any Hadoop property may be a secret.
impl fmt::Debug for HdfsSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HdfsSettings").finish_non_exhaustive()
    }
}

fn keytab(given: &Given) -> Result<Option<Keytab>> {
    match (given.get("hdfs.principal", user)?, given.get("hdfs.keytab", root::path_of_secret)?) {
        (Some(principal), Some(file)) => Ok(Some(Keytab { principal, file })),
        (None, None) => Ok(None),
        _ => Err(Error::in_settings(
            &["hdfs.principal", "hdfs.keytab"],
            "only one of `hdfs.principal` and `hdfs.keytab` is set: give both or neither",
        )),
    }
}

fn properties(text: &str) -> Result<Vec<(String, String)>, String> {
    let items = text.split([';', '\n']).map(str::trim).filter(|item| !item.is_empty());
    let pair = |(place, item): (usize, &str)| {
        item.split_once('=')
            .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
            .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace))
            .ok_or_else(|| {
                format!("item {} is not name=value; put a semicolon between items", place + 1)
            })
    };
    items.enumerate().map(pair).collect()
}

pub(super) fn user(text: &str) -> Result<String, String> {
    if text.contains(char::is_control) {
        return Err(format!("{} is not a user name", quoted(text)));
    }
    Ok(text.to_owned())
}

/// A folder in HDFS or Alluxio.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterPath {
    /// A host or a name service. Empty for the default file system.
    pub host: String,
    pub port: Option<u16>,
    /// Has no slash at either end, and may be empty.
    pub path: String,
}

impl ClusterPath {
    /// Parses what follows the scheme's colon. As in Hadoop, a % in the path is only a %.
    pub(super) fn parse(rest: &str, shown: &str) -> Result<Self, String> {
        let (authority, path) = match rest.strip_prefix("//") {
            Some(after) => after.split_once('/').unwrap_or((after, "")),
            None if rest.starts_with('/') => ("", rest),
            None => return Err(format!("{shown} needs :// after its scheme")),
        };
        if authority.contains('@') {
            return Err("the root names a user, who goes in `hdfs.user` or `alluxio.user`".into());
        }
        let (host, port) = split_address(authority)
            .ok_or_else(|| format!("{shown} does not begin with one host, or host:port"))?;
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        if segments.iter().any(|segment| matches!(*segment, "." | "..") || segment.contains(':')) {
            return Err(format!("{shown} has a colon, a . or a .. in its path"));
        }
        let path = segments.join("/");
        if path.len() > 700 {
            return Err("the path is over 700 bytes long, which leaves no room for keys".into());
        }
        Ok(Self { host: host.to_owned(), port, path })
    }

    pub(super) fn authority(&self) -> String {
        self.port.map_or_else(|| self.host.clone(), |port| format!("{}:{port}", self.host))
    }
}

/// A host and its port, if the text has that form.
pub(crate) fn split_address(address: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
        Some(("", _)) => return None,
        Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port > 0)?)),
        None => (address, None),
    };
    let is_valid = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) => inner.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')),
    };
    is_valid.then_some((host, port))
}
