//! Starts, follows and stops an attempt's Job.
//!
//! An attempt's Job runs at most once, whichever answers are lost and whoever leads. Its name is stored before it is
//! created, it is created suspended, and it is started only after its UID is stored too. So a Job that is missing
//! has either never run, or is known by its UID and is not made again.

use std::sync::Arc;
use std::time::Duration;

use lazaret_core::duration;

use super::Step;
use super::repair::timeout;
use crate::api::{RepairState, RepairStatus};
use crate::hardware;
use crate::job::{JobState, JobWrite, NewJob};
use crate::ownership::id_of;

/// How long a node whose Job was killed may take to show as unreachable or rebooted.
const REBOOT_WAIT: Duration = Duration::from_mins(2);
/// How long hardware stays closed for a deleted Job whose pod does not go.
const STOP_WAIT: Duration = Duration::from_mins(1);

impl Step<'_, '_> {
    pub(super) fn start(&mut self, repair: &RepairStatus) {
        let job = self.job(repair);
        if job.is_some_and(|job| job.state != JobState::Suspended) {
            let uid = job.map(|job| job.uid.clone()).unwrap_or_default();
            self.next.repair = Some(RepairStatus { job_uid: uid, ..repair.clone() });
            return self.set_repair_state(RepairState::Running);
        }
        let wanted = self.wanted_repair(Some(&repair.policy)).filter(|_| self.next.node == repair.node);
        let Some((policy, _)) = wanted else { return self.stop(repair, "it is no longer wanted") };
        let error = self.world.lifecycle.job_attempts.get(&repair.job).and_then(|attempt| attempt.error.clone());
        if self.has_passed(repair.since, timeout(repair).max(STOP_WAIT)) {
            return self.fail(repair, &format!("its Job did not start: {}", error.as_deref().unwrap_or("timed out")));
        }
        let node = self.world.engine.fleet().node(&repair.node);
        let boot_id = node.map_or("", |node| &node.boot_id);
        match job {
            _ if self.world.lifecycle.jobs.is_err() => {}
            None if repair.job_uid.is_empty() => self.plan.job = self.new_job(repair).map(JobWrite::Create),
            None => return self.hold_for_deleted_job(repair),
            Some(job) if repair.job_uid.is_empty() || repair.boot_id != boot_id => {
                let (job_uid, boot_id) = (job.uid.clone(), boot_id.to_owned());
                self.next.repair = Some(RepairStatus { job_uid, boot_id, ..repair.clone() });
            }
            Some(job) => {
                if self.is_ready_for_job(repair, policy) && self.is_stored() {
                    self.plan.job = Some(JobWrite::Start { name: job.name.clone(), uid: job.uid.clone() });
                }
            }
        }
        self.obstacle = error.or(self.obstacle.take());
    }

    pub(super) fn await_job(&mut self, repair: &RepairStatus) {
        let is_wanted = self.cause(&repair.policy).is_some_and(|cause| !cause.released);
        if !is_wanted || self.policy(&repair.policy).is_none() || self.snooze(&repair.policy).is_some() {
            return self.stop(repair, "it is no longer wanted");
        }
        let node = self.world.engine.fleet().node(&repair.node);
        let is_late = self.has_passed(repair.since, timeout(repair));
        match self.job(repair).map(|job| &job.state) {
            Some(JobState::Succeeded) => self.succeed(format!("Job {} succeeded", repair.job)),
            // A reboot kills the pod that asked for it, so the Job cannot tell.
            _ if node.is_some_and(|it| !repair.boot_id.is_empty() && *it.boot_id != repair.boot_id) => {
                self.succeed(format!("{} has rebooted", repair.node));
            }
            Some(JobState::Failed { at, why, was_killed }) => {
                let may_be_rebooting = *was_killed
                    && (node.is_some_and(|node| node.is_unreachable)
                        || (repair.whole_node && !self.has_passed(*at, REBOOT_WAIT)));
                match may_be_rebooting && !is_late {
                    true => self.obstacle = Some(format!("Job {} was killed: waiting for a reboot", repair.job)),
                    false => self.fail(repair, &format!("Job {} failed: {why}", repair.job)),
                }
            }
            None if self.world.lifecycle.jobs.is_ok() => self.hold_for_deleted_job(repair),
            _ if is_late => {
                self.fail(repair, &format!("Job {} took more than {}", repair.job, duration::format(timeout(repair))));
            }
            _ => {}
        }
    }

    /// The engine deletes a Job that no record is waiting for. The hardware stays closed until its pod is gone.
    pub(super) fn await_stop(&mut self, repair: &RepairStatus) {
        let may_run = self.world.lifecycle.jobs.is_err() || self.job(repair).is_some_and(|job| !job.is_finished());
        if !may_run || self.has_passed(repair.since, STOP_WAIT) {
            self.set_repair_state(RepairState::Ended);
            if self.cause(&repair.policy).is_none_or(|cause| cause.released) {
                self.next.repair = None;
            }
            if !self.next.is_out() {
                self.log_end(&repair.policy, "its repair has stopped", "");
            }
        }
    }

    fn stop(&mut self, repair: &RepairStatus, why: &str) {
        self.log("RepairStopped", &repair.policy, format!("attempt {}: {why}", repair.attempts));
        self.set_repair_state(RepairState::Stopping);
    }

    /// Whoever deleted the Job wants no other, and its pod may still be running.
    fn hold_for_deleted_job(&mut self, repair: &RepairStatus) {
        self.hold(&repair.policy, format!("someone deleted Job {}", repair.job));
        self.set_repair_state(RepairState::Ended);
    }

    fn new_job(&self, repair: &RepairStatus) -> Option<Arc<NewJob>> {
        let (record, location) = (self.state.record?, self.state.locations.first()?);
        Some(Arc::new(NewJob {
            name: repair.job.clone(),
            record: record.metadata.name.clone(),
            record_uid: record.metadata.uid.clone(),
            pod_template: repair.pod_template.clone(),
            timeout_seconds: repair.timeout_seconds,
            node: repair.node.clone(),
            device: id_of(location).to_string(),
            identity: self.state.hardware.identity_value().unwrap_or_default().to_owned(),
            pci_address: hardware::pci_address(location).unwrap_or_default(),
            reason: self.cause(&repair.policy)?.reason.clone(),
        }))
    }
}
