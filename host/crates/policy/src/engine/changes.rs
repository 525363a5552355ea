//! Tells the lifecycle where the engine's knowledge has changed, so that it can skip a step that would change nothing.

use std::collections::HashSet;

use super::PolicyEngine;
use crate::model::fleet::PoolId;

/// A part of the fleet.
#[derive(Debug, Default)]
pub struct Places {
    pub pools: HashSet<PoolId>,
    pub nodes: HashSet<String>,
}

impl Places {
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.pools.is_disjoint(&other.pools) || !self.nodes.is_disjoint(&other.nodes)
    }
}

impl PolicyEngine {
    /// The pools and nodes that have changed since the last call, as of the last refresh.
    ///
    /// It is `None` after a change that can matter anywhere: to a policy or a rule, to which Nodes and devices exist,
    /// or to which hardware has which name.
    pub fn take_changes(&mut self) -> Option<Places> {
        let have_rules_changed = self.ledger.take_change();
        self.changed.replace(Places::default()).filter(|_| !have_rules_changed)
    }

    pub(super) fn note_changed_node(&mut self, node: &str) {
        if let Some(changed) = &mut self.changed {
            changed.nodes.insert(node.to_owned());
        }
    }

    /// A pool's nodes count too, because a drain or a repair reads the other devices of its node.
    pub(super) fn note_changed_pools(&mut self, pools: &HashSet<PoolId>) {
        let Some(changed) = &mut self.changed else { return };
        for id in pools {
            changed.pools.insert(id.clone());
            changed.nodes.extend(self.fleet.pool(id).into_iter().flat_map(|pool| pool.nodes()));
        }
    }
}
