//! From a name as it was typed to the setting that it means.

use super::NAMES;
use super::given::tidy;
use crate::base::error::Error;

/// What Spark and Trino put in front of our names.
pub const ENGINE_PREFIXES: [&str; 2] = ["spark.shuffle.dovetail.", "exchange.dovetail."];

/// These turn Dovetail on, and get pasted along with its settings. If the file is read, it is on.
pub const ENGINE_SWITCHES: [&str; 3] =
    ["spark.shuffle.manager", "spark.shuffle.sort.io.plugin.class", "exchange-manager.name"];

/// The usual spelling of a name, whatever its case and separators.
pub fn find(name: &str) -> Option<&'static str> {
    let name = tidy(name);
    NAMES.iter().copied().find(|known| squeeze(known).eq(squeeze(name)))
}

/// Whether it is a setting that the Spark or Trino plugin keeps from the library.
pub fn is_plugins_own(name: &str) -> bool {
    ["check-on-start", "use-hadoop-settings"].iter().any(|own| squeeze(own).eq(squeeze(name)))
}

/// What is left of a name without its case and separators.
pub(super) fn squeeze(name: &str) -> impl Iterator<Item = char> {
    let is_separator = |c: char| matches!(c, '.' | '-' | '_') || c.is_whitespace();
    name.chars().filter(move |&c| !is_separator(c)).map(|c| c.to_ascii_lowercase())
}

pub fn unknown(name: &str) -> Error {
    // A line that was split in the wrong place has its value, perhaps a secret, in the name.
    let name = tidy(name);
    let is_plain = |c: &char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
    let mut shown: String = name.chars().take_while(is_plain).take(80).collect();
    let suggestion = suggestion(&shown);
    if shown.len() < name.len() {
        shown.push_str("...");
    }
    Error::in_settings(&[&shown], format!("unknown setting `{shown}`{suggestion}"))
}

/// In a file, the name may be the rest of a secret that an editor wrapped. So it is shown only if
/// it is all but one of ours.
pub(super) fn unknown_in_file(name: &str) -> Error {
    let is_engines = ["spark.", "exchange.", "fs."].iter().any(|start| name.starts_with(start));
    if is_engines || is_plugins_own(name) {
        return Error::invalid(
            "it is a setting of Spark, Trino or Hadoop, which do not read this file",
        );
    }
    let start: String = name.chars().take(80).collect();
    let is_all_but = |known: &str| {
        let [typed, known] = [&start, known].map(|name| squeeze(name).collect::<String>());
        strsim::damerau_levenshtein(&typed, &known) <= 2
    };
    if nearest(&start).is_some_and(is_all_but) {
        return unknown(name);
    }
    Error::invalid(format!("unknown setting{}", suggestion(&start)))
}

fn suggestion(typed: &str) -> String {
    nearest(typed).map_or_else(String::new, |name| format!("; the nearest name is `{name}`"))
}

/// The likeliest of the names that are near, if any is.
fn nearest(typed: &str) -> Option<&'static str> {
    let typed: String = squeeze(typed).collect();
    let likeness = |name: &str| {
        let name: String = squeeze(name).collect();
        // A missing or leftover prefix, as in `endpoint` or `dovetail.root`, is the likeliest slip.
        let same_end = typed.len() >= 4 && (typed.ends_with(&name) || name.ends_with(&typed));
        let shared_pairs = strsim::sorensen_dice(&typed, &name);
        let is_near = same_end
            || typed.starts_with(&name)
            || shared_pairs >= 0.65
            || strsim::damerau_levenshtein(&typed, &name) <= (name.len() / 4).min(2);
        let bonus = if same_end { 1.0 } else { 0.0 };
        is_near.then(|| strsim::jaro_winkler(&typed, &name) + shared_pairs + bonus)
    };
    let scored = NAMES.iter().filter_map(|name| Some((likeness(name)?, *name)));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
