//! The traces in one root.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::admin::interrupt;
use crate::admin::progress::Progress;
use crate::admin::survey::require_present;
use crate::base::error::{Error, ErrorKind, Result};
use crate::client::Client;
use crate::settings::{Choice, Settings};
use crate::store::Root;
use crate::trace::events::Event;
use crate::trace::frames::Frames;
use crate::trace::stored::{self, Trace};

const OUTLINES_SIDE_BY_SIDE: usize = 32;
const PARTS_SIDE_BY_SIDE: usize = 8;

pub struct Wanted {
    /// The start of the trace's id.
    pub id: Option<String>,
    /// The start of the application's name.
    pub application: Option<String>,
    pub tasks: Choice,
}

pub struct Library {
    /// The user's settings, less those that name roots or would record more traces.
    pub(super) given: Vec<(&'static str, String)>,
    pub(super) interrupt: CancellationToken,
    client: Client,
}

impl Library {
    /// With no `root`, it takes the setting `trace.root`. It sends no request.
    pub fn open(
        settings: Vec<(String, String)>,
        root: Option<&String>,
        interrupt: CancellationToken,
    ) -> Result<Self> {
        let mut given = Settings::resolve(settings)?;
        let set = given.iter().find(|(name, _)| *name == "trace.root").map(|(_, root)| root);
        let root = root.or(set).cloned().ok_or_else(|| {
            Error::invalid(
                "say where the traces are, as an argument or as the setting `trace.root`",
            )
        })?;
        given.retain(|(name, _)| match *name {
            "root" | "draining-root" | "settings-file" => false,
            name => name == "trace.key" || !name.starts_with("trace."),
        });
        let client = Client::new(given.iter().cloned().chain([("root", root)]))?;
        if client.resources.stores.all().len() > 1 {
            return Err(Error::invalid("give one trace root"));
        }
        Ok(Self { given, interrupt, client })
    }

    /// The wanted traces, oldest first, and why some that may have been wanted cannot be read.
    pub fn find(&self, wanted: &Wanted, opened: &Progress) -> Result<(Vec<Trace>, Vec<Error>)> {
        let (mut traces, mut damaged) = (Vec::new(), Vec::new());
        for found in self.wait_for(self.open_each(wanted, opened))? {
            match found {
                Ok(trace) if trace.start.is_in(&wanted.tasks) => traces.push(trace),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::OutputCorrupt => damaged.push(error),
                Err(error) => return Err(error),
            }
        }
        traces.sort_by_key(|trace| trace.start.time);
        Ok((traces, damaged))
    }

    /// The root, as messages name it.
    pub fn place(&self) -> String {
        format!("{:?}", self.root())
    }

    /// Whether the trace is encrypted with a key that was not given.
    pub fn lacks_key(&self, trace: &Trace) -> bool {
        self.unlock(trace).is_err()
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.client.resources.runtime.handle.block_on(interrupt::unless(&self.interrupt, work))
    }

    async fn open_each(&self, wanted: &Wanted, progress: &Progress) -> Result<Vec<Result<Trace>>> {
        require_present(self.root()).await?;
        let starts = |name: &str, start: &Option<String>| {
            // Keys spell an application's id in lower case, with `_` for other marks.
            let plain = |c: char| if c == '-' || c.is_ascii_alphanumeric() { c } else { '_' };
            let start: String = start.iter().flat_map(|start| start.chars()).map(plain).collect();
            name.starts_with(&start.to_ascii_lowercase())
        };
        let mut listed = stored::list(self.root()).await?;
        listed.retain(|one| {
            starts(&one.id, &wanted.id) && starts(&one.application, &wanted.application)
        });
        listed.retain(|one| one.has_start() || wanted.id.is_some());
        progress.expect(listed.len() as u64);
        let opening = stream::iter(listed).map(|listed| listed.open(self.root()));
        Ok(opening.buffered(OUTLINES_SIDE_BY_SIDE).inspect(|_| progress.add(1, 0)).collect().await)
    }

    fn root(&self) -> &Arc<Root> {
        &self.client.resources.stores.all()[0]
    }

    fn unlock(&self, trace: &Trace) -> Result<Frames> {
        let settings = &self.client.resources.settings;
        let keys: Vec<_> = settings.trace.key.iter().chain(&settings.encryption_key).collect();
        trace.unlock(&keys)
    }

    /// Fetches all of a trace, so that the network has no part in a replay's times.
    pub fn load<'a>(&'a self, trace: &'a Trace, progress: &Progress) -> Result<Loaded<'a>> {
        self.unlock(trace)?;
        progress.expect(trace.part_count as u64);
        let parts = stream::iter(0..trace.part_count)
            .map(|number| trace.part(self.root(), number))
            .buffered(PARTS_SIDE_BY_SIDE)
            .inspect_ok(|part| progress.add(1, part.len() as u64));
        let parts = self.wait_for(parts.try_collect())?;
        Ok(Loaded { library: self, trace, parts })
    }
}

pub struct Loaded<'a> {
    pub(super) library: &'a Library,
    pub(super) trace: &'a Trace,
    pub(super) parts: Vec<Bytes>,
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
