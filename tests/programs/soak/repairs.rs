//! Takes one GPU of the first node from an Xid through a drain and a repair, again and again.

use std::time::{Duration, Instant};

use lazaret_tests::objects::{self, CLAIMS, DRIVER, PODS, RECORDS};
use lazaret_tests::stand_ins::{KernelLog, set_status};
use lazaret_tests::{Cluster, fleet};
use serde_json::{Value, json};

use crate::model::REPAIRED;

const POLICY: &str = "xid";
const POD: &str = "train";
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";
const REPORT_INTERVAL: Duration = Duration::from_secs(45);
const FINISH_DEADLINE: Duration = Duration::from_mins(3);

const RESET: &str = "
apiVersion: v1
kind: PodTemplate
metadata: {name: reset, namespace: default}
template: {spec: {restartPolicy: Never, containers: [{name: reset, image: example.com/reset}]}}
";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    InService,
    Draining,
    Repairing,
    Verifying,
}

pub struct Repairs {
    pub kernel_log: KernelLog,
    /// How many have ended with the GPU back in service.
    pub count: usize,
    phase: Phase,
}

impl Repairs {
    pub async fn start(cluster: &Cluster) -> Self {
        let mut policy = fleet::policy(POLICY, fleet::plugin_selector("nvidia-xid", json!({})));
        let spec = &mut policy["spec"];
        spec["nodeSelector"] = json!({"matchLabels": {"kubernetes.io/hostname": fleet::node_name(0)}});
        (spec["drain"], spec["repair"]) = (json!({"after": "0s"}), json!({"podTemplate": "reset"}));
        cluster.apply(&policy).await;
        cluster.apply_yaml(RESET).await;
        let kernel_log = KernelLog(cluster.folder().join("kmsg"));
        kernel_log.append("Linux version 6.8.0");
        Self { kernel_log, count: 0, phase: Phase::InService }
    }

    /// Does what the GPU, the kubelet or the Job would do next, if Lazaret has done its part.
    pub async fn step(&mut self, cluster: &Cluster) {
        let jobs = cluster.list(JOBS).await;
        assert!(jobs.len() <= 1, "one fault has led to {} repair Jobs", jobs.len());
        match self.phase {
            Phase::InService => {
                start_pod(cluster).await;
                let address = objects::gpu_address(REPAIRED);
                self.kernel_log.append(&format!("NVRM: Xid (PCI:{}): 79, fallen off", address.trim_end_matches(".0")));
                self.phase = Phase::Draining;
            }
            Phase::Draining => {
                assert!(jobs.is_empty(), "a repair began while a pod used the GPU");
                let pod = cluster.get(PODS, POD).await.expect("only the kubelet ends a running pod");
                if pod["metadata"]["deletionTimestamp"].is_string() {
                    cluster.delete(PODS, POD).await;
                    cluster.delete(CLAIMS, POD).await;
                    self.phase = Phase::Repairing;
                }
            }
            Phase::Repairing => {
                if let Some(pod) = cluster.list(PODS).await.first() {
                    set_status(cluster, pod, "Succeeded", false).await;
                    self.phase = Phase::Verifying;
                }
            }
            Phase::Verifying => {
                // A fault that returns before the record has the release counts as a repair that has failed.
                if quarantines(cluster).await.is_empty() {
                    remove_all(cluster, JOBS).await;
                    remove_all(cluster, PODS).await;
                    (self.phase, self.count) = (Phase::InService, self.count + 1);
                }
            }
        }
    }

    /// Waits until the GPU is back in service. A long wait prints what the repair is waiting for.
    pub async fn finish(&mut self, cluster: &Cluster) {
        let start = Instant::now();
        let mut report_at = REPORT_INTERVAL;
        while self.phase != Phase::InService {
            assert!(start.elapsed() < FINISH_DEADLINE, "the GPU is not back in service, but {:?}", self.phase);
            if start.elapsed() >= report_at {
                println!("After {report_at:?} the GPU is still {:?}: {}", self.phase, describe(cluster).await);
                report_at += REPORT_INTERVAL;
            }
            self.step(cluster).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

/// The status of the GPU's record, unless it is in service.
async fn quarantines(cluster: &Cluster) -> Vec<Value> {
    let identity = format!("uuid={}", fleet::uuid(&fleet::node_name(0), REPAIRED));
    let records = cluster.list(&format!("{RECORDS}?fieldSelector=status.phase!=InService")).await.into_iter();
    records.filter(|record| record["spec"]["identity"] == *identity).map(|record| record["status"].clone()).collect()
}

/// The GPU's record without its history, and the Jobs.
async fn describe(cluster: &Cluster) -> Value {
    let records = quarantines(cluster).await.into_iter();
    let records = records.map(|it| json!([it["phase"], it["message"], it["drain"], it["repair"]]));
    let jobs = cluster.list(JOBS).await.into_iter().map(|job| json!([job["spec"]["suspend"], job["status"]]));
    json!({"records": records.collect::<Value>(), "jobs": jobs.collect::<Value>()})
}

/// Starts a pod on the GPU, as the scheduler and the kubelet would.
async fn start_pod(cluster: &Cluster) {
    let (node, [claim, mut pod]) = (fleet::node_name(0), objects::claim_and_pod(POD, DRIVER));
    pod["spec"]["nodeName"] = json!(node);
    cluster.apply(&claim).await;
    let pod = cluster.apply(&pod).await;
    set_status(cluster, &pod, "Running", true).await;
    let device = json!({"request": "gpu", "driver": DRIVER, "pool": node, "device": format!("gpu-{REPAIRED}")});
    let consumer = json!({"resource": "pods", "name": POD, "uid": pod["metadata"]["uid"]});
    let status = json!({"allocation": {"devices": {"results": [device]}}, "reservedFor": [consumer]});
    cluster.patch(CLAIMS, &format!("{POD}/status"), json!({"status": status})).await;
}

/// No garbage collector runs, so this removes the finalizers too.
async fn remove_all(cluster: &Cluster, collection: &str) {
    for object in cluster.list(collection).await {
        let name = objects::name(&object);
        cluster.delete(collection, name).await;
        let patch = json!({"metadata": {"finalizers": Value::Null}});
        let _ = cluster.request(http::Method::PATCH, &format!("{collection}/{name}"), Some(&patch)).await;
    }
}
