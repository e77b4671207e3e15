//! The traces that the command line names.

use std::sync::Arc;

use bytes::Bytes;
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::admin::survey::require_present;
use crate::cli::{Console, SettingOptions, Status, interrupt};
use crate::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::{Choice, Numbers, Patterns, Settings};
use crate::store::Root;
use crate::trace::events::Event;
use crate::trace::frames::Frames;
use crate::trace::stored::{self, Trace};

const OUTLINES_SIDE_BY_SIDE: usize = 32;
const PARTS_SIDE_BY_SIDE: usize = 8;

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
            parsed.map_err(|reason| Error::invalid(format!("--{name} is wrong: {reason}")))
        }
        Ok(Choice {
            query: parse("query", self.query.as_deref(), Patterns::parse)?,
            stage: parse("stage", self.stage.as_deref(), Numbers::parse)?,
            shuffle: parse("shuffle", self.shuffle.as_deref(), Numbers::parse)?,
            task: parse("task", self.task.as_deref(), Numbers::parse)?,
        })
    }
}

pub(super) struct Library<'a> {
    pub console: &'a Console,
    /// The user's settings, less those that name roots or would record more traces.
    pub given: Vec<(&'static str, String)>,
    /// Oldest first.
    pub traces: Vec<Trace>,
    /// Why some that may have been wanted could not be read.
    pub damaged: Vec<String>,
    pub interrupt: CancellationToken,
    client: Client,
}

impl<'a> Library<'a> {
    pub(super) fn open(
        settings: &SettingOptions,
        wanted: &Wanted,
        console: &'a Console,
    ) -> Result<Self> {
        let choice = wanted.choice()?;
        let mut given = Settings::resolve(settings.pairs(wanted.root.as_slice())?)?;
        let set = given.iter().find(|(name, _)| *name == "trace.root").map(|(_, root)| root);
        let root = wanted.root.as_ref().or(set).cloned().ok_or_else(|| {
            Error::invalid(
                "say where the traces are, as an argument or as the setting `trace.root`",
            )
        })?;
        given.retain(|(name, _)| match *name {
            "root" | "draining-root" | "settings-file" => false,
            name => name == "trace.key" || !name.starts_with("trace."),
        });
        let client = Client::new(given.iter().cloned().chain([("root", root)]))?;
        if client.0.stores.all().len() > 1 {
            return Err(Error::invalid("give one trace root"));
        }
        let (interrupt, traces, damaged) = (interrupt::catch(&client)?, Vec::new(), Vec::new());
        let mut library = Self { console, given, traces, damaged, interrupt, client };
        for found in library.wait_for(library.find(wanted))? {
            match found {
                Ok(trace) if trace.start.is_in(&choice) => library.traces.push(trace),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::OutputCorrupt => {
                    console.warn(&error);
                    library.damaged.push(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        library.traces.sort_by_key(|trace| trace.start.time);
        Ok(library)
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.client.runtime().block_on(interrupt::unless(&self.interrupt, work))
    }

    async fn find(&self, wanted: &Wanted) -> Result<Vec<Result<Trace>>> {
        require_present(self.root()).await?;
        let starts = |name: &str, start: &Option<String>| {
            // Keys spell an application's id in lower case, with `_` for other marks.
            let plain = |c: char| if c == '-' || c.is_ascii_alphanumeric() { c } else { '_' };
            let start: String = start.iter().flat_map(|start| start.chars()).map(plain).collect();
            name.starts_with(&start.to_ascii_lowercase())
        };
        let progress = self.console.progress("listing", "traces");
        let mut listed = stored::list(self.root()).await?;
        listed.retain(|one| {
            starts(&one.id, &wanted.id) && starts(&one.application, &wanted.application)
        });
        listed.retain(|one| one.has_start() || wanted.id.is_some());
        progress.expect(listed.len() as u64);
        let opening = stream::iter(listed).map(|listed| listed.open(self.root()));
        Ok(opening.buffered(OUTLINES_SIDE_BY_SIDE).inspect(|_| progress.add(1, 0)).collect().await)
    }

    pub(super) fn root(&self) -> &Arc<Root> {
        &self.client.0.stores.all()[0]
    }

    pub(super) fn require_some(&self) -> Result<()> {
        if self.traces.is_empty() && self.damaged.is_empty() {
            let message =
                format!("{:?} has no such trace: see `dovetail replay list`", self.root());
            return Err(Error::lost(message));
        }
        Ok(())
    }

    pub(super) fn status(&self) -> Status {
        if self.damaged.is_empty() { Status::Fine } else { Status::Wrong }
    }

    pub(super) fn unlock(&self, trace: &Trace) -> Result<Frames> {
        let settings = &self.client.0.settings;
        let keys: Vec<_> = settings.trace.key.iter().chain(&settings.encryption_key).collect();
        trace.unlock(&keys)
    }

    /// Fetches all of a trace, so that the network has no part in a replay's times.
    pub(super) fn load<'b>(&'b self, trace: &'b Trace) -> Result<Loaded<'b>> {
        self.unlock(trace)?;
        let progress = self.console.progress("fetching", "parts");
        progress.expect(trace.part_count as u64);
        let parts = stream::iter(0..trace.part_count)
            .map(|number| trace.part(self.root(), number))
            .buffered(PARTS_SIDE_BY_SIDE)
            .inspect_ok(|part| progress.add(1, part.len() as u64));
        let parts = self.wait_for(parts.try_collect())?;
        Ok(Loaded { library: self, trace, parts })
    }
}

pub(super) struct Loaded<'a> {
    library: &'a Library<'a>,
    pub trace: &'a Trace,
    pub parts: Vec<Bytes>,
}

impl Loaded<'_> {
    /// Hands each event to `each`, with its time in microseconds.
    pub(super) fn events(&self, mut each: impl FnMut(u64, Event<'_>) -> Result<()>) -> Result<()> {
        self.trace.read_events(self.library.unlock(self.trace)?, &self.parts, |time, event| {
            interrupt::check(&self.library.interrupt)?;
            each(time, event)
        })
    }
}
