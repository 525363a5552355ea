//! The start-up gate: lifts a taint from a new or rebooted node once its devices have been judged.
//!
//! It looks only at nodes that are closed or have rebooted, so an open fleet costs nothing.

mod mark;
mod obstacle;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lazaret_core::backoff::Backoff;
use lazaret_core::text::one_line;

pub use self::mark::{Closed, StartupMark};
use self::obstacle::{Judge, Needs};
use crate::api::Mode;
use crate::model::policy::Policy;
use crate::model::views::Node;
use crate::{Decision, PolicyEngine};

/// The time that the scheduler is given to see a DeviceTaintRule, which reaches it by another watch than the Node.
const SCHEDULER_LAG: Duration = Duration::from_secs(1);
/// How long a node is closed before the reason is written, and how long between two reasons. Most open sooner.
const REASON_DELAY: Duration = Duration::from_secs(3);
/// The write that frees a node comes a moment before the leader decides on it, and also shows that its agent is alive.
const SAME_MOMENT: Duration = Duration::from_secs(1);
/// How lately an agent must have shown that it is alive.
const MAX_PROOF_AGE: Duration = Duration::from_secs(10);
/// How many nodes may be about to open at once. Without a limit, each of thousands would be judged in every decision,
/// and pinged again and again as its proof grew old, while it waited for its write.
const MAX_OPENING: usize = 64;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct StartupOptions {
    /// The key of the taint that nodes register with.
    pub taint: String,
    /// How long after it was closed a node opens whatever holds it.
    pub timeout: Option<Duration>,
}

#[derive(Default)]
pub struct StartupPlan {
    /// The most urgent first.
    pub writes: Vec<StartupWrite>,
    /// The nodes whose agents have to show that they are alive.
    pub pings: Vec<String>,
    /// How many nodes have the taint.
    pub closed: usize,
    /// When time alone will change the plan.
    pub next: Option<Instant>,
}

#[derive(Clone, Debug)]
pub struct StartupWrite {
    pub change: StartupChange,
    /// The write must be dropped if a fresh read of the Node differs from this.
    pub node: Arc<Node>,
    pub mark: StartupMark,
    /// For people.
    pub reason: String,
}

/// In the order of their urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StartupChange {
    /// The node has rebooted, and gets the taint again.
    Close,
    Open,
    /// The node opens although something still holds it.
    TimeOut,
    /// The node stays closed, and the mark says why.
    Hold,
    /// The node has no taint and needs none, but its mark is out of date.
    Note,
}

pub struct StartupGate {
    options: StartupOptions,
    /// The nodes that are closed, have rebooted or have an outdated mark.
    nodes: BTreeMap<String, Progress>,
}

struct Progress {
    node: Arc<Node>,
    /// When this leader first found the node closed in this boot.
    first_seen: Option<Timestamp>,
    /// No reason is written before this.
    quiet_until: Option<Instant>,
    /// Since when nothing has held the node.
    free_since: Option<Instant>,
    is_in_flight: bool,
    /// After a write, the next waits until then, or until the watch shows a change.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Policy {
    /// A dry run taints nothing, so it holds nothing either.
    pub fn is_required_at_startup(&self) -> bool {
        self.spec.required_at_startup && self.spec.mode != Mode::DryRun
    }
}

impl StartupPlan {
    fn has_passed(&mut self, at: Instant, now: Instant) -> bool {
        if now < at {
            self.next = Some(self.next.map_or(at, |next| next.min(at)));
        }
        now >= at
    }
}

impl StartupGate {
    pub fn new(options: StartupOptions) -> Self {
        Self { options, nodes: BTreeMap::new() }
    }

    pub fn taint(&self) -> &str {
        &self.options.taint
    }

    /// Whether the gate has something to do for the node.
    pub fn has(&self, node: &str) -> bool {
        self.nodes.contains_key(node)
    }

    /// The watch shows this Node, or with `None` that it is gone.
    pub fn observe(&mut self, name: &str, node: Option<&Arc<Node>>) {
        let earlier = self.nodes.remove(name);
        let is_outdated = |node: &Node| node.startup().is_some_and(|it| it.closed.is_some() || it.is_before(node));
        let Some(node) = node.filter(|node| is_closed(node, self.taint()) || is_outdated(node)) else { return };
        let same = earlier.filter(|it| it.node.uid == node.uid && it.node.boot_id == node.boot_id);
        let progress = same.unwrap_or_else(|| Progress {
            node: node.clone(),
            first_seen: None,
            quiet_until: None,
            free_since: None,
            is_in_flight: false,
            retry_at: None,
            backoff: Backoff::without_jitter(FIRST_RETRY),
        });
        self.nodes.insert(name.to_owned(), Progress { node: node.clone(), retry_at: None, ..progress });
    }

    /// To be called right after the engine has made `decision`, with no event in between.
    pub fn decide(&mut self, engine: &PolicyEngine, decision: &Decision, now: Instant, wall: Timestamp) -> StartupPlan {
        let mut plan = StartupPlan::default();
        if self.nodes.is_empty() {
            return plan;
        }
        let judge = Judge::new(engine, decision);
        let mut opening = 0;
        for progress in self.nodes.values_mut() {
            let has_taint = is_closed(&progress.node, &self.options.taint);
            plan.closed += usize::from(has_taint);
            if has_taint && opening >= MAX_OPENING {
                progress.free_since = None;
                continue;
            }
            let write = progress.advance(&self.options, &judge, &mut plan, now, wall);
            if !progress.is_in_flight && progress.retry_at.is_none_or(|at| plan.has_passed(at, now)) {
                opening += usize::from(has_taint && progress.free_since.is_some());
                plan.writes.extend(write);
            }
        }
        plan.writes.sort_by_key(|write| write.change);
        plan
    }

    /// Must be called before the request is sent, and be followed by [`Self::finish`].
    pub fn begin(&mut self, write: &StartupWrite) {
        self.nodes.get_mut(&write.node.name).into_iter().for_each(|progress| progress.is_in_flight = true);
    }

    /// Only the watch tells what has become of a write.
    pub fn finish(&mut self, write: &StartupWrite, has_failed: bool, now: Instant) {
        let Some(progress) = self.nodes.get_mut(&write.node.name) else { return };
        if !has_failed {
            progress.backoff.reset();
        }
        let is_shown = progress.node != write.node;
        progress.retry_at = (!is_shown).then(|| now + progress.backoff.next(MAX_RETRY));
        (progress.is_in_flight, progress.quiet_until) = (false, Some(now + REASON_DELAY));
    }
}

/// A policy may use the same key. The taint is then that policy's to remove.
fn is_closed(node: &Node, key: &str) -> bool {
    node.has_taint(key) && !node.rules().iter().any(|rule| rule.taint().key == key)
}

impl Progress {
    fn advance(
        &mut self,
        options: &StartupOptions,
        judge: &Judge<'_>,
        plan: &mut StartupPlan,
        now: Instant,
        wall: Timestamp,
    ) -> Option<StartupWrite> {
        let node = self.node.clone();
        let (has_taint, stored) = (is_closed(&node, &options.taint), node.startup());
        let has_rebooted = stored.is_some_and(|mark| mark.is_before(&node));
        let write = |change, closed, reason| {
            let mark = StartupMark::new(&node, stored.map_or("", |mark| &mark.value), closed);
            Some(StartupWrite { change, node: node.clone(), mark, reason })
        };
        if !has_taint && !has_rebooted {
            return write(StartupChange::Note, None, "someone else has lifted the taint".into());
        }
        let stored = stored.and_then(|mark| mark.closed.as_ref());
        let in_this_boot = stored.filter(|_| !has_rebooted);
        let since = in_this_boot.map_or(*self.first_seen.get_or_insert(wall), |closed| closed.since);
        let quiet_until = *self.quiet_until.get_or_insert(now + REASON_DELAY);

        let Err(reason) = self.check(judge, plan, now) else {
            let change = if has_taint { StartupChange::Open } else { StartupChange::Note };
            return write(change, None, "every policy that is required at start-up has judged its devices".into());
        };
        let reason = one_line(&reason);
        let waited = Duration::try_from(wall.duration_since(since)).unwrap_or_default();
        if has_taint && options.timeout.is_some_and(|it| plan.has_passed(now + it.saturating_sub(waited), now)) {
            return write(StartupChange::TimeOut, None, reason);
        }
        let added_taint =
            if has_taint { stored.and_then(|it| it.added_taint.clone()) } else { Some(options.taint.clone()) };
        let closed = Closed { since, reason: reason.clone(), added_taint };
        if !has_taint {
            return write(StartupChange::Close, Some(closed), reason);
        }
        let is_due = in_this_boot != Some(&closed) && plan.has_passed(quiet_until, now);
        is_due.then(|| write(StartupChange::Hold, Some(closed), reason))?
    }

    /// Succeeds if the node may open now. The error says what holds it.
    fn check(&mut self, judge: &Judge<'_>, plan: &mut StartupPlan, now: Instant) -> Result<(), String> {
        let free_since = self.free_since.take().unwrap_or(now);
        let Needs { agent, scheduler } = judge.check(&self.node)?;
        self.free_since = Some(free_since);
        // A verdict may be minutes old, and its agent dead since.
        let is_proof = |at: Instant| at + SAME_MOMENT >= free_since && at + MAX_PROOF_AGE >= now;
        if agent && !judge.engine.fleet().agents.alive_at(&self.node.name).is_some_and(is_proof) {
            plan.pings.push(self.node.name.clone());
            return Err("its agent has not answered yet".into());
        }
        match !scheduler || plan.has_passed(free_since + SCHEDULER_LAG, now) {
            true => Ok(()),
            false => Err("the scheduler may not have seen its devices' taints yet".into()),
        }
    }
}
