//! `lazaret plugin run` with reporting plugins.

use std::fs;

use lazaret_tests::{Sysfs, lazaret, paths, scratch};
use serde_json::json;

use super::NODE;

#[tokio::test]
async fn system_reads_this_machine() {
    let plugin = paths::plugin("system");
    let output = lazaret(&["plugin", "run", paths::text(&plugin), "--host-root", "/", "-o", "json"]).await.json();
    let fields = output["report"]["fields"].as_array().unwrap();
    let labels = &fields.iter().find(|field| field["name"] == "labels").unwrap()["value"];
    let number =
        |name: &str| labels[format!("lazaret.dev/{name}")].as_str().map_or(0, |text| text.parse::<u64>().unwrap());

    let cpus = fs::read_to_string("/proc/stat").unwrap().lines().filter(|line| line.starts_with("cpu")).count() - 1;
    let memory = rustix::system::sysinfo();
    let nodes = (0..1024).filter(|id| fs::exists(format!("/sys/devices/system/node/node{id}")).unwrap()).count();
    let expected = [cpus as u64, (memory.totalram * u64::from(memory.mem_unit)) >> 30, nodes as u64];
    assert_eq!(["cpus", "memory-gib", "numa-nodes"].map(number), expected);
}

#[tokio::test]
async fn the_folder_of_shipped_plugins_runs_with_no_devices_and_no_config() {
    let needs_a_config = paths::plugin("driver-taints");
    let folder = paths::text(needs_a_config.parent().unwrap());
    let output = lazaret(&["plugin", "run", folder, "--host-root", "/", "--node", NODE]).await.success();
    assert!(output.contains("lazaret.dev/cpus"), "{output}");
}

#[tokio::test]
async fn a_run_shows_what_would_be_written_and_what_would_not() {
    let folder = scratch();
    let root = folder.path();
    let features = "rack=r7\ntaken=ours\nbad=a b\nvendor.io/x";
    Sysfs::new(root).write("/etc/kubernetes/node-feature-discovery/features.d/site", features);
    let stored = root.join("node.json");
    let labels = json!({"feature.node.kubernetes.io/taken": "theirs"});
    fs::write(
        &stored,
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}}).to_string(),
    )
    .unwrap();
    let paths =
        [paths::plugin("feature-files"), paths::plugin("node-reporter"), stored, root.into(), root.join("state")];
    let [source, reporter, stored, root, state] = paths.each_ref().map(|path| paths::text(path));
    let run = ["plugin", "run", source, reporter, "--node", NODE, "-f", stored, "--host-root", root, "--state", state];

    let report = lazaret(&[&run[..], &["-o", "json"]].concat()).await.json()["report"].take();
    let metadata = json!({"name": NODE, "labels": {"feature.node.kubernetes.io/rack": "r7"}});
    assert_eq!(report["objects"], json!([{"apiVersion": "v1", "kind": "Node", "metadata": metadata}]));
    let reasons = [
        "[feature.node.kubernetes.io/bad]: expected at most 63",
        "another writer has set it",
        "the reporter's grants.write",
    ];
    let warnings = report["warnings"].as_array().unwrap().iter().map(|warning| warning.as_str().unwrap());
    let matching = warnings
        .zip(reasons)
        .filter(|(warning, reason)| warning.contains(reason) && warning.contains("from feature-files"));
    assert_eq!(matching.count(), 3, "{report:#}");

    let for_people = lazaret(&run).await.success();
    assert!(
        for_people.contains("feature.node.kubernetes.io/rack: r7") && for_people.contains("warning: v1 Node"),
        "{for_people}"
    );
}
