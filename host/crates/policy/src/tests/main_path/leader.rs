//! The leader's caches and watches, around the real engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_core::devices::{Rule, Slice};

use super::Bug;
use super::cluster::{Cluster, NODES, Spec, Templates};
use crate::confirm::Outdated;
use crate::{Policy, PolicyEngine, PolicyObject};

/// The longest that a watch can be silent before the leader notices.
pub const MAX_SILENCE: Duration = Duration::from_secs(45);

pub const WATCHES: [Outdated; 5] = [
    Outdated::DeviceTaintPolicy,
    Outdated::ResourceSlice,
    Outdated::Node,
    Outdated::NodeInspection,
    Outdated::DeviceTaintRule,
];

pub struct Leader {
    pub engine: PolicyEngine,
    /// The policy as the watch last showed it.
    pub spec: Option<Spec>,
    pub rules: BTreeMap<String, Arc<Rule>>,
    slices: [Option<Arc<Slice>>; 2],
    /// The watches that deliver nothing, and since when.
    silent: Option<(Vec<Outdated>, Instant)>,
    bug: Option<Bug>,
}

impl Leader {
    pub fn new(bug: Option<Bug>) -> Self {
        let engine = match bug {
            Some(Bug::AgentsAreNeverPinged) => PolicyEngine::for_snapshot(),
            _ => PolicyEngine::default(),
        };
        Self { engine, spec: None, rules: BTreeMap::new(), slices: [None, None], silent: None, bug }
    }

    pub fn silence(&mut self, watches: Vec<Outdated>, now: Instant) {
        self.silent.get_or_insert((watches, now));
    }

    pub fn end_silence(&mut self) {
        self.silent = None;
    }

    /// Brings every cache up to date whose watch is not silent.
    pub fn watch(&mut self, cluster: &Cluster, templates: &mut Templates) {
        if let Some((_, since)) = self.silent.take_if(|(_, since)| cluster.now >= *since + MAX_SILENCE) {
            self.engine.pause_timers(since + MAX_SILENCE);
        }
        let silent = self.silent.as_ref().map(|(watches, _)| watches.clone()).unwrap_or_default();
        if !silent.contains(&Outdated::DeviceTaintPolicy) && self.spec != cluster.spec {
            self.spec = cluster.spec;
            match self.spec.and_then(|spec| self.decode(spec, &cluster.policy(spec, templates))) {
                Some(policy) => self.engine.set_policy(policy),
                None => self.engine.remove_policy("p"),
            }
        }
        for (index, name) in NODES.into_iter().enumerate() {
            let (slice, node) = (cluster.slice(index, templates), cluster.node(index, templates));
            if !silent.contains(&Outdated::ResourceSlice) && self.slices[index].as_ref() != Some(&slice) {
                self.engine.change_slices([(self.slices[index].replace(slice.clone()), Some(slice))]);
            }
            if !silent.contains(&Outdated::Node) && self.engine.fleet().node(name) != Some(&node) {
                self.engine.set_node(name, Some(node));
            }
            let inspection = &cluster.machines[index].inspection;
            if !silent.contains(&Outdated::NodeInspection)
                && self.engine.fleet().inspections.get(name) != inspection.as_ref()
                && inspection
                    .as_ref()
                    .is_none_or(|it| self.engine.take_if_routine(it, cluster.now, cluster.wall_clock()).is_none())
            {
                self.engine.set_inspection(name, inspection.clone());
            }
        }
        if !silent.contains(&Outdated::DeviceTaintRule) {
            let cached = std::mem::replace(&mut self.rules, cluster.rules.clone());
            let is_gone = |rule: &&Arc<Rule>| self.rules.get(rule.name()).is_none_or(|now| now.uid() != rule.uid());
            cached.values().filter(is_gone).for_each(|rule| self.engine.ledger.forget(rule, cluster.now));
            let is_new = |rule: &&Arc<Rule>| cached.get(rule.name()) != Some(rule);
            self.rules.values().filter(is_new).for_each(|rule| self.engine.ledger.observe(rule));
        }
    }

    fn decode(&self, spec: Spec, (object, policy): &(Arc<PolicyObject>, Arc<Policy>)) -> Option<Policy> {
        match self.bug.filter(|_| spec.has_later_field) {
            Some(Bug::UndecodablePolicyCountsAsDeleted) => None,
            Some(Bug::UndecodablePolicyLosesPaused) => {
                let mut object = PolicyObject::clone(object);
                object.spec["mode"].take();
                Some(Policy::from_object(&object))
            }
            _ => Some(Policy::clone(policy)),
        }
    }
}
