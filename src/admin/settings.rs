//! What a program needs to read its own arguments as the library reads settings.

use crate::base::error::Result;
use crate::settings::Settings;

pub use crate::format::lease::MAX_DELAY as MAX_LEASE_DELAY;
pub use crate::settings::{
    ENGINE_PREFIXES, ENGINE_SWITCHES, SparkSetup, is_plugins_own, parse_duration, parse_size,
};

/// The text that wins for each setting that is given, from any source.
pub fn resolve(pairs: Vec<(String, String)>) -> Result<Vec<(&'static str, String)>> {
    Settings::resolve(pairs)
}
