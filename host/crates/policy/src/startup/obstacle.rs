//! Finds what keeps a node closed.

use hashbrown::HashMap;
use lazaret_core::api::Verdict;

use crate::evaluate::device::Scope;
use crate::evaluate::matches::is_absent_for_good;
use crate::model::discovery::is_discovered;
use crate::model::fleet::{Location, PoolId};
use crate::model::policy::Policy;
use crate::model::rule::{ManagedRule, Target};
use crate::model::views::Node;
use crate::{Decision, Limit, PolicyEngine};

/// What a node whose devices have all been judged still has to wait for.
#[derive(Default)]
pub(super) struct Needs {
    /// Proof that its agent is alive, since verdicts came from it.
    pub agent: bool,
    /// Time for the scheduler to see a DeviceTaintRule.
    pub scheduler: bool,
}

pub(super) struct Judge<'a> {
    pub engine: &'a PolicyEngine,
    decision: &'a Decision,
    /// The rules that are in force, by their target.
    by_target: HashMap<&'a Target, Vec<&'a ManagedRule>>,
    /// The rules that DeviceRecords need, by node, each with whether it is in force.
    of_records: HashMap<&'a str, Vec<(&'a ManagedRule, bool)>>,
    /// What leaves a match untainted, by the policy's name and then by the target.
    held_back: HashMap<&'a str, HashMap<&'a Target, Limit>>,
}

impl<'a> Judge<'a> {
    pub fn new(engine: &'a PolicyEngine, decision: &'a Decision) -> Self {
        let (mut by_target, mut of_records) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for entry in engine.ledger.entries().filter(|entry| entry.is_in_force()) {
            if let Some(spec) = &entry.managed.spec {
                by_target.entry(&spec.target).or_default().push(&*entry.managed);
            }
        }
        for rule in engine.directives.record_rules.iter().flatten() {
            let is_in_force = engine.ledger.named(&rule.name).any(|entry| entry.is_in_force());
            of_records.entry(rule.notes.node.as_deref().unwrap_or_default()).or_default().push((rule, is_in_force));
        }
        let mut held_back = HashMap::<_, HashMap<_, _>>::new();
        for (policy, summary) in &decision.summaries {
            held_back
                .insert(policy.as_str(), summary.held_back.iter().map(|(target, limit)| (target, *limit)).collect());
        }
        Self { engine, decision, by_target, of_records, held_back }
    }

    /// The error says what holds the node.
    pub fn check(&self, node: &Node) -> Result<Needs, String> {
        let mut needs = Needs::default();
        for policy in self.engine.policies().filter(|policy| policy.is_required_at_startup()) {
            self.check_policy(policy, &node.name, &mut needs)
                .map_err(|why| format!("policy {}: {why}", policy.name))?;
        }
        // Hardware that is held, or that a person has quarantined, may come back under a new Node.
        for (rule, is_in_force) in self.of_records.get(node.name.as_str()).into_iter().flatten() {
            if !is_in_force {
                return Err(format!("the taint of DeviceRecord {} is not in force yet", rule.policy_name));
            }
            needs.scheduler |= rule.on_node.is_none();
        }
        Ok(needs)
    }

    fn check_policy(&self, policy: &Policy, node: &str, needs: &mut Needs) -> Result<(), String> {
        let (fleet, selector) = (self.engine.fleet(), &policy.spec.device_selector);
        if fleet.is_selected(policy, Some(node)) == Some(false) || self.names_pool_elsewhere(policy, node) {
            return Ok(());
        }
        if let Some(error) = &policy.spec_error {
            return Err(error.problem.message.clone());
        }
        // A node with no devices looks like one whose driver has yet to start. Only a discoverer can tell them apart.
        let mut is_published = match selector.driver.as_deref() {
            Some(driver) if is_discovered(driver) => {
                fleet.discovery(node, driver).map_err(|why| format!("no device of {driver} is known: {why}"))?;
                needs.agent = true;
                true
            }
            Some(driver) => fleet.pools_on(node).iter().any(|id| id.driver == driver),
            None => false,
        };
        for location in fleet.locations_on(node).filter(|it| policy.covers_pool(&it.id.driver, &it.id.pool)) {
            is_published |= self.check_device(policy, node, &location, needs)?;
        }
        match &selector.driver {
            _ if is_published => Ok(()),
            Some(driver) => Err(format!("the driver {driver} has published no device for this node")),
            None => Err("no driver has published a device in its scope for this node".into()),
        }
    }

    fn names_pool_elsewhere(&self, policy: &Policy, node: &str) -> bool {
        let (fleet, selector) = (self.engine.fleet(), &policy.spec.device_selector);
        let Some((driver, pool)) = selector.driver.as_deref().zip(selector.pool.as_deref()) else { return false };
        let id = PoolId { driver: driver.into(), pool: pool.into() };
        fleet.pool(&id).is_some_and(|pool| pool.is_complete()) && !fleet.pools_on(node).contains(&id)
    }

    /// Returns whether the device is of the kind that the policy is for, even if it is exempt.
    fn check_device(&self, policy: &Policy, node: &str, at: &Location<'_>, needs: &mut Needs) -> Result<bool, String> {
        let Some(evaluation) = self.engine.evaluation(policy, at) else { return Ok(false) };
        if !matches!(evaluation.scope, Scope::Counted | Scope::Uncounted) {
            return Ok(true);
        }
        needs.agent |= at.slice.node_name().is_some() && policy.rests_on_agent(&at.id.driver);
        let (finding, id) = (evaluation.finding, at.slice.device_id(at.device));
        // `clearAfter` delays a release, and a new device has no taint to be released from.
        let reads_clear = finding.settling.unwrap_or(finding.verdict) == Verdict::Clear;
        let targets = [Target::new(at.id, Some(&id.device)), Target::new(at.id, None)];
        let rules = targets.iter().flatten().filter_map(|target| self.by_target.get(target)).flatten();
        let rule = rules.copied().find(|rule| policy.owns(rule) && rule.on_node.is_some() == policy.taints_nodes());
        needs.scheduler |= rule.is_some() && !policy.taints_nodes();
        let is_unseen = finding.verdict == Verdict::Unknown && is_absent_for_good(&finding.reason);
        if reads_clear || is_unseen || rule.is_some() || self.engine.directives.exempts(&policy.name, &id) {
            return Ok(evaluation.scope == Scope::Counted);
        }
        if finding.verdict != Verdict::Match {
            return Err(format!("{id} has no verdict: {}", finding.reason));
        }
        // A node lists only so many of its matching devices.
        if policy.taints_nodes() && self.is_tainted_by(policy, node) {
            return Ok(true);
        }
        let summary = self.decision.summaries.get(&policy.name);
        let held_back = self.held_back.get(policy.name.as_str());
        let limit = targets.iter().flatten().find_map(|target| held_back?.get(target).copied());
        let why = match (limit, summary.and_then(|summary| summary.problem.as_ref())) {
            (Some(limit), _) => format!("{} refuses its taint", limit.as_str()),
            _ if policy.spec.mode == crate::api::Mode::Paused => "the policy is paused".into(),
            (None, Some(problem)) => problem.message.clone(),
            (None, None) => "its taint is not in force yet".into(),
        };
        Err(format!("{id} matches, but {why}: {}", finding.reason))
    }

    fn is_tainted_by(&self, policy: &Policy, node: &str) -> bool {
        let rules = self.engine.fleet().node(node).into_iter().flat_map(Node::rules);
        let mut entries = rules.flat_map(|rule| self.engine.ledger.named(rule.name()));
        entries.any(|entry| entry.is_in_force() && entry.managed.spec.is_some() && policy.owns(&entry.managed))
    }
}
