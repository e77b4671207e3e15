//! `dovetail replay run`.

use clap::Args;
use serde_json::{Map, Value, json};

use super::library::{Library, Loaded, Wanted};
use super::scratch::{Replayed, Scratch};
use super::{list, reader, writer};
use crate::cli::{Console, Status, catching_panics, interrupt, text};
use crate::error::Result;
use crate::random;
use crate::settings::is_tuning;
use crate::trace::outline::{Figures, Role};
use crate::trace::stored::Trace;

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub wanted: Wanted,
    /// Where to keep the task's data while it runs [default: a temporary folder]
    #[arg(long, value_name = "ROOT")]
    scratch: Option<String>,
    /// Also run with this fixed width of records. 0 turns byte planes off
    #[arg(long, value_name = "BYTES")]
    fixed_width: Option<u32>,
}

/// How a run differs from the task's.
#[derive(Default)]
pub(super) struct Changes {
    pub settings: Vec<(&'static str, String)>,
    pub fixed_width: Option<u32>,
}

impl Changes {
    fn named(&self) -> Vec<(&'static str, String)> {
        let width = self.fixed_width.map(|width| ("fixed-width", width.to_string()));
        self.settings.iter().cloned().chain(width).collect()
    }
}

impl Run {
    pub(super) fn run(&self, library: &Library<'_>) -> Result<Status> {
        library.require_some()?;
        let (console, mut status, mut reports) = (library.console, library.status(), Vec::new());
        for trace in &library.traces {
            if !reports.is_empty() {
                console.line("");
            }
            console.line(format_args!("Trace {}: {}", list::short_id(trace), trace.start));
            list::remarks(trace).into_iter().for_each(|remark| console.line(remark));
            let mut report = list::describe(trace);
            let replayed = self.replay(library, trace);
            interrupt::check(&library.interrupt)?;
            let ended = match replayed {
                Ok(runs) => {
                    print(console, trace, &runs);
                    report["replays"] = runs.iter().map(|run| to_json(trace, run)).collect();
                    let matches = runs.iter().all(|(_, run)| run.difference.is_none());
                    if matches { Status::Fine } else { Status::Wrong }
                }
                Err(error) => {
                    console.warn(format_args!("replaying {}: {error}", list::short_id(trace)));
                    report["error"] = error.to_string().into();
                    Status::of(&error)
                }
            };
            report["matches"] = (ended == Status::Fine).into();
            reports.push(report);
            if status == Status::Fine {
                status = ended;
            }
        }
        let matches = status == Status::Fine;
        if matches && !library.traces.iter().all(Trace::is_whole) {
            status = Status::Incomplete;
        }
        console.json(|| json!({"matches": matches, "traces": reports, "damaged": library.damaged}));
        Ok(status)
    }

    /// Once as it was, and once more if anything is changed.
    fn replay(&self, library: &Library<'_>, trace: &Trace) -> Result<Vec<(Changes, Replayed)>> {
        let loaded = library.load(trace)?;
        let is_change = |(name, value): &&(&str, String)| {
            let mut recorded = trace.start.settings.iter();
            is_tuning(name) && !recorded.any(|setting| setting.0 == *name && setting.1 == *value)
        };
        let mut settings: Vec<_> = library.given.iter().filter(is_change).cloned().collect();
        // A level belongs to its codec, so the two are given together.
        if settings.iter().any(|(name, _)| name.starts_with("compression")) {
            settings.retain(|(name, _)| !name.starts_with("compression"));
            let given = library.given.iter().filter(|(name, _)| name.starts_with("compression"));
            settings.extend(given.cloned());
        }
        let changed = Changes { settings, fixed_width: self.fixed_width };
        let changed = (!changed.named().is_empty()).then_some(changed);
        let progress = library.console.progress("replaying", "runs");
        progress.expect(1 + u64::from(changed.is_some()));
        let mut runs = Vec::new();
        for changes in [Changes::default()].into_iter().chain(changed) {
            let run = self.once(library, &loaded, &changes)?;
            runs.push((changes, run));
            progress.add(1, 0);
        }
        Ok(runs)
    }

    fn once(
        &self,
        library: &Library<'_>,
        loaded: &Loaded<'_>,
        changes: &Changes,
    ) -> Result<Replayed> {
        let start = &loaded.trace.start;
        let is_kept =
            |name: &str| !is_tuning(name) && !["encryption.key", "trace.key"].contains(&name);
        let given = library.given.iter().filter(|(name, _)| is_kept(name)).chain(&changes.settings);
        let mut settings: Vec<_> =
            given.map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
        // Whoever can write a trace must not pick the servers or files of whoever replays it.
        let recorded = start.settings.iter().filter(|(name, _)| is_tuning(name));
        settings.extend(recorded.map(|(name, value)| (format!("default.{name}"), value.clone())));
        if start.is_shuffle_encrypted {
            settings.push(("encryption.key".to_owned(), hex::encode(random::bytes::<32>()?)));
        }
        let mut scratch =
            Scratch::open(settings, self.scratch.as_deref(), library.interrupt.clone())?;
        // A task is often traced because it panicked.
        let replayed = catching_panics(|| match &start.role {
            Role::Writer(role) => writer::replay(&mut scratch, loaded, role, changes),
            Role::Reader(_) => reader::replay(&mut scratch, loaded, changes),
        });
        let cleaned = scratch.clean();
        replayed.and_then(|replayed| cleaned.map(|()| replayed))
    }
}

fn print(console: &Console, trace: &Trace, runs: &[(Changes, Replayed)]) {
    let original = trace.end.as_ref().map(|end| ("original", end.figures));
    let replays = ["replay", "changed"].into_iter().zip(runs);
    let figures = replays.clone().map(|(name, (_, run))| (name, run.figures));
    console.table(&list::figures_table(&trace.start.role, original.into_iter().chain(figures)));
    if let [(_, before), (changes, after)] = runs {
        let named = changes.named().into_iter().map(|(name, value)| format!("{name}={value}"));
        let ratio = |figure: fn(&Figures) -> u64| {
            figure(&after.figures).max(1) as f64 / figure(&before.figures).max(1) as f64
        };
        console.line(format_args!(
            "With {}: {:.2} times the stored size, and {:.2} times the time.",
            named.collect::<Vec<_>>().join(", "),
            ratio(|run| run.stored_bytes),
            ratio(|run| run.busy_nanos + run.wait_nanos),
        ));
    }
    let mut matches = true;
    for (name, (_, run)) in replays {
        if let Some(difference) = &run.difference {
            console.line(format_args!("The output DIFFERS in the run `{name}`: {difference}."));
            matches = false;
        }
    }
    if let (true, Some((_, run))) = (matches, runs.first()) {
        let records = text::counted(run.compared, "record");
        let extent = if trace.is_whole() { "" } else { ", as far as the trace goes" };
        console.line(format_args!("The output matches{extent}: {records}."));
    }
}

fn to_json(trace: &Trace, (changes, run): &(Changes, Replayed)) -> Value {
    let mut described = list::figures(&run.figures, &trace.start.role);
    let changes = changes.named().into_iter().map(|(name, value)| (name.to_owned(), json!(value)));
    described["changes"] = Map::from_iter(changes).into();
    described["compared_records"] = run.compared.into();
    described["difference"] = run.difference.clone().into();
    described
}
