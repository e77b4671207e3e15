//! Hadoop's XML files, with their includes, variables and final values.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::settings::variables::Environment;

const LONGEST_FILE: u64 = 16 << 20;
const MOST_FILES: usize = 100;
/// Hadoop's own limit on the variables that one value expands.
const MOST_VARIABLES: usize = 20;

/// Later files win. Variables are left as they are.
pub fn read(files: &[PathBuf]) -> Result<HashMap<String, String>> {
    let mut loader = Loader::default();
    files.iter().try_for_each(|file| loader.read(file))?;
    Ok(loader.values)
}

pub fn expanded(
    raw: &HashMap<String, String>,
    environment: Environment<'_>,
) -> HashMap<String, String> {
    raw.iter().map(|(name, value)| (name.clone(), expand(value, raw, environment))).collect()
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
