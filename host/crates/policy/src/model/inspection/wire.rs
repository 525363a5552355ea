//! A NodeInspection as the API sends it, and how it becomes the compact form.

use std::collections::BTreeMap;

use lazaret_core::devices::Name;
use serde::Deserialize;

use super::{InspectedPolicy, InspectedSlice, Inspection, LastHeartbeat};
use crate::api::{DeviceVerdict, Discovery, Heartbeat, PolicyProblem, PolicyVerdicts};
use crate::model::discovery::DiscoveredPool;
use crate::model::views::Meta;

impl From<PolicyVerdicts> for InspectedPolicy {
    fn from(verdicts: PolicyVerdicts) -> Self {
        let slice = |name: String, fingerprint: String, devices, verdicts| SliceWire {
            name: name.as_str().into(),
            fingerprint,
            devices,
            verdicts,
        };
        let packed = verdicts.packed_slices.into_iter();
        Self::from(PolicyWire {
            uid: verdicts.uid.as_str().into(),
            selector: verdicts.selector.as_str().into(),
            problem: verdicts.problem.map(Box::new),
            slices: verdicts.slices.into_iter().map(|it| slice(it.name, it.fingerprint, it.devices, None)).collect(),
            packed_slices: packed
                .map(|it| slice(it.name, it.fingerprint, it.devices, Some(it.verdicts.into())))
                .collect(),
            acknowledged: verdicts.acknowledged,
        })
    }
}

/// [`PolicyVerdicts`] without the readings of clear devices, which are most of a healthy node's inspection.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyWire {
    uid: Name,
    selector: Name,
    problem: Option<Box<PolicyProblem>>,
    #[serde(default)]
    slices: Vec<SliceWire>,
    #[serde(default)]
    packed_slices: Vec<SliceWire>,
    #[serde(default)]
    acknowledged: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct SliceWire {
    name: Name,
    fingerprint: String,
    #[serde(default)]
    devices: Vec<DeviceVerdict>,
    /// Only a packed slice has them.
    verdicts: Option<Box<str>>,
}

impl From<PolicyWire> for InspectedPolicy {
    fn from(
        PolicyWire { uid, selector, problem, slices: listed, packed_slices: packed, acknowledged }: PolicyWire,
    ) -> Self {
        let mut slices = Vec::with_capacity(listed.len() + packed.len());
        // A packed slice without its letters must not pass for one whose unlisted devices are clear.
        let packed = packed.into_iter().filter(|slice| slice.verdicts.is_some());
        for SliceWire { name, fingerprint, mut devices, verdicts: letters } in listed.into_iter().chain(packed) {
            let Ok(fingerprint) = u64::from_str_radix(&fingerprint, 16) else { continue };
            devices.sort_by(|a, b| a.name.cmp(&b.name));
            slices.push(InspectedSlice { name, fingerprint, devices: devices.into(), letters });
        }
        slices.sort_by(|a, b| a.name.cmp(&b.name));
        let acknowledged = acknowledged.into_iter().filter_map(|(record, time)| Some((record, time.parse().ok()?)));
        Self { uid, selector, problem, slices: slices.into(), acknowledged: acknowledged.collect() }
    }
}

#[derive(Deserialize)]
pub(super) struct InspectionWire {
    metadata: Meta,
    #[serde(default)]
    spec: InspectionSpec,
}

#[derive(Default, Deserialize)]
struct InspectionSpec {
    #[serde(default)]
    policies: Vec<PolicyWire>,
    #[serde(default)]
    discovered: Vec<Discovery>,
    heartbeat: Option<Heartbeat>,
}

impl From<InspectionWire> for Inspection {
    fn from(InspectionWire { metadata, spec }: InspectionWire) -> Self {
        // Collecting would reuse the larger allocation of the wire's form, and leave a hole in the heap for every node.
        let mut policies = Vec::<InspectedPolicy>::with_capacity(spec.policies.len());
        for mut policy in spec.policies.into_iter().map(InspectedPolicy::from) {
            if let Some(earlier) = policies.last().filter(|earlier| earlier.slices == policy.slices) {
                policy.slices = earlier.slices.clone();
            }
            policies.push(policy);
        }
        let policies = policies.into();
        let owner = metadata.owner_references.into_iter().flatten().find(|owner| owner.kind == "Node");
        Self {
            discovered: DiscoveredPool::all(&metadata.name, &spec.discovered),
            node: metadata.name,
            node_uid: owner.map(|owner| owner.uid).unwrap_or_default(),
            heartbeat: spec.heartbeat.map_or_else(LastHeartbeat::default, |heartbeat| LastHeartbeat {
                // A time that cannot be read must not pass for the missing one of an old agent.
                time: Some(heartbeat.time.parse().unwrap_or_default()),
                boot_id: Some(heartbeat.boot_id.into()),
                ping: heartbeat.ping.into(),
            }),
            policies,
        }
    }
}
