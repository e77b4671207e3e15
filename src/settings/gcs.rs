//! The `gcs.*` settings.

use std::path::PathBuf;

use url::Url;

use super::given::Given;
use super::proxy::Proxy;
use super::s3::parse_endpoint;
use super::{root, values};
use crate::base::error::Result;

/// What the settings say. The store fills in the rest from the environment.
#[derive(Clone, Debug, Default)]
pub struct GcsSettings {
    pub endpoint: Option<Url>,
    pub proxy: Proxy,
    pub credentials_file: Option<PathBuf>,
    pub is_machine_identity: bool,
}

impl GcsSettings {
    pub(super) fn from_given(given: &Given) -> Result<Self> {
        given.refuse_several(&["gcs.credentials-file", "gcs.identity"])?;
        Ok(Self {
            endpoint: given.get("gcs.endpoint", parse_endpoint)?,
            proxy: given.get("gcs.proxy", Proxy::parse)?.unwrap_or_default(),
            credentials_file: given.get("gcs.credentials-file", root::path_of_secret)?,
            is_machine_identity: given.get("gcs.identity", values::machine)?.is_some(),
        })
    }
}
