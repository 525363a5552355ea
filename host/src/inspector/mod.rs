//! Evaluates the policies that name plugins, each in a task of its own so that none delays another.

mod discovery;
mod policy;
mod standings;

use std::collections::BTreeMap;
use std::sync::Arc;

use lazaret_core::devices::Slice;
use lazaret_policy::api::PolicyVerdicts;
use lazaret_policy::{Classes, InspectionState, Policy};
use lazaret_wasm::{FileAccess, Plugins};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::discovery::{Discovered, named_driver};
pub(crate) use self::policy::{PolicyInspector, state_keys};
pub(crate) use self::standings::{Acknowledged, Standings};

/// How a plugin's reason starts if the node lacks its signal.
const ABSENT: &str = "absent: ";

/// What there is to evaluate.
#[derive(Default)]
pub(crate) struct Inputs {
    pub policies: Vec<Arc<Policy>>,
    pub slices: Vec<Arc<Slice>>,
    pub classes: Classes,
}

pub(crate) struct Inspector {
    plugins: Plugins,
    access: FileAccess,
    shared: watch::Sender<Shared>,
    /// By policy name.
    tasks: BTreeMap<String, Task>,
    changed: Arc<Notify>,
}

/// What the [`Inspector`] tells all its tasks.
#[derive(Clone, Default)]
struct Shared {
    inputs: Arc<Inputs>,
    standings: Arc<Standings>,
    is_paused: bool,
}

struct Task {
    policy: Arc<Policy>,
    latest: Arc<Mutex<Latest>>,
    _handle: AbortOnDropHandle<()>,
}

struct Latest {
    verdicts: Option<PolicyVerdicts>,
    /// False while the verdicts are from before a restart or a pause.
    is_current: bool,
}

impl Latest {
    /// Returns whether a verdict has changed or become current.
    fn renew(&mut self, verdicts: PolicyVerdicts) -> bool {
        let was_current = std::mem::replace(&mut self.is_current, true);
        if self.verdicts.as_ref() == Some(&verdicts) {
            return !was_current;
        }
        let before = self.verdicts.replace(verdicts.clone());
        !was_current || before.map(without_wording) != Some(without_wording(verdicts))
    }
}

/// How one policy's task hears from the [`Inspector`], and answers.
struct Channels {
    shared: watch::Receiver<Shared>,
    latest: Arc<Mutex<Latest>>,
    changed: Arc<Notify>,
}

impl Inspector {
    pub fn new(plugins: Plugins, access: FileAccess) -> Self {
        Self { plugins, access, shared: watch::Sender::default(), tasks: BTreeMap::new(), changed: Arc::default() }
    }

    /// `published` holds the verdicts from before a restart, which stand until there are new ones.
    pub fn set(&mut self, mut inputs: Inputs, published: &[PolicyVerdicts]) {
        inputs.policies.retain(|policy| policy.names_plugin() && policy.spec_error.is_none());
        let inputs = Arc::new(inputs);
        self.tasks.retain(|_, task| inputs.policies.iter().any(|policy| is_same(policy, &task.policy)));
        self.shared.send_modify(|shared| shared.inputs = inputs.clone());
        for policy in &inputs.policies {
            self.tasks.entry(policy.name.clone()).or_insert_with(|| {
                let earlier = published.iter().find(|known| known.uid == policy.uid && known.selector == policy.digest);
                let latest = Arc::new(Mutex::new(Latest { verdicts: earlier.cloned(), is_current: earlier.is_none() }));
                let channels =
                    Channels { shared: self.shared.subscribe(), latest: latest.clone(), changed: self.changed.clone() };
                let work = PolicyInspector::new(self.plugins.clone(), self.access, InspectionState::default())
                    .run(policy.clone(), channels);
                Task { policy: policy.clone(), latest, _handle: AbortOnDropHandle::new(tokio::spawn(work)) }
            });
        }
    }

    /// Evaluates every policy again if they have changed.
    pub fn set_standings(&self, standings: Standings) {
        let standings = Arc::new(standings);
        self.shared.send_if_modified(|shared| std::mem::replace(&mut shared.standings, standings) != shared.standings);
    }

    /// While paused, nothing is evaluated, and `raiseAfter` and `clearAfter` are frozen.
    pub fn set_paused(&self, is_paused: bool) {
        if is_paused {
            self.tasks.values().for_each(|task| task.latest.lock().is_current = false);
        }
        self.shared.send_if_modified(|shared| std::mem::replace(&mut shared.is_paused, is_paused) != is_paused);
    }

    /// The newest verdicts, by policy name.
    pub fn verdicts(&self) -> Vec<PolicyVerdicts> {
        self.tasks.values().filter_map(|task| task.latest.lock().verdicts.clone()).collect()
    }

    /// The policies that have not been evaluated since a restart or a pause. No heartbeat may vouch for their verdicts.
    pub fn outdated(&self) -> Vec<String> {
        self.tasks.iter().filter(|(_, task)| !task.latest.lock().is_current).map(|(name, _)| name.clone()).collect()
    }

    /// The slices that are being evaluated.
    pub fn slices(&self) -> Vec<Arc<Slice>> {
        self.shared.borrow().inputs.slices.clone()
    }

    /// Waits until a verdict has changed or become current. A new reason alone does not count. Cancel-safe.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

fn is_same(a: &Policy, b: &Policy) -> bool {
    a.uid == b.uid && a.digest == b.digest
}

/// Evaluates `slices` once, for a policy whose delays are zero.
pub(crate) async fn inspect_once(
    plugins: &Plugins,
    access: FileAccess,
    policy: &Policy,
    classes: &Classes,
    slices: &[Arc<Slice>],
    standings: &Standings,
) -> PolicyVerdicts {
    PolicyInspector::new(plugins.clone(), access, InspectionState::unlimited())
        .evaluate(policy, classes, slices, standings)
        .await
        .0
}

/// Takes out the reasons and messages, whose wording may change without being worth a write.
pub(crate) fn without_wording(mut verdicts: PolicyVerdicts) -> PolicyVerdicts {
    verdicts.problem.iter_mut().for_each(|problem| problem.message.clear());
    for device in verdicts.slices.iter_mut().flat_map(|slice| &mut slice.devices) {
        // The leader counts an absent signal apart from other unknowns, and knows it by what follows the plugin's name.
        let is_absent = device.reason.split_once(": ").is_some_and(|(_, reason)| reason.starts_with(ABSENT));
        device.reason = if is_absent { ABSENT.into() } else { String::new() };
    }
    verdicts.slices.iter_mut().for_each(|slice| slice.clear = None);
    verdicts.packed_slices.iter_mut().for_each(|slice| slice.devices.clear());
    verdicts
}
