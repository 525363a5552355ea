//! Drain: tells the pods on quarantined devices, evicts them when that is due, and reports what is left.
//!
//! The lifecycle decides which devices drain, and says so in [`Order`]s. [`Drainer::step`] decides which pods go.
//! It takes the claims from a watch. Pods are not watched: those that the claims name are read, and a pod is evicted
//! only on a read that is seconds old. A device plugin's pods have no claims, so for those the node's pods are read.

mod notice;
mod order;
mod pass;
mod requests;
#[cfg(test)]
mod tests;
mod views;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use lazaret_core::devices::DeviceId;

pub use self::notice::Notice;
pub use self::order::{Order, Orders, Report, Reports, Usage, User, UserState};
use self::pass::{Pass, Reads};
use self::requests::Attempts;
pub use self::requests::{Action, Outcome, Source, is_refusal};
pub use self::views::{Claim, Consumer, Pod, PodId, PodKind};

/// Requests that may be in flight at once.
pub const MAX_REQUESTS: usize = 8;
/// The time that a scheduler is given to see a new taint, and to finish an allocation that it had begun.
const SCHEDULER_LAG: Duration = Duration::from_secs(1);

/// The claims, from a watch that is in sync.
#[derive(Clone, Copy)]
pub struct Claims<'a> {
    /// At least those on the orders' devices.
    pub all: &'a [Arc<Claim>],
    /// The watch's last list began at or after this time.
    pub listed_at: Instant,
}

#[derive(Debug, Default)]
pub struct Step {
    /// The caller must send each, and pass its outcome to [`Drainer::finish`].
    pub actions: Vec<Action>,
    pub reports: Reports,
    /// The caller must list the claims afresh, because a repair is about to rely on a claim's absence.
    pub relist: bool,
    /// When time alone will change the step.
    pub next: Option<Instant>,
}

impl Step {
    fn wake_at(&mut self, at: Instant) {
        self.next = Some(self.next.map_or(at, |next| next.min(at)));
    }
}

/// What drain remembers between steps. None of it needs to outlive a leader.
#[derive(Debug, Default)]
pub struct Drainer {
    attempts: Attempts,
    /// By record name.
    progress: HashMap<String, Progress>,
}

/// How far one order has come.
#[derive(Debug)]
struct Progress {
    since: Timestamp,
    devices: BTreeSet<DeviceId>,
    began_at: Instant,
    /// The order's `check`, and the time from which a list of the claims answers it.
    check: Option<(u64, Instant)>,
    /// By a controller's UID, the pods that it had on the devices when the first of them was evicted.
    originals: HashMap<Box<str>, HashSet<PodId>>,
}

impl Progress {
    fn new(order: &Order, now: Instant) -> Self {
        Self {
            since: order.since,
            devices: order.devices.clone(),
            began_at: now,
            check: None,
            originals: HashMap::new(),
        }
    }

    fn update(&mut self, order: &Order, now: Instant) {
        if self.since != order.since || self.devices != order.devices {
            *self = Self::new(order, now);
        }
        let same = self.check.filter(|(check, _)| Some(*check) == order.check);
        self.check = same.or(order.check.map(|check| (check, now + SCHEDULER_LAG)));
    }
}

impl Drainer {
    /// The requests to send now, and where each order stands. `claims` is the reason if they are not known.
    pub fn step(
        &mut self,
        orders: &Orders,
        claims: Result<Claims<'_>, &str>,
        now: Instant,
        wall_clock: Timestamp,
    ) -> Step {
        let mut step = Step::default();
        self.progress.retain(|name, _| orders.contains_key(name));
        let mut by_device = HashMap::<&DeviceId, Vec<&Arc<Claim>>>::new();
        for claim in claims.iter().flat_map(|claims| claims.all) {
            claim.devices.iter().for_each(|device| by_device.entry(device).or_default().push(claim));
        }

        for (record, order) in orders {
            let progress = self.progress.entry(record.clone()).or_insert_with(|| Progress::new(order, now));
            progress.update(order, now);
            let on_devices = order
                .devices
                .iter()
                .flat_map(|device| by_device.get(device).into_iter().flatten().map(move |claim| (device, *claim)));
            let attempts = &mut self.attempts;
            let mut reads = Reads::default();
            let users = Pass { record, order, progress, attempts, step: &mut step, now, wall_clock, reads: &mut reads }
                .run(on_devices);
            // Discovered devices have no claims, and their cluster may serve none.
            let claims_read = order.published_devices().next().map(|_| claims.map(|claims| claims.listed_at));
            let usage = match (claims_read, &reads.of_node) {
                (Some(Err(why)), _) => Usage::Unknown(why.to_owned()),
                (_, Some(Err(why))) => Usage::Unknown(why.clone()),
                (None, None) => Usage::Unknown("no extended resource is known to stand for it".into()),
                _ if users.is_empty() => Usage::Unused,
                _ => Usage::InUse,
            };
            let mut checked = None;
            match (progress.check.filter(|_| usage == Usage::Unused), claims_read, &reads.of_node) {
                (None, ..) => {}
                (Some((_, from)), ..) if now < from => step.wake_at(from),
                (Some((_, from)), Some(Ok(listed_at)), _) if listed_at < from => step.relist = true,
                (Some((_, from)), _, Some(Ok(read_at))) if *read_at < from => {}
                (Some((check, _)), ..) => checked = Some(check),
            }
            let is_blocked = order.is_due(wall_clock) && users.iter().any(|user| user.state.is_blocking());
            let report = Report {
                devices: order.devices.clone(),
                resources: order.resources.clone(),
                since: order.since,
                usage,
                checked,
                is_blocked,
                is_provisional: reads.is_provisional,
                users,
            };
            step.reports.insert(record.clone(), report);
        }
        if claims.is_ok() {
            self.attempts.forget_unneeded();
        }
        self.limit(&mut step.actions, now);
        step
    }

    /// Keeps the actions that there is room for. Evictions go first, while the reads behind them are recent. Of the
    /// rest, those that have waited longest go first, so that a drain that is blocked cannot starve another.
    fn limit(&mut self, actions: &mut Vec<Action>, now: Instant) {
        actions.sort_by_cached_key(|action| {
            (matches!(action, Action::Read(_) | Action::Tell(..)), self.attempts.last_sent(action))
        });
        let mut room = MAX_REQUESTS.saturating_sub(self.attempts.in_flight());
        actions.retain(|action| {
            let is_sent = room > 0 && self.attempts.begin(action, now);
            room -= usize::from(is_sent);
            is_sent
        });
    }

    pub fn finish(&mut self, action: &Action, outcome: Outcome, now: Instant) {
        self.attempts.finish(action, outcome, now);
    }
}
