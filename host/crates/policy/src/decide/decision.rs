//! The result of one decision: the requests to send, and where each policy stands.

use std::collections::BTreeMap;
use std::time::Instant;

use hashbrown::HashSet;
use lazaret_core::devices::Name;

use super::Inputs;
use crate::api::{FleetBudget, PolicyProblem};
use crate::model::action::{Action, ReleaseReason};
use crate::model::agents::Ping;
use crate::model::ledger::Entry;
use crate::model::rule::{ManagedRule, Target};
use crate::problem;
use std::sync::Arc;

#[derive(Default)]
pub struct Decision {
    /// The most urgent first.
    pub actions: Vec<Action>,
    /// The agents that must show that they are alive before a rule is created or deleted on their verdict.
    pub pings: Vec<Ping>,
    /// By policy name.
    pub summaries: BTreeMap<String, PolicySummary>,
    /// Rules that have outlived their policy on purpose, and wait to be adopted or pruned.
    pub orphaned_rules: usize,
    /// When time alone will change the decision.
    pub next: Option<Instant>,
    /// The Nodes that are being written. A second write to one would only meet a conflict.
    busy_nodes: HashSet<Name>,
}

/// Where one policy stands. Counts are of devices, but if it taints nodes, `tainted`, `budget` and `excess` are of those.
#[derive(Default)]
pub struct PolicySummary {
    pub in_scope: usize,
    pub matched: usize,
    pub tainted: usize,
    pub unknown: usize,
    pub budget: usize,
    pub over_budget: usize,
    /// The part of `over_budget` that fits the budget but not `--max-rules`.
    pub capped: usize,
    /// The part of `over_budget` that `--max-tainted-devices` or `--max-affected-nodes` leaves untainted.
    pub over_fleet_budget: usize,
    pub fleet_budget: FleetBudget,
    /// How far the tainted devices exceed the budget, because a pool has grown or the budget has shrunk.
    pub excess: usize,
    pub silent_agents: usize,
    pub held_back: Vec<(Target, Limit)>,
    /// The most serious thing that keeps the policy from doing its job.
    pub problem: Option<PolicyProblem>,
    /// One unknown device, and why it is unknown.
    pub unknown_sample: Option<String>,
    /// Untainted devices whose node lacks the signal that the policy's plugin reads.
    pub absent: usize,
    /// One pool with such devices, and what it lacks.
    pub absent_sample: Option<String>,
}

/// What leaves a match untainted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Budget,
    MaxRules,
    FleetDevices,
    FleetNodes,
}

impl Limit {
    /// The field or flag that sets the limit.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Budget => "maxTainted",
            Self::MaxRules => "--max-rules",
            Self::FleetDevices => "--max-tainted-devices",
            Self::FleetNodes => "--max-affected-nodes",
        }
    }
}

impl Decision {
    pub(super) fn new(inputs: &Inputs<'_>) -> Self {
        let in_flight = inputs.ledger.entries().filter(|entry| entry.is_in_flight());
        Self { busy_nodes: in_flight.filter_map(|entry| entry.managed.on_node.clone()).collect(), ..Self::default() }
    }

    fn write(&mut self, action: Action) {
        let (managed, _) = action.subject();
        if managed.on_node.clone().is_none_or(|node| self.busy_nodes.insert(node)) {
            self.actions.push(action);
        }
    }

    pub(crate) fn wake_at(&mut self, at: Instant) {
        self.next = Some(self.next.map_or(at, |next| next.min(at)));
    }

    pub(super) fn summary(&mut self, policy_name: &str) -> &mut PolicySummary {
        self.summaries.entry(policy_name.to_owned()).or_default()
    }

    /// Whether a request for this entry may be sent now. An earlier failure becomes the policy's problem.
    pub(super) fn may_send(&mut self, entry: &Entry, now: Instant) -> bool {
        let Some(retry) = &entry.retry else { return !entry.is_in_flight() };
        if let Some(summary) = self.summaries.get_mut(&entry.managed.policy_name) {
            summary.problem.get_or_insert_with(|| problem("WriteFailed", &retry.error));
        }
        if now < retry.at {
            self.wake_at(retry.at);
        }
        !entry.is_in_flight() && now >= retry.at
    }

    pub(super) fn create(&mut self, managed: ManagedRule, inputs: &Inputs<'_>) {
        // An edited or departing rule may still hold the name, and a failed attempt waits for its retry.
        if inputs.ledger.named(&managed.name).all(|entry| entry.uid.is_none() && self.may_send(entry, inputs.now)) {
            self.write(Action::Create(Arc::new(managed)));
        }
    }

    /// Writes a rule that a Node already keeps again, as `managed`.
    pub(super) fn rewrite(&mut self, entry: &Entry, managed: ManagedRule, inputs: &Inputs<'_>) {
        let mut entries = inputs.ledger.named(&entry.managed.name);
        if entry.uid.is_some() && entries.all(|it| !it.is_being_deleted() && self.may_send(it, inputs.now)) {
            self.write(Action::Create(Arc::new(managed)));
        }
    }

    pub(super) fn delete(&mut self, entry: &Entry, why: ReleaseReason, now: Instant) {
        if let Some(uid) = entry.uid.as_ref().filter(|_| !entry.is_terminating())
            && self.may_send(entry, now)
        {
            self.write(Action::Delete { managed: entry.managed.clone(), uid: uid.clone(), why });
        }
    }
}
