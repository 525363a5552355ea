//! Lazaret's custom resources, in `lazaret.dev/v1alpha1`.
//!
//! The structs can gain fields, so build them from `Default` or by deserializing.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub use lazaret_core::api::{NODE_LABEL, POLICY_LABEL, PluginPhase, PluginState, Verdict, node_label_value};
pub use lazaret_offer::api as offer;
pub use lazaret_policy::api::{
    AcknowledgementSeen, CelSelector, ClearReadings, DeviceSelector, DeviceTaintPolicy, DeviceTaintPolicySpec,
    DeviceTaintPolicyStatus, DeviceVerdict, DiscoveredDevice, Discovery, Drain, FleetBudget, Granularity, Heartbeat,
    LabelOperator, LabelRequirement, Mode, NodeInspection, NodeInspectionSpec, NodeSelector, PackedSliceVerdicts,
    PluginSelector, PolicyProblem, PolicyTaint, PolicyVerdicts, ReleaseMode, Repair, RepairScope, RepeatLimit,
    Selector, SliceVerdicts, TaintEffect,
};

/// Every CustomResourceDefinition that Lazaret needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    lazaret_policy::api::crds().into_iter().chain([lazaret_lifecycle::api::crd()]).chain(offer::crds()).collect()
}
