//! Pods, Jobs and people, and the network between the leader and the API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_core::answer::{Failure, FailureKind};
use lazaret_policy::{Gates, Limits, ManagedRule, Policy, RuleOutcome, Server};
use serde_json::{Value, json};

use super::checks::Checks;
use super::cluster::{API, Cluster, DRIVER, parse};
use super::leader::{Answer, Leader, Request};
use super::machine::{Fault, Gpu, Machine};
use crate::api::{self, DeviceRecordStatus, Phase, RequestAction};
use crate::drain::{self, Pod, PodId, PodKind, Source};
use crate::hardware::Hardware;
use crate::{JobState, Options, Record, RecordOutcome, RecordWrite};

pub const TICK: Duration = Duration::from_secs(1);
/// How many ticks after it was sent a request may still take effect.
pub const MAX_DELAY: u64 = 8;

pub struct Workload {
    /// `POOL/DEVICE`.
    pub device: String,
    /// Its disruption budget allows no eviction.
    pub is_protected: bool,
    gone_at: Option<u64>,
}

/// How the Jobs that are running end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Success,
    Failure,
    /// The pod is killed, as by a reboot.
    Kill,
}

pub struct World {
    pub cluster: Cluster,
    pub leader: Leader,
    pub machines: BTreeMap<String, Machine>,
    pub pods: BTreeMap<String, Workload>,
    pub gates: Gates,
    pub options: Options,
    pub checks: Checks,
    /// The policy `p`, as the agents have compiled it.
    pub policy: Option<Policy>,
    pub ticks: u64,
    pub rng: fastrand::Rng,
    /// The share of requests, in percent, that are refused, late or left unanswered.
    pub trouble: u8,
    pub refuses_records: bool,
    /// Whether pods have claims. Otherwise they have an extended resource, and no DeviceTaintRules are served.
    pub has_dra: bool,
    /// Claims stay reserved for pods that are gone.
    pub keeps_claims: bool,
    late: Vec<(u64, Request)>,
    now: Instant,
}

impl World {
    /// The nodes a, b and c with two GPUs each, and the policy `p` with `spec` laid over one that taints faulty GPUs.
    pub fn new(spec: Value) -> Self {
        let (now, options) =
            (Instant::now(), Options { allow_repair: true, history_retention: Duration::from_hours(1) });
        let has_dra = spec["extendedResources"].is_null();
        let gpus =
            |node| (0..2).map(move |index| Gpu { uuid: format!("{node}{index}"), fault: None, has_partition: false });
        let machine =
            |node: &'static str| (node.to_owned(), Machine { gpus: gpus(node).collect(), ..Machine::default() });
        let mut world = Self {
            cluster: Cluster::default(),
            leader: Leader::new(options.clone(), now),
            machines: ["a", "b", "c"].map(machine).into(),
            pods: BTreeMap::new(),
            gates: Gates {
                limits: Limits::default(),
                server: Server::new("v1.34.3", has_dra.then(|| API.into())),
                allow_eviction: true,
                scheduler_outage: None,
                wall_clock: "2026-01-01T00:00:00Z".parse().unwrap(),
            },
            options,
            checks: Checks::default(),
            policy: None,
            ticks: 0,
            rng: fastrand::Rng::with_seed(0),
            trouble: 0,
            refuses_records: false,
            has_dra,
            keeps_claims: false,
            late: Vec::new(),
            now,
        };
        ["a", "b", "c"].into_iter().for_each(|node| world.reboot(node));
        world.set_policy("p", spec);
        world
    }

    pub fn set_policy(&mut self, name: &str, spec: Value) {
        let expression = format!("device.attributes['{DRIVER}'].faulty");
        let mut whole = json!({
            "deviceSelector": {"selectors": [{"cel": {"expression": expression}}]},
            "taint": {"key": format!("example.com/{name}"), "effect": "NoSchedule"},
            "maxTainted": "100%",
            "identity": "uuid",
        });
        whole.as_object_mut().unwrap().extend(spec.as_object().cloned().unwrap());
        let version = self.cluster.next_version();
        let uid = self.cluster.policies.get(name).map_or(&version, |known| &known.metadata.uid);
        let metadata = json!({"name": name, "uid": uid, "generation": version.parse::<i64>().unwrap()});
        let object = parse(json!({"metadata": metadata, "spec": whole}));
        let policy = Policy::from_object(&object);
        assert_eq!(policy.spec_error.as_ref().map(|error| &error.detail), None);
        self.cluster.policies.insert(name.to_owned(), object);
        self.policy = (name == "p").then_some(policy).or(self.policy.take());
    }

    pub fn edit_policy(&mut self, field: &str, value: Value) {
        if let Some(mut spec) = self.cluster.policies.get("p").map(|policy| policy.spec.clone()) {
            spec[field] = value;
            self.set_policy("p", spec);
        }
    }

    /// The garbage collector removes its DeviceTaintRules at once.
    pub fn delete_policy(&mut self) {
        self.cluster.policies.remove("p");
        self.policy = None;
        self.cluster
            .rules
            .retain(|_, rule| ManagedRule::of(rule).is_some_and(|it| it.policy_name != "p" || it.on_node.is_some()));
    }

    pub fn gpu(&mut self, uuid: &str) -> &mut Gpu {
        self.machines.values_mut().flat_map(|machine| &mut machine.gpus).find(|gpu| gpu.uuid == uuid).unwrap()
    }

    /// Each GPU with its name, as `POOL/DEVICE`.
    pub fn gpus(&self) -> impl Iterator<Item = (String, &Gpu)> {
        let machines = self.machines.iter();
        machines
            .flat_map(|(node, it)| it.gpus.iter().enumerate().map(move |(at, gpu)| (format!("{node}/gpu-{at}"), gpu)))
    }

    pub fn log_fault(&mut self, uuid: &str) {
        self.gpu(uuid).fault = Some(Fault::Logged(self.gates.wall_clock + TICK / 2));
    }

    pub fn reboot(&mut self, node: &str) {
        let machine = self.machines.get_mut(node).unwrap();
        machine.boot += 1;
        let status = json!({"nodeInfo": {"bootID": machine.boot.to_string()}});
        self.cluster
            .nodes
            .insert(node.into(), parse(json!({"metadata": {"name": node, "uid": node}, "status": status})));
    }

    pub fn start_pod(&mut self, device: &str, is_protected: bool) -> String {
        let (name, (pool, gpu)) = (format!("pod-{}", self.cluster.next_version()), device.split_once('/').unwrap());
        let status = json!({
            "allocation": {"devices": {"results": [{"driver": DRIVER, "pool": pool, "device": gpu}]}},
            "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
        });
        let claim = parse(json!({"metadata": {"name": name}, "status": status}));
        self.cluster.claims.extend(self.has_dra.then(|| (name.clone(), claim)));
        self.pods.insert(name.clone(), Workload { device: device.into(), is_protected, gone_at: None });
        name
    }

    pub fn end_jobs(&mut self, ending: Ending) {
        let at = self.gates.wall_clock;
        for job in self.cluster.jobs.values_mut().filter(|job| job.state == JobState::Started) {
            Arc::make_mut(job).state = match ending {
                Ending::Success => JobState::Succeeded,
                _ => JobState::Failed { at, why: "it failed".into(), was_killed: ending == Ending::Kill },
            };
        }
    }

    /// Does what the commands do.
    pub fn ask(&mut self, uuid: &str, action: RequestAction, change: impl FnOnce(&mut api::Request)) {
        let (hardware, time) = (hardware(uuid), self.gates.wall_clock);
        self.cluster.write_record(&RecordWrite::Create(hardware.clone()), time);
        let mut stored = Record::clone(&self.cluster.records[&hardware.record_name()]);
        let mut record = api::DeviceRecord::new("", stored.spec);
        record.status = Some(stored.status.clone());
        let mut request =
            api::Request { action, reason: "asked".into(), by: "admin".into(), time, ..Default::default() };
        change(&mut request);
        record.add_request(request);
        stored.spec = record.spec;
        self.cluster.put_record(stored);
    }

    /// A successor starts only when its predecessor's writes can no longer land.
    pub fn replace_leader(&mut self) {
        for (_, request) in std::mem::take(&mut self.late) {
            self.serve(&request);
        }
        let Leader { skips_fresh_reads, check_interval, .. } = self.leader;
        self.leader = Leader::new(self.options.clone(), self.now);
        (self.leader.skips_fresh_reads, self.leader.check_interval) = (skips_fresh_reads, check_interval);
    }

    pub fn run(&mut self, ticks: u64) -> &mut Self {
        (0..ticks).for_each(|_| self.tick());
        self
    }

    pub fn status(&self, uuid: &str) -> Option<&DeviceRecordStatus> {
        let is_it = |record: &&Arc<Record>| record.spec.identity.as_ref().is_some_and(|it| it.ends_with(uuid));
        self.cluster.records.values().find(is_it).map(|record| &record.status)
    }

    pub fn phase(&self, uuid: &str) -> Phase {
        self.status(uuid).map_or(Phase::InService, |status| status.phase)
    }

    /// The history's events, with spaces between them.
    pub fn events(&self, uuid: &str) -> String {
        let history = self.status(uuid).into_iter().flat_map(|status| status.history.iter());
        history.map(|entry| entry.event.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The UUIDs of the GPUs under a rule, with spaces between them.
    pub fn tainted(&self) -> String {
        let tainted = self.gpus().filter(|(name, _)| self.cluster.is_tainted(name));
        tainted.map(|(_, gpu)| gpu.uuid.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn tick(&mut self) {
        (self.ticks, self.now, self.gates.wall_clock) = (self.ticks + 1, self.now + TICK, self.gates.wall_clock + TICK);
        self.pods.retain(|_, pod| pod.gone_at.is_none_or(|at| self.ticks < at));
        self.cluster.claims.retain(|name, _| self.keeps_claims || self.pods.contains_key(name));
        self.cluster.jobs.retain(|_, job| !job.is_deleting || self.rng.bool());
        for node in self.machines.keys().cloned().collect::<Vec<_>>() {
            self.publish(&node);
        }
        self.note_rights();
        let ticks = self.ticks;
        for (_, request) in self.late.extract_if(.., |(at, _)| *at <= ticks).collect::<Vec<_>>() {
            self.serve(&request);
        }
        for request in self.leader.step(&self.cluster, &self.gates, self.now) {
            let answer = match self.rng.u8(..100) < self.trouble {
                _ if self.refuses_records && matches!(request, Request::Record(_)) => failure(&request, false),
                false => self.serve(&request),
                true if self.rng.u8(..3) == 0 => failure(&request, false),
                true => {
                    self.late.push((ticks + self.rng.u64(..=MAX_DELAY), request.clone()));
                    failure(&request, true)
                }
            };
            self.leader.finish(&request, answer, self.now);
        }
    }

    fn serve(&mut self, request: &Request) -> Answer {
        let before = self.cluster.clone();
        let answer = match request {
            Request::Rule(action) => Answer::Rule(self.cluster.write_rule(action)),
            Request::Record(write) => Answer::Record(self.cluster.write_record(write, self.gates.wall_clock)),
            Request::Job(write) => {
                self.cluster.write_job(write);
                Answer::Job(Ok(()))
            }
            Request::Drain(action) => Answer::Drain(self.serve_drain(action)),
            Request::Ping(ping) => {
                self.machines.get_mut(&ping.node).unwrap().ping.clone_from(&ping.token);
                Answer::None
            }
        };
        self.check(request, &before);
        answer
    }

    fn serve_drain(&mut self, action: &drain::Action) -> drain::Outcome {
        let view = |id: &PodId, pod: &Workload| {
            let gone_by = pod.gone_at.map(|_| self.gates.wall_clock);
            let resources = if self.has_dra { Vec::new() } else { vec!["example.com/gpu".into()] };
            Pod {
                id: id.clone(),
                kind: PodKind::Ordinary,
                owner: None,
                is_finished: false,
                gone_by,
                group: None,
                resources,
            }
        };
        let (id, is_forced) = match action {
            drain::Action::Read(Source::Pod(id)) => {
                return Ok(self.pods.get(&*id.name).map(|it| view(id, it)).into_iter().collect());
            }
            drain::Action::Read(Source::Node(node)) => {
                let id = |name: &str| PodId { namespace: "default".into(), name: name.into(), uid: name.into() };
                let pods = self.pods.iter().filter(|(_, pod)| pod.device.starts_with(node));
                return Ok(pods.map(|(name, pod)| view(&id(name), pod)).collect());
            }
            drain::Action::Evict { pod, .. } => (pod, false),
            drain::Action::Delete { pod, .. } => (pod, true),
            _ => return Ok(Vec::new()),
        };
        match self.pods.get_mut(&*id.name) {
            Some(pod) if pod.is_protected && !is_forced => {
                let cause = lazaret_core::answer::Cause { reason: "DisruptionBudget".into(), ..Default::default() };
                Err(Failure {
                    kind: FailureKind::Refused,
                    code: Some(429),
                    causes: vec![cause],
                    ..Failure::not_sent("no")
                })
            }
            pod => {
                pod.into_iter().for_each(|pod| _ = pod.gone_at.get_or_insert(self.ticks + 2));
                Ok(Vec::new())
            }
        }
    }
}

pub fn hardware(uuid: &str) -> Hardware {
    Hardware::Identified { driver: DRIVER.into(), identity: format!("uuid={uuid}") }
}

fn failure(request: &Request, may_land: bool) -> Answer {
    let why = || "trouble".to_owned();
    match (request, may_land) {
        (Request::Rule(_), true) => Answer::Rule(RuleOutcome::Unanswered(why())),
        (Request::Rule(_), false) => Answer::Rule(RuleOutcome::Refused(why())),
        (Request::Record(_), true) => Answer::Record(RecordOutcome::Unanswered(why())),
        (Request::Record(_), false) => Answer::Record(RecordOutcome::Refused(why())),
        (Request::Job(_), _) => Answer::Job(Err(why())),
        (Request::Drain(_), _) => Answer::Drain(Err(Failure::unanswered(why()))),
        (Request::Ping(_), _) => Answer::None,
    }
}
