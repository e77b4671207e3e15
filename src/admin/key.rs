//! Which keys are Dovetail's. Only the exact shapes of `docs/format.md` are: all else is foreign.

use std::str::FromStr;

use crate::base::error::MapAttempt;
use crate::format::shuffle::Application;
use crate::format::{lease, snapshot};
use crate::store::probe;

pub(super) const MARKS_FOLDER: &str = "marks";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key<'a> {
    Output {
        spread: u8,
        application: &'a str,
        shuffle: u32,
        kind: Kind,
    },
    Lease {
        application: &'a str,
        is_draft: bool,
    },
    /// It says that the application was found dead.
    Mark {
        application: &'a str,
        is_draft: bool,
    },
    Snapshot {
        is_draft: bool,
    },
    /// It stands in for a snapshot while a store replaces that in place.
    SpareSnapshot,
    /// What a check of a root writes, and deletes unless it is killed.
    Probe,
    /// One of Dovetail's folders, which some stores list as an empty object.
    Folder,
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A file that was to be renamed.
    Draft,
    Map(MapAttempt),
    Pack,
}

impl<'a> Key<'a> {
    pub fn of(key: &'a str) -> Self {
        Self::parse(&key.split('/').collect::<Vec<_>>()).unwrap_or(Self::Foreign)
    }

    fn parse(segments: &[&'a str]) -> Option<Self> {
        let is_draft = |name| match name {
            "latest" => Some(false),
            _ => is_nonce_after(".draft-", name).then_some(true),
        };
        Some(match *segments {
            [lease::FOLDER, application, ref rest @ ..] if stem(application).is_some() => {
                match rest {
                    [] => Self::Folder,
                    [name] => Self::Lease { application, is_draft: is_draft(name)? },
                    _ => return None,
                }
            }
            [MARKS_FOLDER, application] if stem(application).is_some() => Self::Folder,
            [MARKS_FOLDER, application, name] if stem(application).is_some() => {
                Self::Mark { application, is_draft: is_draft(name)? }
            }
            [snapshot::FOLDER, name] if is_escaped(name) => Self::Folder,
            [snapshot::FOLDER, _, name] if is_spare(name) => Self::SpareSnapshot,
            [snapshot::FOLDER, _, name] if is_nonce_after(snapshot::CLAIM, name) => {
                Self::Snapshot { is_draft: true }
            }
            [snapshot::FOLDER, _, name] => Self::Snapshot { is_draft: is_draft(name)? },
            [top] if is_probe(top) || is_nonce_after(".draft-", top) => Self::Probe,
            [top, name] if is_probe(top) => {
                (number::<u32>(name).is_some() || is_draft(name)?).then_some(Self::Probe)?
            }
            [top, application, ref rest @ ..] if stem(application).is_some() => {
                let spread = spread(top)?;
                match *rest {
                    [] => Self::Folder,
                    [shuffle] => number::<u32>(shuffle).map(|_| Self::Folder)?,
                    [shuffle, name] => {
                        let (shuffle, kind) = (number(shuffle)?, kind(name)?);
                        Self::Output { spread, application, shuffle, kind }
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

pub(crate) fn spread(name: &str) -> Option<u8> {
    u8::from_str_radix(name, 16).ok().filter(|_| is_hex(name, 2))
}

pub(crate) fn is_probe(name: &str) -> bool {
    is_nonce_after(probe::START, name)
}

/// The engine's id in an application's name, if the text is such a name.
pub(crate) fn stem(application: &str) -> Option<&str> {
    let (stem, nonce) = application.rsplit_once('-')?;
    (is_hex(nonce, 16) && Application::stem(stem) == stem).then_some(stem)
}

fn kind(name: &str) -> Option<Kind> {
    match name.rsplit_once('-').filter(|(_, nonce)| is_hex(nonce, 16))?.0 {
        "pack" => Some(Kind::Pack),
        ".draft" => Some(Kind::Draft),
        output => {
            let (map, attempt) = output.split_once('-')?;
            Some(Kind::Map(MapAttempt { map: number(map)?, attempt: number(attempt)? }))
        }
    }
}

fn is_escaped(name: &str) -> bool {
    name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

fn is_spare(name: &str) -> bool {
    name.strip_prefix(snapshot::SPARE).and_then(number::<u64>).is_some()
}

fn is_nonce_after(start: &str, name: &str) -> bool {
    name.strip_prefix(start).is_some_and(|nonce| is_hex(nonce, 16))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// With no sign and no leading zero.
fn number<T: FromStr + ToString>(text: &str) -> Option<T> {
    text.parse().ok().filter(|number: &T| number.to_string() == text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_is_nearly_ours_is_foreign() {
        let filled = |key: &str| key.replace('N', "0123456789abcdef");
        for key in ["0a/job-N/0/1-2-N", "ff/a-b-N/10/pack-N", "00/_-N/0/.draft-N"] {
            assert!(matches!(Key::of(&filled(key)), Key::Output { .. }), "{key}");
        }
        let foreign = "0A/job-N/0/1-2-N +a/job-N/0/1-2-N 0a/Job-N/0/1-2-N 0a/-N/0/1-2-N \
            0a/job/0/1-2-N 0a/job-N/00/1-2-N 0a/job-N/0/+1-2-N 0a/job-N/0/1-N 0a/job-N/0/1-2-N.bak \
            0a/job-N/0/1-2-N/x 0a/job-N/0/notes 0a/job-N/notes x/0a/job-N/0/1-2-N leases/job/latest \
            leases/job-N/latest~ probe-N/notes probe-N/latest probe-1 \
            marks/job/latest marks/job-N/notes snapshots/a/spare-01 snapshots/a/claim-1 traces/job-N/0/1-2-N";
        for key in foreign.split_whitespace() {
            assert_eq!(Key::of(&filled(key)), Key::Foreign, "{key}");
        }
    }
}
