//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::store::remote::variables::Variables;

/// Not `Debug`, since it holds secrets.
#[derive(Default)]
pub(super) struct Profiles {
    profiles: Sections,
    sessions: Sections,
}

type Sections = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Clone, Copy)]
pub(super) struct Profile<'a> {
    pub name: &'a str,
    values: &'a BTreeMap<String, String>,
}

impl Profiles {
    /// Where both files give a value, that of `credentials` wins.
    pub(super) fn load(variables: &Variables<'_>) -> Result<Self> {
        let mut profiles = Self::default();
        let home = variables.get("HOME").map(PathBuf::from);
        let files = [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
        for (variable, name) in files {
            let named = variables.get(variable);
            let path = match (&named, &home) {
                (Some(path), Some(home)) if path.starts_with("~/") => home.join(&path[2..]),
                (Some(path), _) => path.into(),
                (None, Some(home)) => home.join(".aws").join(name),
                (None, None) => continue,
            };
            match std::fs::read(&path) {
                Ok(bytes) => profiles.add(&text::decode(&bytes), name == "config"),
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                // In a container, HOME is often another user's.
                Err(error) if error.kind() == PermissionDenied && named.is_none() => {}
                Err(error) => {
                    return Err(Error::invalid(format!("cannot read {}: {error}", path.display())));
                }
            }
        }
        Ok(profiles)
    }

    pub(super) fn get(&self, name: &str) -> Option<Profile<'_>> {
        self.profiles.get_key_value(name).map(|(name, values)| Profile { name, values })
    }

    /// The `[sso-session]` of this name. Its errors name the profile that uses it.
    pub(super) fn session<'a>(&'a self, name: &str, user: Profile<'a>) -> Option<Profile<'a>> {
        self.sessions.get(name).map(|values| Profile { values, ..user })
    }

    /// Other tools keep their own things in these files, so what is not understood is passed over.
    fn add(&mut self, text: &str, is_config: bool) {
        let mut section = None;
        let mut outer_indent = usize::MAX;
        for raw in text.lines() {
            let (line, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
            if let Some(header) = line.strip_prefix('[') {
                section = match kind_and_name(header, is_config) {
                    Some(("profile", name)) => Some(self.profiles.entry(name.into()).or_default()),
                    Some(("sso-session", name)) => {
                        Some(self.sessions.entry(name.into()).or_default())
                    }
                    _ => None,
                };
                outer_indent = usize::MAX;
            } else if let (Some(values), Some((name, value))) = (&mut section, line.split_once('='))
                && !line.starts_with(['#', ';'])
                // A deeper line belongs to the one above, such as `s3 =`.
                && indent <= outer_indent
            {
                let value = without_comment(value).trim();
                outer_indent = if value.is_empty() { indent } else { usize::MAX };
                values.insert(name.trim().to_ascii_lowercase(), value.to_owned());
            }
        }
    }
}

fn kind_and_name(header: &str, is_config: bool) -> Option<(&str, &str)> {
    let header = header.split_once(']')?.0.trim();
    if !is_config || header == "default" {
        return Some(("profile", header));
    }
    let (kind, name) = header.split_once(char::is_whitespace)?;
    Some((kind, name.trim().trim_matches('"')))
}

fn without_comment(value: &str) -> &str {
    let marks = [" #", " ;", "\t#", "\t;"];
    &value[..marks.iter().filter_map(|mark| value.find(mark)).min().unwrap_or(value.len())]
}

impl<'a> Profile<'a> {
    pub(super) fn text(&self, name: &str) -> Option<&'a str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn get<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let wrong = |reason| self.error(&format!("`{name}` is wrong: {reason}"));
        self.text(name).map(parse).transpose().map_err(wrong)
    }

    pub(super) fn error(&self, reason: &str) -> Error {
        Error::invalid(format!("in the AWS profile {:?}, {reason}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::Profiles;

    #[test]
    fn the_files_are_read_as_people_write_them() {
        let mut profiles = Profiles::default();
        let config = "\u{feff}[default]\r\nRegion = a ; why\r\n# region = no\r\ns3 =\r\n  region = \
                      no\r\nkey=x=#y\r\n[ profile  two words ] # hm\n  region=b\n  key=old\n\
                      [sso-session default]\nregion = no\n[bare]\nregion = no";
        profiles.add(&crate::base::text::decode(config.as_bytes()), true);
        profiles.add("stray\n[two words]\nkey = new\n", false);
        let values = |name| ["region", "key"].map(|key| profiles.get(name)?.text(key));
        assert_eq!(values("default"), [Some("a"), Some("x=#y")]);
        assert_eq!(values("two words"), [Some("b"), Some("new")]);
        assert!(profiles.get("bare").is_none());
    }
}
