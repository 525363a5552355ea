//! `lazaret plan`: what some policies would do, worked out by the leader's own code.

mod devices;
mod disruption;
mod drain;
mod records;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::future::OptionFuture;
use lazaret_core::devices::{Rule, Slice};
use lazaret_core::error::bad_input;
use lazaret_kube::keys;
use lazaret_kube::watch::Manager;
use lazaret_policy::{
    Action, Budget, Gates, Inspection, Limits, PolicyEngine, PolicySummary, RuleOutcome, Server, is_discovered,
};
use lazaret_wasm as plugin;
use lazaret_wasm::{Facts, FileAccess, KernelLog, KernelLogSource, Origins, Plugins};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use self::report::Plan;
use super::inventory::InventoryArgs;
use super::output::{OutputArgs, progress, warn};
use super::snapshot::Snapshot;
use crate::inspector::{Discovered, Standings, inspect_once};

/// Kubernetes 1.33 to 1.37 can all serve it.
const OFFLINE_RULE_API: &str = "resource.k8s.io/v1alpha3";

#[derive(clap::Args)]
#[command(after_help = "Writes nothing. It assumes --allow-eviction and a running scheduler, and ignores raiseAfter, \
    clearAfter and the grace after a Node is relabelled. Without --plugins, a policy that names a plugin has the verdicts \
    that nodes have already published for it.")]
pub(super) struct Args {
    #[command(flatten)]
    inventory: InventoryArgs,

    /// A folder of NAME.wasm plugins to run here. Repeat it; a later folder overrides a plugin of the same name
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,

    /// The folder that holds the sys and proc of --node. Plugins read no files for other nodes' devices
    #[arg(long, value_name = "DIR", requires = "node")]
    host_root: Option<PathBuf>,

    /// The kernel's log of --node: a file of records as /dev/kmsg gives them, /dev/kmsg, or `syslog`
    #[arg(long, value_name = "SOURCE", requires = "node")]
    kernel_log: Option<KernelLogSource>,

    /// The node that --host-root and --kernel-log belong to
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// The controller's --max-rules
    #[arg(long, value_name = "COUNT", default_value_t = lazaret_policy::DEFAULT_MAX_RULES)]
    max_rules: usize,

    /// The controller's --max-tainted-devices [default: no limit]
    #[arg(long, value_name = "BUDGET")]
    max_tainted_devices: Option<Budget>,

    /// The controller's --max-affected-nodes [default: no limit]
    #[arg(long, value_name = "BUDGET")]
    max_affected_nodes: Option<Budget>,

    /// Exit with 1 if a policy is not ready, or if the files have an unknown field or a misspelt kind
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten, next_help_heading = "Signed plugins and registries")]
    origins: Origins,
}

/// The plan's effect on the rules.
#[derive(Default)]
struct Changes {
    /// By rule name.
    added: BTreeMap<String, Arc<Rule>>,
    /// By rule name, each with why it is removed.
    removed: BTreeMap<String, &'static str>,
    summaries: BTreeMap<String, PolicySummary>,
}

pub(super) async fn run(mut args: Args) -> anyhow::Result<()> {
    args.check_paths()?;
    args.inventory.is_for_plugins = !args.plugins.is_empty() || !args.origins.signed_plugins.is_empty();
    let mut snapshot = Snapshot::take(args.inventory.load().await?).await?;
    for mut policy in snapshot.file_policies()? {
        (policy.raise_after, policy.clear_after) = (Duration::ZERO, Duration::ZERO);
        snapshot.engine.set_policy(policy);
    }
    if snapshot.engine.policies().next().is_none() {
        return Err(bad_input("the files hold no DeviceTaintPolicy to plan"));
    }
    if args.inventory.is_for_plugins {
        run_plugins(&args, &mut snapshot).await?;
    }
    snapshot.inventory.warn_if_empty();

    let server = match &snapshot.inventory.client {
        Some(client) => {
            let version = client.apiserver_version().await.context("cannot read the API server's version")?;
            let rules = Manager::new(client.clone()).resolve(&keys::rules()).await?;
            Server::new(&version.git_version, rules.map(|resource| resource.api_version))
        }
        None => Server::new("", Some(OFFLINE_RULE_API.into())),
    };
    let api = server.rule_api.clone().unwrap_or(OFFLINE_RULE_API.into());
    // No time passes in a plan, so any `forget_after` above zero keeps the rules of missing devices.
    let limits = Limits {
        max_rules: args.max_rules,
        forget_after: Duration::from_secs(1),
        relabel_grace: Duration::ZERO,
        max_tainted_devices: args.max_tainted_devices,
        max_affected_nodes: args.max_affected_nodes,
        ..Limits::default()
    };
    let gates =
        Gates { limits, server, allow_eviction: true, scheduler_outage: None, wall_clock: snapshot.wall_clock() };
    snapshot.engine.directives = records::directives(snapshot.catalog.records(), gates.wall_clock).into();
    let changes = decide_until_done(&mut snapshot.engine, &gates, &api)?;
    let failures = if args.strict { strict_failures(&snapshot, &changes) } else { Vec::new() };
    let evictions = drain::evictions(&snapshot).await?;
    args.output.print(&Plan::new(snapshot, changes, evictions, &api), Plan::for_people)?;
    anyhow::ensure!(failures.is_empty(), "--strict: {}", failures.join("; "));
    Ok(())
}

/// Matches that are held back do not count: they follow the fleet's health, and would fail a file that has not changed.
fn strict_failures(snapshot: &Snapshot, changes: &Changes) -> Vec<String> {
    let not_ready = snapshot.engine.policies().zip(changes.summaries.values()).filter_map(|(policy, summary)| {
        Some(format!("policy {} is not ready: {}", policy.name, summary.problem.as_ref()?.message))
    });
    let skipped = snapshot.inventory.has_skipped_input.then(|| "the files have unknown fields or kinds".to_owned());
    not_ready.chain(skipped).collect()
}

impl Args {
    fn check_paths(&self) -> anyhow::Result<()> {
        if self.inventory.files.is_empty() {
            return Err(bad_input("name the policies to plan with -f FILE"));
        }
        for (flag, paths) in [("--plugins", &self.plugins), ("--signed-plugins", &self.origins.signed_plugins)] {
            if let Some(missing) = paths.iter().find(|path| !path.exists()) {
                return Err(bad_input(format!("{flag} {} does not exist", missing.display())));
            }
        }
        self.origins.validate()?;
        match &self.host_root {
            Some(root) if !root.is_dir() => Err(bad_input(format!("--host-root {} is not a folder", root.display()))),
            _ => Ok(()),
        }
    }
}

/// Runs plugins locally for the slices of `--node`, and for any slice that no node has published verdicts for.
async fn run_plugins(args: &Args, snapshot: &mut Snapshot) -> anyhow::Result<()> {
    let _spinner = progress("Running plugins");
    let fleet = snapshot.engine.fleet();
    let labels = args.node.as_ref().and_then(|name| fleet.node(name)).into_iter().flat_map(|node| node.labels());
    let options = plugin::Options {
        dirs: args.plugins.clone(),
        state_dir: None,
        kernel_log: OptionFuture::from(args.kernel_log.clone().map(KernelLog::read_once)).await.transpose()?,
        host_root: args.host_root.clone(),
        node: args.node.clone(),
        facts: Facts::Fixed {
            labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            slices: snapshot.inventory.patched().into_iter().filter(|it| !is_discovered(it.slice().driver())).collect(),
            objects: snapshot.inventory.documents.clone(),
        },
    };
    let loaded = CancellationToken::new();
    let plugins = Plugins::start_with(options, args.origins.clone(), loaded.clone());
    plugins.settled().await;
    loaded.cancel();

    if let Some(node) = args.node.as_deref().filter(|_| args.host_root.is_some()) {
        let mut found = Discovered::default().next(&plugins, &BTreeSet::new()).await;
        found.drivers.retain(|it| snapshot.engine.policies().any(|policy| policy.covers_pool(&it.driver, node)));
        found.problems().for_each(|problem| warn(&problem));
        snapshot.set_discovered(node, &found.drivers);
    }
    let fleet = snapshot.engine.fleet();
    let slices: Vec<Arc<Slice>> = fleet.pools().flat_map(|(_, pool)| pool.slices()).cloned().collect();
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        slices.iter().cloned().partition(|slice| args.node.is_some() && slice.node_name() == args.node.as_deref());
    let standings =
        Standings { rules: Some(snapshot.engine.ledger.rules().cloned().collect()), ..Standings::default() };
    let mut verdicts = Vec::new();
    for policy in snapshot.engine.policies().filter(|policy| policy.names_plugin()) {
        let uninspected: Vec<_> =
            elsewhere.iter().filter(|slice| !fleet.is_inspected(policy, slice)).cloned().collect();
        let mut own = inspect_once(&plugins, FileAccess::Granted, policy, &fleet.classes, &here, &standings).await;
        let others = inspect_once(&plugins, FileAccess::None, policy, &fleet.classes, &uninspected, &standings).await;
        own.slices.extend(others.slices);
        // Plugins cannot read other nodes' files here, which must not be shown as a problem of the policy.
        own.problem = own.problem.or(others.problem.filter(|_| here.is_empty()));
        verdicts.push(own);
    }
    let mut local = Inspection::local(verdicts);
    local.discovered.clone_from(&fleet.local.discovered);
    snapshot.engine.set_local_inspection(local, &slices);
    Ok(())
}

/// Decides again and again, as if each write had succeeded, until nothing is left to write.
fn decide_until_done(engine: &mut PolicyEngine, gates: &Gates, api: &str) -> anyhow::Result<Changes> {
    let _spinner = progress("Evaluating the policies");
    let now = Instant::now();
    let mut changes = Changes::default();
    loop {
        let mut decision = engine.decide(gates, usize::MAX, now);
        // The rules of policies that are not being planned only count towards --max-rules.
        decision.actions.retain(|action| engine.policies().any(|policy| policy.owns(action.subject().0)));
        if decision.actions.is_empty() {
            return Ok(Changes { summaries: decision.summaries, ..changes });
        }
        for action in decision.actions {
            let outcome = match &action {
                Action::Create(managed) => {
                    let rule =
                        Arc::new(Rule::deserialize(managed.manifest(api).context("an edited rule was planned")?)?);
                    changes.added.insert(managed.name.clone(), rule.clone());
                    RuleOutcome::Exists(rule)
                }
                Action::Delete { managed, why, .. } => {
                    if changes.added.remove(&managed.name).is_none() {
                        changes.removed.insert(managed.name.clone(), why.as_str());
                    }
                    RuleOutcome::Absent
                }
                Action::Verify { .. } => anyhow::bail!("a planned write has an unknown outcome"),
            };
            engine.ledger.begin(&action);
            engine.ledger.finish(&action, outcome, now);
        }
    }
}
