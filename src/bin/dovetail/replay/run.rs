//! `dovetail replay run`.

use clap::Args;
use serde_json::{Map, Value, json};

use super::chosen::{Chosen, Wanted};
use super::list;
use crate::status::Result;
use crate::{Console, Status, text};
use dovetail::admin::interrupt;
use dovetail::admin::replay::{Changes, Figures, Options, Replayed, Trace};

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

impl Run {
    pub(super) fn run(&self, chosen: &Chosen<'_>) -> Result<Status> {
        chosen.require_some()?;
        let (console, mut status, mut reports) = (chosen.console, chosen.status(), Vec::new());
        let options = Options { scratch: self.scratch.clone(), fixed_width: self.fixed_width };
        for trace in &chosen.traces {
            if !reports.is_empty() {
                console.line("");
            }
            console.line(format_args!("Trace {}: {}", list::short_id(trace), trace.start));
            list::remarks(trace).into_iter().for_each(|remark| console.line(remark));
            let mut report = list::describe(trace);
            let replayed = chosen
                .load(trace)
                .and_then(|loaded| loaded.replay(&options, &console.progress("replaying", "runs")));
            interrupt::check(&chosen.interrupt)?;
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
        if matches && !chosen.traces.iter().all(Trace::is_whole) {
            status = Status::Incomplete;
        }
        console.json(|| json!({"matches": matches, "traces": reports, "damaged": chosen.damaged}));
        Ok(status)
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
