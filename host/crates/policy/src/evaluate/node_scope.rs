//! Counts the nodes that have devices in a policy's scope, which is what a share in `maxTainted` is of for `Node`.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use lazaret_core::devices::Name;

use crate::model::fleet::PoolId;

/// A node can have several pools, and a pool several nodes.
#[derive(Default)]
pub(crate) struct NodesInScope {
    by_pool: HashMap<PoolId, Box<[Name]>>,
    pools_of_node: HashMap<Name, u32>,
}

impl NodesInScope {
    pub fn count(&self) -> usize {
        self.pools_of_node.len()
    }

    pub fn remove(&mut self, pool: &PoolId) {
        for node in self.by_pool.remove(pool).into_iter().flatten() {
            if let Entry::Occupied(mut pools) = self.pools_of_node.entry(node) {
                *pools.get_mut() -= 1;
                if *pools.get() == 0 {
                    pools.remove();
                }
            }
        }
    }

    /// The pool must have been removed first.
    pub fn add<'a>(&mut self, pool: &PoolId, nodes: impl IntoIterator<Item = &'a str>) {
        let nodes: Box<[Name]> = nodes.into_iter().map(Name::from).collect();
        nodes.iter().for_each(|node| *self.pools_of_node.entry(node.clone()).or_default() += 1);
        self.by_pool.extend((!nodes.is_empty()).then(|| (pool.clone(), nodes)));
    }
}
