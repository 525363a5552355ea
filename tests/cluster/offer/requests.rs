use super::*;

#[tokio::test]
async fn only_allowed_peers_get_an_offer_and_every_refusal_says_why() {
    let cluster = cluster().await;
    for (name, incoming) in [("allow", "Allow"), ("deny", "Deny")] {
        cluster.apply(&peer(name, json!({"incomingPeering": incoming}))).await;
    }
    cluster.apply(&peer("elsewhere", json!({"incomingPeering": "Allow", "namespace": "kube-public"}))).await;
    cluster.apply(&peer("taken", json!({"incomingPeering": "Allow"}))).await;
    let mut foreign = request("taken", "");
    (foreign["kind"], foreign["spec"]) = ("ResourceOffer".into(), json!({"clusterId": "other"}));
    let foreign = cluster.apply(&foreign).await;
    for name in ["allow", "deny", "auto", "elsewhere", "taken"] {
        cluster.apply(&request(name, name)).await;
    }

    let closed = Provider::start(cluster.client(), Options::new("provider"));
    expect_status(&cluster, "allow", "Allowed Created").await;
    expect_status(&cluster, "auto", "PeeringDisabled None").await;
    expect_status(&cluster, "deny", "Denied None").await;
    expect_status(&cluster, "elsewhere", "NamespaceMismatch None").await;
    expect_status(&cluster, "taken", "OfferNameTaken None").await;
    cluster.apply(&request("again", "allow")).await;
    expect_status(&cluster, "again", "Duplicate None").await;
    assert_eq!(
        cluster.get(PEERS, "auto").await.unwrap()["spec"],
        json!({"incomingPeering": "Auto", "namespace": "default"})
    );
    assert_eq!(cluster.get(PEERS, "allow").await.unwrap()["spec"]["namespace"], "default");
    closed.switch.stop().await;

    let open = Provider::start(cluster.client(), open_to_all().refresh(Duration::from_secs(1)));
    expect_status(&cluster, "auto", "Allowed Created").await;
    cluster.patch(PEERS, "auto", json!({"spec": {"incomingPeering": "Deny"}})).await;
    expect_status(&cluster, "auto", "Denied None").await;
    cluster.apply(&objects::node("second")).await;
    open.updater.push("auto");
    expect_offer(&cluster, "allow", "cpu", "8").await;
    let names = async || cluster.list(OFFERS).await.iter().map(objects::name).collect::<Vec<_>>().join(" ");
    stays("the offers", "allow taken", 2 * QUIET, names).await;
    assert_eq!(cluster.get(OFFERS, "taken").await.unwrap(), foreign);

    cluster.delete(REQUESTS, "allow").await;
    expect_status(&cluster, "again", "Allowed Created").await;
}

#[tokio::test]
async fn a_withdrawn_offer_stays_until_its_consumer_has_drained() {
    let cluster = cluster().await;
    let _provider = Provider::start(cluster.client(), open_to_all());
    let consumer =
        async |state: &str| cluster.patch(OFFERS, "a/status", json!({"status": {"virtualKubeletStatus": state}})).await;
    let withdraw =
        async |time: Option<&str>| cluster.patch(REQUESTS, "a", json!({"spec": {"withdrawalTimestamp": time}})).await;
    let withdrawn_at = async || cluster.get(OFFERS, "a").await.unwrap()["spec"]["withdrawalTimestamp"].clone();
    const TIME: Option<&str> = Some("2026-01-01T00:00:00Z");
    cluster.apply(&request("a", "a")).await;
    expect_status(&cluster, "a", "Allowed Created").await;

    consumer("Created").await;
    withdraw(TIME).await;
    expect_status(&cluster, "a", "Withdrawn Created").await;
    let first = withdrawn_at().await;
    assert!(first.is_string());
    consumer("Deleting").await;
    stays("the time of withdrawal", first, 2 * QUIET, withdrawn_at).await;
    withdraw(None).await;
    eventually_eq("the offer is live again", Value::Null, withdrawn_at).await;

    withdraw(TIME).await;
    consumer("None").await;
    assert!(expect_status(&cluster, "a", "Withdrawn None").await["status"]["offerWithdrawalTimestamp"].is_string());
    assert_eq!(cluster.get(OFFERS, "a").await, None);
    withdraw(None).await;
    assert!(expect_status(&cluster, "a", "Allowed Created").await["status"]["offerWithdrawalTimestamp"].is_null());

    consumer("Created").await;
    cluster.delete(REQUESTS, "a").await;
    expect_status(&cluster, "a", "Withdrawn Created").await;
    cluster.delete(PEERS, "a").await;
    cluster.delete(OFFERS, "a").await;
    eventually_eq("the request is gone", None, async || cluster.get(REQUESTS, "a").await).await;
    assert_eq!(cluster.get(PEERS, "a").await, None);
}

#[tokio::test]
async fn an_offer_is_drained_and_not_collected_even_if_its_request_is_forced_out() {
    let cluster = cluster().await;
    let mut copy = request("copy", "");
    (copy["kind"], copy["spec"]) = ("ResourceOffer".into(), json!({"clusterId": "other"}));
    copy["metadata"]["labels"] = json!({"lazaret.dev/peer": "a"});
    let copy = cluster.apply(&copy).await;
    cluster.apply(&request("a", "a")).await;
    let first = Provider::start(cluster.client(), open_to_all());
    expect_status(&cluster, "a", "Allowed Created").await;
    let offer = cluster.patch(OFFERS, "a/status", json!({"status": {"virtualKubeletStatus": "Created"}})).await;
    assert!(offer["metadata"]["ownerReferences"].is_null(), "{offer}");
    first.switch.stop().await;

    cluster.patch(REQUESTS, "a", json!({"metadata": {"finalizers": null}})).await;
    cluster.delete(REQUESTS, "a").await;
    let _second = Provider::start(cluster.client(), open_to_all());
    let is_withdrawn = async || cluster.get(OFFERS, "a").await.unwrap()["spec"]["withdrawalTimestamp"].is_string();
    eventually_eq("the offer is withdrawn", true, is_withdrawn).await;
    cluster.patch(OFFERS, "a/status", json!({"status": {"virtualKubeletStatus": "None"}})).await;
    eventually_eq("the offer is gone", None, async || cluster.get(OFFERS, "a").await).await;
    assert_eq!(cluster.get(OFFERS, "copy").await, Some(copy));
}

#[tokio::test]
async fn a_request_with_dates_at_the_end_of_time_is_still_withdrawn_and_pruned() {
    const END: &str = "9999-12-31T23:59:59Z";
    let cluster = cluster().await;
    let provider = Provider::start(cluster.client(), open_to_all());
    for name in ["a", "b"] {
        cluster.apply(&request(name, name)).await;
        expect_status(&cluster, name, "Allowed Created").await;
    }
    cluster.patch(REQUESTS, "a", json!({"spec": {"withdrawalTimestamp": END}})).await;
    expect_status(&cluster, "a", "Withdrawn None").await;
    provider.switch.stop().await;

    let mut managers = cluster.get(REQUESTS, "b").await.unwrap()["metadata"]["managedFields"].take();
    // The server ignores a change to the time alone.
    (managers[0]["manager"], managers[0]["time"]) = ("tenant".into(), END.into());
    let dated = cluster.patch(REQUESTS, "b", json!({"metadata": {"managedFields": managers}})).await;
    assert!(dated.to_string().contains(END), "{dated}");
    cluster.lazaret(&["prune", "--only=offers", "--yes"]).await.success();
    assert!(cluster.list(REQUESTS).await.iter().all(|request| request["metadata"]["finalizers"].is_null()));
}

#[tokio::test]
async fn the_api_server_refuses_what_could_not_be_honoured() {
    let cluster = cluster().await;
    cluster.apply(&request("a", "a")).await;
    let share = |share| peer("a", json!({"resources": {"cpu": share}}));
    for (object, complaint) in [
        (request("b", "Not/A-Name"), "clusterID"),
        (request("a", "b"), "cannot change"),
        (peer("a", json!({"incomingPeering": "Yes"})), "Allow"),
        (peer("a", json!({"sharingPercentage": 101})), "100"),
        (peer("a", json!({"resources": {"a\"b": {"amount": 1}}})), "resource name"),
        (share(json!({})), "either percentage or amount"),
        (share(json!({"percentage": 1, "amount": 1})), "either percentage or amount"),
        (share(json!({"percentage": -1})), "percentage"),
        (share(json!({"amount": "lots"})), "amount"),
        (share(json!({"amount": -1})), "amount"),
    ] {
        let error = cluster.try_apply(&object).await.expect_err(complaint).to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn the_example_in_the_manual_makes_an_offer() {
    let cluster = cluster().await;
    let example = include_str!("../../../docs/offers.md").split("```").find_map(|block| block.strip_prefix("yaml"));
    cluster.apply_yaml(example.unwrap()).await;
    let _provider = Provider::start(cluster.client(), Options::new("provider"));
    expect_offer(&cluster, "burst", "cpu", "2").await;
    assert_eq!(offered(&cluster, "burst", "memory").await, "64Gi");
}
