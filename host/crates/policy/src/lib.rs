//! Device policies as synchronous functions of plain data and the time. This crate does no I/O.
//!
//! - `model`: policies, rules and the fleet, as the leader knows them.
//! - `evaluate`: what a policy makes of each device.
//! - `decide`: which rules to create and delete.
//! - `startup`: which new or rebooted nodes may open.
//!
//! The [`PolicyEngine`] ties the first three together. The leader fills it from watches, and `lazaret plan` from lists.

pub mod api;

pub mod confirm;

mod decide;
mod engine;
mod evaluate;
mod model;
mod startup;
mod status;
#[cfg(test)]
mod tests;

use lazaret_core::text::one_line;

use self::api::PolicyProblem;
pub use self::decide::{Decision, FleetUsage, Limit, PolicySummary};
pub use self::engine::{PolicyEngine, Routine, SliceChange};
pub use self::evaluate::inspection::{DeviceRef, InspectionRound, InspectionState};
pub use self::evaluate::packing::pack_if_large;
pub use self::evaluate::selectors::Classes;
pub use self::model::action::{Action, ReleaseReason, RuleOutcome};
pub use self::model::agents::{HEARTBEAT_INTERVAL, PING_TIMEOUT, Ping, SILENT_AFTER};
pub use self::model::answer::{Verb, rule_outcome};
pub use self::model::budget::Budget;
pub use self::model::directives::{Directives, RuleDirective};
pub use self::model::discovery::{DiscoveredPool, MAX_DISCOVERED_DRIVERS, check_devices, check_driver, is_discovered};
pub use self::model::fleet::{Fleet, FleetPool, Location, PoolId};
pub use self::model::gates::{DEFAULT_MAX_DRAINING, DEFAULT_MAX_RULES, Gates, Limits, Server};
pub use self::model::handling::{DrainPlan, Handling, RepairPlan, RepeatPlan};
pub use self::model::inspection::{CLEAR_ON_NODE, Inspection};
pub use self::model::ledger::ExistingRule;
pub use self::model::node_edit::NodeEdit;
pub use self::model::places::Places;
pub use self::model::policy::Policy;
pub use self::model::rule::{ManagedRule, RECORD_LABEL, RECORD_TAINT_KEY, RuleSpec, Target};
pub use self::model::validate::is_node_taint_key;
pub use self::model::views::{Node, PolicyMeta, PolicyObject};
pub use self::startup::{Closed, StartupChange, StartupGate, StartupMark, StartupOptions, StartupPlan, StartupWrite};
pub use self::status::status;

pub fn problem(reason: &str, message: impl AsRef<str>) -> PolicyProblem {
    PolicyProblem { reason: reason.to_owned(), message: one_line(message.as_ref()) }
}
