//! A scheduler and its executors, each a process of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::{env, iter, thread};

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tempfile::TempDir;

use crate::{http, until};

/// How to start one.
#[derive(Clone, Default)]
pub struct Recipe {
    /// As `NAME=VALUE`. With none, the programs are Ballista's own.
    pub dovetail: Vec<String>,
    pub scheduler_flags: Vec<&'static str>,
    pub executor_flags: Vec<&'static str>,
}

pub struct Cluster {
    recipe: Recipe,
    port: u16,
    scheduler: Process,
    executors: Vec<Process>,
    folder: TempDir,
}

struct Process(Child);

impl Process {
    fn kill(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Cargo puts programs in the profile's folder, and tests in a folder below it.
pub fn built(name: &str) -> PathBuf {
    let own = env::current_exe().unwrap();
    let found = own.ancestors().skip(1).map(|folder| folder.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: use the targets in mk/ballista.mk"))
}

/// Beside the build, since `/tmp` may be memory and would flatter the benchmark.
pub fn scratch() -> TempDir {
    TempDir::new_in(built("tpch").parent().unwrap()).unwrap()
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Below those that Linux gives to connections, one of which could take it before its program does.
fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    let mut ports = iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Recipe {
    pub fn command(&self, role: &str) -> Command {
        let prefix = if self.dovetail.is_empty() { "" } else { "dovetail-" };
        let mut command = Command::new(built(&format!("{prefix}ballista-{role}")));
        command.args(["--bind-host", "127.0.0.1", "--external-host", "127.0.0.1"]);
        command.args(self.dovetail.iter().flat_map(|setting| ["--dovetail", setting]));
        command
    }

    /// With two executors.
    pub async fn start(&self) -> Cluster {
        let mut cluster = self.start_scheduler().await;
        cluster.add_executor(self).await;
        cluster.add_executor(self).await;
        cluster
    }

    pub async fn start_scheduler(&self) -> Cluster {
        let (port, folder) = (free_port(), scratch());
        let mut command = self.command("scheduler");
        command.args(["--bind-port", &port.to_string()]).args(&self.scheduler_flags);
        let scheduler = spawn(command, &folder.path().join("scheduler.log"));
        let mut cluster =
            Cluster { recipe: self.clone(), port, scheduler, executors: Vec::new(), folder };
        until("the scheduler listens", async || {
            assert_eq!(cluster.scheduler.0.try_wait().unwrap(), None, "the scheduler has ended");
            http::request("GET", &cluster.address(), "/api/jobs").is_ok()
        })
        .await;
        cluster
    }
}

fn spawn(mut command: Command, log: &Path) -> Process {
    let log = File::create(log).unwrap();
    Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
}

impl Cluster {
    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub async fn add_executor(&mut self, recipe: &Recipe) {
        let name = format!("executor-{}", self.executors.len());
        let mut command = recipe.command("executor");
        command.args(["--id", &name, "--scheduler-host", "127.0.0.1"]);
        let flags = ["--bind-port", "--bind-grpc-port", "--bind-health-port", "--scheduler-port"];
        for (flag, port) in flags.iter().zip([free_port(), free_port(), free_port(), self.port]) {
            command.args([flag, &port.to_string()[..]]);
        }
        fs::create_dir(self.folder.path().join(&name)).unwrap();
        command.arg("--work-dir").arg(self.folder.path().join(&name)).args(&recipe.executor_flags);
        self.executors.push(spawn(command, &self.folder.path().join(format!("{name}.log"))));
        until("the executor has registered", async || {
            let ended = self.executors.last_mut().unwrap().0.try_wait().unwrap();
            assert_eq!(ended, None, "the executor has ended");
            self.ask("GET", "/api/executors").contains(&name)
        })
        .await;
    }

    /// As when its machine is gone, with its disk.
    pub async fn lose_executor(&mut self, number: usize) {
        let name = format!("executor-{number}");
        self.executors[number].kill();
        fs::remove_dir_all(self.folder.path().join(&name)).unwrap();
        until("the executor is given up", async || {
            !self.ask("GET", "/api/executors").contains(&name)
        })
        .await;
    }

    pub async fn replace_executor(&mut self, number: usize) {
        self.add_executor(&self.recipe.clone()).await;
        self.lose_executor(number).await;
    }

    pub fn kill_scheduler(&mut self) {
        self.scheduler.kill();
    }

    /// Ballista's own client, unchanged.
    pub async fn session(&self, options: &[(&str, &str)]) -> SessionContext {
        let set = |config: SessionConfig, (name, value): &(&str, &str)| config.set_str(name, value);
        let config = options.iter().fold(SessionConfig::new_with_ballista(), set);
        let state = SessionStateBuilder::new().with_config(config).with_default_features().build();
        SessionContext::remote_with_state(&format!("df://{}", self.address()), state).await.unwrap()
    }

    pub fn ask(&self, method: &str, path: &str) -> String {
        http::request(method, &self.address(), path).unwrap()
    }

    pub fn log(&self, process: &str) -> String {
        fs::read_to_string(self.folder.path().join(format!("{process}.log"))).unwrap()
    }

    /// What the executors have on their disks, and what the scheduler says that Dovetail took.
    pub fn shuffled_bytes(&self) -> u64 {
        let files = files_in(self.folder.path()).into_iter();
        let data = files.filter(|file| file.parent() != Some(self.folder.path()));
        let log = self.log("scheduler");
        let counts =
            log.lines().filter_map(|line| line.split_once(" shuffled ")?.1.split_once(' '));
        data.map(|file| file.metadata().unwrap().len()).sum::<u64>()
            + counts.map(|(bytes, _)| bytes.parse::<u64>().unwrap()).sum::<u64>()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("The cluster's logs are in {}", self.folder.path().display());
        }
    }
}
