//! The names and values as they were typed.

use std::path::PathBuf;

use super::names::ENGINE_PREFIXES;
use super::{NAMES, names};
use crate::base::error::{Error, Result};

/// A template that was not filled in must not turn encryption off, or pick another server or user.
const NEVER_BLANK: &[&str] = &[
    "encryption.key",
    "trace.key",
    "s3.endpoint",
    "s3.proxy",
    "s3.access-key",
    "s3.secret-key",
    "s3.profile",
    "s3.identity",
    "s3.role-arn",
    "s3.sts-endpoint",
    "s3.sse",
    "s3.sse-key",
    "azure.endpoint",
    "azure.proxy",
    "azure.account-key",
    "azure.sas-token",
    "azure.connection-string",
    "azure.client-id",
    "azure.client-secret",
    "azure.token-file",
    "azure.authority",
    "azure.identity",
    "azure.identity-endpoint",
    "gcs.endpoint",
    "gcs.proxy",
    "gcs.credentials-file",
    "gcs.identity",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Direct,
    File {
        line: usize,
    },
    /// Derived by a plugin from its engine's settings.
    Default,
}

impl Source {
    /// The higher wins.
    pub fn rank(self) -> u8 {
        match self {
            Self::Direct => 2,
            Self::File { .. } => 1,
            Self::Default => 0,
        }
    }
}

/// A tidied value, never blank, under its usual name. Not `Debug`, since it may be a secret.
pub struct Entry {
    pub name: &'static str,
    pub value: String,
    pub source: Source,
}

impl Entry {
    pub fn is_default(&self) -> bool {
        self.source == Source::Default
    }
}

#[derive(Default)]
pub struct Given {
    pub entries: Vec<Entry>,
    /// The settings file, if any entry is from one.
    pub file: PathBuf,
}

impl Given {
    /// A blank value counts as not given.
    pub fn add(&mut self, name: &'static str, value: &str, source: Source) -> Result<()> {
        // A file's own comments are gone by now, but an engine's configuration has none after a value.
        let has_comment = value.split_whitespace().skip(1).any(|word| word.starts_with('#'));
        if source == Source::Direct && has_comment && !is_quoted(value) {
            return Err(Error::in_settings(
                &[name],
                format!(
                    "the setting `{name}` seems to end in a comment: put that on a line of its own, \
                 or the whole value in quotes"
                ),
            ));
        }
        let value = tidy(value);
        let needs_value = NEVER_BLANK.contains(&name) || name == "settings-file";
        if value.is_empty() && needs_value && source != Source::Default {
            return Err(Error::in_settings(
                &[name],
                format!("the setting `{name}` is empty: give a value, or leave the setting out"),
            ));
        }
        if let Some(next) = run_on(value) {
            return Err(Error::in_settings(
                &[name],
                format!("the setting `{name}` runs on into `{next}`: give each on its own"),
            ));
        }
        if !value.is_empty() {
            self.entries.push(Entry { name, value: value.to_owned(), source });
        }
        Ok(())
    }

    /// The setting's value. Repeats must mean the same.
    pub fn get<T: PartialEq>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        debug_assert!(NAMES.contains(&name));
        let mut found = None;
        for text in self.named(name).map(|entry| &entry.value) {
            let value = parse(text).map_err(|reason| {
                Error::in_settings(&[name], format!("the setting `{name}` is wrong: {reason}"))
            })?;
            if found.as_ref().is_some_and(|earlier| *earlier != value) {
                return Err(Error::in_settings(
                    &[name],
                    format!("the setting `{name}` is given twice, with different values"),
                ));
            }
            found = Some(value);
        }
        Ok(found)
    }

    /// Refuses two of the settings that exclude each other.
    pub fn refuse_several(&self, names: &[&str]) -> Result<()> {
        let mut set = names.iter().filter(|name| self.named(name).next().is_some());
        match (set.next(), set.next()) {
            (Some(first), Some(second)) => Err(Error::in_settings(
                &[first, second],
                format!("`{first}` and `{second}` are both set: give one"),
            )),
            _ => Ok(()),
        }
    }

    /// Adds where each setting at fault is from, unless the caller gave it.
    pub fn locate(&self, error: Error) -> Error {
        let entries = error.settings_at_fault().iter().flat_map(|name| self.named(name).take(8));
        let places: Vec<_> = entries.filter_map(|entry| self.place_of(entry)).collect();
        places.into_iter().fold(error, Error::noting)
    }

    fn place_of(&self, Entry { name, source, .. }: &Entry) -> Option<String> {
        match source {
            Source::Direct => None,
            Source::File { line } => {
                Some(format!("`{name}` is in {}, line {line}", self.file.display()))
            }
            Source::Default => Some(format!("`{name}` is derived from the engine's own settings")),
        }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.name == name)
    }
}

/// A second setting inside a value, as when lines were joined. It may be a secret, which would
/// become part of a path or of a message.
fn run_on(value: &str) -> Option<&'static str> {
    value.split_whitespace().skip(1).find_map(|word| {
        let name = word.split(['=', ':']).next()?;
        let name =
            ENGINE_PREFIXES.iter().find_map(|start| name.strip_prefix(start)).unwrap_or(name);
        // A plain word, such as "memory", may well be part of a folder's name.
        names::find(name).filter(|known| known.contains('.') || word.contains('='))
    })
}

/// A space, or one of the invisible marks that editors and web pages leave.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

pub fn is_quoted(text: &str) -> bool {
    tidy(text) != text.trim_matches(is_blank)
}

/// Drops what editors and shells leave around a value: blanks and quotes.
pub fn tidy(text: &str) -> &str {
    let text = text.trim_matches(is_blank);
    let unquote = |(open, close): (char, char)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    quotes.into_iter().find_map(unquote).map_or(text, str::trim)
}
