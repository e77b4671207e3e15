//! Sizes, durations, numbers, switches and secrets. Each parser's error is the reason alone.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    /// Credentials go into HTTP headers, which hold printable ASCII only.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            Ok(Self(text.to_owned()))
        } else {
            Err("it holds a line break or another character that is not printable ASCII".into())
        }
    }

    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

/// A value for a message, unless it may hold a password, a token or a run-on setting.
pub(super) fn quoted(text: &str) -> String {
    if text.len() > 200 || text.contains(|c: char| matches!(c, '@' | '?' | '=') || c.is_control()) {
        "the value".to_owned()
    } else {
        format!("`{text}`")
    }
}

/// Units are powers of 1,024 in every spelling, as they are in Spark and Trino.
pub fn size(text: &str, range: RangeInclusive<u64>) -> Result<usize, String> {
    let malformed = || format!("{} is not a size such as 512k, 64MB or 1.5GiB", quoted(text));
    let (amount, unit) = split_amount(text).ok_or_else(malformed)?;
    let unit = unit.to_ascii_lowercase();
    let shift = match unit.as_str() {
        "" | "b" | "byte" | "bytes" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        "p" | "pb" | "pi" | "pib" => 50,
        _ => return Err(malformed()),
    };
    let bytes = (amount * (1u64 << shift) as f64) as u64;
    usize::try_from(bytes).ok().filter(|_| range.contains(&bytes)).ok_or_else(|| {
        let hint = if unit.is_empty() { " (a number with no unit is in bytes)" } else { "" };
        let (least, most) = (whole_units(*range.start()), whole_units(*range.end()));
        format!("{} is not between {least} and {most}{hint}", quoted(text))
    })
}

fn whole_units(bytes: u64) -> String {
    let step = (bytes.trailing_zeros() / 10).min(4);
    format!("{} {}", bytes >> (10 * step), ["bytes", "KiB", "MiB", "GiB", "TiB"][step as usize])
}

/// One or more amounts with units, as in `90s` or `1m 30s`.
pub fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    let malformed = || format!("{} is not a duration such as 500ms, 30s or 5m", quoted(text));
    let mut seconds = 0.0;
    let mut rest = text;
    while !rest.is_empty() {
        let (amount, after) = split_amount(rest).ok_or_else(malformed)?;
        let (unit, after) =
            after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        seconds += amount
            * match unit.to_ascii_lowercase().as_str() {
                "" if !after.is_empty() => return Err(malformed()),
                "" if amount == 0.0 => 0.0,
                // Spark reads a bare number as seconds in some settings and milliseconds in others.
                "" => return Err(format!("{} needs a unit, such as ms, s or m", quoted(text))),
                "ns" => 1e-9,
                "us" | "µs" => 1e-6,
                "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => 1e-3,
                "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
                "d" | "day" | "days" => 86400.0,
                _ => return Err(malformed()),
            };
        rest = after.trim_start();
    }
    Duration::try_from_secs_f64(seconds).ok().filter(|time| range.contains(time)).ok_or_else(|| {
        format!("{} is not between {:?} and {:?}", quoted(text), range.start(), range.end())
    })
}

/// A leading decimal number, and what follows it.
fn split_amount(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len());
    Some((text[..end].replace('_', "").parse().ok()?, text[end..].trim_start()))
}

pub(super) fn number<T>(text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + fmt::Display,
{
    text.replace('_', "").parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!("{} is not a whole number from {} to {}", quoted(text), range.start(), range.end())
    })
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{} is neither true nor false", quoted(text))),
    }
}

/// The one identity that Azure and Google Cloud can be asked for by name.
pub(super) fn machine(text: &str) -> Result<(), String> {
    if text.eq_ignore_ascii_case("machine") { Ok(()) } else { Err("it can only be machine".into()) }
}

/// Hex is tried first: the base64 of a random key is, in practice, never all hex digits.
pub(super) fn key_bytes(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    let bytes = if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        hex::decode(digits).ok()
    } else {
        let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
        STANDARD_NO_PAD.decode(standard).ok()
    };
    bytes.ok_or_else(|| "it is neither hex nor base64".to_owned())
}
