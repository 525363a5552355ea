//! Follows tainted hardware to a new name.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::Case;
use crate::api::Verdict;
use crate::devices::{Device, Effect, Name, Slice, Value};
use crate::policy::assess::Scope;
use crate::policy::fleet::{Pool, PoolId};
use crate::policy::ledger::Entry;
use crate::policy::rule::{Placement, Target};
use crate::policy::survey::identity_of;

/// A rule whose hardware has turned up elsewhere.
pub(super) struct Move<'a> {
    pub from: &'a Target,
    /// `None` if the hardware is clear where it is now.
    pub to: Option<Placement>,
    pub node: Option<Name>,
    pub reason: &'a str,
}

/// By the name of the old rule.
pub(super) type Moves<'a> = BTreeMap<&'a str, Move<'a>>;

#[derive(Clone, Copy)]
struct Place<'a> {
    id: &'a PoolId,
    pool: &'a Pool,
    slice: &'a Arc<Slice>,
    device: &'a Device,
}

/// Where each identity is, by driver and value: `None` for one that several devices have.
pub(super) struct Holders<'a>(HashMap<(&'a str, Cow<'a, str>), Option<Place<'a>>>);

impl<'a> Case<'a> {
    pub(super) fn moves(&self) -> Moves<'a> {
        let is_followable = |entry: &Entry| entry.is_firm() && !entry.claim.notes.is_identity_shared;
        let lost = self.all_rules().filter(|(entry, placement)| is_followable(entry) && self.has_left(placement));
        let moves = lost.filter_map(|(entry, old)| {
            let place = self.holder(old)??;
            let to = self.destination(old, place)?;
            let node = place.device.node_name().map(Name::from);
            Some((entry.claim.name.as_str(), Move { from: &old.target, to, node, reason: &entry.claim.notes.reason }))
        });
        moves.collect()
    }

    /// Whether the hardware that a rule was written for is known not to be under the rule's name.
    fn has_left(&self, placement: &Placement) -> bool {
        let (Some(identity), Some(name)) = (&placement.identity, placement.target.device()) else { return false };
        let is_followed = identity.split_once('=').map(|(attribute, _)| attribute) == self.policy.identity();
        is_followed
            && self.fleet.pool(placement.target.pool()).is_none_or(|pool| {
                let holder = pool.device(name).and_then(|(slice, device)| identity_of(self.policy, slice, device));
                pool.is_complete() && holder.as_ref() != Some(identity)
            })
    }

    /// The rule that takes over, or `Some(None)` if none is needed, or `None` if the taint does not move.
    fn destination(&self, old: &Placement, place: Place<'_>) -> Option<Option<Placement>> {
        let assessment = self.fleet.assess(self.policy, place.pool, place.slice, place.device);
        if !place.pool.is_complete() || matches!(assessment.scope, Scope::Excluded | Scope::Unselected) {
            return None;
        }
        if assessment.reading.verdict == Verdict::Clear && self.delay(self.policy.clear_after).is_zero() {
            // A pool that has vanished releases nothing.
            return self.fleet.pool(old.target.pool()).map(|_| None);
        }
        // A move may soften a taint, but only a settled match may turn one into an eviction.
        let is_softer = old.taint.effect == Effect::NoExecute && self.policy.flaw.is_none();
        Some(Some(Placement {
            target: Target::new(place.id, Some(&place.device.name().into()))?,
            identity: old.identity.clone(),
            taint: if is_softer { self.policy.taint.clone() } else { old.taint.clone() },
        }))
    }

    /// Whether several devices of the driver have the placement's identity.
    pub(super) fn is_identity_shared(&self, placement: &Placement) -> bool {
        matches!(self.holder(placement), Some(None))
    }

    fn holder(&self, placement: &Placement) -> Option<Option<Place<'a>>> {
        let (attribute, value) = placement.identity.as_ref()?.split_once('=')?;
        let Holders(holders) = self.holders.get_or_init(|| self.find_holders(attribute));
        holders.get(&(placement.target.pool().driver.as_str(), Cow::Borrowed(value))).copied()
    }

    /// Walks the whole fleet, so it runs only in a decision that moves or creates a rule.
    fn find_holders(&self, attribute: &str) -> Holders<'a> {
        let mut holders = HashMap::new();
        for (id, pool) in self.fleet.pools() {
            for (slice, device) in pool.devices() {
                let text = match slice.attribute(device, attribute) {
                    Some(Value::String(text)) => Cow::Borrowed(text.as_str()),
                    Some(other) => Cow::Owned(other.to_string()),
                    None => continue,
                };
                let holder = holders.entry((slice.driver(), text));
                holder.and_modify(|holder| *holder = None).or_insert(Some(Place { id, pool, slice, device }));
            }
        }
        Holders(holders)
    }
}
