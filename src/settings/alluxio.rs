//! The `alluxio.*` settings.

use url::Url;

use super::given::Given;
use super::hdfs::{self, ClusterPath};
use super::parse_endpoint;
use crate::base::error::Result;

#[derive(Clone, Debug, Default)]
pub struct AlluxioSettings {
    /// The proxy.
    pub endpoint: Option<Url>,
    pub user: Option<String>,
}

impl AlluxioSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        Ok(Self {
            endpoint: given.get("alluxio.endpoint", endpoint)?,
            user: given.get("alluxio.user", hdfs::user)?,
        })
    }
}

/// The proxy itself speaks only HTTP, so that is what an address with no scheme means.
fn endpoint(text: &str) -> Result<Url, String> {
    if text.contains(":/") {
        parse_endpoint(text)
    } else {
        parse_endpoint(&format!("http://{text}"))
    }
}

/// The proxy serves each top folder as a bucket, and nothing above them.
pub(super) fn root(rest: &str, shown: &str) -> Result<ClusterPath, String> {
    let folder = ClusterPath::parse(rest, shown)?;
    let top = folder.path.split('/').next().unwrap_or_default();
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    if top.is_empty() || !top.chars().all(is_legal) {
        return Err(format!(
            "{shown} must be in a top folder whose name has only letters, digits, dots, dashes \
             and underscores"
        ));
    }
    // The proxy gives the length of its XML replies in characters, not bytes, which cuts them.
    if !folder.path.is_ascii() {
        return Err(format!(
            "{shown} is not all ASCII, and Alluxio's proxy cannot list such paths"
        ));
    }
    // The port is the master's, which is never used.
    Ok(ClusterPath { port: None, ..folder })
}
