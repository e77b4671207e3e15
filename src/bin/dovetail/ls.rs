//! `dovetail ls`: what the roots hold, from their listings alone.

use clap::Args;
use serde_json::{Value, json};

use super::selection::Selection;
use super::text::{self, Table};
use super::{Console, SettingOptions, Status};
use crate::status::Result;
use dovetail::Error;
use dovetail::admin;
use dovetail::admin::denied::Denied;
use dovetail::admin::key::Kind;
use dovetail::admin::life::Rules;
use dovetail::admin::listing::{self, ApplicationSummary, Description, ObjectSummary};
use dovetail::admin::survey::Survey;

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
        admin::block_on(&client, async {
            let rules = Rules::by_this_clock(admin::root_count(&client));
            let mut survey =
                Survey::take(&client, &filter, &console.progress("listing", "objects")).await?;
            if filter.shuffle.is_none() {
                survey.add_uploads(&filter).await;
                mention_unlisted_uploads(&survey.upload_errors, console);
            }
            survey.require_match(&filter)?;
            mention_denied(&survey.denied, console);
            match (&filter.application, filter.shuffle) {
                (_, Some(_)) => objects(listing::objects(&survey, &filter, &rules).await?, console),
                (Some(_), None) => shuffles(&survey, console),
                (None, None) => {
                    applications(&listing::applications(&survey, &rules), &survey, console)
                }
            }
            Ok(Status::Fine)
        })
    }
}

pub(super) const HEADINGS: [&str; 7] =
    ["APPLICATION", "STATE", ">SILENT", ">SHUFFLES", ">OBJECTS", ">SIZE", ">UPLOADS"];
/// These come last, since they can hold spaces.
const DESCRIPTION_HEADINGS: [&str; 2] = ["USER", "NAME"];

pub(super) fn row(application: &ApplicationSummary) -> Vec<String> {
    vec![
        application.name.clone(),
        application.state.name().to_owned(),
        application.silence.map_or("?".to_owned(), text::age),
        text::count(application.shuffles),
        text::count(application.stored.objects),
        text::bytes(application.stored.bytes),
        text::count(application.open_uploads),
    ]
}

fn known(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn to_json(application: &ApplicationSummary) -> Value {
    let Description { name, user } = &application.description;
    json!({
        "name": application.name,
        "display_name": known(name),
        "user": known(user),
        "state": application.state.name(),
        "silent_seconds": application.silence.map(|silence| silence.as_secs()),
        "lease_timeout_seconds": application.lease_timeout.map(|timeout| timeout.as_secs_f64()),
        "shuffles": application.shuffles,
        "objects": application.stored.objects,
        "bytes": application.stored.bytes,
        "open_uploads": application.open_uploads,
    })
}

pub(super) fn mention_foreign(files: u64, console: &Console) {
    if files > 0 {
        let files = text::counted(files, "file");
        console.line(format_args!("Not Dovetail's, and left alone: {files} in its folders."));
    }
}

pub(super) fn mention_denied(denied: &Denied, console: &Console) {
    if !denied.is_empty() {
        console.warn(format_args!(
            "passed over {} and {} that this user may not read",
            text::counted(denied.applications.len() as u64, "application"),
            text::counted(denied.snapshots.len() as u64, "snapshot")
        ));
    }
}

pub(super) fn mention_unlisted_uploads(errors: &[Error], console: &Console) {
    for error in errors {
        console.warn(format_args!("unfinished uploads are left out: {error}"));
    }
}

fn applications(all: &[ApplicationSummary], survey: &Survey, console: &Console) {
    let mut table = Table::new(&[&HEADINGS[..], &DESCRIPTION_HEADINGS].concat());
    for application in all {
        let Description { name, user } = &application.description;
        let described = [user, name].map(|text| known(text).unwrap_or("-").to_owned());
        table.row(row(application).into_iter().chain(described));
    }
    console.table(&table);
    let bytes = all.iter().map(|application| application.stored.bytes).sum();
    let count = text::counted(all.len() as u64, "application");
    console.line(format_args!("{count}, {}.", text::bytes(bytes)));
    mention_foreign(survey.foreign, console);
    console.json(|| {
        let all: Vec<_> = all.iter().map(to_json).collect();
        json!({
            "applications": all, "foreign_files": survey.foreign,
            "denied_applications": survey.denied.applications.len(),
            "denied_snapshots": survey.denied.snapshots.len(),
        })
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

fn objects(objects: Vec<ObjectSummary>, console: &Console) {
    let mut table = Table::new(&["KIND", ">MAP", ">ATTEMPT", ">SIZE", ">AGE", "URL"]);
    let mut listed = Vec::new();
    for ObjectSummary { url, kind, bytes, age } in objects {
        let (kind, output) = match kind {
            Kind::Draft => ("draft", None),
            Kind::Map(output) => ("map", Some(output)),
            Kind::Pack => ("pack", None),
        };
        let (map, attempt) = output.map(|it| (u64::from(it.map), it.attempt)).unzip();
        listed.push(json!({
            "url": url, "kind": kind, "map": map, "attempt": attempt,
            "bytes": bytes, "age_seconds": age.as_secs(),
        }));
        let [map, attempt] = [map, attempt].map(|it| it.map_or("-".into(), |n| n.to_string()));
        table.row([kind.into(), map, attempt, text::bytes(bytes), text::age(age), url]);
    }
    console.table(&table);
    console.json(|| json!({"objects": listed}));
}
