//! All that the steps of a decision may read about one policy.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use crate::evaluate::device::Evaluation;
use hashbrown::HashMap;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Device, Name, Slice, Taint};
use smallvec::SmallVec;
use std::sync::Arc;

use super::Inputs;
use crate::api::{Granularity, PolicyProblem};
use crate::evaluate::matches::{Match, PolicyMatches};
use crate::model::directives::Directives;
use crate::model::fleet::{Fleet, FleetPool, PoolId};
use crate::model::gates::Gates;
use crate::model::ledger::Entry;
use crate::model::policy::Policy;
use crate::model::rule::{RuleSpec, Target};
use crate::problem;

/// A rule that exists or may exist, and what it does.
pub(super) type KnownRule<'a> = (&'a Entry, &'a RuleSpec);

pub(super) struct PolicyContext<'a> {
    pub policy: &'a Policy,
    pub matches: &'a PolicyMatches,
    pub fleet: &'a Fleet,
    pub gates: &'a Gates,
    pub directives: &'a Directives,
    /// The taint that new rules get: the policy's, or as much of it as is allowed now.
    pub taint: Arc<Taint>,
    pub checks_liveness: bool,
    pub now: Instant,
    /// The policy's rules that someone has edited, so that they no longer do what their names say.
    pub edited: Vec<&'a Entry>,
    /// Sorted by name.
    rules: Vec<KnownRule<'a>>,
    rules_by_target: HashMap<&'a Target, SmallVec<[KnownRule<'a>; 1]>>,
    /// Most decisions do not need it.
    rules_by_pool: OnceCell<HashMap<&'a PoolId, Vec<KnownRule<'a>>>>,
    /// The rules that taint a Node, by its name.
    rules_by_node: HashMap<&'a Name, Vec<KnownRule<'a>>>,
}

impl<'a> PolicyContext<'a> {
    pub fn new(inputs: &Inputs<'a>, policy: &'a Policy, matches: &'a PolicyMatches, entries: Vec<&'a Entry>) -> Self {
        let (mut rules, mut edited) = (Vec::with_capacity(entries.len()), Vec::new());
        let mut rules_by_target = HashMap::<_, SmallVec<_>>::with_capacity(entries.len());
        let mut rules_by_node = HashMap::<_, Vec<_>>::new();
        for entry in entries {
            let Some(spec) = &entry.managed.spec else {
                edited.push(entry);
                continue;
            };
            rules.push((entry, spec));
            rules_by_target.entry(&spec.target).or_default().push((entry, spec));
            spec.on_node.iter().for_each(|node| rules_by_node.entry(node).or_default().push((entry, spec)));
        }
        let Inputs { fleet, gates, directives, checks_liveness, now, .. } = *inputs;
        Self {
            policy,
            matches,
            fleet,
            gates,
            directives,
            taint: gates.allowed_taint(&policy.taint, policy.taints_nodes()),
            checks_liveness,
            now,
            edited,
            rules,
            rules_by_target,
            rules_by_pool: OnceCell::new(),
            rules_by_node,
        }
    }

    pub fn rules_at(&self, node: &Name) -> impl Iterator<Item = KnownRule<'a>> {
        self.rules_by_node.get(node).into_iter().flatten().copied()
    }

    /// The Node that the policy taints for a match.
    pub fn node_to_taint(&self, found: &Match) -> Option<Name> {
        found.node.clone().filter(|_| self.policy.taints_nodes())
    }

    /// The rule that the policy wants for a match.
    pub fn wanted(&self, pool: &PoolId, found: &Match) -> Option<RuleSpec> {
        let target = Target::new(pool, (self.policy.spec.granularity != Granularity::Pool).then_some(&found.device))?;
        let (identity, taint) = (found.identity.clone(), self.taint.clone());
        Some(RuleSpec { target, identity, taint, on_node: self.node_to_taint(found) })
    }

    pub fn rules(&self) -> impl Iterator<Item = KnownRule<'a>> {
        self.rules.iter().copied()
    }

    pub fn rules_on(&self, target: &Target) -> impl Iterator<Item = KnownRule<'a>> {
        self.rules_by_target.get(target).into_iter().flatten().copied()
    }

    /// The rules that one on `target` would replace: those on it, and for a pool those on its devices.
    pub fn rules_within(&self, target: &Target) -> impl Iterator<Item = KnownRule<'a>> {
        let group = || {
            let mut by_pool = HashMap::<_, Vec<_>>::new();
            self.rules().for_each(|(entry, spec)| by_pool.entry(spec.target.pool()).or_default().push((entry, spec)));
            by_pool
        };
        let rules = match target.device() {
            Some(_) => self.rules_by_target.get(target).map(SmallVec::as_slice),
            None => self.rules_by_pool.get_or_init(group).get(target.pool()).map(Vec::as_slice),
        };
        rules.into_iter().flatten().copied()
    }

    /// Whether a rule with this taint needs no replacing. One that evicts stays while no new one may.
    pub fn is_current(&self, taint: &Arc<Taint>) -> bool {
        *taint == self.taint || *taint == self.policy.taint
    }

    /// Whether a rule with a current taint is in force for this target and hardware.
    pub fn is_in_force(&self, wanted: &RuleSpec) -> bool {
        self.rules_on(&wanted.target).any(|(entry, spec)| {
            let is_same = spec.identity == wanted.identity && spec.on_node == wanted.on_node;
            entry.is_in_force() && is_same && self.is_current(&spec.taint)
        })
    }

    pub fn evaluate(&self, pool: &FleetPool, slice: &Slice, device: &Device) -> Evaluation {
        self.matches.evaluator(self.policy, self.fleet, pool, slice).evaluate(device)
    }

    /// How many of the nodes whose verdicts the policy needs have a silent agent.
    pub fn silent_agents(&self) -> usize {
        let is_needed =
            |node: &&String| self.fleet.pools_on(node).iter().any(|id| self.matches.unknown_samples.contains_key(id));
        let needs_agents =
            self.policy.rests_on_agent(self.policy.spec.device_selector.driver.as_deref().unwrap_or_default());
        if needs_agents { self.fleet.agents.silent().iter().filter(is_needed).count() } else { 0 }
    }

    /// Whether the hardware that a device's rule was written for still has that name, and still matches.
    /// That holds for most rules, and answering it needs no evaluation.
    pub fn still_matches(&self, spec: &RuleSpec) -> bool {
        let found = spec.target.device().and_then(|device| self.matches.get(spec.target.pool(), device));
        found.is_some_and(|found| found.identity == spec.identity)
    }

    /// The part of a verdict's delay that the leader has to wait. An inspector has waited before it published.
    pub fn remaining_delay(&self, verdict: Verdict) -> Duration {
        if self.policy.names_plugin() { Duration::ZERO } else { self.policy.delay(verdict) }
    }

    /// When a match will have lasted for `raiseAfter`.
    pub fn due(&self, found: &Match) -> Instant {
        let own = found.since + self.remaining_delay(Verdict::Match);
        self.matches.not_before.map_or(own, |earliest| earliest.max(own))
    }

    /// How many devices a rule covers. An incomplete pool counts as at least `remembered` devices.
    pub fn size(&self, target: &Target, remembered: usize) -> usize {
        if target.device().is_some() {
            return 1;
        }
        match self.fleet.pool(target.pool()) {
            Some(pool) if pool.is_complete() => pool.size(),
            pool => pool.map_or(0, |pool| pool.size()).max(remembered),
        }
    }

    /// The most serious thing that keeps the policy from doing its job.
    pub fn problem(&self) -> Option<PolicyProblem> {
        let class = || {
            let why = self.fleet.classes.get(self.policy.spec.device_selector.device_class_name.as_ref()?).err()?;
            Some(problem("ClassUnavailable", why))
        };
        let invalid = self.policy.spec_error.as_ref().map(|error| error.problem.clone());
        invalid
            .or_else(|| self.gates.closed_to(&self.policy.taint.effect, self.policy.taints_nodes()))
            .or_else(class)
            .or_else(|| self.matches.cel.problem(self.now))
            .or_else(|| self.inspector_problem())
    }

    fn inspector_problem(&self) -> Option<PolicyProblem> {
        let samples = self.matches.unknown_samples.iter();
        let mut troubled = samples.filter_map(|(pool, sample)| Some((pool, sample.problem.as_ref()?)));
        let (pool, first) = troubled.next()?;
        let others = match troubled.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        // A node chooses the reason, and the API server would refuse a status with a malformed one.
        let known =
            ["PluginMissing", "PluginRefused", "ConfigRefused", "TooSlow"].into_iter().find(|it| *it == first.reason);
        Some(problem(known.unwrap_or("PluginFailed"), format!("in pool {}{others}: {}", pool.pool, first.message)))
    }
}
