//! Fits a policy's matches into its budget.

use std::time::Instant;

use super::moves::Moves;
use super::slots::Slots;
use super::{Case, Decision, Tally};
use crate::api::Granularity;
use crate::devices::Name;
use crate::policy::fleet::PoolId;
use crate::policy::ledger::Entry;
use crate::policy::rule::{Claim, Notes, Placement, Target};
use crate::policy::survey::Match;

/// A rule that is wanted, fits the budget and does not exist yet.
pub(super) struct Candidate<'a> {
    pub placement: Placement,
    /// `None` for a move, which goes before every match.
    pub since: Option<Instant>,
    /// Whether a rule goes once this one exists.
    pub is_replacement: bool,
    /// How many matching devices it stands for.
    pub matched: usize,
    node: Option<Name>,
    reason: &'a str,
}

/// A settled match, or for a pool the oldest of `count`.
struct Wish<'a> {
    pool: &'a PoolId,
    first: &'a Match,
    count: usize,
}

impl<'a> Case<'a> {
    /// Returns the rules to add, and fills in the policy's tally.
    pub(super) fn admit(&self, moves: &Moves<'a>, decision: &mut Decision) -> Vec<Candidate<'a>> {
        let doubt = self.survey.doubts.values().next();
        let mut tally = Tally {
            in_scope: self.survey.in_scope,
            unknown: self.survey.unknown,
            budget: self.policy.budget(self.survey.in_scope),
            tainted: self.slots(|entry| entry.uid.is_some()).total(),
            problem: self.problem(),
            doubt: doubt.map(|doubt| format!("{}: {}", doubt.device, doubt.reason)),
            ..Tally::default()
        };
        let mut taken = self.slots(|_| true);
        // The slot of a rule that is moving goes with its hardware, and is not there for the next under that name.
        let staying = self.slots(|entry| !entry.is_leaving && !moves.contains_key(entry.claim.name.as_str()));
        let mut candidates: Vec<Candidate<'a>> = Vec::new();

        for moved in moves.values() {
            let Some(to) = &moved.to else { continue };
            let is_there =
                self.rules_on(&to.target).any(|(entry, there)| entry.is_firm() && there.identity == to.identity);
            let frees_slot = staying.cost(moved.from.pool(), moved.from.device(), 1) > 0;
            let fits =
                frees_slot || taken.cost(to.target.pool(), to.target.device(), 1) == 0 || taken.total() < tally.budget;
            if !is_there && fits && !candidates.iter().any(|candidate| candidate.placement.target == to.target) {
                taken.take(&to.target, 1);
                let (node, reason) = (moved.node.clone(), moved.reason);
                candidates.push(Candidate {
                    placement: to.clone(),
                    since: None,
                    is_replacement: true,
                    matched: 0,
                    node,
                    reason,
                });
            }
        }
        let move_count = candidates.len();

        for Wish { pool, first, count } in self.wishes(decision) {
            tally.matched += count;
            let device = (self.policy.spec.granularity == Granularity::Device).then_some(&first.device);
            let Some(target) = Target::new(pool, device) else { continue };
            let placement = Placement { target, identity: first.identity.clone(), taint: self.policy.taint.clone() };
            let is_moving_in = candidates[..move_count].iter().any(|moved| moved.placement.target == placement.target);
            if is_moving_in || self.has_firm(&placement) {
                continue;
            }
            let size = self.size(&placement.target, 0);
            let is_covered = staying.cost(pool, device, size) == 0;
            if !is_covered && taken.total() + taken.cost(pool, device, size) > tally.budget {
                tally.over_budget += count;
                tally.held_back.push(placement.target);
                continue;
            }
            taken.take(&placement.target, size);
            let is_replacement = self.rules_on(&placement.target).any(|(entry, _)| entry.is_firm());
            candidates.push(Candidate {
                is_replacement,
                placement,
                since: Some(first.since),
                matched: count,
                node: match device {
                    Some(_) => first.node.clone(),
                    None => self.fleet.pool(pool).and_then(|pool| pool.node()).map(Name::from),
                },
                reason: &first.reason,
            });
        }
        *decision.tally(&self.policy.name) = tally;
        candidates
    }

    pub(super) fn claim(&self, candidate: Candidate<'_>) -> Claim {
        let notes = Notes {
            node: candidate.node,
            is_identity_shared: self.is_identity_shared(&candidate.placement),
            devices: self.size(&candidate.placement.target, 0),
            reason: candidate.reason.to_owned(),
        };
        Claim::new(self.policy, candidate.placement, notes)
    }

    pub(super) fn settles_at(&self, found: &Match) -> Instant {
        found.since + self.delay(self.policy.raise_after)
    }

    /// The longest-standing first.
    fn wishes(&self, decision: &mut Decision) -> Vec<Wish<'a>> {
        let mut wishes: Vec<Wish<'a>> = Vec::new();
        for (pool, matches) in &self.survey.matches {
            for found in matches {
                match wishes.last_mut() {
                    _ if self.now < self.settles_at(found) => decision.wake_at(self.settles_at(found)),
                    Some(wish) if self.policy.spec.granularity == Granularity::Pool && wish.pool == pool => {
                        wish.first = if found.since < wish.first.since { found } else { wish.first };
                        wish.count += 1;
                    }
                    _ => wishes.push(Wish { pool, first: found, count: 1 }),
                }
            }
        }
        wishes.sort_by_key(|wish| wish.first.since);
        wishes
    }

    fn slots(&self, counts: impl Fn(&Entry) -> bool) -> Slots {
        let mut slots = Slots::default();
        for (entry, placement) in self.all_rules().filter(|(entry, _)| counts(entry)) {
            slots.take(&placement.target, self.size(&placement.target, entry.claim.notes.devices));
        }
        slots
    }

    /// How many devices a rule covers. A pool that is not all there is at least as large as `remembered`.
    fn size(&self, target: &Target, remembered: usize) -> usize {
        if target.device().is_some() {
            return 1;
        }
        match self.fleet.pool(target.pool()) {
            Some(pool) if pool.is_complete() => pool.size(),
            pool => pool.map_or(0, |pool| pool.size()).max(remembered),
        }
    }
}
