//! `status`, `quarantine`, `release`, `snooze`, `history` and `explain`, as a viewer and as someone on call.

use std::path::Path;

use http::Method;
use lazaret_tests::objects::{self, DRIVER, INSPECTIONS, NODES, RECORDS};
use lazaret_tests::{Agent, Cluster, eventually, eventually_eq};
use serde_json::{Value, json};

use super::{add_gpus, assert_has, id, run_as, user_with};
use crate::deploy::support::{Rendered, items};
use crate::policy::support::{CONTROLLER, add_cards, expect_rules, expect_status, faulty_policy, pcie_policy};

async fn refusal(user: &Path, args: &[&str], code: i32) -> String {
    let output = run_as(user, args).await;
    assert_eq!(output.code, Some(code), "{output:?}");
    output.stderr
}

async fn events(user: &Path, target: &str) -> Vec<Value> {
    let history = run_as(user, &["history", target, "-o", "json"]).await.json();
    items(&history).iter().map(|it| json!([it["event"], it["policy"], it["by"]])).collect()
}

#[tokio::test]
async fn people_take_hardware_out_and_back_under_their_own_names_and_rights() {
    let cluster = Cluster::with_crds().await;
    let chart = Rendered::with(&json!({})).await;
    for kind in ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"] {
        let mut object = chart.get(kind, "lazaret-requests").clone();
        object["metadata"]["labels"] = json!({});
        cluster.apply(&object).await;
    }
    let viewer = &user_with(&cluster, &chart, &["lazaret-viewer"]).await;
    let on_call = &user_with(&cluster, &chart, &["lazaret-on-call"]).await;
    add_gpus(&cluster, false).await;
    cluster.apply(&objects::node("n1")).await;
    cluster
        .apply(&objects::slice("n1", vec![objects::gpu(0, "GPU-twin", false), objects::gpu(1, "GPU-twin", false)]))
        .await;

    for (target, words) in [
        ("GPU-twin", &["ambiguous", "n1/gpu-0", "n1/gpu-1"][..]),
        ("gpu-1", &["no device matches", "n0/gpu-1", "n1/gpu-1"]),
        ("GPU-c\u{1b}", &["no device matches \"GPU-c\\u{1b}\"", "GPU-a"]),
        ("node/n2", &["no device matches", "node/n0"]),
    ] {
        assert_has(&refusal(on_call, &["quarantine", target, "--reason", "x"], 2).await, words);
    }
    assert_has(&refusal(on_call, &["release", "GPU-a", "--reason", " "], 2).await, &["--reason"]);
    assert_has(&refusal(viewer, &["quarantine", "GPU-a", "--reason", "x"], 1).await, &["forbidden", "lazaret-on-call"]);
    assert_has(&run_as(on_call, &["release", "GPU-b", "--reason", "x"]).await.success(), &["nothing to release"]);
    assert_eq!((cluster.list(RECORDS).await.len(), events(viewer, "GPU-b").await.len()), (0, 0));

    // A request waits for a leader, and says so.
    let reason = "fan \u{1b}[2J noise";
    let stored = refusal(on_call, &["quarantine", &id("gpu-0"), "--reason", reason], 1).await;
    assert_has(&stored, &["no leader is running", "The request is stored"]);
    let text = run_as(viewer, &["status"]).await.success();
    assert_has(&text, &["no leader is running", "Waiting for a leader", "fan \\u{1b}[2J noise"]);
    let record = cluster.list(RECORDS).await.remove(0);
    let me = record["spec"]["requests"][0]["by"].clone();
    assert!(me.as_str().unwrap().starts_with("system:serviceaccount:default:"), "{me}");

    // Not even an administrator can add or change a request in another's name.
    let mut forged = record["spec"].clone();
    forged["requests"][0]["reason"] = json!("other words");
    let path = format!("{RECORDS}/{}?dryRun=All", objects::name(&record));
    let error = eventually("the admission policy is in force", async || {
        cluster.request(Method::PATCH, &path, Some(&json!({"spec": forged}))).await.err()
    })
    .await;
    assert_has(&error.to_string(), &["must have by: admin"]);

    let account = user_with(&cluster, &chart, &["lazaret-controller", "lazaret-lease", "lazaret-scheduler"]).await;
    let _leader = Agent::run(&account, CONTROLLER).await;
    expect_rules(&cluster, &["n0/gpu-0", "n0/gpu-0-mig"]).await;
    let status = run_as(viewer, &["status", "-o", "json"]).await.json();
    let device = &status["devices"][0];
    assert_eq!(
        json!([
            device["id"],
            device["identity"],
            device["node"],
            device["phase"],
            device["pods"],
            status["leader"]["state"]
        ]),
        json!([id("gpu-0"), "GPU-a", "n0", "Quarantined", [], "Active"])
    );
    assert!(device["since"].is_string() && device["reasons"][0].as_str().unwrap().contains("noise"), "{device}");
    for args in [&["status"][..], &["history", "GPU-a"], &["explain", "GPU-a"], &["explain", "node/n0"]] {
        let text = run_as(viewer, args).await.success();
        assert!(text.contains("noise") && text.contains("gpu-0") && !text.contains('\u{1b}'), "{text}");
    }
    assert_has(&cluster.lazaret(&["release", "GPU-a", "--reason", "fan replaced"]).await.success(), &["is in service"]);
    expect_rules(&cluster, &[]).await;
    assert_eq!(
        events(viewer, &id("gpu-0-mig")).await,
        [json!(["Tainted", null, me]), json!(["Released", null, "admin"])]
    );

    // A fault that is still there outlasts a release, and not a snooze.
    cluster.apply(&faulty_policy(json!({}))).await;
    expect_rules(&cluster, &["n0/gpu-0"]).await;
    assert_has(&run_as(on_call, &["release", "GPU-a", "--reason", "hope"]).await.success(), &["is out of service"]);
    let snooze = |policy| ["snooze", "GPU-a", "--for", "1h", "--reason", "deadline", "--policy", policy];
    assert_has(&refusal(on_call, &snooze("fualty"), 2).await, &["[faulty]"]);
    assert_has(&run_as(on_call, &snooze("faulty")).await.success(), &["is in service", "deadline"]);
    expect_rules(&cluster, &[]).await;
    assert_has(&run_as(viewer, &["status"]).await.success(), &["no device out of service", "Snoozed:", "deadline"]);

    // Twins get a record each, and one of them can be named by its id.
    run_as(on_call, &["quarantine", "node/n1", "--reason", "rack move", "--for", "1h"]).await.success();
    expect_rules(&cluster, &["n1/gpu-0", "n1/gpu-1"]).await;
    run_as(on_call, &["release", &format!("{DRIVER}/n1/gpu-1"), "--reason", "moved"]).await.success();
    expect_rules(&cluster, &["n1/gpu-0"]).await;
}

#[tokio::test]
async fn explain_shows_a_clear_reading_and_status_shows_the_blind_spots() {
    let cluster = Cluster::with_crds().await;
    for node in ["n0", "n1"] {
        cluster.apply(&objects::node(node)).await;
        cluster.apply(&objects::gpus(node, &[false, false])).await;
    }
    let mut agent = Agent::new(&cluster.kubeconfig(), &["--node", "n0"]);
    add_cards(&agent, 2);
    agent.install("pcie-link", "");
    agent.start();
    cluster.apply(&pcie_policy(json!({}))).await;
    expect_status(&cluster, "pcie", json!({"inScope": 4, "unknown": 2})).await;

    let verdict = cluster.lazaret(&["explain", "n0-1", "-o", "json"]).await.json()["verdicts"][0].clone();
    assert!(verdict["verdict"] == "clear" && verdict["readAt"].is_string(), "{verdict}");
    assert_has(verdict["reason"].as_str().unwrap(), &["pcie-link: ", &objects::gpu_address(1), "x16"]);

    let heartbeat = json!({"heartbeat": {"time": "2020-01-01T00:00:00Z"}});
    let metadata = json!({"name": "n1"});
    let stale = json!({"apiVersion": "lazaret.dev/v1alpha1", "kind": "NodeInspection", "metadata": metadata, "spec": heartbeat});
    cluster.request(Method::POST, INSPECTIONS, Some(&stale)).await.unwrap();
    cluster.patch(NODES, "n1", json!({"metadata": {"labels": {"lazaret.dev/lost-devices": "3"}}})).await;
    cluster.lazaret(&["quarantine", "n0-1", "--reason", "smoke"]).await.success();
    cluster.apply(&objects::gpus("n0", &[false])).await;
    let lost = json!([{"node": "n0", "count": 1, "known": ["n0-1"]}, {"node": "n1", "count": 3, "known": []}]);
    eventually_eq("the blind spots", json!([["n1"], 2, lost]), async || {
        let spots = cluster.lazaret(&["status", "-o", "json"]).await.json()["blindSpots"].take();
        let silent: Vec<_> = items(&spots["silentAgents"]).iter().map(|agent| &agent["node"]).collect();
        json!([silent, spots["unknowns"][0]["devices"], spots["lostDevices"]])
    })
    .await;
    let text = cluster.lazaret(&["status"]).await.success();
    assert_has(&text, &["The agent on n1 is silent", "The policy pcie has lacked verdicts", "Devices lost from n0: 1"]);
    assert_has(&cluster.lazaret(&["explain", "n0-1"]).await.success(), &["in no ResourceSlice", "smoke"]);
}
