use lazaret::watch::{Error, Kind, State};
use lazaret_tests::objects::CRDS;
use lazaret_tests::{Cluster, Proxy};

use super::*;

fn crd(served: bool) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "mice.watch.example.com"},
        "spec": {
            "group": "watch.example.com", "scope": "Cluster", "names": {"kind": "Mouse", "plural": "mice"},
            "versions": [{"name": "v1", "served": served, "storage": true, "schema": schema}],
        },
    })
}

async fn create_mouse(cluster: &Cluster, name: &str) {
    let mouse = json!({"apiVersion": "watch.example.com/v1", "kind": "Mouse", "metadata": {"name": name}, "data": {"value": "0"}});
    cluster.request(http::Method::POST, "/apis/watch.example.com/v1/mice", Some(&mouse)).await.unwrap();
}

#[tokio::test]
async fn a_missing_kind_fails_alone_and_is_watched_whenever_it_is_served() {
    let cluster = Cluster::new().await;
    let proxy = Proxy::start(&cluster).await;
    let manager = impatient(proxy.client().await);
    let (registrar, other) = (manager.registrar("test").unwrap(), manager.registrar("other").unwrap());
    let [secrets, services, nodes] = ["Secret", "Service", "Node"].map(|kind| Key::new("", "v1", kind));
    let mice = Key::any_version("watch.example.com", &["v2", "v1"], "Mouse");
    other.add::<Entry>(nodes.clone()).unwrap();

    let mut before = registrar.replace::<Entry>([secrets, maps()]).await.unwrap();
    assert!(before.failures.is_empty());
    proxy.reset();
    let mut after = registrar.replace::<Entry>([maps(), services.clone(), mice.clone(), mice.clone()]).await.unwrap();
    assert_eq!(after.failures, [(mice.clone(), Error::NotServed(mice.kind().clone()))]);
    assert!(before.added[0].next().await.is_none() && before.added[1].health().is_live());
    assert!(after.added.len() == 2 && after.added[0].health().is_live());
    assert!(proxy.seen(|seen| seen.lists("configmaps")).is_empty());
    let managed: Vec<Kind> = [&maps(), &nodes, &services, &mice].map(|key| key.kind().clone()).into();
    assert_eq!(manager.managed_kinds().to_vec(), managed);

    let subscription = &mut after.added[1];
    cluster.install_crd(&crd(true)).await;
    changes_until("synced", subscription).await;
    let health = subscription.health();
    assert_eq!(health.api_version(), Some("watch.example.com/v1"));
    assert_eq!(health.resource.unwrap().plural, "mice");
    create_mouse(&cluster, "a").await;
    changes_until("+a=0", subscription).await;

    // The object still exists, so its delete must come after the warning.
    cluster.apply(&crd(false)).await;
    assert!(changes_until("waiting", subscription).await.iter().all(|change| change == "synced"));
    assert!(changes_until("-a", subscription).await.is_empty() && !subscription.is_synced());
    cluster.install_crd(&crd(true)).await;
    assert_eq!(changes_until("synced", subscription).await, ["+a=0"]);

    cluster.delete(CRDS, "mice.watch.example.com").await;
    changes_until("waiting", subscription).await;
    assert!(subscription.snapshot().is_empty() && subscription.health().state == State::Waiting);
    assert!(registrar.keys().contains(&mice) && manager.resolve(&mice).await == Ok(None));
    cluster.install_crd(&crd(true)).await;
    create_mouse(&cluster, "b").await;
    changes_until("+b=0", subscription).await;
    assert_eq!(subscription.snapshot().len(), 1);
}
