//! The cluster's pools, nodes, classes and inspections, as the leader knows them.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use lazaret_core::devices::{Device, DeviceId, Name, Slice, pools};

use crate::evaluate::selectors::Classes;
use crate::model::agents::Agents;
use crate::model::identities::{Identities, has_identity};
use crate::model::inspection::Inspection;
use crate::model::views::Node;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId {
    pub driver: Name,
    pub pool: Name,
}

impl PoolId {
    pub fn of(slice: &Slice) -> Self {
        Self { driver: slice.driver().into(), pool: slice.pool().into() }
    }
}

pub struct FleetPool {
    /// Shared by the tables that have an entry for every pool or device, because an `Arc` is smaller than a `PoolId`.
    pub(crate) id: Arc<PoolId>,
    /// Of every generation.
    all: Vec<Arc<Slice>>,
    current: Vec<Arc<Slice>>,
    /// Each device's slice and place in it, sorted by the device's name.
    by_name: Box<[(u32, u32)]>,
    is_complete: bool,
}

impl FleetPool {
    fn new(id: Arc<PoolId>) -> Self {
        Self { id, all: Vec::new(), current: Vec::new(), by_name: Box::default(), is_complete: false }
    }

    /// The slices of the newest generation.
    pub fn slices(&self) -> &[Arc<Slice>] {
        &self.current
    }

    pub(crate) fn every_generation(&self) -> &[Arc<Slice>] {
        &self.all
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub fn devices(&self) -> impl Iterator<Item = (&Arc<Slice>, &Device)> {
        self.current.iter().flat_map(|slice| slice.devices().iter().map(move |device| (slice, device)))
    }

    pub fn device(&self, name: &str) -> Option<(&Arc<Slice>, &Device)> {
        let found = self.by_name.binary_search_by(|place| self.at(*place).1.name().cmp(name)).ok()?;
        Some(self.at(self.by_name[found]))
    }

    /// The device at this position among those that the pool lists, sorted by name. Of several with one name, it gives
    /// only the one that [`Self::device`] does.
    pub(super) fn device_at(&self, position: usize) -> Option<(&Arc<Slice>, &Device)> {
        let (slice, device) = self.at(*self.by_name.get(position)?);
        (self.is_complete || std::ptr::eq(self.device(device.name())?.1, device)).then_some((slice, device))
    }

    pub fn size(&self) -> usize {
        self.by_name.len()
    }

    /// The node that holds every device, if one does.
    pub fn node(&self) -> Option<&str> {
        let mut nodes = self.devices().map(|(_, device)| device.node_name());
        let first = nodes.next()?;
        first.filter(|_| nodes.all(|node| node == first))
    }

    fn at(&self, (slice, device): (u32, u32)) -> (&Arc<Slice>, &Device) {
        let slice = &self.current[slice as usize];
        (slice, &slice.devices()[device as usize])
    }

    pub(crate) fn nodes(&self) -> BTreeSet<&str> {
        self.devices().filter_map(|(_, device)| device.node_name()).collect()
    }

    fn rebuild(&mut self) {
        let newest = pools(self.all.iter().cloned()).pop();
        self.current = newest.as_ref().map(|pool| pool.slices().to_vec()).unwrap_or_default();
        let places =
            (0..).zip(&self.current).flat_map(|(at, slice)| (0..).take(slice.devices().len()).map(move |it| (at, it)));
        let mut by_name: Box<[_]> = places.collect();
        let name = |place: &(u32, u32)| self.at(*place).1.name();
        by_name.sort_unstable_by_key(name);
        // A rule cannot tell two devices of one name apart. The scheduler ignores such a pool too.
        let is_unambiguous = by_name.is_sorted_by(|a, b| name(a) < name(b));
        self.by_name = by_name;
        self.is_complete = is_unambiguous && newest.is_some_and(|pool| pool.is_complete());
    }
}

/// Where a device is published.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub id: &'a PoolId,
    pub pool: &'a FleetPool,
    pub slice: &'a Arc<Slice>,
    pub device: &'a Device,
}

#[derive(Default)]
pub struct Fleet {
    pub classes: Classes,
    pub agents: Agents,
    pub nodes: HashMap<String, Arc<Node>>,
    pub inspections: HashMap<String, Arc<Inspection>>,
    /// Verdicts reached in this process. They take precedence over any node's.
    pub local: Inspection,
    pub(crate) identities: Identities,
    pools: HashMap<Arc<PoolId>, FleetPool>,
    pools_by_node: HashMap<String, Vec<PoolId>>,
    device_count: usize,
}

impl Fleet {
    pub fn pool(&self, id: &PoolId) -> Option<&FleetPool> {
        self.pools.get(id)
    }

    pub fn pools(&self) -> impl Iterator<Item = (&PoolId, &FleetPool)> {
        self.pools.iter().map(|(id, pool)| (&**id, pool))
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name).map(|node| &**node)
    }

    /// The devices of a driver that have this `ATTRIBUTE=VALUE`, for an attribute that the engine follows.
    pub fn locate<'a, 'b>(
        &'a self,
        driver: &'b str,
        wanted: &'b str,
    ) -> impl Iterator<Item = Location<'a>> + use<'a, 'b> {
        self.identities.candidates(driver, wanted).filter_map(move |(id, position)| {
            let pool = self.pool(id).filter(|_| id.driver == driver)?;
            let (slice, device) = pool.device_at(position)?;
            has_identity(slice, device, wanted).then_some(Location { id, pool, slice, device })
        })
    }

    /// As [`Self::locate`], if exactly one device has the identity.
    pub fn locate_one(&self, driver: &str, identity: &str) -> Option<Location<'_>> {
        let mut locations = self.locate(driver, identity);
        locations.next().filter(|_| locations.next().is_none())
    }

    pub fn location(&self, id: &DeviceId) -> Option<Location<'_>> {
        self.location_in(&PoolId { driver: id.driver.clone(), pool: id.pool.clone() }, &id.device)
    }

    pub(crate) fn location_in(&self, id: &PoolId, device: &str) -> Option<Location<'_>> {
        let (id, pool) = self.pools.get_key_value(id)?;
        pool.device(device).map(|(slice, device)| Location { id, pool, slice, device })
    }

    pub fn locations_in(&self, id: &PoolId) -> impl Iterator<Item = Location<'_>> + use<'_> {
        let pool = self.pools.get_key_value(id).into_iter();
        pool.flat_map(|(id, pool)| pool.devices().map(move |(slice, device)| Location { id, pool, slice, device }))
    }

    pub fn locations_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = Location<'a>> {
        let locations = self.pools_on(node).iter().flat_map(|id| self.locations_in(id));
        locations.filter(move |location| location.device.node_name() == Some(node))
    }

    pub(crate) fn device_count(&self) -> usize {
        self.device_count
    }

    /// How many nodes have devices.
    pub(crate) fn node_count(&self) -> usize {
        self.pools_by_node.len()
    }

    pub(crate) fn pools_on(&self, node: &str) -> &[PoolId] {
        self.pools_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// The slices that no node's agent watches.
    pub fn nodeless_slices(&self) -> Vec<Arc<Slice>> {
        let slices = self.pools.values().flat_map(FleetPool::slices);
        let mut slices: Vec<_> = slices.filter(|slice| slice.node_name().is_none()).cloned().collect();
        slices.sort_by(|a, b| a.name().cmp(b.name()));
        slices
    }

    pub(crate) fn index_identities(&mut self, attributes: BTreeSet<String>) {
        if attributes != *self.identities.attributes() {
            self.identities = Identities::new(attributes, self.pools.values());
        }
    }

    /// Replaces the slices of these names in their pool, or with `None` removes them.
    /// Returns whether the pool now has other devices, or has them on other nodes or with other identities.
    pub(crate) fn put_slices(&mut self, id: &PoolId, slices: HashMap<Name, Option<Arc<Slice>>>) -> bool {
        let pool = self.pools.entry(Arc::new(id.clone())).or_insert_with_key(|id| FleetPool::new(id.clone()));
        let nodes_of = |pool: &FleetPool| pool.nodes().into_iter().map(str::to_owned).collect::<BTreeSet<_>>();
        let (before, old_slices, old_identities) = (nodes_of(pool), pool.current.clone(), self.identities.of(pool));
        self.device_count -= pool.size();
        pool.all.retain(|known| !slices.contains_key(&Name::from(known.name())));
        pool.all.extend(slices.into_values().flatten());
        pool.rebuild();
        self.device_count += pool.size();
        let is_rearranged = self.identities.replace(old_identities, self.identities.of(pool))
            || !names_and_nodes(&old_slices).eq(names_and_nodes(&pool.current));
        let after = nodes_of(pool);
        if pool.all.is_empty() {
            self.pools.remove(id);
        }
        for node in after.difference(&before) {
            self.pools_by_node.entry(node.clone()).or_insert_with(|| Vec::with_capacity(1)).push(id.clone());
        }
        for node in before.difference(&after) {
            let pools = self.pools_by_node.entry(node.clone()).or_default();
            pools.retain(|known| known != id);
            if pools.is_empty() {
                self.pools_by_node.remove(node);
            }
        }
        is_rearranged
    }
}

fn names_and_nodes(slices: &[Arc<Slice>]) -> impl Iterator<Item = (&str, Option<&str>)> {
    slices.iter().flat_map(|slice| slice.devices()).map(|device| (device.name(), device.node_name()))
}
