//! Makes a release's folder, by running that release. `tests/data/compat/README.md` has the command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lazaret_tests::objects::{
    self, CLAIMS, CLASSES, INSPECTIONS, LEASES, NODES, PODS, POLICIES, RECORDS, RULES, SLICES,
};
use lazaret_tests::{Cluster, eventually, fleet};
use serde_json::{Value, json};

use super::scene::{self, BASELINE, CUSTOM_NODES, FAILED, NODE, OFFERS, PEERS, SHIPPED, UNREADABLE};
use super::{copy_files, interface, outputs, upgrade};

const REQUESTS: &str = "/apis/lazaret.dev/v1alpha1/namespaces/default/resourcerequests";
/// Long enough for statuses, reports and state files to be written.
const SETTLE: Duration = Duration::from_secs(6);

const OBJECTS: &str = r#"
apiVersion: lazaret.dev/v1alpha1
kind: DeviceTaintPolicy
metadata: {name: maintenance}
spec:
  deviceSelector: {driver: gpu.example.com, pool: n2}
  granularity: Pool
  taint: {key: example.com/maintenance, value: planned, effect: NoSchedule}
  maxTainted: 2
  raiseAfter: 100ms
  clearAfter: 1h30m
---
# Written by hand. Its expression fails for every device, which counts as a warning.
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: by-hand}
spec:
  deviceSelector:
    pool: n2
    selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].missing'}}]
  taint: {key: example.com/by-hand, effect: NoSchedule}
---
apiVersion: lazaret.dev/v1alpha1
kind: Peer
metadata: {name: lab}
spec: {incomingPeering: Allow, namespace: default, sharingPercentage: 25}
---
apiVersion: lazaret.dev/v1alpha1
kind: ResourceRequest
metadata: {name: burst, namespace: default}
spec: {clusterIdentity: {clusterID: lab}}
"#;

#[tokio::test]
#[ignore = "writes the fixtures of a release"]
async fn record() {
    let release = PathBuf::from(std::env::var_os("LAZARET_RECORD").expect("LAZARET_RECORD names the release's folder"));
    std::fs::create_dir_all(&release).unwrap();
    record_stored(&release).await;
    write_lines(&release.join("crds.txt"), interface::crd_facts().await);

    // The outputs are taken after a restore, as the upgrade test takes them.
    let cluster = scene::cluster().await;
    let (_, mut agent) = scene::restore(&cluster, &cluster.kubeconfig(), &release).await;
    upgrade::start(&mut agent).await;
    write_json(&release.join("commands.json"), &outputs::commands(&cluster, &agent).await);
    outputs::cause_writes(&cluster, &agent).await;
    tokio::time::sleep(SETTLE).await;
    write_lines(&release.join("metrics.txt"), outputs::metrics(&agent).await);
}

async fn record_stored(release: &Path) {
    let cluster = scene::cluster().await;
    apply_objects(&cluster).await;
    let mut agent = scene::agent(&cluster.kubeconfig());
    for name in SHIPPED {
        agent.install(name, if name == "pcie-errors" { "interval: 300ms" } else { "" });
    }
    agent.put("source.yaml", "priority: 5\nconfig:\n  labels: {lazaret.dev/rack: r7}\n");
    agent.start();
    agent.ready().await;
    eventually("the counters have a baseline", async || {
        let inspection = cluster.get(INSPECTIONS, NODE).await?;
        inspection.to_string().contains("has been watched for less").then_some(())
    })
    .await;
    for card in [FAILED, UNREADABLE] {
        scene::set_fatal_errors(&agent, card, BASELINE + 1);
        scene::expect_pcie_rule(&cluster, card).await;
    }
    scene::set_fatal_errors(&agent, UNREADABLE, "garbled");
    eventually("the custom object is reported", async || cluster.get(CUSTOM_NODES, NODE).await).await;
    eventually("the offer is made", async || cluster.get(OFFERS, "burst").await).await;
    tokio::time::sleep(SETTLE).await;
    assert!(agent.stop().await.success());

    let mut stored = Vec::new();
    let inputs = [NODES, CLASSES, SLICES, CLAIMS, PODS, PEERS, REQUESTS, POLICIES];
    for collection in inputs.into_iter().chain([RULES, RECORDS, INSPECTIONS, CUSTOM_NODES, OFFERS, LEASES]) {
        for listed in cluster.list(collection).await {
            // A list's items may lack their kind, and etcd holds no resourceVersion.
            let mut object = cluster.get(collection, objects::name(&listed)).await.unwrap();
            object["metadata"].as_object_mut().unwrap().remove("resourceVersion");
            stored.push(object.to_string());
        }
    }
    std::fs::write(release.join("objects.json"), format!("[\n{}\n]\n", stored.join(",\n"))).unwrap();
    copy_files(&agent.state(), &release.join("state"), "json");
    copy_files(&agent.plugins(), &release.join("settings"), "yaml");
}

async fn apply_objects(cluster: &Cluster) {
    // The window outlasts any machine's uptime, so the recorded errors stay within it.
    let config = json!({"window": "3650d", "nonFatal": 0, "correctable": 0, "upstreamPorts": 0});
    let mut slice = objects::gpus(NODE, &[true, false, false, false]);
    slice["spec"]["devices"][0]["capacity"] = json!({"memory": {"value": "80Gi"}});
    let all = [
        objects::node(NODE),
        objects::node("n2"),
        objects::class(),
        slice,
        objects::gpus("n2", &[false, false]),
        fleet::policy("faulty", objects::is_faulty()),
        fleet::policy("pcie", fleet::plugin_selector("pcie-errors", config)),
    ];
    for mut object in all.into_iter().chain(objects::claim_and_pod("waiting", objects::DRIVER)) {
        if objects::name(&object) == "pcie" {
            object["spec"]["nodeSelector"] = json!({"matchLabels": {"kubernetes.io/hostname": NODE}});
        }
        cluster.apply(&object).await;
    }
    cluster.apply_yaml(OBJECTS).await;
}

fn write_json(path: &Path, members: &Value) {
    let members = members.as_object().unwrap().iter().map(|(name, value)| format!("{name:?}: {value}"));
    std::fs::write(path, format!("{{\n{}\n}}\n", members.collect::<Vec<_>>().join(",\n"))).unwrap();
}

fn write_lines(path: &Path, lines: BTreeSet<String>) {
    std::fs::write(path, lines.into_iter().map(|line| line + "\n").collect::<String>()).unwrap();
}
