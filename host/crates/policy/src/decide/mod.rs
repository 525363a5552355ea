//! Turns verdicts into writes. It does no I/O, and takes the time as an argument.
//!
//! For each policy, `moves` finds tainted hardware under new names, and `admit` fits the matches into the budget.
//! `fleet_budget` and `rule_cap` then apply the limits on all policies, and `release` finds the rules that may go.
//! `record_rules` writes the rules that DeviceRecords ask for, and `whole_nodes` has what is particular to Node taints.
//! `liveness` holds back a write until the agent whose verdict it rests on is known to be alive.

mod absent;
mod admit;
mod adopt;
mod context;
mod coverage;
mod decision;
mod fleet_budget;
mod liveness;
mod moves;
mod record_rules;
mod release;
mod rule_cap;
mod whole_nodes;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use self::admit::{Candidate, Origin};
use self::context::PolicyContext;
pub use self::decision::{Decision, Limit, PolicySummary};
pub use self::fleet_budget::FleetUsage;
use self::liveness::Liveness;
use self::moves::{DuplicateIdentities, Moves};
use self::rule_cap::RuleCap;
use crate::api::Mode;
use crate::evaluate::matches::PolicyMatches;
use crate::evaluate::timers::Timers;
use crate::model::action::{Action, ReleaseReason};
use crate::model::directives::{Directives, RuleDirective};
use crate::model::fleet::Fleet;
use crate::model::gates::Gates;
use crate::model::ledger::{Entry, RuleLedger};
use crate::model::policy::Policy;
use crate::model::rule::{ManagedRule, Target};

/// What a decision is made from, besides the policies.
pub(crate) struct Inputs<'a> {
    pub fleet: &'a Fleet,
    pub ledger: &'a RuleLedger,
    pub gates: &'a Gates,
    pub directives: &'a Directives,
    /// The UIDs of the policies that were deleted with `--cascade=orphan`.
    pub orphaning: &'a HashSet<String>,
    pub checks_liveness: bool,
    pub max_actions: usize,
    pub now: Instant,
}

/// What one decision hands on to the next, by rule name. A new leader starts without it.
#[derive(Default)]
pub(crate) struct RuleTimers {
    releases: Timers<String, ReleaseReason>,
    duplicates: DuplicateIdentities,
    liveness: Liveness,
}

impl RuleTimers {
    /// Makes every timer read as if `gap` had not passed.
    pub fn skip(&mut self, gap: Duration) {
        self.releases.skip(gap);
        self.duplicates.skip(gap);
    }

    /// Returns the nodes to ping.
    fn end_round(&mut self) -> BTreeSet<String> {
        self.releases.end_round();
        self.duplicates.end_round();
        self.liveness.end_round()
    }
}

/// One policy, part of the way through a decision.
struct PolicyPlan<'a> {
    context: PolicyContext<'a>,
    moves: Moves<'a>,
    /// The targets for which a rule is about to be created.
    pending: HashSet<Target>,
}

/// Returns the decision, and the nodes whose agents have to show that they are alive.
pub(crate) fn decide<'a>(
    inputs: &Inputs<'a>,
    policies: &[(&'a Policy, &'a PolicyMatches)],
    timers: &mut RuleTimers,
) -> (Decision, BTreeSet<String>) {
    let mut decision = Decision::new(inputs);
    let (mut entries, mut ownerless) = (HashMap::<&str, Vec<&Entry>>::new(), Vec::new());
    for entry in inputs.ledger.entries().filter(|entry| entry.may_exist() && !entry.managed.is_for_record) {
        match adopt::owner(policies, &entry.managed) {
            Some(policy) => entries.entry(&policy.name).or_default().push(entry),
            None if entry.managed.is_orphaned => decision.orphaned_rules += 1,
            // The garbage collector takes the owner off a DeviceTaintRule. On a Node, that falls to the leader.
            None if entry.managed.on_node.is_some() && inputs.orphaning.contains(&entry.managed.policy_uid) => {
                decision.rewrite(
                    entry,
                    ManagedRule { is_orphaned: true, ..ManagedRule::clone(&entry.managed) },
                    inputs,
                );
            }
            None => ownerless.push(entry),
        }
    }

    let (mut plans, mut candidates) = (Vec::new(), Vec::new());
    for &(policy, matches) in policies {
        let own = entries.remove(policy.name.as_str()).unwrap_or_default();
        let context = PolicyContext::new(inputs, policy, matches, own);
        let mut moves = moves::find(&context, &mut timers.duplicates);
        let admitted = admit::admit(&context, &mut moves, &mut decision);
        let pending = admitted.iter().map(|candidate| candidate.spec.target.clone()).collect();
        if policy.spec.mode == Mode::Enforce {
            candidates.extend(admitted.into_iter().map(|candidate| (plans.len(), candidate)));
        }
        plans.push(PolicyPlan { context, moves, pending });
    }

    // Creates go first: a late taint does more harm than a late release.
    create(inputs, &mut plans, candidates, &mut timers.liveness, &mut decision);
    plans.iter().for_each(|plan| release::release(inputs, plan, timers, &mut decision));

    record_rules::release(inputs, &mut decision);
    let fleet_budget = inputs.gates.limits.fleet_budget(inputs.fleet);
    decision.summaries.values_mut().for_each(|summary| summary.fleet_budget = fleet_budget);

    for entry in
        ownerless.into_iter().filter(|it| inputs.directives.directive(it.uid.as_ref(), None) != RuleDirective::Wait)
    {
        decision.delete(entry, ReleaseReason::PolicyGone, inputs.now);
    }
    // A request that cannot be sent must not take the place of one that can.
    decision.actions.sort_by_key(|action| !inputs.gates.can_reach(action.subject().0));
    decision.actions.truncate(inputs.max_actions);
    verify(inputs, &mut decision);
    decision.actions.truncate(inputs.max_actions);
    (decision, timers.end_round())
}

/// Adds a create for each candidate that the limits on all policies allow. Each comes with its plan's index.
fn create<'a>(
    inputs: &Inputs<'a>,
    plans: &mut [PolicyPlan<'a>],
    mut candidates: Vec<(usize, Candidate<'a>)>,
    liveness: &mut Liveness,
    decision: &mut Decision,
) {
    let for_records = record_rules::create(inputs, decision);
    if candidates.is_empty() {
        return;
    }
    let mut usage = FleetUsage::new(inputs.fleet, inputs.ledger, &inputs.gates.limits);
    for_records.iter().filter_map(|rule| rule.spec.as_ref()).for_each(|spec| usage.add_rule(spec));
    candidates.sort_by_key(|(_, candidate)| candidate.rank());
    let mut cap = RuleCap::new(inputs, plans.iter().map(|plan| &plan.context));
    for (index, candidate) in candidates {
        let PolicyPlan { context, pending, .. } = &mut plans[index];
        if inputs.gates.closed_to_rule(&candidate.spec).is_some() {
            continue;
        }
        if let Origin::Match { count, .. } = candidate.origin
            && let Some(limit) = usage.refusal_of(&candidate.spec)
        {
            let summary = decision.summary(&context.policy.name);
            summary.over_budget += count;
            summary.over_fleet_budget += count;
            pending.remove(&candidate.spec.target);
            summary.held_back.push((candidate.spec.target, limit));
            continue;
        }
        if !cap.take(context, &candidate, decision) {
            // Only a release can make room for it, so no release may wait for it.
            pending.remove(&candidate.spec.target);
            continue;
        }
        usage.add_rule(&candidate.spec);
        // A move rests on the taint that exists, and not on a verdict.
        let is_proven =
            matches!(candidate.origin, Origin::Move(_)) || liveness.allows(context, &candidate.spec.target, true);
        if is_proven && decision.actions.len() < inputs.max_actions {
            decision.create(candidate.into_rule(context), inputs);
        }
    }
}

/// Adds a lookup for each rule whose state is in doubt, unless another request for it is about to be sent.
fn verify(inputs: &Inputs<'_>, decision: &mut Decision) {
    for entry in inputs.ledger.entries().filter(|entry| !entry.is_in_flight()) {
        let is_same = |action: &Action| {
            let (managed, uid) = action.subject();
            managed.name == entry.managed.name && uid == entry.uid.as_ref()
        };
        match entry.verify_at.filter(|_| inputs.gates.can_reach(&entry.managed)) {
            Some(at) if inputs.now < at => decision.wake_at(at),
            Some(_) if !decision.actions.iter().any(is_same) => {
                decision.actions.push(Action::Verify { managed: entry.managed.clone(), uid: entry.uid.clone() });
            }
            _ => {}
        }
    }
}
