use kube::config::Kubeconfig;
use lazaret::watch::{Error, State};
use lazaret_tests::{Cluster, Fault, Proxy, eventually};

use super::*;

#[tokio::test]
async fn a_relist_finds_what_was_missed_and_a_failed_one_changes_nothing() {
    let mut cluster = Cluster::new().await;
    // More than the first page holds.
    let names: Vec<_> = (0..101).map(|index| format!("m{index}")).chain(["x".into(), "y".into()]).collect();
    futures::future::join_all(names.iter().map(async |name| cluster.apply(&map(name, 0)).await)).await;
    let proxy = Proxy::start(&cluster).await;
    let registrar = impatient(proxy.client().await).registrar("test").unwrap();
    let mut subscription = registrar.add::<Entry>(maps()).unwrap();
    assert_eq!(changes_until("synced", &mut subscription).await.len(), 103);

    proxy.inject(|_| Fault::Refuse(503));
    proxy.disconnect();
    assert!(changes_until("stale", &mut subscription).await.is_empty());
    cluster.delete(MAPS, "x").await;
    cluster.delete(MAPS, "y").await;
    cluster.apply(&map("y", 0)).await;
    // A new API server has no history, so it answers the old resourceVersion with 410.
    cluster.restart_api_server().await;

    proxy.inject(|seen| if seen.query.contains("continue=") { Fault::Refuse(500) } else { Fault::None });
    eventually("two relists have failed", async || proxy.seen(|seen| seen.query.contains("continue=")).get(2).cloned())
        .await;
    assert_eq!(subscription.snapshot().len(), 103);
    assert!(subscription.health().state == State::Stale && !subscription.is_synced());

    proxy.heal();
    assert_eq!(changes_until("synced", &mut subscription).await, ["-y", "+y=0", "-x"]);
    assert!(subscription.is_synced());
}

#[tokio::test]
async fn a_forbidden_kind_says_so_and_affects_no_other() {
    let cluster = Cluster::new().await;
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}]);
    let kubeconfig = Kubeconfig::read_from(cluster.kubeconfig_with_rules(rules).await).unwrap();
    let registrar = impatient(kubeconfig.try_into().unwrap()).registrar("test").unwrap();
    let mut replaced = registrar.replace::<Entry>([Key::new("", "v1", "Node"), maps()]).await.unwrap();
    assert!(
        matches!(&replaced.failures[0].1, Error::Forbidden(why) if why.contains(r#"cannot list resource "nodes""#))
    );
    cluster.apply(&map("a", 0)).await;
    changes_until("+a=0", &mut replaced.added[1]).await;
    assert_eq!(replaced.added[0].health().state, State::Forbidden);
    assert!(std::iter::from_fn(|| replaced.added[0].try_next()).all(|event| matches!(event, Event::Health(_))));
}
