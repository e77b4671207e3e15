//! Ballista's executor, with its shuffles in Dovetail.

use std::process::ExitCode;
use std::sync::Arc;
use std::thread::available_parallelism;

use ballista_core::object_store::{runtime_env_with_s3_support, session_config_with_s3_support};
use ballista_executor::config::Config;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::health::spawn_health_server;
use clap::Parser;
use dovetail_ballista::program::{Log, Outcome, Settings, exit_code};

/// As in Ballista's own executor.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(
    name = "dovetail-ballista-executor",
    version,
    about = "Ballista's executor, with its shuffles in Dovetail"
)]
struct Flags {
    #[command(flatten)]
    dovetail: Settings,
    #[command(flatten)]
    ballista: Config,
}

fn defaults(config: &ExecutorProcessConfig) -> Outcome<Vec<(&'static str, String)>> {
    let vcores = if config.vcores == 0 { available_parallelism()?.get() } else { config.vcores };
    let mut defaults = vec![
        ("default.memory", format!("{}MiB", 64 * vcores.max(4))),
        // The scheduler sets the real bound for each stage.
        ("default.inline.size", "4MiB".into()),
    ];
    defaults.extend(config.work_dir.clone().map(|folder| ("default.spill.dir", folder)));
    Ok(defaults)
}

async fn serve(Flags { dovetail, ballista }: Flags) -> Outcome {
    let health_address = format!("{}:{}", ballista.bind_host, ballista.bind_health_port)
        .parse()
        .map_err(|error| format!("--bind-host: {error}"))?;
    let mut config = ExecutorProcessConfig::try_from(ballista)?;
    let log = Log {
        level: &config.special_mod_log_level,
        has_threads: config.print_thread_info,
        folder: config.log_dir.as_deref(),
        file_prefix: config.log_file_name_prefix(),
        rotation: config.log_rotation_policy,
    };
    log.start()?;

    config.override_config_producer = Some(Arc::new(session_config_with_s3_support));
    config.override_runtime_producer = Some(Arc::new(runtime_env_with_s3_support));
    let client = dovetail.client(&defaults(&config)?).await?;
    dovetail_ballista::executor::configure(&mut config, &client);
    let (_until_exit, stopped) = tokio::sync::oneshot::channel();
    spawn_health_server(health_address, config.health.clone(), stopped);
    Ok(start_executor_process(Arc::new(config)).await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(serve(Flags::parse()).await)
}
