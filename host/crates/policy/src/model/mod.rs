//! Policies, rules and the fleet, as the leader knows them.

pub(crate) mod action;
pub(crate) mod agents;
pub(crate) mod answer;
pub(crate) mod budget;
pub(crate) mod directives;
pub(crate) mod discovery;
pub(crate) mod fleet;
pub(crate) mod gates;
pub(crate) mod handling;
pub(crate) mod identities;
pub(crate) mod inspection;
pub(crate) mod ledger;
pub(crate) mod node_edit;
pub(crate) mod node_rules;
pub(crate) mod places;
pub(crate) mod policy;
pub(crate) mod rule;
pub(crate) mod validate;
pub(crate) mod views;
