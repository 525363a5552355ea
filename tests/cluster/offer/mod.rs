//! Resource offers against a real API server and a real scheduler.

mod agent;
mod amounts;
mod requests;

use std::time::Duration;

use lazaret::offer::{Broadcaster, Options, Reconciler, Updater};
use lazaret::watch::Switch;
use lazaret_tests::objects::{self, NODES, PODS, condition};
use lazaret_tests::{Cluster, Fault, Proxy, Seen, eventually, eventually_eq, stays};
use serde_json::{Value, json};

use crate::watch::impatient;

const REQUESTS: &str = "/apis/lazaret.dev/v1alpha1/namespaces/default/resourcerequests";
const OFFERS: &str = "/apis/lazaret.dev/v1alpha1/namespaces/default/resourceoffers";
const PEERS: &str = "/apis/lazaret.dev/v1alpha1/peers";

/// Longer than the broadcaster gathers changes for.
const QUIET: Duration = Duration::from_millis(700);

/// A cluster with the three CRDs and the node `n`, which has 8 CPUs.
async fn cluster() -> Cluster {
    let cluster = Cluster::new().await;
    for crd in lazaret::api::offer::crds() {
        cluster.install_crd(&json!(crd)).await;
    }
    cluster.apply(&objects::node("n")).await;
    cluster.patch(NODES, "n", json!({"spec": {"taints": null}})).await;
    cluster
}

struct Provider {
    broadcaster: Broadcaster,
    updater: Updater,
    switch: Switch,
    _reconciler: Reconciler,
}

impl Provider {
    fn start(client: kube::Client, options: Options) -> Self {
        let (manager, switch) = (impatient(client), Switch::new());
        let broadcaster = Broadcaster::start(&manager, &options).unwrap();
        let updater = Updater::start(&manager, &broadcaster, switch.clone()).unwrap();
        Self { _reconciler: Reconciler::start(&manager, &updater).unwrap(), broadcaster, updater, switch }
    }
}

fn open_to_all() -> Options {
    Options::new("provider").incoming_peering(true)
}

fn request(name: &str, cluster_id: &str) -> Value {
    json!({
        "apiVersion": "lazaret.dev/v1alpha1", "kind": "ResourceRequest",
        "metadata": {"name": name, "namespace": "default"}, "spec": {"clusterIdentity": {"clusterID": cluster_id}},
    })
}

fn peer(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "lazaret.dev/v1alpha1", "kind": "Peer", "metadata": {"name": name}, "spec": spec})
}

/// A pod that is bound to the node `n`.
fn pod(name: &str, cpu: &str) -> Value {
    let container = json!({"name": "main", "image": "example.com/train", "resources": {"requests": {"cpu": cpu}}});
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"},
        "spec": {"nodeName": "n", "containers": [container]},
    })
}

async fn offered(cluster: &Cluster, name: &str, resource: &str) -> Value {
    cluster.get(OFFERS, name).await.unwrap_or_default()["spec"]["resourceQuota"]["hard"][resource].clone()
}

async fn expect_offer(cluster: &Cluster, name: &str, resource: &str, amount: impl Into<Value>) {
    eventually_eq(&format!("{resource} for {name}"), amount.into(), async || offered(cluster, name, resource).await)
        .await;
}

/// Waits for the request's reason and offer state, such as `Allowed Created`, and returns the request.
async fn expect_status(cluster: &Cluster, name: &str, expected: &str) -> Value {
    let mut request = Value::Null;
    eventually_eq(&format!("the status of {name}"), expected, async || {
        request = cluster.get(REQUESTS, name).await.unwrap();
        let parts = [&condition(&request, "Accepted")["reason"], &request["status"]["offerState"]];
        parts.map(|part| part.as_str().unwrap_or("?")).join(" ")
    })
    .await;
    request
}

fn writes_offer(seen: &Seen) -> bool {
    seen.is_write() && seen.is_for("resourceoffers")
}
