//! Finds and reads the files from which a Spark job on this machine takes its settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_SETTINGS_FILE_BYTES;
use crate::base::text;
use crate::settings::file::{is_continued, unescape};
use crate::settings::variables::Environment;

/// Later ones win.
const HADOOP_FILES: [&str; 3] = ["core-site.xml", "hdfs-site.xml", "hive-site.xml"];

fn folder(environment: Environment<'_>, variable: &str) -> Option<PathBuf> {
    environment(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn spark_folder(environment: Environment<'_>) -> Option<PathBuf> {
    let in_home = || Some(folder(environment, "SPARK_HOME")?.join("conf"));
    folder(environment, "SPARK_CONF_DIR").or_else(in_home)
}

pub(super) fn spark_defaults(environment: Environment<'_>) -> Option<PathBuf> {
    Some(spark_folder(environment)?.join("spark-defaults.conf")).filter(|file| file.exists())
}

/// Of each name, the first on Spark's class path.
pub(super) fn of_hadoop(environment: Environment<'_>) -> Vec<PathBuf> {
    let folders = [
        spark_folder(environment),
        folder(environment, "HADOOP_CONF_DIR"),
        folder(environment, "YARN_CONF_DIR"),
        folder(environment, "HADOOP_HOME").map(|home| home.join("etc/hadoop")),
    ];
    let first = |name| folders.iter().flatten().map(|it| it.join(name)).find(|it| it.exists());
    HADOOP_FILES.into_iter().filter_map(first).collect()
}

/// A Java properties file. Spark takes only the names that start with `spark.` from it.
pub(super) fn read_properties(path: &Path) -> Result<BTreeMap<String, String>> {
    let wrong = |reason: String| {
        Error::invalid(format!("cannot read Spark's file {}: {reason}", path.display()))
    };
    let (mut bytes, most) = (Vec::new(), MAX_SETTINGS_FILE_BYTES);
    File::open(path)
        .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong(error.to_string()))?;
    if bytes.len() > most {
        return Err(wrong(format!("it is over the limit of {most} bytes")));
    }
    let text = text::decode(&bytes).replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(str::trim_start));
    let mut properties = BTreeMap::new();
    while let Some((number, line)) = lines.next() {
        let mut whole = line.to_owned();
        while !line.starts_with(['#', '!']) && is_continued(&whole) {
            whole.pop();
            whole.extend(lines.next().map(|(_, line)| line));
        }
        let end = whole.find(|c: char| c.is_whitespace() || matches!(c, '=' | ':'));
        let (name, rest) = whole.split_at(end.unwrap_or(whole.len()));
        if name.starts_with("spark.") {
            let rest = rest.trim_start();
            let value = unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest))
                .map_err(|reason| wrong(format!("in line {number}, {reason}")))?;
            properties.insert(name.to_owned(), value.trim().to_owned());
        }
    }
    Ok(properties)
}
