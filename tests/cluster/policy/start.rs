//! Starting on clusters that lack something.

use lazaret_tests::{Agent, Cluster, Fault, Proxy, Release, free_port, lazaret, objects, paths};
use serde_json::json;

use super::support::*;

async fn assert_one_message(args: &[&str], words: &[&str]) {
    let output = lazaret(&[&["run", "--role", "controller"], args].concat()).await;
    assert_eq!((output.code, output.stderr.lines().count()), (Some(1), 1), "{}", output.stderr);
    assert!(words.iter().all(|word| output.stderr.contains(word)), "{}", output.stderr);
}

#[tokio::test]
async fn each_missing_thing_gives_one_message_and_a_missing_rule_api_only_a_condition() {
    let cluster = Cluster::fresh(Release::V1_34WithoutTaints).await;
    let kubeconfig = cluster.kubeconfig();
    assert_one_message(&["--kubeconfig", paths::text(&kubeconfig)], &["lazaret crds | kubectl apply"]).await;
    cluster.install_crds().await;

    let other = cluster.folder().join("other");
    cluster.write_kubeconfig(&other, "expired");
    assert_one_message(&["--kubeconfig", paths::text(&other)], &["refused the credentials"]).await;
    let text = std::fs::read_to_string(&kubeconfig).unwrap();
    let server = objects::parse(&text)[0]["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned();
    std::fs::write(&other, text.replace(&server, &format!("https://127.0.0.1:{}", free_port()))).unwrap();
    assert_one_message(&["--kubeconfig", paths::text(&other)], &["cannot reach the API server", "--kubeconfig"]).await;
    let reader = cluster
        .kubeconfig_with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]))
        .await;
    assert_one_message(&["--kubeconfig", paths::text(&reader)], &["create, delete devicetaintrules", "ClusterRole"])
        .await;

    add_node(&cluster, "a", &[true]).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    let mut agent = Agent::run(&kubeconfig, &["--node", "a"]).await;
    expect_status(&cluster, "faulty", json!({"Ready": "RulesNotServed", "matched": 1, "tainted": 0})).await;
    expect_event(&cluster, "faulty", "RulesNotServed").await;
    assert!(agent.stop().await.success());
}

#[tokio::test]
async fn no_rule_is_written_on_a_version_whose_scheduler_would_crash() {
    let cluster = Cluster::with_crds().await;
    add_node(&cluster, "a", &[true]).await;
    cluster.apply(&faulty_policy(json!({}))).await;
    let mut version = serde_json::to_value(cluster.client().apiserver_version().await.unwrap()).unwrap();
    version["gitVersion"] = json!("v1.36.1");
    let proxy = Proxy::start(&cluster).await;
    proxy.inject(move |seen| if seen.path == "/version" { Fault::Answer(version.clone()) } else { Fault::None });
    let _agent = Agent::run(&proxy.kubeconfig(), CONTROLLER).await;
    expect_status(&cluster, "faulty", json!({"Ready": "RulesUnsafe", "matched": 1})).await;
    assert_eq!(proxy.seen(is_rule_write).len(), 0);
}

#[tokio::test]
async fn policies_work_on_kubernetes_1_33() {
    let cluster = Cluster::fresh(Release::V1_33).await;
    cluster.install_crds().await;
    let mut slice = objects::gpus("a", &[false, true]);
    slice["apiVersion"] = json!("resource.k8s.io/v1beta2");
    for object in [objects::node("a"), slice, faulty_policy(json!({})), pcie_policy(json!({}))] {
        cluster.apply(&object).await;
    }
    let agent = Agent::run(&cluster.kubeconfig(), &["--node", "a"]).await;
    set_width(&add_cards(&agent, 2), 0, 4);
    agent.install("pcie-link", "");
    expect_rules(&cluster, &["a/gpu-0", "a/gpu-1"]).await;
}
