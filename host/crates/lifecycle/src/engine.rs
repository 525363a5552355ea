//! Takes every record one step further, and says what that means for the rules, the Jobs and drain.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_core::backoff::Backoff;
use lazaret_policy::{Action, Directives, Gates, PolicyEngine, ReleaseReason, RuleDirective, is_discovered};

use crate::api::RepairState;
use crate::confirmations::{Confirmation, Confirmations};
use crate::disrupted::DisruptedNodes;
use crate::drain::{Orders, Reports};
use crate::hardware::{PARENT_UUID, UUID};
use crate::job::{Job, JobWrite};
use crate::ownership::{HardwareState, hardware_states};
use crate::settled::Settled;
use crate::step::{ACKNOWLEDGEMENT_WAIT, Step, StepTimers, World};
use crate::store::{RecordWrite, Store};

/// How often records in service are checked for a new node and for their age.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// How long the watch may take to show a write to a Job before the write is sent again.
const FIRST_JOB_RETRY: Duration = Duration::from_secs(1);
const MAX_JOB_RETRY: Duration = Duration::from_secs(15);

/// The operator's settings.
#[derive(Clone, Debug)]
pub struct Options {
    pub allow_repair: bool,
    pub history_retention: Duration,
}

/// What the leader should do now.
#[derive(Default)]
pub struct Plan {
    /// For the next decision of the policy engine.
    pub directives: Directives,
    /// The most urgent first.
    pub records: Vec<RecordWrite>,
    pub jobs: Vec<JobWrite>,
    pub confirmations: Vec<Confirmation>,
    /// The nodes whose agents have to show that they are alive.
    pub pings: BTreeSet<String>,
    pub orders: Orders,
    /// How many nodes count against `--max-draining`.
    pub draining: usize,
    /// When time alone will change the plan.
    pub next: Option<Instant>,
}

impl Plan {
    pub(crate) fn has_no_requests(&self) -> bool {
        self.records.is_empty() && self.jobs.is_empty() && self.confirmations.is_empty() && self.pings.is_empty()
    }

    pub(crate) fn wake_at(&mut self, at: Instant) {
        self.next = Some(self.next.map_or(at, |next| next.min(at)));
    }

    pub(crate) fn rule(&mut self, uid: &str, directive: RuleDirective) {
        let known = self.directives.rules.entry(uid.to_owned()).or_insert(directive);
        *known = directive.max(*known);
    }
}

/// The repair Jobs by name, or why they are not known.
pub type Jobs = Result<BTreeMap<String, Arc<Job>>, String>;

/// All that the leader knows of quarantines. What must outlast its term is in the records.
pub struct Lifecycle {
    pub store: Store,
    pub confirmations: Confirmations,
    /// Why records cannot be read, if they cannot. Policies then go on as far as they can without.
    pub records_problem: Option<String>,
    pub(crate) jobs: Jobs,
    pub(crate) reports: Reports,
    pub(crate) options: Options,
    /// By a rule's UID, why the leader deleted it.
    pub(crate) releases: HashMap<String, ReleaseReason>,
    pub(crate) job_attempts: HashMap<String, JobAttempt>,
    all_timers: HashMap<String, StepTimers>,
    sweep_at: Option<Instant>,
    checks: u64,
    /// Set while the last plan still holds.
    settled: Option<Settled>,
}

pub(crate) struct JobAttempt {
    write: JobWrite,
    /// `None` while the request is in flight.
    again_at: Option<Instant>,
    backoff: Backoff,
    pub error: Option<String>,
}

/// Whether only DeviceTaintRules keep the hardware out. While they are not served, their absence must not end that.
fn needs_rule_api(engine: &PolicyEngine, state: &HardwareState<'_>) -> bool {
    let Some(record) = state.record.filter(|record| !is_discovered(&record.spec.driver)) else { return false };
    let mut policies = record.status.causes.iter().filter_map(|cause| engine.policy(&cause.policy));
    policies.any(|policy| !policy.taints_nodes())
        && state.rules.iter().chain(&state.own_rules).all(|rule| rule.spec.on_node.is_none())
}

fn hold_back_repeated_job_writes(attempts: &mut HashMap<String, JobAttempt>, plan: &mut Plan, now: Instant) {
    attempts.retain(|_, attempt| attempt.again_at.is_none() || plan.jobs.contains(&attempt.write));
    for write in std::mem::take(&mut plan.jobs) {
        match attempts.get(write.name()).map(|attempt| attempt.again_at) {
            Some(None) => {}
            Some(Some(at)) if now < at => plan.wake_at(at),
            _ => plan.jobs.push(write),
        }
    }
}

impl Lifecycle {
    pub fn new(options: Options) -> Self {
        Self {
            store: Store::default(),
            confirmations: Confirmations::default(),
            records_problem: None,
            jobs: Err("the Jobs have not been read yet".into()),
            reports: Reports::new(),
            options,
            releases: HashMap::new(),
            job_attempts: HashMap::new(),
            all_timers: HashMap::new(),
            sweep_at: None,
            checks: 0,
            settled: None,
        }
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    pub fn set_jobs(&mut self, jobs: Jobs) {
        if self.jobs != jobs {
            (self.jobs, self.settled) = (jobs, None);
        }
    }

    /// Takes drain's answers to the orders, and returns whether they have changed.
    pub fn set_reports(&mut self, reports: Reports) -> bool {
        let has_changed = self.reports != reports;
        if has_changed {
            (self.reports, self.settled) = (reports, None);
        }
        has_changed
    }

    /// Whether the last plan had nothing to send, and a step would only make it again. The caller may then keep it.
    pub fn is_settled(&mut self, engine: &mut PolicyEngine, gates: &Gates, now: Instant) -> bool {
        self.refresh(engine, gates, now);
        self.settled.is_some()
    }

    fn refresh(&mut self, engine: &mut PolicyEngine, gates: &Gates, now: Instant) {
        engine.follow([UUID, PARENT_UUID].into_iter().chain(self.store.attributes().iter().map(String::as_str)));
        engine.refresh(now, gates.wall_clock);
        self.store.expire(now);
        self.confirmations.expire(now);
        let has_changed = self.store.take_change() | self.confirmations.take_change() | self.records_problem.is_some();
        let changes = engine.take_changes().filter(|_| !has_changed);
        self.settled.take_if(|settled| changes.is_none_or(|changes| !settled.holds(&changes, gates, now)));
    }

    /// Brings the engine's verdicts up to date, and plans from them. The caller must have complete, live caches, and
    /// must hand the plan's directives to the engine's next decision with no event in between.
    pub fn step(&mut self, engine: &mut PolicyEngine, gates: &Gates, now: Instant) -> Plan {
        self.refresh(engine, gates, now);
        let mut plan = Plan::default();
        if self.records_problem.is_some() {
            for rule in engine.ledger.existing() {
                if engine.owner(rule.managed).is_some_and(|policy| policy.handling.can_hold()) {
                    plan.rule(rule.uid, RuleDirective::Keep);
                }
            }
        } else {
            self.step_records(engine, gates, now, &mut plan);
        }
        plan
    }

    fn step_records(&mut self, engine: &PolicyEngine, gates: &Gates, now: Instant, plan: &mut Plan) {
        let is_sweep = self.sweep_at.is_none_or(|at| now >= at);
        let (mut earlier, mut all_timers, mut checks) =
            (std::mem::take(&mut self.all_timers), HashMap::new(), self.checks);
        let store = &self.store;
        // Every acknowledgement was made in a step, or before the first sweep, so a recent one has left its timers.
        let recent = earlier.keys().filter_map(|name| store.get(name)).filter(|record| record.is_idle());
        let all_states = match is_sweep {
            true => hardware_states(engine, store, store.records()),
            false => hardware_states(engine, store, store.active().chain(recent)),
        };
        // The longest-standing quarantine has the first claim to `--max-draining`.
        let is_frozen = |state: &HardwareState<'_>| gates.server.rule_api.is_none() && needs_rule_api(engine, state);
        let mut states: Vec<_> = all_states.iter().filter(|(_, state)| !is_frozen(state)).collect();
        let since = |state: &HardwareState<'_>| state.record.filter(|it| it.status.is_out())?.status.since;
        states.sort_by_cached_key(|(name, state)| (since(state).unwrap_or(gates.wall_clock), *name));

        let world = World { lifecycle: self, engine, gates, now };
        let mut disrupted = DisruptedNodes::new(store, gates.limits.max_draining);
        plan.draining = disrupted.used();
        plan.directives.record_rules = Some(Vec::new());
        for (name, state) in states {
            let mut timers = earlier.remove(&**name).unwrap_or_default();
            let next = Step::run(name, state, &world, &mut timers, &mut disrupted, &mut checks, plan);
            let is_recent = next.acknowledged.is_some_and(|at| world.age(at) < ACKNOWLEDGEMENT_WAIT);
            let is_written = plan.records.last().is_some_and(|write| write.name() == **name);
            if next.is_out() || is_recent || is_written {
                all_timers.insert(name.to_string(), timers);
            }
        }
        // A status that ends or begins a quarantine goes before one that only describes it.
        plan.records.sort_by_key(|write| matches!(write, RecordWrite::Status { news, .. } if news.is_empty()));
        if is_sweep {
            let causes = store.active().flat_map(|record| &record.status.causes);
            let listed: BTreeSet<_> = causes.flat_map(|cause| &cause.rules).collect();
            self.releases.retain(|uid, _| listed.contains(uid));
            self.sweep_at = Some(now + SWEEP_INTERVAL.min(self.options.history_retention));
        }
        self.sweep_at.into_iter().for_each(|at| plan.wake_at(at));
        (self.all_timers, self.checks) = (all_timers, checks);
        self.stop_stray_jobs(plan);
        let job_attempts = self.job_attempts.len();
        hold_back_repeated_job_writes(&mut self.job_attempts, plan, now);
        // A status that is not stored yet takes its times from the clock. A stored one may still show the error of a
        // Job's attempt that was just dropped.
        if !self.store.attempts.is_empty() || self.job_attempts.len() < job_attempts {
            self.settled = None;
            return;
        }
        // The next step skips hardware that is back in service, so a change there need not end the plan.
        let staying =
            all_states.iter().filter(|(name, state)| !state.is_idle() || self.all_timers.contains_key(&***name));
        self.settled = Settled::new(plan, gates, staying.map(|(_, state)| state));
    }

    /// Deletes each unfinished Job that no record is waiting for.
    fn stop_stray_jobs(&self, plan: &mut Plan) {
        let repairs = self.store.active().filter_map(|record| record.status.repair.as_ref());
        let wanted = repairs.filter(|repair| matches!(repair.state, RepairState::Starting | RepairState::Running));
        let wanted: BTreeSet<_> = wanted.map(|repair| &repair.job).collect();
        let unfinished = self.jobs.iter().flat_map(BTreeMap::values).filter(|job| !job.is_finished());
        for job in unfinished.filter(|job| !job.is_deleting && !wanted.contains(&job.name)) {
            plan.jobs.push(JobWrite::Delete { name: job.name.clone(), uid: job.uid.clone() });
        }
    }

    /// Must be called before the request is sent, and be followed by [`Self::finish_job`].
    pub fn begin_job(&mut self, write: &JobWrite) {
        let backoff = Backoff::without_jitter(FIRST_JOB_RETRY);
        let first = JobAttempt { write: write.clone(), again_at: None, backoff, error: None };
        self.job_attempts.entry(write.name().to_owned()).or_insert(first).again_at = None;
    }

    /// Only the watch tells what has become of a Job, so the outcome serves just to show an error.
    pub fn finish_job(&mut self, write: &JobWrite, outcome: Result<(), String>, now: Instant) {
        if let Some(attempt) = self.job_attempts.get_mut(write.name()) {
            attempt.again_at = Some(now + attempt.backoff.next(MAX_JOB_RETRY));
            attempt.error = outcome.err();
            self.settled = None;
        }
    }

    /// The leader is sending this request for a rule. The history takes the reason for a release from it.
    pub fn note(&mut self, action: &Action) {
        if let Action::Delete { uid, why, .. } = action
            && self.records_problem.is_none()
        {
            self.releases.insert(uid.clone(), *why);
        }
    }

    /// What keeps records from being read or written.
    pub fn problem(&self) -> Option<&str> {
        let mut failures = self.store.attempts.values().filter_map(|attempt| attempt.retry.as_ref());
        self.records_problem.as_deref().or_else(|| Some(&failures.next()?.error))
    }
}
