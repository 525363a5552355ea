//! Follows tainted hardware to a new name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Effect, Name, Taint};

use super::context::PolicyContext;
use crate::evaluate::device::Scope;
use crate::evaluate::timers::Timers;
use crate::model::fleet::Location;
use crate::model::ledger::Entry;
use crate::model::rule::{RuleSpec, Target};

/// How long hardware that moves may show under both its names, or neither, while two slices are updated in turn.
pub(super) const MOVE_WINDOW: Duration = Duration::from_secs(60);

/// A rule whose hardware has turned up elsewhere.
pub(super) struct Move<'a> {
    pub from: &'a Target,
    /// `None` if the hardware is clear where it is now.
    pub to: Option<RuleSpec>,
    pub node: Option<Name>,
    pub reason: &'a str,
}

/// By the name of the old rule.
pub(super) type Moves<'a> = BTreeMap<&'a str, Move<'a>>;

/// The rules whose identity has been in two pools for too long to be one device on the move.
#[derive(Default)]
pub(super) struct DuplicateIdentities {
    timers: Timers<String>,
    confirmed: HashSet<String>,
    next_confirmed: HashSet<String>,
}

impl DuplicateIdentities {
    /// Once true for a rule, it stays true while the rule exists.
    fn is_confirmed(&mut self, rule: &str, is_duplicate: bool, now: Instant) -> bool {
        let has_lasted = match is_duplicate {
            true => now >= self.timers.observe(rule.to_owned(), (), now) + MOVE_WINDOW,
            // The duplicate lasted until this very moment.
            false => self.timers.since(rule).is_some_and(|since| now >= since + MOVE_WINDOW),
        };
        let is_confirmed = has_lasted || self.confirmed.contains(rule);
        self.next_confirmed.extend(is_confirmed.then(|| rule.to_owned()));
        is_confirmed
    }

    pub fn end_round(&mut self) {
        self.timers.end_round();
        self.confirmed = std::mem::take(&mut self.next_confirmed);
    }

    pub fn skip(&mut self, gap: Duration) {
        self.timers.skip(gap);
    }
}

pub(super) fn find<'a>(context: &PolicyContext<'a>, duplicates: &mut DuplicateIdentities) -> Moves<'a> {
    let followable = context.rules().filter(|(entry, spec)| is_followable(context, entry, spec, duplicates));
    let moves = followable.filter(|(_, spec)| has_left(context, spec)).filter_map(|(entry, old)| {
        let location = context.fleet.locate_one(&old.target.pool().driver, old.identity.as_ref()?)?;
        let to = destination(context, old, location)?;
        let (node, reason) = (location.device.node_name().map(Name::from), &entry.managed.notes.reason);
        Some((entry.managed.name.as_str(), Move { from: &old.target, to, node, reason }))
    });
    moves.collect()
}

/// Whether the hardware has a rule under its new name, with whatever taint.
pub(super) fn has_arrived(context: &PolicyContext<'_>, to: &RuleSpec) -> bool {
    context.rules_on(&to.target).any(|(entry, there)| entry.is_in_force() && there.identity == to.identity)
}

/// Whether the hardware that a rule was written for is known not to be under the rule's name.
pub(super) fn has_left(context: &PolicyContext<'_>, spec: &RuleSpec) -> bool {
    let (Some(identity), Some(name)) = (&spec.identity, spec.target.device()) else { return false };
    let is_followed = identity.split_once('=').map(|(attribute, _)| attribute) == context.policy.identity();
    is_followed
        && !context.still_matches(spec)
        && context.fleet.pool(spec.target.pool()).is_none_or(|pool| {
            let holder = pool.device(name).and_then(|(slice, device)| context.policy.identity_of(slice, device));
            pool.is_complete() && holder.as_ref() != Some(identity)
        })
}

/// Whether several devices of the driver have the rule's identity.
pub(super) fn is_identity_shared(context: &PolicyContext<'_>, spec: &RuleSpec) -> bool {
    locations(context, spec).nth(1).is_some()
}

fn locations<'a>(context: &PolicyContext<'a>, spec: &RuleSpec) -> impl Iterator<Item = Location<'a>> {
    let fleet = context.fleet;
    spec.identity.iter().flat_map(move |identity| fleet.locate(&spec.target.pool().driver, identity))
}

fn is_followable(
    context: &PolicyContext<'_>,
    entry: &Entry,
    spec: &RuleSpec,
    duplicates: &mut DuplicateIdentities,
) -> bool {
    let Some(identity) = &spec.identity else { return false };
    if entry.managed.notes.is_identity_shared || entry.uid.is_none() {
        return false;
    }
    let mut pools = locations(context, spec).map(|location| location.id);
    let is_duplicate = context.fleet.identities.may_be_in_several_pools(&spec.target.pool().driver, identity)
        && pools.next().is_some_and(|first| pools.any(|other| other != first));
    !duplicates.is_confirmed(&entry.managed.name, is_duplicate, context.now) && entry.is_in_force()
}

/// The rule that takes over, or `Some(None)` if none is needed, or `None` if the taint does not move.
fn destination(context: &PolicyContext<'_>, old: &RuleSpec, to: Location<'_>) -> Option<Option<RuleSpec>> {
    let evaluation = context.evaluate(to.pool, to.slice, to.device);
    if !to.pool.is_complete() || matches!(evaluation.scope, Scope::Excluded(_) | Scope::Unselected) {
        return None;
    }
    let (verdict, old_pool) = (evaluation.finding.verdict, context.fleet.pool(old.target.pool()));
    if verdict == Verdict::Clear && context.remaining_delay(verdict).is_zero() {
        // While the old pool is not published, the hardware may still be in it, so nothing is released.
        return old_pool.map(|_| None);
    }
    let taint = moving_taint(context, &old.taint, old_pool.is_some() || verdict == Verdict::Match);
    let target = Target::new(to.id, Some(&to.device.name().into()))?;
    let on_node = to.device.node_name().filter(|_| context.policy.taints_nodes()).map(Name::from);
    let spec = RuleSpec { target, identity: old.identity.clone(), taint, on_node };
    let has_node = spec.on_node.as_ref().is_none_or(|node| context.fleet.node(node).is_some());
    (has_node && context.gates.closed_to_rule(&spec).is_none()).then_some(Some(spec))
}

/// A move keeps its taint. It evicts only if the move is certain, and the policy still wants to and may evict.
fn moving_taint(context: &PolicyContext<'_>, old: &Arc<Taint>, is_certain: bool) -> Arc<Taint> {
    let is_wanted = context.policy.spec_error.is_some() || context.policy.taint.effect == Effect::NoExecute;
    let is_allowed = || context.gates.closed_to(&old.effect, context.policy.taints_nodes()).is_none();
    match old.effect {
        Effect::NoExecute if !(is_certain && is_wanted && is_allowed()) => {
            Arc::new(old.with_effect(Effect::NoSchedule))
        }
        _ => old.clone(),
    }
}
