//! What a policy makes of the hardware now, and how far that can be trusted.

use std::time::{Duration, Instant};

use lazaret_core::api::Verdict;
use lazaret_policy::Policy;
use lazaret_policy::api::Mode;

use super::Step;
use crate::api::Cause;
use crate::confirmations::Confirmation;

/// How long a node has to take an acknowledgement into account. An agent that never does is trusted again after it.
pub(crate) const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(30);
/// How long after an agent last showed that it is alive its verdicts may start harm.
const ALIVE_LIFE: Duration = Duration::from_secs(12);
const PING_AFTER: Duration = Duration::from_secs(8);

impl<'a> Step<'a, '_> {
    /// The policy, unless it is gone or only a dry run.
    pub(super) fn policy(&self, name: &str) -> Option<&'a Policy> {
        self.world.engine.policy(name).map(|policy| &**policy).filter(|policy| policy.spec.mode != Mode::DryRun)
    }

    /// The cause's policy, if it may drain and repair the hardware.
    pub(super) fn acting_policy(&self, cause: &Cause) -> Option<&'a Policy> {
        let is_acting = |policy: &&Policy| policy.spec.mode == Mode::Enforce && policy.spec_error.is_none();
        self.policy(&cause.policy).filter(is_acting).filter(|_| !cause.released && self.snooze(&cause.policy).is_none())
    }

    /// The worst verdict on the hardware and its partitions, or `None` if the policy leaves them all out.
    pub(super) fn verdict(&self, policy: &Policy) -> Option<Verdict> {
        if self.state.locations.is_empty() {
            return Some(Verdict::Unknown);
        }
        let verdicts = self.state.locations.iter().filter_map(|location| self.world.engine.verdict(policy, location));
        verdicts
            .max_by_key(|verdict| [Verdict::Clear, Verdict::Unknown].iter().position(|it| it == verdict).unwrap_or(2))
    }

    pub(super) fn matches(&self, policy: &Policy) -> bool {
        self.state.locations.iter().any(|location| self.world.engine.matches(policy, location))
    }

    /// Whether the policy's verdict was reached with the last acknowledgement in mind.
    pub(super) fn has_seen_acknowledgement(&self, policy: &Policy) -> bool {
        let Some(time) = self.next.acknowledged.filter(|_| policy.names_plugin()) else { return true };
        let fleet = self.world.engine.fleet();
        let mut inspections = fleet.inspections.get(&self.next.node).map(|it| &**it).into_iter().chain([&fleet.local]);
        inspections.any(|inspection| inspection.has_acknowledged(policy, self.name, time))
    }

    /// Whether a match may still be one that the last acknowledgement has ended.
    pub(super) fn is_match_outdated(&mut self, policy: &Policy) -> bool {
        self.next
            .acknowledged
            .is_some_and(|at| !self.has_seen_acknowledgement(policy) && !self.has_passed(at, ACKNOWLEDGEMENT_WAIT))
    }

    /// Whether the verdict justifies evicting pods and repairing. Hardware that stays out although it is clear does.
    pub(super) fn is_justified(&mut self, policy: &Policy) -> bool {
        match self.verdict(policy) {
            Some(Verdict::Match) => !self.is_match_outdated(policy),
            Some(Verdict::Clear) => policy.handling.is_manual || self.next.hold.is_some(),
            _ => false,
        }
    }

    /// Until when fresh reads and the node's agent vouch for what the leader knows of the hardware and the policy.
    /// It keeps them coming for as long as it is called.
    pub(super) fn confirmed_until(&mut self, policy: Option<&Policy>) -> Option<Instant> {
        let (world, location) = (self.world, self.state.locations.first());
        let key = (self.name.to_owned(), policy.map(|policy| policy.name.clone()));
        let (read_until, ask_at) = world.lifecycle.confirmations.get(&key, world.now);
        // The confirmation can expire while its renewal is in flight, and a kept plan must not outlive it.
        read_until.into_iter().for_each(|until| self.plan.wake_at(until));
        let is_asked = self.plan.confirmations.iter().any(|it| it.policy == key.1);
        match ask_at {
            Some(at) if world.now < at => self.plan.wake_at(at),
            Some(_) if !is_asked => {
                let evidence = world.engine.evidence_for(policy, location);
                self.plan.confirmations.push(Confirmation { record: key.0, policy: key.1, evidence });
            }
            _ => {}
        }
        let inspecting_node = location.and_then(|it| it.slice.node_name());
        let rests_on_agent = policy.zip(location).is_some_and(|(policy, it)| policy.rests_on_agent(&it.id.driver));
        let Some(node) = inspecting_node.filter(|_| rests_on_agent) else {
            return read_until;
        };
        let alive_at = world.engine.fleet().agents.alive_at(node);
        match alive_at.map(|at| at + PING_AFTER).filter(|at| world.now < *at) {
            Some(at) => self.plan.wake_at(at),
            None => self.plan.ping = Some(node.to_owned()),
        }
        Some(read_until?.min(alive_at? + ALIVE_LIFE)).filter(|until| world.now < *until)
    }
}
