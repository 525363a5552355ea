//! What, besides its budget, can keep a policy from adding rules.

use std::time::Duration;

use jiff::Timestamp;
use lazaret_core::devices::{Effect, Taint};
use std::sync::Arc;

use crate::api::PolicyProblem;
use crate::model::budget::Budget;
use crate::model::rule::{ManagedRule, RuleSpec};
use crate::problem;

pub const DEFAULT_MAX_RULES: usize = 1000;
pub const DEFAULT_MAX_DRAINING: usize = 5;

/// The operator's limits on all policies.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub max_rules: usize,
    /// How long a rule is kept after its device, Node or nodeless pool has gone.
    pub forget_after: Duration,
    /// How long a rule is kept after its Node's labels have left a policy's `nodeSelector`.
    pub relabel_grace: Duration,
    pub max_tainted_devices: Option<Budget>,
    pub max_affected_nodes: Option<Budget>,
    /// How many nodes may drain or be in repair at once.
    pub max_draining: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_rules: DEFAULT_MAX_RULES,
            forget_after: Duration::from_hours(1),
            relabel_grace: Duration::from_mins(1),
            max_tainted_devices: None,
            max_affected_nodes: None,
            max_draining: DEFAULT_MAX_DRAINING,
        }
    }
}

/// What the API server can do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    /// The minor and patch version, if known.
    version: Option<(u32, u32)>,
    /// The `apiVersion` of DeviceTaintRules, if they are served.
    pub rule_api: Option<String>,
}

impl Server {
    /// `git_version` is such as `v1.34.3` or `v1.36.1-eks-4f2d`.
    pub fn new(git_version: &str, rule_api: Option<String>) -> Self {
        let mut numbers = git_version.split(['.', '-', '+']).skip(1).map(|part| part.parse().ok());
        Self { version: numbers.next().flatten().zip(numbers.next().flatten()), rule_api }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gates {
    pub limits: Limits,
    pub server: Server,
    pub allow_eviction: bool,
    /// Why the scheduler is known to be unavailable.
    pub scheduler_outage: Option<String>,
    /// The time of day, to compare with the times in objects. Delays use the monotonic clock.
    pub wall_clock: Timestamp,
}

impl Gates {
    /// The taint to write for `wanted`. While nothing may be evicted, a bad device is still kept from new pods.
    pub(crate) fn allowed_taint(&self, wanted: &Arc<Taint>, is_on_node: bool) -> Arc<Taint> {
        match wanted.effect == Effect::NoExecute && self.closed_to(&wanted.effect, is_on_node).is_some() {
            true => Arc::new(wanted.with_effect(Effect::NoSchedule)),
            false => wanted.clone(),
        }
    }

    /// Whether a request for the rule has anywhere to go.
    pub fn can_reach(&self, managed: &ManagedRule) -> bool {
        managed.on_node.is_some() || self.server.rule_api.is_some()
    }

    pub(crate) fn closed_to_rule(&self, spec: &RuleSpec) -> Option<PolicyProblem> {
        self.closed_to(&spec.taint.effect, spec.on_node.is_some())
    }

    /// Why no rule with this effect may be added now, to a Node or else as a DeviceTaintRule. Releases are never held up.
    pub fn closed_to(&self, effect: &Effect, is_on_node: bool) -> Option<PolicyProblem> {
        Some(match (effect, self.server.version, &self.scheduler_outage) {
            _ if self.server.rule_api.is_none() && !is_on_node => problem(
                "RulesNotServed",
                "the API server does not serve DeviceTaintRules: before Kubernetes 1.37 they need feature gates and \
                 --runtime-config. With granularity Node, a policy needs none",
            ),
            (_, Some((36, 0..=2)), _) if !is_on_node => problem(
                "RulesUnsafe",
                "kube-scheduler 1.36.0 to 1.36.2 crashes while any DeviceTaintRule exists: upgrade to 1.36.3",
            ),
            (Effect::None, Some((..=34, _)), _) => {
                problem("EffectUnsupported", "the effect None needs Kubernetes 1.35: use mode DryRun instead")
            }
            (Effect::NoExecute, ..) if !self.allow_eviction => problem(
                "EvictionNotAllowed",
                "devices are tainted as NoSchedule, because NoExecute needs the controller's flag --allow-eviction",
            ),
            (Effect::NoExecute, _, Some(why)) => problem(
                "SchedulerUnavailable",
                format!(
                    "devices are tainted as NoSchedule for now, because evicted pods could not be placed again: {why}"
                ),
            ),
            _ => return None,
        })
    }
}
