//! The demo's first part: one GPU, from its first Xid to its return to the vendor.

use lazaret_tests::objects::{self, CLAIMS, PODS, POLICIES, RECORDS};
use lazaret_tests::stand_ins::{set_status, with_kubelet};
use lazaret_tests::{eventually, eventually_eq};
use serde_json::{Value, json};

use crate::setup::{Demo, NODE};

const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const REPLICA_SETS: &str = "/apis/apps/v1/namespaces/default/replicasets";
const REPLICAS: usize = 5;

const POLICY: &str = "\
apiVersion: lazaret.dev/v1alpha1
kind: DeviceTaintPolicy
metadata: {name: xid}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: gpu-a02}}
  deviceSelector:
    driver: gpu.nvidia.com
    selectors:
    - plugin: {name: nvidia-xid}
  taint: {key: example.com/xid, effect: NoSchedule}
  maxTainted: 1
  identity: uuid
  drain: {after: 0s}
  repair: {podTemplate: gpu-reset}
  repeatLimit: {count: 3, within: 7d}
";

const RESET: &str = r#"
apiVersion: v1
kind: PodTemplate
metadata: {name: gpu-reset, namespace: default}
template:
  spec:
    restartPolicy: Never
    containers:
    - {name: reset, image: example.com/nvidia-smi, args: [--gpu-reset, --id, "$(LAZARET_PCI_ADDRESS)"]}
"#;

const WORKLOAD: &str = "
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: default}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: serve, namespace: default}
spec:
  replicas: 5
  selector: {matchLabels: {app: serve}}
  template:
    metadata: {labels: {app: serve}}
    spec:
      containers: [{name: main, image: example.com/serve}]
      resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: serve, namespace: default}
spec: {minAvailable: 4, selector: {matchLabels: {app: serve}}}
";

/// The GPU that fails, and the pod that is on it at first.
struct Victim {
    id: String,
    address: String,
    pod: String,
}

pub async fn run(demo: &Demo) {
    let victim = start_serving(demo).await;
    first_fault(demo, &victim).await;

    demo.step("Nothing uses the GPU now, so Lazaret starts a repair Job on its node. The other GPUs keep their pods.");
    let job_pod = wait_for_repair(demo).await;
    demo.kubectl(&["get", "jobs"]).await;
    demo.show_claims().await;
    demo.step(
        "The Job succeeds (the demo says so: nothing was reset). A fresh verdict is clear, and the GPU is released.",
    );
    finish_repair(demo, &job_pod).await;
    demo.kubectl(&["get", "devicerecords"]).await;

    demo.step("The GPU fails a second time and is repaired again. At its third fault, Lazaret holds it for a person.");
    log_xid(demo, &victim);
    finish_repair(demo, &wait_for_repair(demo).await).await;
    log_xid(demo, &victim);
    wait_for_phase(demo, "Held").await;
    demo.lazaret(&["status"]).await;
    demo.lazaret(&["history", &victim.id]).await;

    demo.step("That history goes into the RMA. Once the board has been seen to, a person ends the hold.");
    demo.lazaret(&["release", &victim.id, "--reason", "RMA 1234 closed"]).await;
    wait_for_phase(demo, "InService").await;

    demo.cluster.delete(POLICIES, "xid").await;
    demo.cluster.delete(REPLICA_SETS, "serve").await;
    with_kubelet(&demo.cluster, "the GPUs are free", async || demo.cluster.list(CLAIMS).await.is_empty().then_some(()))
        .await;
}

async fn start_serving(demo: &Demo) -> Victim {
    demo.step(
        "Five replicas serve on six GPUs, and a disruption budget needs four of them. This policy watches for Xids:\n",
    );
    POLICY.lines().for_each(|line| println!("    {line}"));
    demo.agent.install("nvidia-xid", "");
    for objects in [RESET, POLICY, WORKLOAD] {
        demo.cluster.apply_yaml(objects).await;
    }
    wait_until_healthy(demo, REPLICAS).await;
    eventually_eq("the policy's verdicts", Some(json!([2, 0])), async || {
        let status = demo.cluster.get(POLICIES, "xid").await?["status"].take();
        Some(json!([status["inScope"], status["unknown"]]))
    })
    .await;
    demo.show_claims().await;

    let mut claims = demo.cluster.list(CLAIMS).await.into_iter();
    let on_node = claims.find_map(|claim| {
        let index: usize = objects::allocation(&claim)?.strip_prefix(&format!("{NODE}/gpu-"))?.parse().ok()?;
        Some(Victim {
            id: format!("gpu.nvidia.com/{NODE}/gpu-{index}"),
            address: demo.addresses[index].clone(),
            pod: claim["status"]["reservedFor"][0]["name"].as_str()?.to_owned(),
        })
    });
    on_node.expect("the other node has only four GPUs")
}

async fn first_fault(demo: &Demo, victim: &Victim) {
    demo.step("While one replica is restarting, the driver logs an Xid for the GPU of another.");
    let pods = demo.cluster.list(PODS).await;
    let restarting = pods.iter().find(|pod| objects::name(pod) != victim.pod).unwrap();
    set_status(&demo.cluster, restarting, "Running", false).await;
    wait_until_healthy(demo, REPLICAS - 1).await;
    log_xid(demo, victim);

    demo.step("The GPU is quarantined, and its pod is told. The budget cannot spare the pod yet, so the drain waits.");
    eventually("the budget blocks the drain", async || {
        record(demo).await?["drain"]["blockers"].as_str()?.contains("disruption budget").then_some(())
    })
    .await;
    demo.lazaret(&["status"]).await;
    let selector = format!("--field-selector=involvedObject.name={},reason=DeviceQuarantined", victim.pod);
    demo.kubectl(&["get", "events", &selector, "-ocustom-columns=REASON:.reason,MESSAGE:.message"]).await;

    demo.step("The other replica is ready again. The pod is evicted, and its replacement gets the spare GPU.");
    set_status(&demo.cluster, restarting, "Running", true).await;
    with_kubelet(&demo.cluster, "the pod is gone", async || {
        demo.cluster.get(PODS, &victim.pod).await.is_none().then_some(())
    })
    .await;
    wait_until_healthy(demo, REPLICAS).await;
    demo.kubectl(&["get", "poddisruptionbudgets"]).await;
}

fn log_xid(demo: &Demo, victim: &Victim) {
    let bus = victim.address.trim_end_matches(".0");
    let message = format!("NVRM: Xid (PCI:{bus}): 95, pid=4242, name=python3, Uncontained: FBHUB. RST: Yes, D-RST: No");
    println!("\n    kernel: {message}");
    demo.kernel_log.append(&message);
}

/// Returns the pod of the repair Job.
async fn wait_for_repair(demo: &Demo) -> Value {
    wait_for_phase(demo, "Repairing").await;
    with_kubelet(&demo.cluster, "the repair Job has a pod", async || {
        let is_repair = |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "Job";
        demo.cluster.list(PODS).await.into_iter().find(|pod| is_repair(pod) && pod["status"]["phase"] == "Running")
    })
    .await
}

async fn finish_repair(demo: &Demo, pod: &Value) {
    set_status(&demo.cluster, pod, "Succeeded", false).await;
    wait_for_phase(demo, "InService").await;
}

/// The status of the only record.
async fn record(demo: &Demo) -> Option<Value> {
    Some(demo.cluster.list(RECORDS).await.pop()?["status"].take())
}

async fn wait_for_phase(demo: &Demo, phase: &str) {
    let what = format!("the GPU's phase is {phase}");
    with_kubelet(&demo.cluster, &what, async || (record(demo).await?["phase"] == phase).then_some(())).await;
}

async fn wait_until_healthy(demo: &Demo, replicas: usize) {
    with_kubelet(&demo.cluster, &format!("{replicas} replicas are ready"), async || {
        (demo.cluster.get(BUDGETS, "serve").await?["status"]["currentHealthy"] == replicas).then_some(())
    })
    .await;
}
