//! The settings of a client whose outputs only its own process reads.

use super::Settings;
use crate::base::error::Result;
use crate::base::random;
use crate::codec::{Compression, MasterKey};

impl Settings {
    pub(crate) fn confidential(&self) -> Result<Self> {
        let mut settings = self.clone();
        if settings.encryption_key.is_none() {
            settings.encryption_key = MasterKey::new(&random::bytes::<32>()?);
            settings.is_key_random = true;
        }
        if settings.is_compression_default {
            settings.compression = Compression::Lz4;
            settings.trace.tuning.retain(|(name, _)| !name.starts_with("compression"));
        }
        Ok(settings)
    }
}
