//! Setting up, waiting and printing.

use std::time::Duration;

use anyhow::{Context, ensure};
use lazaret_tests::measure::{Flags, load_average, seconds_until};
use lazaret_tests::{Agent, Cluster, Release, fleet, paths};
use serde_json::{Value, json};

/// For waits that are not timed. Each look at the metrics costs the agent a little.
pub const LAZY: Duration = Duration::from_millis(250);

/// A busy machine must not cost the leader its term in mid-measurement.
pub const CONTROLLER: &[&str] = &["--role", "controller", "--lease-duration", "3m", "--lease-renew-deadline", "2m"];

pub fn sizes(flags: &mut Flags, name: &str, default: &str) -> anyhow::Result<Vec<usize>> {
    let text = flags.take(name)?.unwrap_or_else(|| default.to_owned());
    let sizes: Result<Vec<usize>, _> = text.split(',').map(str::parse).collect();
    let sizes = sizes.with_context(|| format!("{name} {text}"))?;
    ensure!(sizes[0] > 0 && sizes.is_sorted_by(|a, b| a < b), "{name} {text}: the sizes must rise, from 1 or more");
    Ok(sizes)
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
pub fn install_one_attribute(agent: &Agent, sidecar: &str) {
    agent.put("one-attribute.yaml", sidecar);
    agent.put("one-attribute.wasm", std::fs::read(paths::guest("one-attribute")).unwrap());
}

/// Matches a faulty device, through Wasm.
pub fn bad_firmware() -> Value {
    fleet::plugin_selector("one-attribute", json!({"attribute": "firmware", "equals": fleet::BAD_FIRMWARE}))
}

/// Waits until the leader has a verdict on `in_scope` devices and has tainted `tainted`, over all policies.
pub async fn until_judged(leader: &Agent, in_scope: usize, tainted: usize) {
    let devices =
        async |state| leader.metric("lazaret_policy_devices", &[&format!("state=\"{state}\"")]).await as usize;
    seconds_until(&format!("{in_scope} devices are judged and {tainted} tainted"), LAZY, async || {
        leader.http("/readyz").await.is_some()
            && devices("in_scope").await == in_scope
            && devices("unknown").await == 0
            && devices("tainted").await == tainted
    })
    .await;
}

/// How many requests the agent has sent, but for those with any of these verbs or resources.
pub async fn requests_but(agent: &Agent, left_out: &[&str]) -> f64 {
    let (_, metrics) = agent.http("/metrics").await.expect("the agent serves metrics");
    let series = metrics.lines().filter(|line| line.starts_with("lazaret_api_requests_total"));
    let counted = series.filter(|line| !line.split('"').any(|label| left_out.contains(&label)));
    counted.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).fold(0.0, |sum, count| sum + count)
}

/// Asking whether it may do something is a create, but stores nothing.
pub async fn writes(agent: &Agent) -> f64 {
    requests_but(agent, &["get", "list", "watch", "selfsubjectaccessreviews"]).await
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

/// Marks a figure against its target.
pub fn against(figure: String, target: &str, is_met: bool) -> String {
    format!("{figure} (target {target}: {})", if is_met { "met" } else { "MISSED" })
}

/// Follows each group of wall-clock figures.
pub fn show_load() {
    show("Load average", load_average());
}
