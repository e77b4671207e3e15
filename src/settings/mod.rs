//! A client's settings, parsed once from the strings that people type.

mod alluxio;
mod azure;
mod confidential;
pub mod file;
mod gcs;
pub mod given;
pub(crate) mod hadoop;
mod hdfs;
mod merge;
pub mod names;
mod proxy;
mod root;
mod s3;
mod s3_objects;
mod slips;
pub mod sources;
#[cfg(test)]
mod sources_tests;
mod spark;
#[cfg(test)]
mod tests;
mod tls;
mod trace;
mod values;
mod variables;

use std::path::PathBuf;
use std::time::Duration;

use rustls::pki_types::CertificateDer;

use crate::base::error::{Error, Result};
use crate::codec::{Compression, MasterKey};
use crate::format::lease::{MAX_DELAY as MAX_LEASE_DELAY, MAX_TIMEOUT as MAX_LEASE_TIMEOUT};
use alluxio::AlluxioSettings;
pub(crate) use azure::{
    Account as AzureAccount, AccountSecret as AzureSecret, AzureSettings,
    Container as AzureContainer, is_azure_host,
};
pub(crate) use gcs::GcsSettings;
use given::Given;
pub(crate) use given::tidy;
pub(crate) use hdfs::{ClusterPath, HdfsSettings, split_address};
pub(crate) use merge::{MergeMode, MergeSettings};
pub use names::{ENGINE_PREFIXES, ENGINE_SWITCHES, is_plugins_own};
pub(crate) use proxy::Proxy;
pub(crate) use root::{RootUrl, path_of_secret};
pub(crate) use s3::{S3Identity, S3Keys, S3Role, S3Settings, parse_endpoint, parse_region};
pub(crate) use s3_objects::Sse;
pub use spark::SparkSetup;
use trace::TraceSettings;
pub use trace::{Choice, Numbers, Patterns, is_tuning};
pub use values::{Secret, duration as parse_duration, size as parse_size, switch as parse_switch};
pub(crate) use variables::fill_in as fill_in_variables;

const MIB: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Every setting, in its usual spelling.
pub const NAMES: &[&str] = &[
    "root",
    "draining-root",
    "settings-file",
    "memory",
    "memory.tasks",
    "writer.memory",
    "compression",
    "compression.level",
    "encryption.key",
    "spill.dir",
    "inline.size",
    "cache.size",
    "prefixes",
    "lease.timeout",
    "lease.delay",
    "threads",
    "upload.part-size",
    "retry.timeout",
    "request.timeout",
    "request.concurrency",
    "request.racing",
    "merge",
    "merge.size",
    "merge.timeout",
    "cost.get",
    "cost.put",
    "cost.latency",
    "cost.bandwidth",
    "read.share",
    "arrow.validate",
    "trace.root",
    "trace.query",
    "trace.stage",
    "trace.shuffle",
    "trace.task",
    "trace.max-size",
    "trace.total-size",
    "trace.key",
    "s3.endpoint",
    "s3.proxy",
    "s3.region",
    "s3.follow-region",
    "s3.access-key",
    "s3.secret-key",
    "s3.session-token",
    "s3.profile",
    "s3.identity",
    "s3.role-arn",
    "s3.role-session-name",
    "s3.role-external-id",
    "s3.sts-endpoint",
    "s3.path-style",
    "s3.sign-payload",
    "s3.checksum",
    "s3.sse",
    "s3.sse-key",
    "s3.storage-class",
    "azure.account",
    "azure.endpoint",
    "azure.proxy",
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
    "gcs.endpoint",
    "gcs.proxy",
    "gcs.credentials-file",
    "gcs.identity",
    "hdfs.config",
    "hdfs.properties",
    "hdfs.user",
    "hdfs.principal",
    "hdfs.keytab",
    "hdfs.replication",
    "alluxio.endpoint",
    "alluxio.user",
    "tls.ca-file",
];

/// What no message may show. Spark's `SparkSetup` must hide these too.
#[cfg(any(test, feature = "internals"))]
pub const SECRETS: &[&str] = &[
    "encryption.key",
    "trace.key",
    "s3.access-key",
    "s3.secret-key",
    "s3.session-token",
    "s3.role-external-id",
    "s3.sse-key",
    "azure.account-key",
    "azure.sas-token",
    "azure.connection-string",
    "azure.client-secret",
    "hdfs.properties",
    "s3.proxy",
    "azure.proxy",
    "gcs.proxy",
];

/// Checked settings. `docs/settings.md` says what each means.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Never empty, and none of them is draining.
    pub roots: Vec<RootUrl>,
    pub draining_roots: Vec<RootUrl>,
    pub memory: usize,
    pub memory_tasks: usize,
    pub writer_memory: Option<usize>,
    pub compression: Compression,
    /// Whether `compression` is an engine's default.
    pub is_compression_default: bool,
    pub encryption_key: Option<MasterKey>,
    /// Whether the key was made up here, so that nobody knows it.
    pub is_key_random: bool,
    /// Never empty.
    pub spill_dirs: Vec<PathBuf>,
    pub inline_size: usize,
    pub cache_size: usize,
    pub prefixes: u32,
    /// `None` if no lease is kept.
    pub lease_timeout: Option<Duration>,
    pub lease_delay: Duration,
    pub threads: usize,
    pub part_size: usize,
    pub retry_timeout: Duration,
    pub request_timeout: Duration,
    pub request_concurrency: usize,
    pub request_racing: bool,
    pub merge: MergeSettings,
    pub arrow_validate: bool,
    pub trace: TraceSettings,
    pub s3: S3Settings,
    pub azure: AzureSettings,
    pub gcs: GcsSettings,
    pub hdfs: HdfsSettings,
    pub alluxio: AlluxioSettings,
    pub certificate_authorities: Vec<CertificateDer<'static>>,
}

impl Settings {
    pub fn parse(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let given = sources::gather(pairs)?;
        Self::from_given(&given).map_err(|error| given.locate(error))
    }

    /// The text that wins for each setting that is given, for a plugin that derives others from it.
    pub(crate) fn resolve(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Vec<(&'static str, String)>> {
        let entries = sources::gather(pairs)?.entries.into_iter();
        Ok(entries.map(|entry| (entry.name, entry.value)).collect())
    }

    pub fn from_given(given: &Given) -> Result<Self> {
        let s3 = S3Settings::from_given(given)?;
        let (roots, draining_roots) = roots(given, &s3)?;
        let budget = |text: &str| values::size(text, MIB..=MIB << 20);
        let memory = given.get("memory", budget)?.unwrap_or(256 << 20);
        Ok(Self {
            roots,
            draining_roots,
            memory,
            memory_tasks: given
                .get("memory.tasks", |text| values::number(text, 1..=65_536))?
                .unwrap_or((memory / (4 << 20)).min(64)),
            writer_memory: given.get("writer.memory", budget)?,
            compression: compression(given)?,
            is_compression_default: (given.entries.iter())
                .any(|entry| entry.name == "compression" && entry.is_default()),
            encryption_key: master_key(given, "encryption.key")?,
            is_key_random: false,
            spill_dirs: given
                .get("spill.dir", root::folders)?
                .unwrap_or_else(|| vec![std::env::temp_dir()]),
            inline_size: given
                .get("inline.size", |text| values::size(text, 0..=4 * MIB))?
                .unwrap_or(40 << 10),
            cache_size: given
                .get("cache.size", |text| values::size(text, 0..=MIB << 30))?
                .unwrap_or(64 << 30),
            prefixes: given.get("prefixes", |text| values::number(text, 1..=256))?.unwrap_or(16),
            lease_timeout: given.get("lease.timeout", lease_timeout)?.unwrap_or(Some(DAY / 24)),
            lease_delay: given
                .get("lease.delay", |text| {
                    values::duration(text, Duration::ZERO..=MAX_LEASE_DELAY)
                })?
                .unwrap_or_default(),
            threads: given
                .get("threads", |text| values::number(text, 1..=256))?
                .unwrap_or_else(default_threads),
            part_size: given
                .get("upload.part-size", |text| values::size(text, 5 * MIB..=5120 * MIB))?
                .unwrap_or(8 << 20),
            retry_timeout: given
                .get("retry.timeout", |text| values::duration(text, Duration::ZERO..=DAY))?
                .unwrap_or(Duration::from_secs(300)),
            request_timeout: given
                .get("request.timeout", |text| {
                    values::duration(text, Duration::from_millis(10)..=DAY)
                })?
                .unwrap_or(Duration::from_secs(30)),
            request_concurrency: given
                .get("request.concurrency", |text| values::number(text, 1..=4096))?
                .unwrap_or(64),
            request_racing: given.get("request.racing", values::switch)?.unwrap_or(true),
            merge: MergeSettings::from_given(given)?,
            arrow_validate: given.get("arrow.validate", values::switch)?.unwrap_or(true),
            trace: TraceSettings::from_given(given, &s3)?,
            s3,
            azure: AzureSettings::from_given(given)?,
            gcs: GcsSettings::from_given(given)?,
            hdfs: HdfsSettings::from_given(given)?,
            alluxio: AlluxioSettings::from_given(given)?,
            certificate_authorities: given
                .get("tls.ca-file", tls::certificates)?
                .unwrap_or_default(),
        })
    }
}

/// The roots that take new outputs, and the draining ones.
fn roots(given: &Given, s3: &S3Settings) -> Result<(Vec<RootUrl>, Vec<RootUrl>)> {
    let parse = |text: &str| root::roots(text, s3.names_a_store());
    let mut roots = given.get("root", parse)?.ok_or_else(|| {
        Error::in_settings(
            &["root"],
            "the setting `root` is missing: give a shared folder or a URL such as s3://bucket/shuffle",
        )
    })?;
    let draining = given.get("draining-root", parse)?.unwrap_or_default();
    roots.retain(|root| !draining.contains(root));
    if roots.is_empty() {
        return Err(Error::in_settings(
            &["root", "draining-root"],
            "every `root` is also a `draining-root`, so new outputs have nowhere to go",
        ));
    }
    Ok((roots, draining))
}

fn compression(given: &Given) -> Result<Compression> {
    let level = given.get("compression.level", |text| values::number(text, -7..=22))?;
    let name = given.get("compression", |text| match text.to_ascii_lowercase().as_str() {
        "lz4" => Ok("lz4"),
        "zstd" | "zstandard" => Ok("zstd"),
        "none" | "off" | "false" | "uncompressed" => Ok("none"),
        _ => Err(format!("{} is not one of lz4, zstd and none", values::quoted(text))),
    })?;
    match (name.unwrap_or("lz4"), level) {
        ("zstd", level) => Ok(Compression::Zstd(level.unwrap_or(1))),
        (name, Some(_)) => Err(Error::in_settings(
            &["compression.level", "compression"],
            format!(
                "the setting `compression.level` is for zstd only, but `compression` is {name}"
            ),
        )),
        ("none", None) => Ok(Compression::None),
        (_, None) => Ok(Compression::Lz4),
    }
}

fn master_key(given: &Given, name: &str) -> Result<Option<MasterKey>> {
    let Some(bytes) = given.get(name, values::key_bytes)? else { return Ok(None) };
    MasterKey::new(&bytes).map(Some).ok_or_else(|| {
        Error::in_settings(
            &[name],
            format!("the setting `{name}` holds {} bytes, but a key has 16, 24 or 32", bytes.len()),
        )
    })
}

fn lease_timeout(text: &str) -> Result<Option<Duration>, String> {
    // A timeout of 0 could as well mean "dead at once", so it is refused.
    if text != "0" && values::switch(text) == Ok(false) {
        return Ok(None);
    }
    let timeout = values::duration(text, Duration::from_secs(1)..=MAX_LEASE_TIMEOUT);
    timeout.map(Some).map_err(|reason| format!("{reason}; `off` keeps no lease"))
}

fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8)
}
