//! The settings file, as any editor saves it and with lines pasted from an engine's configuration.
//! Any line may hold a secret, so the errors here quote none.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::limits::MAX_SETTINGS_FILE_BYTES;
use crate::text;

/// What Spark and Trino put in front of our names.
pub(crate) const ENGINE_PREFIXES: [&str; 2] = ["spark.shuffle.dovetail.", "exchange.dovetail."];

/// These turn Dovetail on, and get pasted along with its settings. If the file is read, it is on.
pub(crate) const ENGINE_SWITCHES: [&str; 3] =
    ["spark.shuffle.manager", "spark.shuffle.sort.io.plugin.class", "exchange-manager.name"];

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One setting of the file. Not `Debug`, since it may be a secret.
#[derive(PartialEq)]
pub(super) struct Line {
    pub number: usize,
    pub name: String,
    pub value: String,
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = MAX_SETTINGS_FILE_BYTES as u64 + 1;
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(|error| {
        Error::invalid(format!(
            "the setting `settings-file` names {}, which cannot be read on this machine: {error}",
            path.display()
        ))
    })?;
    if bytes.len() > MAX_SETTINGS_FILE_BYTES {
        return Err(Error::invalid(format!(
            "the setting `settings-file` names {}, which is over the limit of \
             {MAX_SETTINGS_FILE_BYTES} bytes",
            path.display()
        )));
    }
    Ok(bytes)
}

/// The settings in a file's bytes, or the number of a bad line and what is wrong with it.
pub(super) fn parse(
    bytes: &[u8],
    environment: Environment<'_>,
) -> Result<Vec<Line>, (usize, String)> {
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

fn is_continued(line: &str) -> bool {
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
    match ENGINE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        Some(name) => Ok((name, substitute(&unescape(value)?, environment)?)),
        None => Ok((name, substitute(value, environment)?)),
    }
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

/// Both engines read Java properties files, so a line from one means what it meant there.
fn unescape(value: &str) -> Result<String, String> {
    let malformed = || "it has a \\u escape that is not a character".to_owned();
    let mut units = Vec::new();
    let mut characters = value.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    let mut unit = [0; 2];
                    hex::decode_to_slice(digits, &mut unit).map_err(|_| malformed())?;
                    units.push(u16::from_be_bytes(unit));
                    continue;
                }
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| malformed())
}

/// Fills in each `${ENV:NAME}`, as Trino spells it, or `${env:NAME}`, as Spark does.
fn substitute(mut rest: &str, environment: Environment<'_>) -> Result<String, String> {
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        let (variable, after) = (after.strip_prefix("ENV:").or(after.strip_prefix("env:")))
            .and_then(|after| after.split_once('}'))
            .ok_or("it has a ${ that was not filled in; only ${ENV:NAME} is understood")?;
        value += before;
        value += &environment(variable).ok_or("its ${ENV:...} names a variable that is not set")?;
        rest = after;
    }
    Ok(value + rest)
}
