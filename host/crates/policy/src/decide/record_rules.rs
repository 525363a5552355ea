//! Writes the rules that DeviceRecords need of their own. They count against every limit, but none refuses them.

use hashbrown::HashSet;
use lazaret_core::devices::Effect;

use super::{Decision, Inputs, whole_nodes};
use crate::model::action::ReleaseReason;
use crate::model::rule::ManagedRule;

/// Adds the creates, and returns the rules that are wanted and do not exist yet.
pub(super) fn create<'a>(inputs: &Inputs<'a>, decision: &mut Decision) -> Vec<&'a ManagedRule> {
    let wanted = inputs.directives.record_rules.iter().flatten();
    let is_missing = |rule: &&ManagedRule| inputs.ledger.named(&rule.name).all(|entry| entry.uid.is_none());
    let missing: Vec<_> = wanted.filter(is_missing).collect();
    for rule in
        missing.iter().filter(|rule| inputs.gates.closed_to(&Effect::NoSchedule, rule.on_node.is_some()).is_none())
    {
        if decision.actions.len() < inputs.max_actions {
            decision.create((*rule).clone(), inputs);
        }
    }
    missing
}

pub(super) fn release(inputs: &Inputs<'_>, decision: &mut Decision) {
    let Some(wanted) = &inputs.directives.record_rules else { return };
    let wanted: HashSet<_> = wanted.iter().map(|rule| &rule.name).collect();
    for entry in inputs.ledger.entries().filter(|entry| entry.managed.is_for_record) {
        if entry.managed.spec.is_none() {
            decision.delete(entry, ReleaseReason::EditedByHand, inputs.now);
        } else if !wanted.contains(&entry.managed.name) {
            decision.delete(entry, ReleaseReason::NotNeeded, inputs.now);
        } else {
            whole_nodes::restore(inputs, entry, decision);
        }
    }
}
