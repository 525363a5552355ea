//! The leader's loop: watches in, decisions out.

mod args;
mod confirm;
mod feeds;
mod metrics;
mod nodes;
mod pings;
mod records;
mod startup;
mod statuses;
mod throttle;
mod writer;

use std::time::{Duration, Instant};

use lazaret_core::backoff::Backoff;
use lazaret_core::scheduler::Availability;
use lazaret_kube::events::Recorder;
use lazaret_kube::leader::Term;
use lazaret_kube::readiness::{Readiness, Waiting};
use lazaret_kube::scheduler;
use lazaret_kube::scheduler::SchedulerWatch;
use lazaret_kube::send::Sender;
use lazaret_kube::watch::Manager;
use lazaret_policy::{Action, Gates, Inspection, PolicyEngine, ReleaseReason, RuleOutcome, Server, StartupGate};
use lazaret_wasm::{FileAccess, Plugins};
use tokio::task::JoinSet;

pub(crate) use self::args::Args;
use self::feeds::Feeds;
use self::metrics::Gauges;
pub(crate) use self::nodes::edit_node;
use self::pings::Pinger;
use self::records::{DrainChannels, Records};
use self::startup::Startup;
use self::statuses::Statuses;
use self::throttle::DecisionThrottle;
use self::writer::Finished;
pub(crate) use self::writer::delete_rule;
use crate::inspector::{Inputs, Inspector, state_keys};

/// Requests for rules that may be in flight at once.
const MAX_WRITES: usize = 8;
/// How often the server's version is read again, since an upgrade may open or close a gate.
const VERSION_LIFE: Duration = Duration::from_secs(600);
const VERSION_DEADLINE: Duration = Duration::from_secs(10);
const FIRST_VERSION_RETRY: Duration = Duration::from_millis(500);
const MAX_VERSION_RETRY: Duration = Duration::from_secs(5);

/// What the leader's loop needs from the rest of the agent.
pub(crate) struct Context {
    pub watches: Manager,
    pub plugins: Plugins,
    pub recorder: Recorder,
    pub readiness: Readiness,
    pub scheduler: scheduler::Options,
    pub allow_eviction: bool,
}

/// Runs for one term. Its watches start now, so it acts only on lists that are newer than its election.
pub(crate) async fn run(context: &Context, args: &Args, namespace: &str, term: Term) -> anyhow::Result<()> {
    let waiting = context.readiness.waiting("the leader's first lists");
    let feeds = Feeds::start(&context.watches, args.startup().map(StartupGate::new))?;
    let scheduler = SchedulerWatch::start(&context.watches, context.scheduler.clone())?;
    let sender = Sender::new(context.watches.client()).fenced_by(term.clone());
    let (orders, orders_for_drain) = tokio::sync::watch::channel(None);
    let (reports_from_drain, reports) = tokio::sync::watch::channel(Default::default());
    let records = Records::start(context, args.lifecycle(), namespace, &sender, DrainChannels { orders, reports })?;
    let controller = Controller {
        pinger: Pinger::new(sender.clone()),
        startup: Startup::new(&sender, context.recorder.clone()),
        sender,
        context,
        term: term.clone(),
        gates: Gates {
            limits: args.limits(),
            server: Server::default(),
            allow_eviction: context.allow_eviction,
            scheduler_outage: None,
            wall_clock: jiff::Timestamp::now(),
        },
        version: None,
        version_backoff: Backoff::new(FIRST_VERSION_RETRY),
        feeds,
        engine: PolicyEngine::default(),
        records,
        inspector: Inspector::new(context.plugins.clone(), FileAccess::None),
        writes: JoinSet::new(),
        statuses: Statuses::new(context, term.clone()),
        gauges: Gauges::default(),
        waiting,
    };
    let deciding = async {
        controller.run(&scheduler).await;
        Ok(())
    };
    tokio::try_join!(deciding, crate::drain::run(context, term, orders_for_drain, reports_from_drain)).map(drop)
}

struct Controller<'a> {
    context: &'a Context,
    term: Term,
    gates: Gates,
    /// The server's version, and when it was read.
    version: Option<(String, Instant)>,
    version_backoff: Backoff,
    feeds: Feeds,
    engine: PolicyEngine,
    records: Records,
    /// Evaluates the devices that have no node.
    inspector: Inspector,
    sender: Sender,
    pinger: Pinger,
    startup: Startup,
    writes: JoinSet<Finished>,
    statuses: Statuses,
    gauges: Gauges,
    waiting: Waiting,
}

impl Controller<'_> {
    async fn run(mut self, scheduler: &SchedulerWatch) {
        let term = self.term.clone();
        tokio::select! {
            _ = scheduler.settled() => {}
            () = term.ended() => return,
        }
        let mut scheduler = scheduler.subscribe();
        let mut throttle = DecisionThrottle::new(Instant::now());
        loop {
            let (status, start) = (scheduler.borrow_and_update().clone(), Instant::now());
            let mut next = self.step(&status).await;
            let pause = throttle.pause_after(start, Instant::now());
            // Even a sleep of zero would wait for the timer's next tick.
            if !pause.is_zero() && self.pause(pause).await {
                next = start;
            }
            tokio::select! {
                biased;
                () = term.ended() => break,
                Some(Ok(finished)) = self.writes.join_next() => self.finish(finished),
                () = self.statuses.finish_one() => {}
                () = self.inspector.changed() => {
                    let slices = self.engine.fleet().nodeless_slices();
                    self.engine.set_local_inspection(Inspection::local(self.inspector.verdicts()), &slices);
                }
                Ok(()) = scheduler.changed() => {}
                () = self.feeds.next(&mut self.engine) => {}
                () = self.records.next() => {}
                () = self.startup.finish_one() => {}
                () = tokio::time::sleep_until(next.into()) => {}
            }
        }
        // The Lease is released only after these, so the next leader's list shows them all.
        while self.writes.join_next().await.is_some() {}
        self.records.stop().await;
    }

    /// Waits for `pause`, but only until the writes of rules have ended, or if there are none, those of records. The next
    /// decision then takes all their answers at once, and the pause slows no write. Returns whether to decide at once.
    async fn pause(&mut self, pause: Duration) -> bool {
        let has_rule_writes = !self.writes.is_empty();
        if !has_rule_writes && !self.records.is_writing() {
            tokio::time::sleep(pause).await;
            return false;
        }
        let writes_end = async {
            while !self.writes.is_empty() || (!has_rule_writes && self.records.is_writing()) {
                tokio::select! {
                    Some(Ok(finished)) = self.writes.join_next() => self.finish(finished),
                    () = self.records.write_rest_of_plan(), if self.records.is_writing() => {}
                    else => {}
                }
            }
        };
        let _ = tokio::time::timeout(pause, writes_end).await;
        true
    }

    /// Decides and acts once. Returns when to do so again if nothing happens.
    async fn step(&mut self, scheduler: &scheduler::Status) -> Instant {
        while let Some(Ok(finished)) = self.writes.try_join_next() {
            self.finish(finished);
        }
        let version = self.catch_up().await;
        let now = Instant::now();
        self.waiting.set(version.as_ref().err().cloned());
        let Ok(version) = version else {
            self.engine.pause_timers(now);
            self.records.pause();
            self.inspector.set_paused(true);
            self.version = None;
            return now + self.version_backoff.next(MAX_VERSION_RETRY);
        };
        self.version_backoff.reset();
        self.inspector.set_paused(false);
        if self.feeds.take_inputs_change() {
            self.context.plugins.retain_policies(self.engine.policies().flat_map(|policy| state_keys(policy)));
            let (fleet, policies) = (self.engine.fleet(), self.engine.policies().cloned().collect());
            self.inspector
                .set(Inputs { policies, slices: fleet.nodeless_slices(), classes: fleet.classes.clone() }, &[]);
        }

        self.gates.server = Server::new(&version, self.feeds.rule_api());
        self.gates.scheduler_outage =
            (scheduler.availability == Availability::Unavailable).then(|| scheduler.reason.clone());
        self.gates.wall_clock = jiff::Timestamp::now();
        let records_due = self.records.step(&mut self.engine, &self.gates, &self.feeds, &mut self.pinger, now);
        let mut decision = self.engine.decide(&self.gates, MAX_WRITES, now);
        self.records.add_problems(&self.engine, &self.gates, &mut decision);
        decision.pings.drain(..).for_each(|ping| self.pinger.send(ping));
        let reachable = decision.actions.iter().filter(|action| self.gates.can_reach(action.subject().0));
        for action in reachable.take(MAX_WRITES - self.writes.len()) {
            self.engine.ledger.begin(action);
            self.records.note(action);
            let evidence = self.engine.evidence(action).map(|evidence| (evidence, self.feeds.collections()));
            let api = self.gates.server.rule_api.clone();
            self.writes.spawn(writer::perform(self.sender.clone(), api, action.clone(), evidence));
        }
        let startup_due = self.feeds.gate.as_mut().and_then(|gate| {
            self.startup.step(gate, &mut self.engine, &decision, &mut self.pinger, now, self.gates.wall_clock)
        });
        self.gauges.show(&decision, &self.engine, &self.gates.limits);
        let status_due = self.statuses.publish(&self.engine, &decision, &self.feeds, scheduler, now);
        [decision.next, records_due, startup_due, status_due]
            .into_iter()
            .flatten()
            .fold(now + VERSION_LIFE, Instant::min)
    }

    /// Applies every event that is ready. Returns the server's version, or what `/readyz` is waiting for.
    async fn catch_up(&mut self) -> Result<String, String> {
        self.drain_feeds()?;
        if let Some((version, _)) = self.version.as_ref().filter(|(_, read)| read.elapsed() < VERSION_LIFE) {
            return Ok(version.clone());
        }
        let answer = tokio::time::timeout(VERSION_DEADLINE, self.context.watches.client().apiserver_version()).await;
        let info = answer.ok().and_then(Result::ok).ok_or("the API server's version")?;
        self.drain_feeds()?;
        Ok(self.version.insert((info.git_version, Instant::now())).0.clone())
    }

    fn drain_feeds(&mut self) -> Result<(), String> {
        let records = self.records.catch_up(&mut self.feeds);
        self.feeds.drain(&mut self.engine);
        self.feeds.require_synced().and(records)
    }

    fn finish(&mut self, Finished { ref action, outcome, outdated }: Finished) {
        if let Some(kind) = outdated {
            self.feeds.found_outdated(kind, Instant::now());
        }
        metrics::count_write(action, &outcome);
        let (managed, _) = action.subject();
        let news = match (action, &outcome) {
            (Action::Delete { why: ReleaseReason::Adopted, .. }, RuleOutcome::Absent) => None,
            // A record has a history and Events of its own.
            (_, RuleOutcome::Exists(_) | RuleOutcome::Absent) if managed.is_for_record => None,
            (Action::Create(_), RuleOutcome::Exists(_)) => {
                Some(("Tainted", format!("added {managed}: {}", managed.notes.reason)))
            }
            (Action::Delete { why, .. }, RuleOutcome::Absent) => {
                Some(("Released", format!("removed {managed}: {why}")))
            }
            (_, RuleOutcome::Refused(error) | RuleOutcome::Unanswered(error)) => {
                tracing::warn!(policy = managed.policy_name, rule = managed.name, "{error}");
                None
            }
            _ => None,
        };
        if let Some((reason, note)) = news.map(|(reason, note)| (reason, lazaret_core::text::one_line(&note))) {
            tracing::info!(policy = managed.policy_name, rule = managed.name, "{note}");
            self.context.recorder.normal(&statuses::reference(&managed.policy_name, &managed.policy_uid), reason, note);
        }
        self.engine.ledger.finish(action, outcome, Instant::now());
    }
}
