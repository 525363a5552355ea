//! Drain and repair.

use serde_json::{Value, json};

use super::machine::Fault;
use super::world::{Ending, World};
use crate::api::{Phase, RequestAction};

fn repairing(scope: &str) -> Value {
    json!({
        "deviceSelector": {"selectors": [{"plugin": {"name": "xid"}}]},
        "drain": {"after": "10s"},
        "repair": {"podTemplate": "fix", "scope": scope, "attempts": 2, "timeout": "10m"},
    })
}

/// A world in which a0 has just reached `phase`, after its pod was evicted. a1 has a pod too.
fn reach(phase: Phase, scope: &str) -> World {
    let mut world = World::new(repairing(scope));
    ["a/gpu-0", "a/gpu-1"].into_iter().for_each(|device| _ = world.start_pod(device, false));
    world.log_fault("a0");
    while world.run(1).phase("a0") != phase || (phase == Phase::Repairing && world.checks.started.is_empty()) {
        world.end_jobs(Ending::Success);
        assert!(world.ticks < 60, "{:?}", world.status("a0"));
    }
    world
}

#[test]
fn one_gpu_is_repaired_while_its_neighbour_keeps_its_pod() {
    let mut world = reach(Phase::Repairing, "Device");
    assert_eq!((world.tainted().as_str(), world.pods.len()), ("a0", 1));
    world.end_jobs(Ending::Success);
    assert_eq!(world.run(15).events("a0"), "Tainted Draining Drained Repairing Repaired Released");
    assert_eq!((world.tainted().as_str(), world.phase("a0")), ("", Phase::InService));
}

#[test]
fn a_repair_waits_for_the_pod_on_a_partition() {
    let mut world = World::new(repairing("Device"));
    world.gpu("a0").has_partition = true;
    world.start_pod("a/gpu-0-mig", true);
    world.log_fault("a0");
    assert!(world.run(40).checks.started.is_empty() && world.cluster.is_tainted("a/gpu-0-mig"));
    world.pods.clear();
    assert_eq!(world.run(15).checks.started.len(), 1);
}

#[test]
fn a_reboot_that_kills_the_job_repairs_every_faulty_device_of_the_node() {
    let mut world = reach(Phase::Repairing, "Node");
    assert_eq!((world.tainted().as_str(), world.pods.len()), ("a0 a1", 0));
    world.log_fault("a1");
    world.run(5).end_jobs(Ending::Kill);
    assert_eq!(world.run(60).phase("a0"), Phase::Repairing);
    world.reboot("a");
    assert_eq!((world.run(20).tainted().as_str(), world.checks.started.len()), ("", 1));
    assert_eq!(world.events("a1"), "Tainted Repaired Released");
}

#[test]
fn a_failed_job_and_a_fault_that_outlasts_its_repair_use_up_the_attempts() {
    let mut world = reach(Phase::Repairing, "Device");
    world.gpu("a0").fault = Some(Fault::Permanent);
    world.end_jobs(Ending::Failure);
    world.run(15).end_jobs(Ending::Success);
    let events = world.run(30).events("a0");
    assert!(events.ends_with("Repairing RepairFailed Repairing Repaired RepairFailed Held"), "{events}");
    world.gpu("a0").fault = None;
    assert_eq!((world.run(60).tainted().as_str(), world.checks.started.len()), ("a0", 2));
    assert!(world.disrupted().is_empty());
}

#[test]
fn a_clear_verdict_from_before_the_repair_ended_releases_nothing() {
    let mut world = reach(Phase::Repairing, "Device");
    world.gpu("a0").fault = None;
    world.run(3).machines.get_mut("a").unwrap().is_agent_dead = true;
    world.end_jobs(Ending::Success);
    assert_eq!((world.run(60).tainted().as_str(), world.phase("a0")), ("a0", Phase::Verifying));
    world.machines.get_mut("a").unwrap().is_agent_dead = false;
    assert_eq!(world.run(10).tainted(), "");
}

#[test]
fn a_new_leader_does_not_drain_again_for_a_claim_whose_pod_is_gone() {
    let mut world = World::new(json!({"drain": {}}));
    world.keeps_claims = true;
    world.start_pod("a/gpu-0", false);
    world.log_fault("a0");
    world.run(30).replace_leader();
    assert_eq!(world.run(10).events("a0"), "Tainted Draining Drained");
}

#[test]
fn a_blocked_drain_keeps_its_message_while_a_new_leader_or_a_new_pod_awaits_its_first_read() {
    let events: [fn(&mut World); 2] = [World::replace_leader, |world| _ = world.start_pod("a/gpu-0", true)];
    for event in events {
        let mut world = World::new(json!({"drain": {}}));
        world.start_pod("a/gpu-0", true);
        world.log_fault("a0");
        event(world.run(30));
        for _ in 0..10 {
            let message = &world.run(1).status("a0").unwrap().message;
            assert!(message.starts_with("default/pod-"), "{message}");
        }
    }
}

#[test]
fn a_job_that_someone_deletes_is_not_made_again() {
    let mut world = reach(Phase::Repairing, "Device");
    world.cluster.jobs.clear();
    world.replace_leader();
    assert_eq!((world.run(30).phase("a0"), world.cluster.jobs.len()), (Phase::Held, 0));
}

#[test]
fn nodes_take_turns_within_max_draining_and_the_longest_quarantine_goes_first() {
    let mut world = World::new(repairing("Device"));
    world.gates.limits.max_draining = 1;
    for uuid in ["c0", "b0", "a0"] {
        world.log_fault(uuid);
        world.run(2);
    }
    for node in ["c", "b", "a"] {
        assert_eq!(world.run(25).disrupted(), [node.to_owned()].into());
        world.end_jobs(Ending::Success);
    }
    assert_eq!(world.run(15).tainted(), "");
}

#[test]
fn deleting_or_pausing_the_policy_in_any_phase_leaves_nothing_stuck() {
    for phase in [Phase::Quarantined, Phase::Draining, Phase::Repairing, Phase::Verifying] {
        for scope in ["Device", "Node"].into_iter().filter(|scope| (*scope, phase) != ("Node", Phase::Quarantined)) {
            let mut world = reach(phase, scope);
            world.delete_policy();
            assert_eq!((world.run(20).tainted().as_str(), world.phase("a0")), ("", Phase::InService), "{phase:?}");
            assert!(world.cluster.jobs.values().all(|job| job.is_finished()));

            let mut world = reach(phase, scope);
            world.edit_policy("mode", json!("Paused"));
            world.run(5).end_jobs(Ending::Success);
            assert_eq!((world.run(20).tainted().as_str(), world.phase("a0")), ("a0", Phase::Quarantined), "{phase:?}");
            world.edit_policy("mode", json!("Enforce"));
            world.run(30).end_jobs(Ending::Success);
            assert_eq!((world.run(15).tainted().as_str(), world.checks.started.len()), ("", 1), "{phase:?}");
        }
    }
}

#[test]
fn a_node_policy_drains_all_the_nodes_gpu_pods_and_its_repair_waits_for_them() {
    for resources in [Value::Null, json!(["example.com/gpu"])] {
        let mut spec = repairing("Device");
        (spec["granularity"], spec["extendedResources"]) = (json!("Node"), resources);
        let mut world = World::new(spec);
        let pods = [("a/gpu-0", false), ("a/gpu-1", true), ("b/gpu-0", false)];
        pods.into_iter().for_each(|(device, is_protected)| _ = world.start_pod(device, is_protected));
        world.log_fault("a0");
        assert_eq!(world.run(60).tainted(), "a0 a1");
        assert_eq!((world.pods.len(), world.checks.started.len(), world.phase("a0")), (2, 0, Phase::Draining));
        world.pods.values_mut().for_each(|pod| pod.is_protected = false);
        assert_eq!((world.run(40).pods.len(), world.checks.started.len()), (1, 1));
        world.end_jobs(Ending::Success);
        assert_eq!(world.run(15).events("a0"), "Tainted Draining Drained Repairing Repaired Released");
        assert_eq!((world.tainted().as_str(), world.events("a1").as_str()), ("", ""));
    }
}

#[test]
fn hardware_that_vanishes_gives_up_its_turn_and_opens_its_node() {
    let mut spec = repairing("Node");
    spec["release"] = json!("Manual");
    let mut world = World::new(spec);
    world.start_pod("a/gpu-0", true);
    world.log_fault("a1");
    assert_eq!(world.run(30).phase("a1"), Phase::Draining);
    world.machines.get_mut("a").unwrap().gpus.pop();
    assert_eq!(world.run(280).tainted(), "a0");
    assert!(!world.run(60).status("a1").unwrap().is_disrupting());
    assert_eq!((world.tainted().as_str(), world.phase("a1")), ("", Phase::Quarantined));
}

#[test]
fn one_policy_s_force_does_not_reach_the_pods_that_another_drains() {
    let mut world = World::new(json!({"granularity": "Node", "drain": {"after": "20s"}}));
    world.set_policy("q", json!({"drain": {"forceAfter": "30s"}}));
    world.start_pod("a/gpu-1", true);
    world.log_fault("a0");
    assert_eq!((world.run(90).phase("a0"), world.pods.len()), (Phase::Draining, 1));
}

#[test]
fn a_person_s_drain_frees_only_the_hardware_and_leaves_the_policy_s_terms() {
    let forcing = json!({"drain": {"after": "10s", "forceAfter": "30s"}});
    let mut closing_the_node = repairing("Node");
    closing_the_node["drain"] = Value::Null;
    for (spec, is_protected) in [(forcing, true), (closing_the_node, false)] {
        let mut world = World::new(spec);
        world.start_pod("a/gpu-0", is_protected);
        world.start_pod("a/gpu-1", false);
        world.log_fault("a0");
        world.run(5).ask("a0", RequestAction::Quarantine, |it| it.drain = true);
        assert_eq!(Vec::from_iter(world.run(60).pods.values().map(|it| &*it.device)), ["a/gpu-1"]);
        assert!(world.events("a0").ends_with("Draining Drained"), "{}", world.events("a0"));
        world.pods.clear();
        assert_eq!(world.run(20).phase("a0") == Phase::Repairing, !is_protected);
    }
}

#[test]
fn a_repaired_gpu_is_not_held_because_its_neighbour_keeps_the_pool_tainted() {
    let mut spec = repairing("Device");
    (spec["granularity"], spec["repair"]["attempts"]) = (json!("Pool"), json!(1));
    let mut world = World::new(spec);
    world.start_pod("a/gpu-1", true);
    ["a0", "a1"].into_iter().for_each(|uuid| world.log_fault(uuid));
    world.run(30).end_jobs(Ending::Success);
    assert_eq!(world.run(700).events("a0"), "Tainted Repairing Repaired");
    world.pods.clear();
    world.run(30).end_jobs(Ending::Success);
    assert_eq!(world.run(30).tainted(), "");
}

#[test]
fn a_partition_with_a_record_of_its_own_is_repaired_only_with_its_node() {
    for (scope, phase) in [("Device", Phase::Quarantined), ("Node", Phase::Repairing)] {
        let mut world = World::new(repairing(scope));
        world.machines.get_mut("a").unwrap().is_one_gpu = true;
        world.log_fault("a0");
        assert_eq!(world.run(30).phase("a0"), phase);
        assert_eq!(world.status("a0").unwrap().message.contains("other partitions"), scope == "Device");
    }
}
