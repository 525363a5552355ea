//! The device tracker, and the commands that read devices, on real API servers.

mod agent;
mod commands;
mod faults;
mod rules;

use lazaret::devices::Tracker;
use lazaret_tests::eventually_eq;
use serde_json::{Value, json};

/// A rule whose taint's key is its name.
fn rule(name: &str, selector: Value) -> Value {
    json!({
        "apiVersion": "resource.k8s.io/v1alpha3", "kind": "DeviceTaintRule", "metadata": {"name": name},
        "spec": {"deviceSelector": selector, "taint": {"key": name, "effect": "NoSchedule"}},
    })
}

/// Every taint, as `POOL/DEVICE:KEY`.
fn taints(tracker: &Tracker) -> Vec<String> {
    let mut found = Vec::new();
    for patched in tracker.list() {
        let slice = patched.slice();
        for (index, device) in slice.devices().iter().enumerate() {
            found
                .extend(patched.taints(index).map(|taint| format!("{}/{}:{}", slice.pool(), device.name(), taint.key)));
        }
    }
    found
}

async fn expect_taints(tracker: &Tracker, expected: &[&str]) {
    eventually_eq("the tracker's taints", expected, async || taints(tracker)).await;
}

async fn synced(tracker: &Tracker) {
    eventually_eq("the first sync", true, async || tracker.has_synced()).await;
}
