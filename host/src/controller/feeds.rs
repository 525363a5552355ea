//! The leader's watches, and how their events change the engine.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lazaret_core::devices::{Class, Rule, Slice};
use lazaret_kube::send::Collection;
use lazaret_kube::watch::{Event, Group, Key, Manager, Subscription, change};
use lazaret_kube::{keys, watch};
use lazaret_policy::api::{DeviceTaintPolicy, DeviceTaintPolicyStatus, NodeInspection};
use lazaret_policy::confirm::Outdated;
use lazaret_policy::{Inspection, Node, Policy, PolicyEngine, PolicyObject, Routine, SliceChange, StartupGate};

use super::confirm::Collections;

/// A cache that a fresh read finds outdated twice, this far apart, is not just lagging.
const SILENT_WATCH: std::ops::Range<Duration> = Duration::from_secs(3)..Duration::from_secs(60);

/// How long the clear verdicts of healthy nodes may wait for a decision. After an edit, every node sends some.
/// It must stay below the second for which an agent's write proves that the agent is alive.
const CLEAR_VERDICTS_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Feeds {
    policies: Subscription<PolicyObject>,
    slices: Subscription<Slice>,
    classes: Subscription<Class>,
    nodes: Subscription<Node>,
    inspections: Subscription<Inspection>,
    rules: Subscription<Rule>,
    /// `None` without `--startup-taint`.
    pub gate: Option<StartupGate>,
    /// Collected until `drain`, so that the engine applies them in one batch.
    slice_changes: Vec<SliceChange>,
    /// Whether the policies, classes or nodeless slices that the leader's own inspector reads have changed.
    have_inputs_changed: bool,
    /// When to decide on the events that called for no decision at once.
    decide_at: Option<Instant>,
    /// When a fresh read first found each cache outdated.
    outdated_since: HashMap<Outdated, Instant>,
    group: Group,
}

impl Feeds {
    pub fn start(watches: &Manager, gate: Option<StartupGate>) -> Result<Self, watch::Error> {
        let mut group = Group::new(watches.numbered_registrar("leader"));
        let feeds = Self {
            policies: group.add(Key::of::<DeviceTaintPolicy>())?,
            slices: group.add_if_served(keys::slices())?,
            classes: group.add_if_served(keys::classes())?,
            nodes: group.add(Key::new("", "v1", "Node"))?,
            inspections: group.add(Key::of::<NodeInspection>())?,
            rules: group.add_if_served(keys::rules())?,
            gate,
            slice_changes: Vec::new(),
            have_inputs_changed: true,
            decide_at: None,
            outdated_since: HashMap::new(),
            group,
        };
        // A watch that another part shares may have been listed before this term began.
        feeds.group.relist_shared();
        Ok(feeds)
    }

    /// Takes events until one calls for a decision. That one has its full effect after [`Self::drain`]. Cancel-safe.
    pub async fn next(&mut self, engine: &mut PolicyEngine) {
        loop {
            let decide_at = self.decide_at;
            tokio::select! {
                calls_for_decision = self.take_event(engine) => if calls_for_decision { return },
                Some(()) = async { tokio::time::sleep_until(decide_at?.into()).await; Some(()) } => return,
            }
        }
    }

    /// Returns whether the event calls for a decision.
    async fn take_event(&mut self, engine: &mut PolicyEngine) -> bool {
        tokio::select! {
            Some(event) = self.policies.next() => self.on_policy(event, engine),
            Some(event) = self.slices.next() => self.on_slice(event),
            Some(event) = self.classes.next() => self.on_class(event, engine),
            Some(event) = self.nodes.next() => return on_node(event, engine, self.gate.as_mut()),
            Some(event) = self.inspections.next() => return self.on_inspection(event, engine),
            Some(event) = self.rules.next() => on_rule(event, engine),
            else => std::future::pending().await,
        }
        true
    }

    /// Applies every event that is ready.
    pub fn drain(&mut self, engine: &mut PolicyEngine) {
        use futures::FutureExt;
        while tokio::task::coop::unconstrained(self.take_event(engine)).now_or_never().is_some() {}
        self.decide_at = None;
        engine.change_slices(std::mem::take(&mut self.slice_changes));
    }

    /// The error says what `/readyz` is waiting for.
    pub fn require_synced(&self) -> Result<(), String> {
        self.group.require_synced().map_err(|watch| format!("the {watch}"))
    }

    /// `None` unless slices and classes are served too, since no rule may be touched without them.
    pub fn rule_api(&self) -> Option<String> {
        let is_whole = self.rules.is_synced() && self.slices.is_synced() && self.classes.is_synced();
        self.rules.health().api_version().filter(|_| is_whole).map(str::to_owned)
    }

    pub fn collections(&self) -> Collections {
        let healths = [
            (Outdated::DeviceTaintPolicy, self.policies.health()),
            (Outdated::DeviceTaintRule, self.rules.health()),
            (Outdated::DeviceClass, self.classes.health()),
            (Outdated::ResourceSlice, self.slices.health()),
            (Outdated::Node, self.nodes.health()),
            (Outdated::NodeInspection, self.inspections.health()),
        ];
        healths.into_iter().filter_map(|(kind, health)| Some((kind, Collection::new(health.resource?)))).collect()
    }

    /// Notes that a fresh read differed from a cache, and lists the kind again if its watch seems to be silent.
    pub fn found_outdated(&mut self, kind: Outdated, now: Instant) {
        let since = self.outdated_since.entry(kind).or_insert(now);
        if now - *since >= SILENT_WATCH.end {
            *since = now;
        } else if SILENT_WATCH.contains(&(now - *since)) {
            self.outdated_since.remove(&kind);
            match kind {
                Outdated::DeviceTaintPolicy => self.policies.relist(),
                Outdated::DeviceTaintRule => self.rules.relist(),
                Outdated::DeviceClass => self.classes.relist(),
                Outdated::ResourceSlice => self.slices.relist(),
                Outdated::Node => self.nodes.relist(),
                Outdated::NodeInspection => self.inspections.relist(),
            }
        }
    }

    pub fn take_inputs_change(&mut self) -> bool {
        std::mem::take(&mut self.have_inputs_changed)
    }

    pub fn stored_status(&self, policy: &Policy) -> Option<DeviceTaintPolicyStatus> {
        self.policies.get(&policy.name).filter(|stored| stored.metadata.uid == policy.uid)?.status.clone()
    }

    fn on_policy(&mut self, event: Event<PolicyObject>, engine: &mut PolicyEngine) {
        let Some((object, exists)) = change(event) else { return };
        let meta = &object.metadata;
        if !exists || meta.is_deleted() {
            engine.remove_policy(&meta.name);
        } else if engine.policy(&meta.name).is_none_or(|known| !known.is_compiled_from(meta)) {
            engine.set_policy(Policy::from_object(&object));
        } else {
            return;
        }
        self.have_inputs_changed = true;
    }

    fn on_slice(&mut self, event: Event<Slice>) {
        let (old, new): SliceChange = match event {
            Event::Added(new) => (None, Some(new)),
            Event::Updated { old, new } => (Some(old), Some(new)),
            Event::Deleted(old) => (Some(old), None),
            _ => return,
        };
        self.have_inputs_changed |= old.iter().chain(&new).any(|slice| slice.node_name().is_none());
        self.slice_changes.push((old, new));
    }

    /// Returns whether the event calls for a decision at once. Most are heartbeats, of which 5,000 nodes send 40 a second.
    fn on_inspection(&mut self, event: Event<Inspection>, engine: &mut PolicyEngine) -> bool {
        let Some((inspection, exists)) = change(event) else { return true };
        let now = Instant::now();
        match exists.then(|| engine.take_if_routine(&inspection, now, jiff::Timestamp::now())).flatten() {
            Some(Routine::Heartbeat) => false,
            Some(Routine::ClearVerdicts) => {
                self.decide_at.get_or_insert(now + CLEAR_VERDICTS_WAIT);
                self.gate.as_ref().is_some_and(|gate| gate.has(&inspection.node))
            }
            None => {
                engine.set_inspection(&inspection.node, exists.then(|| inspection.clone()));
                true
            }
        }
    }

    fn on_class(&mut self, event: Event<Class>, engine: &mut PolicyEngine) {
        if let Some((class, exists)) = change(event) {
            engine.set_class(class.name(), exists.then_some(&class));
            self.have_inputs_changed = true;
        }
    }
}

/// Returns whether the event calls for a decision.
fn on_node(event: Event<Node>, engine: &mut PolicyEngine, gate: Option<&mut StartupGate>) -> bool {
    let Some((node, exists)) = change(event) else { return true };
    let is_at_gate = gate.is_some_and(|gate| {
        gate.observe(&node.name, exists.then_some(&node));
        gate.has(&node.name)
    });
    engine.set_node(&node.name, exists.then(|| node.clone())) || is_at_gate
}

fn on_rule(event: Event<Rule>, engine: &mut PolicyEngine) {
    match change(event) {
        Some((rule, true)) => engine.ledger.observe(&rule),
        Some((rule, false)) => engine.ledger.forget(&rule, Instant::now()),
        None => {}
    }
}
