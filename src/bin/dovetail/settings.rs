//! From the command line to a client.

use clap::Args;

use crate::Status;
use crate::status::Result;
use dovetail::Client;
use dovetail::admin::settings::{self, ENGINE_PREFIXES, ENGINE_SWITCHES, is_plugins_own};

const FILE_VARIABLE: &str = "DOVETAIL_SETTINGS_FILE";

/// Not `Debug`, since it may hold secrets.
#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct SettingOptions {
    /// A setting, as the plugins take it. It may keep Spark's or Trino's prefix
    #[arg(long, short, global = true, alias = "conf", value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// A file of settings [default: $DOVETAIL_SETTINGS_FILE]
    #[arg(long, short = 'f', global = true, value_name = "FILE")]
    settings_file: Option<String>,
}

impl SettingOptions {
    /// `roots` are those given as arguments. They win over the settings file's.
    pub(super) fn client(&self, roots: &[String]) -> Result<Client> {
        let pairs = self.pairs(roots)?;
        let resolved = settings::resolve(pairs.clone())?;
        if resolved.iter().all(|(name, _)| *name != "root") {
            return Err(Status::Usage.because(
                "no root is given: name a folder or a URL such as s3://bucket/shuffle, or a \
                 --settings-file that sets `root`",
            ));
        }
        if roots.is_empty() || resolved.iter().all(|(name, _)| *name != "draining-root") {
            return Ok(Client::new(pairs)?);
        }
        // Roots that are named are the only ones meant.
        let is_kept = |name: &str| !matches!(name, "draining-root" | "settings-file");
        Ok(Client::new(resolved.into_iter().filter(|(name, _)| is_kept(name)))?)
    }

    /// Names and values, as a client takes them.
    pub(super) fn pairs(&self, roots: &[String]) -> Result<Vec<(String, String)>> {
        let mut pairs = Vec::new();
        for setting in &self.set {
            let (name, value) = setting.split_once('=').ok_or_else(|| {
                Status::Usage.because("--set takes NAME=VALUE as one word, as in --set memory=1g")
            })?;
            let name = name.trim();
            let own = ENGINE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            if !ENGINE_SWITCHES.contains(&name) && !own.is_some_and(is_plugins_own) {
                pairs.push((own.unwrap_or(name).to_owned(), value.to_owned()));
            }
        }
        // It would pass for a relative path, and paths are shown.
        if roots.iter().any(|root| root.split(['/', ':']).next().is_some_and(|s| s.contains('='))) {
            return Err(Status::Usage.because("a setting goes after --set, as in --set memory=1g"));
        }
        if !roots.is_empty() {
            pairs.push(("root".to_owned(), roots.join(",")));
        }
        let from_environment = std::env::var(FILE_VARIABLE).ok().filter(|path| !path.is_empty());
        pairs.extend(from_environment.map(|path| ("default.settings-file".to_owned(), path)));
        pairs.extend(self.settings_file.clone().map(|path| ("settings-file".to_owned(), path)));
        // Someone is waiting, and five minutes of retries would look like a hang.
        pairs.push(("default.retry.timeout".to_owned(), "30s".to_owned()));
        Ok(pairs)
    }
}
