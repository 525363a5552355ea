//! The command line.

// These macros panic on a closed pipe. `output` has functions that do not.
#![warn(clippy::print_stderr, clippy::print_stdout)]

mod allocator;
mod capture;
mod cel;
mod claims;
mod cluster;
mod connections;
mod crds;
mod devices;
mod explain;
mod inventory;
mod log_filter;
mod oncall;
mod output;
mod plan;
mod plugin;
mod preset;
mod prune;
mod relay;
mod requests;
mod run;
mod snapshot;
mod test;
mod transport;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use lazaret_core::error::is_bad_input;
use lazaret_core::text::printable_lines;

/// Keeps bad GPUs and NICs out of service, and tells the scheduler what each node really has
#[derive(Parser)]
#[command(name = "lazaret", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the agent
    Run(Box<run::Args>),
    /// Show what is out of service and why, the budgets, and the blind spots
    Status(oncall::status::Args),
    /// Take hardware out of service
    Quarantine(oncall::request::QuarantineArgs),
    /// Acknowledge hardware's faults, and end its holds
    Release(oncall::request::ReleaseArgs),
    /// Keep hardware in service for a time, whatever the policies find
    Snooze(oncall::request::SnoozeArgs),
    /// Show what has happened to hardware, and who asked for it
    History(oncall::history::Args),
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Show what policies would taint, and which pods use those devices
    Plan(plan::Args),
    /// Print ready policies for NVIDIA GPUs, AMD GPUs or RDMA NICs
    Preset(preset::Args),
    /// Try one CEL expression on every device
    Cel(cel::Args),
    /// List devices with their effective taints
    Devices(devices::Args),
    /// Say why a device is tainted, or whether taints keep a pod from getting devices
    Explain(explain::Args),
    /// Create, build, inspect, try and list plugins
    Plugin(plugin::Args),
    /// Test plugins and policies with no cluster, on a simulated clock
    Test(test::Args),
    /// Save what plugins may read on this node, to replay it in a test
    Capture(capture::Args),
    /// List everything that Lazaret wrote, and with --yes remove it
    Prune(prune::Args),
    /// Copy the kernel's log to a file, so that the agent can read it without privileges
    RelayKernelLog(relay::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Run(args) => run::run(*args).await,
            Self::Status(args) => oncall::status::run(args).await,
            Self::Quarantine(args) => oncall::request::quarantine(args).await,
            Self::Release(args) => oncall::request::release(args).await,
            Self::Snooze(args) => oncall::request::snooze(args).await,
            Self::History(args) => oncall::history::run(args).await,
            Self::Crds(args) => crds::run(&args),
            Self::Plan(args) => plan::run(args).await,
            Self::Preset(args) => preset::run(&args),
            Self::Explain(args) => explain::run(args).await,
            Self::Prune(args) => prune::run(args).await,
            Self::Cel(args) => cel::run(args).await,
            Self::Devices(args) => devices::run(args).await,
            Self::Plugin(args) => plugin::run(args).await,
            Self::Test(args) => test::run(args).await,
            Self::Capture(args) => capture::run(args).await,
            Self::RelayKernelLog(args) => relay::run(args).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "lazaret", &mut script);
                output::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

/// The binary's entry point, and no part of the library's interface.
pub fn main() -> ExitCode {
    let Err(error) = block_on(Cli::parse().command) else {
        return ExitCode::SUCCESS;
    };
    output::print_to_stderr(&format!("error: {}", printable_lines(&format!("{error:#}"))));
    ExitCode::from(if is_bad_input(&error) { 2 } else { 1 })
}

fn block_on(command: Command) -> anyhow::Result<()> {
    if matches!(command, Command::Run(_)) {
        allocator::use_one_arena();
    }
    // GPU nodes have hundreds of cores, and a worker for each would only cost memory. A node's agent needs just one,
    // since plugins run on other threads, and another would only add wake-ups.
    let workers = if matches!(&command, Command::Run(args) if !args.agent.may_lead()) { 1 } else { 2 };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        // Tokio gives work to idle threads in turn. With a long keep-alive, one busy plugin would keep alive every
        // thread that a burst had started.
        .thread_keep_alive(Duration::from_millis(100))
        .enable_all()
        .build()?;
    let result = runtime.block_on(command.run());
    // A read that is stuck in a driver must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_millis(500));
    result
}
