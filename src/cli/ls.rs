//! `dovetail ls`: what the roots hold, from their listings alone.

use clap::Args;
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::key::Kind;
use super::life::Rules;
use super::selection::{Filter, Selection};
use super::survey::{Application, LeaseTerms, Stored, Survey};
use super::text::{self, Table};
use super::{Console, SettingOptions, Status};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  dovetail ls s3://bucket/shuffle                           Applications
  dovetail ls s3://bucket/shuffle --app app-7               That application's shuffles
  dovetail ls s3://bucket/shuffle --app app-7 --shuffle 3   That shuffle's objects";

/// List applications, an application's shuffles, or a shuffle's objects
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Ls {
    #[command(flatten)]
    selection: Selection,
}

impl Ls {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let (client, filter) = self.selection.open(settings)?;
        client.runtime().block_on(async {
            let rules = Rules::by_this_clock(client.0.stores.all().len());
            let mut survey = Survey::take(&client, &filter, console).await?;
            if filter.shuffle.is_none() {
                survey.add_uploads(&filter, console).await;
            }
            survey.require_match(&filter)?;
            match (&filter.application, filter.shuffle) {
                (_, Some(_)) => objects(&survey, &filter, &rules, console).await?,
                (Some(_), None) => shuffles(&survey, console),
                (None, None) => applications(&survey, &rules, console),
            }
            Ok(Status::Fine)
        })
    }
}

pub(super) const HEADINGS: [&str; 7] =
    ["APPLICATION", "STATE", ">SILENT", ">SHUFFLES", ">OBJECTS", ">SIZE", ">UPLOADS"];

pub(super) fn row(name: &str, application: &Application, rules: &Rules) -> Vec<String> {
    let total = application.total();
    vec![
        name.to_owned(),
        rules.state(application).name().to_owned(),
        rules.silence(application).map_or("?".to_owned(), text::age),
        text::count(application.shuffles.len() as u64),
        text::count(total.objects),
        text::bytes(total.bytes),
        text::count(application.uploads.len() as u64),
    ]
}

pub(super) fn to_json(name: &str, application: &Application, rules: &Rules) -> Value {
    let timeout = match application.lease {
        LeaseTerms::Timeout(timeout) => Some(timeout.as_secs_f64()),
        _ => None,
    };
    json!({
        "name": name,
        "state": rules.state(application).name(),
        "silent_seconds": rules.silence(application).map(|silence| silence.as_secs()),
        "lease_timeout_seconds": timeout,
        "shuffles": application.shuffles.len(),
        "objects": application.total().objects,
        "bytes": application.total().bytes,
        "open_uploads": application.uploads.len(),
    })
}

pub(super) fn mention_foreign(survey: &Survey, console: &Console) {
    if survey.foreign > 0 {
        let files = text::counted(survey.foreign, "file");
        console.line(format_args!("Not Dovetail's, and left alone: {files} in its folders."));
    }
}

fn applications(survey: &Survey, rules: &Rules, console: &Console) {
    let all = || survey.applications.iter();
    let mut table = Table::new(&HEADINGS);
    all().for_each(|(name, application)| table.row(row(name, application, rules)));
    console.table(&table);
    let bytes = all().map(|(_, application)| application.total().bytes).sum();
    let count = text::counted(all().len() as u64, "application");
    console.line(format_args!("{count}, {}.", text::bytes(bytes)));
    mention_foreign(survey, console);
    console.json(|| {
        let all: Vec<_> = all().map(|(name, found)| to_json(name, found, rules)).collect();
        json!({"applications": all, "foreign_files": survey.foreign})
    });
}

fn shuffles(survey: &Survey, console: &Console) {
    let mut table =
        Table::new(&["APPLICATION", ">SHUFFLE", ">OBJECTS", ">SIZE", ">PACKS", ">IN PACKS"]);
    let mut listed = Vec::new();
    for (name, id, shuffle) in survey.shuffles() {
        let sizes = [shuffle.all, shuffle.packs]
            .map(|tally| [text::count(tally.objects), text::bytes(tally.bytes)]);
        table.row([name.to_owned(), id.to_string()].into_iter().chain(sizes.concat()));
        listed.push(json!({
            "application": name, "shuffle": id,
            "objects": shuffle.all.objects, "bytes": shuffle.all.bytes,
            "packs": shuffle.packs.objects, "pack_bytes": shuffle.packs.bytes,
        }));
    }
    console.table(&table);
    console.json(|| json!({"shuffles": listed}));
}

async fn objects(survey: &Survey, filter: &Filter, rules: &Rules, console: &Console) -> Result<()> {
    let mut table = Table::new(&["KIND", ">MAP", ">ATTEMPT", ">SIZE", ">AGE", "URL"]);
    let mut listed = Vec::new();
    let described = |object: &Stored| match object.kind() {
        Some(Kind::Map(output)) => ("map", Some(output)),
        Some(Kind::Pack) => ("pack", None),
        _ => ("draft", None),
    };
    for (name, id, _) in survey.shuffles() {
        let mut objects: Vec<_> = survey.outputs(name, Some(id), filter).try_collect().await?;
        objects.sort_by_cached_key(|object| (described(object), object.entry.key.clone()));
        for object in objects {
            let ((kind, output), url) = (described(&object), survey.url(&object));
            let (bytes, age) = (object.entry.bytes, rules.age(object.root, object.entry.modified));
            let (map, attempt) = output.map(|it| (u64::from(it.map), it.attempt)).unzip();
            listed.push(json!({
                "url": url, "kind": kind, "map": map, "attempt": attempt,
                "bytes": bytes, "age_seconds": age.as_secs(),
            }));
            let [map, attempt] = [map, attempt].map(|it| it.map_or("-".into(), |n| n.to_string()));
            table.row([kind.into(), map, attempt, text::bytes(bytes), text::age(age), url]);
        }
    }
    console.table(&table);
    console.json(|| json!({"objects": listed}));
    Ok(())
}
