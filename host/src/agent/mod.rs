//! The running agent: it starts the parts that its role calls for, and stops them in order.

mod preflight;
mod server;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use kube::Client;
use lazaret_core::duration;
use lazaret_core::error::bad_input;
use lazaret_core::text::is_dns_subdomain;
use lazaret_kube::events::Recorder;
use lazaret_kube::readiness::Readiness;
use lazaret_kube::watch::{self, Manager};
use lazaret_kube::{leader, scheduler};
use lazaret_offer as offer;
use lazaret_report as report;
use lazaret_tracker::Tracker;
use lazaret_wasm as plugin;
use lazaret_wasm::{Facts, KernelLog, KernelLogSource, Origins, Plugins};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::controller::{self, Context};
use crate::node;

const PREFLIGHT_DEADLINE: Duration = Duration::from_secs(60);
const WATCH_TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Role {
    /// Run plugins on one node, and publish what they find
    Node,
    /// Compete for the Lease, and as leader write the rules and offers
    Controller,
    /// Both
    All,
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// What this process does
    #[arg(long, env = "LAZARET_ROLE", value_enum, default_value_t = Role::All)]
    role: Role,

    /// The Node that this process runs on. Without it, the role `all` only controls
    #[arg(long, env = "LAZARET_NODE", value_name = "NAME", required_if_eq("role", "node"))]
    node: Option<String>,

    /// A folder of NAME.wasm plugins. Repeat it, or separate folders with ':'; the later wins a name
    #[arg(long, env = "LAZARET_PLUGINS", value_name = "DIR", value_delimiter = ':')]
    plugins: Vec<PathBuf>,

    /// Where to keep compiled plugins, their state and the last reports [default: nothing is kept]
    #[arg(long, env = "LAZARET_STATE", value_name = "DIR")]
    state: Option<PathBuf>,

    /// Where the node's file system is mounted, for plugins that read its /sys and /proc
    #[arg(long, env = "LAZARET_HOST_ROOT", value_name = "DIR", default_value = "/")]
    host_root: PathBuf,

    /// The kernel's log, for plugins: /dev/kmsg, `syslog`, or a file of records that is followed [default: none]
    #[arg(long, env = "LAZARET_KERNEL_LOG", value_name = "SOURCE")]
    kernel_log: Option<KernelLogSource>,

    /// Where to serve /healthz, /readyz and /metrics, such as 0.0.0.0:9464 [default: nowhere]
    #[arg(long, env = "LAZARET_LISTEN", value_name = "ADDR")]
    listen: Option<String>,

    /// The namespace of the leader's Lease [default: the kubeconfig's, or the pod's]
    #[arg(long, env = "LAZARET_NAMESPACE", value_name = "NAME")]
    namespace: Option<String>,

    /// Allow NoExecute taints, which evict running pods whatever their disruption budgets
    #[arg(long, env = "LAZARET_ALLOW_EVICTION")]
    allow_eviction: bool,

    /// How often each watch is reopened. A silent connection is noticed within this time plus 8 s
    #[arg(long, env = "LAZARET_WATCH_TIMEOUT", value_name = "DURATION", default_value = "35s", value_parser = duration::parse_period)]
    watch_timeout: Duration,

    #[command(flatten, next_help_heading = "Signed plugins and registries")]
    origins: Origins,

    #[command(flatten, next_help_heading = "Policies")]
    limits: controller::Args,

    #[command(flatten, next_help_heading = "Leader election")]
    leader: leader::Args,

    #[command(flatten, next_help_heading = "Scheduler watch")]
    scheduler: scheduler::Args,

    #[command(flatten, next_help_heading = "Reporting")]
    report: report::Args,

    #[command(flatten, next_help_heading = "Resource offers")]
    offer: offer::Args,
}

impl Args {
    /// Finds the mistakes that need no cluster to find.
    pub fn validate(&self) -> anyhow::Result<()> {
        if let Some(node) = self.node.as_ref().filter(|node| !is_dns_subdomain(node)) {
            return Err(bad_input(format!("--node {node:?} is not the name of a Node")));
        }
        if !self.host_root.is_dir() {
            return Err(bad_input(format!("--host-root {} is not a folder", self.host_root.display())));
        }
        if !WATCH_TIMEOUTS.contains(&self.watch_timeout) {
            return Err(bad_input("--watch-timeout must be from 2s to 1h"));
        }
        if let Some(state) = &self.state {
            check_state_folder(state)?;
        }
        self.kernel_log.iter().try_for_each(KernelLogSource::validate)?;
        self.origins.validate()?;
        self.offer.validate()?;
        self.leader.validate(self.namespace.as_deref().unwrap_or("default"))
    }

    /// The node that this process inspects and reports on, if any.
    fn own_node(&self) -> Option<&str> {
        self.node.as_deref().filter(|_| self.role != Role::Controller)
    }

    pub fn may_lead(&self) -> bool {
        self.role != Role::Node
    }
}

/// A disk that is read-only or full is a fault of the node, which is when its agent is needed most.
fn check_state_folder(state: &Path) -> anyhow::Result<()> {
    let Err(error) = std::fs::create_dir_all(state).and_then(|()| tempfile::tempfile_in(state)) else { return Ok(()) };
    let problem = format!("cannot write to --state {}: {error}", state.display());
    if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) {
        return Err(bad_input(problem));
    }
    tracing::warn!("{problem}. What it holds is still read, but a restart loses what is new until it can be written");
    Ok(())
}

/// Runs until `shutdown`, or until a part fails.
pub(crate) async fn run(args: Args, client: Client, shutdown: CancellationToken) -> anyhow::Result<()> {
    let readiness = Readiness::default();
    let starting = readiness.waiting("the checks of the cluster");
    let _server = match &args.listen {
        Some(address) => {
            Some(AbortOnDropHandle::new(tokio::spawn(server::serve(listen(address).await?, readiness.clone()))))
        }
        None => None,
    };
    let mut watch_options = watch::Options::default();
    watch_options.watch_timeout = args.watch_timeout;
    let watches = Manager::with_options(client.clone(), watch_options);
    let checks = preflight::check(&watches, &args);
    let Some(checked) = shutdown.run_until_cancelled(tokio::time::timeout(PREFLIGHT_DEADLINE, checks)).await else {
        return Ok(());
    };
    checked.context("the API server did not answer the first checks")??;

    let identity =
        args.node.clone().unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    let kernel_log = args.own_node().and(args.kernel_log.clone());
    let options = plugin::Options {
        kernel_log: kernel_log.map(|source| KernelLog::follow(source, args.state.as_deref())).transpose()?,
        dirs: args.plugins.clone(),
        state_dir: args.state.clone(),
        host_root: args.own_node().map(|_| args.host_root.clone()),
        node: args.own_node().map(str::to_owned),
        facts: Facts::Live { watches: watches.clone(), scheduler: args.scheduler.options() },
    };
    let context = Context {
        watches,
        plugins: Plugins::start_with(
            options,
            Origins { keeps_last_good: true, ..args.origins.clone() },
            shutdown.clone(),
        ),
        recorder: Recorder::new(client, &identity),
        readiness,
        scheduler: args.scheduler.options(),
        allow_eviction: args.allow_eviction,
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), role = ?args.role, node = args.own_node(), "started");

    // A part that fails stops the others as a signal would, so that the Lease is still released.
    let stop_on_error = |result: anyhow::Result<()>| result.inspect_err(|_| shutdown.cancel());
    let (node, controller, _) = tokio::join!(
        async { stop_on_error(run_node(&args, &context, &shutdown).await) },
        async { stop_on_error(run_controller(&args, &context, &identity, &shutdown).await) },
        shutdown.run_until_cancelled(async {
            starting.set(Some("the plugins to load".into()));
            context.plugins.settled().await;
            drop(starting);
        }),
    );
    context.plugins.save_state().await;
    node.and(controller).inspect(|()| tracing::info!("stopped"))
}

async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    // As Kubernetes' own components do, ":9464" means every address.
    let full = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    let listener = TcpListener::bind(full).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => {
            bad_input(format!("--listen {address}: write an address and a port, such as 127.0.0.1:9464"))
        }
        _ => anyhow::anyhow!("cannot listen on {address}: {error}. Name another address with --listen"),
    })?;
    tracing::info!(address = %listener.local_addr()?, "serving /healthz, /readyz and /metrics");
    Ok(listener)
}

async fn run_node(args: &Args, context: &Context, shutdown: &CancellationToken) -> anyhow::Result<()> {
    let Some(node) = args.own_node() else {
        if args.role == Role::All {
            tracing::warn!("without --node, no node is inspected or reported on");
        }
        return Ok(());
    };
    let (warnings, shown_warnings) = tokio::sync::watch::channel(None);
    let reporting = report::Context {
        watches: context.watches.clone(),
        node: node.to_owned(),
        plugins: context.plugins.clone(),
        state_dir: args.state.clone(),
        allow_eviction: args.allow_eviction,
        warnings,
    };
    let inspecting = node::Context {
        watches: context.watches.clone(),
        plugins: context.plugins.clone(),
        readiness: context.readiness.clone(),
    };
    let inspecting = async {
        // Shutdown comes first, so that plugins that are stopping are not published as missing.
        tokio::select! {
            biased;
            () = shutdown.cancelled() => Ok(()),
            result = node::run(&inspecting, node, shown_warnings) => result,
        }
    };
    tokio::try_join!(inspecting, report::run(args.report.clone(), reporting, shutdown.clone())).map(drop)
}

async fn run_controller(
    args: &Args,
    context: &Context,
    identity: &str,
    shutdown: &CancellationToken,
) -> anyhow::Result<()> {
    if !args.may_lead() {
        return Ok(());
    }
    let client = context.watches.client();
    let namespace = &args.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
    let lead = |term: leader::Term| async move {
        // One tracker records the Events on faulty DeviceTaintRules and tells offers which devices are tainted.
        // It must not outlive the term, or the next term would inherit lists from before its election.
        let tracker = Tracker::start(&context.watches, lazaret_tracker::Options::default().record_events(identity))?;
        let policies = controller::run(context, &args.limits, namespace, term.clone());
        let offers = offer::run(args.offer.clone(), &context.watches, &tracker, &context.readiness, term);
        tokio::try_join!(policies, offers).map(drop)
    };
    leader::run(client, namespace, identity, args.leader.clone(), shutdown.clone(), lead).await
}
