//! Fresh reads that a step which does harm must wait for. A watch can go silent without an error.

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use lazaret_policy::confirm::Evidence;

/// How long after the reads began the leader may act on them.
const LIFE: Duration = Duration::from_secs(8);
const RENEW_AFTER: Duration = Duration::from_secs(4);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A record's name, and the policy whose verdict is relied on, if any.
type Key = (String, Option<String>);

/// A request to compare the caches with the API server, and to read the record again.
pub struct Confirmation {
    pub record: String,
    pub policy: Option<String>,
    pub evidence: Evidence,
}

#[derive(Default)]
pub struct Confirmations {
    entries: HashMap<Key, Confirmed>,
    changed: HashSet<String>,
}

#[derive(Default)]
struct Confirmed {
    /// When the reads that are in flight began.
    pending: Option<Instant>,
    confirmed: Option<Instant>,
    ask_at: Option<Instant>,
}

impl Confirmations {
    /// Until when the caches count as confirmed, and when to ask again: `None` while an answer is awaited.
    pub(crate) fn get(&self, key: &Key, now: Instant) -> (Option<Instant>, Option<Instant>) {
        let Some(entry) = self.entries.get(key) else { return (None, Some(now)) };
        let until = entry.confirmed.map(|at| at + LIFE).filter(|until| now < *until);
        (until, entry.ask_at.filter(|_| entry.pending.is_none()))
    }

    /// Must be called before the reads are sent, and be followed by [`Self::finish`].
    pub fn begin(&mut self, confirmation: &Confirmation, now: Instant) {
        self.entry(confirmation).pending = Some(now);
    }

    pub fn finish(&mut self, confirmation: &Confirmation, is_current: bool, now: Instant) {
        let entry = self.entry(confirmation);
        entry.confirmed = entry.pending.take().filter(|_| is_current);
        entry.ask_at = Some(entry.confirmed.map_or(now + RETRY_AFTER, |at| at + RENEW_AFTER));
    }

    pub(crate) fn expire(&mut self, now: Instant) {
        self.entries.retain(|_, entry| entry.pending.is_some() || entry.ask_at.is_some_and(|at| now < at + LIFE));
    }

    /// The records whose reads have begun or ended since the last call.
    pub(crate) fn take_changes(&mut self) -> HashSet<String> {
        std::mem::take(&mut self.changed)
    }

    fn entry(&mut self, confirmation: &Confirmation) -> &mut Confirmed {
        self.changed.insert(confirmation.record.clone());
        self.entries.entry((confirmation.record.clone(), confirmation.policy.clone())).or_default()
    }
}
