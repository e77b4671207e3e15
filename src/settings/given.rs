//! The names and values as they were typed.

use super::NAMES;
use crate::error::{Error, Result};

/// A template that was not filled in must not turn encryption off, or pick another server or user.
const NEVER_BLANK: [&str; 4] = ["encryption.key", "s3.endpoint", "s3.access-key", "s3.secret-key"];

/// Tidied values under their usual names. Not `Debug`, since some are secrets.
#[derive(Default)]
pub(super) struct Given(Vec<(&'static str, String)>);

impl Given {
    /// Refuses an unknown name.
    pub(super) fn add(&mut self, name: &str, value: &str) -> Result<()> {
        let typed = squeeze(name);
        let known = NAMES.iter().find(|known| squeeze(known) == typed);
        let (name, value) = (*known.ok_or_else(|| unknown(name))?, tidy(value));
        if value.is_empty() && NEVER_BLANK.contains(&name) {
            return Err(Error::invalid(format!(
                "the setting `{name}` is empty: give a value, or leave the setting out"
            )));
        }
        self.0.push((name, value.to_owned()));
        Ok(())
    }

    /// The setting's value. A blank one counts as not given, and repeats must mean the same.
    pub(super) fn get<T: PartialEq>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        debug_assert!(NAMES.contains(&name));
        let mut found = None;
        for text in self.values(name).filter(|text| !text.is_empty()) {
            let value = parse(text).map_err(|reason| {
                Error::invalid(format!("the setting `{name}` is wrong: {reason}"))
            })?;
            if found.as_ref().is_some_and(|earlier| *earlier != value) {
                return Err(Error::invalid(format!(
                    "the setting `{name}` is given twice, with different values"
                )));
            }
            found = Some(value);
        }
        Ok(found)
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(known, _)| *known == name).map(|(_, value)| value.as_str())
    }
}

/// Drops what editors and shells leave around a value: spaces, a byte-order mark, quotes.
pub(super) fn tidy(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let unquote = |quote: char| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    };
    unquote('"').or_else(|| unquote('\'')).map_or(text, str::trim)
}

/// What is left of a name without its case and separators.
fn squeeze(name: &str) -> String {
    let is_separator = |c: char| matches!(c, '.' | '-' | '_') || c.is_whitespace();
    tidy(name).chars().filter(|&c| !is_separator(c)).map(|c| c.to_ascii_lowercase()).collect()
}

fn unknown(name: &str) -> Error {
    // A line that was split in the wrong place has its value, perhaps a secret, in the name.
    let name = tidy(name);
    let is_plain = |c: &char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
    let mut shown: String = name.chars().take_while(is_plain).take(80).collect();
    let nearest = nearest(&squeeze(&shown));
    if shown.len() < name.len() {
        shown.push_str("...");
    }
    Error::invalid(format!("unknown setting `{shown}`; the nearest name is `{nearest}`"))
}

fn nearest(typed: &str) -> &'static str {
    let likeness = |name: &str| {
        let name = squeeze(name);
        // A missing or leftover prefix, as in `endpoint` or `dovetail.root`, is the likeliest slip.
        let same_end = typed.len() >= 4 && (typed.ends_with(&name) || name.ends_with(typed));
        strsim::jaro_winkler(typed, &name)
            + strsim::sorensen_dice(typed, &name)
            + if same_end { 1.0 } else { 0.0 }
    };
    NAMES.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or("root")
}
