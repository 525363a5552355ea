//! The parts of policies and Nodes that the policy logic needs.

use std::sync::Arc;

use lazaret_core::devices::{Name, Rule, Taint};
use serde::{Deserialize, Deserializer};

use super::node_rules::LeaderAnnotations;
use crate::api::DeviceTaintPolicyStatus;
use crate::startup::StartupMark;

/// A policy as stored. It must always decode, because a policy that is missing has its rules deleted.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(bound = "S: Deserialize<'de>")]
pub struct PolicyObject<S = DeviceTaintPolicyStatus> {
    pub metadata: PolicyMeta,
    #[serde(default)]
    pub spec: serde_json::Value,
    #[serde(default = "Option::default", deserialize_with = "if_readable")]
    pub status: Option<S>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PolicyMeta {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub finalizers: Option<Vec<String>>,
}

impl PolicyMeta {
    /// Whether the policy is being deleted together with its rules.
    pub fn is_deleted(&self) -> bool {
        self.deletion_timestamp.is_some() && !self.is_orphaning()
    }

    /// Whether the policy is being deleted with `--cascade=orphan`, which keeps its rules.
    pub(crate) fn is_orphaning(&self) -> bool {
        self.deletion_timestamp.is_some() && self.finalizers.iter().flatten().any(|name| name == "orphan")
    }
}

/// A later release may write a status that this one cannot read. The leader then writes it afresh.
fn if_readable<'de, D: Deserializer<'de>, S: Deserialize<'de>>(deserializer: D) -> Result<Option<S>, D::Error> {
    Ok(Option::deserialize(serde_json::Value::deserialize(deserializer)?).unwrap_or(None))
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "NodeWire")]
pub struct Node {
    pub name: String,
    pub uid: Box<str>,
    /// Empty until the kubelet has reported it.
    pub boot_id: Box<str>,
    /// Sorted by key.
    labels: Box<[(Name, Name)]>,
    /// The kubelet has stopped reporting, so the verdicts of the node's agent may be stale too.
    pub is_unreachable: bool,
    /// Whether it has any, even one that cannot be read.
    pub has_leader_annotations: bool,
    taint_keys: Box<[Name]>,
    rules: Box<[Arc<Rule>]>,
    startup: Option<Box<StartupMark>>,
}

impl Node {
    /// The rules that taint this Node, for [`ManagedRule::of`](crate::ManagedRule::of).
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    pub fn startup(&self) -> Option<&StartupMark> {
        self.startup.as_deref()
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taint_keys.iter().any(|known| *known == key)
    }

    /// Whether the two differ in no more than taints and the leader's annotations, on which no verdict depends.
    pub(crate) fn is_judged_like(&self, other: &Self) -> bool {
        self.is_as_trusted_as(other) && self.labels == other.labels
    }

    /// Whether both have the same UID, boot and reachability, which decide whether an inspection counts.
    pub(crate) fn is_as_trusted_as(&self, other: &Self) -> bool {
        (&self.uid, &self.boot_id, self.is_unreachable) == (&other.uid, &other.boot_id, other.is_unreachable)
    }

    /// Whether the two have the same taints, and the same annotations of the leader's.
    pub(crate) fn is_tainted_like(&self, other: &Self) -> bool {
        (&self.taint_keys, &self.rules, &self.startup, self.has_leader_annotations)
            == (&other.taint_keys, &other.rules, &other.startup, other.has_leader_annotations)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        let index = self.labels.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok()?;
        Some(&self.labels[index].1)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

#[derive(Deserialize)]
struct NodeWire {
    metadata: Meta,
    spec: Option<NodeSpec>,
    status: Option<NodeStatus>,
}

#[derive(Deserialize)]
struct NodeSpec {
    taints: Option<Vec<Taint>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Meta {
    pub name: String,
    uid: Option<Box<str>>,
    labels: Option<std::collections::BTreeMap<Name, Name>>,
    annotations: Option<LeaderAnnotations>,
    pub owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
pub(super) struct Owner {
    pub kind: String,
    pub uid: Box<str>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeStatus {
    conditions: Option<Vec<NodeCondition>>,
    node_info: Option<NodeInfo>,
}

#[derive(Deserialize)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: Option<Box<str>>,
}

#[derive(Deserialize)]
struct NodeCondition {
    r#type: String,
    status: String,
}

impl From<NodeWire> for Node {
    fn from(NodeWire { metadata, spec, status }: NodeWire) -> Self {
        let NodeStatus { conditions, node_info } = status.unwrap_or_default();
        let mut conditions = conditions.into_iter().flatten();
        let (annotations, taints) = (metadata.annotations.unwrap_or_default(), spec.and_then(|spec| spec.taints));
        // The leader writes to no Node whose rules it cannot read, and says so then.
        let (rules, taints) = (annotations.stored_rules().unwrap_or_default(), taints.unwrap_or_default());
        Self {
            rules: rules.iter().filter_map(|rule| rule.to_rule(&metadata.name, &taints)).collect(),
            has_leader_annotations: annotations != LeaderAnnotations::default(),
            taint_keys: taints.iter().map(|taint| taint.key.as_str().into()).collect(),
            startup: annotations.startup.as_deref().and_then(StartupMark::parse).map(Box::new),
            name: metadata.name,
            uid: metadata.uid.unwrap_or_default(),
            boot_id: node_info.and_then(|info| info.boot_id).unwrap_or_default(),
            labels: metadata.labels.into_iter().flatten().collect(),
            is_unreachable: conditions.any(|condition| condition.r#type == "Ready" && condition.status == "Unknown"),
        }
    }
}
