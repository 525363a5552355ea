//! What the demo does, step by step. All that it shows is printed by kubectl or lazaret from the cluster.

use lazaret_tests::objects::{self, CLAIMS, NODES, PODS, POLICIES, RULES};
use lazaret_tests::{eventually, eventually_eq};
use serde_json::json;

use crate::stage::{NODE, Stage};

const CLASS: &str = "gpu.nvidia.com";

const OLD_DRIVER: &str = r#"
apiVersion: lazaret.dev/v1alpha1
kind: DeviceTaintPolicy
metadata: {name: old-driver}
spec:
  deviceSelector:
    driver: gpu.nvidia.com
    selectors:
    - cel: {expression: 'device.attributes["gpu.nvidia.com"].driverVersion.isLessThan(semver("580.95.5"))'}
  taint: {key: example.com/driver, value: too-old, effect: NoSchedule}
  maxTainted: 4
"#;

const PCIE_LINK: &str = r"
apiVersion: lazaret.dev/v1alpha1
kind: DeviceTaintPolicy
metadata: {name: pcie-link}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: gpu-a02}}
  deviceSelector:
    driver: gpu.nvidia.com
    selectors:
    - plugin: {name: pcie-link}
  taint: {key: example.com/pcie, value: degraded, effect: NoSchedule}
  maxTainted: 1
  identity: uuid
";

const PEER: &str = r"
apiVersion: lazaret.dev/v1alpha1
kind: Peer
metadata: {name: lab}
spec: {incomingPeering: Allow, namespace: default, sharingPercentage: 100}
---
apiVersion: lazaret.dev/v1alpha1
kind: ResourceRequest
metadata: {name: burst, namespace: default}
spec: {clusterIdentity: {clusterID: lab}}
";

pub async fn tell(stage: &Stage) {
    step("1. Two nodes publish their GPUs, and Lazaret runs with no plugin.");
    stage.lazaret(&["devices"]).await;
    fence_off_a_driver(stage).await;
    drop_in_a_plugin(stage).await;
    quarantine_and_release(stage).await;
    report(stage).await;
    offer(stage).await;
}

fn step(text: &str) {
    println!("\n{text}");
}

async fn fence_off_a_driver(stage: &Stage) {
    step("2. A policy in CEL fences off driver versions below 580.95.5.");
    stage.cluster.apply_yaml(OLD_DRIVER).await;
    wait_for_status(stage, "old-driver", "tainted", 4).await;
    let columns =
        "-ocustom-columns=POOL:.spec.pool.name,DRIVER-VERSION:.spec.devices[*].attributes.driverVersion.version";
    stage.kubectl(&["get", "resourceslices", columns]).await;
    stage.lazaret(&["devices", "--tainted"]).await;
}

async fn drop_in_a_plugin(stage: &Stage) {
    step("3. A second policy names the plugin pcie-link. Until it arrives, those GPUs are unknown, and left alone.");
    stage.cluster.apply_yaml(PCIE_LINK).await;
    eventually_eq("the policy's state", Some(json!("PluginMissing")), async || {
        Some(objects::condition(&stage.cluster.get(POLICIES, "pcie-link").await?, "Ready")["reason"].clone())
    })
    .await;
    stage.kubectl(&["get", "devicetaintpolicies"]).await;

    step("4. pcie-link.wasm is dropped into the plugins folder. Nothing restarts.");
    stage.agent.install("pcie-link", "interval: 1s");
    wait_for_status(stage, "pcie-link", "unknown", 0).await;
    stage.lazaret(&["plugin", "list"]).await;
    stage.kubectl(&["get", "devicetaintpolicies"]).await;
}

async fn quarantine_and_release(stage: &Stage) {
    step("5. In sysfs, the link of one GPU trains down from 16 lanes to 8.");
    stage.sysfs.set(&stage.addresses[0], "current_link_width", 8);
    wait_for_status(stage, "pcie-link", "tainted", 1).await;
    stage.lazaret(&["explain", &format!("gpu.nvidia.com/{NODE}/gpu-0")]).await;

    step("6. Two pods ask for a GPU each. The stock scheduler gives one the only good GPU, and the other waits.");
    start_pod(stage, "train-1").await;
    wait_until_bound(stage, "train-1").await;
    start_pod(stage, "train-2").await;
    eventually("the scheduler has tried", async || {
        let scheduled = objects::condition(&stage.cluster.get(PODS, "train-2").await?, "PodScheduled");
        (scheduled["reason"] == "Unschedulable").then_some(())
    })
    .await;
    show_claims(stage).await;

    step("7. The link heals. The GPU is released, and the waiting pod takes it.");
    stage.sysfs.set(&stage.addresses[0], "current_link_width", 16);
    wait_for_status(stage, "pcie-link", "tainted", 0).await;
    wait_until_bound(stage, "train-2").await;
    stage.kubectl(&["get", "devicetaintpolicies"]).await;
    show_claims(stage).await;
    for pod in ["train-1", "train-2"] {
        stage.cluster.delete(PODS, pod).await;
        stage.cluster.delete(CLAIMS, pod).await;
    }
}

async fn report(stage: &Stage) {
    step("8. Two sources and a reporter are dropped in, and the Node starts to say what it really has.");
    stage.agent.install("system", "config: {customNodeResource: false}");
    stage.agent.install("device-health", "interval: 1s");
    stage.agent.install("node-reporter", "");
    eventually("the Node is reported on", async || {
        let node = stage.cluster.get(NODES, NODE).await?;
        let has_facts = node["metadata"]["labels"]["lazaret.dev/numa-nodes"].is_string();
        (has_facts && objects::condition(&node, "DevicesHealthy")["status"] == "True").then_some(())
    })
    .await;
    let columns = concat!(
        r"-ocustom-columns=NAME:.metadata.name,NUMA-NODES:.metadata.labels.lazaret\.dev/numa-nodes,",
        r#"DEVICES-HEALTHY:.status.conditions[?(@.type=="DevicesHealthy")].status"#,
    );
    stage.kubectl(&["get", "node", NODE, columns]).await;
}

async fn offer(stage: &Stage) {
    step("9. Another cluster asks for capacity. It is offered only the GPUs that are free and untainted.");
    stage.cluster.apply_yaml(PEER).await;
    show_offer(stage, 2).await;

    step("10. The other link trains down, and the offer shrinks.");
    stage.sysfs.set(&stage.addresses[1], "current_link_width", 4);
    show_offer(stage, 1).await;
    stage.sysfs.set(&stage.addresses[1], "current_link_width", 16);
    eventually_eq("the number of rules", 4, async || stage.cluster.list(RULES).await.len()).await;
}

async fn show_offer(stage: &Stage, gpus: usize) {
    eventually_eq("the GPUs on offer", Some(json!(gpus.to_string())), async || {
        let offer = stage.cluster.get("/apis/lazaret.dev/v1alpha1/namespaces/default/resourceoffers", "burst").await?;
        Some(offer["spec"]["resourceQuota"]["hard"][format!("deviceclass.resource.kubernetes.io/{CLASS}")].clone())
    })
    .await;
    let columns = concat!(
        "-ocustom-columns=NAME:.metadata.name,CPU:.spec.resourceQuota.hard.cpu,MEMORY:.spec.resourceQuota.hard.memory,",
        r"GPUS:.spec.resourceQuota.hard.deviceclass\.resource\.kubernetes\.io/gpu\.nvidia\.com",
    );
    stage.kubectl(&["get", "resourceoffers", columns]).await;
}

async fn wait_for_status(stage: &Stage, policy: &str, field: &str, count: usize) {
    eventually_eq(field, Some(json!(count)), async || {
        Some(stage.cluster.get(POLICIES, policy).await?["status"][field].clone())
    })
    .await;
}

async fn start_pod(stage: &Stage, name: &str) {
    for object in objects::claim_and_pod(name, CLASS) {
        stage.cluster.apply(&object).await;
    }
}

async fn wait_until_bound(stage: &Stage, pod: &str) {
    eventually("the pod is bound", async || stage.cluster.get(PODS, pod).await?["spec"]["nodeName"].as_str().map(drop))
        .await;
}

async fn show_claims(stage: &Stage) {
    let columns = concat!(
        "-ocustom-columns=CLAIM:.metadata.name,POD:.status.reservedFor[0].name,",
        "POOL:.status.allocation.devices.results[0].pool,DEVICE:.status.allocation.devices.results[0].device",
    );
    stage.kubectl(&["get", "resourceclaims", columns]).await;
}
