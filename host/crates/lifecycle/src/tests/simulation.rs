//! Seeded histories of faults, people's requests, policy edits, lost answers, silent watches and new leaders.
//!
//! `LAZARET_HISTORIES` sets how many are run.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use lazaret_policy::Budget;
use serde_json::{Value, json};

use super::leader::Watch;
use super::machine::Fault;
use super::world::{Ending, World};
use crate::api::{Phase, RequestAction};

const UUIDS: [&str; 6] = ["a0", "a1", "b0", "b1", "c0", "c1"];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LAZARET_HISTORIES").map_or(20, |count| count.parse().unwrap())
}

fn pick<T, const N: usize>(rng: &mut fastrand::Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

fn random_spec(rng: &mut fastrand::Rng) -> Value {
    let repair = |scope| json!({"podTemplate": "fix", "scope": scope, "attempts": 2, "timeout": "40s"});
    let mut spec = json!({
        "identity": pick(rng, [json!("uuid"), json!("uuid"), Value::Null]),
        "release": pick(rng, ["WhenClear", "WhenClear", "Manual"]),
        "repeatLimit": pick(rng, [Value::Null, json!({"count": 3, "within": "7d"})]),
        "drain": pick(rng, [Value::Null, json!({}), json!({"after": "10s"}), json!({"after": "5s", "forceAfter": "30s"})]),
        "repair": pick(rng, [Value::Null, repair("Device"), repair("Device"), repair("Node")]),
    });
    if rng.bool() {
        spec["deviceSelector"] = json!({"selectors": [{"plugin": {"name": "xid"}}]});
    }
    spec
}

fn random_world(seed: u64, spec: impl FnOnce(&mut fastrand::Rng) -> Value) -> World {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut world = World::new(spec(&mut rng));
    (world.trouble, world.gates.limits.max_draining) = (pick(&mut rng, [0, 5, 20]), rng.usize(1..=2));
    world.rng = rng;
    world.leader.check_interval = [1, 3, 7][seed as usize / 3 % 3];
    world
}

/// Runs `history`, and says which one failed.
fn explain(seed: u64, world: &mut World, history: impl FnOnce(&mut World)) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| history(world))) {
        let policy = world.cluster.policies.get("p").map(|policy| policy.spec.to_string());
        eprintln!("seed {seed}, tick {}, silent {:?}, policy {policy:?}", world.ticks, world.leader.silent);
        eprintln!("tainted: {}; Jobs: {:?}", world.tainted(), world.cluster.jobs);
        world.cluster.records.values().for_each(|record| eprintln!("{}", json!(record.status)));
        resume_unwind(panic);
    }
}

/// Trouble between the leader and the API server.
fn disturb(world: &mut World) {
    match world.rng.u8(..8) {
        0 | 1 => world.replace_leader(),
        2 => world.leader.silent = Watch::ALL.into_iter().filter(|_| world.rng.u8(..3) == 0).collect(),
        _ => world.leader.silent.clear(),
    }
}

fn random_event(world: &mut World, spec: &Value) {
    let uuid = pick(&mut world.rng, UUIDS);
    let (node, until) = (&uuid[..1], world.gates.wall_clock + Duration::from_secs(world.rng.u64(10..90)));
    match world.rng.u8(..40) {
        0..6 => world.log_fault(uuid),
        6 => world.gpu(uuid).fault = Some(Fault::Permanent),
        7..10 => world.gpu(uuid).fault = None,
        10..16 => {
            // The scheduler keeps off tainted devices. A taint that follows a rename comes too late for that.
            let device = format!("{node}/gpu-{}", &uuid[1..]);
            if !world.cluster.is_tainted(&device) && !world.checks.renamed.contains_key(node) {
                let is_protected = world.rng.bool();
                world.start_pod(&device, is_protected);
            }
        }
        16 => world.pods.values_mut().for_each(|pod| pod.is_protected = false),
        17 => _ = world.pods.pop_first(),
        18..22 => {
            let ending = pick(&mut world.rng, [Ending::Success, Ending::Success, Ending::Failure, Ending::Kill]);
            world.end_jobs(ending);
        }
        22 => world.reboot(node),
        23 => world.machines.get_mut(node).unwrap().is_agent_dead ^= true,
        24 => {
            let (drain, until) = (world.rng.bool(), world.rng.bool().then_some(until));
            world.ask(uuid, RequestAction::Quarantine, |request| (request.drain, request.until) = (drain, until));
        }
        25 => world.ask(uuid, RequestAction::Release, |_| {}),
        26 => world.ask(uuid, RequestAction::Snooze, |request| request.until = Some(until)),
        27 => {
            let mode = pick(&mut world.rng, ["Paused", "Paused", "DryRun"]);
            world.edit_policy("mode", json!(mode));
        }
        28 if world.rng.bool() => world.delete_policy(),
        29..32 => world.set_policy("p", spec.clone()),
        32 => world.edit_policy("taint", json!({"key": "example.com/other", "effect": "NoSchedule"})),
        // A driver does not rename devices that are in use.
        33 if !world.pods.values().any(|pod| pod.device.starts_with(node)) => {
            world.machines.get_mut(node).unwrap().gpus.reverse();
            world.checks.renamed.insert(node.to_owned(), world.ticks);
        }
        _ => disturb(world),
    }
}

/// Ends all trouble, and lets pods and Jobs end, until `is_done` has held for a while.
fn settle(world: &mut World, is_done: impl Fn(&World) -> bool) {
    world.trouble = 0;
    world.leader.silent.clear();
    world.machines.values_mut().for_each(|machine| machine.is_agent_dead = false);
    world.pods.clear();
    let mut calm = 0;
    for _ in 0..120 {
        world.run(5).end_jobs(Ending::Success);
        calm = if is_done(world) { calm + 1 } else { 0 };
        if calm == 8 {
            return;
        }
    }
    panic!("it is stuck");
}

fn run_events(world: &mut World) -> Value {
    let spec = world.cluster.policies["p"].spec.clone();
    for _ in 0..120 {
        random_event(world, &spec);
        let ticks = world.rng.u64(..6);
        world.run(ticks);
    }
    spec
}

#[test]
fn no_eviction_or_repair_is_unjustified_and_every_history_ends_in_service_or_held() {
    play_histories(random_spec);
}

#[test]
fn the_same_holds_for_whole_nodes_whose_pods_have_claims_or_an_extended_resource() {
    play_histories(|rng| {
        let mut spec = random_spec(rng);
        spec["granularity"] = json!("Node");
        spec["extendedResources"] = pick(rng, [Value::Null, json!(["example.com/*"])]);
        spec
    });
}

fn play_histories(random_spec: fn(&mut fastrand::Rng) -> Value) {
    let (mut events, mut jobs, mut evictions) = (BTreeSet::new(), 0, 0);
    for seed in seeds() {
        let mut world = random_world(seed, random_spec);
        explain(seed, &mut world, |world| {
            let spec = run_events(world);
            // Deleting or pausing the policy frees every node, whatever the phase.
            match seed % 3 {
                0 => world.delete_policy(),
                1 => world.edit_policy("mode", json!("Paused")),
                _ => {}
            }
            settle(world, |world| {
                world.disrupted().is_empty() && world.cluster.jobs.values().all(|it| it.is_finished())
            });

            world.set_policy("p", spec.clone());
            let needs_person = spec["release"] == "Manual" && spec["repair"].is_null();
            for uuid in UUIDS {
                let gpu = world.gpu(uuid);
                gpu.fault = gpu.fault.filter(|_| !spec["repair"].is_null());
                if world.status(uuid).is_some_and(|it| it.hold.is_none() && (needs_person || it.quarantine.is_some())) {
                    world.ask(uuid, RequestAction::Release, |_| {});
                }
            }
            settle(world, |world| {
                world.gpus().all(|(name, gpu)| match world.phase(&gpu.uuid) {
                    Phase::InService => world.cluster.rules_on(&name).next().is_none() && gpu.fault.is_none(),
                    Phase::Held => world.cluster.is_tainted(&name),
                    _ => false,
                })
            });
        });
        events
            .extend(UUIDS.iter().flat_map(|uuid| world.events(uuid).split(' ').map(str::to_owned).collect::<Vec<_>>()));
        (jobs, evictions) = (jobs + world.checks.started.len(), evictions + world.checks.evictions);
    }
    for event in ["Draining", "Drained", "NodeClosed", "Repaired", "RepairFailed", "RepairStopped", "Held", "Renamed"] {
        assert!(events.contains(event), "no history has {event}");
    }
    assert!(jobs > 10 && evictions > 10, "only {jobs} Jobs and {evictions} evictions");
}

#[test]
fn the_checks_notice_a_leader_that_trusts_a_silent_watch() {
    let history = |skips_fresh_reads| {
        let mut world = World::new(json!({"drain": {"after": "40s"}}));
        world.leader.skips_fresh_reads = skips_fresh_reads;
        world.start_pod("a/gpu-0", false);
        world.log_fault("a0");
        world.run(5).leader.silent = vec![Watch::Slices];
        world.gpu("a0").fault = None;
        world.run(60).pods.len()
    };
    assert_eq!(history(false), 1);
    assert!(catch_unwind(|| history(true)).is_err());
}

#[test]
fn brief_faults_are_all_in_the_history_and_the_third_is_held_within_the_fleet_budget() {
    let mut held = 0;
    for seed in seeds() {
        let mut world = random_world(seed, |_| json!({"repeatLimit": {"count": 3, "within": "7d"}}));
        world.gates.limits.max_tainted_devices = Some(Budget::Count(4));
        explain(seed, &mut world, |world| {
            for _ in 0..60 {
                let (uuid, ticks) = (pick(&mut world.rng, UUIDS), world.rng.u64(1..3));
                world.log_fault(uuid);
                world.run(ticks).gpu(uuid).fault = None;
                disturb(world);
                assert!(world.run(ticks).tainted().split(' ').count() <= 4);
            }
            settle(world, |world| UUIDS.iter().all(|uuid| matches!(world.phase(uuid), Phase::InService | Phase::Held)));
            for (name, gpu) in world.gpus() {
                let expected = match world.checks.quarantines.get(&name).copied().unwrap_or(0) {
                    3 => "Tainted Released Tainted Released Tainted Held".to_owned(),
                    count => "Tainted Released ".repeat(count),
                };
                assert_eq!(world.events(&gpu.uuid), expected.trim_end(), "{name}");
                held += usize::from(world.phase(&gpu.uuid) == Phase::Held);
            }
        });
    }
    assert!(held > 10, "only {held} were held");
}
