//! Finds what a release's output had and today's lacks.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

/// Whether a member of the object at `path` differs between two builds or two runs. Only its type is then compared.
fn varies(path: &str, key: &str, object: &Map<String, Value>) -> bool {
    match key {
        "sha256" | "resourceVersion" | "lastTransitionTime" | "creationTimestamp" | "timeAdded" => true,
        // A plugin's version goes up with each release, and its file is in a temporary folder.
        "version" | "source" => object.contains_key("sha256"),
        "time" => path.ends_with(".heartbeat"),
        _ => false,
    }
}

/// Each place where `new` lacks or contradicts `old`. Members and list items may be added or reordered, and
/// sentences reworded.
pub fn losses(path: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let member = |(key, old): (&String, &Value)| match new.get(key) {
                None => vec![format!("{path}.{key} is gone")],
                Some(Value::String(_)) if old.is_string() && varies(path, key, new) => vec![],
                Some(new) => losses(&format!("{path}.{key}"), old, new),
            };
            old.iter().flat_map(member).collect()
        }
        (Value::Array(old), Value::Array(new)) => {
            let item = |(index, old)| {
                let path = format!("{path}[{index}]");
                let closest = new.iter().map(|new| losses(&path, old, new)).min_by_key(Vec::len);
                closest.unwrap_or_else(|| vec![format!("{path} is gone")])
            };
            old.iter().enumerate().flat_map(item).collect()
        }
        (Value::String(old), Value::String(new)) if old != new => match (embedded(old), embedded(new)) {
            (Some(old), Some(new)) => losses(path, &old, &new),
            (None, _) if old.contains(' ') && !new.is_empty() => vec![],
            _ => vec![format!("{path} was {old:?}, and is {new:?}")],
        },
        _ if old == new => vec![],
        _ => vec![format!("{path} was {old}, and is {new}")],
    }
}

/// The object in a string, such as the record of reported fields.
fn embedded(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(Value::is_object)
}

/// The lines of `old` that are not in `new`.
pub fn lost_lines(old: &str, new: &BTreeSet<String>) -> Vec<String> {
    assert!(!old.is_empty(), "the release's list is empty");
    old.lines().filter(|line| !new.contains(*line)).map(str::to_owned).collect()
}

#[test]
fn a_time_or_a_source_may_differ_only_in_a_heartbeat_or_a_plugin() {
    let object = |text| {
        let (plugin, event) = (json!({"sha256": "0", "source": text}), json!({"time": text, "source": text}));
        json!({"heartbeat": {"time": text}, "plugin": plugin, "event": event})
    };
    let mut lost = losses("", &object("a"), &object("b"));
    lost.sort();
    assert_eq!(lost, [r#".event.source was "a", and is "b""#, r#".event.time was "a", and is "b""#]);
}

#[test]
fn additions_and_rewording_pass_and_every_other_change_is_a_loss() {
    let old = json!({"list": [{"count": 1, "state": "Ready"}], "reason": "it is hot", "record": r#"{"owns":["a"]}"#});
    let grown = json!({
        "list": [{"count": 2}, {"count": 1, "state": "Ready", "new": true}],
        "reason": "too hot", "record": r#"{"owns":["b","a"]}"#, "new": 1,
    });
    assert_eq!(losses("", &old, &grown), [""; 0]);
    for (pointer, changed) in [
        ("/list", json!([])),
        ("/list/0", json!({"total": 1, "state": "Ready"})),
        ("/list/0/count", json!(2)),
        ("/list/0/count", json!("1")),
        ("/list/0/state", json!("ready")),
        ("/reason", json!(["it is hot"])),
        ("/record", json!(r#"{"owns":["b"]}"#)),
    ] {
        let mut new = old.clone();
        *new.pointer_mut(pointer).unwrap() = changed;
        assert_eq!(losses("", &old, &new).len(), 1, "{new}");
    }
}
