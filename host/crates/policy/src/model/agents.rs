//! Tells whether the agent behind each NodeInspection is alive.
//!
//! An agent stamps every write, and writes at least every [`HEARTBEAT_INTERVAL`]. That finds a dead agent within
//! minutes, which is enough for status but not for a taint. So a write that the inspection did not itself cause waits
//! until the agent has answered a ping. All times are on the leader's own monotonic clock.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use jiff::Timestamp;

use super::inspection::Inspection;

/// The least time between two writes of an idle agent.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(120);
/// Two heartbeats are missed by then, and status still shows it within 5 minutes.
pub const SILENT_AFTER: Duration = Duration::from_secs(275);
/// How long an agent has to answer a ping before it counts as silent.
pub const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// A write whose stamp differs from the leader's clock by more than this may have been held up, and proves nothing.
const MAX_STAMP_ERROR: Duration = Duration::from_secs(10);

/// A request that a node's agent write its NodeInspection, with `token` in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ping {
    pub node: String,
    pub token: String,
}

#[derive(Default)]
pub struct Agents {
    by_node: HashMap<String, Agent>,
    silent: BTreeSet<String>,
    /// No agent can fall silent before this.
    next_check: Option<Instant>,
}

struct Agent {
    silent_at: Instant,
    /// The latest time at which the agent is known to have been running.
    alive_at: Option<Instant>,
    /// The token of the ping that has no answer yet, and when it was sent.
    ping: Option<(String, Instant)>,
}

/// How the leader came to see an agent's write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sighting {
    /// From a watch that was in sync, so the write has only just happened.
    Watched,
    /// From a list, so the write may be of any age.
    Listed,
}

impl Agents {
    /// The nodes whose agents have stopped writing, in order.
    pub fn silent(&self) -> &BTreeSet<String> {
        &self.silent
    }

    pub fn alive_at(&self, node: &str) -> Option<Instant> {
        self.by_node.get(node)?.alive_at
    }

    /// Whether the agent's next write could change a decision, because it is silent or has been pinged.
    pub(crate) fn is_awaited(&self, node: &str) -> bool {
        self.silent.contains(node) || self.by_node.get(node).is_none_or(|agent| agent.ping.is_some())
    }

    pub(crate) fn next_check(&self) -> Option<Instant> {
        self.next_check
    }

    /// Records a write by the node's agent. Returns whether the agent was silent until now.
    pub(crate) fn observe(&mut self, inspection: &Inspection, how: Sighting, now: Instant, wall: Timestamp) -> bool {
        // An agent of release 0.1.0 does not stamp its writes.
        let age = inspection.heartbeat.time.map(|time| wall.duration_since(time)).unwrap_or_default();
        let agent = self.by_node.entry(inspection.node.clone());
        let agent = agent.or_insert(Agent { silent_at: now, alive_at: None, ping: None });
        let answered = agent.ping.take().filter(|(token, _)| *token == *inspection.heartbeat.ping);
        let is_current = how == Sighting::Watched && age.unsigned_abs() <= MAX_STAMP_ERROR;
        agent.alive_at = if is_current { Some(now) } else { answered.map(|(_, sent)| sent).or(agent.alive_at) };
        // A node's clock may be wrong, so the stamp counts only where nothing better is known.
        let age = if how == Sighting::Listed { age.try_into().unwrap_or_default() } else { Duration::ZERO };
        agent.silent_at = now + SILENT_AFTER.saturating_sub(age);
        self.next_check = Some(self.next_check.map_or(agent.silent_at, |next| next.min(agent.silent_at)));
        self.silent.remove(&inspection.node)
    }

    pub(crate) fn remove(&mut self, node: &str) {
        self.by_node.remove(node);
        self.silent.remove(node);
    }

    /// Starts a ping, unless one is waiting for its answer.
    pub(crate) fn ping(&mut self, node: &str, now: Instant, wall: Timestamp) -> Option<Ping> {
        let agent = self.by_node.get_mut(node).filter(|agent| agent.ping.is_none())?;
        let token = agent.ping.insert((wall.to_string(), now)).0.clone();
        agent.silent_at = agent.silent_at.min(now + PING_TIMEOUT);
        self.next_check = Some(self.next_check.map_or(agent.silent_at, |next| next.min(agent.silent_at)));
        Some(Ping { node: node.to_owned(), token })
    }

    /// Returns the nodes whose agents have fallen silent since the last call.
    pub(crate) fn expire(&mut self, now: Instant) -> Vec<String> {
        if self.next_check.is_none_or(|next| now < next) {
            return Vec::new();
        }
        self.next_check = self.by_node.values().map(|agent| agent.silent_at).filter(|at| now < *at).min();
        let expired = self.by_node.iter().filter(|(_, agent)| now >= agent.silent_at).map(|(node, _)| node);
        expired.filter(|node| self.silent.insert((*node).clone())).cloned().collect()
    }

    /// The leader could not hear any agent for `gap`, so that time does not count as their silence.
    pub(crate) fn skip(&mut self, gap: Duration) {
        self.by_node.values_mut().for_each(|agent| agent.silent_at += gap);
    }
}
