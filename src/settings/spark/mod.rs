//! The settings that a Spark job on this machine would have, for a program that is no such job.

mod files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::variables::Environment;
use super::{Settings, hadoop, names, values};
use crate::base::error::{Error, Result};

const PREFIX: &str = names::ENGINE_PREFIXES[0];
const HADOOP_PREFIX: &str = "spark.hadoop.";
const USE_HADOOP: &str = "use-hadoop-settings";

type Pairs = Vec<(String, String)>;

/// Spark's and Hadoop's configuration. Not `Debug`, since it holds secrets.
pub struct SparkSetup {
    spark: BTreeMap<String, String>,
    hadoop_files: Vec<PathBuf>,
}

impl SparkSetup {
    /// `file` stands in for `spark-defaults.conf` and `more` adds to it, as with `spark-submit`.
    pub fn find(file: Option<PathBuf>, more: Pairs, environment: Environment<'_>) -> Result<Self> {
        let file = file.or_else(|| files::spark_defaults(environment));
        let mut spark = file.map_or(Ok(BTreeMap::new()), |file| files::read_properties(&file))?;
        spark.extend(more);
        Ok(Self { spark, hadoop_files: files::of_hadoop(environment) })
    }

    /// Whether a name is one of Spark's that has a bearing on Dovetail, and is not a setting of it.
    pub fn takes(name: &str) -> bool {
        name.starts_with(HADOOP_PREFIX) || name.strip_prefix(PREFIX).is_some_and(is_use_hadoop)
    }

    /// Whether nothing was found.
    pub fn is_empty(&self) -> bool {
        self.spark.is_empty() && self.hadoop_files.is_empty()
    }

    /// Adds Spark's settings for Dovetail to `own`, which win, and then defaults from Hadoop's.
    pub fn complete(&self, own: Pairs, environment: Environment<'_>) -> Result<Pairs> {
        let mut replaced: Vec<_> = own.iter().filter_map(|(name, _)| names::find(name)).collect();
        if replaced.contains(&"root") {
            replaced.push("draining-root");
        }
        let (mut pairs, mut uses_hadoop) = (own, true);
        for (name, value) in &self.spark {
            let Some(name) = name.strip_prefix(PREFIX) else { continue };
            if is_use_hadoop(name) {
                uses_hadoop = values::switch(value).map_err(|reason| {
                    Error::invalid(format!("the setting `{USE_HADOOP}` is wrong: {reason}"))
                })?;
            } else if !names::find(name).is_some_and(|name| replaced.contains(&name)) {
                pairs.push((name.to_owned(), value.clone()));
            }
        }
        match uses_hadoop {
            true => follow(&self.hadoop_properties(environment)?, pairs, environment),
            false => Ok(pairs),
        }
    }

    /// The files, then the keys that Spark copies from the environment, then `spark.hadoop.*`.
    fn hadoop_properties(&self, environment: Environment<'_>) -> Result<HashMap<String, String>> {
        let mut raw = hadoop::xml::read(&self.hadoop_files)?;
        let keys = ["fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.session.token"];
        let variables = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let variables = variables.map(environment);
        if variables[..2].iter().all(Option::is_some) {
            let pairs = keys.iter().zip(&variables);
            raw.extend(pairs.filter_map(|(name, value)| Some((name.to_string(), value.clone()?))));
        }
        raw.extend(self.spark.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix(HADOOP_PREFIX)?.to_owned(), value.clone()))
        }));
        // A token must not be paired with keys from elsewhere.
        let is_copied =
            |at: usize| variables[at].is_some() && raw.get(keys[at]) == variables[at].as_ref();
        if is_copied(0) != is_copied(2) {
            raw.remove(keys[2]);
        }
        Ok(hadoop::xml::expanded(&raw, environment))
    }
}

fn is_use_hadoop(name: &str) -> bool {
    names::squeeze(name).eq(names::squeeze(USE_HADOOP))
}

/// Adds defaults from Hadoop's properties, and refuses any that would count and cannot be used.
fn follow(
    properties: &HashMap<String, String>,
    mut pairs: Pairs,
    environment: Environment<'_>,
) -> Result<Pairs> {
    let given = BTreeMap::from_iter(Settings::resolve(pairs.clone())?);
    let derived = hadoop::derive(properties, &given, environment);
    // The user's own Hadoop properties add to the job's, and win only one by one.
    let name = "hdfs.properties";
    if let Some((of_job, own)) = derived.get(name).zip(given.get(name)) {
        pairs.retain(|(other, _)| names::find(other) != Some(name));
        pairs.push((name.to_owned(), format!("{};{own}", of_job.value)));
    }
    pairs.extend(derived.iter().map(|(name, it)| (format!("default.{name}"), it.value.clone())));
    for (name, _) in Settings::resolve(pairs.clone())? {
        if let Some(found) = derived.get(name).filter(|_| !given.contains_key(name))
            && let Some(problem) = &found.problem
        {
            let store = name.split('.').next().unwrap_or(name);
            return Err(Error::invalid(format!(
                "Hadoop's {} {problem}: correct that, or give Dovetail its own `{store}.*` settings",
                found.origin
            )));
        }
    }
    Ok(pairs)
}
