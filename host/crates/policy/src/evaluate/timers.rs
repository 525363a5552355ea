//! Measures how long something has stayed the same. Every delay, on a node and on the leader, is timed with this.

use std::borrow::Borrow;
use std::hash::Hash;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

/// For each key, since when it has had its current value.
///
/// The caller works in rounds. A key that one round does not mention is forgotten, so its time starts again.
pub(crate) struct Timers<K, V = ()> {
    previous: HashMap<K, (V, Instant)>,
    current: HashMap<K, (V, Instant)>,
}

impl<K, V> Default for Timers<K, V> {
    fn default() -> Self {
        Self { previous: HashMap::new(), current: HashMap::new() }
    }
}

impl<K: Eq + Hash, V: PartialEq> Timers<K, V> {
    /// Records that `key` has `value` in this round, and returns since when it has had it without a break.
    pub fn observe(&mut self, key: K, value: V, now: Instant) -> Instant {
        let since = self.previous.get(&key).filter(|(known, _)| *known == value).map_or(now, |(_, since)| *since);
        self.current.insert(key, (value, since));
        since
    }

    /// Since when `key` had had its value, as of the last round.
    pub fn since<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<Instant>
    where
        K: Borrow<Q>,
    {
        self.previous.get(key).map(|(_, since)| *since)
    }

    pub fn end_round(&mut self) {
        let next = HashMap::with_capacity(self.current.len());
        self.previous = std::mem::replace(&mut self.current, next);
    }

    /// Makes every timer read as if `gap` had not passed. It must be called between rounds.
    pub fn skip(&mut self, gap: Duration) {
        self.previous.values_mut().for_each(|(_, since)| *since += gap);
    }
}

/// Tracks a time during which the watches were out of sync, which must not count towards any delay.
#[derive(Default)]
pub(crate) struct Pause(Option<Instant>);

impl Pause {
    pub fn begin(&mut self, now: Instant) {
        self.0.get_or_insert(now);
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Returns how long the pause lasted, if there was one.
    pub fn end(&mut self, now: Instant) -> Option<Duration> {
        self.0.take().map(|since| now - since)
    }
}
