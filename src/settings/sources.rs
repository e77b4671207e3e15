//! Where settings come from, and which source wins.

use std::path::{Path, PathBuf};

use super::given::{Entry, Given, Source, tidy};
use super::variables::Environment;
use super::{file, names, root};
use crate::base::error::{Error, Result};

/// What says who the client is. Each store takes all of these from one source.
pub(super) const CREDENTIALS: &[&str] = &[
    "s3.access-key",
    "s3.secret-key",
    "s3.session-token",
    "s3.profile",
    "s3.identity",
    "s3.role-arn",
    "s3.role-session-name",
    "s3.role-external-id",
    "azure.account-key",
    "azure.sas-token",
    "azure.connection-string",
    "azure.tenant-id",
    "azure.client-id",
    "azure.client-secret",
    "azure.token-file",
    "azure.authority",
    "azure.identity",
    "azure.identity-endpoint",
    "gcs.credentials-file",
    "gcs.identity",
];

/// A derived value of the second suits only the derived value of the first.
const DETAILS: [(&str, &str); 2] = [("compression", "compression.level"), ("s3.sse", "s3.sse-key")];

/// Marks what a plugin derived from its engine's settings.
const DEFAULT_PREFIX: &str = "default.";

/// The settings that count, from the pairs and from the file that they name.
pub fn gather(
    pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Result<Given> {
    let mut given = Given::default();
    for (name, value) in pairs {
        let (name, source) = match tidy(name.as_ref()).strip_prefix(DEFAULT_PREFIX) {
            Some(name) => (name, Source::Default),
            None => (name.as_ref(), Source::Direct),
        };
        let name = names::find(name).ok_or_else(|| names::unknown(name))?;
        given.add(name, value.as_ref(), source)?;
    }
    drop_outranked(&mut given, |name| (name == "settings-file").then_some(name));
    if let Some(path) = given.get("settings-file", root::path)? {
        let environment = |name: &str| std::env::var(name).ok();
        add_file(&mut given, &file::read(&path)?, path, &environment)?;
    }
    rank(given)
}

pub fn add_file(
    given: &mut Given,
    bytes: &[u8],
    path: PathBuf,
    environment: Environment<'_>,
) -> Result<()> {
    let lines = file::parse(bytes, environment)
        .map_err(|(number, reason)| at_line(&path, number, Error::invalid(reason)))?;
    for file::Line { number, name, value } in lines {
        match names::find(&name) {
            None => Err(names::unknown_in_file(&name)),
            Some("settings-file") => Err(Error::invalid("a settings file cannot name another")),
            Some(name) => given.add(name, &value, Source::File { line: number }),
        }
        .map_err(|error| at_line(&path, number, error))?;
    }
    given.file = path;
    Ok(())
}

fn at_line(path: &Path, number: usize, error: Error) -> Error {
    error.context(format_args!("{}, line {number}", path.display()))
}

/// Leaves only the entries that count.
pub fn rank(mut given: Given) -> Result<Given> {
    refuse_split_credentials(&given)?;
    drop_defaults_of_other_servers(&mut given);
    for (choice, detail) in DETAILS {
        if given.entries.iter().any(|entry| entry.name == choice && !entry.is_default()) {
            given.entries.retain(|entry| entry.name != detail || !entry.is_default());
        }
    }
    drop_outranked(&mut given, credentials_of);
    // The engine's token service is for the engine's credentials.
    let is_own = |entry: &Entry| credentials_of(entry.name) == Some("s3") && !entry.is_default();
    if given.entries.iter().any(is_own) {
        given.entries.retain(|entry| entry.name != "s3.sts-endpoint" || !entry.is_default());
    }
    drop_outranked(&mut given, Some);
    Ok(given)
}

/// The store that a name is a credential of.
fn credentials_of(name: &'static str) -> Option<&'static str> {
    CREDENTIALS.contains(&name).then(|| family(name))
}

fn family(name: &str) -> &str {
    name.split_once('.').map_or(name, |(family, _)| family)
}

/// Of the entries that `set` puts together, keeps those of the highest source.
fn drop_outranked(given: &mut Given, set: fn(&'static str) -> Option<&'static str>) {
    let mut best = std::collections::BTreeMap::new();
    for entry in &given.entries {
        let rank = best.entry(set(entry.name)).or_insert(0);
        *rank = entry.source.rank().max(*rank);
    }
    given.entries.retain(|entry| {
        let set = set(entry.name);
        set.is_none() || entry.source.rank() == best[&set]
    });
}

/// Credentials that override none of the file's were meant to add to them. Dropping the file's in
/// silence could leave the client with the machine's identity.
fn refuse_split_credentials(given: &Given) -> Result<()> {
    let has = |name: &str, is_wanted: fn(Source) -> bool| {
        given.entries.iter().any(|entry| entry.name == name && is_wanted(entry.source))
    };
    let in_file = |name: &&&str| has(name, |source| matches!(source, Source::File { .. }));
    let direct = |name: &&&str| has(name, |source| source == Source::Direct);
    for name in CREDENTIALS.iter().filter(direct) {
        let filed =
            || CREDENTIALS.iter().filter(|other| family(other) == family(name)).filter(in_file);
        if let Some(other) = filed().next()
            && !filed().any(|other| direct(&other))
        {
            return Err(given.locate(Error::in_settings(
                &[name, other],
                format!(
                    "`{name}` and `{other}` are given in different places, but all of a store's \
                 credentials must come from one"
                ),
            )));
        }
    }
    Ok(())
}

/// What an engine knows about the server of its tables must not be used with another server.
fn drop_defaults_of_other_servers(given: &mut Given) {
    let server = |entry: &Entry| {
        let address = entry.value.trim_end_matches('/').to_ascii_lowercase();
        address.trim_start_matches("https://").to_owned()
    };
    let names_a_server = |name: &&&str| match **name {
        // Alluxio's only default is the job's user name, which holds for any proxy.
        "alluxio.endpoint" => false,
        "azure.connection-string" => true,
        name => name.ends_with(".endpoint"),
    };
    for name in super::NAMES.iter().filter(names_a_server) {
        let endpoints = || given.entries.iter().filter(|entry| entry.name == *name);
        let chosen = endpoints().max_by_key(|entry| entry.source.rank()).map(server);
        if chosen != endpoints().find(|entry| entry.is_default()).map(server) {
            // A proxy belongs to the network, and dropping it would send traffic round it.
            let is_of_server =
                |other: &str| family(other) == family(name) && !other.ends_with(".proxy");
            given.entries.retain(|entry| !(entry.is_default() && is_of_server(entry.name)));
        }
    }
}
