//! The verdicts in a NodeInspection, in the compact form that the leader keeps for every node.

mod wire;

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Device, Name, Slice};
use lazaret_core::text::one_line;
use serde::Deserialize;

use super::discovery::DiscoveredPool;
use super::policy::Policy;
use crate::api::{DeviceVerdict, PolicyProblem, PolicyVerdicts};
use crate::evaluate::selectors::Finding;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "wire::InspectionWire")]
pub struct Inspection {
    pub node: String,
    pub node_uid: Box<str>,
    pub heartbeat: LastHeartbeat,
    /// Sorted by driver.
    pub discovered: Box<[DiscoveredPool]>,
    policies: Box<[InspectedPolicy]>,
}

/// All of it is empty for an agent of release 0.1.0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastHeartbeat {
    pub time: Option<Timestamp>,
    pub boot_id: Option<Box<str>>,
    pub ping: Box<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InspectedPolicy {
    uid: Name,
    selector: Name,
    pub problem: Option<Box<PolicyProblem>>,
    /// Sorted by name. On a healthy node they are the same for every policy, and stored once.
    slices: Arc<[InspectedSlice]>,
    /// By record name.
    acknowledged: Box<[(String, Timestamp)]>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InspectedSlice {
    name: Name,
    fingerprint: u64,
    /// The devices that are not clear, sorted by name.
    devices: Box<[DeviceVerdict]>,
    /// If set, it has a letter for every device, and `devices` holds only some of them.
    letters: Option<Box<str>>,
}

/// The reason of every clear verdict from a node, since the leader keeps no readings of clear devices.
pub const CLEAR_ON_NODE: &str = "its inspection finds it clear";

/// The letters of packed verdicts. Each stands for a verdict, and for the one whose delay is running.
const LETTERS: [(char, Verdict, Option<Verdict>); 5] = [
    ('M', Verdict::Match, None),
    ('C', Verdict::Clear, None),
    ('U', Verdict::Unknown, None),
    ('m', Verdict::Unknown, Some(Verdict::Match)),
    ('c', Verdict::Unknown, Some(Verdict::Clear)),
];

pub(crate) fn letter(verdict: Verdict, settling: Option<Verdict>) -> char {
    LETTERS.iter().find(|known| (known.1, known.2) == (verdict, settling)).map_or('U', |known| known.0)
}

impl Inspection {
    /// Verdicts that were reached in this process, and not on any node.
    pub fn local(policies: Vec<PolicyVerdicts>) -> Self {
        Self { policies: policies.into_iter().map(InspectedPolicy::from).collect(), ..Self::default() }
    }

    /// Whether the two differ in no more than the heartbeat's time and ping.
    pub(crate) fn has_same_verdicts(&self, other: &Self) -> bool {
        self.has_same_origin_and_devices(other) && self.policies == other.policies
    }

    /// As [`Self::has_same_verdicts`], apart from the policies for which they find every device clear.
    pub(crate) fn has_same_findings(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.policies.iter().filter(|policy| !policy.is_all_clear()));
        self.has_same_origin_and_devices(other) && own.eq(others)
    }

    /// Whether both are from the same boot of the same Node, and list the same discovered devices.
    pub(crate) fn has_same_origin_and_devices(&self, other: &Self) -> bool {
        self.node_uid == other.node_uid
            && self.heartbeat.boot_id == other.heartbeat.boot_id
            && self.discovered == other.discovered
    }

    pub(crate) fn discovered_pool(&self, driver: &str) -> Option<&DiscoveredPool> {
        self.discovered.iter().find(|pool| pool.slice.driver() == driver)
    }

    /// Whether the policy's verdicts were reached with this acknowledgement of a record's in mind.
    pub fn has_acknowledged(&self, policy: &Policy, record: &str, time: Timestamp) -> bool {
        let inspected = self.policy(&policy.uid, &policy.digest);
        inspected.is_some_and(|it| it.acknowledged.iter().any(|(name, at)| name == record && *at == time))
    }

    /// The verdicts for exactly this policy and this selector.
    pub(crate) fn policy(&self, uid: &str, selector: &str) -> Option<&InspectedPolicy> {
        self.policies.iter().find(|policy| policy.uid == uid && policy.selector == selector)
    }
}

impl InspectedPolicy {
    /// A record may be waiting for verdicts that have seen its acknowledgement, so those count as a finding.
    fn is_all_clear(&self) -> bool {
        let mut slices = self.slices.iter();
        self.problem.is_none()
            && self.acknowledged.is_empty()
            && slices.all(|it| it.devices.is_empty() && it.letters.is_none())
    }

    /// The verdicts on a slice, if it was inspected exactly as it is now.
    pub fn slice(&self, slice: &Slice) -> Option<&InspectedSlice> {
        let index = self.slices.binary_search_by(|inspected| inspected.name.as_str().cmp(slice.name())).ok()?;
        Some(&self.slices[index]).filter(|inspected| inspected.fingerprint == slice.fingerprint())
    }
}

impl InspectedSlice {
    /// `device` must be one of the devices of `slice`.
    pub fn finding(&self, slice: &Slice, device: &Device) -> Finding {
        if let Ok(at) = self.devices.binary_search_by(|listed| listed.name.as_str().cmp(device.name())) {
            let listed = &self.devices[at];
            return Finding { settling: listed.settling, ..Finding::new(listed.verdict, one_line(&listed.reason)) };
        }
        let packed = |letters: &str| {
            let letter = char::from(*letters.as_bytes().get(slice.devices().element_offset(device)?)?);
            LETTERS.iter().find(|known| known.0 == letter).map(|known| (known.1, known.2))
        };
        match self.letters.as_deref().map(|letters| packed(letters).unwrap_or((Verdict::Unknown, None))) {
            None | Some((Verdict::Clear, _)) => Finding::new(Verdict::Clear, CLEAR_ON_NODE),
            Some((_, Some(waiting))) => Finding::waiting_for(waiting),
            Some((verdict, None)) => Finding::new(verdict, "its NodeInspection has no room for the reason"),
        }
    }
}

pub(crate) fn fingerprint_text(slice: &Slice) -> String {
    format!("{:016x}", slice.fingerprint())
}
