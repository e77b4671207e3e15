//! The traces that the command line names.

use clap::Args;
use tokio_util::sync::CancellationToken;

use crate::status::Result;
use crate::{Console, SettingOptions, Status, interrupt};
use dovetail::Error;
use dovetail::admin::replay::{self, Choice, Library, Loaded, Numbers, Patterns, Trace};

#[derive(Args)]
pub(super) struct Wanted {
    /// Where the traces are [default: the setting `trace.root`]
    #[arg(value_name = "TRACE_ROOT")]
    root: Option<String>,
    /// Only the trace whose id starts with this
    #[arg(long)]
    id: Option<String>,
    /// Only applications whose name starts with this
    #[arg(long, alias = "app", value_name = "NAME")]
    application: Option<String>,
    /// Only these queries. A * may end an id, and '' means an empty or missing one
    #[arg(long, value_name = "IDS")]
    query: Option<String>,
    /// Only these stages, as in 3 or 0,5-9
    #[arg(long, value_name = "NUMBERS")]
    stage: Option<String>,
    /// Only these shuffles
    #[arg(long, value_name = "NUMBERS")]
    shuffle: Option<String>,
    /// Only these tasks
    #[arg(long, value_name = "NUMBERS")]
    task: Option<String>,
}

impl Wanted {
    fn choice(&self) -> Result<Choice> {
        fn parse<T>(
            name: &str,
            text: Option<&str>,
            parse: fn(&str) -> Result<Option<T>, String>,
        ) -> Result<Option<T>> {
            let parsed = text.map_or(Ok(None), parse);
            parsed.map_err(|reason| Status::Usage.because(format!("--{name} is wrong: {reason}")))
        }
        Ok(Choice {
            query: parse("query", self.query.as_deref(), Patterns::parse)?,
            stage: parse("stage", self.stage.as_deref(), Numbers::parse)?,
            shuffle: parse("shuffle", self.shuffle.as_deref(), Numbers::parse)?,
            task: parse("task", self.task.as_deref(), Numbers::parse)?,
        })
    }
}

pub(super) struct Chosen<'a> {
    pub console: &'a Console,
    pub library: Library,
    /// Oldest first.
    pub traces: Vec<Trace>,
    /// Why some that may have been wanted could not be read.
    pub damaged: Vec<String>,
    pub interrupt: CancellationToken,
}

impl<'a> Chosen<'a> {
    pub(super) fn open(
        settings: &SettingOptions,
        wanted: &Wanted,
        console: &'a Console,
    ) -> Result<Self> {
        let (tasks, settings) = (wanted.choice()?, settings.pairs(wanted.root.as_slice())?);
        let interrupt = interrupt::catch()?;
        let library = Library::open(settings, wanted.root.as_ref(), interrupt.clone())?;
        let wanted = replay::Wanted {
            id: wanted.id.clone(),
            application: wanted.application.clone(),
            tasks,
        };
        let (traces, damaged) = library.find(&wanted, &console.progress("listing", "traces"))?;
        damaged.iter().for_each(|error| console.warn(error));
        let damaged = damaged.iter().map(Error::to_string).collect();
        Ok(Self { console, library, traces, damaged, interrupt })
    }

    pub(super) fn require_some(&self) -> Result<()> {
        if self.traces.is_empty() && self.damaged.is_empty() {
            let message =
                format!("{} has no such trace: see `dovetail replay list`", self.library.place());
            return Err(Status::NotFound.because(message));
        }
        Ok(())
    }

    pub(super) fn status(&self) -> Status {
        if self.damaged.is_empty() { Status::Fine } else { Status::Wrong }
    }

    pub(super) fn load<'b>(&'b self, trace: &'b Trace) -> dovetail::Result<Loaded<'b>> {
        self.library.load(trace, &self.console.progress("fetching", "parts"))
    }
}
