//! The objects of one watch, and the queues of its subscribers. No I/O happens here.

use std::collections::{BTreeMap, HashMap};

use kube::api::ApiResource;

use super::error::one_line;
use super::metrics::Gauges;
use super::queue::{Change, Queue, Serial};
use super::view::{AnyView, Codec};
use super::{Health, Kind, State};

/// One object as the server sent it.
pub(super) struct Object {
    /// `NAME` or `NAMESPACE/NAME`.
    pub name: Box<str>,
    /// A hash of the UID, which only has to tell an object from its successor.
    pub uid: u64,
    /// A hash of the JSON, by which a relist knows an unchanged object without decoding it.
    pub digest: u64,
    pub view: Result<AnyView, String>,
}

struct Entry {
    uid: u64,
    digest: u64,
    serial: Serial,
    /// `None` while the object has never fitted the view.
    view: Option<AnyView>,
}

/// A list in progress. It keeps only what differs from the cache, so a relist needs little memory.
pub(super) struct Listing {
    /// By digest, the cached objects that have not been listed yet.
    expected: HashMap<u64, Serial>,
    unchanged: Vec<Serial>,
    changed: Vec<Object>,
}

impl Listing {
    /// Takes the listed object that has this digest, if the cache holds it already. Any other must be staged.
    pub fn keep(&mut self, digest: u64) -> bool {
        self.expected.remove(&digest).map(|serial| self.unchanged.push(serial)).is_some()
    }
}

pub(super) struct Subscriber {
    pub registrar: u64,
    pub queue: Queue,
}

pub(super) struct Cache {
    codec: Codec,
    entries: BTreeMap<Box<str>, Entry>,
    undecodable: BTreeMap<Box<str>, String>,
    health: Health,
    /// The number of the list that filled the cache, while it holds one.
    list: Option<u64>,
    pub subscribers: BTreeMap<u64, Subscriber>,
    last_id: u64,
    gauges: Gauges,
}

impl Cache {
    pub fn new(kind: &Kind, codec: Codec) -> Self {
        Self {
            codec,
            entries: BTreeMap::new(),
            undecodable: BTreeMap::new(),
            health: Health::default(),
            list: None,
            subscribers: BTreeMap::new(),
            last_id: 0,
            gauges: Gauges::new(kind),
        }
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn holds_a_list(&self) -> bool {
        self.list.is_some()
    }

    pub fn views(&self) -> impl Iterator<Item = &AnyView> {
        self.entries.values().filter_map(|entry| entry.view.as_ref())
    }

    pub fn get(&self, name: &str) -> Option<AnyView> {
        self.entries.get(name)?.view.clone()
    }

    /// The replay is queued under the same lock as live changes, so the two cannot cross.
    pub fn subscribe(&mut self, registrar: u64) -> u64 {
        let mut queue = Queue::default();
        for entry in self.entries.values() {
            queue.push_change(Change { serial: entry.serial, old: None, new: entry.view.clone() }, &self.codec);
        }
        if self.health != Health::default() {
            queue.push_health(self.health.clone());
        }
        if let Some(list) = self.list {
            queue.push_synced(list);
        }
        self.last_id += 1;
        self.subscribers.insert(self.last_id, Subscriber { registrar, queue });
        self.last_id
    }

    pub fn apply(&mut self, object: Object) {
        self.store(object);
        self.recount();
    }

    pub fn delete(&mut self, name: &str) {
        self.evict(name);
        self.recount();
    }

    /// The cache must not change until the listing is committed or dropped.
    pub fn begin_listing(&self) -> Listing {
        let expected = self.entries.values().map(|entry| (entry.digest, entry.serial)).collect();
        Listing { expected, unchanged: Vec::new(), changed: Vec::new() }
    }

    pub fn stage(&self, listing: &mut Listing, mut object: Object) {
        // Most changes are to fields that the view leaves out, and the listing then needs no second copy of it.
        if let (Some(old), Ok(new)) = (self.get(&object.name), &mut object.view)
            && (self.codec.equal)(&old, new)
        {
            *new = old;
        }
        listing.changed.push(object);
    }

    /// Makes a complete list the cache's content, in one step.
    pub fn commit(&mut self, listing: Listing, number: u64, resource: &ApiResource) {
        let Listing { unchanged: mut listed, changed, .. } = listing;
        listed.extend(changed.into_iter().map(|object| self.store(object)));
        listed.sort_unstable();
        self.evict_all(|entry| listed.binary_search(&entry.serial).is_err());
        self.list = Some(number);
        self.set_health(State::Live, String::new(), Some(resource.clone()));
        self.queues().for_each(|queue| queue.push_synced(number));
    }

    /// Empties the cache because its kind is not served.
    pub fn withdraw(&mut self, message: String) {
        self.undecodable.clear();
        self.list = None;
        self.set_health(State::Waiting, message, None);
        self.evict_all(|_| true);
        self.recount();
    }

    /// Says whether the state changed.
    pub fn set_health(&mut self, state: State, mut message: String, resource: Option<ApiResource>) -> bool {
        if let (State::Live, Some((name, cause))) = (state, self.undecodable.first_key_value()) {
            message = one_line(&format!("cannot decode {name}: {cause}"));
        }
        let health = Health { state, message, resource, undecodable: self.undecodable.len() };
        let changed = state != self.health.state;
        self.gauges.set(state, self.entries.len(), health.undecodable);
        if health != self.health {
            self.queues().for_each(|queue| queue.push_health(health.clone()));
            self.health = health;
        }
        changed
    }

    fn recount(&mut self) {
        let Health { state, undecodable, .. } = self.health;
        if undecodable == 0 && self.undecodable.is_empty() {
            self.gauges.set(state, self.entries.len(), 0);
        } else {
            let message = if state == State::Live { String::new() } else { self.health.message.clone() };
            self.set_health(state, message, self.health.resource.clone());
        }
    }

    fn store(&mut self, Object { name, uid, digest, view }: Object) -> Serial {
        if self.entries.get(&name).is_some_and(|entry| entry.uid != uid) {
            self.evict(&name);
        }
        match &view {
            Ok(_) => self.undecodable.remove(&name),
            Err(cause) => self.undecodable.insert(name.clone(), one_line(cause)),
        };
        self.last_id += 1;
        let entry = self.entries.entry(name).or_insert(Entry { uid, digest, serial: self.last_id, view: None });
        entry.digest = digest;
        let serial = entry.serial;
        if let Ok(new) = view
            && !entry.view.as_ref().is_some_and(|old| (self.codec.equal)(old, &new))
        {
            let old = entry.view.replace(new.clone());
            self.publish(Change { serial, old, new: Some(new) });
        }
        serial
    }

    fn evict(&mut self, name: &str) {
        self.undecodable.remove(name);
        if let Some(Entry { serial, view, .. }) = self.entries.remove(name) {
            self.publish(Change { serial, old: view, new: None });
        }
    }

    fn evict_all(&mut self, is_gone: impl Fn(&Entry) -> bool) {
        let gone = self.entries.iter().filter(|(_, entry)| is_gone(entry));
        for name in gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.evict(&name);
        }
    }

    fn publish(&mut self, change: Change) {
        for subscriber in self.subscribers.values_mut() {
            subscriber.queue.push_change(change.clone(), &self.codec);
        }
    }

    fn queues(&mut self) -> impl Iterator<Item = &mut Queue> {
        self.subscribers.values_mut().map(|subscriber| &mut subscriber.queue)
    }
}
