//! A fleet in the API server. The first node has a real agent, and the others copy its NodeInspection.

use std::ops::Range;

use futures::StreamExt;
use http::Method;
use lazaret::devices::Slice;
use lazaret_tests::fleet::{self, GPUS_PER_NODE};
use lazaret_tests::measure::seconds_until;
use lazaret_tests::objects::{self, CLAIMS, DRIVER, INSPECTIONS, NODES, PODS, POLICIES, SLICES};
use lazaret_tests::{Agent, Cluster, eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::{Agents, heartbeat};
use crate::edit::edit;
use crate::support::{self, SLOW_POLL, add_node};

const CEL_POLICIES: usize = 5;
const PLUGIN_POLICIES: usize = 5;
/// In every `CYCLE` nodes, number `FAULTY` has a device that CEL matches, and number `DEGRADED` one that a plugin
/// matches.
const CYCLE: usize = 20;
const FAULTY: usize = 5;
const DEGRADED: usize = 15;
const REQUESTS_AT_ONCE: usize = 16;

pub struct Population<'a> {
    cluster: &'a Cluster,
    _first_agent: Agent,
    pub agents: Agents,
    pub taints_only: bool,
    /// The spec of the first node's NodeInspection.
    template: Value,
    /// The fingerprint of each node's slice. The first node's is not used.
    fingerprints: Vec<String>,
    nodes_with_pods: usize,
    edits: usize,
}

impl<'a> Population<'a> {
    pub async fn new(cluster: &'a Cluster, taints_only: bool) -> Self {
        cluster.apply(&objects::class()).await;
        cluster.apply(&fleet::policy("faulty", objects::is_faulty())).await;
        for number in 1..CEL_POLICIES {
            let gpu = format!("device.attributes['{DRIVER}']");
            let expression = format!(
                "{gpu}.productName == 'NVIDIA H100 80GB HBM3' && {gpu}.driverVersion.isLessThan(semver('550.{number}.0'))"
            );
            cluster.apply(&fleet::policy(&format!("old-{number}"), json!({"cel": {"expression": expression}}))).await;
        }
        cluster.apply(&fleet::policy("link", fleet::plugin_selector("pcie-link", json!({})))).await;
        for number in 1..PLUGIN_POLICIES {
            cluster.apply(&fleet::policy(&format!("errors-{number}"), errors(number))).await;
        }
        let first = fleet::node_name(0);
        add_node(cluster, &first).await;
        let mut agent = fleet::node_agent(&cluster.kubeconfig(), &first);
        agent.start();
        let template = next_template(cluster, &Value::Null).await;
        let agents = Agents::start(cluster, !taints_only);
        Self {
            cluster,
            _first_agent: agent,
            agents,
            taints_only,
            template,
            fingerprints: vec![String::new()],
            nodes_with_pods: 0,
            edits: 0,
        }
    }

    pub fn nodes(&self) -> usize {
        self.fingerprints.len()
    }

    pub fn tainted(&self) -> usize {
        (0..self.nodes()).filter(|number| has_bad_gpu(*number)).count()
    }

    /// It waits for the records too, since writing them would otherwise count towards the next figure.
    pub async fn until_evaluated(&self, leader: &Agent) {
        let in_scope = self.nodes() * GPUS_PER_NODE * (CEL_POLICIES + PLUGIN_POLICIES);
        support::until_evaluated(leader, in_scope, self.tainted()).await;
        // Release 0.1.0, which may be the baseline, has no records.
        let lacks_records = |(_, metrics): (_, String)| !metrics.contains("lazaret_device_records");
        if self.taints_only || leader.http("/metrics").await.is_some_and(lacks_records) {
            return;
        }
        seconds_until("every tainted device has its record", SLOW_POLL, async || {
            leader.metric("lazaret_device_records", &["phase=\"Quarantined\""]).await as usize == self.tainted()
        })
        .await;
    }

    pub async fn until_statuses_are_final(&self) {
        seconds_until("no status is pending", SLOW_POLL, async || {
            let policies = self.cluster.list(POLICIES).await;
            let total = |field| policies.iter().map(|policy| policy["status"][field].as_u64()).sum::<Option<u64>>();
            (total("unknown"), total("tainted")) == (Some(0), Some(self.tainted() as u64))
        })
        .await;
    }

    /// Where there are no routine heartbeats, this keeps the next leader from finding the agents silent.
    pub async fn renew_heartbeats(&self) {
        if self.taints_only {
            let patch = || json!({"spec": {"heartbeat": heartbeat()}});
            let path = |number| format!("{INSPECTIONS}/{}", fleet::node_name(number));
            each(1..self.nodes(), async |number| drop(self.send(Method::PATCH, &path(number), &patch()).await)).await;
        }
    }

    /// Adds Nodes, each with its slice and its NodeInspection.
    pub async fn grow(&mut self, nodes: usize) {
        let added = each(self.nodes()..nodes, async |number| {
            let name = fleet::node_name(number);
            let slice = fleet::slice(&name, number % CYCLE == FAULTY);
            let fingerprint = format!("{:016x}", Slice::deserialize(&slice).unwrap().fingerprint());
            let node: Value = serde_json::from_str(&self.send(Method::POST, NODES, &fleet::node(&name)).await).unwrap();
            self.send(Method::POST, SLICES, &slice).await;
            let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]});
            let inspection = json!({
                "apiVersion": "lazaret.dev/v1alpha1", "kind": "NodeInspection",
                "metadata": {"name": name, "ownerReferences": [owner]},
                "spec": self.inspection(number, &fingerprint),
            });
            self.send(Method::POST, INSPECTIONS, &inspection).await;
            self.agents.added(number.saturating_sub(REQUESTS_AT_ONCE));
            fingerprint
        })
        .await;
        self.fingerprints.extend(added);
        self.agents.added(nodes - 1);
    }

    /// Changes a plugin's config, and has every node answer as fast as the API server allows.
    pub async fn edit_plugin_policy(&mut self) {
        self.edits += 1;
        edit(self.cluster, "errors-1", errors(PLUGIN_POLICIES + self.edits)).await;
        self.template = next_template(self.cluster, &self.template).await;
        each(1..self.nodes(), async |number| {
            let policies = self.inspection(number, &self.fingerprints[number])["policies"].take();
            let path = format!("{INSPECTIONS}/{}", fleet::node_name(number));
            self.send(Method::PATCH, &path, &json!({"spec": {"policies": policies, "heartbeat": heartbeat()}})).await;
        })
        .await;
    }

    /// Gives pods to the nodes that have none.
    pub async fn add_pods(&mut self, per_node: usize) {
        each(self.nodes_with_pods * per_node..self.nodes() * per_node, async |number| {
            self.send(Method::POST, PODS, &pod(number, &fleet::node_name(number / per_node))).await;
        })
        .await;
        self.nodes_with_pods = self.nodes();
    }

    /// Allocates each node's first GPUs. Only the pods on a GPU in quarantine exist, since the leader reads no others.
    pub async fn add_claims(&self, per_node: usize) {
        each(0..self.nodes() * per_node, async |number| {
            let (node, gpu) = (fleet::node_name(number / per_node), number % per_node);
            let name = format!("inference-{}-worker-{number:06}", number / 64);
            let claim_name = format!("{name}-gpu-x7k2p");
            let [claim, mut pod] = objects::claim_and_pod(&claim_name, DRIVER);
            (pod["metadata"]["name"], pod["spec"]["nodeName"]) = (json!(name), json!(node));
            self.send(Method::POST, CLAIMS, &claim).await;
            let mut uid = json!(format!("00000000-0000-4000-8000-{number:012}"));
            if gpu == 0 && has_bad_gpu(number / per_node) {
                let pod: Value = serde_json::from_str(&self.send(Method::POST, PODS, &pod).await).unwrap();
                uid = pod["metadata"]["uid"].clone();
            }
            let result = json!({"request": "gpu", "driver": DRIVER, "pool": node, "device": format!("gpu-{gpu}")});
            let consumer = json!({"resource": "pods", "name": name, "uid": uid});
            let status = json!({"allocation": {"devices": {"results": [result]}}, "reservedFor": [consumer]});
            self.send(Method::PATCH, &format!("{CLAIMS}/{claim_name}/status"), &json!({"status": status})).await;
        })
        .await;
    }

    fn inspection(&self, number: usize, fingerprint: &str) -> Value {
        let mut spec = self.template.clone();
        spec["heartbeat"] = json!({"time": heartbeat()["time"], "bootID": "", "ping": ""});
        for policy in spec["policies"].as_array_mut().unwrap() {
            let clear = (!self.taints_only).then(|| policy["slices"][0]["clear"].take());
            policy["slices"] = json!([{"name": fleet::node_name(number), "fingerprint": fingerprint, "clear": clear}]);
            if number % CYCLE == DEGRADED && policy["name"] == "link" {
                let verdict = json!({"name": "gpu-0", "verdict": "match", "reason": "pcie-link: x8 of x16"});
                policy["slices"][0]["devices"] = json!([verdict]);
            }
        }
        spec
    }

    /// Leaves the answer unparsed, so that only the API server limits how fast the fleet loads.
    async fn send(&self, method: Method, path: &str, body: &Value) -> String {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let answer = self.cluster.client().request_text(request.body(body.to_string().into_bytes()).unwrap()).await;
        answer.unwrap_or_else(|error| panic!("writing to {path}: {error}"))
    }
}

async fn each<T>(numbers: Range<usize>, work: impl AsyncFn(usize) -> T) -> Vec<T> {
    futures::stream::iter(numbers).map(|number| work(number)).buffered(REQUESTS_AT_ONCE).collect().await
}

fn has_bad_gpu(node: usize) -> bool {
    [FAULTY, DEGRADED].contains(&(node % CYCLE))
}

fn errors(thousands: usize) -> Value {
    fleet::pcie_errors(1000 * thousands)
}

/// Waits until the real agent finds every device clear, for other selectors than those in `old`.
async fn next_template(cluster: &Cluster, old: &Value) -> Value {
    eventually("the first node has evaluated every policy", async || {
        let spec = cluster.get(INSPECTIONS, &fleet::node_name(0)).await?["spec"].take();
        let is_clear = spec["summary"] == "plugins ready: 5/5, matches: 0, unknown: 0, warnings: 0";
        let selectors = |spec: &Value| -> Option<Vec<_>> {
            Some(spec["policies"].as_array()?.iter().map(|policy| policy["selector"].clone()).collect())
        };
        let is_new = selectors(&spec) != selectors(old);
        (is_clear && selectors(&spec)?.len() == PLUGIN_POLICIES && is_new).then_some(spec)
    })
    .await
}

/// A bound pod of a Job, to which the server adds a token volume, tolerations and its defaults.
fn pod(number: usize, node: &str) -> Value {
    let job = format!("training-{}", number / 64);
    // Requests vary, so that the pods do not all share one value.
    let requests = json!({"cpu": format!("{}m", 10 + number % 50), "memory": format!("{}Mi", 64 + number % 200)});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": format!("{job}-worker-{number:06}"), "labels": {"batch.kubernetes.io/job-name": job}},
        "spec": {
            "nodeName": node,
            "containers": [{"name": "main", "image": "example.com/train:1.0", "resources": {"requests": requests}}],
        },
    })
}
