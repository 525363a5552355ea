//! A policy, checked and compiled.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashSet;
use lazaret_cel::Program;
use lazaret_core::api;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Device, DeviceId, Effect, Name, Slice, Taint};
use serde_json::json;

use super::budget::Budget;
use super::discovery::is_discovered;
use super::handling::Handling;
use super::identities::identity;
use super::rule::ManagedRule;
use crate::api::{DeviceTaintPolicySpec, Granularity, Mode, PluginSelector, PolicyProblem, TaintEffect};
use crate::model::validate::validate;
use crate::model::views::{Node, PolicyMeta, PolicyObject};
use serde::Deserialize;

#[derive(Clone)]
pub struct Policy {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub spec: DeviceTaintPolicySpec,
    /// Set if the spec is unusable. Every device is then unknown, so the policy's taints hold.
    pub spec_error: Option<SpecError>,
    /// A digest of all that goes into a verdict, so that a verdict for an older spec is ignored.
    pub digest: String,
    pub taint: Arc<Taint>,
    pub raise_after: Duration,
    pub clear_after: Duration,
    pub handling: Handling,
    /// It is being deleted with `--cascade=orphan`.
    pub(crate) is_orphaning: bool,
    pub(crate) programs: Vec<Arc<Program>>,
    budget: Budget,
    exempt: HashSet<DeviceId>,
}

#[derive(Clone)]
pub struct SpecError {
    pub problem: PolicyProblem,
    /// For a terminal: it may span lines.
    pub detail: String,
}

/// Why its name puts a device out of a policy's scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion {
    OtherName,
    Exempt,
    /// The selector names the device, but the hardware that was tainted under that name now has another.
    NameReassigned,
}

impl Exclusion {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OtherName => "the selector names another driver, pool or device",
            Self::Exempt => "it is exempt",
            Self::NameReassigned => "the selector meant the hardware that had this name before",
        }
    }
}

impl Policy {
    pub fn from_object<S>(object: &PolicyObject<S>) -> Self {
        let mut policy = match serde_path_to_error::deserialize(&object.spec) {
            Ok(spec) => Self::new(&object.metadata, spec),
            Err(error) => {
                let spec_error = SpecError::invalid(format!("spec.{}: {}", error.path(), error.inner()));
                Self { spec_error: Some(spec_error), ..Self::new(&object.metadata, holding_spec(&object.spec)) }
            }
        };
        if object.metadata.is_orphaning() {
            policy.spec.mode = Mode::Paused;
        }
        policy
    }

    pub fn new(meta: &PolicyMeta, spec: DeviceTaintPolicySpec) -> Self {
        let effect = match spec.taint.effect {
            TaintEffect::NoSchedule => Effect::NoSchedule,
            TaintEffect::NoExecute => Effect::NoExecute,
            TaintEffect::None => Effect::None,
        };
        let mut judged = json!([spec.device_selector, spec.identity]);
        judged.sort_all_objects();
        let mut policy = Self {
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            generation: meta.generation,
            spec_error: None,
            digest: api::digest(&[&judged.to_string()]),
            taint: Arc::new(Taint::new(&spec.taint.key, &spec.taint.value, effect)),
            raise_after: Duration::ZERO,
            clear_after: Duration::ZERO,
            handling: Handling::default(),
            is_orphaning: meta.is_orphaning(),
            programs: Vec::new(),
            budget: Budget::Count(0),
            exempt: HashSet::new(),
            spec,
        };
        policy.spec_error = policy.parse_fields().map_err(SpecError::invalid).and_then(|()| policy.compile()).err();
        policy
    }

    fn parse_fields(&mut self) -> Result<(), String> {
        validate(&self.name, &self.spec)?;
        self.budget = Budget::from_field(&self.spec.max_tainted).map_err(|why| format!("spec.maxTainted: {why}"))?;
        self.handling = Handling::parse(&self.spec)?;
        let delay = |field: &str, text: &Option<String>| {
            lazaret_core::duration::parse(text.as_deref().unwrap_or("0"))
                .map_err(|error| format!("spec.{field}: {error}"))
        };
        self.raise_after = delay("raiseAfter", &self.spec.raise_after)?;
        self.clear_after = delay("clearAfter", &self.spec.clear_after)?;
        for (index, id) in self.spec.exempt.iter().enumerate() {
            self.exempt.insert(id.parse().map_err(|error| format!("spec.exempt[{index}]: {error}"))?);
        }
        Ok(())
    }

    fn compile(&mut self) -> Result<(), SpecError> {
        for (index, selector) in self.spec.device_selector.selectors.iter().enumerate() {
            let Some(cel) = &selector.cel else { continue };
            let field = format!("spec.deviceSelector.selectors[{index}].cel.expression");
            self.programs.push(Program::compile(&cel.expression).map(Arc::new).map_err(|error| SpecError {
                problem: crate::problem("InvalidCEL", format!("{field}: {}", error.message())),
                detail: format!("{field}: {error}"),
            })?);
        }
        Ok(())
    }

    pub fn is_compiled_from(&self, meta: &PolicyMeta) -> bool {
        self.uid == meta.uid && self.generation == meta.generation
    }

    /// Whether the rule is this policy's, or one that it would adopt from an earlier policy.
    pub fn owns(&self, rule: &ManagedRule) -> bool {
        let is_inherited = rule.policy_name == self.name || self.spec.renamed_from.as_ref() == Some(&rule.policy_name);
        // A dry run would adopt a rule only to delete it.
        !rule.is_for_record && (rule.policy_uid == self.uid || (is_inherited && self.spec.mode != Mode::DryRun))
    }

    pub fn plugins(&self) -> impl Iterator<Item = &PluginSelector> {
        self.spec.device_selector.selectors.iter().filter_map(|selector| selector.plugin.as_ref())
    }

    /// Whether an inspector evaluates the policy and times its delays. Otherwise the leader does both.
    pub fn names_plugin(&self) -> bool {
        self.plugins().next().is_some()
    }

    /// Whether the verdicts on a driver's devices come from their node's agent, or the devices themselves do.
    pub fn rests_on_agent(&self, driver: &str) -> bool {
        self.names_plugin() || is_discovered(driver)
    }

    pub fn taints_nodes(&self) -> bool {
        self.spec.granularity == Granularity::Node
    }

    /// The attribute that taints follow. A pool's rule follows none.
    pub fn identity(&self) -> Option<&str> {
        self.spec.identity.as_deref().filter(|_| self.spec.granularity != Granularity::Pool)
    }

    /// `ATTRIBUTE=VALUE`, if the policy names an identity and the device has it.
    pub(crate) fn identity_of(&self, slice: &Slice, device: &Device) -> Option<Name> {
        identity(self.identity()?, slice, device).map(|text| text.as_str().into())
    }

    /// How long a verdict must last before it takes effect.
    pub(crate) fn delay(&self, verdict: Verdict) -> Duration {
        match verdict {
            Verdict::Match => self.raise_after,
            Verdict::Clear => self.clear_after,
            Verdict::Unknown => Duration::ZERO,
        }
    }

    pub(crate) fn budget(&self, in_scope: usize) -> usize {
        self.budget.of(in_scope)
    }

    pub fn covers_pool(&self, driver: &str, pool: &str) -> bool {
        let selector = &self.spec.device_selector;
        selector.driver.as_deref().is_none_or(|name| name == driver)
            && selector.pool.as_deref().is_none_or(|name| name == pool)
            && (self.taints_nodes() || !is_discovered(driver))
    }

    /// Whether the spec's error may be a misspelt name or label, which leaves the policy's scope unknown.
    pub(crate) fn is_scope_unknown(&self) -> bool {
        self.spec_error.as_ref().is_some_and(|spec_error| spec_error.problem.reason == "InvalidSpec")
    }

    /// Whether a device's name or its pool's can put it out of scope.
    pub(crate) fn has_name_filter(&self) -> bool {
        self.spec.device_selector.pool.is_some()
            || self.spec.device_selector.device.is_some()
            || !self.exempt.is_empty()
    }

    pub(crate) fn excludes_id(&self, id: &DeviceId) -> Option<Exclusion> {
        self.excludes(&id.driver, &id.pool, Some(&id.device))
    }

    /// Why names alone put a device, or with no `device` a whole pool, out of scope.
    pub(crate) fn excludes(&self, driver: &str, pool: &str, device: Option<&str>) -> Option<Exclusion> {
        if self.is_scope_unknown() {
            return None;
        }
        let is_other_device = self.spec.device_selector.device.as_deref().zip(device).is_some_and(|(a, b)| a != b);
        if is_other_device || !self.covers_pool(driver, pool) {
            return Some(Exclusion::OtherName);
        }
        let is_exempt = !self.exempt.is_empty() && self.exempt.contains(&DeviceId::new(driver, pool, device?));
        is_exempt.then_some(Exclusion::Exempt)
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.spec.node_selector.as_ref().is_none_or(|selector| selector.matches(|key| node.label(key)))
    }
}

impl SpecError {
    fn invalid(detail: String) -> Self {
        Self { problem: crate::problem("InvalidSpec", &detail), detail }
    }
}

/// What can be saved from a spec that does not decode, as when a later release has added a field: the fields that
/// keep the policy's rules in place, and on the right hardware.
fn holding_spec(stored: &serde_json::Value) -> DeviceTaintPolicySpec {
    let field = |name: &str| &stored[name];
    DeviceTaintPolicySpec {
        // A mode that this release does not know may forbid any write.
        mode: match Option::deserialize(field("mode")) {
            Ok(None | Some(Mode::Enforce)) => Mode::Enforce,
            _ => Mode::Paused,
        },
        identity: Option::deserialize(field("identity")).unwrap_or(None),
        granularity: Granularity::deserialize(field("granularity")).unwrap_or_default(),
        renamed_from: Option::deserialize(field("renamedFrom")).unwrap_or(None),
        required_at_startup: *field("requiredAtStartup") == true,
        ..DeviceTaintPolicySpec::default()
    }
}
