//! Keeps the fleet's discovered pools in step with the inspections that list them.

use hashbrown::HashMap;
use lazaret_core::devices::Name;

use super::PolicyEngine;
use crate::model::discovery::DiscoveredPool;
use crate::model::fleet::PoolId;

impl PolicyEngine {
    /// A pool that has not changed is not evaluated again. It is still swapped, so that its devices are stored once.
    pub(super) fn replace_discovered(&mut self, old: &[DiscoveredPool], new: &[DiscoveredPool]) {
        let gone = old.iter().filter(|pool| new.iter().all(|other| other.slice.name() != pool.slice.name()));
        for (pool, exists) in gone.map(|pool| (pool, false)).chain(new.iter().map(|pool| (pool, true))) {
            let id = PoolId::of(&pool.slice);
            let slices = HashMap::from([(Name::from(pool.slice.name()), exists.then(|| pool.slice.clone()))]);
            self.put_slices(&id, slices);
            if !exists || !old.contains(pool) {
                self.touch_pool(id);
            }
        }
    }
}
