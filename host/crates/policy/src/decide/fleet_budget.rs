//! Shares `--max-tainted-devices` and `--max-affected-nodes` among the policies.

use hashbrown::HashSet;
use lazaret_core::devices::{DeviceId, Effect};

use super::Limit;
use crate::api::FleetBudget;
use crate::model::fleet::Fleet;
use crate::model::gates::Limits;
use crate::model::ledger::RuleLedger;
use crate::model::rule::RuleSpec;

/// The devices that any rule of ours takes out of service, and their nodes. It counts nothing if neither is limited.
pub struct FleetUsage<'a> {
    fleet: &'a Fleet,
    max_devices: Option<usize>,
    max_nodes: Option<usize>,
    devices: HashSet<DeviceId>,
    nodes: HashSet<&'a str>,
    /// The devices under pools' rules that their pools do not list at the moment.
    unlisted: usize,
}

impl Limits {
    /// The shares are of all published devices, and of the nodes that have any.
    fn fleet_counts(&self, fleet: &Fleet) -> (Option<usize>, Option<usize>) {
        (
            self.max_tainted_devices.map(|it| it.of(fleet.device_count())),
            self.max_affected_nodes.map(|it| it.of(fleet.node_count())),
        )
    }

    pub fn fleet_budget(&self, fleet: &Fleet) -> FleetBudget {
        let (count, (devices, nodes)) = (|it: usize| i64::try_from(it).unwrap_or(i64::MAX), self.fleet_counts(fleet));
        FleetBudget {
            max_tainted_devices: devices.map(count),
            max_affected_nodes: nodes.map(count),
            max_draining: count(self.max_draining),
        }
    }
}

impl<'a> FleetUsage<'a> {
    /// A rule counts from before it is created until it is known to be gone.
    pub fn new(fleet: &'a Fleet, ledger: &'a RuleLedger, limits: &Limits) -> Self {
        let (max_devices, max_nodes) = limits.fleet_counts(fleet);
        let mut usage =
            Self { fleet, max_devices, max_nodes, devices: HashSet::new(), nodes: HashSet::new(), unlisted: 0 };
        let is_limited = max_devices.or(max_nodes).is_some();
        for managed in ledger.entries().filter(|entry| is_limited && entry.may_exist()).map(|entry| &entry.managed) {
            let Some(spec) = managed.spec.as_ref().filter(|spec| spec.taint.effect != Effect::None) else { continue };
            let devices = usage.under(spec);
            if spec.target.device().is_none() {
                usage.unlisted += managed.notes.devices.saturating_sub(devices.len());
            }
            usage.add(devices);
            usage.nodes.extend(managed.notes.node.as_deref());
        }
        usage
    }

    /// How many devices and how many nodes count against the budgets.
    pub fn used(&self) -> (usize, usize) {
        (self.devices.len() + self.unlisted, self.nodes.len())
    }

    pub(super) fn add_rule(&mut self, spec: &RuleSpec) {
        self.add(self.under(spec));
    }

    pub(super) fn refusal_of(&self, spec: &RuleSpec) -> Option<Limit> {
        self.refusal(self.under(spec).into_iter())
    }

    /// Each device comes with its node.
    pub fn add(&mut self, devices: impl IntoIterator<Item = (DeviceId, Option<&'a str>)>) {
        for (device, node) in devices {
            self.devices.insert(device);
            self.nodes.extend(node);
        }
    }

    /// The limit that tainting these devices too would exceed. Devices that are out already cost nothing.
    pub fn refusal(&self, devices: impl Iterator<Item = (DeviceId, Option<&'a str>)>) -> Option<Limit> {
        let new: Vec<_> = devices.filter(|(device, _)| !self.devices.contains(device)).collect();
        let nodes: HashSet<_> = new.iter().filter_map(|(_, node)| node.filter(|it| !self.nodes.contains(it))).collect();
        let exceeds = |max: Option<usize>, used, more| more > 0 && max.is_some_and(|max| used + more > max);
        let over_devices = exceeds(self.max_devices, self.devices.len() + self.unlisted, new.len());
        let over_nodes = exceeds(self.max_nodes, self.nodes.len(), nodes.len());
        over_devices.then_some(Limit::FleetDevices).or(over_nodes.then_some(Limit::FleetNodes))
    }

    fn under(&self, spec: &RuleSpec) -> Vec<(DeviceId, Option<&'a str>)> {
        if self.max_devices.or(self.max_nodes).is_none() || spec.taint.effect == Effect::None {
            return Vec::new();
        }
        match spec.target.device_id() {
            // A Node's taint takes all its devices out of service.
            Some(id) if let Some(node) = spec.on_node.as_ref().and_then(|node| self.fleet.node(node)) => {
                let others = self.fleet.locations_on(&node.name).map(|it| it.slice.device_id(it.device));
                others.filter(|other| *other != id).chain([id.clone()]).map(|id| (id, Some(&*node.name))).collect()
            }
            Some(id) => {
                let node = self.fleet.location(&id).and_then(|location| location.device.node_name());
                vec![(id, node)]
            }
            None => {
                let locations = self.fleet.locations_in(spec.target.pool());
                locations.map(|it| (it.slice.device_id(it.device), it.device.node_name())).collect()
            }
        }
    }
}
