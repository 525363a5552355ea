//! Watches this node's rules and DeviceRecords, and places each acknowledgement on the node's own clocks.
//!
//! A cluster may serve neither kind, and an older role may not allow them. Selectors then go on without them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lazaret_core::api::{NODE_LABEL, node_label_value};
use lazaret_core::devices::Rule;
use lazaret_kube::keys;
use lazaret_kube::watch::{self, Key, Manager, Registrar, State, Subscription};
use lazaret_lifecycle::api::{DeviceRecord, DeviceRecordSpec, NODE_FIELD};
use lazaret_lifecycle::hardware::Hardware;
use lazaret_policy::api::AcknowledgementSeen;
use lazaret_policy::{ManagedRule, Node};
use lazaret_wasm::{Acknowledgement, Moment, Plugins, Position};
use serde::Deserialize;

use crate::inspector::{Acknowledged, Standings};

/// How long the first evaluation waits for the two lists.
const FIRST_LIST_WAIT: Duration = Duration::from_secs(10);
/// A change that a watch shows later than this, by the two machines' clocks, may have been held up on the way.
const MAX_WATCH_DELAY: Duration = Duration::from_secs(300);
/// The same for a record that is new to the watch, and so may hold an acknowledgement of any age.
const MAX_NEW_RECORD_DELAY: Duration = Duration::from_secs(2);

#[derive(PartialEq, Deserialize)]
struct Record {
    metadata: Name,
    spec: DeviceRecordSpec,
    #[serde(default)]
    status: RecordStatus,
}

#[derive(PartialEq, Deserialize)]
struct Name {
    name: String,
}

#[derive(Default, PartialEq, Deserialize)]
struct RecordStatus {
    #[serde(default, deserialize_with = "lazaret_core::time::clamped")]
    acknowledged: Option<Timestamp>,
}

pub(super) struct StandingFeeds {
    _registrar: Registrar,
    rules: Subscription<Rule>,
    /// For the rules that taint it. The watch is shared with the rest of the agent.
    node: Subscription<Node>,
    records: Subscription<Record>,
    waits_until: Instant,
    has_started: bool,
    acknowledgements: Acknowledgements,
    has_changed: bool,
}

impl StandingFeeds {
    pub fn start(watches: &Manager, node: &str) -> Result<Self, watch::Error> {
        let registrar = watches.registrar("node-standings")?;
        Ok(Self {
            rules: registrar.add(keys::rules().label(NODE_LABEL, node_label_value(node)))?,
            node: registrar.add(Key::new("", "v1", "Node").named(node))?,
            records: registrar.add(Key::of::<DeviceRecord>().field(NODE_FIELD, node))?,
            _registrar: registrar,
            waits_until: Instant::now() + FIRST_LIST_WAIT,
            has_started: false,
            acknowledgements: Acknowledgements::default(),
            has_changed: true,
        })
    }

    /// Waits for one event, or for the end of the wait for the first lists. Cancel-safe.
    pub async fn next(&mut self) {
        tokio::select! {
            Some(_) = self.rules.next() => {}
            Some(_) = self.node.next() => {}
            Some(_) = self.records.next() => self.forget_unless_synced(),
            () = tokio::time::sleep_until(self.waits_until.into()), if !self.has_started => self.has_started = true,
            else => std::future::pending().await,
        }
        self.has_changed = true;
    }

    fn drain(&mut self) {
        while self.rules.try_next().is_some() || self.node.try_next().is_some() || self.records.try_next().is_some() {
            self.forget_unless_synced();
            self.has_changed = true;
        }
    }

    fn forget_unless_synced(&mut self) {
        if !self.records.is_synced() {
            self.acknowledgements.followed.clear();
        }
    }

    /// Until the lists are there, an acknowledged fault would count again.
    pub fn is_starting(&mut self) -> bool {
        self.drain();
        let is_awaited = |is_synced: bool, state| !is_synced && matches!(state, State::Starting | State::Live);
        self.has_started |= !is_awaited(self.rules.is_synced(), self.rules.health().state)
            && !is_awaited(self.records.is_synced(), self.records.health().state);
        !self.has_started
    }

    /// The standings, if they may have changed. `published` holds the places that were found before a restart.
    pub async fn take_change(&mut self, plugins: &Plugins, published: &[AcknowledgementSeen]) -> Option<Standings> {
        self.drain();
        if !std::mem::take(&mut self.has_changed) {
            return None;
        }
        // While the watch is out of sync, the acknowledgements that are known still hold.
        if self.records.is_synced() {
            let records = self.records.snapshot();
            let records: Vec<_> =
                records.iter().map(|it| (&*it.metadata.name, &it.spec, it.status.acknowledged)).collect();
            self.acknowledgements.read(&records, plugins, published).await;
        }
        let (rules, nodes) = (self.rules.snapshot(), self.node.snapshot());
        let rules = rules.iter().chain(nodes.iter().flat_map(|node| node.rules()));
        let is_known = self.node.is_synced() && (self.rules.is_synced() || self.rules.health().state == State::Waiting);
        Some(Standings {
            rules: is_known.then(|| rules.filter_map(|rule| ManagedRule::of(rule)).collect()),
            acknowledged: self.acknowledgements.placed.clone(),
        })
    }

    /// What to publish, or `None` if the records have never been read.
    pub fn seen(&self) -> Option<Vec<AcknowledgementSeen>> {
        let is_known = self.records.is_synced() || !self.acknowledgements.placed.is_empty();
        is_known.then(|| self.acknowledgements.placed.iter().map(|it| it.published.clone()).collect())
    }
}

/// The acknowledgements in a node's DeviceRecords, each placed on the node's clocks when it was first seen.
#[derive(Default)]
pub(crate) struct Acknowledgements {
    /// The records whose every change this agent has been shown as it happened.
    followed: BTreeSet<String>,
    pub placed: Vec<Acknowledged>,
}

impl Acknowledgements {
    /// Takes each record's name, spec and time of acknowledgement. `published` holds the places from before a restart.
    pub async fn read(
        &mut self,
        records: &[(&str, &DeviceRecordSpec, Option<Timestamp>)],
        plugins: &Plugins,
        published: &[AcknowledgementSeen],
    ) {
        let mut acknowledged = Vec::new();
        for &(name, spec, time) in records {
            let Some((time, hardware)) = time.zip(Hardware::of_record(spec)) else {
                continue;
            };
            let is_it = |seen: &AcknowledgementSeen| seen.record == name && seen.time == time.to_string();
            if let Some(known) = self.placed.iter().find(|known| is_it(&known.published)) {
                acknowledged.push(known.clone());
                continue;
            }
            let Ok(now) = plugins.now().await.inspect_err(|error| tracing::warn!("cannot read the boot ID: {error}"))
            else {
                continue;
            };
            let earlier = published.iter().find(|seen| is_it(seen)).cloned();
            let published = earlier.unwrap_or_else(|| place(name, time, self.followed.contains(name), &now));
            let for_plugins = for_plugins(&published, time, &now).into();
            acknowledged.push(Acknowledged { hardware, for_plugins, published });
        }
        self.placed = acknowledged;
        self.followed = records.iter().map(|(name, ..)| (*name).to_owned()).collect();
    }
}

/// An acknowledgement that arrives as it is made covers all that the node has seen, whatever the clocks say. For one
/// that the node learns of later, only the clocks can tell which faults came after it.
fn place(record: &str, time: Timestamp, is_followed: bool, now: &Moment) -> AcknowledgementSeen {
    let delay = u64::try_from(now.unix_millis - time.as_millisecond()).unwrap_or(0);
    let is_prompt = Duration::from_millis(delay) < if is_followed { MAX_WATCH_DELAY } else { MAX_NEW_RECORD_DELAY };
    let uptime = now.uptime_millis.checked_sub(if is_prompt { 0 } else { delay });
    let last_record = match uptime {
        _ if is_prompt => now.kernel_log,
        Some(uptime) => now.kernel_log.min(Some(Position::end_of_millisecond(uptime))),
        None => None,
    };
    let number = |value: u64| i64::try_from(value).unwrap_or(i64::MAX);
    let mut seen = AcknowledgementSeen::default();
    (seen.record, seen.time, seen.boot_id) = (record.into(), time.to_string(), now.boot_id.clone());
    seen.uptime_millis = uptime.map(number);
    seen.kernel_log_micros = last_record.map(|last| number(last.micros));
    seen.kernel_log_sequence = last_record.map(|last| number(last.sequence));
    seen
}

fn for_plugins(seen: &AcknowledgementSeen, time: Timestamp, now: &Moment) -> Acknowledgement {
    let this_boot = |value: Option<i64>| u64::try_from(value?).ok().filter(|_| seen.boot_id == now.boot_id);
    let last_record = this_boot(seen.kernel_log_micros).zip(this_boot(seen.kernel_log_sequence));
    Acknowledgement {
        unix_millis: time.as_millisecond(),
        uptime_millis: this_boot(seen.uptime_millis),
        kernel_log: last_record.map(|(micros, sequence)| Position { micros, sequence }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_acknowledgement_covers_all_that_the_node_has_seen() {
        let newest = Position { micros: 999_000_000, sequence: 7 };
        let now =
            Moment { boot_id: "a".into(), unix_millis: 5_000_000, uptime_millis: 1_000_000, kernel_log: Some(newest) };
        for (seconds_ago, is_followed, uptime, covers_newest) in [
            (120, true, Some(1_000_000), true),
            (-3600, true, Some(1_000_000), true),
            (1, false, Some(1_000_000), true),
            (120, false, Some(880_000), false),
            (600, true, Some(400_000), false),
            (1001, false, None, false),
        ] {
            let time = Timestamp::from_second(5000 - seconds_ago).unwrap();
            let seen = place("r", time, is_followed, &now);
            let placed = for_plugins(&seen, time, &now);
            assert_eq!((placed.uptime_millis, placed.kernel_log >= Some(newest)), (uptime, covers_newest), "{seen:?}");
            let next_boot = for_plugins(&seen, time, &Moment { boot_id: "b".into(), ..now.clone() });
            assert_eq!((next_boot.uptime_millis, next_boot.kernel_log), (None, None));
        }
    }
}
