//! Takes a repair through its attempts.

use std::sync::Arc;
use std::time::Duration;

use lazaret_core::api::{Verdict, digest};
use lazaret_policy::{Policy, RepairPlan};

use super::{STALL_WAIT, Step};
use crate::api::{RepairState, RepairStatus};
use crate::hardware::has_other_partitions;
use crate::job::Job;

/// The least time that a node is given to report after a repair.
const MIN_VERIFY_TIME: Duration = Duration::from_mins(5);

impl<'a> Step<'a, '_> {
    pub(super) fn advance_repair(&mut self) {
        if let Some(repair) = self.next.active_repair().cloned() {
            match repair.state {
                RepairState::Preparing => self.prepare(&repair),
                RepairState::Starting => self.start(&repair),
                RepairState::Running => self.await_job(&repair),
                RepairState::Verifying => self.verify(&repair),
                RepairState::Stopping | RepairState::Ended => self.await_stop(&repair),
            }
        }
        if self.next.active_repair().is_none() {
            self.next.repair = self.next.repair.take().filter(|repair| self.cause(&repair.policy).is_some());
            self.begin_attempt();
        }
    }

    /// The policy that wants the hardware repaired now: `only`, or else the first.
    pub(super) fn wanted_repair(&self, only: Option<&str>) -> Option<(&'a Policy, &'a RepairPlan)> {
        let is_allowed = self.world.lifecycle.options.allow_repair && self.next.hold.is_none();
        let causes = self.next.causes.iter().filter(|cause| only.is_none_or(|only| only == cause.policy));
        let mut policies = causes.filter(|cause| is_allowed && !cause.repaired).filter_map(|it| self.acting_policy(it));
        policies.find_map(|policy| Some((policy, policy.handling.repair.as_ref()?)))
    }

    fn begin_attempt(&mut self) {
        // The timer stays until the end that it caused is stored, since that write may fail.
        self.timers.repair_stalled_since.take_if(|_| self.stored.active_repair().is_none());
        let wanted: Vec<_> = self.next.causes.iter().filter_map(|it| self.wanted_repair(Some(&it.policy))).collect();
        // One policy's unknown verdict must not hold up another's repair.
        let Some((policy, plan)) = wanted.into_iter().min_by_key(|(policy, _)| !self.is_justified(policy)) else {
            return;
        };
        let attempts = self.next.repair.as_ref().map_or(0, |repair| repair.attempts);
        if attempts >= plan.attempts {
            return self.hold_after_attempts(&policy.name, attempts);
        }
        let repair = RepairStatus {
            state: RepairState::Preparing,
            since: self.wall_clock(),
            attempts,
            policy: policy.name.clone(),
            pod_template: plan.pod_template.clone(),
            whole_node: plan.is_whole_node,
            timeout_seconds: plan.timeout.as_secs().try_into().unwrap_or(i64::MAX),
            node: self.next.node.clone(),
            ..RepairStatus::default()
        };
        if let Some(shared) = self.node_repair_that_covers(&repair) {
            let job = shared.job.clone();
            self.next.repair = Some(RepairStatus { attempts: attempts + 1, whole_node: false, job, ..repair });
            return self.succeed(format!("Job {} repaired the whole node", shared.job));
        }
        match self.obstacle_to(&repair, policy) {
            Some(obstacle) => self.obstacle = Some(obstacle),
            None => {
                if repair.whole_node {
                    self.log(
                        "NodeClosed",
                        &policy.name,
                        format!("every device of {} is closed for a repair", repair.node),
                    );
                }
                self.next.repair = Some(repair);
            }
        }
    }

    /// Another record's repair of the whole node, if it has just succeeded and is the one that this hardware needs.
    fn node_repair_that_covers(&self, wanted: &RepairStatus) -> Option<&'a RepairStatus> {
        let other = self.disrupted.other_repair(self.name, &wanted.node).filter(|_| wanted.whole_node)?;
        let repair = self.world.lifecycle.store.get(other)?.status.repair.as_ref()?;
        let is_later = self.cause(&wanted.policy)?.since < repair.since && self.next.acknowledged < Some(repair.since);
        let is_same = repair.whole_node && repair.pod_template == wanted.pod_template;
        (repair.state == RepairState::Verifying && is_same && is_later).then_some(repair)
    }

    fn obstacle_to(&mut self, repair: &RepairStatus, policy: &Policy) -> Option<String> {
        Some(if repair.node.is_empty() {
            "the hardware is on no node, so no repair Job can run".into()
        } else if !repair.whole_node && has_other_partitions(self.world.engine.fleet(), &self.state.locations) {
            "a repair would reach the GPU's other partitions, so it needs `scope: Node`".into()
        } else if !self.is_justified(policy) {
            "the repair waits for a verdict".into()
        } else if let Some(obstacle) = self.obstacle_on_node(repair) {
            obstacle
        } else if !repair.whole_node && !self.is_unused() {
            "the repair waits until nothing uses the hardware".into()
        } else if !self.disrupted.has_room(self.name, &repair.node) {
            "the repair waits for room within --max-draining".into()
        } else if repair.whole_node && !self.fleet_has_room_for(&repair.node) {
            "the repair waits, because closing the node would exceed --max-tainted-devices".into()
        } else {
            return None;
        })
    }

    fn obstacle_on_node(&self, repair: &RepairStatus) -> Option<String> {
        let jobs = match &self.world.lifecycle.jobs {
            Ok(jobs) => jobs,
            Err(why) => return Some(format!("the repair cannot start: {why}")),
        };
        if let Some(other) = self.disrupted.other_repair(self.name, &repair.node) {
            return Some(format!("the repair waits for that of {other} on the same node"));
        }
        let is_other = |job: &&Arc<Job>| job.node == repair.node && job.name != repair.job && !job.is_finished();
        jobs.values().find(is_other).map(|job| format!("the repair waits for Job {} to end", job.name))
    }

    /// Closes the devices, and waits until nothing uses them.
    fn prepare(&mut self, repair: &RepairStatus) {
        let is_same = |plan: &RepairPlan| plan.is_whole_node == repair.whole_node && self.next.node == repair.node;
        let Some((policy, plan)) = self.wanted_repair(Some(&repair.policy)).filter(|(_, plan)| is_same(plan)) else {
            return self.set_repair_state(RepairState::Ended);
        };
        let is_justified = self.is_justified(policy);
        if self.has_lasted(!is_justified, STALL_WAIT, |it| &mut it.repair_stalled_since) {
            return self.set_repair_state(RepairState::Ended);
        }
        if !self.is_ready_for_job(repair, policy) {
            return;
        }
        let start = [self.name, &self.wall_clock().to_string(), &repair.attempts.to_string()];
        let job = format!("{}-{}", self.state.hardware.record_name(), &digest(&start)[..10]);
        let attempts = repair.attempts + 1;
        self.log("Repairing", &policy.name, format!("attempt {attempts} of {}, in Job {job}", plan.attempts));
        self.next.repair = Some(RepairStatus {
            attempts,
            job,
            pod_template: plan.pod_template.clone(),
            timeout_seconds: plan.timeout.as_secs().try_into().unwrap_or(i64::MAX),
            ..repair.clone()
        });
        self.set_repair_state(RepairState::Starting);
    }

    pub(super) fn is_ready_for_job(&mut self, repair: &RepairStatus, policy: &Policy) -> bool {
        self.obstacle = self.obstacle_on_node(repair);
        if !self.is_justified(policy) {
            self.obstacle = Some("the repair waits for a verdict".into());
        }
        if self.obstacle.is_some() || !self.is_closed() || !self.is_unused() {
            return false;
        }
        // Both are asked for at once.
        let (is_checked, is_confirmed) = (self.is_checked_unused(), self.confirmed_until(Some(policy)).is_some());
        is_checked && is_confirmed
    }

    /// The attempt ends well when the policy releases the hardware, which ends the cause.
    fn verify(&mut self, repair: &RepairStatus) {
        let cause = self.cause(&repair.policy).cloned().unwrap_or_default();
        let Some(policy) = self.acting_policy(&cause) else { return self.set_repair_state(RepairState::Ended) };
        if !cause.repaired {
            self.fail(repair, "the fault is still there");
        } else if self.has_passed(repair.since, timeout(repair).max(MIN_VERIFY_TIME) + policy.clear_after) {
            // The repair worked, and another device keeps the taint of the pool or the node in place.
            if self.verdict(policy) == Some(Verdict::Clear) && self.has_seen_acknowledgement(policy) {
                return self.set_repair_state(RepairState::Ended);
            }
            self.next.causes.iter_mut().for_each(|cause| cause.repaired = false);
            self.fail(repair, "no clear verdict followed it");
        }
    }

    pub(super) fn succeed(&mut self, how: String) {
        let policy = self.next.repair.as_ref().map(|repair| repair.policy.clone()).unwrap_or_default();
        self.log("Repaired", &policy, how);
        self.next.acknowledged = self.next.acknowledged.max(Some(self.wall_clock()));
        self.next.causes.iter_mut().for_each(|cause| cause.repaired = true);
        self.set_repair_state(RepairState::Verifying);
    }

    pub(super) fn fail(&mut self, repair: &RepairStatus, why: &str) {
        self.log("RepairFailed", &repair.policy, format!("attempt {}: {why}", repair.attempts));
        let is_over = !self.next.has_job() || self.job(repair).is_some_and(Job::is_finished);
        self.set_repair_state(if is_over { RepairState::Ended } else { RepairState::Stopping });
        let plan = self.policy(&repair.policy).and_then(|policy| policy.handling.repair.as_ref());
        if plan.is_some_and(|plan| repair.attempts >= plan.attempts) {
            self.hold_after_attempts(&repair.policy, repair.attempts);
        }
    }

    fn hold_after_attempts(&mut self, policy: &str, attempts: i32) {
        self.hold(policy, format!("no repair attempt is left after {attempts}"));
    }

    pub(super) fn set_repair_state(&mut self, state: RepairState) {
        let since = self.wall_clock();
        self.next.repair = self.next.repair.take().map(|repair| RepairStatus { state, since, ..repair });
    }

    pub(super) fn job(&self, repair: &RepairStatus) -> Option<&'a Job> {
        let job = self.world.lifecycle.jobs.as_ref().ok()?.get(&repair.job)?;
        (repair.job_uid.is_empty() || repair.job_uid == job.uid).then_some(&**job)
    }
}

pub(super) fn timeout(repair: &RepairStatus) -> Duration {
    Duration::from_secs(repair.timeout_seconds.clamp(0, i32::MAX.into()).unsigned_abs())
}
