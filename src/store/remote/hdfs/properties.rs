//! Hadoop's configuration, read from its XML files.
//!
//! `hdfs-native` can read them too, but it knows no includes, variables or final values.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::settings::HdfsSettings;
use crate::store::remote::variables::Environment;

const USUAL_FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];
const LONGEST_FILE: u64 = 16 << 20;
const MOST_FILES: usize = 100;
/// Hadoop's own limit on the variables that one value expands.
const MOST_VARIABLES: usize = 20;

/// The properties of the files, then of `hdfs.properties`, with their variables expanded.
pub(super) fn load(
    settings: &HdfsSettings,
    environment: Environment<'_>,
) -> Result<HashMap<String, String>> {
    let mut loader = Loader::default();
    for file in files(settings, environment)? {
        loader.read(&file)?;
    }
    let mut raw = loader.values;
    raw.extend(settings.properties.iter().cloned());
    Ok(raw.iter().map(|(name, value)| (name.clone(), expand(value, &raw, environment))).collect())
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

#[derive(Default)]
struct Loader {
    values: HashMap<String, String>,
    /// Names that later files may not change.
    finals: HashSet<String>,
    files_read: usize,
}

impl Loader {
    fn read(&mut self, file: &Path) -> Result<()> {
        let wrong = |reason: String| {
            Error::invalid(format!("cannot read Hadoop's file {}: {reason}", file.display()))
        };
        self.files_read += 1;
        if self.files_read > MOST_FILES {
            return Err(wrong(format!("the includes lead to over {MOST_FILES} files")));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .and_then(|opened| opened.take(LONGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| wrong(error.to_string()))?;
        if bytes.len() as u64 > LONGEST_FILE {
            return Err(wrong(format!("it is over {} MiB long", LONGEST_FILE >> 20)));
        }
        let text = text::decode(&bytes);
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        // The parser's own words may quote a password.
        let document = Document::parse_with_options(&text, options)
            .map_err(|error| wrong(format!("its XML is malformed near {}", error.pos())))?;
        for node in document.descendants() {
            match node.tag_name().name() {
                "property" if !is_in_unused_fallback(node, file) => self.add(node),
                "include" if !is_in_unused_fallback(node, file) => {
                    let target = included(node, file);
                    if target.exists() || !node.children().any(is_fallback) {
                        self.read(&target)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, property: Node<'_, '_>) {
        let field = |name: &str| {
            let child = property.children().find(|child| child.tag_name().name() == name);
            let pieces = |child: Node<'_, '_>| -> String {
                child.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect()
            };
            let text = child.map(pieces).or_else(|| property.attribute(name).map(String::from));
            text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let Some(name) = field("name").filter(|name| !self.finals.contains(name)) else { return };
        if field("final").as_deref() == Some("true") {
            self.finals.insert(name.clone());
        }
        if let Some(value) = field("value") {
            self.values.insert(name, value);
        }
    }
}

fn is_fallback(node: Node<'_, '_>) -> bool {
    node.tag_name().name() == "fallback"
}

fn is_in_unused_fallback(node: Node<'_, '_>, file: &Path) -> bool {
    let mut includes =
        node.ancestors().filter(|&above| is_fallback(above)).flat_map(|f| f.parent());
    includes.any(|include| included(include, file).exists())
}

fn included(include: Node<'_, '_>, file: &Path) -> PathBuf {
    let target = include.attribute("href").unwrap_or_default();
    file.with_file_name(target.strip_prefix("file:").unwrap_or(target))
}

/// Replaces `${name}`, `${env.NAME}` and `${env.NAME:-default}`, up to the first unknown one.
fn expand(value: &str, raw: &HashMap<String, String>, environment: Environment<'_>) -> String {
    let look_up = |name: &str| match name.strip_prefix("env.") {
        Some(variable) => match variable.split_once(":-") {
            Some((variable, default)) => environment(variable)
                .filter(|value| !value.is_empty())
                .or_else(|| Some(default.to_owned())),
            None => environment(variable),
        },
        None => raw.get(name).cloned(),
    };
    let expand_first = |text: &str| {
        let end = text.find('}')?;
        let start = text[..end].rfind("${")?;
        Some(format!("{}{}{}", &text[..start], look_up(&text[start + 2..end])?, &text[end + 1..]))
    };
    std::iter::successors(Some(value.to_owned()), |text| expand_first(text))
        .take(MOST_VARIABLES + 1)
        .last()
        .unwrap_or_default()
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
