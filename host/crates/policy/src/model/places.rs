//! The parts of the fleet in which something has changed.

use hashbrown::HashSet;
use lazaret_core::devices::Name;

use super::fleet::PoolId;

#[derive(Debug, Default)]
pub struct Places {
    pub pools: HashSet<PoolId>,
    pub nodes: HashSet<Name>,
    /// Whether a rule is among the changes. The fleet's budgets count rules wherever they are.
    pub has_rule: bool,
}
