//! The `dovetail` command, as a process of its own.

mod check;
mod leases;
mod looking;
mod retention;
mod shared_root;
mod spark_files;
mod sweep;
mod usage;

use std::fs::File;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, SystemTime};

use dovetail::{Client, Result, Tracker, WriterOptions};
use serde_json::Value;

use crate::support::job::{Input, expected, files, random_input, read, write};
use crate::support::s3::Server;

pub type Settings = Vec<(String, String)>;

const HOUR: Duration = Duration::from_secs(3600);

/// The command, with nothing from this machine's environment.
pub fn dovetail(settings: &Settings, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dovetail"));
    command.env_clear().args(arguments);
    for (name, value) in settings {
        command.args(["--set", &format!("{name}={value}")]);
    }
    command
}

/// All that it printed, after a check of its exit code.
#[track_caller]
fn said(output: Output, code: i32) -> String {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[track_caller]
fn text(settings: &Settings, arguments: &[&str], code: i32) -> String {
    said(dovetail(settings, arguments).output().unwrap(), code)
}

#[track_caller]
pub fn json(settings: &Settings, arguments: &[&str], code: i32) -> Value {
    let output = dovetail(settings, arguments).arg("--json").output().unwrap();
    said(output.clone(), code);
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What the command says if it gets Ctrl-C while the server holds one of its requests.
#[track_caller]
pub fn interrupted_while_held(server: &Server, mut command: Command) -> String {
    let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    server.wait_until(|server| server.count("held") > 0);
    let signal = format!("kill -INT {}", running.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    said(running.wait_with_output().unwrap(), 130)
}

/// One field of each item in a list, with spaces between them.
pub fn column(list: &Value, field: &str) -> String {
    let cells = list.as_array().unwrap().iter().map(|item| item[field].to_string());
    cells.collect::<Vec<_>>().join(" ").replace('"', "")
}

fn on_folder(root: &Path) -> Settings {
    vec![("root".into(), root.to_str().unwrap().into())]
}

/// The leases in a folder that may change meanwhile.
fn leases(root: &Path) -> usize {
    let folders = root.join("leases").read_dir().into_iter().flatten().flatten();
    folders.filter(|folder| folder.path().join("latest").exists()).count()
}

/// Makes the files whose paths hold this text that much older.
fn age(root: &Path, part: &str, by: Duration) {
    for file in files(root).iter().filter(|file| file.to_str().unwrap().contains(part)) {
        File::open(file).unwrap().set_modified(SystemTime::now() - by).unwrap();
    }
}

/// A driver with a lease, and a shuffle of three maps. Dropping it is like killing it.
struct App {
    client: Client,
    tracker: Tracker,
    inputs: Vec<Input>,
}

impl App {
    fn start(name: &str, settings: &Settings, more: &[(&str, &str)]) -> Self {
        let usual = settings.iter().map(|(name, value)| (&**name, &**value));
        let usual = usual.filter(|(name, _)| *name != "default.lease.timeout");
        let client = Client::new(usual.chain(more.iter().copied())).unwrap();
        let tracker = Tracker::new(&client, name).unwrap();
        let inputs = (0..3).map(|seed| random_input(seed, 20, 10..50, 4)).collect();
        let app = Self { client, tracker, inputs };
        app.run_shuffle(0);
        app
    }

    fn run_shuffle(&self, id: u32) {
        let shuffle = self.tracker.register_shuffle(id, 4, 4).unwrap();
        for (map, input) in (0..).zip(&self.inputs) {
            let commit = write(&self.client, &shuffle, map, 0, WriterOptions::default(), input);
            self.tracker.replace(&commit.location, b"").unwrap();
        }
    }

    fn read_back(&self) -> Result<()> {
        let output = read(&self.client, &[self.tracker.plan(0, 0..3, 0..4)?])?;
        assert_eq!(output, expected(&self.inputs, 0..4));
        Ok(())
    }
}
