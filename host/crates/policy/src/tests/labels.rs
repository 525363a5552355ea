use serde_json::{Value, json};

use super::fixtures::*;

#[test]
fn a_nodes_change_calls_for_a_decision_unless_it_is_a_label_that_changes_no_selection() {
    let calls_for_decision = |change: fn(&mut Value)| {
        let mut leader = Leader::new(json!({"nodeSelector": {"matchLabels": {"pool": "train"}}}));
        assert_eq!(leader.pool("a", "A!").node("a", json!({"pool": "train"})).tainted(), ["a/gpu-0"]);
        let mut node = json!({"metadata": {"name": "a", "uid": "a", "labels": {"pool": "train"}}});
        change(&mut node);
        leader.engine.set_node("a", Some(parse(node)))
    };
    assert!(!calls_for_decision(|node| node["metadata"]["labels"]["rack"] = json!("7")));
    assert!(calls_for_decision(|node| node["metadata"]["labels"]["pool"] = json!("serve")));
    assert!(calls_for_decision(|node| node["metadata"]["uid"] = json!("another")));
    assert!(calls_for_decision(|node| node["spec"] = json!({"taints": [{"key": "a", "effect": "NoSchedule"}]})));
    assert!(calls_for_decision(|node| node["status"] = json!({"nodeInfo": {"bootID": "2"}})));
}
