//! From the command line to a client.

use std::path::PathBuf;

use clap::Args;

use crate::Status;
use crate::status::Result;
use dovetail::Client;
use dovetail::admin::settings::{
    self, ENGINE_PREFIXES, ENGINE_SWITCHES, SparkSetup, is_plugins_own,
};

const FILE_VARIABLE: &str = "DOVETAIL_SETTINGS_FILE";

type Pairs = Vec<(String, String)>;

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
    /// Also read spark-defaults.conf and Hadoop's files [default: only if no root is given]
    #[arg(long, global = true)]
    spark: bool,
    /// Like --spark, with this file in place of spark-defaults.conf
    #[arg(long, global = true, value_name = "FILE")]
    properties_file: Option<PathBuf>,
}

impl SettingOptions {
    /// `roots` are those given as arguments. They win over the settings file's.
    pub(super) fn client(&self, roots: &[String]) -> Result<Client> {
        let pairs = self.pairs(roots)?;
        let resolved = settings::resolve(pairs.clone())?;
        if resolved.iter().all(|(name, _)| *name != "root") {
            return Err(Status::Usage.because(
                "no root is given: name a folder or a URL such as s3://bucket/shuffle, or a \
                 --settings-file that sets `root`, or take Spark's with SPARK_HOME and --spark",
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
    pub(super) fn pairs(&self, roots: &[String]) -> Result<Pairs> {
        let (mut pairs, mut of_spark) = (Vec::new(), Vec::new());
        for setting in &self.set {
            let (name, value) = setting.split_once('=').ok_or_else(|| {
                Status::Usage.because("--set takes NAME=VALUE as one word, as in --set memory=1g")
            })?;
            let name = name.trim();
            let own = ENGINE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            if SparkSetup::takes(name) {
                of_spark.push((name.to_owned(), value.to_owned()));
            } else if !ENGINE_SWITCHES.contains(&name) && !own.is_some_and(is_plugins_own) {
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
        self.with_sparks(pairs, of_spark, !roots.is_empty())
    }

    /// A root that is given may be in another store than Spark's, so then only on request.
    fn with_sparks(&self, own: Pairs, of_spark: Pairs, are_roots_named: bool) -> Result<Pairs> {
        let is_asked = self.spark
            || self.properties_file.is_some()
            || of_spark.iter().any(|(name, _)| name.starts_with("spark.hadoop."));
        let is_root = |(name, _): &(&str, String)| matches!(*name, "root" | "trace.root");
        if !is_asked && settings::resolve(own.clone())?.iter().any(is_root) {
            return Ok(own);
        }
        let environment = |name: &str| std::env::var(name).ok();
        let setup = SparkSetup::find(self.properties_file.clone(), of_spark, &environment)?;
        if self.spark && setup.is_empty() {
            return Err(Status::Usage.because(
                "--spark found no settings: set SPARK_HOME, SPARK_CONF_DIR or HADOOP_CONF_DIR",
            ));
        }
        let given = roots_of(&own)?;
        let complete = setup.complete(own, &environment)?;
        // Spark's lines outrank a settings file, and a sweep must not land on the other's root.
        if !are_roots_named && !given.is_empty() && given != roots_of(&complete)? {
            return Err(Status::Usage.because(
                "your settings and Spark's differ in `root` or `draining-root`: name the roots \
                 that you mean as arguments",
            ));
        }
        Ok(complete)
    }
}

fn roots_of(pairs: &Pairs) -> Result<Vec<(&'static str, String)>> {
    let mut roots = settings::resolve(pairs.clone())?;
    roots.retain(|(name, _)| matches!(*name, "root" | "draining-root"));
    Ok(roots)
}
