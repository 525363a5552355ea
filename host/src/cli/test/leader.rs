//! Runs the leader's policy engine, lifecycle and drain. Each of their writes succeeds at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use lazaret_core::devices::Rule;
use lazaret_core::error::bad_input;
use lazaret_lifecycle::api::{DeviceRecord, Request};
use lazaret_lifecycle::drain::{self, Claim, Claims, Drainer, Pod, Source};
use lazaret_lifecycle::{Job, JobState, JobWrite, Lifecycle, Record, RecordOutcome, RecordWrite};
use lazaret_policy::{Action, Gates, ManagedRule, Ping, PolicyEngine, PolicySummary, RuleOutcome, Server};
use lazaret_wasm::Clocks;
use serde::Deserialize;
use serde_json::Value;

use super::file::RepairOutcome;
use super::nodes::Nodes;
use crate::cli::oncall::target::Catalog;
use crate::controller;

const RULE_API: &str = "resource.k8s.io/v1alpha3";

pub(super) struct Leader {
    pub engine: PolicyEngine,
    pub lifecycle: Lifecycle,
    drainer: Drainer,
    gates: Gates,
    /// By name.
    rules: BTreeMap<String, Arc<Rule>>,
    jobs: BTreeMap<String, Arc<Job>>,
    /// The engine sees a change to one through [`Self::show_node`].
    pub nodes: Nodes,
    /// These two are by their objects' keys.
    pub claims: BTreeMap<String, Arc<Claim>>,
    pub pods: BTreeMap<String, Value>,
    /// As `NAMESPACE/NAME`. Such a pod stays until the test deletes it.
    pub evicted: BTreeSet<String>,
    /// By policy name, as of the last step.
    pub summaries: BTreeMap<String, PolicySummary>,
    last_version: u64,
}

/// What one step did.
pub(super) struct Outcome {
    /// Whether a rule, a record or a Job has changed.
    pub has_written: bool,
    /// Whether an answer has come that the next step must see.
    pub has_answers: bool,
    pub pings: Vec<Ping>,
    /// When time alone calls for another step.
    pub next: Option<Instant>,
}

impl Leader {
    /// Eviction and repair are allowed, since the test is of what the policies ask for.
    pub fn new(args: &controller::Args, now: Clocks) -> Self {
        let server = Server::new("", Some(RULE_API.into()));
        Self {
            engine: PolicyEngine::default(),
            lifecycle: Lifecycle::new(lazaret_lifecycle::Options { allow_repair: true, ..args.lifecycle() }),
            drainer: Drainer::default(),
            gates: Gates {
                limits: args.limits(),
                server,
                allow_eviction: true,
                scheduler_outage: None,
                wall_clock: now.time,
            },
            rules: BTreeMap::new(),
            jobs: BTreeMap::new(),
            nodes: Nodes::default(),
            claims: BTreeMap::new(),
            pods: BTreeMap::new(),
            evicted: BTreeSet::new(),
            summaries: BTreeMap::new(),
            last_version: 0,
        }
    }

    /// Nothing is read again before a write, because these caches are never behind.
    pub fn step(&mut self, clocks: Clocks) -> anyhow::Result<Outcome> {
        let Clocks { instant: now, time, .. } = clocks;
        self.gates.wall_clock = time;
        self.lifecycle.set_jobs(Ok(self.jobs.clone()));
        let plan = self.lifecycle.step(&mut self.engine, &self.gates, now);
        self.engine.directives = plan.directives;
        let mut pings: Vec<_> = plan.pings.iter().filter_map(|node| self.engine.ping(node, now, time)).collect();
        let decision = self.engine.decide(&self.gates, usize::MAX, now);
        pings.extend(decision.pings);
        self.summaries = decision.summaries;

        let has_written = !(decision.actions.is_empty() && plan.records.is_empty() && plan.jobs.is_empty());
        decision.actions.iter().try_for_each(|action| self.write_rule(action, clocks))?;
        plan.records.iter().try_for_each(|write| self.write_record(write, clocks))?;
        plan.jobs.iter().for_each(|write| self.write_job(write, now));
        for confirmation in &plan.confirmations {
            self.lifecycle.confirmations.begin(confirmation, now);
            self.lifecycle.confirmations.finish(confirmation, true, now);
        }
        let all: Vec<_> = self.claims.values().cloned().collect();
        let drained = self.drainer.step(&plan.orders, Ok(Claims { all: &all, listed_at: now }), now, time);
        for action in &drained.actions {
            let pods = self.drain(action);
            self.drainer.finish(action, Ok(pods), now);
        }
        let has_new_reports = self.lifecycle.set_reports(drained.reports);
        let has_answers = has_new_reports || !plan.confirmations.is_empty() || !drained.actions.is_empty();
        let next = [plan.next, decision.next, drained.next].into_iter().flatten().min();
        Ok(Outcome { has_written, has_answers, pings, next })
    }

    /// Also serves as a resourceVersion.
    fn new_uid(&mut self) -> String {
        self.last_version += 1;
        self.last_version.to_string()
    }

    pub fn uid_or_new(&mut self, uid: Option<&str>) -> String {
        uid.filter(|uid| !uid.is_empty()).map_or_else(|| self.new_uid(), str::to_owned)
    }

    pub fn add_rule(&mut self, rule: Arc<Rule>) {
        self.engine.ledger.observe(&rule);
        self.rules.insert(rule.name().into(), rule);
    }

    pub fn remove_rule(&mut self, name: &str, now: Clocks) {
        self.rules.remove(name).inspect(|rule| self.engine.ledger.forget(rule, now.instant));
    }

    pub fn show_node(&mut self, name: &str) -> anyhow::Result<()> {
        self.engine.set_node(name, self.nodes.view(name)?);
        Ok(())
    }

    /// The DeviceTaintRules, whoever wrote them.
    pub fn device_rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.values()
    }

    /// The leader's own DeviceTaintRules.
    pub fn manifests(&self) -> impl Iterator<Item = Value> {
        self.device_rules().filter_map(|rule| ManagedRule::of(rule)?.manifest(RULE_API))
    }

    fn write_rule(&mut self, action: &Action, now: Clocks) -> anyhow::Result<()> {
        self.engine.ledger.begin(action);
        self.lifecycle.note(action);
        let (managed, _) = action.subject();
        if let Some(node) = &managed.on_node {
            let version = self.new_uid();
            let outcome = self.nodes.write(node, action, &version, now.time)?;
            self.engine.ledger.finish(action, outcome, now.instant);
            self.show_node(node)?;
        } else if let Action::Create(_) = action {
            let mut manifest = managed.manifest(RULE_API).context("an edited rule was to be written")?;
            manifest["metadata"]["uid"] = self.new_uid().into();
            let rule = Arc::new(Rule::deserialize(manifest)?);
            self.engine.ledger.finish(action, RuleOutcome::Exists(rule.clone()), now.instant);
            self.add_rule(rule);
        } else {
            // No write goes unanswered, so none is ever verified.
            self.engine.ledger.finish(action, RuleOutcome::Absent, now.instant);
            self.remove_rule(&managed.name, now);
        }
        Ok(())
    }

    pub fn put_record(&mut self, mut record: Record, now: Clocks) -> Arc<Record> {
        let metadata = &mut record.metadata;
        if metadata.uid.is_empty() {
            (metadata.uid, metadata.creation_timestamp) = (self.new_uid(), now.time);
        }
        metadata.resource_version = self.new_uid();
        let record = Arc::new(record);
        self.lifecycle.store.observe(record.clone());
        record
    }

    pub fn remove_record(&mut self, name: &str) {
        self.lifecycle.store.get(name).cloned().inspect(|record| self.lifecycle.store.forget(record));
    }

    fn write_record(&mut self, write: &RecordWrite, now: Clocks) -> anyhow::Result<()> {
        self.lifecycle.store.begin(write);
        let record = match write {
            RecordWrite::Create(hardware) => Some(stored(&hardware.new_record())?),
            RecordWrite::Status { record, status, .. } => {
                Some(Record { status: (**status).clone(), ..(**record).clone() })
            }
            RecordWrite::Delete(_) => None,
        };
        let outcome = record.map_or(RecordOutcome::Gone, |it| RecordOutcome::Written(self.put_record(it, now)));
        self.lifecycle.store.finish(write, outcome, now.instant);
        Ok(())
    }

    fn write_job(&mut self, write: &JobWrite, now: Instant) {
        self.lifecycle.begin_job(write);
        match write {
            JobWrite::Create(new) => {
                let job = Job { name: new.name.clone(), uid: self.new_uid(), node: new.node.clone(), ..Job::default() };
                self.jobs.insert(new.name.clone(), Arc::new(job));
            }
            JobWrite::Start { name, .. } => {
                self.jobs.entry(name.clone()).and_modify(|job| Arc::make_mut(job).state = JobState::Started);
            }
            JobWrite::Delete { name, .. } => _ = self.jobs.remove(name),
        }
        self.lifecycle.finish_job(write, Ok(()), now);
    }

    /// Ends every repair Job that is running.
    pub fn end_repairs(&mut self, outcome: RepairOutcome, now: Clocks) -> anyhow::Result<()> {
        let state = match outcome {
            RepairOutcome::Succeeded => JobState::Succeeded,
            RepairOutcome::Failed => {
                JobState::Failed { at: now.time, why: "the test says so".into(), was_killed: false }
            }
        };
        let running: Vec<_> = self.jobs.values_mut().filter(|job| job.state == JobState::Started).collect();
        anyhow::ensure!(!running.is_empty(), "no repair Job is running");
        running.into_iter().for_each(|job| Arc::make_mut(job).state = state.clone());
        Ok(())
    }

    fn drain(&mut self, action: &drain::Action) -> Vec<Pod> {
        let pods = self.pods.values().filter_map(|pod| Pod::deserialize(pod).ok());
        match action {
            // A pod that was written by hand has no UID.
            drain::Action::Read(Source::Pod(id)) => {
                pods.filter(|pod| pod.id.to_string() == id.to_string()).map(|it| Pod { id: id.clone(), ..it }).collect()
            }
            drain::Action::Read(Source::Group { claim, .. }) => {
                pods.filter(|it| it.id.namespace == claim.namespace).collect()
            }
            drain::Action::Read(Source::Node(node)) => {
                let on_node = self.pods.values().filter(|pod| pod["spec"]["nodeName"] == *node);
                on_node.filter_map(|pod| Pod::deserialize(pod).ok()).collect()
            }
            drain::Action::Evict { pod, .. } | drain::Action::Delete { pod, .. } => {
                self.evicted.insert(pod.to_string());
                Vec::new()
            }
            drain::Action::Tell(..) => Vec::new(),
        }
    }

    /// All the hardware that a target can name.
    pub fn catalog(&self) -> Catalog {
        let slices = self.engine.fleet().pools().flat_map(|(_, pool)| pool.slices()).cloned();
        let records = self.lifecycle.store.records().map(|record| {
            let mut whole = DeviceRecord::new(&record.metadata.name, record.spec.clone());
            whole.status = Some(record.status.clone());
            whole
        });
        Catalog::new(slices, records.collect())
    }

    /// Stores a person's request, as `lazaret quarantine`, `release` and `snooze` do.
    pub fn request(&mut self, target: &str, request: &Request, now: Clocks) -> anyhow::Result<()> {
        for subject in self.catalog().resolve(target)? {
            let mut whole = subject.record.cloned().unwrap_or_else(|| subject.hardware.new_record());
            whole.add_request(request.clone()).ok_or_else(|| bad_input("too many requests are waiting"))?;
            let mut record = stored(&whole)?;
            if let Some(known) = self.lifecycle.store.get(&record.metadata.name) {
                record.metadata = known.metadata.clone();
            }
            self.put_record(record, now);
        }
        Ok(())
    }
}

fn stored(record: &DeviceRecord) -> serde_json::Result<Record> {
    Record::deserialize(serde_json::to_value(record)?)
}
