//! `plan`, `explain` and `prune` on a live cluster.

use lazaret_tests::objects::{self, DRIVER, INSPECTIONS, LEASES, NODES, POLICIES, RECORDS, RULES};
use lazaret_tests::{Agent, Cluster, Proxy, eventually, eventually_eq, lazaret, paths};
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn plan_shows_what_would_be_added_removed_and_held_back_and_the_leader_then_does_just_that() {
    let mut cluster = Cluster::with_crds().await;
    cluster.apply(&objects::class()).await;
    add_node(&cluster, "a", &[false]).await;
    cluster.start_scheduler(&[]);
    start_pod(&cluster, "training").await;
    device_of(&cluster, "training").await;
    add_node(&cluster, "b", &[true, false, false]).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    let _agent = Agent::run(&cluster.kubeconfig(), CONTROLLER).await;
    expect_rules(&cluster, &["b/gpu-0"]).await;

    let opposite = json!({"cel": {"expression": format!("!device.attributes['{DRIVER}'].faulty")}});
    let edited = faulty_policy(json!({"deviceSelector": {"selectors": [opposite]}, "maxTainted": 2}));
    let file = cluster.folder().join("policy.json");
    std::fs::write(&file, edited.to_string()).unwrap();
    let proxy = Proxy::start(&cluster).await;
    let plan =
        lazaret(&["plan", "-o", "json", "-f", paths::text(&file), "--kubeconfig", paths::text(&proxy.kubeconfig())])
            .await
            .json();
    assert_eq!(proxy.seen(|seen| seen.is_write()).len(), 0);
    let listed = |key: &str| -> Vec<_> {
        plan[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["target"].as_str().unwrap()[DRIVER.len() + 1..].to_owned())
            .collect()
    };
    assert_eq!(
        [listed("added"), listed("removed"), listed("heldBack")],
        [vec!["a/gpu-0", "b/gpu-1"], vec!["b/gpu-0"], vec!["b/gpu-2"]]
    );
    assert_eq!(plan["added"][0]["pods"], json!(["default/training"]));
    assert_eq!(plan["devices"][1]["taints"], json!([]));
    let text = cluster.lazaret(&["plan", "-f", paths::text(&file)]).await.success();
    assert!(text.contains("default/training") && text.contains("Rules: 2 to add, 1 to remove, 1 held back."), "{text}");

    cluster.apply(&edited).await;
    expect_rules(&cluster, &["a/gpu-0", "b/gpu-1"]).await;
    for planned in plan["rules"].as_array().unwrap() {
        assert!(cluster.get(RULES, objects::name(planned)).await.is_some(), "{planned}");
    }
}

#[tokio::test]
async fn explain_traces_a_waiting_pod_to_the_rule_policy_plugin_and_reason() {
    let mut cluster = Cluster::with_crds().await;
    cluster.apply(&objects::class()).await;
    add_node(&cluster, "a", &[false, false]).await;
    cluster.apply(&pcie_policy(json!({"clearAfter": "10m"}))).await;
    cluster.apply(&hand_written("mine", json!({"driver": DRIVER, "pool": "a", "device": "gpu-1"}))).await;
    let agent = Agent::run(&cluster.kubeconfig(), &["--node", "a"]).await;
    set_width(&add_cards(&agent, 2), 0, 8);
    agent.install("pcie-link", "");
    expect_rules(&cluster, &["a/gpu-0", "a/gpu-1"]).await;
    cluster.start_scheduler(&[]);
    start_pod(&cluster, "waiting").await;
    expect_unschedulable(&cluster, "waiting").await;

    let device = cluster.lazaret(&["explain", &format!("{DRIVER}/a/gpu-0"), "-o", "json"]).await.json();
    let cause = &device["taints"][0];
    assert!(cluster.get(RULES, cause["rule"].as_str().unwrap()).await.is_some());
    assert_eq!((&cause["policy"], &cause["plugins"]), (&json!("pcie"), &json!(["pcie-link"])));
    assert_eq!(device["verdicts"][0]["verdict"], "match");
    let text = cluster.lazaret(&["explain", "pod/waiting"]).await.success();
    for expected in
        ["0 free, 0 in use and 2 tainted", "x8 of x16", "being clear for 10m", "kubectl delete devicetaintrule mine"]
    {
        assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
    }
    for (subject, hint) in
        [("pod/absent", "-n"), ("gpu.example.com/a/gpu0", "gpu.example.com/a/gpu-0"), ("gpu-0", "driver/pool/device")]
    {
        let output = cluster.lazaret(&["explain", subject]).await;
        assert!(output.code == Some(2) && output.stderr.contains(hint), "{output:?}");
    }
}

#[tokio::test]
async fn prune_removes_all_that_lazaret_wrote_and_nothing_else() {
    let cluster = Cluster::with_crds().await;
    add_node(&cluster, "a", &[true]).await;
    add_node(&cluster, "gone", &[true]).await;
    cluster.apply(&hand_written("mine", json!({"driver": DRIVER, "pool": "elsewhere"}))).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    let mut agent = Agent::run(&cluster.kubeconfig(), &["--node", "gone"]).await;
    expect_rules(&cluster, &["a/gpu-0", "elsewhere/*", "gone/gpu-0"]).await;
    cluster.delete(POLICIES, "faulty").await;
    expect_rules(&cluster, &["elsewhere/*"]).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    expect_rules(&cluster, &["a/gpu-0", "elsewhere/*", "gone/gpu-0"]).await;
    eventually_eq("the records", 2, async || cluster.list(RECORDS).await.len()).await;
    eventually("the node has published", async || cluster.get(INSPECTIONS, "gone").await).await;
    assert!(cluster.lazaret(&["prune"]).await.stderr.contains("a leader holds the Lease"));

    // With no agent and no garbage collector, these leave orphans behind.
    agent.stop().await;
    cluster.delete(POLICIES, "faulty").await;
    cluster.delete(NODES, "gone").await;
    let found = cluster.lazaret(&["prune", "-o", "json"]).await.json();
    let kinds: Vec<_> =
        found["items"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().split(' ').next().unwrap()).collect();
    assert_eq!(
        kinds,
        ["DeviceRecord", "DeviceRecord", "DeviceTaintRule", "DeviceTaintRule", "NodeInspection", "Lease"]
    );
    assert_eq!(targets(&cluster).await.len(), 3);

    assert!(cluster.lazaret(&["prune", "--yes"]).await.success().ends_with("Removed 6.\n"));
    assert_eq!(targets(&cluster).await, ["elsewhere/*"]);
    assert_eq!(versions(&cluster, &[INSPECTIONS, LEASES]).await, []);
    assert!(cluster.lazaret(&["prune"]).await.success().starts_with("Nothing"));
}
