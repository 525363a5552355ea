use std::sync::Arc;

use lazaret::watch::{self, Error};
use lazaret_tests::{Cluster, Proxy, Seen, eventually};

use super::*;

#[tokio::test]
async fn registrars_share_one_watch_and_a_late_one_gets_an_ordered_replay() {
    let cluster = Cluster::new().await;
    for name in ["a", "b", "c"] {
        cluster.apply(&map(name, 0)).await;
    }
    let proxy = Proxy::start(&cluster).await;
    let manager = Manager::new(proxy.client().await);
    let (early, late) = (manager.registrar("early").unwrap(), manager.registrar("late").unwrap());
    let mut first = early.add::<Entry>(maps()).unwrap();
    assert_eq!(changes_until("synced", &mut first).await, ["+a=0", "+b=0", "+c=0"]);
    let requests_of_one = || (proxy.seen(|seen| seen.lists("configmaps")).len(), proxy.seen(Seen::is_watch).len());

    let updates = async {
        for value in 10..=40 {
            cluster.apply(&map("a", value)).await;
        }
        cluster.apply(&map("end", 0)).await;
    };
    let join_midway = async {
        changes_until("a=10", &mut first).await;
        let mut second = late.add::<Entry>(maps()).unwrap();
        (changes_until("synced", &mut second).await, second)
    };
    let ((), (replay, mut second)) = tokio::join!(updates, join_midway);
    assert!(replay[0].starts_with("+a=") && replay[1..3] == ["+b=0", "+c=0"], "{replay:?}");
    cluster.apply(&map("end", 1)).await;
    for subscription in [&mut first, &mut second] {
        eventually("the last write arrives", async || {
            subscription.get("default/end").filter(|it| it.data.value == "1")
        })
        .await;
        let rest = std::iter::from_fn(|| subscription.try_next()).map(Event::into_change);
        for (old, new) in rest {
            let new = new.expect("neither a second marker nor a delete");
            assert!(old.map_or(new.metadata.name == "end", |old| old.data.value < new.data.value));
        }
    }

    early.add::<Entry>(maps()).unwrap();
    early.remove(&maps()).await.unwrap();
    cluster.delete(MAPS, "b").await;
    assert!(changes_until("-b", &mut second).await.is_empty() && first.next().await.is_none());
    assert_eq!(requests_of_one(), (1, 1));

    let cached = Arc::downgrade(&second.get("default/c").unwrap());
    late.remove(&maps()).await.unwrap();
    eventually("the cache is freed", async || cached.upgrade().is_none().then_some(())).await;
    assert!(manager.managed_kinds().is_empty());
}

#[tokio::test]
async fn values_in_selectors_stay_text_and_mistakes_are_not_empty_lists() {
    let cluster = Cluster::new().await;
    let mut labelled = map("a", 0);
    labelled["metadata"]["labels"] = json!({"tier": "gold"});
    cluster.apply(&labelled).await;
    cluster.apply(&map("b", 0)).await;
    let client = cluster.client();
    let count = async |key: Key| watch::list::<Value>(&client, &key).await.map(|found| found.len());

    assert_eq!(count(maps().named("a")).await, Ok(1));
    assert_eq!(count(maps().label("tier", "gold")).await, Ok(1));
    for name in ["a,metadata.namespace=default", "a&fieldSelector=", "=a", r"a\"] {
        assert_eq!(count(maps().named(name)).await, Ok(0), "{name}");
    }
    assert!(matches!(count(maps().label("tier", "gold,tier")).await, Err(Error::InvalidKey(_))));
    assert!(
        matches!(count(maps().fields("data.value=0")).await, Err(Error::Request(why)) if why.contains("data.value"))
    );
    assert!(matches!(count(Key::new("", "v1", "Node").namespace("default")).await, Err(Error::InvalidKey(_))));
    assert!(matches!(count(Key::new("", "v1", "Nod")).await, Err(Error::NotServed(_))));
    assert_eq!(watch::list::<Value>(&client, &maps()).await.unwrap()[0]["kind"], "ConfigMap");
}
