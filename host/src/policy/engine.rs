//! All that the leader knows, as plain data. An event costs the pools that it touches.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::Policy;
use super::decide::{self, Decision, Timers};
use super::fleet::{Fleet, PoolId};
use super::gates::Gates;
use super::ledger::Ledger;
use super::survey::Survey;
use super::views::{Inspection, Node};
use crate::devices::{Class, Slice};

#[derive(Default)]
pub(crate) struct Engine {
    pub ledger: Ledger,
    fleet: Fleet,
    /// By name.
    policies: BTreeMap<String, Surveyed>,
    timers: Timers,
    stale_pools: HashSet<PoolId>,
}

pub(super) struct Surveyed {
    pub policy: Arc<Policy>,
    pub survey: Survey,
    is_stale: bool,
}

impl Engine {
    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.policies.values().map(|surveyed| &surveyed.policy)
    }

    pub fn policy(&self, name: &str) -> Option<&Arc<Policy>> {
        self.policies.get(name).map(|surveyed| &surveyed.policy)
    }

    pub fn set_policy(&mut self, policy: Policy) {
        // Matches keep their age across an edit, unless it changes what a match means.
        let earlier = self.policies.remove(&policy.name);
        let earlier =
            earlier.filter(|earlier| earlier.policy.uid == policy.uid && earlier.policy.digest == policy.digest);
        let survey = earlier.map(|earlier| earlier.survey).unwrap_or_default();
        self.policies.insert(policy.name.clone(), Surveyed { policy: Arc::new(policy), survey, is_stale: true });
    }

    pub fn remove_policy(&mut self, name: &str) {
        self.policies.remove(name);
    }

    /// A slice was added, changed or deleted.
    pub fn change_slice(&mut self, old: Option<&Slice>, new: Option<Arc<Slice>>) {
        let new = new.map(|slice| (PoolId::of(&slice), slice));
        if let Some(old) = old
            && let id = PoolId::of(old)
            && new.as_ref().is_none_or(|(new_id, _)| *new_id != id)
        {
            self.fleet.put_slice(&id, old.name(), None);
            self.stale_pools.insert(id);
        }
        if let Some((id, slice)) = new {
            self.fleet.put_slice(&id, slice.name(), Some(slice.clone()));
            self.stale_pools.insert(id);
        }
    }

    pub fn set_class(&mut self, name: &str, class: Option<&Class>) {
        match class {
            Some(class) => self.fleet.classes.set(class),
            None => self.fleet.classes.remove(name),
        }
        for surveyed in self.policies.values_mut() {
            surveyed.is_stale |= surveyed.policy.spec.device_selector.device_class_name.as_deref() == Some(name);
        }
    }

    pub fn set_node(&mut self, name: &str, node: Option<Arc<Node>>) {
        match node {
            Some(node) => self.fleet.nodes.insert(name.to_owned(), node),
            None => self.fleet.nodes.remove(name),
        };
        self.stale_pools.extend(self.fleet.pools_on(name).iter().cloned());
    }

    pub fn set_inspection(&mut self, node: &str, inspection: Option<Arc<Inspection>>) {
        match inspection {
            Some(inspection) => self.fleet.inspections.insert(node.to_owned(), inspection),
            None => self.fleet.inspections.remove(node),
        };
        self.stale_pools.extend(self.fleet.pools_on(node).iter().cloned());
    }

    /// Takes the verdicts that plugins reached in this process, on `slices`.
    pub fn set_local_inspection(&mut self, inspection: Inspection, slices: &[Arc<Slice>]) {
        self.fleet.local = inspection;
        self.stale_pools.extend(slices.iter().map(|slice| PoolId::of(slice)));
    }

    /// Time in which the caches could not be trusted brings no release nearer.
    pub(super) fn lose_sight(&mut self) {
        self.timers = Timers::default();
    }

    /// The `most` urgent writes. The caller must have complete, live caches.
    pub fn decide(&mut self, gates: &Gates, most: usize, now: Instant) -> Decision {
        let attributes = self.policies().filter_map(|policy| policy.identity()).map(str::to_owned).collect();
        self.fleet.index_identities(attributes);
        let stale_pools = std::mem::take(&mut self.stale_pools);
        for Surveyed { policy, survey, is_stale } in self.policies.values_mut() {
            // A stale pool that has gone is not among the fleet's.
            let all = std::mem::take(is_stale).then(|| self.fleet.pools().map(|(id, _)| id)).into_iter().flatten();
            for id in all.filter(|id| !stale_pools.contains(id)).chain(&stale_pools) {
                survey.update(policy, &self.fleet, id, now);
            }
        }
        self.ledger.tidy(now);
        decide::decide(self.policies.values(), &self.fleet, &self.ledger, &mut self.timers, gates, most, now)
    }
}
