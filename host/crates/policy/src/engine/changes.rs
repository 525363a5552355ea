//! Notes where events have changed the engine's knowledge, so that it and the lifecycle look only there again.

use lazaret_core::devices::Name;

use super::PolicyEngine;
use crate::model::fleet::PoolId;
use crate::model::places::Places;
use crate::model::policy::Policy;

impl PolicyEngine {
    /// The pools and nodes that have changed since the last call, as of the last refresh.
    ///
    /// It is `None` after a change that can matter anywhere: to a policy, to which Nodes and devices exist, or to which
    /// hardware has which name.
    pub fn take_changes(&mut self) -> Option<Places> {
        let of_rules = self.ledger.take_changes();
        let (mut changes, of_rules) = self.changed.replace(Places::default()).zip(of_rules)?;
        changes.has_rule = !of_rules.is_empty();
        changes.pools.extend(of_rules);
        Some(changes)
    }

    pub(super) fn note_changed_node(&mut self, node: &str) {
        if let Some(changed) = &mut self.changed {
            changed.nodes.insert(node.into());
        }
    }

    /// Has every policy evaluate the pool again.
    ///
    /// The pool's nodes count as changed too, because a drain or a repair reads the other devices of its node.
    pub(super) fn touch_pool(&mut self, id: PoolId) {
        let is_new = self.stale_pools.insert(id.clone());
        if let Some(changed) = self.changed.as_mut().filter(|_| is_new) {
            changed.nodes.extend(self.fleet.pool(&id).into_iter().flat_map(|pool| pool.nodes()).map(Name::from));
            changed.pools.insert(id);
        }
    }

    pub(super) fn touch_node(&mut self, node: &str) {
        self.fleet.pools_on(node).to_vec().into_iter().for_each(|id| self.touch_pool(id));
    }

    /// Has only some policies evaluate the node's pools again. Returns whether there is such a policy.
    pub(super) fn touch_node_for(&mut self, node: &str, is_affected: impl Fn(&Policy) -> bool) -> bool {
        let (pools, mut is_any_affected) = (self.fleet.pools_on(node), false);
        for state in self.policies.values_mut().filter(|state| is_affected(&state.policy)) {
            state.stale_pools.extend(pools.iter().cloned());
            is_any_affected = true;
        }
        if let Some(changed) = self.changed.as_mut().filter(|_| is_any_affected) {
            changed.pools.extend(pools.iter().cloned());
        }
        is_any_affected
    }
}
