//! Which records take a step after an event. `Leader::plan` checks in every test that the others need none.

use std::time::Duration;

use serde_json::{Value, json};

use super::world::World;
use crate::api::RequestAction;

/// How many records take a step for `event`, while a0 and c0 are in quarantine.
fn steps_under(policy: Value, event: impl FnOnce(&mut World)) -> usize {
    let mut world = World::new(policy);
    world.log_fault("a0");
    world.log_fault("c0");
    assert_eq!(world.run(12).tainted(), "a0 c0");
    event(&mut world);
    world.run(1).leader.steps
}

fn steps_for(event: impl FnOnce(&mut World)) -> usize {
    steps_under(json!({"raiseAfter": "3s"}), event)
}

#[test]
fn events_on_healthy_nodes_cost_no_step() {
    assert_eq!(steps_for(|_| {}), 0);
    assert_eq!(steps_for(|world| world.reboot("b")), 0);
    assert_eq!(steps_for(|world| world.log_fault("b0")), 0);
}

#[test]
fn a_node_is_healthy_again_once_its_quarantine_is_over() {
    let steps = steps_for(|world| {
        world.log_fault("b0");
        world.run(6).gpu("b0").fault = None;
        assert_eq!(world.run(5).events("b0"), "Tainted Released");
        world.reboot("b");
    });
    assert_eq!(steps, 0);
}

#[test]
fn an_event_that_can_reach_one_quarantine_costs_one_step() {
    assert_eq!(steps_for(|world| world.reboot("a")), 1);
    assert_eq!(steps_for(|world| world.log_fault("a1")), 1);
    assert_eq!(steps_for(|world| world.gpu("a0").fault = None), 1);
    assert_eq!(steps_for(|world| world.ask("a0", RequestAction::Quarantine, |_| {})), 1);
    assert_eq!(steps_under(json!({"drain": {}}), |world| world.reboot("a")), 1);
}

#[test]
fn an_event_that_can_matter_anywhere_costs_a_step_for_each_quarantine() {
    assert_eq!(steps_for(|world| world.gpu("b0").uuid = "a0".into()), 2);
    assert_eq!(steps_for(|world| world.gpu("b0").has_partition = true), 2);
    assert_eq!(steps_for(|world| _ = world.cluster.nodes.remove("b")), 2);
    assert_eq!(steps_for(|world| world.edit_policy("release", json!("Manual"))), 2);
    assert_eq!(steps_for(|world| world.gates.scheduler_outage = Some("it has no Lease".into())), 2);
}

#[test]
fn a_record_that_cannot_be_written_takes_every_step() {
    let mut world = World::new(json!({}));
    world.refuses_records = true;
    world.log_fault("a0");
    world.run(3);
    assert!((0..20).all(|_| world.run(1).leader.steps == 1));
}

#[test]
fn a_kept_step_ends_when_missing_hardware_is_forgotten() {
    let mut world = World::new(json!({}));
    world.gates.limits.forget_after = Duration::from_secs(10);
    world.ask("a0", RequestAction::Quarantine, |_| {});
    world.run(5).machines.remove("a");
    world.cluster.slices.remove("a");
    world.cluster.nodes.remove("a");
    assert_eq!(world.run(9).cluster.rules.len(), 1);
    assert_eq!(world.run(4).cluster.rules.len(), 0);
}
