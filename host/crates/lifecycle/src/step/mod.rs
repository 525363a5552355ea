//! Works out one record's next status from its stored one.
//!
//! A step may be taken any number of times before its result is stored. So whatever does harm or ends a taint rests
//! on the stored status, and only what keeps hardware out of service may rest on the next one.

mod causes;
mod describe;
mod drain;
mod drain_request;
mod repair;
mod repair_job;
mod requests;
mod rules;
mod verdicts;
mod whole_node;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lazaret_core::devices::DeviceId;
use lazaret_core::text::one_line;
use lazaret_policy::{Gates, PolicyEngine};

pub(crate) use self::verdicts::ACKNOWLEDGEMENT_WAIT;
use crate::api::{DeviceRecordStatus, HistoryEntry, MAX_HISTORY, Phase, Request};
use crate::disrupted::DisruptedNodes;
use crate::engine::Lifecycle;
use crate::ownership::{HardwareState, id_of};
use crate::plan::RecordPlan;
use crate::store::{Attempt, RecordWrite};

/// How many ids a status lists.
const MAX_DEVICES: usize = 64;
/// How long a drain, or a repair with no Job yet, keeps its place within `--max-draining` while it cannot go on.
const STALL_WAIT: Duration = Duration::from_mins(5);

/// What every record's step may read.
pub(crate) struct World<'a> {
    pub lifecycle: &'a Lifecycle,
    pub engine: &'a PolicyEngine,
    pub gates: &'a Gates,
    pub now: Instant,
}

impl World<'_> {
    pub fn age(&self, time: Timestamp) -> Duration {
        self.gates.wall_clock.duration_since(time).try_into().unwrap_or_default()
    }
}

/// What one step hands on to the record's next. A new leader starts without it.
#[derive(Default)]
pub(crate) struct StepTimers {
    /// Since when a policy has matched the hardware under a name that none of its rules covers.
    uncovered_since: Option<Instant>,
    check: Option<Check>,
    drain_stalled_since: Option<Instant>,
    repair_stalled_since: Option<Instant>,
    /// Whether the hardware was drained ahead of the other devices that a repair has closed.
    is_drained_ahead: bool,
}

/// A question to drain: whether a fresh read shows these devices unused.
struct Check {
    id: u64,
    devices: BTreeSet<DeviceId>,
    resources: BTreeSet<String>,
    answered_at: Option<Instant>,
}

pub(crate) struct Step<'a, 's> {
    name: &'a str,
    state: &'a HardwareState<'a>,
    world: &'a World<'a>,
    stored: &'a DeviceRecordStatus,
    next: DeviceRecordStatus,
    news: Vec<HistoryEntry>,
    /// What the quarantine is waiting for, if that is not plain from its phase.
    obstacle: Option<String>,
    is_check_needed: bool,
    timers: &'s mut StepTimers,
    disrupted: &'s mut DisruptedNodes,
    checks: &'s mut u64,
    plan: &'s mut RecordPlan,
}

impl<'a, 's> Step<'a, 's> {
    /// Fills in the record's plan, and returns its next status.
    pub fn run(
        name: &'a str,
        state: &'a HardwareState<'a>,
        world: &'a World<'a>,
        timers: &'s mut StepTimers,
        disrupted: &'s mut DisruptedNodes,
        checks: &'s mut u64,
        plan: &'s mut RecordPlan,
    ) -> Arc<DeviceRecordStatus> {
        static EMPTY: LazyLock<DeviceRecordStatus> = LazyLock::new(DeviceRecordStatus::default);
        let stored = state.record.map_or(&*EMPTY, |record| &record.status);
        let (next, news, obstacle, is_check_needed) = (stored.clone(), Vec::new(), None, false);
        let mut step =
            Self { name, state, world, stored, next, news, obstacle, is_check_needed, timers, disrupted, checks, plan };
        step.locate();
        step.follow_rules();
        step.apply_requests();
        step.apply_repeat_limits();
        step.advance_repair();
        step.advance_drain();
        step.direct_rules();
        step.describe();
        step.write()
    }

    fn locate(&mut self) {
        let Some(first) = self.state.locations.first() else {
            self.next.missing_since.get_or_insert(self.world.gates.wall_clock);
            if let Some(rule) = self.state.rules.first().filter(|_| self.next.devices.is_empty()) {
                self.next.devices = vec![rule.spec.target.to_string()];
                self.next.node = rule.existing.managed.notes.node.as_deref().unwrap_or_default().to_owned();
            }
            return;
        };
        let locations = self.state.locations.iter().take(MAX_DEVICES);
        self.next.devices = locations.map(|location| id_of(location).to_string()).collect();
        first.device.node_name().unwrap_or_default().clone_into(&mut self.next.node);
        self.next.missing_since = None;
        if let Some(earlier) = self.stored.devices.first().filter(|id| !self.next.devices.contains(id))
            && self.stored.is_out()
        {
            self.log("Renamed", "", format!("from {earlier} to {}", self.next.devices[0]));
        }
    }

    fn write(mut self) -> Arc<DeviceRecordStatus> {
        if !self.news.is_empty() {
            let history = Arc::make_mut(&mut self.next.history);
            for entry in &mut self.news {
                // Times come from several clocks, but a history reads in order.
                entry.time = history.last().map_or(entry.time, |last| last.time.max(entry.time));
                history.push(entry.clone());
            }
            history.drain(..history.len().saturating_sub(MAX_HISTORY));
        }
        self.disrupted.count(self.name, &self.next);
        let (is_expired, attempt) = (self.is_expired(), self.attempt());
        let status = Arc::new(self.next);
        let write = match self.state.record {
            None => RecordWrite::Create(self.state.hardware.clone()),
            Some(record) if *status != *self.stored || attempt.is_some_and(|it| !it.unconfirmed.is_empty()) => {
                RecordWrite::Status { record: record.clone(), status: status.clone(), news: self.news }
            }
            Some(record) if is_expired => RecordWrite::Delete(record.clone()),
            Some(_) => return status,
        };
        match attempt.map(|attempt| (attempt.is_in_flight, &attempt.retry)) {
            Some((true, _)) => {}
            Some((_, Some(retry))) if self.world.now < retry.at => self.plan.wake_at(retry.at),
            _ => self.plan.write = Some(write),
        }
        status
    }

    fn is_expired(&self) -> bool {
        self.state.record.is_some_and(|record| {
            let last_event = self.stored.history.last().map(|entry| entry.time);
            let idle_since = last_event.unwrap_or(record.metadata.creation_timestamp);
            record.is_idle() && self.world.age(idle_since) >= self.world.lifecycle.options.history_retention
        })
    }

    fn attempt(&self) -> Option<&'a Attempt> {
        self.world.lifecycle.store.attempts.get(self.name)
    }

    fn wall_clock(&self) -> Timestamp {
        self.world.gates.wall_clock
    }

    /// Whether `delay` has passed since `time`. If not, another step is taken when it has.
    fn has_passed(&mut self, time: Timestamp, delay: Duration) -> bool {
        let left = Duration::try_from(after(time, delay).duration_since(self.wall_clock())).unwrap_or_default();
        if !left.is_zero() {
            self.plan.wake_at(self.world.now + left.min(Duration::from_hours(24)));
        }
        left.is_zero()
    }

    /// Whether `holds` has been true for `delay`, by `timer`. If it is true and has not, another step is taken then.
    fn has_lasted(&mut self, holds: bool, delay: Duration, timer: fn(&mut StepTimers) -> &mut Option<Instant>) -> bool {
        let since = timer(self.timers);
        if !holds {
            *since = None;
            return false;
        }
        let until = *since.get_or_insert(self.world.now) + delay;
        if self.world.now < until {
            self.plan.wake_at(until);
        }
        until <= self.world.now
    }

    fn log(&mut self, event: &str, policy: &str, reason: impl AsRef<str>) -> &mut HistoryEntry {
        let (time, reason) = (self.wall_clock(), one_line(reason.as_ref()));
        self.news.push_mut(HistoryEntry { time, event: event.into(), policy: policy.into(), reason, by: String::new() })
    }

    fn log_request(&mut self, event: &str, request: &Request) {
        let time = self.time_of(request);
        let entry = self.log(event, request.policy.as_deref().unwrap_or_default(), &request.reason);
        (entry.time, entry.by) = (time, one_line(&request.by));
    }

    /// The requester's clock may be wrong, so it counts only where the request has waited long for a leader.
    fn time_of(&self, request: &Request) -> Timestamp {
        if self.world.age(request.time) < Duration::from_mins(5) { self.wall_clock() } else { request.time }
    }

    /// To be called before something is added that keeps the hardware out of service.
    fn begin_quarantine(&mut self, time: Timestamp) {
        if !self.next.is_out() || self.next.release.take().is_some() {
            self.next.since = Some(time);
        }
        self.next.release = None;
    }

    /// To be called after something was removed that kept the hardware out of service.
    fn log_end(&mut self, policy: &str, reason: &str, by: &str) {
        // A person's release is in the history already.
        if self.next.release.is_none() {
            let event = if self.next.is_out() { "Cleared" } else { "Released" };
            self.log(event, policy, reason).by = one_line(by);
        }
        if !self.next.is_out() {
            self.next.since = Some(self.wall_clock());
        }
    }

    fn is_in_service(&self) -> bool {
        self.stored.phase == Phase::InService && !self.next.is_out()
    }
}

fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}
