//! The leader's time and memory, on one fleet that grows from each size to the next.

mod agents;
mod population;
mod quarantines;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use http::Method;
use lazaret_tests::measure::{MIB, Usage, format_bytes, format_seconds, seconds_until};
use lazaret_tests::objects::{CRDS, NODES, RECORDS, RULES};
use lazaret_tests::{Agent, Cluster, Fault, Proxy, fleet, paths};
use serde_json::json;

use self::population::Population;
use crate::latency;
use crate::support::*;

const RELISTS: usize = 3;
const LATENCY_RUNS: usize = 9;
const RELABELS: usize = 100;
/// Long enough to include the leader's periodic work.
const IDLE_TIME: Duration = Duration::from_secs(30);
const OFFERS: &str = "/apis/lazaret.dev/v1alpha1/namespaces/default/resourceoffers";

#[derive(clap::Args)]
pub struct Args {
    /// The sizes of the fleet, in rising order
    #[arg(long, value_name = "N,N...", value_delimiter = ',', value_parser = at_least(2))]
    #[arg(default_value = "500,2000,5000")]
    nodes: Vec<usize>,
    /// Pods on each node, for measuring offers. 0 skips offers
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = at_least(0).range(..=100))]
    pods_per_node: usize,
    /// Allocated claims on each node, for measuring quarantines at the last size. 0 skips that
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = at_least(0).range(..=8))]
    claims_per_node: usize,
    /// Another build of lazaret, such as an earlier release's, which takes turns with this one as the same fleet's leader
    #[arg(long, value_name = "BINARY", value_parser = existing_file)]
    baseline: Option<PathBuf>,
    /// Leave out the work that release 0.1.0 did not have: records, claims, readings and routine heartbeats
    #[arg(long, conflicts_with = "claims_per_node")]
    taints_only: bool,
    /// How often to measure each build at each size
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = at_least(1))]
    runs: usize,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { nodes: sizes, pods_per_node, claims_per_node, baseline, taints_only, runs } = args;
    ensure_rising("--nodes", &sizes)?;
    let baseline = baseline.map(|binary| ("The baseline", binary));
    let builds: Vec<_> = baseline.into_iter().chain([("The controller", paths::binary())]).collect();
    let cluster = cluster().await;
    if taints_only {
        cluster.delete(CRDS, "devicerecords.lazaret.dev").await;
    }
    let mut population = Population::new(&cluster, taints_only).await;

    for nodes in sizes {
        population.grow(nodes).await;
        let size = format!("{nodes} nodes, 10 policies and {} rules", population.tainted());
        let mut peaks = vec![0.0; builds.len()];
        for index in turns(builds.len(), runs) {
            let (name, binary) = &builds[index];
            heading(&format!("{name} with {size}"));
            peaks[index] = measure(&cluster, &mut population, binary).await?;
        }
        if pods_per_node > 0 {
            population.add_pods(pods_per_node).await;
            for index in turns(builds.len(), runs) {
                let (name, binary) = &builds[index];
                heading(&format!("{name} with offers too"));
                with_offers(&cluster, &population, binary, pods_per_node, peaks[index]).await;
            }
        }
    }
    if claims_per_node > 0 && !taints_only {
        quarantines::measure(&cluster, &population, claims_per_node).await;
    }
    Ok(())
}

/// Returns the peak resident memory.
async fn measure(cluster: &Cluster, population: &mut Population<'_>, binary: &Path) -> anyhow::Result<f64> {
    cluster.request(Method::DELETE, RULES, None).await?;
    if !population.taints_only {
        cluster.request(Method::DELETE, RECORDS, None).await?;
    }
    population.renew_heartbeats().await;
    let peak = first_start(cluster, population, binary).await;
    steady_state(cluster, population, binary).await;
    Ok(peak)
}

/// Measures a leader that has every rule to write, then relists. Returns its peak resident memory.
async fn first_start(cluster: &Cluster, population: &Population<'_>, binary: &Path) -> f64 {
    let proxy = Proxy::start(cluster).await;
    let mut leader = Agent::new(&proxy.kubeconfig(), CONTROLLER).with_binary(binary);
    leader.start();
    population.until_evaluated(&leader).await;
    show("CPU to start and write every rule and record", format_seconds(Usage::of(&mut leader).cpu_seconds));
    let cpu = relist(&proxy, &mut leader).await;
    population.until_evaluated(&leader).await;
    show("CPU to list everything again", format_seconds(cpu));
    let peak = Usage::of(&mut leader).peak;
    show("Peak resident memory, relists included", with_target(format_bytes(peak), "200 MiB", peak <= 200.0 * MIB));
    leader.stop().await;
    peak
}

/// Measures a leader that finds its rules in place. It talks to the API server directly, since a proxy adds latency.
async fn steady_state(cluster: &Cluster, population: &mut Population<'_>, binary: &Path) {
    let mut leader = Agent::new(&cluster.kubeconfig(), CONTROLLER).with_binary(binary);
    let start = Instant::now();
    leader.start();
    population.until_evaluated(&leader).await;
    let [cpu, wall] = [Usage::of(&mut leader).cpu_seconds, start.elapsed().as_secs_f64()].map(format_seconds);
    show("CPU to start with every rule in place", format!("{cpu}, in {wall}"));

    let before = Usage::of(&mut leader);
    tokio::time::sleep(IDLE_TIME).await;
    let cpu = Usage::of(&mut leader).cpu_seconds - before.cpu_seconds;
    show("CPU for an idle second, with any routine heartbeats", format_seconds(cpu / IDLE_TIME.as_secs_f64()));

    let node = fleet::node_name(1);
    let relabel = async {
        let before = Usage::of(&mut leader);
        for round in 0..RELABELS {
            let labels = json!({"example.com/round": round.to_string()});
            cluster.patch(NODES, &node, json!({"metadata": {"labels": labels}})).await;
            // Without a pause, the leader would handle several changes in one decision.
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        Usage::of(&mut leader).cpu_seconds - before.cpu_seconds
    };
    let cpu = population.agents.without_heartbeats(relabel).await;
    show("CPU for one Node's new label", format_seconds(cpu / RELABELS as f64));

    latency::measure(cluster, &node, LATENCY_RUNS).await.show("From a slice's change to its rule");
    show_load();

    population.until_statuses_are_final().await;
    let (before, written, start) = (Usage::of(&mut leader), status_writes(&leader).await, Instant::now());
    population.edit_plugin_policy().await;
    population.until_evaluated(&leader).await;
    let took = format_seconds(start.elapsed().as_secs_f64());
    population.until_statuses_are_final().await;
    let (after, written) = (Usage::of(&mut leader), status_writes(&leader).await - written);
    show("CPU for an edit that every node answers", format_seconds(after.cpu_seconds - before.cpu_seconds));
    show("  writes of the status, and the time for all to answer", format!("{written}, {took}"));
    show("  peak resident memory", format_bytes(after.peak));
    leader.stop().await;
}

async fn with_offers(
    cluster: &Cluster,
    population: &Population<'_>,
    binary: &Path,
    pods_per_node: usize,
    peak_without: f64,
) {
    let request = json!({
        "apiVersion": "lazaret.dev/v1alpha1", "kind": "ResourceRequest",
        "metadata": {"name": "burst", "namespace": "default"}, "spec": {"clusterIdentity": {"clusterID": "lab"}},
    });
    cluster.apply(&request).await;
    let proxy = Proxy::start(cluster).await;
    let offers = ["--offers", "--cluster-id", "provider", "--enable-incoming-peering", "--sharing-percentage", "100"];
    let mut leader = Agent::new(&proxy.kubeconfig(), &[CONTROLLER, &offers].concat()).with_binary(binary);
    cluster.delete(OFFERS, "burst").await;
    population.renew_heartbeats().await;
    leader.start();
    population.until_evaluated(&leader).await;
    let free_slots = (population.nodes() * (110 - pods_per_node)) as f64;
    seconds_until("the offer accounts for every pod", SLOW_POLL, async || {
        leader.metric("lazaret_offer_amount", &["resource=\"pods\""]).await == free_slots
    })
    .await;
    let pods = population.nodes() * pods_per_node;
    show(&format!("CPU to start with offers over {pods} pods"), format_seconds(Usage::of(&mut leader).cpu_seconds));
    relist(&proxy, &mut leader).await;
    let more = Usage::of(&mut leader).peak - peak_without;
    show("  more resident memory, relists included", with_target(format_bytes(more), "50 MiB", more <= 50.0 * MIB));
    leader.stop().await;
}

/// Makes every watch list again, by answering 410 Gone, [`RELISTS`] times. Returns the CPU time of one round.
async fn relist(proxy: &Proxy, leader: &mut Agent) -> f64 {
    let live = async |leader: &Agent| leader.metric("lazaret_watches", &["state=\"live\""]).await;
    let lists = async |leader: &Agent| leader.metric("lazaret_watch_lists_total", &[]).await;
    let (watches, before) = (live(leader).await, Usage::of(leader));
    for _ in 0..RELISTS {
        let listed = lists(leader).await;
        // Before it resumes, each watch asks for one object, to learn whether the server is behind.
        proxy.inject(|seen| match seen.query.split('&').any(|pair| pair == "limit=1") {
            true => Fault::Refuse(410),
            false => Fault::None,
        });
        proxy.disconnect();
        seconds_until("every watch has listed again", SLOW_POLL * 4, async || {
            lists(leader).await >= listed + watches && live(leader).await == watches
        })
        .await;
    }
    (Usage::of(leader).cpu_seconds - before.cpu_seconds) / RELISTS as f64
}
