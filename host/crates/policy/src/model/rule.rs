//! The rules that Lazaret writes, and how it recognises them. Each is a DeviceTaintRule, or is kept on a Node.

use std::fmt;
use std::sync::Arc;

use lazaret_core::api;
use lazaret_core::api::{NODE_LABEL, POLICY_LABEL};
use lazaret_core::devices::{DeviceId, Effect, Name, Rule, Taint};
use serde_json::{Value, json};

use crate::model::fleet::{Location, PoolId};
use crate::model::policy::Policy;

/// The version of the name and annotations below. A rule of a version that is not known is left alone.
const FORMAT: &str = "1";
const FORMAT_KEY: &str = "lazaret.dev/format";
/// The rule's own name, so that a copy under another name is not taken for ours.
const NAME_KEY: &str = "lazaret.dev/rule";
/// Outlasts the owner reference, which an orphaning delete removes.
const POLICY_UID_KEY: &str = "lazaret.dev/policy-uid";
const NODE_KEY: &str = "lazaret.dev/node";
const IDENTITY_KEY: &str = "lazaret.dev/identity";
const SHARED_KEY: &str = "lazaret.dev/identity-shared";
const MOVED_KEY: &str = "lazaret.dev/moved-from";
const TAINTED_AS_KEY: &str = "lazaret.dev/tainted-as";
const DEVICES_KEY: &str = "lazaret.dev/devices";
const REASON_KEY: &str = "lazaret.dev/reason";
/// A rule that is kept on a Node is read into a DeviceTaintRule of this `apiVersion`, which no API server serves.
const ON_NODE_API: &str = "lazaret.dev/on-node";
/// On such a rule, while the Node lacks its taint.
pub(super) const LAPSED_KEY: &str = "lazaret.dev/lapsed";

/// On a rule that a DeviceRecord owns, in place of the policy's label, and on repair Jobs and their pods.
pub const RECORD_LABEL: &str = "lazaret.dev/record";
/// The taint of a person's quarantine, a hold and a repair.
pub const RECORD_TAINT_KEY: &str = "lazaret.dev/quarantined";

/// One device or one pool. Nothing wider can be expressed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pool: PoolId,
    device: Option<Name>,
}

impl Target {
    /// Refuses an empty name, which a server might read as "any".
    pub fn new(pool: &PoolId, device: Option<&Name>) -> Option<Self> {
        let is_named = [&pool.driver, &pool.pool].into_iter().chain(device).all(|name| !name.is_empty());
        is_named.then(|| Self { pool: pool.clone(), device: device.cloned() })
    }

    pub fn pool(&self) -> &PoolId {
        &self.pool
    }

    pub fn device(&self) -> Option<&Name> {
        self.device.as_ref()
    }

    pub fn device_id(&self) -> Option<DeviceId> {
        let device = self.device.clone()?;
        Some(DeviceId { driver: self.pool.driver.clone(), pool: self.pool.pool.clone(), device })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{}", self.pool.driver, self.pool.pool, self.device.as_deref().unwrap_or("*"))
    }
}

/// What a rule does. With the policy it fixes the rule's name, so any change makes another rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleSpec {
    pub target: Target,
    /// `ATTRIBUTE=VALUE`.
    pub identity: Option<Name>,
    pub taint: Arc<Taint>,
    /// The Node that gets the taint, in place of the device.
    pub on_node: Option<Name>,
}

impl RuleSpec {
    pub(crate) fn rule_name(&self, policy_name: &str, policy_uid: &str) -> String {
        let (pool, taint) = (&self.target.pool, &self.taint);
        let parts = [
            policy_uid,
            &pool.driver,
            &pool.pool,
            self.target.device.as_deref().unwrap_or_default(),
            self.identity.as_deref().unwrap_or_default(),
            &taint.key,
            &taint.value,
            taint.effect.as_str(),
        ];
        let digest = api::digest(&Vec::from_iter(parts.into_iter().chain(self.on_node.as_deref())));
        format!("{policy_name}-{digest}")
    }
}

/// What a rule's annotations record about the moment it was written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleNotes {
    pub node: Option<Name>,
    /// Other devices had the same identity, so it cannot be followed.
    pub is_identity_shared: bool,
    /// The hardware's earlier name, if the taint followed it from there and kept its share of the budget.
    pub moved_from: Option<String>,
    /// The name that brought the hardware into the policy's scope, if its present name would leave it out.
    pub tainted_as: Option<DeviceId>,
    /// How many devices the rule covered.
    pub devices: usize,
    pub reason: String,
}

/// A rule of ours, written or about to be.
#[derive(Clone, Debug, PartialEq)]
pub struct ManagedRule {
    pub name: String,
    pub policy_name: String,
    pub policy_uid: String,
    /// `None` if someone has edited the rule, so that it no longer does what its name says.
    pub spec: Option<RuleSpec>,
    pub notes: RuleNotes,
    /// The rule has no owner, so it outlives its policy: it was deleted with `--cascade=orphan`, or restored.
    pub is_orphaned: bool,
    /// A DeviceRecord owns the rule. `policy_name` and `policy_uid` are then the record's.
    pub is_for_record: bool,
    /// The Node that keeps the rule, if it is not a DeviceTaintRule.
    pub on_node: Option<Name>,
    /// Someone has removed the rule's taint from that Node.
    pub is_lapsed: bool,
}

impl ManagedRule {
    pub fn new(policy: &Policy, spec: RuleSpec, notes: RuleNotes) -> Self {
        Self {
            name: spec.rule_name(&policy.name, &policy.uid),
            policy_name: policy.name.clone(),
            policy_uid: policy.uid.clone(),
            on_node: spec.on_node.clone(),
            is_lapsed: false,
            spec: Some(spec),
            notes,
            is_orphaned: false,
            is_for_record: false,
        }
    }

    /// A rule by which a record keeps new claims off a device, or with `is_on_node` new pods off its node.
    pub fn for_record(name: &str, uid: &str, location: &Location<'_>, reason: &str, is_on_node: bool) -> Option<Self> {
        let target = Target::new(location.id, Some(&location.device.name().into()))?;
        let taint = Arc::new(Taint::new(RECORD_TAINT_KEY, "", Effect::NoSchedule));
        let node = location.device.node_name().map(Name::from);
        let spec = RuleSpec { target, identity: None, taint, on_node: node.clone().filter(|_| is_on_node) };
        Some(Self {
            name: spec.rule_name(name, uid),
            policy_name: name.to_owned(),
            policy_uid: uid.to_owned(),
            on_node: spec.on_node.clone(),
            is_lapsed: false,
            spec: Some(spec),
            notes: RuleNotes { node, devices: 1, reason: reason.to_owned(), ..RuleNotes::default() },
            is_orphaned: false,
            is_for_record: true,
        })
    }

    /// The name by which a device's rule is in or out of its policy's scope.
    pub fn tainted_as(&self) -> Option<DeviceId> {
        self.notes.tainted_as.clone().or_else(|| self.spec.as_ref()?.target.device_id())
    }

    /// `None` for a rule that Lazaret did not write.
    pub fn of(rule: &Rule) -> Option<Self> {
        if rule.annotation(FORMAT_KEY)? != FORMAT || rule.annotation(NAME_KEY)? != rule.name() {
            return None;
        }
        let record = rule.label(RECORD_LABEL);
        let (policy_name, policy_uid) = (record.or(rule.label(POLICY_LABEL))?, rule.annotation(POLICY_UID_KEY)?);
        Some(Self {
            name: rule.name().to_owned(),
            policy_name: policy_name.to_owned(),
            policy_uid: policy_uid.to_owned(),
            spec: spec_of(rule).filter(|it| it.rule_name(policy_name, policy_uid) == rule.name()),
            is_orphaned: !rule.has_owner(),
            is_for_record: record.is_some(),
            on_node: node_that_keeps(rule),
            is_lapsed: node_that_keeps(rule).is_some() && rule.annotation(LAPSED_KEY).is_some(),
            notes: RuleNotes {
                tainted_as: rule.annotation(TAINTED_AS_KEY).and_then(|id| id.parse().ok()),
                node: rule.annotation(NODE_KEY).map(Name::from),
                moved_from: rule.annotation(MOVED_KEY).map(str::to_owned),
                is_identity_shared: rule.annotation(SHARED_KEY).is_some(),
                devices: rule.annotation(DEVICES_KEY).and_then(|count| count.parse::<u32>().ok()).unwrap_or(1) as usize,
                reason: rule.annotation(REASON_KEY).unwrap_or_default().to_owned(),
            },
        })
    }

    /// The object to create. An edited rule has none. That of a rule on a Node is only for [`Self::of`] to read back.
    pub fn manifest(&self, api_version: &str) -> Option<Value> {
        let RuleSpec { target, identity, taint, on_node } = self.spec.as_ref()?;
        let mut selector = json!({"driver": target.pool.driver, "pool": target.pool.pool});
        let (label, owner_kind) =
            if self.is_for_record { (RECORD_LABEL, "DeviceRecord") } else { (POLICY_LABEL, "DeviceTaintPolicy") };
        let mut labels = json!({label: self.policy_name});
        let mut annotations = json!({FORMAT_KEY: FORMAT, NAME_KEY: self.name, POLICY_UID_KEY: self.policy_uid, REASON_KEY: self.notes.reason});
        if let Some(device) = &target.device {
            selector["device"] = json!(device);
        }
        if target.device.is_none() || on_node.is_some() {
            annotations[DEVICES_KEY] = json!(self.notes.devices.to_string());
        }
        if let Some(node) = &self.notes.node {
            labels[NODE_LABEL] = json!(api::node_label_value(node));
            annotations[NODE_KEY] = json!(node);
        }
        if let Some(identity) = identity {
            annotations[IDENTITY_KEY] = json!(identity);
        }
        if let Some(earlier) = &self.notes.moved_from {
            annotations[MOVED_KEY] = json!(earlier);
        }
        if let Some(original) = &self.notes.tainted_as {
            annotations[TAINTED_AS_KEY] = json!(original);
        }
        if self.notes.is_identity_shared {
            annotations[SHARED_KEY] = json!("true");
        }
        let owner = json!({
            "apiVersion": "lazaret.dev/v1alpha1",
            "kind": owner_kind,
            "name": self.policy_name,
            "uid": self.policy_uid,
            "controller": true,
        });
        Some(json!({
            "apiVersion": if on_node.is_some() { ON_NODE_API } else { api_version },
            "kind": "DeviceTaintRule",
            "metadata": {"name": self.name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]},
            "spec": {"deviceSelector": selector, "taint": taint},
        }))
    }
}

impl fmt::Display for ManagedRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.spec {
            Some(RuleSpec { target, taint, on_node: Some(node), .. }) => {
                write!(formatter, "{taint} on node {node} for {target}")
            }
            Some(RuleSpec { target, identity: Some(identity), taint, .. }) => {
                write!(formatter, "{taint} on {target} ({identity})")
            }
            Some(spec) => write!(formatter, "{} on {}", spec.taint, spec.target),
            None => write!(formatter, "the edited rule {}", self.name),
        }
    }
}

fn spec_of(rule: &Rule) -> Option<RuleSpec> {
    let selector = rule.selector().filter(|selector| selector.class.is_none() && selector.cel.is_empty())?;
    let pool = PoolId { driver: selector.driver.clone()?, pool: selector.pool.clone()? };
    Some(RuleSpec {
        target: Target::new(&pool, selector.device.as_ref())?,
        identity: rule.annotation(IDENTITY_KEY).map(Name::from),
        taint: Arc::new(rule.taint().untimed()),
        on_node: node_that_keeps(rule),
    })
}

fn node_that_keeps(rule: &Rule) -> Option<Name> {
    rule.annotation(NODE_KEY).filter(|_| rule.api_version() == Some(ON_NODE_API)).map(Name::from)
}
