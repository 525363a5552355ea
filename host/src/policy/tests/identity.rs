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
fn hardware_that_is_clear_or_exempt_under_its_new_name_is_not_tainted_there() {
    let mut leader = following();
    assert_eq!(leader.pool("a", "A! B").after(MINUTE).after(MINUTE).pool("a", "B A").tainted(), NO_RULES);
    let mut leader = Leader::new(json!({"identity": "uuid", "exempt": ["gpu.example.com/a/gpu-1"]}));
    assert_eq!(leader.pool("a", "A! B").after(MINUTE).pool("a", "B A!").tainted(), NO_RULES);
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
