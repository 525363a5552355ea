//! When the leader keeps its last plan. `Leader::plan` checks in every test that a kept plan is right.

use std::time::Duration;

use serde_json::json;

use super::world::World;
use crate::api::RequestAction;

/// Whether the leader keeps its plan through `event`, while a0 is in quarantine.
fn keeps_plan(event: impl FnOnce(&mut World)) -> bool {
    let mut world = World::new(json!({"raiseAfter": "3s"}));
    world.log_fault("a0");
    let before = world.run(12).leader.kept_plans;
    assert_eq!(world.tainted(), "a0");
    event(&mut world);
    world.run(1).leader.kept_plans > before
}

#[test]
fn events_on_healthy_nodes_cost_no_step() {
    assert!(keeps_plan(|_| {}));
    assert!(keeps_plan(|world| world.reboot("b")));
    assert!(keeps_plan(|world| world.log_fault("b0")));
}

#[test]
fn a_node_is_healthy_again_once_its_quarantine_is_over() {
    assert!(keeps_plan(|world| {
        world.log_fault("b0");
        world.run(6).gpu("b0").fault = None;
        let before = world.run(5).leader.kept_plans;
        assert_eq!(world.events("b0"), "Tainted Released");
        world.reboot("b");
        assert!(world.run(1).leader.kept_plans > before);
    }));
}

#[test]
fn events_that_can_reach_a_quarantine_call_for_a_step() {
    assert!(!keeps_plan(|world| world.reboot("a")));
    assert!(!keeps_plan(|world| world.log_fault("a1")));
    assert!(!keeps_plan(|world| world.gpu("b0").uuid = "a0".into()));
    assert!(!keeps_plan(|world| world.gpu("b0").has_partition = true));
    assert!(!keeps_plan(|world| _ = world.cluster.nodes.remove("b")));
    assert!(!keeps_plan(|world| world.edit_policy("release", json!("Manual"))));
    assert!(!keeps_plan(|world| world.gates.scheduler_outage = Some("it has no Lease".into())));
}

#[test]
fn no_plan_is_kept_while_a_record_cannot_be_written() {
    let mut world = World::new(json!({}));
    world.refuses_records = true;
    world.log_fault("a0");
    let before = world.run(3).leader.kept_plans;
    assert_eq!(world.run(20).leader.kept_plans, before);
}

#[test]
fn a_kept_plan_ends_when_missing_hardware_is_forgotten() {
    let mut world = World::new(json!({}));
    world.gates.limits.forget_after = Duration::from_secs(10);
    world.ask("a0", RequestAction::Quarantine, |_| {});
    world.run(5).machines.remove("a");
    world.cluster.slices.remove("a");
    world.cluster.nodes.remove("a");
    assert_eq!(world.run(9).cluster.rules.len(), 1);
    assert_eq!(world.run(4).cluster.rules.len(), 0);
}
