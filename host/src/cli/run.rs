//! `lazaret run`: logging and signals around the agent.

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::cluster::ClusterArgs;
use super::{allocator, log_filter};
use crate::agent;

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// What to log: a level, or levels by module such as info,lazaret::watch=debug
    #[arg(long, env = "LAZARET_LOG", value_name = "FILTER", default_value = "info")]
    log: String,

    /// How to write the log, which goes to standard error
    #[arg(long, env = "LAZARET_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,

    #[command(flatten)]
    pub agent: agent::Args,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    start_logging(&args.log, args.log_format)?;
    let is_json = matches!(args.log_format, LogFormat::Json);
    // The error is printed again as plain text, which a collector of JSON would drop.
    start(args).await.inspect_err(|error| {
        if is_json {
            tracing::error!("{error:#}");
        }
    })
}

async fn start(args: Args) -> anyhow::Result<()> {
    args.agent.validate()?;
    let shutdown = shutdown_signal()?;
    tokio::spawn(allocator::return_free_memory());
    match shutdown.run_until_cancelled(args.cluster.connect()).await {
        Some(client) => agent::run(args.agent, client?, shutdown).await,
        None => Ok(()),
    }
}

fn start_logging(filter: &str, format: LogFormat) -> anyhow::Result<()> {
    let filter = log_filter::parse(filter)?;
    // The logger would report a failed write with `eprintln!`, which panics when standard error is a closed pipe.
    let logger =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).with_target(false).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
    Ok(())
}

/// The first SIGTERM or SIGINT lets work drain. The second ends the process.
pub(super) fn shutdown_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        let mut received = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        received().await;
        tracing::info!("stopping");
        trigger.cancel();
        received().await;
        std::process::exit(1);
    });
    Ok(shutdown)
}
