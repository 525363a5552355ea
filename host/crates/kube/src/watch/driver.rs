//! The task behind one watch: it discovers, lists, follows, and retries whatever fails.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ApiResource;
use lazaret_core::backoff::Backoff;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::cache::Cache;
use super::metrics::Counters;
use super::object::RawObject;
use super::server::{Failure, Server, Update, failed};
use super::view::Codec;
use super::{Error, Key, Options, State};

/// A server can refuse a watch inside a 200 response, so a watch without events is live only after this long.
const SETTLE: Duration = Duration::from_millis(500);
/// Only a watch that lasted this long resets the backoff.
const STEADY: Duration = Duration::from_secs(10);
/// How late the server may be in ending a watch, before its connection counts as dead.
const END_GRACE: Duration = Duration::from_secs(8);

/// What a driver shares with subscribers.
pub(super) struct Watch {
    pub key: Key,
    pub codec: Codec,
    pub cache: Mutex<Cache>,
    /// The number of the latest list that a subscriber asked for.
    pub wanted_list: watch::Sender<u64>,
    /// Whether the first attempt to list has ended, in either way.
    pub tried: watch::Sender<bool>,
}

enum Step {
    /// Discover and list. `Follow` comes next, once a list is complete.
    List,
    /// Follow changes. `List` comes next, when the server cannot go on from `version`.
    Follow { resource: ApiResource, version: String },
}

pub(super) struct Driver {
    watch: Arc<Watch>,
    server: Server,
    options: Options,
    /// Signalled when one of the manager's watches recovers: the server may now serve other kinds too.
    server_changed: Arc<Notify>,
    step: Step,
    resource: Option<ApiResource>,
    missed_discovery: bool,
    listed_at: Instant,
    /// When the server last showed that the cache follows it.
    heard_at: Instant,
    backoff: Backoff,
    counters: Counters,
}

impl Driver {
    pub fn new(watch: Arc<Watch>, client: kube::Client, options: Options, server_changed: Arc<Notify>) -> Self {
        Self {
            server: Server { client, key: watch.key.clone(), deadline: options.request_deadline },
            backoff: Backoff::new(options.first_retry),
            counters: Counters::new(watch.key.kind()),
            step: Step::List,
            resource: None,
            missed_discovery: false,
            listed_at: Instant::now(),
            heard_at: Instant::now(),
            watch,
            options,
            server_changed,
        }
    }

    pub async fn run(mut self) {
        let mut wanted_list = self.watch.wanted_list.subscribe();
        loop {
            let outcome = match &self.step {
                Step::List => {
                    let number = *wanted_list.borrow_and_update();
                    self.list_or_go_stale(number).await
                }
                Step::Follow { .. } => tokio::select! {
                    outcome = self.follow() => outcome,
                    _ = wanted_list.changed() => {
                        self.step = Step::List;
                        continue;
                    }
                },
            };
            let delay = outcome.err().map(|failure| self.fail(failure));
            self.watch.tried.send_replace(true);
            if let Some(delay) = delay {
                tokio::select! {
                    () = sleep(delay) => {}
                    _ = wanted_list.changed() => self.step = Step::List,
                    () = self.server_changed.notified(), if self.state() == State::Waiting => self.backoff.reset(),
                }
            }
        }
    }

    /// How long the cache is believed with no word from the server.
    fn max_silence(&self) -> Duration {
        self.options.watch_timeout.saturating_add(END_GRACE)
    }

    /// A live cache follows no changes while a subscriber has it listed again, so a slow list makes it stale.
    async fn list_or_go_stale(&mut self, number: u64) -> Result<(), Failure> {
        let (watch, resource, was_live) = (self.watch.clone(), self.resource.clone(), self.state() == State::Live);
        let too_long = sleep(self.max_silence().saturating_sub(self.heard_at.elapsed()));
        let mut list = pin!(self.list(number));
        tokio::select! {
            outcome = &mut list => return outcome,
            () = too_long, if was_live => {}
        }
        watch.cache.lock().set_health(State::Stale, "the API server is slow to answer a list".into(), resource);
        list.await
    }

    async fn list(&mut self, number: u64) -> Result<(), Failure> {
        // Asking again for each list moves the watch to a better version after an upgrade.
        let Some(resource) = self.server.discover().await? else {
            return Err(Failure::Other(Error::NotServed(self.watch.key.kind().clone())));
        };
        (self.resource, self.missed_discovery) = (Some(resource.clone()), false);
        let Watch { cache, codec, .. } = &*self.watch;
        let mut listing = cache.lock().begin_listing();
        let stage = &mut |raw: RawObject<'_>| {
            if !listing.keep(raw.digest) {
                let object = raw.decode(&raw.header()?, codec);
                cache.lock().stage(&mut listing, object);
            }
            Ok(())
        };
        let version = self.server.list(&resource, stage).await?;
        let before = self.state();
        cache.lock().commit(listing, number, &resource);
        self.counters.lists.inc();
        (self.listed_at, self.heard_at) = (Instant::now(), Instant::now());
        if before == State::Waiting {
            self.backoff.reset();
        }
        self.announce_live(before);
        self.step = Step::Follow { resource, version };
        Ok(())
    }

    /// Follows one watch request to its end.
    async fn follow(&mut self) -> Result<(), Failure> {
        let Step::Follow { resource, version } = &self.step else { return Ok(()) };
        let (resource, mut live) = (resource.clone(), self.state() == State::Live);
        let newest = if live { String::new() } else { self.server.newest_version(&resource).await? };
        // A watch on a server that is behind us, as after a restore of etcd, would just stay silent.
        if has_reached(&newest, version) == Some(false) {
            return Err(Failure::Expired);
        }
        let timeout = self.options.watch_timeout.mul_f64(1.0 - fastrand::f64() / 10.0);
        let opening = tokio::time::timeout(self.max_silence(), self.server.watch(&resource, version, timeout));
        let mut events = opening.await.map_err(|_| went_silent())??;
        let opened = Instant::now();
        self.heard_at = opened;
        // The server ends a watch on time, so a watch that outlasts its timeout has lost its connection. Unlike a TCP
        // or HTTP/2 ping, which the nearest proxy answers, that end must come from the server, on this very response.
        let overdue = opened + timeout + END_GRACE;
        let outcome = loop {
            let wait_until = if live { overdue } else { Instant::now() + SETTLE };
            let caught_up = match timeout_at(wait_until, events.next(&resource, &self.watch.codec)).await {
                Ok(Ok(Some((update, version)))) => {
                    // A busy kind with opaque versions gives no sign that its backlog has ended.
                    let caught_up = has_reached(&version, &newest).unwrap_or_else(|| opened.elapsed() >= STEADY);
                    self.apply(update, version);
                    caught_up
                }
                Ok(Ok(None)) if opened.elapsed() < SETTLE => {
                    break Err(failed("the API server ended the watch at once"));
                }
                Ok(Ok(None)) => break Ok(()),
                Ok(Err(failure)) => break Err(failure),
                Err(_) if live => break Err(went_silent()),
                // The newest version may be another kind's, which no event of ours reaches.
                Err(_) => true,
            };
            if !live && caught_up {
                let before = self.state();
                live = self.watch.cache.lock().set_health(State::Live, String::new(), self.resource.clone());
                self.announce_live(before);
            }
            tokio::task::consume_budget().await;
        };
        if opened.elapsed() >= STEADY {
            self.backoff.reset();
        }
        outcome
    }

    fn apply(&mut self, update: Update, new_version: String) {
        self.heard_at = Instant::now();
        self.counters.events.inc_by((!matches!(update, Update::Bookmark)).into());
        match update {
            Update::Applied(object) => self.watch.cache.lock().apply(object),
            Update::Deleted(name) => self.watch.cache.lock().delete(&name),
            Update::Bookmark => {}
        }
        if let (Step::Follow { version, .. }, false) = (&mut self.step, new_version.is_empty()) {
            *version = new_version;
        }
    }

    /// Records a failure, and returns how long to wait before the next attempt.
    fn fail(&mut self, failure: Failure) -> Duration {
        // A restarted server answers that the history has expired. It is up again, so the backoff starts over.
        if matches!((&failure, &self.step), (Failure::Expired, Step::Follow { .. }))
            && self.listed_at.elapsed() >= STEADY
        {
            self.backoff.reset();
        }
        if matches!(failure, Failure::NotFound | Failure::Expired) {
            self.step = Step::List;
        }
        let error = Error::from(failure);
        let mut cache = self.watch.cache.lock();
        let before = cache.health().clone();
        let not_served = matches!(error, Error::NotServed(_));
        // A server that is starting may not know its CRDs yet, so one answer never empties a cache.
        if not_served && (std::mem::replace(&mut self.missed_discovery, true) || !cache.holds_a_list()) {
            self.resource = None;
            cache.withdraw(error.to_string());
            if before.state != State::Waiting {
                tracing::info!(watch = %self.watch.key, "waiting for the kind to be served");
            }
            return self.backoff.next(self.options.max_wait_for_kind);
        }
        let state = match error {
            Error::Forbidden(_) => State::Forbidden,
            _ if cache.holds_a_list() => State::Stale,
            _ => State::Starting,
        };
        self.counters.failures.inc();
        if cache.set_health(state, error.to_string(), self.resource.clone()) || before.message.is_empty() {
            tracing::warn!(watch = %self.watch.key, %state, %error, "the watch failed and will be retried");
        }
        self.backoff.next(self.options.max_retry)
    }

    fn announce_live(&self, before: State) {
        if !matches!(before, State::Starting | State::Live) {
            tracing::info!(watch = %self.watch.key, "the watch is live");
            self.server_changed.notify_waiters();
        }
    }

    fn state(&self) -> State {
        self.watch.cache.lock().health().state
    }
}

fn went_silent() -> Failure {
    failed("the watch went silent")
}

/// `None` unless both are numbers, which an aggregated API's versions need not be.
fn has_reached(version: &str, goal: &str) -> Option<bool> {
    Some(version.parse::<u128>().ok()? >= goal.parse().ok()?)
}
