//! The `gcs.*` settings.

use std::path::PathBuf;

use url::Url;

use super::given::Given;
use super::root;
use super::s3::parse_endpoint;
use crate::error::Result;

/// What the settings say. The store fills in the rest from the environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct GcsSettings {
    pub endpoint: Option<Url>,
    pub credentials_file: Option<PathBuf>,
}

impl GcsSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        Ok(Self {
            endpoint: given.get("gcs.endpoint", parse_endpoint)?,
            credentials_file: given.get("gcs.credentials-file", root::path_of_secret)?,
        })
    }
}
