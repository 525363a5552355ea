//! Device policies: nodes observe, the leader decides, Kubernetes enforces.
//!
//! On a node, the `inspector` asks plugins about the node's devices, and `node` publishes the
//! settled verdicts. On the leader, `controller` feeds every watch into the [`Engine`], which is
//! plain data: it keeps a `survey` of each policy's matches and a `ledger` of its rules, and
//! `decide` turns those into writes. `plan` and `explain` fill the same engine from lists.

pub(crate) mod controller;
pub(crate) mod node;

mod assess;
mod decide;
mod engine;
mod fleet;
mod gates;
mod identities;
mod inspector;
mod judge;
mod ledger;
mod rule;
mod settle;
mod spec;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod validate;
mod views;

pub(crate) use self::decide::{Action, Limit, Tally};
pub(crate) use self::engine::Engine;
pub(crate) use self::fleet::{Pool, PoolId};
pub(crate) use self::gates::{DEFAULT_MAX_RULES, Gates, Limits, Server};
pub(crate) use self::inspector::inspect_once;
pub(crate) use self::ledger::Outcome;
pub(crate) use self::rule::{Claim, Target};
pub(crate) use self::spec::{Policy, parse_delay};
pub(crate) use self::views::{Inspection, Node, PolicyMeta, PolicyObject};

use std::sync::Arc;

use crate::api::PolicyProblem;
use crate::text::{printable, truncate};
use crate::watch::{Event, State, Subscription, View};

/// Reasons come from plugins and devices, and end up in annotations, statuses and terminals.
fn one_line(text: &str) -> String {
    const MAX_BYTES: usize = 512;
    truncate(&printable(text), MAX_BYTES).into_owned()
}

fn problem(reason: &str, message: impl AsRef<str>) -> PolicyProblem {
    PolicyProblem { reason: reason.to_owned(), message: one_line(message.as_ref()) }
}

/// The object that an event is about, and whether it still exists.
fn change<T>(event: Event<T>) -> Option<(Arc<T>, bool)> {
    match event {
        Event::Added(new) | Event::Updated { new, .. } => Some((new, true)),
        Event::Deleted(old) => Some((old, false)),
        Event::Synced | Event::Health(_) => None,
    }
}

/// As [`awaited`], for a kind that the cluster may not serve. Statuses and reports go on without it.
fn awaited_if_served<T: View>(subscription: &Subscription<T>) -> Result<(), String> {
    if subscription.health().state == State::Waiting { Ok(()) } else { awaited(subscription) }
}

/// Describes the watch, unless an object's absence from it means that the object does not exist.
fn awaited<T: View>(subscription: &Subscription<T>) -> Result<(), String> {
    if subscription.is_synced() {
        return Ok(());
    }
    Err(format!("the watch of {} ({})", subscription.key().kind().name(), subscription.health()))
}
