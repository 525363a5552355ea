//! One policy's matches and counts across the fleet, kept up to date pool by pool.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{DeviceId, Name, Slice};

use super::cel_budget::CelBudget;
use super::delays::{Hardware, hardware};
use super::device::{Scope, SliceEvaluator};
use super::names::NameOverrides;
use super::node_scope::NodesInScope;
use super::selectors::Selectors;
use super::timers::Timers;
use crate::api::PolicyProblem;
use crate::model::fleet::{Fleet, FleetPool, PoolId};
use crate::model::policy::Policy;

#[derive(Default)]
pub(crate) struct PolicyMatches {
    pub in_scope: usize,
    /// Empty unless the policy taints nodes.
    pub nodes_in_scope: NodesInScope,
    pub unknown: usize,
    /// For each pool with unknown devices.
    pub unknown_samples: BTreeMap<PoolId, UnknownSample>,
    /// For each pool with devices whose node lacks the plugin's signal. They are not among the unknown.
    pub absent: BTreeMap<PoolId, AbsentSignal>,
    /// No match counts before this, because nodes may have published some under a shorter `raiseAfter`.
    pub not_before: Option<Instant>,
    pub cel: CelBudget,
    pub names: NameOverrides,
    /// The pools with devices whose CEL is waiting for credit.
    backlog: BTreeSet<PoolId>,
    by_pool: HashMap<PoolId, PoolMatches>,
    in_scope_by_pool: HashMap<Arc<PoolId>, usize>,
}

#[derive(Default)]
struct PoolMatches {
    /// Sorted by the device's name.
    matches: Vec<Match>,
    timers: Timers<Hardware>,
}

pub(crate) struct Match {
    pub device: Name,
    pub node: Option<Name>,
    pub identity: Option<Name>,
    pub reason: Cow<'static, str>,
    pub since: Instant,
}

/// The first of a pool's unknown devices.
pub(crate) struct UnknownSample {
    pub device: DeviceId,
    pub reason: Cow<'static, str>,
    /// What its inspector reports.
    pub problem: Option<PolicyProblem>,
    count: usize,
}

pub(crate) struct AbsentSignal {
    pub devices: Vec<Name>,
    /// That of the first device.
    pub reason: Cow<'static, str>,
}

/// A plugin says that a signal is absent by the start of its reason, which the inspector puts after the plugin's name.
pub(crate) fn is_absent(reason: &str) -> bool {
    reason.split_once(": ").is_some_and(|(_, reason)| reason.starts_with("absent: "))
}

/// Whether the hardware lacks the signal. An exporter may still be starting, and the kernel's log only needs its flag.
pub(crate) fn is_absent_for_good(reason: &str) -> bool {
    is_absent(reason) && !["exporter ", "--kernel-log"].iter().any(|source| reason.contains(source))
}

impl PolicyMatches {
    pub fn new(cel: CelBudget) -> Self {
        Self { cel, ..Self::default() }
    }

    pub fn evaluator<'a>(
        &'a self,
        policy: &'a Policy,
        fleet: &'a Fleet,
        pool: &FleetPool,
        slice: &'a Slice,
    ) -> SliceEvaluator<'a> {
        let selectors = Selectors { policy, classes: &fleet.classes, budget: &self.cel };
        SliceEvaluator::new(fleet, selectors, &self.names, pool, slice)
    }

    /// Returns the pools that must be evaluated again.
    pub fn set_names(&mut self, names: NameOverrides) -> BTreeSet<PoolId> {
        if names == self.names {
            return BTreeSet::new();
        }
        let earlier = std::mem::replace(&mut self.names, names);
        let devices = earlier.devices().chain(self.names.devices());
        devices.map(|id| PoolId { driver: id.driver.clone(), pool: id.pool.clone() }).collect()
    }

    pub fn is_behind(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Evaluates pools of the backlog for as long as the policy has credit.
    pub fn catch_up(&mut self, policy: &Policy, fleet: &Fleet, now: Instant) {
        while self.cel.has_credit()
            && let Some(id) = self.backlog.pop_first()
        {
            self.update(policy, fleet, &id, now);
        }
        self.cel.set_behind(self.is_behind(), now);
        self.cel.prune(fleet.pools().flat_map(|(_, pool)| pool.slices()).map(|slice| &**slice));
    }

    /// In no particular order.
    pub fn pools(&self) -> impl Iterator<Item = (&PoolId, &[Match])> {
        self.by_pool.iter().map(|(id, pool)| (id, &*pool.matches))
    }

    pub fn in_pool(&self, id: &PoolId) -> &[Match] {
        self.by_pool.get(id).map_or(&[], |pool| &pool.matches)
    }

    pub fn get(&self, id: &PoolId, device: &str) -> Option<&Match> {
        let matches = self.in_pool(id);
        matches.binary_search_by(|found| found.device.as_str().cmp(device)).ok().map(|index| &matches[index])
    }

    /// Takes `gap` out of every match's age.
    pub fn skip(&mut self, gap: Duration) {
        for pool in self.by_pool.values_mut() {
            pool.timers.skip(gap);
            pool.matches.iter_mut().for_each(|found| found.since += gap);
        }
    }

    /// Evaluates one pool again.
    pub fn update(&mut self, policy: &Policy, fleet: &Fleet, id: &PoolId, now: Instant) {
        self.in_scope -= self.in_scope_by_pool.remove(id).unwrap_or(0);
        self.unknown -= self.unknown_samples.remove(id).map_or(0, |sample| sample.count);
        self.nodes_in_scope.remove(id);
        self.absent.remove(id);
        self.backlog.remove(id);
        self.cel.take_refusal();
        let mut timers = self.by_pool.remove(id).unwrap_or_default().timers;
        let Some(pool) = fleet.pool(id).filter(|_| policy.covers_pool(&id.driver, &id.pool)) else { return };

        let (mut in_scope, mut matches, mut sample) = (0, Vec::new(), None::<UnknownSample>);
        let (mut absent, mut nodes) = (None, BTreeSet::new());
        for slice in pool.slices() {
            let evaluator = self.evaluator(policy, fleet, pool, slice);
            for device in slice.devices() {
                let evaluation = evaluator.evaluate(device);
                in_scope += usize::from(evaluation.scope == Scope::Counted);
                if evaluation.scope == Scope::Counted && policy.taints_nodes() && evaluator.counts_its_node(device) {
                    nodes.extend(device.node_name());
                }
                let reason = evaluation.finding.reason;
                match evaluation.finding.verdict {
                    Verdict::Match => {
                        let key = hardware(policy, slice, device);
                        let (name, identity) = (key.0.device.clone(), key.1.clone());
                        let (node, since) = (device.node_name().map(Name::from), timers.observe(key, (), now));
                        matches.push(Match { device: name, node, identity, reason, since });
                    }
                    Verdict::Unknown if is_absent(&reason) => {
                        let first = || AbsentSignal { devices: Vec::new(), reason };
                        absent.get_or_insert_with(first).devices.push(slice.device_id(device).device);
                    }
                    Verdict::Unknown if evaluation.finding.settling.is_none() => {
                        let first = || UnknownSample {
                            device: slice.device_id(device),
                            reason,
                            problem: evaluator.problem.cloned(),
                            count: 0,
                        };
                        sample.get_or_insert_with(first).count += 1;
                    }
                    _ => {}
                }
            }
        }
        timers.end_round();
        matches.sort_by(|a, b| a.device.cmp(&b.device));
        self.backlog.extend(self.cel.take_refusal().then(|| id.clone()));
        self.unknown += sample.as_ref().map_or(0, |sample| sample.count);
        self.in_scope += in_scope;
        self.nodes_in_scope.add(id, nodes);
        self.in_scope_by_pool.extend((in_scope > 0).then(|| (pool.id.clone(), in_scope)));
        self.by_pool.extend((!matches.is_empty()).then(|| (id.clone(), PoolMatches { matches, timers })));
        self.absent.extend(absent.map(|absent| (id.clone(), absent)));
        self.unknown_samples.extend(sample.map(|sample| (id.clone(), sample)));
    }
}
