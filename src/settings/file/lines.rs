//! The lines of a settings file, as people type them or paste them from an engine's configuration.

use super::escapes::{unescape, unescape_if_stored};
use crate::base::text;
use crate::settings::names::{ENGINE_PREFIXES, ENGINE_SWITCHES};
use crate::settings::variables::{Environment, fill_in, has_other_placeholder};

/// One setting of the file. Not `Debug`, since it may be a secret.
#[derive(PartialEq)]
pub struct Line {
    pub number: usize,
    pub name: String,
    pub value: String,
}

/// The settings in a file's bytes, or the number of a bad line and what is wrong with it.
pub fn parse(bytes: &[u8], environment: Environment<'_>) -> Result<Vec<Line>, (usize, String)> {
    let text = text::decode(bytes).replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let mut settings = Vec::new();
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || ["#", "!", ";", "//"].iter().any(|mark| line.starts_with(mark)) {
            continue;
        }
        let (mut whole, mut last) = (line.to_owned(), line);
        while is_continued(last) {
            if last.split_whitespace().any(|word| word.starts_with('#')) {
                let reason = "its closing \\ could join the next line to a comment: remove one";
                return Err((number, reason.into()));
            }
            whole.pop();
            last = lines.next().map_or("", |(_, line)| line);
            whole.push_str(last);
        }
        let (name, value) = setting(&whole, environment).map_err(|reason| (number, reason))?;
        if !ENGINE_SWITCHES.contains(&name) {
            settings.push(Line { number, name: name.to_owned(), value });
        }
    }
    Ok(settings)
}

pub(in crate::settings) fn is_continued(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

fn setting<'a>(line: &'a str, environment: Environment<'_>) -> Result<(&'a str, String), String> {
    let not_text = "it is neither UTF-8 nor UTF-16 with a byte-order mark: save the file as UTF-8";
    // What could not be decoded does no harm in a comment.
    let is_garbled = |text: &str| text.contains(['\u{fffd}', '\0']);
    let end = line.find(|c: char| c.is_whitespace() || matches!(c, '=' | ':'));
    let (name, rest) = line.split_at(end.unwrap_or(line.len()));
    if is_garbled(name) {
        return Err(not_text.into());
    }
    if name.is_empty() || rest.is_empty() {
        return Err("it is not a name and a value, as in `memory = 512MB`".into());
    }
    let rest = rest.trim_start();
    let value = without_comment(rest.strip_prefix(['=', ':']).unwrap_or(rest))?;
    if is_garbled(value) {
        return Err(not_text.into());
    }
    let (name, value) = match ENGINE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        // Both engines read Java properties files, so the line means what it meant there.
        Some(name) => (name, unescape(value)?),
        None => (name, unescape_if_stored(value)?),
    };
    if has_other_placeholder(&value) {
        return Err("it has a ${ that was not filled in; only ${ENV:NAME} is understood".into());
    }
    Ok((name, fill_in(&value, environment).map_err(|reason| format!("it {reason}"))?))
}

fn without_comment(value: &str) -> Result<&str, String> {
    let start = value.trim_start();
    let quote = start.chars().next().filter(|c| matches!(c, '"' | '\''));
    let closing = quote.and_then(|quote| start[1..].find(quote));
    let quoted = closing.map_or(0, |at| value.len() - start.len() + at + 2);
    let mut marks = value.match_indices('#').map(|(at, _)| at);
    match marks.find(|&at| at >= quoted && value[..at].ends_with(char::is_whitespace)) {
        None => Ok(value),
        Some(at) if value[at + 1..].chars().next().is_none_or(char::is_whitespace) => {
            Ok(&value[..at])
        }
        Some(_) => Err("its # could begin a comment or be part of the value: put a space after \
                        the #, or the value in quotes"
            .into()),
    }
}
