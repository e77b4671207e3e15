//! The settings that record tasks, and those that a trace keeps.

use std::ops::RangeInclusive;

use super::given::{Given, tidy};
use super::{MIB, RootUrl, S3Settings, master_key, root, values};
use crate::base::error::{Error, Result};
use crate::codec::MasterKey;

const CHOOSERS: [&str; 4] = ["trace.query", "trace.stage", "trace.shuffle", "trace.task"];

#[derive(Clone, Debug)]
pub struct TraceSettings {
    /// Tracing is off without it.
    pub root: Option<RootUrl>,
    pub choice: Choice,
    pub max_size: usize,
    pub total_size: usize,
    pub key: Option<MasterKey>,
    /// The text of each given setting that [`is_tuning`], if tracing is on.
    pub tuning: Vec<(String, String)>,
}

/// Which tasks are meant. A part that is `None` takes all.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub query: Option<Patterns>,
    pub stage: Option<Numbers>,
    pub shuffle: Option<Numbers>,
    pub task: Option<Numbers>,
}

impl TraceSettings {
    pub(super) fn from_given(given: &Given, s3: &S3Settings) -> Result<Self> {
        let root = given.get("trace.root", |text| one_root(text, s3))?;
        let is_given = |name: &&str| given.entries.iter().any(|entry| entry.name == *name);
        if let (None, Some(name)) = (&root, CHOOSERS.into_iter().find(is_given)) {
            return Err(Error::in_settings(
                &[name],
                format!("the setting `{name}` needs `trace.root`, which says where traces go"),
            ));
        }
        let key = master_key(given, "trace.key")?;
        let mut entries = given.entries.iter();
        let is_key_unknown = entries.any(|one| one.name == "encryption.key" && one.is_default());
        if root.is_some() && key.is_none() && is_key_unknown {
            return Err(Error::in_settings(
                &["trace.root"],
                "the setting `trace.key` is missing: the shuffle is encrypted with a key that the \
                 engine made up, so nobody could replay its traces. Give a key of your own, such \
                 as one from `openssl rand -hex 32`",
            ));
        }
        let tuning = given.entries.iter().filter(|entry| root.is_some() && is_tuning(entry.name));
        let size = |name, most| given.get(name, |text| values::size(text, MIB..=most));
        Ok(Self {
            tuning: tuning.map(|entry| (entry.name.to_owned(), entry.value.clone())).collect(),
            root,
            choice: Choice {
                query: given.get("trace.query", Patterns::parse)?.flatten(),
                stage: given.get("trace.stage", Numbers::parse)?.flatten(),
                shuffle: given.get("trace.shuffle", Numbers::parse)?.flatten(),
                task: given.get("trace.task", Numbers::parse)?.flatten(),
            },
            max_size: size("trace.max-size", MIB << 14)?.unwrap_or(1 << 30),
            total_size: size("trace.total-size", MIB << 20)?.unwrap_or(4 << 30),
            key,
        })
    }
}

fn one_root(text: &str, s3: &S3Settings) -> Result<RootUrl, String> {
    match <[_; 1]>::try_from(root::roots(text, s3.names_a_store())?) {
        Ok([root]) => Ok(root),
        Err(_) => Err("it takes one root".to_owned()),
    }
}

/// Whether a setting changes how a task runs, and says nothing of where or as whom. A trace keeps
/// only these, and a replay takes only these from it.
pub fn is_tuning(name: &str) -> bool {
    let family = name.split('.').next().unwrap_or_default();
    let families = ["memory", "writer", "compression", "threads", "upload", "request", "read"];
    families.contains(&family) && super::NAMES.contains(&name)
}

/// The items of a list, or `None` if it takes everything.
fn items(text: &str) -> Option<impl Iterator<Item = &str>> {
    let items = || text.split(',').map(tidy);
    (!items().any(|item| item == "*" || item.eq_ignore_ascii_case("all"))).then(items)
}

/// Numbers and ranges, as in `0,3,10-20`.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers(Vec<RangeInclusive<u64>>);

impl Numbers {
    /// `None` stands for all.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let range = |item: &str| {
            let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
            let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!range.is_empty()).then_some(range)
        };
        let Some(items) = items(text) else { return Ok(None) };
        let ranges: Option<Vec<_>> = items.filter(|item| !item.is_empty()).map(range).collect();
        ranges.filter(|ranges| !ranges.is_empty()).map(|all| Some(Self(all))).ok_or_else(|| {
            format!("{} is not a list of whole numbers, such as 3 or 0,5-9", values::quoted(text))
        })
    }

    pub(crate) fn has_any_of(&self, numbers: RangeInclusive<u64>) -> bool {
        self.0.iter().any(|own| own.start() <= numbers.end() && numbers.start() <= own.end())
    }
}

/// Ids, in which a `*` at the end stands for any text.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns(Vec<String>);

impl Patterns {
    /// `None` stands for all.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let Some(items) = items(text) else { return Ok(None) };
        let mut patterns: Vec<_> = items.map(str::to_owned).collect();
        if patterns.iter().any(|pattern| pattern.trim_end_matches('*').contains('*')) {
            return Err(format!(
                "{} has a * that is not at the end of an id",
                values::quoted(text)
            ));
        }
        // A stray comma does not mean the empty id.
        if patterns.len() > 1 {
            patterns.retain(|pattern| !pattern.is_empty());
        }
        Ok(Some(Self(patterns)))
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.0.iter().any(|pattern| match pattern.ends_with('*') {
            true => id.starts_with(pattern.trim_end_matches('*')),
            false => id == pattern,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{SECRETS, sources};
    use super::*;

    #[test]
    fn a_trace_keeps_no_secret_and_no_place() {
        let places = ["root", "settings-file", "spill.dir", "s3.endpoint", "request.unknown"];
        for name in SECRETS.iter().chain(sources::CREDENTIALS).chain(&places) {
            assert!(!is_tuning(name), "{name}");
        }
    }
}
