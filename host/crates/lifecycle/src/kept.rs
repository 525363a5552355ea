//! Keeps the result of each record's last step, and finds the records that have to take another.
//!
//! A large fleet has hundreds of devices out of service, while an event concerns one of them or none.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashSet;
use lazaret_core::devices::Name;
use lazaret_policy::{Directives, Places, PolicyEngine, PoolId};
use smallvec::SmallVec;

use crate::drain::{Order, Orders};
use crate::hardware::Hardware;
use crate::ownership::HardwareState;
use crate::plan::RecordDirectives;
use crate::step::StepTimers;
use crate::store::{Record, Store};

/// What has changed since the last step.
pub(crate) struct Changes {
    pub places: Places,
    /// The records that have changed, or whose writes, confirmations or drain reports have.
    pub records: HashSet<String>,
}

/// The records that take a step, and the pools that their last steps read. No other kept step has read those pools.
pub(crate) struct Scope {
    pub records: HashSet<String>,
    pub pools: HashSet<PoolId>,
}

/// What is left of one record's last step.
pub(crate) struct KeptStep {
    pub timers: StepTimers,
    pub directives: RecordDirectives,
    pub reads: Reads,
    /// When time alone will change the result.
    pub until: Option<Instant>,
    /// Whether the step must be taken again for the next plan, whatever happens.
    pub is_busy: bool,
}

/// What a step may have read, besides its own record.
pub(crate) struct Reads {
    pools: SmallVec<[PoolId; 1]>,
    nodes: SmallVec<[Name; 1]>,
    /// Whether it has asked what other records are doing, or what is left of the fleet's budgets.
    other_records: bool,
}

impl Reads {
    pub fn new(state: &HardwareState<'_>, directives: &RecordDirectives, other_records: bool) -> Self {
        let existing = state.rules.iter().chain(&state.own_rules).map(|rule| rule.spec);
        let rules = existing.chain(directives.own_rules.iter().filter_map(|rule| rule.spec.as_ref()));
        let pools = state.locations.iter().map(|location| location.id).chain(rules.map(|spec| spec.target.pool()));
        let mut pools: SmallVec<_> = pools.cloned().collect();
        if let Hardware::Named(id) = &state.hardware {
            pools.push(PoolId { driver: id.driver.clone(), pool: id.pool.clone() });
        }
        let status = state.record.map(|record| &record.status);
        let recorded = status.iter().flat_map(|it| it.repair.iter().map(|repair| &*repair.node).chain([&*it.node]));
        let present = state.locations.iter().filter_map(|location| location.device.node_name());
        let nodes = present.chain(recorded).map(Name::from).collect();
        Self { pools: distinct(pools), nodes: distinct(nodes), other_records }
    }
}

fn distinct<T: Ord>(mut items: SmallVec<[T; 1]>) -> SmallVec<[T; 1]> {
    items.sort();
    items.dedup();
    items.shrink_to_fit();
    items
}

/// The steps of all hardware that is out of service, or was a moment ago.
#[derive(Default)]
pub(crate) struct KeptSteps {
    /// By record name.
    steps: BTreeMap<String, KeptStep>,
    /// `None` after a record's part has changed.
    directives: Option<Arc<Directives>>,
    orders: Arc<Orders>,
}

impl KeptSteps {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.steps.keys()
    }

    pub fn has(&self, name: &str) -> bool {
        self.steps.contains_key(name)
    }

    /// What the changes and the time can reach, or `None` if that may be any record.
    pub fn scope(&self, changes: Changes, engine: &PolicyEngine, store: &Store, now: Instant) -> Option<Scope> {
        let Changes { places: Places { pools, nodes, has_rule }, records } = changes;
        let mut scope = Scope { records, pools };
        let is_due = |step: &KeptStep| {
            step.is_busy
                || step.until.is_some_and(|until| now >= until)
                || step.reads.nodes.iter().any(|node| nodes.contains(node))
        };
        scope.records.extend(self.steps.iter().filter(|(_, step)| is_due(step)).map(|(name, _)| name.clone()));
        while self.widen(&mut scope, has_rule) {}
        // A record that has come to list a rule may take it from any other, in any pool.
        let records = scope.records.iter().filter_map(|name| store.get(name));
        let new: HashSet<_> = records.flat_map(|record| self.newly_listed_rules(record)).collect();
        (new.is_empty() || !engine.ledger.existing().any(|rule| new.contains(rule.uid))).then_some(scope)
    }

    /// Adds the pools of the scope's records, and then the records that depend on the scope. Returns whether it added one.
    fn widen(&self, scope: &mut Scope, has_changed_rule: bool) -> bool {
        let steps = scope.records.iter().filter_map(|name| self.steps.get(name));
        scope.pools.extend(steps.flat_map(|step| &step.reads.pools).cloned());
        let (before, may_others_change) = (scope.records.len(), has_changed_rule || !scope.records.is_empty());
        let is_reached = |reads: &Reads| {
            (reads.other_records && may_others_change) || reads.pools.iter().any(|pool| scope.pools.contains(pool))
        };
        let reached = self.steps.iter().filter(|(_, step)| is_reached(&step.reads));
        scope.records.extend(reached.map(|(name, _)| name.clone()));
        scope.records.len() > before
    }

    /// The UIDs of the rules that the record lists, and that its last step did not have.
    fn newly_listed_rules<'a>(&self, record: &'a Record) -> impl Iterator<Item = &'a str> {
        let known = self.steps.get(&record.metadata.name).map_or(&[][..], |step| &step.directives.rules);
        record.status.listed_rules().filter(move |uid| known.iter().all(|(known, _)| known != uid))
    }

    pub fn take_timers(&mut self, name: &str) -> StepTimers {
        self.steps.get_mut(name).map(|step| std::mem::take(&mut step.timers)).unwrap_or_default()
    }

    /// With `None`, the record has no part in the plan any more.
    pub fn set(&mut self, name: &str, step: Option<KeptStep>, order: Option<Order>) {
        if self.steps.get(name).map(|old| &old.directives) != step.as_ref().map(|new| &new.directives) {
            self.directives = None;
        }
        match step {
            Some(step) => self.steps.insert(name.to_owned(), step),
            None => self.steps.remove(name),
        };
        if self.orders.get(name) != order.as_ref() {
            let orders = Arc::make_mut(&mut self.orders);
            match order {
                Some(order) => orders.insert(name.to_owned(), order),
                None => orders.remove(name),
            };
        }
    }

    pub fn directives(&mut self) -> Arc<Directives> {
        let merge = || {
            let mut all = Directives { record_rules: Some(Vec::new()), ..Directives::default() };
            self.steps.values().for_each(|step| step.directives.add_to(&mut all));
            Arc::new(all)
        };
        self.directives.get_or_insert_with(merge).clone()
    }

    pub fn orders(&self) -> Arc<Orders> {
        self.orders.clone()
    }

    /// When time alone will change a step.
    pub fn next(&self) -> Option<Instant> {
        self.steps.values().filter_map(|step| step.until).min()
    }
}
