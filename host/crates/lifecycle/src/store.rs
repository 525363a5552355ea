//! The records as the leader knows them: what the watch shows, corrected by the answers to its own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use lazaret_core::backoff::Backoff;
use serde::Deserialize;

use crate::api::{DeviceRecordSpec, DeviceRecordStatus, HistoryEntry, Phase};
use crate::hardware::Hardware;

/// How long a write that got no answer might still take effect. Writes ask the server to give up sooner.
pub(crate) const LATE_WRITE_WINDOW: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(30);

/// The part of a DeviceRecord that the leader keeps.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Record {
    pub metadata: RecordMeta,
    pub spec: DeviceRecordSpec,
    #[serde(default)]
    pub status: DeviceRecordStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecordMeta {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Timestamp,
}

impl Record {
    /// Whether the record needs a look only now and then.
    pub(crate) fn is_idle(&self) -> bool {
        let status = &self.status;
        status.phase == Phase::InService
            && status.snoozes.is_empty()
            && self.spec.requests.iter().all(|request| request.id <= status.last_request)
    }

    /// The versions of one kind of object are numbers that only grow.
    fn is_older_than(&self, other: &Self) -> bool {
        let version = |record: &Self| record.metadata.resource_version.parse::<u128>().ok();
        version(self).zip(version(other)).is_some_and(|(own, other)| own < other)
    }
}

#[derive(Clone, Debug)]
pub enum RecordWrite {
    Create(Hardware),
    /// Replaces the status, if the record is still as it was. `news` are the entries that its history gains.
    Status {
        record: Arc<Record>,
        status: Arc<DeviceRecordStatus>,
        news: Vec<HistoryEntry>,
    },
    /// Deletes the record, if it is still as it was.
    Delete(Arc<Record>),
}

impl RecordWrite {
    pub fn name(&self) -> String {
        match self {
            Self::Create(hardware) => hardware.record_name(),
            Self::Status { record, .. } | Self::Delete(record) => record.metadata.name.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum RecordOutcome {
    Written(Arc<Record>),
    /// The write had no effect, because the server has this instead.
    Outdated(Arc<Record>),
    Gone,
    /// The request certainly had no effect.
    Refused(String),
    /// The request may have had an effect, or may still.
    Unanswered(String),
}

/// The writes to one record that have not been settled.
#[derive(Default)]
pub(crate) struct Attempt {
    pub is_in_flight: bool,
    /// The statuses that the server may have, or may yet get, in place of the known one.
    pub unconfirmed: Vec<Arc<DeviceRecordStatus>>,
    /// Until when an unanswered write may land.
    late_until: Option<Instant>,
    pub retry: Option<Retry>,
}

pub(crate) struct Retry {
    pub at: Instant,
    pub error: String,
    backoff: Backoff,
}

#[derive(Default)]
pub struct Store {
    records: BTreeMap<String, Arc<Record>>,
    names: HashMap<Hardware, String>,
    /// The records that are not idle.
    active: BTreeMap<String, Arc<Record>>,
    /// The attributes by which records have identified hardware.
    attributes: BTreeSet<String>,
    pub(crate) attempts: BTreeMap<String, Attempt>,
    /// How many records are in each phase.
    counts: BTreeMap<Phase, usize>,
    /// What [`Self::take_changes`] returns next.
    changed: Option<HashSet<String>>,
}

impl Store {
    pub fn records(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.records.values()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Record>> {
        self.records.get(name)
    }

    pub fn of(&self, hardware: &Hardware) -> Option<&Arc<Record>> {
        self.records.get(self.names.get(hardware)?)
    }

    /// The records that are not idle, and those that may have stopped being idle.
    pub fn active(&self) -> impl Iterator<Item = &Arc<Record>> {
        let written = self.attempts.keys().filter(|name| !self.active.contains_key(*name));
        self.active.values().chain(written.filter_map(|name| self.records.get(name)))
    }

    /// Whether the record is among [`Self::active`].
    pub(crate) fn is_active(&self, name: &str) -> bool {
        self.active.contains_key(name) || self.attempts.contains_key(name)
    }

    pub fn count(&self, phase: Phase) -> usize {
        self.counts.get(&phase).copied().unwrap_or(0)
    }

    pub(crate) fn attributes(&self) -> &BTreeSet<String> {
        &self.attributes
    }

    /// The records that may have changed since the last call, or whose writes may have.
    ///
    /// It is `None` after a change to which record stands for which hardware.
    pub(crate) fn take_changes(&mut self) -> Option<HashSet<String>> {
        self.changed.replace(HashSet::new())
    }

    fn note_change(&mut self, name: &str) {
        self.changed.iter_mut().for_each(|changed| _ = changed.insert(name.to_owned()));
    }

    /// The watch or a read shows this record.
    pub fn observe(&mut self, record: Arc<Record>) {
        if self.get(&record.metadata.name).is_none_or(|known| !record.is_older_than(known)) {
            self.put(record);
        }
    }

    /// The watch shows that this record is gone.
    pub fn forget(&mut self, record: &Record) {
        let name = &record.metadata.name;
        if self.get(name).is_some_and(|known| known.metadata.uid == record.metadata.uid) {
            self.changed = None;
            self.remove(name);
            self.names.retain(|_, known| known != name);
            self.attempts.retain(|known, attempt| known != name || attempt.is_in_flight);
        }
    }

    /// Must be called before the request is sent, and be followed by [`Self::finish`].
    pub fn begin(&mut self, write: &RecordWrite) {
        let name = write.name();
        self.note_change(&name);
        let attempt = self.attempts.entry(name).or_default();
        attempt.is_in_flight = true;
        if let RecordWrite::Status { status, .. } = write {
            attempt.unconfirmed.push(status.clone());
        }
    }

    pub fn finish(&mut self, write: &RecordWrite, outcome: RecordOutcome, now: Instant) {
        let name = write.name();
        self.note_change(&name);
        let mut attempt = self.attempts.remove(&name).unwrap_or_default();
        attempt.is_in_flight = false;
        let base = match write {
            RecordWrite::Create(_) => None,
            RecordWrite::Status { record, .. } | RecordWrite::Delete(record) => Some(record),
        };
        let error = match outcome {
            RecordOutcome::Written(found) | RecordOutcome::Outdated(found) => {
                match self.get(&name) {
                    // The watch has shown its deletion since.
                    None if base.is_some() => {}
                    // After etcd is restored, the server's version may be the lower one.
                    known if known == base => self.put(found.clone()),
                    _ => self.observe(found.clone()),
                }
                // A write that changes nothing keeps the version, so an earlier one can still land.
                let is_unchanged = base.is_some_and(|base| base.metadata == found.metadata);
                if let Some(until) = attempt.late_until.filter(|until| is_unchanged && now < *until) {
                    attempt.retry = attempt.retry.map(|retry| Retry { at: until, ..retry });
                    self.attempts.insert(name, attempt);
                }
                return;
            }
            RecordOutcome::Gone => return base.into_iter().for_each(|record| self.forget(record)),
            RecordOutcome::Refused(error) => {
                if matches!(write, RecordWrite::Status { .. }) {
                    attempt.unconfirmed.pop();
                }
                error
            }
            RecordOutcome::Unanswered(error) => {
                attempt.late_until = Some(now + LATE_WRITE_WINDOW);
                error
            }
        };
        // Retries are at least FIRST_RETRY apart and double, so no more than these can be within the window.
        attempt.unconfirmed.drain(..attempt.unconfirmed.len().saturating_sub(16));
        let mut backoff = attempt.retry.map_or_else(|| Backoff::without_jitter(FIRST_RETRY), |retry| retry.backoff);
        attempt.retry = Some(Retry { at: now + backoff.next(MAX_RETRY), error, backoff });
        self.attempts.insert(name, attempt);
    }

    /// Drops the failures that nothing has retried, because the write is no longer needed.
    pub(crate) fn expire(&mut self, now: Instant) {
        let is_needed = |name: &String, attempt: &Attempt| {
            let is_in_doubt = !attempt.unconfirmed.is_empty() && self.records.contains_key(name);
            attempt.is_in_flight || is_in_doubt || attempt.retry.as_ref().is_some_and(|it| now < it.at + MAX_RETRY)
        };
        let expired: Vec<_> = self.attempts.extract_if(.., |name, attempt| !is_needed(name, attempt)).collect();
        expired.iter().for_each(|(name, _)| self.note_change(name));
    }

    fn put(&mut self, record: Arc<Record>) {
        let name = record.metadata.name.clone();
        // The watch repeats each record that the answer to our write has already shown.
        if self.get(&name) == Some(&record) {
            return;
        }
        self.note_change(&name);
        let Some(hardware) = Hardware::of_record(&record.spec) else { return };
        let attribute = record.spec.identity.as_ref().and_then(|identity| identity.split_once('='));
        let is_attribute_new = attribute.is_some_and(|(attribute, _)| self.attributes.insert(attribute.to_owned()));
        // Someone may have written a second record for the hardware by hand.
        let is_usual_name = name == hardware.record_name();
        if is_attribute_new || !is_usual_name || self.names.get(&hardware).is_some_and(|known| *known != name) {
            self.changed = None;
        }
        if is_usual_name || !self.names.contains_key(&hardware) {
            self.names.insert(hardware, name.clone());
        }
        self.remove(&name);
        if !record.is_idle() {
            self.active.insert(name.clone(), record.clone());
        }
        *self.counts.entry(record.status.phase).or_default() += 1;
        self.records.insert(name, record);
    }

    fn remove(&mut self, name: &str) {
        if let Some(record) = self.records.remove(name) {
            self.counts.entry(record.status.phase).and_modify(|count| *count -= 1);
            self.active.remove(name);
        }
    }
}
