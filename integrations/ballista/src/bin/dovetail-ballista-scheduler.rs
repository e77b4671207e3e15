//! Ballista's scheduler, with its shuffles in Dovetail.

use std::process::ExitCode;
use std::sync::Arc;

use ballista_core::object_store::{session_config_with_s3_support, session_state_with_s3_support};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{Config, SchedulerConfig};
use ballista_scheduler::scheduler_process::start_server;
use clap::Parser;
use dovetail_ballista::program::{Log, Outcome, Settings, exit_code};

/// Planning recurses as deep as a query nests.
const STACK_BYTES: usize = 32 << 20;

#[derive(Parser)]
#[command(
    name = "dovetail-ballista-scheduler",
    version,
    about = "Ballista's scheduler, with its shuffles in Dovetail"
)]
struct Flags {
    #[command(flatten)]
    dovetail: Settings,
    #[command(flatten)]
    ballista: Config,
}

async fn serve(Flags { dovetail, ballista }: Flags) -> Outcome {
    let Config { namespace, external_host, bind_host, bind_port, .. } = &ballista;
    let log = Log {
        level: &ballista.log_level_setting,
        has_threads: ballista.print_thread_info,
        folder: ballista.log_dir.as_deref(),
        file_prefix: format!("scheduler_{namespace}_{external_host}_{bind_port}"),
        rotation: ballista.log_rotation_policy,
    };
    log.start()?;
    let address = format!("{bind_host}:{bind_port}")
        .parse()
        .map_err(|error| format!("--bind-host: {error}"))?;

    let mut config = SchedulerConfig::try_from(ballista)?;
    config.override_config_producer = Some(Arc::new(session_config_with_s3_support));
    config.override_session_builder = Some(Arc::new(session_state_with_s3_support));
    // Most jobs end before their lease would be written.
    let client = dovetail.client(&[("default.lease.delay", "1m".into())]).await?;
    dovetail_ballista::scheduler::configure(&mut config, &client)?;
    let cluster = BallistaCluster::new_from_config(&config).await?;
    Ok(start_server(cluster, address, Arc::new(config)).await?)
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build();
    exit_code(runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(serve(flags))))
}
