//! `dovetail replay`: lists and summarises traces, and runs their tasks again.

mod chosen;
mod list;
mod run;
mod show;

use clap::{Args, Subcommand};

use super::{Console, SettingOptions, Status};
use crate::status::Result;
use chosen::{Chosen, Wanted};

const EXAMPLES: &str = "\
Examples:
  dovetail replay list s3://bucket/debug
  dovetail replay show s3://bucket/debug --stage 3 --task 17
  dovetail replay run s3://bucket/debug --id 5f0c1b2a
  dovetail replay run s3://bucket/debug --id 5f0c1b2a --set compression=zstd

Jobs record traces when they have the setting `trace.root`. An encrypted trace needs `trace.key`.";

/// List and summarise traces, and run their tasks again with no engine
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Replay {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show a line for each trace
    List(Wanted),
    /// Summarise traces: labels, settings, outcome, sizes and timings
    Show(Wanted),
    /// Run traced writers and readers again, and say whether their records match
    ///
    /// Each runs with the settings that it had. If --set changes one, it runs once more with the
    /// change, and the two runs are compared.
    #[command(after_help = EXAMPLES)]
    Run(run::Run),
}

impl Replay {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        match self.action {
            Action::List(wanted) => Ok(list::list(&Chosen::open(settings, &wanted, console)?)),
            Action::Show(wanted) => show::show(&Chosen::open(settings, &wanted, console)?),
            Action::Run(run) => run.run(&Chosen::open(settings, &run.wanted, console)?),
        }
    }
}
