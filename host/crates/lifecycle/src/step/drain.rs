//! Decides whether the hardware drains, and gives drain its order.

use std::collections::BTreeSet;
use std::time::Duration;

use lazaret_core::devices::DeviceId;

use super::drain_request::DrainRequest;
use super::{Check, STALL_WAIT, Step, after};
use crate::api::{DrainState, DrainStatus};
use crate::drain::{Order, Report, Usage};

const MAX_PODS: usize = 32;
/// How long a Job may be started on a fresh read that showed its devices unused.
const CHECK_LIFE: Duration = Duration::from_secs(10);

impl<'a> Step<'a, '_> {
    pub(super) fn advance_drain(&mut self) {
        if !self.next.is_out() || self.next.release.is_some() {
            (self.next.drain, self.next.pods, self.timers.check) = (None, Vec::new(), None);
            return;
        }
        let (mut request, devices) = self.choose_drain();
        let report = self.report(&devices).filter(|report| !report.is_provisional);
        if let Some(report) = report.filter(|report| !matches!(report.usage, Usage::Unknown(_))) {
            self.next.pods = report.pods().take(MAX_PODS).map(str::to_owned).collect();
        }
        if request.is_some() && !self.world.gates.allow_eviction {
            (request, self.obstacle) = (None, Some("no pod is evicted without the flag --allow-eviction".into()));
        }
        self.next.drain = request.map(|request| self.drain_status(&request, report));
        if !self.is_check_needed {
            self.timers.check = None;
        }
        // Pods are told once for each `since`, so the order waits until that is stored.
        if self.stored.is_out() && self.stored.since == self.next.since && !devices.is_empty() {
            self.plan.order = self.order(devices, request, report);
        }
    }

    fn drain_status(&mut self, request: &DrainRequest<'_>, report: Option<&Report>) -> DrainStatus {
        let earlier = self.next.drain.clone().unwrap_or_default();
        let is_due = self.has_passed(request.since, request.plan.after);
        // Hardware whose Node was deleted gets no report any more.
        let is_lost = self.next.missing_since.is_some() && report.is_none_or(|report| report.usage != Usage::InUse);
        let has_stalled =
            self.has_lasted(!request.is_justified || is_lost, STALL_WAIT, |it| &mut it.drain_stalled_since);
        // Asked only where it matters, since a record that asks takes a step whenever another does.
        let has_room = || self.disrupted.has_room(self.name, &self.next.node);
        let state = match report.map(|report| &report.usage) {
            Some(Usage::Unused) => DrainState::Done,
            None | Some(Usage::Unknown(_)) if earlier.state == DrainState::Done => DrainState::Done,
            _ if is_due && has_room() && !has_stalled && earlier.state == DrainState::Active => DrainState::Active,
            Some(Usage::InUse) if is_due && has_room() && request.is_justified => DrainState::Active,
            _ => DrainState::Waiting,
        };
        let blockers = report.map_or(earlier.blockers, |report| report.summary().unwrap_or_default());
        let obstacle = match (state, &self.world.gates.scheduler_outage) {
            (DrainState::Done, _) => None,
            _ if !is_due => Some(format!("pods may finish until {:.0}, and are evicted then", request.evict_at())),
            _ if !request.is_justified => Some("evictions wait for a verdict".into()),
            _ if !has_room() => Some("the drain waits for room within --max-draining".into()),
            (_, Some(why)) => Some(format!("evictions wait, because pods could not be placed again: {why}")),
            _ if is_lost && report.is_none() => None,
            // While a pod's first read is awaited there is no report, and the last one's blockers still stand.
            _ => Some(blockers.clone()).filter(|blockers| !blockers.is_empty()),
        };
        self.obstacle = obstacle.or(self.obstacle.take());
        let policy = request.policy.map_or("", |policy| &policy.name);
        match (earlier.state, state) {
            (DrainState::Active, DrainState::Done) => _ = self.log("Drained", policy, "nothing uses the hardware"),
            (DrainState::Waiting | DrainState::Done, DrainState::Active) => {
                let pods = report.iter().flat_map(|report| report.pods()).collect::<Vec<_>>().join(", ");
                self.log("Draining", policy, format!("in use by {}", if pods.is_empty() { "a claim" } else { &pods }));
            }
            _ => {}
        }
        let is_same = self.next.drain.is_some() && earlier.state == state;
        let since = if is_same { earlier.since } else { self.wall_clock() };
        DrainStatus { state, since, blockers }
    }

    fn order(
        &mut self,
        devices: BTreeSet<DeviceId>,
        request: Option<DrainRequest<'_>>,
        report: Option<&Report>,
    ) -> Option<Order> {
        let active = self.stored.drain.as_ref().filter(|_| self.stored.is_draining() && self.next.is_draining());
        let may_evict = active.is_some()
            && self.stored.node == self.next.node
            && self.world.gates.scheduler_outage.is_none()
            && report.is_some_and(|report| report.usage == Usage::InUse);
        let acting = request.filter(|request| may_evict && request.is_justified);
        // A drain that began late still gives disruption budgets their full time.
        let force_at = request.and_then(|request| {
            let start = active.map_or(request.evict_at(), |active| active.since.max(request.evict_at()));
            Some(after(start, request.plan.force_after?.saturating_sub(request.plan.after)))
        });
        Some(Order {
            id: self.next.devices.first()?.parse().ok()?,
            identity: self.state.hardware.identity_value().map(str::to_owned),
            node: Some(self.next.node.clone()).filter(|node| !node.is_empty()),
            resources: self.resources_of(&devices),
            devices,
            since: self.next.since?,
            cause: self.reason(),
            evict_at: request.map(|request| request.evict_at()),
            force_at,
            repair: self.wanted_repair(None).is_some(),
            may_evict_until: acting.and_then(|request| self.confirmed_until(request.policy)),
            check: self.timers.check.as_ref().map(|check| check.id),
        })
    }

    pub(super) fn report(&self, devices: &BTreeSet<DeviceId>) -> Option<&'a Report> {
        let report = self.world.lifecycle.reports.get(self.name)?;
        let is_same = report.devices == *devices && report.resources == self.resources_of(devices);
        (is_same && Some(report.since) == self.next.since).then_some(report)
    }

    /// Whether drain knows of no user of the devices that are closed.
    pub(super) fn is_unused(&self) -> bool {
        self.report(&self.closed_devices()).is_some_and(|report| report.usage == Usage::Unused)
    }

    /// Whether a fresh read, begun after the devices were closed, shows no user. It asks for one if need be.
    pub(super) fn is_checked_unused(&mut self) -> bool {
        let (devices, now) = (self.closed_devices(), self.world.now);
        let answer = self.report(&devices).and_then(|report| report.checked);
        let resources = self.resources_of(&devices);
        let is_current = |it: &Check| {
            it.devices == devices && it.resources == resources && it.answered_at.is_none_or(|at| now < at + CHECK_LIFE)
        };
        let mut check = self.timers.check.take().filter(is_current).unwrap_or_else(|| {
            *self.checks += 1;
            Check { id: *self.checks, devices, resources, answered_at: None }
        });
        let is_answered = answer == Some(check.id);
        if is_answered {
            self.plan.wake_at(*check.answered_at.get_or_insert(now) + CHECK_LIFE);
        }
        (self.timers.check, self.is_check_needed) = (Some(check), true);
        is_answered
    }
}
