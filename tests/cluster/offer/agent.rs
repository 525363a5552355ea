use lazaret_tests::Agent;

use super::*;

#[tokio::test]
async fn the_agent_watches_pods_only_with_offers_on_and_prune_removes_what_it_wrote() {
    let cluster = cluster().await;
    cluster.install_crds().await;
    cluster.apply(&peer("a", json!({"incomingPeering": "Allow"}))).await;
    cluster.apply(&request("a", "a")).await;
    cluster.apply(&request("b", "b")).await;
    let refused = cluster.lazaret(&["run", "--role=controller", "--listen=127.0.0.1:0", "--offers"]).await;
    assert!(refused.code == Some(2) && refused.stderr.contains("--cluster-id"), "{refused:?}");

    let proxy = Proxy::start(&cluster).await;
    let mut agent = Agent::run(&proxy.kubeconfig(), &["--role=controller"]).await;
    eventually_eq("it leads", 1.0, async || agent.metric("lazaret_leader", &[]).await).await;
    stays("the requests for all pods", 0, QUIET, async || proxy.seen(|seen| seen.path == "/api/v1/pods").len()).await;
    agent.stop().await;

    let flags =
        ["--role=controller", "--offers", "--cluster-id=provider", "--sharing-percentage=25", "--offer-label=zone=a"];
    let mut agent = Agent::run(&cluster.kubeconfig(), &flags).await;
    expect_status(&cluster, "a", "Allowed Created").await;
    expect_status(&cluster, "b", "PeeringDisabled None").await;
    assert_eq!(cluster.get(OFFERS, "a").await.unwrap()["spec"]["labels"], json!({"zone": "a"}));
    for (metric, label, expected) in [
        ("lazaret_offer_amount", r#"peer="a",resource="cpu""#, 2.0),
        ("lazaret_offer_requests", r#"reason="PeeringDisabled""#, 1.0),
        ("lazaret_offer_writes_total", r#"action="create_offer",result="ok""#, 1.0),
        ("lazaret_watches", r#"kind="Peer.lazaret.dev",state="live""#, 1.0),
        ("lazaret_watch_objects", r#"kind="Peer.lazaret.dev""#, 2.0),
        ("lazaret_scheduler_state", r#"state="unknown""#, 1.0),
    ] {
        eventually_eq(metric, expected, async || agent.metric(metric, &[label]).await).await;
    }
    cluster.apply(&request("c", "b")).await;
    let duplicates = async || agent.metric("lazaret_offer_requests", &[r#"reason="Duplicate""#]).await;
    eventually_eq("the duplicates", 1.0, duplicates).await;
    cluster.delete(REQUESTS, "c").await;
    eventually_eq("the duplicates", 0.0, duplicates).await;
    let table = cluster.kubectl(&["get", "offer", "a", "--no-headers"]).await.success();
    assert!(table.split_whitespace().take(5).eq(["a", "a", "2", "8Gi", "27"]), "{table}");
    let warned = cluster.lazaret(&["prune", "--only=offers"]).await;
    assert!(warned.stderr.contains("a leader holds the Lease"), "{warned:?}");
    assert!(agent.stop().await.success());

    assert!(cluster.lazaret(&["prune"]).await.success().contains("ResourceOffer default/a"));
    assert!(cluster.get(OFFERS, "a").await.is_some());
    cluster
        .apply(&json!({"apiVersion": "lazaret.dev/v1alpha1", "kind": "NodeInspection", "metadata": {"name": "n"}, "spec": {}}))
        .await;
    let others = cluster.lazaret(&["prune", "--only=rules", "--only=inspections,reports,lease"]).await.success();
    assert_eq!(others.lines().take(2).collect::<Vec<_>>(), ["NodeInspection n", "Lease default/lazaret"]);
    cluster.lazaret(&["prune", "--only=offers", "--yes"]).await.success();
    assert_eq!(cluster.lazaret(&["prune"]).await.success(), others);
    assert!(cluster.list(OFFERS).await.is_empty());
    assert!(cluster.get(REQUESTS, "a").await.unwrap()["metadata"]["finalizers"].is_null());
    assert!(cluster.list(PEERS).await.iter().map(objects::name).eq(["a"]));
}

#[tokio::test]
async fn every_verb_that_offers_lack_is_named_at_the_start() {
    let cluster = Cluster::with_crds().await;
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch", "create", "delete"]}]);
    let kubeconfig = cluster.kubeconfig_with_rules(rules).await;
    let flags =
        ["run", "--role=controller", "--offers", "--cluster-id=a", "--kubeconfig", kubeconfig.to_str().unwrap()];
    let refused = lazaret_tests::lazaret(&flags).await;
    for words in ["get, update, patch resourceoffers", "patch peers"] {
        assert!(refused.stderr.contains(words), "{refused:?}");
    }
}

#[tokio::test]
async fn offers_that_cannot_start_say_why() {
    let cluster = Cluster::with_crds().await;
    let flags = ["--role=controller", "--offers", "--cluster-id=provider"];
    for flag in ["--offer-node-selector", "--scheduler-selector"] {
        let refused = cluster.lazaret(&[&["run", flag, "zone in a"], &flags[..]].concat()).await;
        assert!(refused.code == Some(2) && refused.stderr.contains(flag), "{refused:?}");
    }

    let proxy = Proxy::start(&cluster).await;
    proxy.inject(|seen| if seen.path == "/api/v1/pods" { Fault::Refuse(500) } else { Fault::None });
    let mut agent =
        Agent::new(&proxy.kubeconfig(), &[&flags[..], &["--offer-node-selector=zone in (a, b),!old"]].concat());
    agent.start();
    eventually("/readyz names the pods", async || {
        let says_why = |body: &str| body.contains("the offers' watch of v1 Pod") && body.contains("answered 500");
        agent.http("/readyz").await.filter(|(code, body)| *code == 503 && says_why(body))
    })
    .await;
    proxy.heal();
    agent.ready().await;
}
