//! The `dovetail` command: a file for each subcommand, and what they share.

mod check;
mod console;
mod inspect;
mod interrupt;
mod ls;
mod progress;
mod replay;
mod selection;
mod settings;
mod skew;
mod status;
mod sweep;
mod text;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind as UsageKind};
use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use console::Console;
use dovetail::admin::panics::catching_panics;
use settings::SettingOptions;
use status::{Failure, Result, Status};

const EXAMPLES: &str = "\
Examples:
  dovetail check s3://bucket/shuffle --set s3.region=eu-west-1
  dovetail ls --settings-file /etc/dovetail.properties
  dovetail ls s3://bucket/shuffle --spark
  dovetail sweep /mnt/shuffle --delete

Exit codes:
  0    Done, and nothing is wrong
  1    Something is wrong: damage, a replay that differs, or a failed delete
  2    A bad argument or setting
  3    Access was denied
  4    The store is unavailable
  5    What was named does not exist
  6    Nothing is damaged, but the data or the trace is incomplete
  70   A fault in Dovetail, or the output could not be written
  130  Interrupted";

/// Checks, shows and cleans up the places where Dovetail keeps shuffle data.
#[derive(Parser)]
#[command(name = "dovetail", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: SettingOptions,
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Show no progress
    #[arg(long, short, global = true, help_heading = "Output")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Ls(ls::Ls),
    Inspect(inspect::Inspect),
    Verify(verify::Verify),
    Sweep(sweep::Sweep),
    Replay(replay::Replay),
}

impl Command {
    fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        match self {
            Self::Check(command) => command.run(settings, console),
            Self::Ls(command) => command.run(settings, console),
            Self::Inspect(command) => command.run(settings, console),
            Self::Verify(command) => command.run(settings, console),
            Self::Sweep(command) => command.run(settings, console),
            Self::Replay(command) => command.run(settings, console),
        }
    }
}

fn main() -> ExitCode {
    let words = with_settings_last(std::env::args_os());
    let Arguments { command, settings, json, quiet } = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) => {
            let error = without_stray_value(error);
            let wants_json = words.iter().any(|word| word == "--json");
            Console::new(wants_json && error.use_stderr(), true)
                .json(|| failure(Status::Usage, error.to_string().trim_end()));
            error.exit()
        }
    };
    let console = Console::new(json, quiet);
    console::show_library_warnings();
    let outcome = catching_panics(|| Ok(command.run(&settings, &console)));
    let status = outcome.map_err(Failure::from).flatten().unwrap_or_else(|failed| {
        console.warn(&failed.message);
        console.json(|| failure(failed.status, &failed.message));
        failed.status
    });
    ExitCode::from(if console.finish() { status } else { Status::Fault } as u8)
}

fn failure(status: Status, message: &str) -> Value {
    json!({"error": {"code": status as u8, "message": message}})
}

/// Given `--set` on both sides of a subcommand, clap would keep only those after it.
fn with_settings_last(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut others, mut settings) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if text == "--" {
            return others.into_iter().chain(settings).chain([word]).chain(words).collect();
        } else if matches!(&*text, "--set" | "--conf" | "-s") {
            settings.extend([word].into_iter().chain(words.next()));
        } else if ["--set=", "--conf=", "-s"].iter().any(|start| text.starts_with(start)) {
            settings.push(word);
        } else {
            others.push(word);
        }
    }
    [others, settings].concat()
}

/// A stray word may be a secret, as in `--set s3.secret-key = SECRET`.
fn without_stray_value(mut error: clap::Error) -> clap::Error {
    let is_option = |word: &str| word.starts_with('-') && !word.contains(char::is_whitespace);
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        let Some(ContextValue::String(word)) = error.get(kind) else { continue };
        let is_stray = match error.kind() {
            UsageKind::UnknownArgument => !is_option(word),
            UsageKind::InvalidSubcommand => true,
            _ => false,
        };
        let shown = if is_stray { "...".to_owned() } else { text::plain(word) };
        error.insert(kind, ContextValue::String(shown));
    }
    error.remove(ContextKind::Suggested);
    error
}
