//! What the leader has recorded.

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_core::time::clamped;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Request, is_default, time, time_schema};

/// How many entries a history holds.
pub const MAX_HISTORY: usize = 100;

/// Where the hardware stands. Only the leader writes this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeviceRecordStatus {
    /// Quarantined, Draining, Repairing, Verifying, Held or InService.
    pub phase: Phase,
    /// When the quarantine began. For hardware in service, when the last one ended.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "clamped")]
    #[schemars(schema_with = "time_schema")]
    pub since: Option<Timestamp>,
    /// Why the hardware is out of service or snoozed, in one line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// What happens next, or what it is waiting for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The node on which the hardware was last seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: String,
    /// The ids under which the hardware was last seen: its own first, then its partitions'.
    #[serde(default, skip_serializing_if = "is_default")]
    pub devices: Vec<String>,
    /// Since when no driver has published the hardware.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "clamped")]
    #[schemars(schema_with = "time_schema")]
    pub missing_since: Option<Timestamp>,
    /// The first 32 pods that use the hardware while it is out of service, as NAMESPACE/NAME.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pods: Vec<String>,
    /// The policies that keep the hardware out of service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub causes: Vec<Cause>,
    /// The person's quarantine that is in force.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quarantine: Option<Request>,
    /// The snoozes that are in force.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snoozes: Vec<Request>,
    /// The request that is returning the hardware to service, until its taints are gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: Option<Request>,
    /// Why only a person can release the hardware.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hold>,
    /// Faults from before this time no longer count, because a person or a repair has acknowledged them.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "clamped")]
    #[schemars(schema_with = "time_schema")]
    pub acknowledged: Option<Timestamp>,
    /// The id of the last request that the leader has acted on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_request: i64,
    /// How far the drain has come.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drain: Option<DrainStatus>,
    /// The latest attempt to repair the hardware in this quarantine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Option<RepairStatus>,
    /// The latest quarantines that count towards a repeatLimit, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strikes: Vec<Strike>,
    /// The latest 100 events, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Arc<Vec<HistoryEntry>>,
}

impl DeviceRecordStatus {
    /// Whether anything keeps the hardware out of service.
    pub(crate) fn is_out(&self) -> bool {
        !self.causes.is_empty() || self.quarantine.is_some() || self.hold.is_some() || self.has_job()
    }

    /// The UIDs of the rules that the causes list.
    pub(crate) fn listed_rules(&self) -> impl Iterator<Item = &str> {
        self.causes.iter().flat_map(|cause| &cause.rules).map(String::as_str)
    }

    /// Whether a repair Job may be running, or about to.
    pub(crate) fn has_job(&self) -> bool {
        matches!(self.repair_state(), RepairState::Starting | RepairState::Running | RepairState::Stopping)
    }

    pub(crate) fn repair_state(&self) -> RepairState {
        self.repair.as_ref().map_or(RepairState::Ended, |repair| repair.state)
    }

    pub(crate) fn active_repair(&self) -> Option<&RepairStatus> {
        self.repair.as_ref().filter(|repair| repair.state != RepairState::Ended)
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.state == DrainState::Active)
    }

    /// Whether the hardware's node counts against --max-draining.
    pub fn is_disrupting(&self) -> bool {
        self.is_draining() || self.active_repair().is_some()
    }
}

/// The step of a quarantine that the hardware is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Quarantined,
    Draining,
    Repairing,
    Verifying,
    Held,
    #[default]
    InService,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Quarantined, Self::Draining, Self::Repairing, Self::Verifying, Self::Held, Self::InService];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Quarantined => "Quarantined",
            Self::Draining => "Draining",
            Self::Repairing => "Repairing",
            Self::Verifying => "Verifying",
            Self::Held => "Held",
            Self::InService => "InService",
        }
    }
}

/// One policy's quarantine of the hardware.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The policy's name.
    pub policy: String,
    /// The reason of the verdict that began the quarantine.
    pub reason: String,
    /// When the policy tainted the hardware.
    #[serde(deserialize_with = "time")]
    #[schemars(schema_with = "time_schema")]
    pub since: Timestamp,
    /// The UIDs of the policy's rules for the hardware.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: Vec<String>,
    /// A person has released the hardware, so the rules go unless the fault is still there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    /// A repair has succeeded, so the rules go once the hardware is clear.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repaired: bool,
}

/// Why the hardware waits for a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    /// The policy whose repeatLimit or repair attempts were used up.
    pub policy: String,
    /// The cause, for people.
    pub reason: String,
}

/// The start of a quarantine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Strike {
    /// The policy's name.
    pub policy: String,
    /// When it tainted the hardware.
    #[serde(deserialize_with = "time")]
    #[schemars(schema_with = "time_schema")]
    pub time: Timestamp,
}

/// The state of a drain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DrainStatus {
    /// Waiting, Active or Done. An active drain counts against --max-draining.
    pub state: DrainState,
    /// When the drain entered that state.
    #[serde(deserialize_with = "time")]
    #[schemars(schema_with = "time_schema")]
    pub since: Timestamp,
    /// The pods that still use the hardware, and what keeps them there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blockers: String,
}

/// How far a drain has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DrainState {
    #[default]
    Waiting,
    Active,
    Done,
}

/// One attempt to repair the hardware.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepairStatus {
    /// Preparing, Starting, Running, Verifying, Stopping or Ended. All but Ended count against --max-draining.
    pub state: RepairState,
    /// When the attempt entered that state.
    #[serde(deserialize_with = "time")]
    #[schemars(schema_with = "time_schema")]
    pub since: Timestamp,
    /// How many attempts have begun in this quarantine.
    pub attempts: i32,
    /// The policy that asks for the repair.
    pub policy: String,
    /// The PodTemplate that the Job is made from.
    pub pod_template: String,
    /// Whether all the node's devices are closed for the repair.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_node: bool,
    /// How long the Job may run.
    pub timeout_seconds: i64,
    /// The node on which the Job runs.
    pub node: String,
    /// The node's boot ID when the Job started.
    #[serde(default, rename = "bootID", skip_serializing_if = "is_default")]
    pub boot_id: String,
    /// The Job's name, in the controller's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub job: String,
    /// The Job is created suspended, and started only once its UID is stored here.
    #[serde(default, rename = "jobUID", skip_serializing_if = "is_default")]
    pub job_uid: String,
}

/// How far an attempt has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RepairState {
    #[default]
    Preparing,
    Starting,
    Running,
    Verifying,
    Stopping,
    Ended,
}

/// One event in the life of the hardware.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEntry {
    /// When it happened.
    #[serde(deserialize_with = "time")]
    #[schemars(schema_with = "time_schema")]
    pub time: Timestamp,
    /// What happened, in one word, such as Tainted or Released.
    pub event: String,
    /// The policy concerned, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: String,
    /// Why it happened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The user who asked for it, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: String,
}
