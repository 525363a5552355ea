//! Fits a policy's matches into its budget.

use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use lazaret_core::devices::{DeviceId, Name};

use super::absent;
use super::context::PolicyContext;
use super::coverage::Coverage;
use super::moves::{self, Moves};
use super::whole_nodes::{MAX_MATCHES_PER_NODE, matches_under_rules};
use super::{Decision, Limit, PolicySummary};
use crate::api::Granularity;
use crate::evaluate::matches::Match;
use crate::model::fleet::PoolId;
use crate::model::ledger::Entry;
use crate::model::rule::{ManagedRule, RuleNotes, RuleSpec, Target};

/// A rule that is wanted, fits the budget and does not exist yet.
pub(super) struct Candidate<'a> {
    pub spec: RuleSpec,
    pub origin: Origin<'a>,
    node: Option<Name>,
    reason: &'a str,
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    /// The taint follows its hardware from there.
    Move(&'a Target),
    Match {
        since: Instant,
        /// How many matching devices the rule stands for.
        count: usize,
        /// Whether another rule goes once this one exists.
        is_replacement: bool,
    },
}

impl Candidate<'_> {
    /// Moves go first, and then the longest-standing matches.
    pub fn rank(&self) -> Option<Instant> {
        match self.origin {
            Origin::Move(_) => None,
            Origin::Match { since, .. } => Some(since),
        }
    }

    pub fn into_rule(self, context: &PolicyContext<'_>) -> ManagedRule {
        let notes = RuleNotes {
            node: self.node,
            is_identity_shared: moves::is_identity_shared(context, &self.spec),
            tainted_as: self.spec.target.device_id().and_then(|id| context.matches.names.tainted_as(&id).cloned()),
            devices: match &self.spec.on_node {
                Some(node) => context.fleet.locations_on(node).count(),
                None => context.size(&self.spec.target, 0),
            },
            reason: self.reason.to_owned(),
            moved_from: match self.origin {
                Origin::Move(from) => Some(from.to_string()),
                Origin::Match { .. } => None,
            },
        };
        ManagedRule::new(context.policy, self.spec, notes)
    }
}

/// The rule for a match that has lasted for `raiseAfter`, or for a pool's `count` such matches.
struct DesiredRule<'a> {
    pool: &'a PoolId,
    oldest: &'a Match,
    count: usize,
}

impl DesiredRule<'_> {
    fn spec(&self, context: &PolicyContext<'_>) -> Option<RuleSpec> {
        context.wanted(self.pool, self.oldest)
    }
}

/// Returns the rules to add, and fills in the policy's summary.
pub(super) fn admit<'a>(
    context: &PolicyContext<'a>,
    moves: &mut Moves<'a>,
    decision: &mut Decision,
) -> Vec<Candidate<'a>> {
    let (policy, matches) = (context.policy, context.matches);
    let mut desired = desired_rules(context, decision);
    let mut summary = PolicySummary {
        in_scope: matches.in_scope,
        matched: desired.iter().map(|rule| rule.count).sum(),
        unknown: matches.unknown,
        budget: policy.budget(if policy.taints_nodes() { matches.nodes_in_scope.count() } else { matches.in_scope }),
        tainted: Coverage::of(context, |entry| entry.uid.is_some()).total(),
        silent_agents: context.silent_agents(),
        problem: context.problem(),
        unknown_sample: matches.unknown_samples.values().next().map(|it| format!("{}: {}", it.device, it.reason)),
        ..PolicySummary::default()
    };
    // Hardware on the move is under two rules for a moment.
    summary.excess = if moves.is_empty() { summary.tainted.saturating_sub(summary.budget) } else { 0 };
    absent::count(context, &mut summary);
    desired.retain(|rule| rule.spec(context).is_some_and(|spec| !context.is_in_force(&spec)));
    desired.sort_by_key(|rule| (rule.oldest.since, rule.pool, &rule.oldest.device));
    let is_idle = desired.is_empty() && moves.is_empty();
    let candidates = if is_idle { Vec::new() } else { fit(context, &desired, moves, &mut summary) };
    *decision.summary(&policy.name) = summary;
    candidates
}

fn desired_rules<'a>(context: &PolicyContext<'a>, decision: &mut Decision) -> Vec<DesiredRule<'a>> {
    let by_pool = context.policy.spec.granularity == Granularity::Pool;
    let mut desired: Vec<DesiredRule<'a>> = Vec::new();
    for (pool, matches) in context.matches.pools() {
        for found in matches {
            let id = || DeviceId { driver: pool.driver.clone(), pool: pool.pool.clone(), device: found.device.clone() };
            match desired.last_mut() {
                _ if !context.directives.exempted.is_empty()
                    && context.directives.exempts(&context.policy.name, &id()) => {}
                _ if context.now < context.due(found) => decision.wake_at(context.due(found)),
                Some(rule) if by_pool && rule.pool == pool => {
                    rule.oldest = if found.since < rule.oldest.since { found } else { rule.oldest };
                    rule.count += 1;
                }
                _ => desired.push(DesiredRule { pool, oldest: found, count: 1 }),
            }
        }
    }
    desired
}

fn fit<'a>(
    context: &PolicyContext<'a>,
    desired: &[DesiredRule<'a>],
    moves: &mut Moves<'a>,
    summary: &mut PolicySummary,
) -> Vec<Candidate<'a>> {
    let mut covered = Coverage::of(context, |_| true);
    let mut candidates = admit_moves(context, moves, &mut covered, summary.budget);
    let move_targets: HashSet<_> = candidates.iter().map(|candidate| candidate.spec.target.clone()).collect();
    // A moving rule takes its share of the budget along, so the next hardware under its name needs a share of its own.
    let staying = Coverage::of(context, |entry| is_staying(entry, moves));
    let mut rules_per_node = HashMap::new();

    for rule @ &DesiredRule { pool, oldest, count } in desired {
        let Some(spec) = rule.spec(context).filter(|spec| !move_targets.contains(&spec.target)) else { continue };
        let (device, size) = (spec.target.device(), context.size(&spec.target, 0));
        let is_covered = staying.cost(&spec, size) == 0;
        if !is_covered && covered.total() + covered.cost(&spec, size) > summary.budget {
            summary.over_budget += count;
            summary.held_back.push((spec.target, Limit::Budget));
            continue;
        }
        covered.add(&spec, size);
        let is_replacement = context.rules_within(&spec.target).any(|(entry, _)| entry.is_in_force());
        if let Some(node) = spec.on_node.as_ref().filter(|_| context.rules_on(&spec.target).next().is_none()) {
            let rules = rules_per_node.entry(node.clone()).or_insert_with(|| matches_under_rules(context, node));
            *rules += 1;
            if *rules > MAX_MATCHES_PER_NODE {
                continue;
            }
        }
        let node = match device {
            Some(_) => oldest.node.clone(),
            None => context.fleet.pool(pool).and_then(|pool| pool.node()).map(Name::from),
        };
        let origin = Origin::Match { since: oldest.since, count, is_replacement };
        candidates.push(Candidate { spec, origin, node, reason: &oldest.reason });
    }
    candidates
}

/// A move keeps its share of the budget, unless other hardware has taken that over. Then it must fit, or is dropped.
fn admit_moves<'a>(
    context: &PolicyContext<'a>,
    moves: &mut Moves<'a>,
    covered: &mut Coverage,
    budget: usize,
) -> Vec<Candidate<'a>> {
    if moves.is_empty() {
        return Vec::new();
    }
    let taken_over =
        Coverage::of(context, |entry| is_staying(entry, moves) && entry.managed.notes.moved_from.is_none());
    let (mut candidates, mut targets) = (Vec::new(), HashSet::new());
    moves.retain(|_, moved| {
        let Some(to) = moved.to.as_ref().filter(|to| !moves::has_arrived(context, to)) else { return true };
        if targets.contains(&to.target) {
            return true;
        }
        let has_share = match context.policy.taints_nodes() {
            // The node's share is free only if no other device keeps the node tainted.
            true => context.rules_on(moved.from).all(|(_, old)| {
                let mut neighbours = old.on_node.iter().flat_map(|node| context.rules_at(node));
                old.on_node.is_some()
                    && neighbours.all(|(entry, it)| it == old || entry.is_being_deleted())
                    && !context.matches.in_pool(old.target.pool()).iter().any(|found| found.node == old.on_node)
            }),
            false => taken_over.cost_in_devices(moved.from, 1) > 0,
        };
        if !has_share && covered.cost(to, 1) > 0 && covered.total() >= budget {
            return false;
        }
        covered.add(to, 1);
        targets.insert(to.target.clone());
        let origin = Origin::Move(moved.from);
        candidates.push(Candidate { spec: to.clone(), origin, node: moved.node.clone(), reason: moved.reason });
        true
    });
    candidates
}

fn is_staying(entry: &Entry, moves: &Moves<'_>) -> bool {
    !entry.is_being_deleted() && !moves.contains_key(entry.managed.name.as_str())
}
