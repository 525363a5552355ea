//! DeviceRecords, holds and the fleet budgets.

use lazaret_tests::objects::{self, POLICIES, RECORDS, RULES};
use lazaret_tests::{Agent, Cluster, eventually, eventually_eq};
use serde_json::{Value, json};

use super::support::*;

pub async fn record(cluster: &Cluster, uuid: &str) -> Value {
    let is_it = |record: &Value| record["spec"]["identity"] == format!("uuid={uuid}");
    cluster.list(RECORDS).await.into_iter().find(is_it).unwrap_or_default()
}

pub async fn expect_phase(cluster: &Cluster, uuid: &str, phase: &str) {
    eventually_eq("the phase", phase, async || record(cluster, uuid).await["status"]["phase"].clone()).await;
}

/// The history's events, with spaces between them.
pub async fn events(cluster: &Cluster, uuid: &str) -> String {
    let record = record(cluster, uuid).await;
    let history = record["status"]["history"].as_array().into_iter().flatten();
    history.map(|entry| entry["event"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_second_fault_is_held_past_its_policy_until_a_person_asks_and_prune_removes_the_rest() {
    let cluster = Cluster::with_crds().await;
    let mut leader = Agent::run(&cluster.kubeconfig(), &["--role", "controller", "--max-affected-nodes", "50%"]).await;
    add_node(&cluster, "n0", &[true]).await;
    add_node(&cluster, "n1", &[false]).await;
    cluster.apply(&faulty_policy(json!({"repeatLimit": {"count": 2, "within": "7d"}}))).await;
    for (is_faulty, phase) in [(true, "Quarantined"), (false, "InService"), (true, "Held"), (false, "Held")] {
        cluster.apply(&objects::gpus("n0", &[is_faulty])).await;
        expect_phase(&cluster, "n0-0", phase).await;
    }
    cluster.apply(&objects::gpus("n1", &[true])).await;
    expect_status(&cluster, "faulty", json!({"tainted": 1, "overBudget": 1, "WithinBudget": "FleetBudget"})).await;
    let table = cluster.kubectl(&["get", "devicerecords", "--field-selector", "status.node=n0"]).await.success();
    assert!(table.contains("gpu.example.com/n0/gpu-0   Held"), "{table}");
    assert_eq!(leader.metric("lazaret_device_records", &["Held"]).await, 1.0);
    let name = objects::name(&record(&cluster, "n0-0").await).to_owned();
    expect_event(&cluster, &name, "Held").await;
    assert!(leader.log().contains("uuid=n0-0"));

    cluster.delete(POLICIES, "faulty").await;
    expect_rules(&cluster, &["n0/gpu-0"]).await;
    let ask = |id, action| json!({"id": id, "action": action, "reason": "new riser", "by": "me", "time": jiff::Timestamp::now()});
    cluster.patch(RECORDS, &name, json!({"spec": {"requests": [ask(1, "Release")]}})).await;
    expect_phase(&cluster, "n0-0", "InService").await;
    assert!(targets(&cluster).await.is_empty());
    assert_eq!(events(&cluster, "n0-0").await, "Tainted Released Tainted Held Cleared Released");

    cluster.patch(RECORDS, &name, json!({"spec": {"requests": [ask(2, "Quarantine")]}})).await;
    expect_rules(&cluster, &["n0/gpu-0"]).await;
    leader.stop().await;
    cluster.lazaret(&["prune", "--yes"]).await.success();
    assert!(versions(&cluster, &[RULES, RECORDS]).await.is_empty());
}

#[tokio::test]
async fn a_controller_without_rights_to_records_goes_on_and_its_successor_records_the_rules_as_they_are() {
    let cluster = Cluster::with_crds().await;
    let groups = ["", "resource.k8s.io", "coordination.k8s.io", "events.k8s.io"];
    let own = ["devicetaintpolicies", "devicetaintpolicies/status", "nodeinspections"];
    let rules = json!([
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["lazaret.dev"], "resources": own, "verbs": ["*"]},
    ]);
    let mut first = Agent::run(&cluster.kubeconfig_with_rules(rules).await, CONTROLLER).await;
    add_node(&cluster, "n0", &[true, true]).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    expect_rules(&cluster, &["n0/gpu-0", "n0/gpu-1"]).await;
    cluster.apply(&objects::gpus("n0", &[true, false])).await;
    expect_rules(&cluster, &["n0/gpu-0"]).await;
    assert!(first.log().contains("may not list and watch devicerecords"));
    edit(&cluster, "faulty", json!({"release": "Manual"})).await;
    expect_status(&cluster, "faulty", json!({"Ready": "RecordsUnavailable"})).await;
    first.stop().await;

    let written = versions(&cluster, &[RULES]).await;
    let _second = Agent::run(&cluster.kubeconfig(), CONTROLLER).await;
    expect_phase(&cluster, "n0-0", "Quarantined").await;
    assert_eq!(versions(&cluster, &[RULES]).await, written);
    eventually("the policy is ready", async || {
        (objects::condition(&cluster.get(POLICIES, "faulty").await?, "Ready")["status"] == "True").then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_crd_and_files_refuse_the_same_mistakes_in_what_follows_a_taint() {
    let cluster = Cluster::with_crds().await;
    let file = cluster.folder().join("policy.json");
    for (field, spec) in [
        ("release", json!({"release": "Never"})),
        ("repeatLimit.count", json!({"repeatLimit": {"count": 0, "within": "7d"}})),
        ("repeatLimit.within", json!({"repeatLimit": {"count": 3, "within": "a week"}})),
        ("drain.forceAfter", json!({"drain": {"forceAfter": "-1h"}})),
        ("repair.podTemplate", json!({"repair": {"podTemplate": "GPU reset"}})),
        ("repair.attempts", json!({"repair": {"podTemplate": "reset", "attempts": 11}})),
        ("repair.scope", json!({"repair": {"podTemplate": "reset", "scope": "Rack"}})),
        ("taint.effect", json!({"drain": {}, "taint": {"key": "a", "effect": "None"}})),
    ] {
        let policy = faulty_policy(spec);
        let error = cluster.try_apply(&policy).await.unwrap_err().to_string();
        assert!(error.contains(field), "{error}");
        std::fs::write(&file, policy.to_string()).unwrap();
        let plan = cluster.lazaret(&["plan", "-f", file.to_str().unwrap()]).await;
        assert!(plan.code == Some(2) && plan.stderr.contains(field), "{plan:?}");
    }
}
