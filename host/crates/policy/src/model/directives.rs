//! What the DeviceRecords mean for the rules. The `lifecycle` crate works it out before each decision.

use hashbrown::HashMap;
use lazaret_core::devices::DeviceId;

use super::action::ReleaseReason;
use super::policy::Policy;
use super::rule::ManagedRule;

/// The default is for a caller with no records: it changes nothing but `release: Manual`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directives {
    /// For policies' rules, by UID.
    pub rules: HashMap<String, RuleDirective>,
    /// Devices that get no new rule from the named policy, or with `None` from any.
    pub exempted: HashMap<DeviceId, Vec<Option<String>>>,
    /// Every rule that the records need of their own. With `None`, those that exist are left alone.
    pub record_rules: Option<Vec<ManagedRule>>,
}

/// Whether a policy's rule may go. Where several records have a say, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleDirective {
    /// It goes now, whatever the verdict.
    End(ReleaseReason),
    /// The policy decides.
    Free,
    /// It stays although its device is clear.
    Keep,
    /// It stays in any case, until its record has caught up.
    Wait,
}

impl Directives {
    pub(crate) fn directive(&self, uid: Option<&String>, policy: Option<&Policy>) -> RuleDirective {
        let is_manual = policy.is_some_and(|policy| policy.handling.is_manual);
        let default = if is_manual { RuleDirective::Keep } else { RuleDirective::Free };
        uid.and_then(|uid| self.rules.get(uid)).copied().unwrap_or(default)
    }

    pub fn exempts(&self, policy: &str, device: &DeviceId) -> bool {
        self.exempted.get(device).into_iter().flatten().any(|only| only.as_deref().is_none_or(|only| only == policy))
    }
}
