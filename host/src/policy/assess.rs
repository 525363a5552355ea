//! What one policy makes of one device, from all that the leader knows.

use super::Policy;
use super::fleet::{Fleet, Pool};
use super::inspector::listed_reading;
use super::judge::{Reading, judge_cel};
use crate::api::{DeviceVerdict, PolicyProblem, Verdict};
use crate::devices::{Device, Slice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// By `exempt` or the name fields. A taint goes at once.
    Excluded,
    /// By `nodeSelector`. A taint goes after a grace period.
    Unselected,
    /// Judged, but not known to be in the class or on a selected node, so it adds nothing to a budget.
    Uncounted,
    Counted,
}

#[derive(Clone, Debug)]
pub(crate) struct Assessment {
    pub scope: Scope,
    pub reading: Reading,
}

/// Assesses the devices of one slice.
pub(super) struct Assessor<'a> {
    fleet: &'a Fleet,
    policy: &'a Policy,
    slice: &'a Slice,
    is_complete: bool,
    /// Set if the slice names its node.
    is_selected: Option<Option<bool>>,
    /// Set if the policy names a plugin: the devices that are not clear, or why no inspection counts.
    inspected: Option<Result<&'a [DeviceVerdict], &'static str>>,
    /// What kept the inspector from judging in full.
    pub problem: Option<&'a PolicyProblem>,
}

impl Fleet {
    pub fn assess(&self, policy: &Policy, pool: &Pool, slice: &Slice, device: &Device) -> Assessment {
        Assessor::new(self, policy, pool, slice).assess(device)
    }

    pub fn is_inspected(&self, policy: &Policy, slice: &Slice) -> bool {
        self.inspected(policy, slice).is_ok()
    }

    /// Whether `nodeSelector` takes in the devices of this node, if that can be told.
    pub(super) fn is_selected(&self, policy: &Policy, node: Option<&str>) -> Option<bool> {
        match node {
            _ if policy.spec.node_selector.is_none() => Some(true),
            _ if policy.is_scope_in_doubt() => None,
            None => Some(false),
            Some(name) => self.node(name).map(|node| policy.selects(node)),
        }
    }

    /// A node is believed only about its own slices, as they are now, for the policy as it is now.
    fn inspected(
        &self,
        policy: &Policy,
        slice: &Slice,
    ) -> Result<(&[DeviceVerdict], Option<&PolicyProblem>), &'static str> {
        if let Some(judged) = self.local.judged(&policy.uid, &policy.digest)
            && let Some(devices) = judged.devices_of(slice)
        {
            return Ok((devices, judged.problem.as_deref()));
        }
        let name = slice.node_name().ok_or("no plugin has judged this slice yet")?;
        let inspection = self.inspections.get(name).ok_or("its node has no NodeInspection")?;
        let node = self.node(name).ok_or("its Node is missing")?;
        if node.is_unreachable {
            return Err("its node is unreachable, so the NodeInspection may be stale");
        }
        if inspection.node_uid != node.uid {
            return Err("the NodeInspection belongs to an earlier Node of that name");
        }
        let judged =
            inspection.judged(&policy.uid, &policy.digest).ok_or("its node has not judged this selector yet")?;
        let devices = judged.devices_of(slice).ok_or("its node has not judged this version of the slice yet")?;
        Ok((devices, judged.problem.as_deref()))
    }
}

impl<'a> Assessor<'a> {
    pub fn new(fleet: &'a Fleet, policy: &'a Policy, pool: &Pool, slice: &'a Slice) -> Self {
        let inspected = policy.names_plugin().then(|| fleet.inspected(policy, slice));
        Self {
            fleet,
            policy,
            slice,
            is_complete: pool.is_complete(),
            is_selected: slice.node_name().map(|node| fleet.is_selected(policy, Some(node))),
            problem: inspected.and_then(|inspected| inspected.ok()?.1),
            inspected: inspected.map(|inspected| inspected.map(|(devices, _)| devices)),
        }
    }

    pub fn assess(&self, device: &Device) -> Assessment {
        let Self { fleet, policy, slice, .. } = *self;
        if let Some(why) = policy.excludes(slice.driver(), slice.pool(), Some(device.name())) {
            return Assessment { scope: Scope::Excluded, reading: Reading::new(Verdict::Clear, why) };
        }
        let is_selected = self.is_selected.unwrap_or_else(|| fleet.is_selected(policy, device.node_name()));
        if is_selected == Some(false) {
            let reading = Reading::new(Verdict::Clear, "nodeSelector leaves it out");
            return Assessment { scope: Scope::Unselected, reading };
        }
        let in_class = fleet.classes.judge(policy, slice, device);
        let is_counted = is_selected.is_some() && in_class.verdict == Verdict::Match;
        let reading = match self.inspected {
            _ if policy.flaw.is_some() => Reading::unknown("the policy is invalid"),
            _ if is_selected.is_none() => Reading::unknown("its Node is missing"),
            _ if !self.is_complete => Reading::unknown("its pool is incomplete"),
            None => judge_cel(in_class, policy, slice, device),
            Some(Err(why)) => Reading::unknown(why),
            Some(Ok(listed)) => match listed_reading(listed, device.name()) {
                // A node cannot taint what the class or the CEL rules out, whatever it says.
                reading if reading.verdict == Verdict::Match => {
                    match judge_cel(in_class, policy, slice, device).verdict {
                        Verdict::Match => reading,
                        _ => Reading::unknown("its node reports a match that the class or the CEL does not bear out"),
                    }
                }
                reading => reading,
            },
        };
        Assessment { scope: if is_counted { Scope::Counted } else { Scope::Uncounted }, reading }
    }
}
