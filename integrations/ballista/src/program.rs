//! What the two ready programs share. It is no API.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fmt};

use ballista_core::config::LogRotationPolicy;
use dovetail::Client;
use tracing::field::Field;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
pub struct Settings {
    /// One of Dovetail's settings, such as root=s3://bucket/shuffle. Keep secrets in the file
    /// that settings-file=PATH names, since other users can see a command line.
    #[arg(long = "dovetail", value_name = "NAME=VALUE", required = true)]
    given: Vec<String>,
}

impl Settings {
    /// Tries the roots, so that a bad one stops the program and not a job.
    pub async fn client(&self, defaults: &[(&str, String)]) -> Outcome<Client> {
        let mut settings: Vec<_> =
            defaults.iter().map(|(name, value)| (*name, &value[..])).collect();
        for (place, given) in (1..).zip(&self.given) {
            // It may be a secret, so it is named by its place.
            let malformed = || format!("--dovetail number {place} is not NAME=VALUE");
            settings.push(given.split_once('=').ok_or_else(malformed)?);
        }
        let client = Client::new(settings)?;
        client.check().await?;
        Ok(client)
    }
}

/// Ballista's flags for its log.
pub struct Log<'a> {
    pub level: &'a str,
    pub has_threads: bool,
    pub folder: Option<&'a str>,
    pub file_prefix: String,
    pub rotation: LogRotationPolicy,
}

impl Log<'_> {
    pub fn start(self) -> Outcome {
        let level = env::var(EnvFilter::DEFAULT_ENV).unwrap_or_else(|_| self.level.to_owned());
        let log = tracing_subscriber::fmt()
            .with_env_filter(level)
            .fmt_fields(debug_fn(write_field))
            .with_ansi(false)
            .with_thread_ids(self.has_threads)
            .with_thread_names(self.has_threads);
        let rotation = match self.rotation {
            LogRotationPolicy::Minutely => Rotation::MINUTELY,
            LogRotationPolicy::Hourly => Rotation::HOURLY,
            LogRotationPolicy::Daily => Rotation::DAILY,
            LogRotationPolicy::Never => Rotation::NEVER,
        };
        let files =
            RollingFileAppender::builder().rotation(rotation).filename_prefix(self.file_prefix);
        match self.folder {
            Some(folder) => log.with_writer(files.build(folder)?).init(),
            None => log.init(),
        }
        Ok(())
    }
}

/// Ballista logs whole statuses that it cannot deliver, and ours can carry rows.
fn write_field(out: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    match field.name() {
        "message" => {
            let message = format!("{value:?}");
            let mut pieces = message.split("ColumnSketch {");
            out.write_str(pieces.next().unwrap_or_default())?;
            pieces.try_for_each(|piece| out.write_str(piece.split_once('}').unwrap_or_default().1))
        }
        name if name.starts_with("log.") => Ok(()),
        name => write!(out, " {name}={value:?}"),
    }
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
