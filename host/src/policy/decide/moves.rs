//! Follows tainted hardware to a new name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Case, Memory};
use crate::api::Verdict;
use crate::devices::{Device, Effect, Name, Slice, Taint};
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

impl<'a> Case<'a> {
    pub(super) fn moves(&self, memory: &mut Memory) -> Moves<'a> {
        let followable = self.all_rules().filter(|(entry, placement)| self.is_followable(entry, placement, memory));
        let lost = followable.filter(|(_, placement)| self.has_left(placement));
        let moves = lost.filter_map(|(entry, old)| {
            let mut holders = self.holders(old);
            let place = holders.next().filter(|_| holders.next().is_none())?;
            let to = self.destination(old, place)?;
            let node = place.device.node_name().map(Name::from);
            Some((entry.claim.name.as_str(), Move { from: &old.target, to, node, reason: &entry.claim.notes.reason }))
        });
        moves.collect()
    }

    fn is_followable(&self, entry: &Entry, placement: &Placement, memory: &mut Memory) -> bool {
        let Some(identity) = placement.identity.as_ref().filter(|_| !entry.claim.notes.is_identity_shared) else {
            return false;
        };
        let has_twin = self.fleet.identities.pools(&placement.target.pool().driver, identity).nth(1).is_some();
        entry.uid.is_some() && !memory.has_had_twin(&entry.claim.name, has_twin, self.now) && entry.is_firm()
    }

    /// Whether the hardware has a rule under its new name, with whatever taint.
    pub(super) fn has_arrived(&self, to: &Placement) -> bool {
        self.rules_on(&to.target).any(|(entry, there)| entry.is_firm() && there.identity == to.identity)
    }

    /// Whether the hardware that a rule was written for is known not to be under the rule's name.
    pub(super) fn has_left(&self, placement: &Placement) -> bool {
        let (Some(identity), Some(name)) = (&placement.identity, placement.target.device()) else { return false };
        let is_followed = identity.split_once('=').map(|(attribute, _)| attribute) == self.policy.identity();
        is_followed
            && !self.still_matches(placement)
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
        // A pool that has merely vanished does not say that the hardware has left it.
        let is_certain = self.fleet.pool(old.target.pool()).is_some() || assessment.reading.verdict == Verdict::Match;
        let taint = self.moving_taint(&old.taint, is_certain);
        let target = Target::new(place.id, Some(&place.device.name().into()))?;
        self.gates
            .closed_to(&taint.effect)
            .is_none()
            .then(|| Some(Placement { target, identity: old.identity.clone(), taint }))
    }

    /// A move keeps its taint, but evicts only where that is certain, allowed and still the policy's wish.
    fn moving_taint(&self, old: &Arc<Taint>, is_certain: bool) -> Arc<Taint> {
        let is_wanted = self.policy.flaw.is_some() || self.policy.taint.effect == Effect::NoExecute;
        match old.effect {
            Effect::NoExecute if !(is_certain && is_wanted && self.gates.closed_to(&old.effect).is_none()) => {
                Arc::new(Taint { effect: Effect::NoSchedule, ..Taint::clone(old) })
            }
            _ => old.clone(),
        }
    }

    /// Whether several devices of the driver have the placement's identity.
    pub(super) fn is_identity_shared(&self, placement: &Placement) -> bool {
        self.holders(placement).nth(1).is_some()
    }

    /// The devices of the placement's driver that have its identity.
    fn holders(&self, placement: &Placement) -> impl Iterator<Item = Place<'a>> {
        let (fleet, policy, driver) = (self.fleet, self.policy, &placement.target.pool().driver);
        let pools = placement.identity.iter().flat_map(move |identity| fleet.identities.pools(driver, identity));
        let pools = pools.filter(move |id| id.driver == *driver).filter_map(|id| Some((id, fleet.pool(id)?)));
        let places =
            pools.flat_map(|(id, pool)| pool.devices().map(move |(slice, device)| Place { id, pool, slice, device }));
        places.filter(move |place| identity_of(policy, place.slice, place.device) == placement.identity)
    }
}
