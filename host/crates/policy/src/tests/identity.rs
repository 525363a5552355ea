use serde_json::json;

use super::fixtures::*;

fn following() -> Leader {
    Leader::new(json!({"identity": "uuid", "maxTainted": 1, "raiseAfter": "1m"}))
}

#[test]
fn when_two_devices_swap_names_the_taint_moves_at_once_and_keeps_its_slot() {
    for swapped in ["B A! C!", "B A? C!", "B? A? C!"] {
        let mut leader = following();
        assert_eq!(leader.pool("a", "A! B C!").after(MINUTE).tainted(), ["a/gpu-0"]);
        leader.pool("a", swapped).tainted();
        assert_eq!(leader.writes, ["+a/gpu-0", "+a/gpu-1", "-a/gpu-0"], "{swapped}");
    }
}

#[test]
fn a_taint_follows_hardware_to_another_node() {
    let mut leader = following();
    assert_eq!(
        leader.pool("a", "A!").after(MINUTE).after(MINUTE).unpublish("a").pool("b", "B A?").tainted(),
        ["b/gpu-1"]
    );
    assert_eq!(leader.rules.values().next().unwrap().label("lazaret.dev/node"), Some("b"));
}

#[test]
fn other_bad_hardware_under_the_old_name_needs_a_slot_of_its_own() {
    let mut leader = Leader::new(json!({"identity": "uuid", "maxTainted": 1}));
    assert_eq!(leader.pool("a", "A! B").after(MINUTE).pool("a", "B! A!").tainted(), ["a/gpu-1"]);
}

#[test]
fn two_tainted_devices_that_swap_names_stay_tainted_throughout() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    leader.pool("a", "A! B!").after(MINUTE).writes.clear();
    assert_eq!(leader.pool("a", "B? A?").tainted(), ["a/gpu-0", "a/gpu-1"]);
    assert_eq!(leader.writes.iter().map(|write| &write[..1]).collect::<String>(), "++--");
    assert_eq!(leader.pool("a", "B? A").tainted(), ["a/gpu-0"]);
}

#[test]
fn hardware_that_is_clear_under_its_new_name_is_not_tainted_there() {
    let mut leader = following();
    assert_eq!(leader.pool("a", "A! B").after(MINUTE).after(MINUTE).pool("a", "B A").tainted(), NO_RULES);
}

#[test]
fn a_taint_follows_its_hardware_to_an_exempt_name_and_goes_when_the_first_name_is_exempt_too() {
    let exempt = |ids: &[&str]| json!({"identity": "uuid", "exempt": ids});
    let mut leader = Leader::new(exempt(&["gpu.example.com/a/gpu-1"]));
    assert_eq!(leader.pool("a", "A! B").after(MINUTE).pool("a", "B A!").after(HOUR).tainted(), ["a/gpu-1"]);
    assert_eq!(leader.pool("a", "B A?").after(HOUR).tainted(), ["a/gpu-1"]);
    assert_eq!(leader.writes, ["+a/gpu-0", "+a/gpu-1", "-a/gpu-0"]);
    assert_eq!(leader.edit(exempt(&["gpu.example.com/a/gpu-0", "gpu.example.com/a/gpu-1"])).tainted(), NO_RULES);
}

#[test]
fn a_policy_that_names_a_device_stays_with_the_hardware_that_it_tainted() {
    let selector = json!({"driver": DRIVER, "pool": "a", "device": "gpu-1"});
    let mut leader = Leader::new(json!({"identity": "uuid", "deviceSelector": selector, "maxTainted": 1}));
    assert_eq!(leader.pool("a", "A B C").tainted(), ["a/gpu-1"]);
    assert_eq!(leader.pool("a", "B A C").after(HOUR).tainted(), ["a/gpu-0"]);
    assert_eq!(leader.pool("a", "C A B").after(HOUR).tainted(), ["a/gpu-2"]);
    assert_eq!(leader.pool("a", "C A").after(MINUTE).tainted(), ["a/gpu-2"]);
    assert_eq!(leader.pool("b", "B").after(HOUR).tainted(), ["b/gpu-0"]);
    assert_eq!(leader.writes.iter().filter(|write| *write == "+a/gpu-1").count(), 1);
    assert_eq!(leader.unpublish("b").pool("a", "A B C").after(HOUR).tainted(), ["a/gpu-1"]);
}

#[test]
fn an_identity_that_devices_share_moves_no_taint() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    leader.pool("a", "SAME!").pool("b", "SAME?").after(MINUTE);
    assert_eq!(leader.unpublish("a").tainted(), ["a/gpu-0"]);
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    assert_eq!(leader.pool("a", "A!").after(MINUTE).unpublish("a").pool("b", "A? A?").tainted(), ["a/gpu-0"]);
}

#[test]
fn a_move_never_turns_a_taint_into_an_eviction() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    leader.pool("a", "A! B").after(MINUTE).pool("a", "B A?");
    leader.edit(json!({"identity": "uuid", "taint": {"key": "k", "effect": "NoExecute"}}));
    assert_eq!(leader.tainted(), ["a/gpu-1"]);
    assert_eq!(leader.rules.values().next().unwrap().taint().effect.as_str(), "NoSchedule");
}

fn evicting(key: &str, effect: &str) -> serde_json::Value {
    json!({"identity": "uuid", "taint": {"key": key, "effect": effect}})
}

#[test]
fn a_move_without_a_match_keeps_its_key_and_evicts_only_if_the_policy_still_does() {
    for (effect, moved) in [("NoExecute", "NoExecute"), ("NoSchedule", "NoSchedule"), ("None", "NoSchedule")] {
        let mut leader = Leader::new(evicting("old", "NoExecute"));
        leader.pool("a", "A! B").after(MINUTE).pool("a", "B A?").edit(evicting("new", effect));
        assert_eq!(leader.taints(), [format!("a/gpu-1 old:{moved}")]);
    }
}

#[test]
fn while_no_eviction_may_be_added_a_taint_moves_as_no_schedule() {
    let mut leader = Leader::new(evicting("k", "NoExecute"));
    leader.pool("a", "A! B").after(MINUTE).gates.scheduler_outage = Some("its Lease expired".into());
    assert_eq!(leader.pool("a", "B A!").taints(), ["a/gpu-1 k:NoSchedule"]);
    leader.gates.scheduler_outage = None;
    assert_eq!(leader.taints(), ["a/gpu-1 k:NoExecute"]);
}

#[test]
fn a_taint_that_cannot_move_does_not_stay_on_clear_hardware() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    leader.pool("a", "A! B").after(MINUTE).gates.server = crate::Server::new("v1.36.0", Some(API.into()));
    assert_eq!(leader.pool("a", "B A!").tainted(), NO_RULES);
}

#[test]
fn a_move_from_a_pool_that_has_vanished_evicts_only_on_a_match() {
    for (device, effect) in [("A?", "NoSchedule"), ("A!", "NoExecute")] {
        let mut leader = Leader::new(evicting("k", "NoExecute"));
        leader.pool("a", "A!").after(MINUTE).unpublish("a").pool("b", device);
        assert_eq!(leader.taints(), [format!("b/gpu-0 k:{effect}")]);
    }
}

#[test]
fn an_identity_that_comes_to_be_shared_moves_no_taint_but_a_brief_overlap_does() {
    for (overlap, expected) in [(MINUTE, "a/gpu-0"), (MINUTE / 2, "b/gpu-0")] {
        let mut leader = Leader::new(json!({"identity": "uuid"}));
        leader.pool("a", "A!").after(HOUR).pool("b", "A?").after(overlap).unpublish("a");
        assert_eq!(leader.tainted(), [expected]);
        assert_eq!(leader.after(MINUTE * 5).tainted(), [expected]);
    }
}

#[test]
fn clear_hardware_does_not_wait_out_the_clear_after_of_the_card_it_replaces() {
    let mut leader = Leader::new(json!({"identity": "uuid", "clearAfter": "48h"}));
    assert_eq!(leader.pool("a", "A!").after(MINUTE).pool("a", "A").after(HOUR).tainted(), ["a/gpu-0"]);
    assert_eq!(leader.pool("a", "B?").tainted(), ["a/gpu-0"]);
    assert_eq!(leader.pool("a", "B").after(MINUTE).tainted(), NO_RULES);
}

#[test]
fn a_taint_waits_a_moment_for_hardware_that_is_between_two_pools() {
    let mut leader = Leader::new(json!({"identity": "uuid", "clearAfter": "48h"}));
    leader.pool("a", "A!").pool("b", "B").after(HOUR).pool("a", "B").after(MINUTE / 2);
    assert_eq!(leader.pool("b", "A?").tainted(), ["b/gpu-0"]);
}

#[test]
fn an_outage_does_not_make_a_brief_overlap_a_long_one() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    leader.pool("a", "A!").after(HOUR).pool("b", "A?").blind_for(HOUR);
    assert_eq!(leader.unpublish("a").tainted(), ["b/gpu-0"]);
}

#[test]
fn hardware_that_a_pool_lists_twice_under_one_name_is_in_one_place() {
    let mut leader = Leader::new(json!({"identity": "uuid"}));
    let mut copy = slice_json("a", "A!");
    copy["metadata"]["name"] = json!("copy");
    leader.pool("a", "A!").engine.change_slices([(None, Some(parse(copy)))]);
    leader.tainted();
    assert_eq!(leader.engine.fleet().locate(DRIVER, "uuid=A").count(), 1);
}
