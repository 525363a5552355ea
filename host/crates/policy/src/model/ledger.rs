//! Our rules: those that the watch shows, corrected by the writes that it has not shown yet.
//!
//! Budgets are counted from this, so a rule is assumed to exist until it is known not to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use lazaret_core::backoff::Backoff;
use lazaret_core::devices::Rule;

use super::action::{Action, RuleOutcome};
use super::fleet::PoolId;
use super::rule::ManagedRule;

/// How long a write that got no answer might still take effect. Writes ask the server to give up sooner.
pub(crate) const LATE_WRITE_WINDOW: Duration = Duration::from_secs(15);
/// How long the watch may take to show a rule before the server is asked whether it still exists.
const WATCH_LAG: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(30);
/// How long deletions and refusals are remembered. No live watch lags this far.
const RETENTION: Duration = Duration::from_secs(15 * 60);

/// Where a rule stands, apart from a request that is in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// No create has taken effect.
    NotCreated,
    /// A create went unanswered. A lookup tells whether it took effect.
    MaybeCreated,
    InForce,
    /// A delete went unanswered. A lookup tells whether it took effect.
    MaybeDeleted,
    /// Only a finalizer keeps the rule.
    Terminating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Request {
    Create,
    Delete,
    Verify,
}

/// A rule that exists, or an attempt to create one.
pub(crate) struct Entry {
    pub managed: Arc<ManagedRule>,
    /// `None` for an attempt.
    pub uid: Option<String>,
    /// When to ask the server, because neither the watch nor an answer has told us where the rule stands.
    pub verify_at: Option<Instant>,
    pub retry: Option<Retry>,
    added: Option<Timestamp>,
    phase: Phase,
    in_flight: Option<Request>,
    is_in_watch: bool,
}

/// A rule that the API server is known to have.
#[derive(Clone, Copy)]
pub struct ExistingRule<'a> {
    pub managed: &'a ManagedRule,
    pub uid: &'a str,
    /// Whether it is certain to go on tainting.
    pub is_in_force: bool,
    /// When the API server first saw it.
    pub added: Option<Timestamp>,
}

pub(crate) struct Retry {
    pub at: Instant,
    pub error: String,
    backoff: Backoff,
}

impl Entry {
    fn new(managed: Arc<ManagedRule>, uid: Option<String>) -> Self {
        let phase = if uid.is_some() { Phase::InForce } else { Phase::NotCreated };
        Self { managed, uid, verify_at: None, retry: None, added: None, phase, in_flight: None, is_in_watch: false }
    }

    /// Whether it taints, or might.
    pub fn may_exist(&self) -> bool {
        self.phase != Phase::NotCreated || self.is_in_flight()
    }

    /// Whether it certainly taints and will go on doing so. Only then may a rule that it replaces be deleted.
    pub fn is_in_force(&self) -> bool {
        self.phase == Phase::InForce && !self.is_being_deleted() && !self.managed.is_lapsed
    }

    /// Whether a delete of ours may still take effect.
    pub fn is_being_deleted(&self) -> bool {
        self.phase == Phase::MaybeDeleted || self.in_flight == Some(Request::Delete)
    }

    pub fn is_terminating(&self) -> bool {
        self.phase == Phase::Terminating
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    fn retry_later(&mut self, error: String, now: Instant) {
        let mut backoff = self.retry.take().map_or_else(|| Backoff::without_jitter(FIRST_RETRY), |retry| retry.backoff);
        self.retry = Some(Retry { at: now + backoff.next(MAX_RETRY), error, backoff });
    }
}

/// A name, and a UID unless it is an attempt.
type Key = (String, Option<String>);

#[derive(Default)]
pub struct RuleLedger {
    entries: BTreeMap<Key, Entry>,
    /// By UID: the rules that are gone, which a lagging watch or a late answer must not bring back.
    tombstones: HashMap<String, Tombstone>,
    changed: ChangedPools,
}

/// `None` stands for every pool.
#[derive(Default)]
struct ChangedPools(Option<HashSet<PoolId>>);

impl ChangedPools {
    /// A rule that someone has edited has no pool that can be trusted.
    fn note(&mut self, rule: &ManagedRule) {
        match (&mut self.0, &rule.spec) {
            (Some(pools), Some(spec)) => _ = pools.insert(spec.target.pool().clone()),
            _ => self.0 = None,
        }
    }
}

struct Tombstone {
    /// `None` until the next decision.
    since: Option<Instant>,
    /// The watch has shown the deletion, so a later event with this UID means that the rule is back.
    is_in_watch: bool,
}

impl RuleLedger {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub(crate) fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries
            .range((name.to_owned(), None)..)
            .map(|(_, entry)| entry)
            .take_while(move |entry| entry.managed.name == name)
    }

    /// The entries for the rules of one policy or record.
    pub(crate) fn named_from<'a>(&'a self, owner: &'a str) -> impl Iterator<Item = &'a Entry> {
        let entries = self.entries.range((owner.to_owned(), None)..).map(|(_, entry)| entry);
        entries
            .take_while(move |it| it.managed.name.starts_with(owner))
            .filter(move |it| it.managed.policy_name == owner)
    }

    pub fn existing(&self) -> impl Iterator<Item = ExistingRule<'_>> {
        self.entries().filter_map(|entry| {
            let (uid, is_in_force) = (entry.uid.as_deref()?, entry.is_in_force());
            Some(ExistingRule { managed: &entry.managed, uid, is_in_force, added: entry.added })
        })
    }

    pub fn has(&self, uid: &str) -> bool {
        self.existing().any(|rule| rule.uid == uid)
    }

    /// The rules of ours that exist.
    pub fn rules(&self) -> impl Iterator<Item = &ManagedRule> {
        self.entries().filter(|entry| entry.uid.is_some()).map(|entry| &*entry.managed)
    }

    /// The pools in which an entry may have changed since the last call, or `None` if that is not known.
    pub(crate) fn take_changes(&mut self) -> Option<HashSet<PoolId>> {
        self.changed.0.replace(HashSet::new())
    }

    /// The watch shows this rule.
    pub fn observe(&mut self, rule: &Rule) {
        if self.tombstones.get(rule.uid()).is_some_and(|tombstone| tombstone.is_in_watch) {
            self.tombstones.remove(rule.uid());
        }
        if let Some(entry) = self.record(rule) {
            entry.is_in_watch = true;
            entry.verify_at = entry.verify_at.filter(|_| entry.phase == Phase::MaybeDeleted);
        }
    }

    /// The watch shows that this rule is gone.
    pub fn forget(&mut self, rule: &Rule, now: Instant) {
        if ManagedRule::of(rule).is_some() {
            self.mark_deleted(rule.name(), rule.uid(), Tombstone { since: Some(now), is_in_watch: true });
        }
    }

    /// The watch of Nodes shows that one of them has the rules `new` in place of `old`.
    pub(crate) fn observe_node(&mut self, old: &[Arc<Rule>], new: &[Arc<Rule>]) {
        for gone in old.iter().filter(|rule| new.iter().all(|kept| kept.uid() != rule.uid())) {
            self.mark_deleted(gone.name(), gone.uid(), Tombstone { since: None, is_in_watch: true });
        }
        new.iter().for_each(|rule| self.observe(rule));
    }

    /// Must be called before the request is sent, and be followed by [`Self::finish`].
    pub fn begin(&mut self, action: &Action) {
        let (managed, uid) = action.subject();
        self.changed.note(managed);
        let entry = self.entries.entry((managed.name.clone(), uid.cloned()));
        entry.or_insert_with(|| Entry::new(managed.clone(), uid.cloned())).in_flight = Some(match action {
            Action::Create(_) => Request::Create,
            Action::Delete { .. } => Request::Delete,
            Action::Verify { .. } => Request::Verify,
        });
    }

    pub fn finish(&mut self, action: &Action, outcome: RuleOutcome, now: Instant) {
        let (managed, uid) = action.subject();
        self.changed.note(managed);
        let mut is_as_written = false;
        if let RuleOutcome::Exists(rule) = &outcome
            && let Some(found) = self.record(rule)
        {
            is_as_written = found.managed.spec.is_some() && !found.is_terminating();
            if !found.is_in_watch {
                found.verify_at = Some(now + WATCH_LAG);
            }
        }
        let Some(entry) = self.entries.get_mut(&(managed.name.clone(), uid.cloned())) else { return };
        entry.in_flight = None;
        match (action, outcome) {
            (Action::Verify { .. }, RuleOutcome::Refused(_) | RuleOutcome::Unanswered(_)) => {
                entry.verify_at = Some(now + WATCH_LAG);
            }
            (_, RuleOutcome::Refused(error)) => entry.retry_later(error, now),
            (_, RuleOutcome::Unanswered(error)) => {
                entry.phase = match entry.phase {
                    Phase::NotCreated | Phase::MaybeCreated => Phase::MaybeCreated,
                    Phase::InForce | Phase::MaybeDeleted => Phase::MaybeDeleted,
                    Phase::Terminating => Phase::Terminating,
                };
                entry.verify_at = Some(now + LATE_WRITE_WINDOW);
                entry.retry_later(error, now);
            }
            // An earlier create that went unanswered still counts, since it may yet land after this rule is gone.
            (Action::Create(_), _) if is_as_written => entry.retry = None,
            (Action::Create(_), _) => {
                let error = format!("rule {} was changed, removed or taken by another writer", managed.name);
                entry.retry_later(error, now);
            }
            (_, RuleOutcome::Exists(rule)) if uid.is_some_and(|uid| uid == rule.uid()) => {
                if entry.phase == Phase::MaybeDeleted {
                    entry.phase = Phase::InForce;
                }
                entry.verify_at = entry.verify_at.filter(|_| !entry.is_in_watch);
            }
            _ => match uid {
                Some(uid) => self.mark_deleted(&managed.name, uid, Tombstone { since: Some(now), is_in_watch: false }),
                None => (entry.phase, entry.verify_at) = (Phase::NotCreated, None),
            },
        }
    }

    /// Drops the tombstones and failed attempts that are too old to matter.
    pub(crate) fn expire(&mut self, now: Instant) {
        self.tombstones.retain(|_, tombstone| now < *tombstone.since.get_or_insert(now) + RETENTION);
        let is_needed =
            |entry: &Entry| entry.may_exist() || entry.retry.as_ref().is_some_and(|it| now < it.at + RETENTION);
        for (_, expired) in self.entries.extract_if(.., |_, entry| !is_needed(entry)) {
            self.changed.note(&expired.managed);
        }
    }

    /// Takes in a rule that the server has shown, if it is ours and not known to be deleted.
    fn record(&mut self, rule: &Rule) -> Option<&mut Entry> {
        let key = (rule.name().to_owned(), Some(rule.uid().to_owned()));
        let Some(managed) = ManagedRule::of(rule).filter(|_| !self.tombstones.contains_key(rule.uid())) else {
            self.remove(&key);
            return None;
        };
        self.changed.note(&managed);
        let (managed, uid) = (Arc::new(managed), key.1.clone());
        let entry = self.entries.entry(key).or_insert_with(|| Entry::new(managed.clone(), uid));
        (entry.managed, entry.added) = (managed, rule.taint().time_added);
        if rule.is_deleting() {
            entry.phase = Phase::Terminating;
        }
        Some(entry)
    }

    fn remove(&mut self, key: &Key) {
        if let Some(removed) = self.entries.remove(key) {
            self.changed.note(&removed.managed);
        }
    }

    fn mark_deleted(&mut self, name: &str, uid: &str, tombstone: Tombstone) {
        self.remove(&(name.to_owned(), Some(uid.to_owned())));
        // Rules from files have no UID.
        if !uid.is_empty() {
            self.tombstones.insert(uid.to_owned(), tombstone);
        }
    }
}
