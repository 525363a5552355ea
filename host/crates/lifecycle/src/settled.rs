//! Remembers what a plan with nothing to send was made from.
//!
//! A step visits every device that is out of service, while most events are about healthy nodes. Those events cannot
//! change the plan, so the leader keeps it.

use std::time::Instant;

use lazaret_policy::{Gates, Places, PoolId};

use crate::api::DeviceRecordStatus;
use crate::engine::Plan;
use crate::hardware::Hardware;
use crate::ownership::HardwareState;

pub(crate) struct Settled {
    /// The pools and nodes that the steps may have read.
    places: Places,
    gates: Gates,
    until: Option<Instant>,
}

impl Settled {
    /// `None` if the plan has a request to send, since the caller may not have room for it yet.
    pub fn new<'a>(plan: &Plan, gates: &Gates, states: impl Iterator<Item = &'a HardwareState<'a>>) -> Option<Self> {
        plan.has_no_requests().then(|| {
            let mut places = Places::default();
            states.for_each(|state| add_places(&mut places, state));
            Self { places, gates: gates.clone(), until: plan.next }
        })
    }

    pub fn holds(&self, changes: &Places, gates: &Gates, now: Instant) -> bool {
        self.until.is_none_or(|until| now < until)
            && *gates == Gates { wall_clock: gates.wall_clock, ..self.gates.clone() }
            && !changes.overlaps(&self.places)
    }
}

fn add_places(places: &mut Places, state: &HardwareState<'_>) {
    let targets = state.rules.iter().chain(&state.own_rules).map(|rule| rule.spec.target.pool());
    places.pools.extend(state.locations.iter().map(|location| location.id).chain(targets).cloned());
    if let Hardware::Named(id) = &state.hardware {
        places.pools.insert(PoolId { driver: id.driver.clone(), pool: id.pool.clone() });
    }
    let present = state.locations.iter().filter_map(|location| location.device.node_name());
    for node in present.chain(state.record.into_iter().flat_map(|record| recorded_nodes(&record.status))) {
        if !places.nodes.contains(node) {
            places.nodes.insert(node.to_owned());
        }
    }
}

fn recorded_nodes(status: &DeviceRecordStatus) -> impl Iterator<Item = &str> {
    status.repair.iter().map(|repair| repair.node.as_str()).chain([status.node.as_str()])
}
