//! Works out which hardware each rule is for, and where each record's hardware is now.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use lazaret_core::devices::{Device, DeviceId, Effect, Value};
use lazaret_policy::{ExistingRule, Fleet, Location, Policy, PolicyEngine, PoolId, RuleSpec};

use crate::hardware::{self, Hardware, PARENT_UUID, PCI_ADDRESS, UUID};
use crate::store::{Record, Store};

/// How many devices of a tainted pool get a record when it is not known which of them caused the taint.
const MAX_SUSPECTS: usize = 64;

/// By record name.
pub(crate) type HardwareStates<'a> = HashMap<Cow<'a, str>, HardwareState<'a>>;

/// One piece of hardware, with all that concerns it.
pub(crate) struct HardwareState<'a> {
    pub hardware: Hardware,
    pub record: Option<&'a Arc<Record>>,
    /// Where it is published: itself first, then its partitions.
    pub locations: Vec<Location<'a>>,
    /// Policies' rules.
    pub rules: Vec<Rule<'a>>,
    /// The rules that the record owns.
    pub own_rules: Vec<Rule<'a>>,
}

impl<'a> HardwareState<'a> {
    fn new(fleet: &'a Fleet, hardware: Hardware, record: Option<&'a Arc<Record>>) -> Self {
        let locations = locate(fleet, &hardware, record.map(|record| record.status.node.as_str()));
        Self { hardware, record, locations, rules: Vec::new(), own_rules: Vec::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.record.is_some_and(|record| record.is_idle()) && self.rules.is_empty() && self.own_rules.is_empty()
    }

    /// Whether the record lists a rule that is gone, or is for other hardware now.
    pub fn lists_other_rule(&self) -> bool {
        let mut listed = self.record.iter().flat_map(|record| record.status.listed_rules());
        listed.any(|uid| self.rules.iter().all(|rule| rule.existing.uid != uid))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rule<'a> {
    pub existing: ExistingRule<'a>,
    pub spec: &'a RuleSpec,
    /// `None` if the policy is gone.
    pub policy: Option<&'a Policy>,
}

impl<'a> Rule<'a> {
    pub fn policy_name(&self) -> &'a str {
        self.policy.map_or(&self.existing.managed.policy_name, |policy| &policy.name)
    }

    pub fn covers(&self, location: &Location<'_>) -> bool {
        let target = &self.spec.target;
        target.pool() == location.id && target.device().is_none_or(|name| *name == location.device.name())
    }

    /// Whether the rule keeps new pods off the device. A Node's taint does so for all of the node's.
    pub fn closes(&self, location: &Location<'_>) -> bool {
        match &self.spec.on_node {
            Some(node) => location.device.node_name() == Some(node),
            None => self.covers(location),
        }
    }
}

pub(crate) fn id_of(location: &Location<'_>) -> DeviceId {
    location.slice.device_id(location.device)
}

pub(crate) fn is_among(locations: &[Location<'_>], device: &Device) -> bool {
    locations.iter().any(|location| std::ptr::eq(location.device, device))
}

/// Every record in `records`, and all hardware that is under a rule. With `pools`, only the rules in those count.
pub(crate) fn hardware_states<'a>(
    engine: &'a PolicyEngine,
    store: &'a Store,
    records: impl Iterator<Item = &'a Arc<Record>>,
    pools: Option<&HashSet<PoolId>>,
) -> HardwareStates<'a> {
    let mut ownership = Ownership { engine, store, states: HashMap::new(), recorded: HashMap::new() };
    for record in records {
        ownership.add_record(record);
        for uid in record.status.listed_rules() {
            ownership.recorded.entry(uid).or_default().push(record);
        }
    }
    if pools.is_some_and(HashSet::is_empty) {
        return ownership.states;
    }
    let counts = |spec: &&RuleSpec| {
        pools.is_none_or(|pools| pools.contains(spec.target.pool())) && spec.taint.effect != Effect::None
    };
    for existing in engine.ledger.existing() {
        let managed = existing.managed;
        let Some(spec) = managed.spec.as_ref().filter(counts) else { continue };
        if managed.is_for_record {
            let record = store.get(&managed.policy_name).filter(|record| record.metadata.uid == managed.policy_uid);
            if let Some(state) = record.and_then(|record| ownership.add_record(record)) {
                state.own_rules.push(Rule { existing, spec, policy: None });
            }
        } else {
            ownership.add_rule(Rule { existing, spec, policy: engine.owner(managed).map(|policy| &**policy) });
        }
    }
    ownership.states
}

struct Ownership<'a> {
    engine: &'a PolicyEngine,
    store: &'a Store,
    states: HardwareStates<'a>,
    /// By a rule's UID, the records that list it.
    recorded: HashMap<&'a str, Vec<&'a Arc<Record>>>,
}

impl<'a> Ownership<'a> {
    fn add_record(&mut self, record: &'a Arc<Record>) -> Option<&mut HardwareState<'a>> {
        Some(match self.states.entry(record.metadata.name.as_str().into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(HardwareState::new(self.engine.fleet(), Hardware::of_record(&record.spec)?, Some(record)))
            }
        })
    }

    fn add_rule(&mut self, rule: Rule<'a>) {
        for hardware in self.hardware_under(&rule) {
            let state = match self.store.of(&hardware) {
                Some(record) => self.add_record(record),
                None => {
                    let (name, new) = (hardware.record_name(), HardwareState::new(self.engine.fleet(), hardware, None));
                    Some(self.states.entry(name.into()).or_insert(new))
                }
            };
            state.into_iter().for_each(|state| state.rules.push(rule));
        }
    }

    fn hardware_under(&self, rule: &Rule<'a>) -> BTreeSet<Hardware> {
        let (fleet, target) = (self.engine.fleet(), &rule.spec.target);
        let recorded = self.recorded.get(rule.existing.uid).into_iter().flatten();
        let mut recorded: BTreeSet<_> = recorded.filter_map(|record| Hardware::of_record(&record.spec)).collect();
        let matches = |location: &Location<'_>| rule.policy.is_some_and(|policy| self.engine.matches(policy, location));
        let Some(id) = target.device_id() else {
            // The other devices under a pool's rule are healthy, and need no record.
            let matching = rule.policy.into_iter().flat_map(|policy| self.engine.matches_in(policy, target.pool()));
            recorded.extend(matching.map(|location| self.hardware_at(&location)));
            if recorded.is_empty() {
                let suspects = fleet.locations_in(target.pool()).take(MAX_SUSPECTS);
                recorded.extend(suspects.map(|location| self.hardware_at(&location)));
            }
            return recorded;
        };
        let holder = fleet.location(&id);
        let identity = rule.spec.identity.as_ref().filter(|_| !rule.existing.managed.notes.is_identity_shared);
        // A rule with no identity stays with its hardware until it is needed for other hardware under that name.
        // Both records may list it for a while after that.
        if let Some(holder) = holder.filter(|_| identity.is_none()) {
            let is_holder = |known: &Hardware| known.includes(holder.slice, holder.device);
            if matches(&holder) || recorded.iter().any(is_holder) {
                recorded.retain(is_holder);
            }
        }
        if !recorded.is_empty() {
            return recorded;
        }
        let Some(identity) = identity else {
            return [holder.map_or(Hardware::Named(id), |holder| self.hardware_at(&holder))].into();
        };
        let identified = Hardware::Identified {
            driver: id.driver.to_string(),
            identity: identity.strip_prefix(PARENT_UUID).map_or(identity.to_string(), |rest| format!("{UUID}{rest}")),
        };
        let location = holder.filter(|holder| identified.includes(holder.slice, holder.device));
        let location = location.or_else(|| fleet.locate(&id.driver, identity).next());
        [location.map_or(identified, |location| self.hardware_at(&location))].into()
    }

    /// By the first identity that tells the device from others, and otherwise by its name.
    fn hardware_at(&self, location: &Location<'_>) -> Hardware {
        let Location { slice, device, .. } = *location;
        let followed = self.engine.policies().filter_map(|policy| policy.identity());
        let attributes = self.store.attributes().iter().map(String::as_str).chain(followed);
        let others = attributes.filter(|attribute| ![UUID, PARENT_UUID].contains(attribute)).filter_map(|attribute| {
            let identity = format!("{attribute}={}", hardware::value(slice, device, attribute)?);
            Some(Hardware::Identified { driver: slice.driver().to_owned(), identity })
        });
        let by_uuid = Some(Hardware::of(slice, device)).filter(|it| matches!(it, Hardware::Identified { .. }));
        let is_telling = |hardware: &Hardware| {
            let node = self.store.of(hardware).map(|record| record.status.node.as_str());
            is_among(&locate(self.engine.fleet(), hardware, node), device)
        };
        by_uuid.into_iter().chain(others).find(is_telling).unwrap_or_else(|| Hardware::Named(id_of(location)))
    }
}

/// Where the hardware is published. An identity that several nodes publish stands only for what `last_node` does.
fn locate<'a>(fleet: &'a Fleet, hardware: &Hardware, last_node: Option<&str>) -> Vec<Location<'a>> {
    let (driver, identity) = match hardware {
        Hardware::Named(id) => return fleet.location(id).into_iter().collect(),
        Hardware::Identified { driver, identity } => (driver, identity),
    };
    let mut locations: Vec<_> = fleet.locate(driver, identity).collect();
    let whole_devices = locations.len();
    let parent =
        identity.strip_prefix(UUID).filter(|rest| rest.starts_with('=')).map(|it| format!("{PARENT_UUID}{it}"));
    for partition in parent.iter().flat_map(|parent| fleet.locate(driver, parent)) {
        if !is_among(&locations[..whole_devices], partition.device) {
            locations.push(partition);
        }
    }
    // A driver may publish a GPU once more for passthrough, under another `uuid`.
    for index in 0..whole_devices {
        let whole = locations[index];
        let address = |device| hardware::value(whole.slice, device, PCI_ADDRESS);
        let is_passthrough = |device: &&Device| matches!(whole.slice.attribute(device, "type"), Some(Value::String(it)) if *it == "vfio");
        for device in whole.slice.devices().iter().filter(is_passthrough) {
            if address(device).is_some() && address(device) == address(whole.device) && !is_among(&locations, device) {
                locations.push(Location { device, ..whole });
            }
        }
    }
    if locations.iter().any(|location| location.device.node_name() != locations[0].device.node_name()) {
        locations.retain(|location| location.device.node_name().is_some_and(|node| Some(node) == last_node));
    }
    locations
}
