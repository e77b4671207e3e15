//! Roots and folders, brought to one canonical form.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::azure::{Container, is_azure_host};
use super::given::tidy;
use super::hdfs::ClusterPath;
use super::values::quoted;
use super::{alluxio, slips};

const AZURE_SCHEMES: [&str; 6] = ["abfs", "abfss", "wasb", "wasbs", "az", "azure"];

/// Where a root is. All spellings of one root give the same value, and display the same.
#[derive(Clone, Debug, PartialEq)]
pub enum RootUrl {
    /// An absolute path.
    Folder(PathBuf),
    /// The prefix has no slash at either end, and may be empty.
    S3 {
        bucket: String,
        prefix: String,
    },
    Azure {
        container: Container,
        prefix: String,
    },
    Gcs {
        bucket: String,
        prefix: String,
    },
    Hdfs(ClusterPath),
    Alluxio(ClusterPath),
    /// In a store that the caller gives under this name.
    Custom {
        name: String,
        prefix: String,
    },
}

impl fmt::Display for RootUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (store, prefix) = match self {
            Self::Folder(path) => return write!(formatter, "file://{}", path.display()),
            Self::S3 { bucket, prefix } => (format!("s3://{bucket}"), prefix),
            Self::Azure { container, prefix } => (container.to_string(), prefix),
            Self::Gcs { bucket, prefix } => (format!("gs://{bucket}"), prefix),
            Self::Hdfs(folder) => (format!("hdfs://{}", folder.authority()), &folder.path),
            Self::Alluxio(folder) => (format!("alluxio://{}", folder.host), &folder.path),
            Self::Custom { name, prefix } => (format!("custom://{name}"), prefix),
        };
        let slash = if prefix.is_empty() { "" } else { "/" };
        write!(formatter, "{store}{slash}{prefix}")
    }
}

/// A list of roots. With `expects_s3`, a path like `bucket/shuffle` is taken for a slip.
pub(super) fn roots(text: &str, expects_s3: bool) -> Result<Vec<RootUrl>, String> {
    list(text, |item, shown| match split_scheme(item) {
        Some((scheme, rest)) if scheme == "s3" || scheme == "s3a" => {
            let usage = "an S3 root is s3://bucket/prefix and no more: the server goes in \
                         `s3.endpoint`, and credentials in `s3.access-key` and `s3.secret-key`";
            bucket(rest, shown, usage).map(|(bucket, prefix)| RootUrl::S3 { bucket, prefix })
        }
        Some((scheme, rest)) if scheme == "gs" || scheme == "gcs" => {
            let usage = "a Google root is gs://bucket/prefix and no more: the server goes in \
                         `gcs.endpoint`, and credentials in `gcs.credentials-file`";
            bucket(rest, shown, usage).map(|(bucket, prefix)| RootUrl::Gcs { bucket, prefix })
        }
        Some((scheme, rest)) if scheme == "hdfs" => {
            ClusterPath::parse(rest, shown).map(RootUrl::Hdfs)
        }
        Some((scheme, rest)) if scheme == "alluxio" => {
            alluxio::root(rest, shown).map(RootUrl::Alluxio)
        }
        Some((scheme, rest)) if scheme == "custom" => {
            let usage = "a custom root is custom://name/prefix and no more";
            bucket(rest, shown, usage).map(|(name, prefix)| RootUrl::Custom { name, prefix })
        }
        Some((scheme, rest)) if AZURE_SCHEMES.contains(&scheme.as_str()) => azure(rest, shown),
        Some((scheme, rest)) if scheme == "https" && is_azure_host(first_segment(rest).0) => {
            // As the portal shows it: the account's host, then the container, with escapes.
            let rest = percent_decode_str(rest).decode_utf8_lossy();
            let (host, path) = first_segment(&rest);
            let (container, prefix) = first_segment(path);
            azure(&format!("{container}@{host}/{prefix}"), shown)
        }
        Some((scheme, _)) if scheme == "http" || scheme == "https" => Err(format!(
            "{shown} is a web address: give the root as s3://bucket/prefix, and the server as \
             `s3.endpoint`"
        )),
        Some((scheme, rest)) if scheme != "file" && rest.starts_with('/') => Err(format!(
            "the scheme {scheme}: is not supported; a root is a path, or a URL that begins \
             with file:, s3://, abfss://, gs://, hdfs:// or alluxio://"
        )),
        None if expects_s3 && is_bare(item) => {
            Err(format!("{shown} could be a bucket or a folder: begin it with s3://, / or ./"))
        }
        _ => folder(item, shown).map(RootUrl::Folder),
    })
}

/// A list of local folders.
pub(super) fn folders(text: &str) -> Result<Vec<PathBuf>, String> {
    list(text, folder)
}

/// One local file or folder.
pub(super) fn path(text: &str) -> Result<PathBuf, String> {
    if has_control(text) {
        return Err("it holds a line break or another control character".into());
    }
    folder(text, &quoted(text))
}

/// A path is shown in messages, so a key or a token that was pasted in its place must not pass for one.
pub(crate) fn path_of_secret(text: &str) -> Result<PathBuf, String> {
    let is_json_or_jwt = text.contains(['{', '"']) || text.starts_with("eyJ");
    if is_json_or_jwt || text.contains("PRIVATE KEY") || text.len() > 1000 {
        return Err("give the path of the file, not what is in it".into());
    }
    path(text)
}

/// Parses each item, given with its form for messages, and drops repeats.
fn list<T: PartialEq>(
    text: &str,
    parse: impl Fn(&str, &str) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    if text.split(',').any(has_control) {
        return Err("it holds a line break or another control character".into());
    }
    // It would pass for a relative path, and paths are shown in logs.
    if ["AccountKey=", "SharedAccessSignature="].iter().any(|field| text.contains(field)) {
        return Err("it is a connection string, which goes in `azure.connection-string`".into());
    }
    let items: Vec<_> = text.split(',').map(tidy).filter(|item| !item.is_empty()).collect();
    let mut parsed = Vec::new();
    for item in &items {
        // A comma may have cut a password in two, so the whole text decides what is shown.
        let shown = if text.contains('@') { "the value".to_owned() } else { quoted(item) };
        if items.len() > 1 && is_bare(item) && split_scheme(item).is_none() {
            return Err(format!(
                "{shown} could be a folder or the rest of a name with a comma: begin a folder with \
                 / or ./, or write the comma as %2C in a file: URL"
            ));
        }
        if let Some(slip) = slips::find(item) {
            return Err(format!("{shown} {slip}"));
        }
        let value = parse(item, &shown)?;
        if !parsed.contains(&value) {
            parsed.push(value);
        }
    }
    if parsed.is_empty() { Err("it lists nothing".into()) } else { Ok(parsed) }
}

fn has_control(item: &str) -> bool {
    tidy(item).contains(char::is_control)
}

fn is_bare(item: &str) -> bool {
    !item.starts_with(['/', '.', '~'])
}

/// The scheme in lower case, and what follows its colon.
fn split_scheme(item: &str) -> Option<(String, &str)> {
    let (scheme, rest) = item.split_once(':')?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'));
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

fn first_segment(path: &str) -> (&str, &str) {
    let path = path.trim_start_matches('/');
    path.split_once('/').unwrap_or((path, ""))
}

fn azure(rest: &str, shown: &str) -> Result<RootUrl, String> {
    if rest.contains('?') {
        return Err("an Azure root has no query: a SAS token goes in `azure.sas-token`".into());
    }
    let (authority, path) = first_segment(rest);
    Ok(RootUrl::Azure {
        container: Container::parse(authority, shown)?,
        prefix: prefix(path, shown)?,
    })
}

/// A bucket's name and a prefix. `usage` answers a URL that holds more than those.
fn bucket(rest: &str, shown: &str, usage: &str) -> Result<(String, String), String> {
    let (bucket, path) = first_segment(rest);
    if bucket.is_empty() {
        return Err(format!("{shown} names no bucket"));
    }
    if bucket.contains([':', '@']) || rest.contains('?') {
        return Err(usage.into());
    }
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    if bucket.len() > 255 || bucket.starts_with('.') || !bucket.chars().all(is_legal) {
        return Err(format!("{shown} does not have a valid bucket name"));
    }
    Ok((bucket.to_owned(), prefix(path, shown)?))
}

fn prefix(path: &str, shown: &str) -> Result<String, String> {
    if path.contains(char::is_control) {
        return Err("it holds a line break or another control character".into());
    }
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    if segments.iter().any(|segment| matches!(*segment, "." | "..")) {
        return Err(format!("{shown} has a . or .. in its prefix"));
    }
    let prefix = segments.join("/");
    if prefix.len() > 700 {
        return Err("the prefix is over 700 bytes long, which leaves no room for keys".into());
    }
    Ok(prefix)
}

fn folder(item: &str, shown: &str) -> Result<PathBuf, String> {
    let path = match split_scheme(item) {
        Some((scheme, rest)) if scheme == "file" => file_url_path(rest, shown)?,
        Some(_) => return Err(format!("{shown} is neither a path nor a file: URL")),
        None if item.starts_with('~') => Path::new(item)
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)))
            .ok_or_else(|| format!("the ~ in {shown} is not a known home folder"))?,
        None => PathBuf::from(item),
    };
    let path = std::path::absolute(path)
        .map_err(|error| format!("{shown} cannot be made absolute: {error}"))?;
    // As in a URL, `..` undoes the name before it, so that no machine's links change a root's id.
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    Ok(plain)
}

fn file_url_path(rest: &str, shown: &str) -> Result<PathBuf, String> {
    let path = match rest.strip_prefix("//") {
        Some(after) => after.strip_prefix("localhost").unwrap_or(after),
        None => rest,
    };
    if !path.starts_with('/') {
        return Err(format!("{shown} does not hold an absolute path: write file:///folder"));
    }
    match percent_decode_str(path).decode_utf8() {
        Ok(path) if !path.contains(char::is_control) => Ok(PathBuf::from(path.as_ref())),
        _ => Err(format!("{shown} has a % escape that is not printable UTF-8")),
    }
}
