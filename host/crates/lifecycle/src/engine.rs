//! Takes every record one step further, and says what that means for the rules, the Jobs and drain.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use lazaret_core::backoff::Backoff;
use lazaret_policy::{Action, Directives, Gates, PolicyEngine, ReleaseReason, RuleDirective, is_discovered};

use crate::api::RepairState;
use crate::confirmations::Confirmations;
use crate::disrupted::DisruptedNodes;
use crate::drain::Reports;
use crate::hardware::{PARENT_UUID, UUID};
use crate::job::{Job, JobWrite};
use crate::kept::{Changes, KeptStep, KeptSteps, Reads, Scope};
use crate::ownership::{HardwareState, HardwareStates, hardware_states};
use crate::plan::{Plan, RecordPlan};
use crate::step::{ACKNOWLEDGEMENT_WAIT, Step, StepTimers, World};
use crate::store::{RecordWrite, Store};

/// How often every record takes a step. Those in service are then checked for a new node and for their age.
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
    kept: KeptSteps,
    /// The gates under which the kept steps were taken. With `None`, none of them counts.
    pub(crate) kept_under: Option<Gates>,
    changed_reports: HashSet<String>,
    /// How many records the last plan took a step for.
    pub(crate) steps: usize,
    draining: usize,
    sweep_at: Option<Instant>,
    checks: u64,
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

/// No one can tell which hardware is held, so the rules of a policy that can hold any stay.
fn plan_without_records(engine: &PolicyEngine) -> Plan {
    let held = engine.ledger.existing().filter(|it| engine.owner(it.managed).is_some_and(|it| it.handling.can_hold()));
    let rules = held.map(|rule| (rule.uid.to_owned(), RuleDirective::Keep)).collect();
    Plan { directives: Arc::new(Directives { rules, ..Directives::default() }), ..Plan::default() }
}

/// The hardware that takes a step, and the names of the records whose kept steps no longer count.
fn states_to_step<'a>(
    engine: &'a PolicyEngine,
    store: &'a Store,
    kept: &KeptSteps,
    scope: Option<Scope>,
    is_sweep: bool,
) -> (HardwareStates<'a>, HashSet<String>) {
    if let Some(Scope { records: names, pools }) = scope {
        let needs_step = |name: &&String| kept.has(name) || store.is_active(name);
        let records = names.iter().filter(needs_step).filter_map(|name| store.get(name));
        let states = hardware_states(engine, store, records, Some(&pools));
        // A rule in these pools may now be for hardware that has other rules elsewhere.
        if states.keys().all(|name| names.contains(&**name) || !kept.has(name)) {
            return (states, names);
        }
    }
    let recent = kept.names().filter_map(|name| store.get(name)).filter(|record| record.is_idle());
    let states = match is_sweep {
        true => hardware_states(engine, store, store.records(), None),
        false => hardware_states(engine, store, store.active().chain(recent), None),
    };
    (states, kept.names().cloned().collect())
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
            kept: KeptSteps::default(),
            kept_under: None,
            changed_reports: HashSet::new(),
            steps: 0,
            draining: 0,
            sweep_at: None,
            checks: 0,
        }
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    pub fn set_jobs(&mut self, jobs: Jobs) {
        if self.jobs != jobs {
            (self.jobs, self.kept_under) = (jobs, None);
        }
    }

    /// Takes drain's answers to the orders, and returns whether they have changed.
    pub fn set_reports(&mut self, reports: Reports) -> bool {
        let old = std::mem::replace(&mut self.reports, reports);
        let gone = old.keys().filter(|name| !self.reports.contains_key(*name));
        let new = self.reports.iter().filter(|(name, report)| old.get(*name) != Some(report)).map(|(name, _)| name);
        let changed: Vec<_> = gone.chain(new).cloned().collect();
        let has_changed = !changed.is_empty();
        self.changed_reports.extend(changed);
        has_changed
    }

    /// Brings the engine's verdicts up to date, and plans from them. The caller must have complete, live caches, and
    /// must hand the plan's directives to the engine's next decision with no event in between.
    pub fn step(&mut self, engine: &mut PolicyEngine, gates: &Gates, now: Instant) -> Plan {
        engine.follow([UUID, PARENT_UUID].into_iter().chain(self.store.attributes().iter().map(String::as_str)));
        engine.refresh(now, gates.wall_clock);
        self.store.expire(now);
        self.confirmations.expire(now);
        let changes = self.take_changes(engine, gates);
        if self.records_problem.is_some() {
            return plan_without_records(engine);
        }
        let is_sweep = self.sweep_at.is_none_or(|at| now >= at);
        let scope = changes.filter(|_| !is_sweep).and_then(|it| self.kept.scope(it, engine, &self.store, now));
        let mut plan = Plan::default();
        self.step_records(engine, gates, now, scope, is_sweep, &mut plan);
        // A status that ends or begins a quarantine goes before one that only describes it.
        plan.records.sort_by_key(|write| matches!(write, RecordWrite::Status { news, .. } if news.is_empty()));
        if is_sweep {
            let listed: BTreeSet<_> = self.store.active().flat_map(|record| record.status.listed_rules()).collect();
            self.releases.retain(|uid, _| listed.contains(uid.as_str()));
            self.sweep_at = Some(now + SWEEP_INTERVAL.min(self.options.history_retention));
        }
        self.sweep_at.into_iter().chain(self.kept.next()).for_each(|at| plan.wake_at(at));
        self.stop_stray_jobs(&mut plan);
        let job_attempts = self.job_attempts.len();
        hold_back_repeated_job_writes(&mut self.job_attempts, &mut plan, now);
        // A status may still show the error of a Job's attempt that was just dropped.
        self.kept_under = (self.job_attempts.len() == job_attempts).then(|| gates.clone());
        Plan { directives: self.kept.directives(), orders: self.kept.orders(), draining: self.draining, ..plan }
    }

    /// `None` after a change that can matter to any record.
    fn take_changes(&mut self, engine: &mut PolicyEngine, gates: &Gates) -> Option<Changes> {
        let (places, records) = (engine.take_changes(), self.store.take_changes());
        let others = self.confirmations.take_changes().into_iter().chain(std::mem::take(&mut self.changed_reports));
        self.kept_under.take().filter(|known| *gates == Gates { wall_clock: gates.wall_clock, ..known.clone() })?;
        Some(Changes { places: places?, records: records?.into_iter().chain(others).collect() })
    }

    /// Without a scope, all hardware that is out of service takes a step. A sweep adds the rest.
    fn step_records(
        &mut self,
        engine: &PolicyEngine,
        gates: &Gates,
        now: Instant,
        scope: Option<Scope>,
        is_sweep: bool,
        plan: &mut Plan,
    ) {
        let mut kept = std::mem::take(&mut self.kept);
        let (states, mut replaced) = states_to_step(engine, &self.store, &kept, scope, is_sweep);
        self.steps = states.len();
        if states.is_empty() && replaced.is_empty() && !is_sweep {
            self.kept = kept;
            return;
        }
        // The longest-standing quarantine has the first claim to `--max-draining`.
        let mut states: Vec<_> = states.iter().collect();
        let since = |state: &HardwareState<'_>| state.record.filter(|it| it.status.is_out())?.status.since;
        states.sort_by_cached_key(|(name, state)| (since(state).unwrap_or(gates.wall_clock), *name));

        let world = World { lifecycle: self, engine, gates, now };
        let mut disrupted = DisruptedNodes::new(&self.store, gates.limits.max_draining);
        let (draining, mut checks) = (disrupted.used(), self.checks);
        for (name, state) in states {
            let (mut timers, mut own) = (kept.take_timers(name), RecordPlan::default());
            let is_frozen = gates.server.rule_api.is_none() && needs_rule_api(engine, state);
            let is_live = !is_frozen && {
                let next = Step::run(name, state, &world, &mut timers, &mut disrupted, &mut checks, &mut own);
                // Every acknowledgement was made in a step, or before the first sweep, so a recent one is kept here.
                let is_recent = next.acknowledged.is_some_and(|at| world.age(at) < ACKNOWLEDGEMENT_WAIT);
                next.is_out() || is_recent || own.write.is_some()
            };
            // The caller may have no room for a request, a status that is not stored yet takes its times from the clock,
            // and a rule that is no longer the hardware's can change outside its pools.
            let is_busy =
                plan.take_requests(&mut own) || self.store.attempts.contains_key(&**name) || state.lists_other_rule();
            let reads = Reads::new(state, &own.directives, disrupted.take_was_asked());
            let timers = if is_live { timers } else { StepTimers::default() };
            let step = KeptStep { timers, directives: own.directives, reads, until: own.next, is_busy };
            kept.set(name, (is_live || is_busy || !state.is_idle()).then_some(step), own.order);
            replaced.remove(&**name);
        }
        replaced.iter().for_each(|name| kept.set(name, None, None));
        (self.kept, self.draining, self.checks) = (kept, draining, checks);
    }

    /// Deletes each unfinished Job that no record is waiting for.
    fn stop_stray_jobs(&self, plan: &mut Plan) {
        let wanted = LazyCell::new(|| {
            let repairs = self.store.active().filter_map(|record| record.status.repair.as_ref());
            let wanted = repairs.filter(|repair| matches!(repair.state, RepairState::Starting | RepairState::Running));
            wanted.map(|repair| &repair.job).collect::<BTreeSet<_>>()
        });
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
            self.kept_under = None;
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
