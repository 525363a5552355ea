//! All that the leader knows, as plain data. After an event, only the pools that it touches are evaluated again.

mod changes;
mod discovered;
mod inspections;
mod queries;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use lazaret_core::devices::{Class, Device, Name, Slice};

pub use self::inspections::Routine;
use crate::confirm::Evidence;
use crate::decide::{Decision, Inputs, RuleTimers, decide};
use crate::evaluate::cel_budget::{CelBudget, REFILL_TIME};
use crate::evaluate::device::Evaluation;
use crate::evaluate::matches::PolicyMatches;
use crate::evaluate::names::NameOverrides;
use crate::evaluate::timers::Pause;
use crate::model::action::Action;
use crate::model::agents::Sighting;
use crate::model::directives::Directives;
use crate::model::fleet::{Fleet, FleetPool, PoolId};
use crate::model::gates::Gates;
use crate::model::inspection::Inspection;
use crate::model::ledger::RuleLedger;
use crate::model::places::Places;
use crate::model::policy::Policy;
use crate::model::views::Node;

/// A slice before and after it was added, changed or deleted.
pub type SliceChange = (Option<Arc<Slice>>, Option<Arc<Slice>>);

#[derive(Default)]
pub struct PolicyEngine {
    pub ledger: RuleLedger,
    /// For the next decision.
    pub directives: Arc<Directives>,
    /// The attributes that records identify hardware by.
    followed: BTreeSet<String>,
    fleet: Fleet,
    /// By name.
    policies: BTreeMap<String, PolicyState>,
    timers: RuleTimers,
    /// The pools that every policy has to evaluate again.
    stale_pools: HashSet<PoolId>,
    /// What [`Self::take_changes`] returns next.
    changed: Option<Places>,
    /// The nodes whose agents have written since the last decision.
    agent_writes: BTreeSet<String>,
    pause: Pause,
    /// The UIDs of the policies that were deleted with `--cascade=orphan`.
    orphaning: HashSet<String>,
    has_decided: bool,
    is_snapshot: bool,
}

struct PolicyState {
    policy: Arc<Policy>,
    matches: PolicyMatches,
    /// Whether the policy has to evaluate every pool again.
    is_stale: bool,
    stale_pools: HashSet<PoolId>,
    /// Whether an edit since the last decision has made `raiseAfter` longer.
    is_raise_longer: bool,
}

impl PolicyEngine {
    /// An engine for a command, which works from lists. It pings no agent, and puts no limit on CEL.
    pub fn for_snapshot() -> Self {
        Self { is_snapshot: true, ..Self::default() }
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.policies.values().map(|state| &state.policy)
    }

    pub fn policy(&self, name: &str) -> Option<&Arc<Policy>> {
        self.policies.get(name).map(|state| &state.policy)
    }

    /// Each policy's verdict on a device, as of the last [`Self::refresh`] or decision.
    pub fn evaluate<'a>(
        &'a self,
        pool: &'a FleetPool,
        slice: &'a Slice,
        device: &'a Device,
    ) -> impl Iterator<Item = (&'a Policy, Evaluation)> {
        self.policies.values().map(move |PolicyState { policy, matches, .. }| {
            (&**policy, matches.evaluator(policy, &self.fleet, pool, slice).evaluate(device))
        })
    }

    pub fn set_policy(&mut self, policy: Policy) {
        self.orphaning.extend(policy.is_orphaning.then(|| policy.uid.clone()));
        // Matches keep their age across an edit, unless it changes what a match means.
        let earlier = self.policies.remove(&policy.name);
        let earlier =
            earlier.filter(|earlier| earlier.policy.uid == policy.uid && earlier.policy.digest == policy.digest);
        let is_raise_longer = earlier
            .as_ref()
            .is_some_and(|earlier| earlier.is_raise_longer || earlier.policy.raise_after < policy.raise_after);
        let budget = || if self.is_snapshot { CelBudget::unlimited() } else { CelBudget::default() };
        let matches = earlier.map_or_else(|| PolicyMatches::new(budget()), |earlier| earlier.matches);
        let stale_pools = HashSet::new();
        let state = PolicyState { policy: Arc::new(policy), matches, is_stale: true, stale_pools, is_raise_longer };
        self.policies.insert(state.policy.name.clone(), state);
    }

    pub fn remove_policy(&mut self, name: &str) {
        self.policies.remove(name);
        self.changed = None;
    }

    /// Each pool is put together once, however many of its slices have changed.
    pub fn change_slices(&mut self, changes: impl IntoIterator<Item = SliceChange>) {
        let mut by_pool = HashMap::<PoolId, HashMap<Name, Option<Arc<Slice>>>>::new();
        for (old, new) in changes {
            for (slice, exists) in old.map(|old| (old, false)).into_iter().chain(new.map(|new| (new, true))) {
                by_pool.entry(PoolId::of(&slice)).or_default().insert(slice.name().into(), exists.then_some(slice));
            }
        }
        for (id, slices) in by_pool {
            self.put_slices(&id, slices);
            self.touch_pool(id);
        }
    }

    pub fn set_class(&mut self, name: &str, class: Option<&Class>) {
        match class {
            Some(class) => self.fleet.classes.set(class),
            None => self.fleet.classes.remove(name),
        }
        for state in self.policies.values_mut() {
            if state.policy.spec.device_selector.device_class_name.as_deref() == Some(name) {
                state.matches.cel.forget_class();
                state.is_stale = true;
            }
        }
    }

    /// Returns whether the change calls for a decision. A label that no `nodeSelector` cares about does not.
    pub fn set_node(&mut self, name: &str, node: Option<Arc<Node>>) -> bool {
        let old = match &node {
            Some(node) => self.fleet.nodes.insert(name.to_owned(), node.clone()),
            None => self.fleet.nodes.remove(name),
        };
        match old.is_some() && node.is_some() {
            true => self.note_changed_node(name),
            false => self.changed = None,
        }
        let [old_rules, new_rules] = [&old, &node].map(|node| node.as_deref().map_or(&[][..], Node::rules));
        self.ledger.observe_node(old_rules, new_rules);
        let Some((old, new)) = old.zip(node).filter(|(old, new)| old.is_as_trusted_as(new)) else {
            self.touch_node(name);
            return true;
        };
        let is_selection_changed = self.touch_node_for(name, |policy| policy.selects(&old) != policy.selects(&new));
        is_selection_changed || !old.is_tainted_like(&new)
    }

    /// Takes the verdicts that plugins reached in this process on `slices`, and the devices that they discovered.
    pub fn set_local_inspection(&mut self, inspection: Inspection, slices: &[Arc<Slice>]) {
        self.replace_discovered(&[], &inspection.discovered);
        self.fleet.local = inspection;
        self.changed = None;
        self.stale_pools.extend(slices.iter().map(|slice| PoolId::of(slice)));
    }

    /// Freezes `raiseAfter`, `clearAfter` and the grace periods until the next decision, because a watch is out of sync.
    pub fn pause_timers(&mut self, now: Instant) {
        self.pause.begin(now);
    }

    /// The most urgent writes. The caller must have complete, live caches.
    pub fn decide(&mut self, gates: &Gates, max_actions: usize, now: Instant) -> Decision {
        self.refresh(now, gates.wall_clock);
        self.ledger.expire(now);
        let checks_liveness = !self.is_snapshot;
        let inputs = Inputs {
            fleet: &self.fleet,
            ledger: &self.ledger,
            gates,
            directives: &self.directives,
            orphaning: &self.orphaning,
            checks_liveness,
            max_actions,
            now,
        };
        let policies: Vec<_> = self.policies.values().map(|state| (&*state.policy, &state.matches)).collect();
        let (mut decision, to_ping) = decide(&inputs, &policies, &mut self.timers);
        decision.pings.extend(to_ping.iter().filter_map(|node| self.fleet.agents.ping(node, now, gates.wall_clock)));
        let backlog = self.policies.values().any(|state| state.matches.is_behind()).then_some(now + REFILL_TIME);
        [self.fleet.agents.next_check(), backlog].into_iter().flatten().for_each(|at| decision.wake_at(at));
        decision
    }

    /// What to read again before sending an action of the last decision, if anything.
    pub fn evidence(&self, action: &Action) -> Option<Evidence> {
        let (managed, _) = action.subject();
        if managed.is_for_record {
            return None;
        }
        let policy = self.policy(&managed.policy_name).or_else(|| self.policies().find(|it| it.owns(managed)));
        let is_retry = self.ledger.named(&managed.name).any(|entry| entry.retry.is_some());
        Evidence::for_action(action, is_retry, policy, &self.fleet)
    }

    /// Brings the verdicts up to date with the events so far. A decision does this first.
    pub fn refresh(&mut self, now: Instant, wall_clock: Timestamp) {
        let gap = self.pause.end(now);
        if let Some(gap) = gap {
            self.timers.skip(gap);
            self.fleet.agents.skip(gap);
            self.policies.values_mut().for_each(|state| state.matches.skip(gap));
        }
        let was_watching = std::mem::replace(&mut self.has_decided, true) && gap.is_none();
        self.refresh_agents(if was_watching { Sighting::Watched } else { Sighting::Listed }, now, wall_clock);
        let attributes = self.policies().filter_map(|policy| policy.identity()).map(str::to_owned);
        self.fleet.index_identities(attributes.chain(self.followed.iter().cloned()).collect());

        let stale_pools = std::mem::take(&mut self.stale_pools);
        let behind = self.policies.values().filter(|state| state.matches.is_behind()).count();
        if !was_watching || behind > 0 || self.policies.values().any(|state| state.is_stale) {
            self.changed = None;
        }
        for PolicyState { policy, matches, is_stale, stale_pools: own_stale_pools, is_raise_longer } in
            self.policies.values_mut()
        {
            if std::mem::take(is_raise_longer) && policy.names_plugin() {
                matches.not_before = Some(now + policy.raise_after);
            }
            matches.not_before = matches.not_before.map(|until| until.min(now + policy.raise_after));
            matches.cel.refill(now, behind);
            let own_rules = self.ledger.entries().filter(|it| it.may_exist()).map(|entry| &*entry.managed);
            let names = NameOverrides::new(policy, &self.fleet, own_rules.filter(|rule| policy.owns(rule)));
            let renamed = matches.set_names(names);
            if !renamed.is_empty() {
                self.changed = None;
            }
            own_stale_pools.extend(renamed);
            if std::mem::take(is_stale) {
                own_stale_pools
                    .extend(self.fleet.pools().map(|(id, _)| id).filter(|id| !stale_pools.contains(*id)).cloned());
            }
            for id in std::mem::take(own_stale_pools).difference(&stale_pools) {
                matches.update(policy, &self.fleet, id, now);
            }
        }
        // All policies take their turn at a pool while it is in the CPU's cache.
        for id in &stale_pools {
            self.policies.values_mut().for_each(|state| state.matches.update(&state.policy, &self.fleet, id, now));
        }
        self.policies.values_mut().for_each(|state| state.matches.catch_up(&state.policy, &self.fleet, now));
    }

    fn refresh_agents(&mut self, sighting: Sighting, now: Instant, wall_clock: Timestamp) {
        for node in std::mem::take(&mut self.agent_writes) {
            let Some(inspection) = self.fleet.inspections.get(&node) else { continue };
            if self.fleet.agents.observe(inspection, sighting, now, wall_clock) {
                self.touch_node(&node);
            }
        }
        self.fleet.agents.expire(now).iter().for_each(|node| self.touch_node(node));
    }

    fn put_slices(&mut self, id: &PoolId, slices: HashMap<Name, Option<Arc<Slice>>>) {
        if self.fleet.put_slices(id, slices) {
            self.changed = None;
        }
    }
}
