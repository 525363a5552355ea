use std::sync::Arc;

use lazaret_core::devices::Slice;
use serde_json::{Value, json};
use std::time::Duration;

use super::fixtures::*;
use crate::model::inspection::fingerprint_text;

fn spec() -> Value {
    json!({"deviceSelector": {"selectors": [{"cel": {"expression": IS_FAULTY}}, {"plugin": {"name": "probe"}}]}})
}

/// What `node` publishes after judging this slice, with a match for each of `matches`.
fn inspection(node: &str, slice: Value, matches: &[&str]) -> Value {
    let slice: Arc<Slice> = parse(slice);
    let devices: Vec<_> =
        matches.iter().map(|name| json!({"name": name, "verdict": "match", "reason": "x8\nof x16"})).collect();
    let slices = json!([{"name": slice.name(), "fingerprint": fingerprint_text(&slice), "devices": devices}]);
    json!({
        "metadata": {"name": node, "ownerReferences": [{"kind": "Node", "uid": node}]},
        "spec": {"policies": [{"name": "p", "uid": "p-uid", "selector": policy("p", spec()).digest, "slices": slices}]},
    })
}

fn publish(leader: &mut Leader, inspection: Value) -> Vec<String> {
    leader.agents.insert(inspection["metadata"]["name"].as_str().unwrap().into(), parse(inspection.clone()));
    leader.tainted()
}

#[test]
fn a_node_is_believed_only_about_its_own_current_devices_and_the_current_policy() {
    let mut leader = Leader::new(spec());
    leader.pool("a", "A! B!").pool("b", "C");
    assert_eq!(publish(&mut leader, inspection("a", slice_json("a", "A! B!"), &["gpu-0"])), ["a/gpu-0"]);
    assert_eq!(leader.rules.values().next().unwrap().annotation("lazaret.dev/reason"), Some(r"x8\nof x16"));

    let opposite = |node| inspection(node, slice_json("a", "A! B!"), &["gpu-1"]);
    assert_eq!(publish(&mut leader, opposite("b")), ["a/gpu-0"]);
    assert_eq!(publish(&mut leader, inspection("a", slice_json("a", "B! A!"), &["gpu-1"])), ["a/gpu-0"]);
    for field in ["/spec/policies/0/uid", "/spec/policies/0/selector", "/metadata/ownerReferences/0/uid"] {
        let mut stale = opposite("a");
        *stale.pointer_mut(field).unwrap() = json!("earlier");
        assert_eq!(publish(&mut leader, stale), ["a/gpu-0"], "{field}");
    }
    let status = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    leader.engine.set_node("a", Some(parse(json!({"metadata": {"name": "a", "uid": "a"}, "status": status}))));
    assert_eq!(publish(&mut leader, opposite("a")), ["a/gpu-0"]);
    assert_eq!(leader.node("a", json!({})).tainted(), ["a/gpu-1"]);
}

#[test]
fn a_node_cannot_taint_what_the_cel_rules_out() {
    let mut leader = Leader::new(spec());
    leader.pool("a", "A B!");
    assert_eq!(publish(&mut leader, inspection("a", slice_json("a", "A B!"), &["gpu-0", "gpu-1"])), ["a/gpu-1"]);
}

#[test]
fn a_node_cannot_choose_the_reason_of_a_condition() {
    let mut leader = Leader::new(spec());
    let mut failing = inspection("a", slice_json("a", "A!"), &["gpu-0"]);
    failing["spec"]["policies"][0]["slices"][0]["devices"][0]["verdict"] = json!("unknown");
    failing["spec"]["policies"][0]["problem"] = json!({"reason": "not a reason", "message": "oops"});
    publish(leader.pool("a", "A!"), failing);
    assert_eq!(leader.problem(), "PluginFailed");
}

#[test]
fn matches_from_before_raise_after_was_lengthened_wait_for_it() {
    let with = |extra: Value| {
        let mut spec = spec();
        spec.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap());
        spec
    };
    let mut leader = Leader::new(with(json!({"mode": "DryRun"})));
    publish(leader.pool("a", "A!"), inspection("a", slice_json("a", "A!"), &["gpu-0"]));
    assert_eq!(leader.edit(with(json!({"raiseAfter": "10m"}))).after(MINUTE * 9).tainted(), NO_RULES);
    assert_eq!(leader.after(MINUTE).tainted(), ["a/gpu-0"]);
}

#[test]
fn a_device_that_is_settling_holds_its_own_taint_but_not_that_of_other_hardware() {
    let mut following = spec();
    (following["identity"], following["clearAfter"]) = (json!("uuid"), json!("1h"));
    let digest = policy("p", following.clone()).digest;
    let mut leader = Leader::new(following);
    for (devices, verdict, settling, expected) in [
        ("A!", "match", None, 1),
        ("A!", "unknown", Some("clear"), 1),
        ("B!", "unknown", Some("match"), 1),
        ("B!", "unknown", Some("clear"), 0),
    ] {
        let mut judged = inspection("a", slice_json("a", devices), &[]);
        judged["spec"]["policies"][0]["selector"] = json!(digest);
        judged["spec"]["policies"][0]["slices"][0]["devices"] =
            json!([{"name": "gpu-0", "verdict": verdict, "settling": settling}]);
        publish(leader.pool("a", devices), judged);
        assert_eq!(leader.after(MINUTE).tainted().len(), expected, "{devices} {settling:?}");
    }
}

fn with_mode(mode: &str) -> Value {
    let mut spec = spec();
    spec["mode"] = json!(mode);
    spec
}

#[test]
fn the_last_words_of_a_dead_agent_neither_taint_nor_release() {
    let mut leader = Leader::new(spec());
    publish(leader.pool("a", "A! B!"), inspection("a", slice_json("a", "A! B!"), &["gpu-0"]));
    let last_words = inspection("a", slice_json("a", "A! B!"), &["gpu-1"]);
    publish(leader.edit(with_mode("Paused")), last_words.clone());
    leader.agents.clear();
    assert_eq!(leader.after(Duration::from_secs(2)).edit(spec()).tainted(), ["a/gpu-0"]);
    let summary = leader.after(Duration::from_secs(15)).summary();
    assert_eq!((summary.tainted, summary.unknown, summary.silent_agents), (1, 2, 1));
    assert_eq!(publish(&mut leader, last_words), ["a/gpu-1"]);
}

#[test]
fn an_idle_agent_that_stops_writing_shows_within_five_minutes_but_not_for_the_leaders_own_outage() {
    let mut leader = Leader::new(spec());
    publish(leader.pool("a", "A"), inspection("a", slice_json("a", "A"), &[]));
    leader.agents.clear();
    assert_eq!(leader.after(MINUTE * 4).blind_for(HOUR).summary().silent_agents, 0);
    assert_eq!(leader.after(MINUTE).summary().silent_agents, 1);
}

#[test]
fn a_verdict_from_an_earlier_boot_counts_for_nothing() {
    let mut leader = Leader::new(spec());
    let node = json!({"metadata": {"name": "a", "uid": "a"}, "status": {"nodeInfo": {"bootID": "second"}}});
    leader.pool("a", "A!").engine.set_node("a", Some(parse(node)));
    leader.tainted();
    for (boot, expected) in [("first", 0), ("second", 1)] {
        let mut written = inspection("a", slice_json("a", "A!"), &["gpu-0"]);
        written["spec"]["heartbeat"] = json!({"time": leader.gates.wall_clock, "bootID": boot});
        assert_eq!(publish(&mut leader, written).len(), expected, "{boot}");
    }
}

#[test]
fn an_absent_signal_releases_nothing_and_counts_as_unknown_only_under_a_taint() {
    let mut leader = Leader::new(spec());
    publish(leader.pool("a", "A! B!"), inspection("a", slice_json("a", "A! B!"), &["gpu-0"]));
    let mut absent = inspection("a", slice_json("a", "A! B!"), &[]);
    let device = |name| json!({"name": name, "verdict": "unknown", "reason": "probe: absent: no exporter"});
    absent["spec"]["policies"][0]["slices"][0]["devices"] = json!([device("gpu-0"), device("gpu-1")]);
    assert_eq!(publish(&mut leader, absent), ["a/gpu-0"]);
    let summary = leader.summary();
    assert_eq!((summary.unknown, summary.absent), (1, 1));
    assert!(summary.unknown_sample.as_ref().unwrap().ends_with("/a/gpu-0: probe: absent: no exporter"));
}

#[test]
fn only_a_heartbeat_that_changes_nothing_and_that_nothing_waits_for_needs_no_decision() {
    let mut leader = Leader::new(spec());
    leader.pool("a", "A! B!");
    let beat = |leader: &Leader, second: i64, matches: &[&str]| {
        let mut written = inspection("a", slice_json("a", "A! B!"), matches);
        let time = leader.gates.wall_clock + jiff::SignedDuration::from_secs(second);
        written["spec"]["heartbeat"] = json!({"time": time});
        parse(written)
    };
    let is_routine = |leader: &mut Leader, second, matches: &[&str]| {
        let routine =
            leader.engine.take_if_routine(&beat(leader, second, matches), leader.now, leader.gates.wall_clock);
        routine.inspect(|routine| assert_eq!(*routine, crate::Routine::Heartbeat)).is_some()
    };
    assert!(!is_routine(&mut leader, 0, &[]), "the first");
    leader.engine.set_inspection("a", Some(beat(&leader, 0, &[])));
    leader.after(Duration::from_secs(200));
    assert!(!is_routine(&mut leader, 1, &["gpu-0"]), "a new verdict");
    assert!(is_routine(&mut leader, 1, &[]));
    leader.after(Duration::from_secs(200)).tainted();
    assert!(leader.engine.fleet().agents.silent().is_empty(), "a routine heartbeat still counts");

    leader.engine.pause_timers(leader.now);
    assert!(!is_routine(&mut leader, 2, &[]), "from a watch that was out of sync");
    leader.tainted();
    leader.engine.ping("a", leader.now, leader.gates.wall_clock).unwrap();
    assert!(!is_routine(&mut leader, 2, &[]), "after a ping");
    leader.after(Duration::from_secs(20)).tainted();
    assert!(!is_routine(&mut leader, 2, &[]), "from a silent agent");
}

#[test]
fn only_the_answer_of_a_node_that_was_and_is_healthy_can_wait_for_its_decision() {
    let answer = |second: i64, digest: &str, matches: &[&str]| {
        let mut written = inspection("a", slice_json("a", "A! B!"), matches);
        written["spec"]["heartbeat"] = json!({"time": jiff::Timestamp::from_second(second).unwrap()});
        if digest == "earlier" {
            written["spec"]["policies"][0]["selector"] = json!(digest);
        }
        written
    };
    let unknown_if_it_can_wait = |before: &[&str], after: Value| {
        let mut leader = Leader::new(spec());
        leader.pool("a", "A! B!").tainted();
        leader.engine.set_inspection("a", Some(parse(answer(0, "earlier", before))));
        leader.tainted();
        assert_eq!(leader.summary().unknown, 2);
        leader.engine.take_if_routine(&parse(after), leader.now, leader.gates.wall_clock).map(|routine| {
            assert_eq!(routine, crate::Routine::ClearVerdicts);
            leader.tainted();
            leader.summary().unknown
        })
    };
    assert_eq!(unknown_if_it_can_wait(&[], answer(1, "current", &[])), Some(0));
    assert_eq!(unknown_if_it_can_wait(&[], answer(1, "current", &["gpu-0"])), None);
    assert_eq!(unknown_if_it_can_wait(&["gpu-0"], answer(1, "current", &[])), None);
    for (field, value) in [
        ("acknowledged", json!({"record": "2026-01-01T00:00:00Z"})),
        ("problem", json!({"reason": "PluginMissing", "message": ""})),
        ("packedSlices", json!([{"name": "other", "fingerprint": "1", "verdicts": "M"}])),
    ] {
        let mut after = answer(1, "current", &[]);
        after["spec"]["policies"][0][field] = value;
        assert_eq!(unknown_if_it_can_wait(&[], after), None, "{field}");
    }
}
