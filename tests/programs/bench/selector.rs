//! What a Wasm selector that reads one attribute costs for each device, inside the running agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lazaret_tests::measure::{Usage, median};
use lazaret_tests::objects::{self, INSPECTIONS};
use lazaret_tests::{Agent, Cluster, eventually_eq, fleet, paths};
use serde_json::{Value, json};

use crate::support::*;

const NODE: &str = "node";
const MAX_DEVICES_PER_SLICE: usize = 128;
/// Devices in one call: an ordinary node, a node with partitions or virtual functions, and the limit of a call.
const BATCHES: [usize; 3] = [8, 128, 1024];
/// With one policy the agent is idle between calls. With this many it makes them back to back.
const MANY_POLICIES: usize = 40;
/// Keeps an agent's first calls and writes out of its sample.
const WARM_UP: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Samples of one second for each batch size
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = at_least(1))]
    seconds: usize,
    /// Another build of lazaret, such as an earlier release's, which takes turns with this one for each sample
    #[arg(long, value_name = "BINARY", value_parser = existing_file)]
    baseline: Option<PathBuf>,
}

pub async fn run(Args { seconds, baseline }: Args) -> anyhow::Result<()> {
    let binaries: Vec<_> = [paths::binary()].into_iter().chain(baseline).collect();
    heading("A Wasm selector that reads one attribute, for each device: calls with idle time between them");
    measure(&binaries, 1, seconds).await?;
    heading("The same selector: calls back to back");
    measure(&binaries, MANY_POLICIES, seconds).await
}

async fn measure(binaries: &[PathBuf], policies: usize, seconds: usize) -> anyhow::Result<()> {
    let cluster = cluster().await;
    cluster.apply(&fleet::node(NODE)).await;
    for number in 0..policies {
        cluster.apply(&fleet::policy(&format!("firmware-{number}"), bad_firmware())).await;
    }
    let mut agents: Vec<_> = binaries.iter().map(|binary| agent(&cluster, binary)).collect();

    for batch in BATCHES {
        for slice in slices(batch) {
            cluster.apply(&slice).await;
        }
        let mut samples = vec![Vec::new(); agents.len()];
        for index in turns(agents.len(), seconds) {
            samples[index].push(sample(&cluster, &mut agents[index], batch).await?);
        }
        for (samples, label) in samples.iter().zip([&format!("{batch} in a call"), "  the baseline"]) {
            let [call, cpu] = [0, 1].map(|column| median(samples.iter().map(|sample| sample[column])));
            show(label, format!("{call:.2} µs in the call, {cpu:.2} µs of the agent's CPU"));
        }
    }
    show_load();
    Ok(())
}

fn agent(cluster: &Cluster, binary: &Path) -> Agent {
    let agent = Agent::new(&cluster.kubeconfig(), &["--role", "node", "--node", NODE]).with_binary(binary);
    install_one_attribute(&agent, "interval: 10ms");
    agent
}

/// Runs the agent for one sample. Returns the microseconds for each device: in the call, and of the agent's CPU.
async fn sample(cluster: &Cluster, agent: &mut Agent, batch: usize) -> anyhow::Result<[f64; 2]> {
    agent.start();
    agent.ready().await;
    let expected = Some(vec![json!([format!("gpu-{}", batch - 1), "match"])]);
    eventually_eq("the last device alone matches", expected, async || {
        let inspection = cluster.get(INSPECTIONS, NODE).await?;
        let slices = inspection["spec"]["policies"][0]["slices"].as_array()?;
        let devices = slices.iter().filter_map(|slice| slice["devices"].as_array()).flatten();
        Some(devices.map(|device| json!([device["name"], device["verdict"]])).collect::<Vec<_>>())
    })
    .await;
    tokio::time::sleep(WARM_UP).await;

    let before = totals(agent).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let after = totals(agent).await;
    let is_healthy = agent.metric("lazaret_plugin_healthy", &[]).await == 1.0;
    anyhow::ensure!(is_healthy && after.calls > before.calls, "the plugin failed:\n{}", agent.log());
    agent.stop().await;
    let devices = (after.calls - before.calls) * batch as f64;
    Ok([after.in_calls - before.in_calls, after.cpu - before.cpu].map(|time| time / devices * 1e6))
}

/// One pool of `devices`, of which the last is faulty.
fn slices(devices: usize) -> Vec<Value> {
    let gpus: Vec<_> = (0..devices).map(|card| fleet::gpu(NODE, card, card == devices - 1)).collect();
    let slice = |(number, gpus): (usize, &[Value])| {
        let mut slice = objects::slice(NODE, gpus.to_vec());
        slice["metadata"]["name"] = json!(format!("{NODE}-{number}"));
        slice["spec"]["pool"]["resourceSliceCount"] = json!(devices.div_ceil(MAX_DEVICES_PER_SLICE));
        slice
    };
    gpus.chunks(MAX_DEVICES_PER_SLICE).enumerate().map(slice).collect()
}

struct Totals {
    calls: f64,
    in_calls: f64,
    cpu: f64,
}

async fn totals(agent: &mut Agent) -> Totals {
    Totals {
        calls: agent.metric("lazaret_plugin_call_seconds_count", &[]).await,
        in_calls: agent.metric("lazaret_plugin_call_seconds_sum", &[]).await,
        cpu: Usage::of(agent).cpu_seconds,
    }
}
