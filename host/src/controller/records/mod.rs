//! Feeds the lifecycle from the watches of records and Jobs, and carries out what it plans.

mod metrics;
mod requests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::core::v1::ObjectReference;
use lazaret_core::api::MANAGED_BY;
use lazaret_kube::events::Recorder;
use lazaret_kube::send::Sender;
use lazaret_kube::watch::{self, Event, Group, Key, State, Subscription, change};
use lazaret_lifecycle::api::{DeviceRecord, HistoryEntry};
use lazaret_lifecycle::drain::{Orders, Reports};
use lazaret_lifecycle::{Job, Lifecycle, Options, Plan, Record, RecordOutcome, RecordWrite};
use lazaret_policy::{Action, Decision, Gates, PolicyEngine, RECORD_LABEL, problem};
use tokio::sync::watch::{Receiver, Sender as Publisher};
use tokio::task::JoinSet;

use self::metrics::Gauges;
use self::requests::{Finished, Requests};
use super::Context;
use super::feeds::Feeds;
use super::pings::Pinger;

/// Writes of records that may be in flight at once. Jobs and confirmations are bounded by `--max-draining`.
const MAX_WRITES: usize = 8;

/// The lifecycle's ends of its channels to drain.
pub(super) struct DrainChannels {
    pub orders: Publisher<Option<Arc<Orders>>>,
    pub reports: Receiver<Reports>,
}

pub(super) struct Records {
    lifecycle: Lifecycle,
    records: Subscription<Record>,
    /// `None` without `--allow-repair`.
    jobs: Option<Subscription<Job>>,
    drain: DrainChannels,
    requests: Requests,
    in_flight: JoinSet<Finished>,
    /// The requests that have ended since the last step.
    finished: Vec<Finished>,
    /// How many of the requests in flight are writes of records.
    writes: usize,
    /// The last plan's writes for which there has been no room yet.
    queued: VecDeque<RecordWrite>,
    recorder: Recorder,
    gauges: Gauges,
    _watches: Group,
}

impl Records {
    pub fn start(
        context: &Context,
        options: Options,
        namespace: &str,
        sender: &Sender,
        drain: DrainChannels,
    ) -> Result<Self, watch::Error> {
        let mut group = Group::new(context.watches.numbered_registrar("records"));
        let jobs = Key::new("batch", "v1", "Job").namespace(namespace);
        let jobs = jobs.label(MANAGED_BY.0, MANAGED_BY.1).labels(RECORD_LABEL);
        let jobs = options.allow_repair.then(|| group.add(jobs)).transpose()?;
        let records = group.add(Key::of::<DeviceRecord>())?;
        group.relist_shared();
        Ok(Self {
            lifecycle: Lifecycle::new(options),
            records,
            jobs,
            drain,
            requests: Requests::new(sender, namespace),
            in_flight: JoinSet::new(),
            finished: Vec::new(),
            writes: 0,
            queued: VecDeque::new(),
            recorder: context.recorder.clone(),
            gauges: Gauges::new(),
            _watches: group,
        })
    }

    /// Waits for something that calls for a step. Cancel-safe.
    pub async fn next(&mut self) {
        tokio::select! {
            Some(event) = self.records.next() => self.on_record(event),
            Some(true) = async { Some(self.jobs.as_mut()?.changed().await) } => {}
            Some(Ok(finished)) = self.in_flight.join_next() => self.keep_answer(finished),
            Ok(()) = self.drain.reports.changed() => {
                self.lifecycle.set_reports(self.drain.reports.borrow_and_update().clone());
            }
            else => std::future::pending().await,
        }
    }

    /// Applies every event and answer that is ready. The error says what `/readyz` is waiting for.
    pub fn catch_up(&mut self, feeds: &mut Feeds) -> Result<(), String> {
        use futures::FutureExt;
        while tokio::task::coop::unconstrained(self.next()).now_or_never().is_some() {}
        std::mem::take(&mut self.finished).into_iter().for_each(|finished| self.finish(finished, feeds));
        let jobs = match self.jobs.as_ref().map(Subscription::snapshot_with_health) {
            None => Err("the controller runs without --allow-repair".into()),
            Some((jobs, health)) if health.is_live() => {
                Ok(jobs.into_iter().map(|job| (job.name.clone(), job)).collect())
            }
            Some((_, health)) => Err(format!("the watch of Jobs is {health}")),
        };
        self.lifecycle.set_jobs(jobs);
        let health = self.records.health();
        let problem = match health.state {
            State::Waiting => {
                Some("the CustomResourceDefinition of DeviceRecord is missing: install it with lazaret crds".into())
            }
            State::Forbidden => Some("the controller may not list and watch devicerecords (lazaret.dev)".to_owned()),
            _ if !self.records.is_synced() => return Err(format!("the watch of DeviceRecords, which is {health}")),
            _ => (health.undecodable > 0).then(|| format!("{} DeviceRecords cannot be read", health.undecodable)),
        };
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.lifecycle.records_problem) {
            tracing::warn!("{problem}. Policies go on tainting, but there is no history, request, drain or repair");
        }
        self.lifecycle.records_problem = problem;
        Ok(())
    }

    /// The caches are stale, so no record may be written and no pod evicted.
    pub fn pause(&mut self) {
        self.queued.clear();
        self.drain.orders.send_if_modified(|orders| orders.take().is_some());
    }

    /// Plans and acts once, and directs the engine's next decision. Returns when to do so again.
    pub fn step(
        &mut self,
        engine: &mut PolicyEngine,
        gates: &Gates,
        feeds: &Feeds,
        pinger: &mut Pinger,
        now: Instant,
    ) -> Option<Instant> {
        let Plan { directives, records, jobs, confirmations, pings, orders, draining, next } =
            self.lifecycle.step(engine, gates, now);
        engine.directives = directives;
        pings.iter().filter_map(|node| engine.ping(node, now, gates.wall_clock)).for_each(|ping| pinger.send(ping));
        self.queued = records.into();
        self.start_writes();
        for write in jobs {
            self.lifecycle.begin_job(&write);
            self.in_flight.spawn(self.requests.clone().write_job(write));
        }
        for confirmation in confirmations {
            self.lifecycle.confirmations.begin(&confirmation, now);
            self.in_flight.spawn(self.requests.clone().confirm(confirmation, feeds.collections()));
        }
        self.drain
            .orders
            .send_if_modified(|known| known.replace(orders.clone()).is_none_or(|old| !Arc::ptr_eq(&old, &orders)));
        self.gauges.show(&self.lifecycle, draining, gates.limits.max_draining);
        next
    }

    fn start_writes(&mut self) {
        for write in self.queued.drain(..self.queued.len().min(MAX_WRITES - self.writes)) {
            self.lifecycle.store.begin(&write);
            self.writes += 1;
            self.in_flight.spawn(self.requests.clone().write_record(write));
        }
    }

    pub fn note(&mut self, action: &Action) {
        self.lifecycle.note(action);
    }

    /// Tells each policy that needs records, or a flag, what is missing.
    pub fn add_problems(&self, engine: &PolicyEngine, gates: &Gates, decision: &mut Decision) {
        for policy in engine.policies() {
            let handling = &policy.handling;
            let found = match (self.lifecycle.problem(), self.lifecycle.jobs()) {
                (Some(why), _) if handling.can_hold() || handling.drain.is_some() => problem("RecordsUnavailable", why),
                _ if handling.drain.is_some() && !gates.allow_eviction => {
                    problem("EvictionNotAllowed", "no pod is evicted, because drain needs the flag --allow-eviction")
                }
                (_, Err(why)) if handling.repair.is_some() => {
                    let reason = if self.jobs.is_some() { "JobsUnavailable" } else { "RepairNotAllowed" };
                    problem(reason, format!("no device is repaired, because {why}"))
                }
                _ => continue,
            };
            if let Some(summary) = decision.summaries.get_mut(&policy.name) {
                summary.problem.get_or_insert(found);
            }
        }
    }

    pub fn is_writing(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Starts the last plan's other writes as there is room, and waits for all to end. After a failure it starts no more.
    /// The lifecycle must not have been told of anything since that plan. Cancel-safe.
    pub async fn write_rest_of_plan(&mut self) {
        while let Some(Ok(finished)) = self.in_flight.join_next().await {
            self.keep_answer(finished);
            self.start_writes();
        }
    }

    /// Waits for the requests that are in flight, and starts no other.
    pub async fn stop(&mut self) {
        self.queued.clear();
        self.write_rest_of_plan().await;
    }

    fn keep_answer(&mut self, finished: Finished) {
        if let Finished::Record(_, outcome) = &finished {
            self.writes -= 1;
            if matches!(outcome, RecordOutcome::Refused(_) | RecordOutcome::Unanswered(_)) {
                self.queued.clear();
            }
        }
        self.finished.push(finished);
    }

    fn on_record(&mut self, event: Event<Record>) {
        let Some((record, exists)) = change(event) else { return };
        self.gauges.show_record(&record, exists);
        if exists { self.lifecycle.store.observe(record) } else { self.lifecycle.store.forget(&record) }
    }

    fn finish(&mut self, finished: Finished, feeds: &mut Feeds) {
        let now = Instant::now();
        match finished {
            Finished::Record(write, outcome) => {
                match (&write, &outcome) {
                    (RecordWrite::Status { news, .. }, RecordOutcome::Written(record)) => {
                        news.iter().for_each(|entry| self.announce(record, entry));
                    }
                    (_, RecordOutcome::Refused(error) | RecordOutcome::Unanswered(error)) => {
                        tracing::warn!(record = write.name(), "{error}");
                    }
                    _ => {}
                }
                self.lifecycle.store.finish(&write, outcome, now);
            }
            Finished::Job(write, outcome) => {
                if let Err(error) = &outcome {
                    tracing::warn!(job = write.name(), "{error}");
                }
                self.lifecycle.finish_job(&write, outcome, now);
            }
            Finished::Confirmation(confirmation, answer) => {
                match &answer {
                    Ok((_, Err(kind))) => feeds.found_outdated(*kind, now),
                    Ok(_) => {}
                    Err(error) => tracing::warn!(record = confirmation.record, "cannot confirm what is known: {error}"),
                }
                let is_current = matches!(answer, Ok((Some(_), Ok(()))));
                self.lifecycle.confirmations.finish(&confirmation, is_current, now);
                if let Ok((Some(record), _)) = answer {
                    self.lifecycle.store.observe(Arc::new(record));
                }
            }
        }
    }

    /// Logs a new entry of a history, and records it as an Event.
    fn announce(&self, record: &Record, entry: &HistoryEntry) {
        let HistoryEntry { event, policy, reason, by, .. } = entry;
        let (name, device) = (&record.metadata.name, record.status.devices.first().map_or("", String::as_str));
        let identity = record.spec.identity.as_deref().map(lazaret_core::text::one_line);
        tracing::info!(record = name, device, identity, event, policy, by, "{reason}");
        metrics::count_event(event);
        let identity = identity.map(|identity| format!(" ({identity})")).unwrap_or_default();
        let who = [policy, by].into_iter().filter(|it| !it.is_empty()).map(|it| format!("{it}: ")).collect::<String>();
        let note = format!("{device}{identity}: {who}{reason}");
        let object = reference(name, &record.metadata.uid);
        match event.as_str() {
            "Held" | "RepairFailed" => self.recorder.warn(&object, event, note),
            _ => self.recorder.normal(&object, event, note),
        }
    }
}

fn reference(name: &str, uid: &str) -> ObjectReference {
    ObjectReference { kind: Some("DeviceRecord".into()), ..super::statuses::reference(name, uid) }
}
