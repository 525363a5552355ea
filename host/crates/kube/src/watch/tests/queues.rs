use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::ApiResource;

use super::fake::Fake;
use super::*;
use crate::watch::cache::{Cache, Object};
use crate::watch::queue::Item;
use crate::watch::view::{Codec, downcast};

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_never_reads_stalls_no_one_and_converges() {
    let (fake, manager) = Fake::with((0..10).map(|index| fake::thing(&index.to_string(), 0)).collect());
    let registrar = manager.registrar("test").unwrap();
    let [mut slow, mut quick] = [(); 2].map(|()| registrar.add::<Thing>(things()).unwrap());
    events_after(SECOND, &mut slow).await;
    events_after(SECOND, &mut quick).await;
    let send = |change, name: u64, value: u64| {
        fake.send(change, format_args!(r#"{{"metadata":{{"name":"{name}","uid":"{name}"}},"value":{value}}}"#));
    };
    for round in 1..=100 {
        (1..=1000).for_each(|step| send("MODIFIED", step % 10, round * 1000 + step));
        send("ADDED", 100 + round, 0);
        send("DELETED", 99 + round, 0);
        assert!(events_after(SECOND, &mut quick).await.contains(&format!("0={}", round * 1000 + 1000)));
    }
    send("DELETED", 1, 0);
    let backlog = events_after(SECOND, &mut slow).await;
    assert_eq!(backlog.len(), 11, "{backlog:?}");
    assert!(["-1", "0=101000", "+200=0"].iter().all(|event| backlog.contains(&event.to_string())), "{backlog:?}");
}

/// A name, a UID and a value.
type Row = (u8, u64, u8);

fn object(row: Row) -> Object {
    let digest = row.1 << 16 | u64::from(row.0) << 8 | u64::from(row.2);
    Object { name: row.0.to_string().into(), uid: row.1, digest, view: Ok(Arc::new(row)) }
}

#[derive(Default)]
struct Reader {
    known: BTreeMap<u8, Row>,
    state: State,
}

impl Reader {
    fn read(&mut self, item: Item, server: &BTreeMap<u8, Row>, served: bool) {
        match item {
            Item::Change(change) => {
                if let Some(old) = change.old.map(downcast::<Row>) {
                    assert_eq!(self.known.remove(&old.0), Some(*old));
                    let synthesised = change.new.is_none() && server.get(&old.0).is_some_and(|row| row.1 == old.1);
                    assert!(!synthesised || self.state == State::Waiting, "a delete came without warning");
                }
                if let Some(new) = change.new.map(downcast::<Row>) {
                    assert_eq!(self.known.insert(new.0, *new), None);
                }
            }
            Item::Health(health) => self.state = health.state,
            Item::Synced => assert!(served, "an unserved kind passed for an empty one"),
        }
    }
}

#[test]
fn events_add_up_however_they_are_read() {
    let resource = ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&());
    for seed in 0..300 {
        let (mut random, mut cache) = (fastrand::Rng::with_seed(seed), Cache::new(things().kind(), Codec::of::<Row>()));
        let (mut server, mut readers) = (BTreeMap::<u8, Row>::new(), BTreeMap::<u64, Reader>::new());
        for step in 0..=200 {
            let (name, live) = (random.u8(..5), cache.health().is_live());
            match if step == 200 { 0 } else { random.u8(..20) } {
                0 | 1 => {
                    let mut listing = cache.begin_listing();
                    for object in server.values().map(|row| object(*row)) {
                        // An object can also differ only in what its view leaves out.
                        if random.bool() || !listing.keep(object.digest) {
                            cache.stage(&mut listing, object);
                        }
                    }
                    cache.commit(listing, 0, &resource);
                }
                2 => cache.withdraw(String::new()),
                3 if live => _ = cache.set_health(State::Stale, String::new(), None),
                4 if readers.len() < 3 => _ = readers.insert(cache.subscribe(0), Reader::default()),
                5..=7 if server.remove(&name).is_some() && live => cache.delete(&name.to_string()),
                8..=13 => {
                    let row = server.entry(name).or_insert((name, step, 0));
                    row.2 = random.u8(..3);
                    live.then(|| cache.apply(object(*row)));
                }
                _ => {}
            }
            let served = cache.holds_a_list();
            for (id, reader) in &mut readers {
                let (queue, patience) = (&mut cache.subscribers.get_mut(id).unwrap().queue, random.usize(..3));
                let items = std::iter::from_fn(|| queue.pop()).take(if step == 200 { usize::MAX } else { patience });
                items.for_each(|item| reader.read(item, &server, served));
            }
        }
        assert!(readers.values().all(|reader| reader.known == server && reader.state == State::Live), "seed {seed}");
    }
}
