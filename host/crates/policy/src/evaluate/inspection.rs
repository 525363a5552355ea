//! Evaluates a policy that names plugins: its class and CEL first, then the plugins' answers, then the delays.
//!
//! The caller does the asking, so this stays free of I/O.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_core::api::Verdict;
use lazaret_core::devices::{Class, Slice};
use lazaret_core::text::one_line;

use super::cel_budget::CelBudget;
use super::delays::Delays;
use super::readings::{self, Reading};
use super::selectors::{Classes, Finding, Selectors};
use crate::api::{ClearReadings, DeviceVerdict, PolicyProblem, PolicyVerdicts, SliceVerdicts};
use crate::model::inspection::{InspectedPolicy, fingerprint_text};
use crate::model::policy::Policy;

/// How soon the next round begins while devices are waiting for CEL credit. Each round also calls the plugins.
const BACKLOG_INTERVAL: Duration = Duration::from_secs(1);

/// A slice, and a device's position in it.
pub type DeviceRef = (Arc<Slice>, usize);

/// What an inspector keeps for one policy between rounds.
#[derive(Default)]
pub struct InspectionState {
    delays: Delays,
    cel: CelBudget,
    /// The class for which `cel` holds results.
    class: Option<Arc<Class>>,
}

/// One evaluation of a policy, while its plugins are being asked.
pub struct InspectionRound<'a> {
    policy: &'a Policy,
    slices: Vec<&'a Arc<Slice>>,
    devices: Vec<Evaluated<'a>>,
    problem: Option<PolicyProblem>,
}

struct Evaluated<'a> {
    slice: &'a Arc<Slice>,
    index: usize,
    finding: Finding,
    /// The plugin that found the device clear. Its name is not yet in the reason, since the readings share it.
    cleared_by: Option<&'a str>,
}

impl InspectionState {
    /// For a command, which evaluates everything in one round.
    pub fn unlimited() -> Self {
        Self { cel: CelBudget::unlimited(), ..Self::default() }
    }

    /// Takes over the verdicts that were published before a restart, so that their delays do not start again.
    pub fn resume(&mut self, policy: &Policy, published: PolicyVerdicts, slices: &[Arc<Slice>]) {
        let published = InspectedPolicy::from(published);
        for slice in slices {
            let Some(inspected) = published.slice(slice) else { continue };
            for device in slice.devices() {
                self.delays.resume(policy, slice, device, inspected.finding(slice, device).verdict);
            }
        }
    }

    /// Freezes `raiseAfter` and `clearAfter` until the next round, because a watch is out of sync.
    pub fn pause(&mut self, now: Instant) {
        self.delays.pause(now);
    }

    pub fn begin<'a>(
        &mut self,
        policy: &'a Policy,
        classes: &Classes,
        slices: &'a [Arc<Slice>],
        now: Instant,
    ) -> InspectionRound<'a> {
        let class = policy.spec.device_selector.device_class_name.as_ref().and_then(|name| classes.source(name));
        if std::mem::replace(&mut self.class, class) != self.class {
            self.cel.forget_class();
        }
        self.cel.refill(now, 1);
        self.cel.prune(slices.iter().map(|slice| &**slice));
        let selectors = Selectors { policy, classes, budget: &self.cel };
        // With an identity, the hardware that the selector names may have another name by now.
        let only = policy.spec.device_selector.device.as_deref().filter(|_| policy.identity().is_none());
        let slices: Vec<_> = slices.iter().filter(|slice| policy.covers_pool(slice.driver(), slice.pool())).collect();
        let mut devices = Vec::with_capacity(slices.iter().map(|slice| slice.devices().len()).sum());
        for &slice in &slices {
            // Exempt devices are evaluated too: the digest leaves `exempt` out, so they must not pass for clear.
            for (index, device) in slice.devices().iter().enumerate() {
                if only.is_none_or(|name| name == device.name()) {
                    let finding = selectors.cel(selectors.class(slice, device), slice, device);
                    devices.push(Evaluated { slice, index, finding, cleared_by: None });
                }
            }
        }
        InspectionRound { policy, slices, devices, problem: None }
    }

    /// Returns the verdicts to publish, and when time alone calls for another round.
    pub fn finish(&mut self, round: InspectionRound<'_>, now: Instant) -> (PolicyVerdicts, Option<Instant>) {
        let InspectionRound { policy, slices, devices, problem } = round;
        let is_behind = self.cel.take_refusal();
        self.cel.set_behind(is_behind, now);
        let mut findings = devices.into_iter().peekable();
        let mut room = readings::MAX_BYTES;
        let slices = slices.into_iter().map(|slice| {
            let (mut devices, mut clear) = (Vec::new(), Vec::with_capacity(slice.devices().len()));
            while let Some(Evaluated { index, finding, cleared_by, .. }) =
                findings.next_if(|it| Arc::ptr_eq(it.slice, slice))
            {
                let device = &slice.devices()[index];
                let Finding { verdict, settling, reason } = self.delays.apply(policy, slice, device, finding, now);
                if verdict == Verdict::Clear {
                    clear.push(Reading { device: device.name(), plugin: cleared_by, reason });
                } else {
                    devices.push(DeviceVerdict {
                        name: device.name().into(),
                        verdict,
                        settling,
                        reason: reason.into(),
                    });
                }
            }
            let clear = ClearReadings::new(clear, &mut room);
            SliceVerdicts { name: slice.name().to_owned(), fingerprint: fingerprint_text(slice), devices, clear }
        });
        let verdicts = PolicyVerdicts {
            acknowledged: Default::default(),
            name: policy.name.clone(),
            uid: policy.uid.clone(),
            selector: policy.digest.clone(),
            problem: self.cel.problem(now).or(problem),
            slices: slices.collect(),
            packed_slices: Vec::new(),
        };
        (verdicts, self.delays.end_round().into_iter().chain(is_behind.then_some(now + BACKLOG_INTERVAL)).min())
    }
}

impl<'a> InspectionRound<'a> {
    /// The devices to ask the next plugin about: those that no selector has found clear.
    pub fn remaining(&self) -> Vec<DeviceRef> {
        let remaining = self.devices.iter().filter(|it| it.finding.verdict != Verdict::Clear);
        remaining.map(|it| (it.slice.clone(), it.index)).collect()
    }

    /// Takes a plugin's verdict and printable reason for each of [`Self::remaining`], or why it gave none.
    pub fn answer(&mut self, plugin: &'a str, answers: Result<Vec<(Verdict, String)>, PolicyProblem>) {
        let (mut answers, problem) = match answers {
            Ok(answers) => (answers.into_iter(), None),
            Err(problem) => (Vec::new().into_iter(), Some(problem)),
        };
        for device in self.devices.iter_mut().filter(|it| it.finding.verdict != Verdict::Clear) {
            let answer = match (answers.next(), &problem) {
                (Some((Verdict::Clear, reason)), _) => {
                    device.cleared_by = Some(plugin);
                    Finding::new(Verdict::Clear, reason)
                }
                (Some((verdict, reason)), _) => Finding::new(verdict, one_line(&format!("{plugin}: {reason}"))),
                (None, Some(problem)) => Finding::unknown(problem.message.clone()),
                (None, None) => Finding::unknown("the plugin gave no verdict"),
            };
            device.finding = device.finding.clone().and(|| answer);
        }
        self.problem = self.problem.take().or(problem);
    }
}
