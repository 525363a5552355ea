//! Finds hardware by the attributes that policies name as `identity`, without walking the fleet or a pool.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use hashbrown::HashSet;
use lazaret_core::devices::{Device, Slice, Value};

use super::fleet::{FleetPool, PoolId};

/// The hash of a driver and an identity, with the pool of a device that has them, and its position there.
type Entry = (u64, Arc<PoolId>, usize);

#[derive(Default)]
pub(crate) struct Identities {
    attributes: BTreeSet<String>,
    entries: BTreeSet<Entry>,
    /// The hashes that devices in more than one pool have. It is usually empty.
    in_several_pools: HashSet<u64>,
}

impl Identities {
    pub fn new<'a>(attributes: BTreeSet<String>, pools: impl Iterator<Item = &'a FleetPool>) -> Self {
        let entries: BTreeSet<_> = pools.flat_map(|pool| entries(&attributes, pool)).collect();
        let neighbours = entries.iter().zip(entries.iter().skip(1));
        let in_several_pools = neighbours.filter(|(a, b)| a.0 == b.0 && a.1 != b.1).map(|(a, _)| a.0).collect();
        Self { attributes, entries, in_several_pools }
    }

    pub fn attributes(&self) -> &BTreeSet<String> {
        &self.attributes
    }

    pub(super) fn of(&self, pool: &FleetPool) -> Vec<Entry> {
        entries(&self.attributes, pool).collect()
    }

    /// Returns whether `new` differs from `old`.
    pub(super) fn replace(&mut self, old: Vec<Entry>, new: Vec<Entry>) -> bool {
        if old == new {
            return false;
        }
        let hashes: HashSet<_> = old.iter().chain(&new).map(|(hash, ..)| *hash).collect();
        old.iter().for_each(|entry| _ = self.entries.remove(entry));
        self.entries.extend(new);
        for hash in hashes {
            let first = self.with_hash(hash).next().map(|(pool, _)| pool);
            let is_in_several = self.with_hash(hash).any(|(pool, _)| Some(pool) != first);
            match is_in_several {
                true => self.in_several_pools.insert(hash),
                false => self.in_several_pools.remove(&hash),
            };
        }
        true
    }

    /// False only if no two pools of the driver have this `ATTRIBUTE=VALUE`. Every decision asks this for every rule.
    pub fn may_be_in_several_pools(&self, driver: &str, identity: &str) -> bool {
        !self.in_several_pools.is_empty() && self.in_several_pools.contains(&hash(driver, identity))
    }

    /// The devices that may be of this driver and have this `ATTRIBUTE=VALUE`. Hashes can collide, so check each.
    pub fn candidates(&self, driver: &str, identity: &str) -> impl Iterator<Item = (&PoolId, usize)> + use<'_> {
        self.with_hash(hash(driver, identity))
    }

    fn with_hash(&self, wanted: u64) -> impl Iterator<Item = (&PoolId, usize)> {
        static LOWEST: LazyLock<Arc<PoolId>> =
            LazyLock::new(|| Arc::new(PoolId { driver: "".into(), pool: "".into() }));
        self.entries
            .range((wanted, LOWEST.clone(), 0)..)
            .take_while(move |(hash, ..)| *hash == wanted)
            .map(|(_, pool, position)| (&**pool, *position))
    }
}

/// `ATTRIBUTE=VALUE`, if the device has a usable value for the attribute.
pub fn identity(attribute: &str, slice: &Slice, device: &Device) -> Option<String> {
    match slice.attribute(device, attribute)? {
        Value::Invalid(_) => None,
        Value::String(text) if text.is_empty() => None,
        value => Some(format!("{attribute}={value}")),
    }
}

/// Whether the device has this `ATTRIBUTE=VALUE`.
pub fn has_identity(slice: &Slice, device: &Device, wanted: &str) -> bool {
    let (attribute, value) = wanted.split_once('=').unwrap_or((wanted, ""));
    match slice.attribute(device, attribute) {
        // This runs for every record in a step, so the usual case allocates nothing.
        Some(Value::String(text)) => !text.is_empty() && *text == value,
        _ => identity(attribute, slice, device).is_some_and(|identity| identity == wanted),
    }
}

fn entries(attributes: &BTreeSet<String>, pool: &FleetPool) -> impl Iterator<Item = Entry> {
    attributes.iter().flat_map(move |attribute| {
        (0..pool.size()).filter_map(move |position| {
            let (slice, device) = pool.device_at(position)?;
            Some((hash(slice.driver(), &identity(attribute, slice, device)?), pool.id.clone(), position))
        })
    })
}

fn hash(driver: &str, identity: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (driver, identity).hash(&mut hasher);
    hasher.finish()
}
