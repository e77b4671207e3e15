//! Hadoop's configuration, read from its XML files.
//!
//! `hdfs-native` can read them too, but it knows no includes, variables or final values.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::settings::HdfsSettings;
use crate::settings::hadoop::xml;
use crate::store::remote::variables::Environment;

const USUAL_FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];

/// The properties of the files, then of `hdfs.properties`, with their variables expanded.
pub(super) fn load(
    settings: &HdfsSettings,
    environment: Environment<'_>,
) -> Result<HashMap<String, String>> {
    let mut raw = xml::read(&files(settings, environment)?)?;
    raw.extend(settings.properties.iter().cloned());
    Ok(xml::expanded(&raw, environment))
}

fn files(settings: &HdfsSettings, environment: Environment<'_>) -> Result<Vec<PathBuf>> {
    let usual = |folder: &Path| -> Vec<PathBuf> {
        USUAL_FILES.iter().map(|name| folder.join(name)).filter(|file| file.exists()).collect()
    };
    let Some(given) = &settings.config else {
        let folder = |name| environment(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = || Some(folder("HADOOP_HOME")?.join("etc/hadoop"));
        return Ok(folder("HADOOP_CONF_DIR").or_else(home).map_or(Vec::new(), |path| usual(&path)));
    };
    let mut files = Vec::new();
    for path in given {
        let found = if path.is_dir() { usual(path) } else { vec![path.clone()] };
        if found.is_empty() {
            return Err(Error::invalid(format!(
                "the folder {} in `hdfs.config` has neither core-site.xml nor hdfs-site.xml",
                path.display()
            )));
        }
        files.extend(found);
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_files(files: &[(&str, &str)]) -> Result<HashMap<String, String>> {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let xml = format!(
                "\u{feff}<?xml version='1.0'?>\r\n<configuration \
                 xmlns:xi='http://www.w3.org/2001/XInclude'>{content}</configuration>"
            );
            std::fs::write(folder.path().join(name), xml).unwrap();
        }
        let environment = |name: &str| match name {
            "HADOOP_CONF_DIR" => Some(folder.path().display().to_string()),
            "PORT" => Some("9000".to_owned()),
            _ => None,
        };
        load(&HdfsSettings::default(), &environment)
    }

    #[test]
    fn files_are_read_as_hadoop_reads_them() {
        let core = "<property><name>kept</name><value>1</value><final>true</final></property>
            <property name='replaced' value='1'/>
            <xi:include href='hosts.xml'><xi:fallback><property name='host' value='no'/>
            </xi:fallback></xi:include>
            <xi:include href='absent.xml'><xi:fallback><property name='spare' value='${nothing}'/>
            </xi:fallback></xi:include>";
        let hdfs = "<property name='kept' value='2'/><property name='replaced' value='2'/>
            <property><name> address </name><value>
              ${host}:${env.PORT}<!-- a comment -->${env.UNSET:-/x}
            </value></property><property name='loop' value='${loop}'/>";
        let hosts = "<property name='host' value='nn'/>";
        let found =
            load_files(&[("core-site.xml", core), ("hdfs-site.xml", hdfs), ("hosts.xml", hosts)]);
        let wanted = [
            ("kept", "1"),
            ("replaced", "2"),
            ("host", "nn"),
            ("spare", "${nothing}"),
            ("address", "nn:9000/x"),
            ("loop", "${loop}"),
        ];
        assert_eq!(found.unwrap(), wanted.map(|(a, b)| (a.to_owned(), b.to_owned())).into());
    }

    #[test]
    fn a_bad_file_is_refused_by_name_and_not_quoted() {
        for (content, reason) in [
            ("<xi:include href='core-site.xml'/>", "over 100 files"),
            ("<xi:include href='absent.xml'/>", "absent.xml"),
            ("<property name='password' value='a&hunter2;'/>", "malformed near 2:"),
        ] {
            let message = load_files(&[("core-site.xml", content)]).unwrap_err().to_string();
            assert!(message.contains(reason) && !message.contains("hunter2"), "{message}");
        }
    }
}
