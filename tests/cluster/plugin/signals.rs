//! The kernel log, exporters, taints and acknowledgements, from the outside to a plugin and back.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use http::Method;
use lazaret_tests::objects::RECORDS;
use lazaret_tests::{eventually, lazaret, scratch, stand_ins};
use tempfile::TempDir;

use super::*;

fn record(number: u64, text: &str) -> String {
    format!("3,{number},{},-;{text}\n", number * 1000)
}

fn noise(numbers: Range<u64>) -> String {
    numbers.map(|number| record(number, &format!("noise {number:0200}"))).collect()
}

fn append(path: &Path, text: &str) {
    std::fs::File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn install(agent: &Agent, settings: &Value) {
    agent.put("signals.yaml", settings.to_string());
    agent.put("signals.wasm", std::fs::read(paths::guest("signals")).unwrap());
}

async fn until_tainted(cluster: &Cluster, expected: &[&str]) {
    eventually_eq("the tainted devices", expected, async || {
        let mut targets: Vec<_> = cluster.list(objects::RULES).await.iter().map(objects::target).collect();
        targets.sort();
        targets
    })
    .await;
}

/// Waits until the node's only policy lists exactly these devices, each with these words in its verdict and reason.
async fn until_listed(cluster: &Cluster, expected: &[(&str, &str)]) -> Value {
    eventually(&format!("the node lists {expected:?}"), async || {
        let policy = cluster.get(objects::INSPECTIONS, NODE).await?["spec"]["policies"][0].clone();
        let devices = policy["slices"].get(0)?["devices"].as_array().cloned().unwrap_or_default();
        let fits = |(device, (name, words)): (&Value, &(&str, &str))| {
            device["name"] == *name && format!("{} {}", device["verdict"], device["reason"]).contains(words)
        };
        (devices.len() == expected.len() && devices.iter().zip(expected).all(fits)).then_some(policy)
    })
    .await
}

#[tokio::test]
async fn a_record_wakes_its_selector_and_lost_state_with_a_wrapped_log_releases_nothing() {
    let (cluster, _) = one_node("all").await;
    let folder = scratch();
    let log = folder.path().join("kmsg");
    let mut agent = Agent::new(&cluster.kubeconfig(), &["--node", NODE, "--kernel-log", paths::text(&log)]);
    install(&agent, &json!({"interval": "1h", "grants": {"kernelLog": true}}));
    cluster.apply(&policy("log", "signals", json!({"log": "fault on "}))).await;
    agent.start();
    until_listed(&cluster, &[("gpu-0", "No such file"), ("gpu-1", "No such file")]).await;
    append(&log, &(noise(0..2) + "11,2,2000,-;fault on gpu-0\n"));
    until_listed(&cluster, &[]).await;
    append(&log, &record(3, "fault on gpu-1"));
    until_tainted(&cluster, &["n1/gpu-1"]).await;

    agent.stop().await;
    std::fs::remove_dir_all(agent.state().join("plugins")).unwrap();
    std::fs::write(&log, noise(50..52)).unwrap();
    agent.start();
    until_listed(&cluster, &[("gpu-1", "50 or more kernel log records were lost")]).await;
    assert_eq!(agent.metric("lazaret_kernel_log_lost_records_total", &[]).await, 50.0);
    until_tainted(&cluster, &["n1/gpu-1"]).await;
}

#[tokio::test]
async fn an_acknowledgement_covers_earlier_records_only_whatever_its_clock_and_after_lost_state() {
    let (cluster, _) = one_node("node").await;
    let folder = scratch();
    let log = folder.path().join("kmsg");
    append(&log, &(record(0, "fault on gpu-0") + &record(1, "fault on gpu-1")));
    let flags = ["--role", "node", "--node", NODE, "--kernel-log", paths::text(&log)];
    let mut agent = Agent::new(&cluster.kubeconfig(), &flags);
    install(&agent, &json!({"interval": "1h", "grants": {"kernelLog": true}}));
    cluster.apply(&policy("log", "signals", json!({"log": "fault on "}))).await;
    let spec = json!({"driver": objects::DRIVER, "device": format!("{}/{NODE}/gpu-0", objects::DRIVER)});
    let record_object =
        json!({"apiVersion": "lazaret.dev/v1alpha1", "kind": "DeviceRecord", "metadata": {"name": "r"}, "spec": spec});
    cluster.apply(&record_object).await;
    let set_status = async |status: Value| {
        let mut object = cluster.get(RECORDS, "r").await.unwrap();
        object["status"] = status;
        cluster.request(Method::PUT, &format!("{RECORDS}/r/status"), Some(&object)).await.unwrap();
    };
    set_status(json!({"phase": "Quarantined", "node": NODE})).await;
    agent.start();
    until_listed(&cluster, &[("gpu-0", "match"), ("gpu-1", "match")]).await;

    let ahead = "2999-01-01T00:00:00Z";
    set_status(json!({"phase": "Quarantined", "node": NODE, "acknowledged": ahead})).await;
    assert_eq!(until_listed(&cluster, &[("gpu-1", "match")]).await["acknowledged"], json!({"r": ahead}));

    agent.stop().await;
    std::fs::remove_dir_all(agent.state().join("plugins")).unwrap();
    append(&log, &record(2, "fault on gpu-0"));
    agent.start();
    until_listed(&cluster, &[("gpu-0", "match"), ("gpu-1", "match")]).await;
}

#[tokio::test]
async fn an_exporter_is_absent_until_its_pod_runs_on_the_node() {
    let (port, _exporter) = stand_ins::exporter("bad{device=\"gpu-0\"} 0\nbad{device=\"gpu-1\"} 1\n").await;
    let pods = json!({"namespace": "default", "labels": {"app": "x"}, "port": port});
    let (cluster, mut agent) = one_node("node").await;
    install(&agent, &json!({"interval": "200ms", "grants": {"exporters": [{"name": "x", "pods": pods}]}}));
    cluster.apply(&policy("metric", "signals", json!({"exporter": "x"}))).await;
    agent.start();
    let absent = "absent: exporter x: this node has no pod with app=x";
    until_listed(&cluster, &[("gpu-0", absent), ("gpu-1", absent)]).await;

    let metadata = json!({"name": "exporter", "namespace": "default", "labels": {"app": "x"}});
    let spec = json!({"nodeName": NODE, "containers": [{"name": "a", "image": "a"}]});
    let mut pod = cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await;
    until_listed(&cluster, &[("gpu-0", "is running"), ("gpu-1", "is running")]).await;
    pod["status"] = json!({"phase": "Running", "podIP": "127.0.0.1"});
    cluster.request(Method::PUT, "/api/v1/namespaces/default/pods/exporter/status", Some(&pod)).await.unwrap();
    until_listed(&cluster, &[("gpu-1", "match")]).await;
}

/// A folder with the plugin and one node's devices, for commands.
struct Offline(TempDir);

impl Offline {
    fn new(settings: &Value) -> Self {
        let offline = Self(scratch());
        offline.write("signals.wasm", std::fs::read(paths::guest("signals")).unwrap());
        offline.write("signals.yaml", settings.to_string());
        offline.write("slice.json", objects::gpus(NODE, &[false, false]).to_string());
        offline
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        paths::text(&path).into()
    }

    /// Each device's verdict and reason, and what the command warned of.
    async fn run(&self, config: Value, flags: &[&str]) -> (Vec<String>, String) {
        let root = paths::text(self.0.path());
        let (slice, state, config) = (format!("{root}/slice.json"), format!("{root}/state"), config.to_string());
        let common = ["plugin", "run", root, "-f", &slice, "--host-root", root, "--state", &state, "-o", "json"];
        let output = lazaret(&[&common[..], &["--config", &config], flags].concat()).await;
        let (warnings, results) = (output.stderr.clone(), output.json());
        let row = |row: &Value| format!("{}: {}", row["verdict"].as_str().unwrap(), row["reason"].as_str().unwrap());
        (results["verdicts"].as_array().unwrap().iter().map(row).collect(), warnings)
    }
}

#[tokio::test]
async fn commands_find_a_fault_in_more_log_than_fits_in_memory_or_in_one_call() {
    let offline = Offline::new(&json!({"limits": {"timeout": "3s"}, "grants": {"kernelLog": true}}));
    assert_eq!(
        offline.run(json!({"log": "fault on "}), &[]).await.0,
        ["unknown: absent: no --kernel-log was given"; 2]
    );

    let slow = offline.write("slow", noise(0..3500) + &record(3500, "fault on gpu-1"));
    let verdicts = offline.run(json!({"slowLog": "fault on "}), &["--kernel-log", &slow]).await.0;
    assert_eq!(verdicts, ["clear: tainted: Some(false), lost: 0", "match: tainted: Some(false), lost: 0"]);

    let flood = offline.write("flood", noise(0..100) + &record(100, "fault on gpu-0") + &noise(101..25_000));
    let policy = offline.write("policy.json", policy("log", "signals", json!({"log": "fault on "})).to_string());
    let (node, root) = (offline.write("node.json", objects::node(NODE).to_string()), paths::text(offline.0.path()));
    let inputs = ["plan", "--offline", "-f", &policy, "-f", &node, "-f", &format!("{root}/slice.json")];
    let plan =
        lazaret(&[&inputs[..], &["--plugins", root, "--node", NODE, "--kernel-log", &flood]].concat()).await.success();
    assert!(plan.contains("n1/gpu-0") && !plan.contains("n1/gpu-1"), "{plan}");
}

#[tokio::test]
async fn a_narrow_grant_is_warned_of_and_what_it_hides_is_no_clear() {
    let offline = Offline::new(&json!({"grants": {"files": ["/faults/a*", "/large"]}}));
    std::fs::create_dir(offline.0.path().join("faults")).unwrap();
    let (verdicts, warnings) = offline.run(json!({"folder": "/faults"}), &[]).await;
    assert_eq!(verdicts, ["clear: listed"; 2]);
    assert!(warnings.contains("signals.yaml") && warnings.contains("files: /faults/*, kernelLog"), "{warnings}");
    offline.write("faults/b", "");
    let hidden = "unknown: grants.files hides what the plugin wants to read in /faults";
    assert_eq!(offline.run(json!({"folder": "/faults"}), &[]).await.0, [hidden; 2]);

    offline.write("large", "x".repeat(2 << 20) + "bad");
    assert_eq!(offline.run(json!({"tail": "/large"}), &[]).await.0, ["match: read"; 2]);
}

#[tokio::test]
async fn a_panic_on_one_device_leaves_the_log_to_its_neighbours() {
    let offline = Offline::new(&json!({"grants": {"kernelLog": true}, "limits": {"timeout": "1m"}}));
    let devices = ["gpu-0", "panic", "gpu-1"].map(|name| json!({"name": name}));
    let slice = offline.write("slice.json", objects::slice(NODE, devices.into()).to_string());
    let root = paths::text(offline.0.path());
    // The second log has lost the first fault, so only the state can know of it.
    for (log, expected) in [
        (record(0, "fault on gpu-1"), ["clear", "unknown", "match"]),
        (record(1, "fault on gpu-0"), ["match", "unknown", "match"]),
    ] {
        let (log, state) = (offline.write("kmsg", log), format!("{root}/state"));
        let flags = ["--kernel-log", &log, "--state", &state, "--config", "log: 'fault on '", "-o", "json"];
        let output = lazaret(&[&["plugin", "run", root, "-f", &slice], &flags[..]].concat()).await;
        let verdicts = output.stdout.parse::<Value>().unwrap()["verdicts"].take();
        assert_eq!([0, 1, 2].map(|index| verdicts[index]["verdict"].clone()), expected, "{verdicts}");
        assert!(output.code == Some(1) && output.stderr.contains("n1/panic)"), "{}", output.stderr);
    }
}
