//! What the benchmarks share: flags, setting up a cluster, waiting and printing.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::RangedU64ValueParser;
use lazaret_tests::measure::{load_average, seconds_until};
use lazaret_tests::{Agent, Cluster, Release, fleet, paths};
use serde_json::{Value, json};

/// The poll interval of waits that are not timed. It is long because each scrape costs the agent CPU time.
pub const SLOW_POLL: Duration = Duration::from_millis(250);

/// The controller's flags. The Lease is long, so that the leader keeps it on a busy machine.
pub const CONTROLLER: &[&str] = &["--role", "controller", "--lease-duration", "3m", "--lease-renew-deadline", "2m"];

/// Parses a flag whose value is a number of `minimum` or more.
pub fn at_least(minimum: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(minimum..)
}

/// Parses a flag whose value names a file.
pub fn existing_file(path: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(path)).filter(|path| path.is_file()).ok_or("there is no such file")
}

/// A benchmark grows one fleet from each size to the next, so it cannot go back to a smaller one.
pub fn ensure_rising(flag: &str, sizes: &[usize]) -> anyhow::Result<()> {
    ensure!(sizes.is_sorted_by(|a, b| a < b), "{flag}: each size must be larger than the one before it");
    Ok(())
}

/// The index of each build, `runs` times. They go first in turn, since the first finds the server in another state.
pub fn turns(builds: usize, runs: usize) -> impl Iterator<Item = usize> {
    (0..runs).flat_map(move |run| (0..builds).map(move |turn| (run + turn) % builds))
}

/// A control plane that no other benchmark has filled.
pub async fn cluster() -> Cluster {
    let cluster = Cluster::fresh(Release::V1_34).await;
    cluster.install_crds().await;
    cluster
}

pub async fn add_node(cluster: &Cluster, name: &str) {
    cluster.apply(&fleet::node(name)).await;
    cluster.apply(&fleet::slice(name, false)).await;
}

/// Gives the agent the plugin that [`bad_firmware`] names.
pub fn install_one_attribute(agent: &Agent, settings: &str) {
    agent.put("one-attribute.yaml", settings);
    agent.put("one-attribute.wasm", std::fs::read(paths::guest("one-attribute")).unwrap());
}

/// Matches a faulty device, through Wasm.
pub fn bad_firmware() -> Value {
    fleet::plugin_selector("one-attribute", json!({"attribute": "firmware", "equals": fleet::BAD_FIRMWARE}))
}

/// Waits until the leader has a verdict on `in_scope` devices and has tainted `tainted`, over all policies.
pub async fn until_evaluated(leader: &Agent, in_scope: usize, tainted: usize) {
    let devices =
        async |state| leader.metric("lazaret_policy_devices", &[&format!("state=\"{state}\"")]).await as usize;
    seconds_until(&format!("{in_scope} devices are evaluated and {tainted} tainted"), SLOW_POLL, async || {
        leader.http("/readyz").await.is_some()
            && devices("in_scope").await == in_scope
            && devices("unknown").await == 0
            && devices("tainted").await == tainted
    })
    .await;
}

/// How many requests the agent has sent, except those with any of these verbs or resources.
pub async fn requests_except(agent: &Agent, left_out: &[&str]) -> f64 {
    let (_, metrics) = agent.http("/metrics").await.expect("the agent serves metrics");
    let series = metrics.lines().filter(|line| line.starts_with("lazaret_api_requests_total"));
    let counted = series.filter(|line| !line.split('"').any(|label| left_out.contains(&label)));
    counted.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).fold(0.0, |sum, count| sum + count)
}

/// Counts the agent's writes. A SelfSubjectAccessReview is sent as a create but stores nothing, so it is left out.
pub async fn writes(agent: &Agent) -> f64 {
    requests_except(agent, &["get", "list", "watch", "selfsubjectaccessreviews"]).await
}

pub async fn status_writes(leader: &Agent) -> f64 {
    leader.metric("lazaret_api_requests_total", &["devicetaintpolicies/status"]).await
}

pub fn heading(title: &str) {
    println!("\n{title}");
}

pub fn show(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<58} {figure}");
}

/// Appends the target to a figure, and whether it is met.
pub fn with_target(figure: String, target: &str, is_met: bool) -> String {
    format!("{figure} (target {target}: {})", if is_met { "met" } else { "MISSED" })
}

/// Prints the load average. Call it after wall-clock figures, which mean little on a busy machine.
pub fn show_load() {
    show("Load average", load_average());
}
