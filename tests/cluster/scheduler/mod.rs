//! The scheduler watch against a real API server and a real scheduler.

mod lease;
mod pods;

use std::time::Duration;

use lazaret::scheduler::{Availability, Follower, Notification, Options, SchedulerWatch};
use lazaret_tests::objects::PODS;
use lazaret_tests::{Cluster, eventually_eq};
use serde_json::json;

use crate::watch::impatient;

fn options() -> Options {
    Options::default().namespace("default")
}

/// Returns its UID.
async fn create_pod(cluster: &Cluster, name: &str, node: &str) -> String {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"component": "kube-scheduler"}},
        "spec": {"nodeName": node, "containers": [{"name": "main", "image": "example.com/scheduler"}]},
    });
    cluster.apply(&pod).await["metadata"]["uid"].as_str().unwrap().into()
}

async fn set_status(cluster: &Cluster, name: &str, ready: &str, ip: Option<&str>) {
    let (conditions, ips) = (json!([{"type": "Ready", "status": ready}]), ip.map(|ip| [json!({"ip": ip})]));
    let status = json!({"status": {"conditions": conditions, "podIP": ip, "podIPs": ips}});
    cluster.patch(PODS, &format!("{name}/status"), status).await;
}

async fn start_pod(cluster: &Cluster, name: &str, node: &str) -> String {
    let uid = create_pod(cluster, name, node).await;
    set_status(cluster, name, "True", Some("10.0.0.1")).await;
    uid
}

/// Waits for the status that is described as `expected`, such as `available a`.
async fn expect(watch: &SchedulerWatch, expected: &str) {
    eventually_eq("the scheduler's status", expected, async || {
        let status = watch.current();
        format!("{}{}", status.availability, status.pod.map(|pod| format!(" {}", pod.name)).unwrap_or_default())
    })
    .await;
}

async fn notified(follower: &mut Follower) -> Notification {
    tokio::time::timeout(Duration::from_secs(120), follower.next()).await.unwrap().unwrap()
}
