//! Counts the distinct devices under a set of rules, which is what a budget limits, or for `Node` their nodes.

use hashbrown::{HashMap, HashSet};
use lazaret_core::devices::Name;

use super::context::PolicyContext;
use crate::api::Granularity;
use crate::model::fleet::PoolId;
use crate::model::ledger::Entry;
use crate::model::rule::{RuleSpec, Target};

#[derive(Default)]
pub(super) struct Coverage {
    /// The devices that have rules of their own.
    devices: HashSet<Target>,
    /// Empty unless a rule may cover a whole pool.
    pools: HashMap<PoolId, PoolCoverage>,
    may_cover_pools: bool,
    total: usize,
    /// Takes the place of `devices` and `pools` if the policy taints nodes.
    nodes: Option<HashSet<Name>>,
}

#[derive(Default)]
struct PoolCoverage {
    /// The pool's size, if a rule covers all of it.
    whole: Option<usize>,
    /// How many of the devices that the pool lists have rules of their own.
    devices: usize,
}

impl PoolCoverage {
    fn present(&self) -> usize {
        self.whole.unwrap_or(0).max(self.devices)
    }
}

impl Coverage {
    /// The devices under those of the policy's rules that `counts` picks.
    pub fn of(context: &PolicyContext<'_>, counts: impl Fn(&Entry) -> bool) -> Self {
        let rules = context.rules().filter(|(entry, _)| counts(entry));
        if context.policy.taints_nodes() {
            let nodes: HashSet<_> = rules.filter_map(|(entry, _)| entry.managed.notes.node.clone()).collect();
            return Self { total: nodes.len(), nodes: Some(nodes), ..Self::default() };
        }
        let may_cover_pools = context.policy.spec.granularity == Granularity::Pool
            || context.rules().any(|(_, spec)| spec.target.device().is_none());
        let mut coverage = Self { may_cover_pools, ..Self::default() };
        coverage.devices.reserve(context.rules().count());
        for (entry, spec @ RuleSpec { target, .. }) in rules {
            let is_listed = |name: &Name| context.fleet.pool(target.pool()).is_some_and(|it| it.device(name).is_some());
            match target.device() {
                // A pool's size leaves out a tainted device that the pool does not list.
                Some(name) if may_cover_pools && !is_listed(name) => coverage.add_device_alone(target),
                _ => coverage.add(spec, context.size(target, entry.managed.notes.devices)),
            }
        }
        coverage
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// How much of the budget one more rule would take. `pool_size` counts only for a pool's rule.
    pub fn cost(&self, spec: &RuleSpec, pool_size: usize) -> usize {
        match &self.nodes {
            Some(nodes) => usize::from(spec.on_node.as_ref().is_none_or(|node| !nodes.contains(node))),
            None => self.cost_in_devices(&spec.target, pool_size),
        }
    }

    pub fn cost_in_devices(&self, target: &Target, pool_size: usize) -> usize {
        let pool = self.pools.get(target.pool());
        match target.device() {
            Some(_) => usize::from(!self.devices.contains(target) && pool.is_none_or(|pool| pool.whole.is_none())),
            None => pool_size.saturating_sub(pool.map_or(0, PoolCoverage::present)),
        }
    }

    pub fn add(&mut self, RuleSpec { target, on_node, .. }: &RuleSpec, pool_size: usize) {
        if let Some(nodes) = &mut self.nodes {
            self.total += usize::from(on_node.clone().is_none_or(|node| nodes.insert(node)));
            return;
        }
        if !self.may_cover_pools {
            return self.add_device_alone(target);
        }
        let pool = self.pools.entry(target.pool().clone()).or_default();
        self.total -= pool.present();
        match target.device() {
            Some(_) => pool.devices += usize::from(self.devices.insert(target.clone())),
            None => pool.whole = pool.whole.max(Some(pool_size)),
        }
        self.total += pool.present();
    }

    /// Adds a device that no pool's rule can cover.
    fn add_device_alone(&mut self, target: &Target) {
        self.total += usize::from(self.devices.insert(target.clone()));
    }
}
