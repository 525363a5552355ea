//! `plan --offline`, `explain -f`, `crds`, and `run` with no cluster.

use serde_json::{Value, json};

use crate::support::{Output, lazaret, lazaret_with_input};

const SLICES: &str = "tests/data/slices";
const OLD_DRIVER: &str = r#"
apiVersion: lazaret.dev/v1alpha1
kind: DeviceTaintPolicy
metadata: {name: old-driver}
spec:
  deviceSelector:
    driver: gpu.nvidia.com
    selectors:
    - cel: {expression: 'device.attributes["gpu.nvidia.com"].driverVersion.isLessThan(semver("580.95.5"))'}
  taint: {key: example.com/driver, value: old, effect: NoSchedule}
  maxTainted: 3
  raiseAfter: 1h
"#;

fn plan(policy: impl AsRef<[u8]>, more: &[&str]) -> Output {
    lazaret_with_input(&[&["plan", "--offline", "-f", "-", "-f"], more].concat(), policy.as_ref())
}

fn plan_json(policy: impl AsRef<[u8]>) -> Value {
    plan(policy, &["tests/data/slices/01-nvidia-full.yaml", "-o", "json"]).json()
}

#[test]
fn plan_gives_each_devices_taints_and_verdicts_and_the_rules() {
    let plan = plan_json(OLD_DRIVER);
    assert_eq!(plan["devices"][0]["id"], "gpu.nvidia.com/gpu-a01/gpu-0");
    assert_eq!(
        plan["devices"][0]["taints"],
        json!([{"key": "example.com/driver", "value": "old", "effect": "NoSchedule"}])
    );
    let column = |pick: fn(&Value) -> Value| Value::from_iter(plan["devices"].as_array().unwrap().iter().map(pick));
    // 580.105.8 is newer than 580.95.5, although it sorts first as text.
    assert_eq!(
        column(|it| it["verdicts"][0]["verdict"].clone()),
        json!(["match", "match", "match", "match", "clear", "clear"])
    );
    assert_eq!(column(|it| json!(it["taints"].as_array().unwrap().len())), json!([1, 1, 1, 0, 0, 0]));
    assert_eq!(plan["heldBack"][0]["target"], "gpu.nvidia.com/gpu-a01/gpu-3");
    assert_eq!(plan["rules"].as_array().unwrap().len(), 3);
    assert_eq!(plan["rules"][2]["kind"], "DeviceTaintRule");
    assert_eq!(
        plan["rules"][2]["spec"]["deviceSelector"],
        json!({"driver": "gpu.nvidia.com", "pool": "gpu-a01", "device": "gpu-2"})
    );
}

#[test]
fn planning_on_top_of_a_plans_own_rules_changes_nothing_and_explain_traces_them() {
    let first = plan_json(OLD_DRIVER);
    let both = format!("{OLD_DRIVER}---\n{}\n", json!({"apiVersion": "v1", "kind": "List", "items": first["rules"]}));
    let second = plan_json(&both);
    assert_eq!((&second["added"], &second["removed"]), (&json!([]), &json!([])));
    assert_eq!((&second["rules"], &second["devices"]), (&first["rules"], &first["devices"]));
    assert_eq!(plan_json(both.replace("raiseAfter: 1h", "mode: DryRun"))["removed"].as_array().unwrap().len(), 3);

    let text =
        lazaret_with_input(&["explain", "gpu.nvidia.com/gpu-a01/gpu-0", "-f", "-", SLICES], both.as_bytes()).stdout;
    assert!(
        text.contains("Policy:     old-driver") && text.contains("isLessThan") && text.contains("spec.exempt"),
        "{text}"
    );
}

#[test]
fn a_policy_saved_on_windows_plans_the_same() {
    let saved = format!("\u{feff}---\n{OLD_DRIVER}---\n").replace('\n', "\r\n");
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(plan_json(utf16), plan_json(OLD_DRIVER));
}

#[test]
fn a_policy_that_matches_everything_covers_every_fixture_device_once() {
    let everything = json!({
        "apiVersion": "lazaret.dev/v1alpha1", "kind": "DeviceTaintPolicy", "metadata": {"name": "all"},
        "spec": {"deviceSelector": {}, "taint": {"key": "all", "effect": "NoSchedule"}, "maxTainted": "100%"},
    });
    let plan = plan(everything.to_string(), &[SLICES, "-o", "json"]).json();
    let listed = lazaret(&["devices", "-f", SLICES, "-o", "json"]).json();
    assert_eq!(plan["devices"].as_array().unwrap().len(), listed.as_array().unwrap().len());
    for (planned, device) in plan["devices"].as_array().unwrap().iter().zip(listed.as_array().unwrap()) {
        let added = planned["taints"].as_array().unwrap().len() - device["taints"].as_array().unwrap().len();
        assert_eq!((&planned["id"], added), (&device["id"], usize::from(device["poolComplete"] == true)));
    }
}

#[test]
fn a_mistake_in_a_policy_is_refused_by_file_and_field() {
    for (right, wrong, words) in [
        ("selectors:", "selecters:", &["selecters", "selectors"][..]),
        ("  raiseAfter", "raiseAfter", &["raiseAfter"]),
        ("maxTainted: 3", "", &["maxTainted"]),
        ("maxTainted: 3", "maxTainted: 300%", &["old-driver", "spec.maxTainted"]),
        ("driver: gpu.nvidia.com", "driver: ''", &["spec.deviceSelector.driver"]),
        ("isLessThan", "isLessThen", &["selectors[0].cel.expression", "^"]),
        ("v1alpha1", "v1", &["apiVersion"]),
        ("DeviceTaintPolicy", "ConfigMap", &["no DeviceTaintPolicy"]),
    ] {
        plan(OLD_DRIVER.replace(right, wrong), &[SLICES]).assert_fails(2, words);
    }
}

#[test]
fn without_its_plugin_a_policy_is_unknown_and_plans_no_rule() {
    let policy = OLD_DRIVER.replace("    - cel", "    - plugin: {name: absent}\n    - cel");
    let plan = plan(&policy, &["tests/data/slices/01-nvidia-full.yaml", "--plugins", SLICES, "-o", "json"]).json();
    assert_eq!((&plan["rules"], &plan["devices"][0]["verdicts"][0]["verdict"]), (&json!([]), &json!("unknown")));
    assert_eq!(plan["policies"][0]["problem"]["reason"], "PluginMissing");
}

#[test]
fn crds_prints_every_kind() {
    let crds = lazaret(&["crds", "-o", "json"]).json();
    let kinds: Vec<_> =
        crds["items"].as_array().unwrap().iter().map(|crd| crd["spec"]["names"]["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds[..2], ["DeviceTaintPolicy", "NodeInspection"]);
    assert_eq!(lazaret(&["crds"]).stdout.matches("kind: CustomResourceDefinition").count(), kinds.len());
}

#[test]
fn run_says_what_to_do_without_a_usable_kubeconfig() {
    lazaret(&["run"]).assert_fails(1, &["found no cluster", "--kubeconfig"]);
    lazaret(&["run", "--kubeconfig", "absent.yaml"]).assert_fails(2, &["absent.yaml", "--kubeconfig"]);
    lazaret(&["run", "--kubeconfig", "LICENSE"]).assert_fails(2, &["cannot read the kubeconfig LICENSE"]);
    lazaret(&["run", "--role", "node"]).assert_fails(2, &["--node"]);
    lazaret(&["run", "--host-root", "absent"]).assert_fails(2, &["--host-root absent"]);
}
