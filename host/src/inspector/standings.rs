//! What selectors are told of each device's taint and acknowledgement.

use std::sync::Arc;

use lazaret_core::devices::{Device, Slice};
use lazaret_lifecycle::hardware::Hardware;
use lazaret_policy::api::AcknowledgementSeen;
use lazaret_policy::{DeviceRef, ManagedRule};
use lazaret_wasm::{Acknowledgement, Standing};

/// The default says that nothing is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Standings {
    /// `None` while the rules are not known.
    pub rules: Option<Vec<ManagedRule>>,
    pub acknowledged: Vec<Acknowledged>,
}

/// The acknowledgement in one DeviceRecord.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Acknowledged {
    pub hardware: Hardware,
    pub published: AcknowledgementSeen,
    pub for_plugins: Arc<Acknowledgement>,
}

impl Standings {
    /// For a command, which knows the rules and no acknowledgements.
    pub fn of_rules<'a>(rules: impl IntoIterator<Item = &'a lazaret_core::devices::Rule>) -> Self {
        Self { rules: Some(rules.into_iter().filter_map(ManagedRule::of).collect()), acknowledged: Vec::new() }
    }

    /// One for each device. `counts` picks the rules of the policy in question.
    pub fn of(&self, devices: &[DeviceRef], counts: impl Fn(&ManagedRule) -> bool) -> Vec<Standing> {
        let rules = self.rules.as_ref().map(|rules| rules.iter().filter(|rule| counts(rule)).collect::<Vec<_>>());
        let standing = |(slice, index): &DeviceRef| {
            let device = &slice.devices()[*index];
            let acknowledged = self.acknowledged.iter().filter(|it| it.hardware.includes(slice, device));
            Standing {
                is_tainted: rules.as_ref().map(|rules| rules.iter().any(|rule| is_for(rule, slice, device))),
                acknowledgement: acknowledged.map(|it| &it.for_plugins).max_by_key(|it| it.unix_millis).cloned(),
            }
        };
        devices.iter().map(standing).collect()
    }
}

/// A rule counts for renamed hardware before the leader has moved it.
fn is_for(rule: &ManagedRule, slice: &Slice, device: &Device) -> bool {
    let Some(spec) = rule.spec.as_ref().filter(|spec| spec.target.pool().driver == slice.driver()) else {
        return false;
    };
    let is_named =
        spec.target.pool().pool == slice.pool() && spec.target.device().is_none_or(|name| *name == device.name());
    let hardware = |identity: &str| Hardware::Identified { driver: slice.driver().into(), identity: identity.into() };
    is_named || spec.identity.as_ref().is_some_and(|identity| hardware(identity).includes(slice, device))
}
