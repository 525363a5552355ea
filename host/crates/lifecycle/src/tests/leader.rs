//! The leader's loop, around the real policy engine, lifecycle and drain.

use std::sync::Arc;
use std::time::Instant;

use lazaret_policy::{Action, Gates, Ping, Policy, PolicyEngine, PolicySummary, RuleOutcome};

use super::cluster::{ByName, Cluster};
use crate::drain::{self, Claims, Drainer};
use crate::{Confirmation, JobWrite, Lifecycle, Options, Plan, RecordOutcome, RecordWrite};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Watch {
    Policies,
    Slices,
    Nodes,
    Inspections,
    Rules,
    Records,
    Jobs,
    Claims,
}

impl Watch {
    pub const ALL: [Self; 8] = [
        Self::Policies,
        Self::Slices,
        Self::Nodes,
        Self::Inspections,
        Self::Rules,
        Self::Records,
        Self::Jobs,
        Self::Claims,
    ];
}

#[derive(Clone, Debug)]
pub enum Request {
    Rule(Action),
    Record(RecordWrite),
    Job(JobWrite),
    Drain(drain::Action),
    Ping(Ping),
}

pub enum Answer {
    Rule(RuleOutcome),
    Record(RecordOutcome),
    Job(Result<(), String>),
    Drain(drain::Outcome),
    None,
}

pub struct Leader {
    engine: PolicyEngine,
    pub lifecycle: Lifecycle,
    drainer: Drainer,
    /// How many records the real leader would have taken a step for in its last plan.
    pub steps: usize,
    /// One plan in this many is checked. A check renews every kept step, and so would hide a fault that takes two plans.
    pub check_interval: usize,
    plans: usize,
    /// What the watches have shown.
    seen: Cluster,
    claims_listed_at: Instant,
    /// The watches that deliver nothing, although they seem to be in sync.
    pub silent: Vec<Watch>,
    /// Those of the policy `p`.
    pub summary: PolicySummary,
    /// A fault, to show that the checks would notice it.
    pub skips_fresh_reads: bool,
}

/// Calls `changed` with the name and the old and new versions of each object that differs, and updates `seen`.
fn catch_up<T>(seen: &mut ByName<T>, all: &ByName<T>, mut changed: impl FnMut(&str, Option<&Arc<T>>, Option<&Arc<T>>)) {
    for name in seen.keys().filter(|name| !all.contains_key(*name)).chain(all.keys()) {
        let (old, new) = (seen.get(name), all.get(name));
        if !old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new)) {
            changed(name, old, new);
        }
    }
    seen.clone_from(all);
}

fn requests_in(plan: &Plan) -> String {
    let confirmations: Vec<_> = plan.confirmations.iter().map(|it| (&it.record, &it.policy)).collect();
    format!("{:?}", (&plan.records, &plan.jobs, confirmations, &plan.pings))
}

impl Leader {
    pub fn new(options: Options, now: Instant) -> Self {
        Self {
            engine: PolicyEngine::default(),
            lifecycle: Lifecycle::new(options),
            drainer: Drainer::default(),
            steps: 0,
            check_interval: 1,
            plans: 0,
            seen: Cluster::default(),
            claims_listed_at: now,
            silent: Vec::new(),
            summary: PolicySummary::default(),
            skips_fresh_reads: false,
        }
    }

    fn watch(&mut self, watch: Watch, cluster: &Cluster, now: Instant) {
        let (engine, seen, store) = (&mut self.engine, &mut self.seen, &mut self.lifecycle.store);
        match watch {
            Watch::Policies => catch_up(&mut seen.policies, &cluster.policies, |name, _, new| match new {
                Some(object) => engine.set_policy(Policy::from_object(object)),
                None => engine.remove_policy(name),
            }),
            Watch::Slices => catch_up(&mut seen.slices, &cluster.slices, |_, old, new| {
                engine.change_slices([(old.cloned(), new.cloned())]);
            }),
            Watch::Nodes => {
                catch_up(&mut seen.nodes, &cluster.nodes, |name, _, new| _ = engine.set_node(name, new.cloned()))
            }
            Watch::Inspections => catch_up(&mut seen.inspections, &cluster.inspections, |name, _, new| {
                engine.set_inspection(name, new.cloned());
            }),
            Watch::Rules => catch_up(&mut seen.rules, &cluster.rules, |_, old, new| {
                old.into_iter().for_each(|old| engine.ledger.forget(old, now));
                new.into_iter().for_each(|new| engine.ledger.observe(new));
            }),
            Watch::Records => catch_up(&mut seen.records, &cluster.records, |_, old, new| match new {
                Some(new) => store.observe(new.clone()),
                None => store.forget(old.unwrap()),
            }),
            Watch::Jobs => self.lifecycle.set_jobs(Ok(cluster.jobs.clone())),
            Watch::Claims => seen.claims.clone_from(&cluster.claims),
        }
    }

    /// Returns the requests to send.
    pub fn step(&mut self, cluster: &Cluster, gates: &Gates, now: Instant) -> Vec<Request> {
        for watch in Watch::ALL {
            // A new leader does nothing before its first lists, so a watch can go silent only after them.
            if self.plans == 0 || !self.silent.contains(&watch) {
                self.watch(watch, cluster, now);
            }
        }
        let plan = self.plan(gates, now);
        self.engine.directives = plan.directives;
        let mut decision = self.engine.decide(gates, 8, now);
        self.summary = decision.summaries.remove("p").unwrap_or_default();

        let pings = plan.pings.iter().filter_map(|node| self.engine.ping(node, now, gates.wall_clock));
        let mut requests: Vec<_> = pings.chain(decision.pings).map(Request::Ping).collect();
        for action in decision.actions {
            self.engine.ledger.begin(&action);
            self.lifecycle.note(&action);
            match self.engine.evidence(&action).is_some_and(|it| it.check(&cluster.read(&it.reads)).is_err()) {
                true => self.engine.ledger.finish(&action, RuleOutcome::Refused("outdated".into()), now),
                false => requests.push(Request::Rule(action)),
            }
        }
        plan.records.iter().for_each(|write| self.lifecycle.store.begin(write));
        plan.jobs.iter().for_each(|write| self.lifecycle.begin_job(write));
        plan.confirmations.iter().for_each(|confirmation| self.confirm(confirmation, cluster, now));
        requests.extend(plan.records.into_iter().map(Request::Record).chain(plan.jobs.into_iter().map(Request::Job)));

        let all: Vec<_> = self.seen.claims.values().cloned().collect();
        let claims = Claims { all: &all, listed_at: self.claims_listed_at };
        let step = self.drainer.step(&plan.orders, Ok(claims), now, gates.wall_clock);
        if step.relist {
            self.watch(Watch::Claims, cluster, now);
            self.claims_listed_at = now;
        }
        self.lifecycle.set_reports(step.reports);
        requests.into_iter().chain(step.actions.into_iter().map(Request::Drain)).collect()
    }

    /// Plans as the real leader does, and checks that a step for every record gives the same plan.
    fn plan(&mut self, gates: &Gates, now: Instant) -> Plan {
        let plan = self.lifecycle.step(&mut self.engine, gates, now);
        self.steps = self.lifecycle.steps;
        self.plans += 1;
        if self.plans.is_multiple_of(self.check_interval) && self.lifecycle.kept_under.take().is_some() {
            let whole = self.lifecycle.step(&mut self.engine, gates, now);
            assert_eq!(requests_in(&plan), requests_in(&whole), "a kept step misses a request");
            assert!(plan.next <= whole.next, "a kept step misses a timer");
            assert_eq!(
                (&plan.directives, &plan.orders, plan.draining),
                (&whole.directives, &whole.orders, whole.draining),
                "a kept step is stale"
            );
        }
        plan
    }

    fn confirm(&mut self, confirmation: &Confirmation, cluster: &Cluster, now: Instant) {
        let (evidence, record) = (&confirmation.evidence, cluster.records.get(&confirmation.record));
        let is_current = record.is_some() && evidence.check(&cluster.read(&evidence.reads)).is_ok();
        self.lifecycle.confirmations.begin(confirmation, now);
        self.lifecycle.confirmations.finish(confirmation, is_current || self.skips_fresh_reads, now);
        record.into_iter().for_each(|record| self.lifecycle.store.observe(record.clone()));
    }

    pub fn finish(&mut self, request: &Request, answer: Answer, now: Instant) {
        match (request, answer) {
            (Request::Rule(action), Answer::Rule(outcome)) => self.engine.ledger.finish(action, outcome, now),
            (Request::Record(write), Answer::Record(outcome)) => self.lifecycle.store.finish(write, outcome, now),
            (Request::Job(write), Answer::Job(outcome)) => self.lifecycle.finish_job(write, outcome, now),
            (Request::Drain(action), Answer::Drain(outcome)) => self.drainer.finish(action, outcome, now),
            _ => {}
        }
    }
}
