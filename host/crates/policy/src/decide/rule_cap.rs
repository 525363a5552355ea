//! Shares `--max-rules` among the policies.

use hashbrown::HashSet;

use super::admit::{Candidate, Origin};
use super::context::PolicyContext;
use super::{Decision, Inputs, Limit};
use crate::api::Granularity;

pub(super) struct RuleCap {
    used: usize,
    max: usize,
    /// Whether a rule and its replacement both exist, or are about to.
    is_replacing: bool,
}

impl RuleCap {
    pub fn new<'a, 'b: 'a>(inputs: &Inputs<'_>, mut policies: impl Iterator<Item = &'a PolicyContext<'b>>) -> Self {
        let existing = inputs.ledger.entries().filter(|entry| entry.may_exist() && entry.managed.on_node.is_none());
        let used = existing.map(|entry| &entry.managed.name).collect::<HashSet<_>>().len();
        let max = inputs.gates.limits.max_rules;
        Self { used, max, is_replacing: used > max && policies.any(is_replacing) }
    }

    /// Whether the cap lets the candidate's rule be added. A move never waits, and a rule on a Node does not count.
    pub fn take(&mut self, context: &PolicyContext<'_>, candidate: &Candidate<'_>, decision: &mut Decision) -> bool {
        let target = &candidate.spec.target;
        let equal = || context.rules_on(target).filter(|(_, spec)| **spec == candidate.spec);
        if candidate.spec.on_node.is_some() || equal().any(|(entry, _)| entry.managed.policy_uid == context.policy.uid)
        {
            return true;
        }
        match candidate.origin {
            // An earlier policy's rule is adopted whatever the cap, and for a moment both exist.
            _ if equal().next().is_some() => {}
            // The new rule is created before the old one is deleted, so at the cap only one is replaced at a time.
            Origin::Match { is_replacement: true, .. } if self.used > self.max && self.is_replacing => return false,
            Origin::Match { is_replacement: true, .. } => self.is_replacing = true,
            Origin::Match { count, .. } if self.used >= self.max => {
                let summary = decision.summary(&context.policy.name);
                summary.over_budget += count;
                summary.capped += count;
                summary.held_back.push((target.clone(), Limit::MaxRules));
                return false;
            }
            _ => {}
        }
        self.used += 1;
        true
    }
}

fn is_replacing(context: &PolicyContext<'_>) -> bool {
    let by_pool = context.policy.spec.granularity == Granularity::Pool;
    context.rules().any(|(_, rule)| {
        context.rules_within(&rule.target).any(|(_, other)| other != rule && (by_pool || other.target == rule.target))
    })
}
