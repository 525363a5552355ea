//! Fits a policy's matches into its budget.

use std::time::Instant;

use super::moves::Moves;
use super::slots::Slots;
use super::{Case, Decision, Limit, Tally};
use crate::api::Granularity;
use crate::devices::Name;
use crate::policy::fleet::PoolId;
use crate::policy::ledger::Entry;
use crate::policy::rule::{Claim, Notes, Placement, Target};
use crate::policy::survey::Match;

/// A rule that is wanted, fits the budget and does not exist yet.
pub(super) struct Candidate<'a> {
    pub placement: Placement,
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
}

fn is_staying(entry: &Entry, moves: &Moves<'_>) -> bool {
    !entry.is_leaving && !moves.contains_key(entry.claim.name.as_str())
}

/// A settled match, or for a pool the oldest of `count`.
struct Wish<'a> {
    pool: &'a PoolId,
    first: &'a Match,
    count: usize,
}

impl<'a> Case<'a> {
    /// Returns the rules to add, and fills in the policy's tally.
    pub(super) fn admit(&self, moves: &mut Moves<'a>, decision: &mut Decision) -> Vec<Candidate<'a>> {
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
        let mut wishes = self.wishes(decision);
        tally.matched = wishes.iter().map(|wish| wish.count).sum();
        wishes.retain(|wish| self.placement(wish).is_some_and(|placement| !self.has_firm(&placement)));
        let is_idle = wishes.is_empty() && moves.is_empty();
        let candidates = if is_idle { Vec::new() } else { self.fit(&wishes, moves, &mut tally) };
        *decision.tally(&self.policy.name) = tally;
        candidates
    }

    fn placement(&self, wish: &Wish<'_>) -> Option<Placement> {
        let device = (self.policy.spec.granularity == Granularity::Device).then_some(&wish.first.device);
        let target = Target::new(wish.pool, device)?;
        Some(Placement { target, identity: wish.first.identity.clone(), taint: self.policy.taint.clone() })
    }

    fn fit(&self, wishes: &[Wish<'a>], moves: &mut Moves<'a>, tally: &mut Tally) -> Vec<Candidate<'a>> {
        let mut taken = self.slots(|_| true);
        let mut candidates = self.admit_moves(moves, &mut taken, tally.budget);
        // The slot of a rule that is moving goes with its hardware, and is not there for the next under that name.
        let staying = self.slots(|entry| is_staying(entry, moves));
        let move_count = candidates.len();

        for wish @ &Wish { pool, first, count } in wishes {
            let Some(placement) = self.placement(wish) else { continue };
            if candidates[..move_count].iter().any(|moved| moved.placement.target == placement.target) {
                continue;
            }
            let device = placement.target.device();
            let size = self.size(&placement.target, 0);
            let is_covered = staying.cost(pool, device, size) == 0;
            if !is_covered && taken.total() + taken.cost(pool, device, size) > tally.budget {
                tally.over_budget += count;
                tally.held_back.push((placement.target, Limit::Budget));
                continue;
            }
            taken.take(&placement.target, size);
            let is_replacement = self.rules_within(&placement.target).any(|(entry, _)| entry.is_firm());
            let node = match device {
                Some(_) => first.node.clone(),
                None => self.fleet.pool(pool).and_then(|pool| pool.node()).map(Name::from),
            };
            let origin = Origin::Match { since: first.since, count, is_replacement };
            candidates.push(Candidate { placement, origin, node, reason: &first.reason });
        }
        candidates
    }

    /// A move brings its slot along, unless other hardware has taken that over. Then it needs room, or is dropped.
    fn admit_moves(&self, moves: &mut Moves<'a>, taken: &mut Slots, budget: usize) -> Vec<Candidate<'a>> {
        if moves.is_empty() {
            return Vec::new();
        }
        let taken_over = self.slots(|entry| is_staying(entry, moves) && entry.claim.notes.moved_from.is_none());
        let mut candidates: Vec<Candidate<'a>> = Vec::new();
        moves.retain(|_, moved| {
            let Some(to) = moved.to.as_ref().filter(|to| !self.has_arrived(to)) else { return true };
            if candidates.iter().any(|candidate| candidate.placement.target == to.target) {
                return true;
            }
            let has_slot = taken_over.cost(moved.from.pool(), moved.from.device(), 1) > 0;
            if !has_slot && taken.cost(to.target.pool(), to.target.device(), 1) > 0 && taken.total() >= budget {
                return false;
            }
            taken.take(&to.target, 1);
            let origin = Origin::Move(moved.from);
            candidates.push(Candidate {
                placement: to.clone(),
                origin,
                node: moved.node.clone(),
                reason: moved.reason,
            });
            true
        });
        candidates
    }

    pub(super) fn claim(&self, candidate: Candidate<'_>) -> Claim {
        let notes = Notes {
            node: candidate.node,
            is_identity_shared: self.is_identity_shared(&candidate.placement),
            devices: self.size(&candidate.placement.target, 0),
            reason: candidate.reason.to_owned(),
            moved_from: match candidate.origin {
                Origin::Move(from) => Some(from.to_string()),
                Origin::Match { .. } => None,
            },
        };
        Claim::new(self.policy, candidate.placement, notes)
    }

    pub(super) fn settles_at(&self, found: &Match) -> Instant {
        let own = found.since + self.delay(self.policy.raise_after);
        self.survey.unsettled_until.map_or(own, |until| until.max(own))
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
            let target = &placement.target;
            match target.device() {
                Some(name) if self.fleet.pool(target.pool()).and_then(|pool| pool.device(name)).is_none() => {
                    slots.take_absent(target.pool(), name);
                }
                _ => slots.take(target, self.size(target, entry.claim.notes.devices)),
            }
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
