use lazaret_sdk::mock::{self, Host};

use super::*;

const NODES: &str = "/sys/devices/system/node";

/// Two sockets, and memory with no CPUs under a number that leaves a gap.
fn machine() -> Host {
    let host = Host::new();
    host.file("/proc/meminfo", "MemTotal:       201326592 kB\nMemFree: 1 kB\n")
        .file("/sys/devices/system/cpu/online", "0-63\n");
    host.file(&format!("{NODES}/online"), "0-1,8\n");
    for (id, cpus, distance) in [(0, "0-15,32-47", "10 21 30"), (1, "16-31,48-63", "21 10 30"), (8, "", "30 30 10")] {
        host.file(&format!("{NODES}/node{id}/cpulist"), format!("{cpus}\n"))
            .file(&format!("{NODES}/node{id}/distance"), format!("{distance}\n"))
            .file(&format!("{NODES}/node{id}/meminfo"), format!("\nNode {id} MemTotal:       67108864 kB\n"))
            .file(&format!("{NODES}/node{id}/hugepages/hugepages-2048kB/nr_hugepages"), "512\n")
            .file(&format!("{NODES}/node{id}/hugepages/hugepages-1048576kB/nr_hugepages"), "0\n");
    }
    for (cpu, package) in [(0, "0\n"), (16, "1\n")] {
        host.file(&format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"), package);
    }
    for (parent, name, speed) in
        [("pci0", "eth0", "1000"), ("pci0", "eth1", "4294967295"), ("virtual", "veth0", "10000")]
    {
        host.file(&format!("/sys/devices/{parent}/net/{name}/speed"), speed)
            .link(&format!("/sys/class/net/{name}"), &format!("../../devices/{parent}/net/{name}"));
    }
    host.file("/sys/class/net/bonding_masters", "");
    host
}

/// The labels, the properties and the zones.
fn collect() -> [Json; 3] {
    let contents = System::default().collect().unwrap();
    let fields: Vec<Json> =
        contents.iter().flat_map(|content| &content.fields).map(|field| field.parse().unwrap()).collect();
    fields.try_into().unwrap()
}

fn all_labels() -> Json {
    json!({
        "lazaret.dev/numa-nodes": "3", "lazaret.dev/cpus": "64", "lazaret.dev/memory-gib": "192",
        "lazaret.dev/nic-mbps": "1000", "lazaret.dev/hugepages-2Mi": "1536",
    })
}

#[test]
fn a_machine_is_described_to_both_kinds() {
    machine();
    let [labels, properties, zones] = collect();
    assert_eq!(labels, all_labels());
    let expected = [("numa", "3"), ("cpu", "64"), ("memory", "192Gi"), ("nbw", "1k"), ("hugepages-2Mi", "3Gi")];
    assert_eq!(
        properties,
        json!(expected.map(|(name, amount)| json!({"propertyName": name, "propertyQuantity": amount})))
    );
    assert_eq!([&zones[0]["type"], &zones[0]["name"], &zones[0]["resources"]["capacity"]["cpu"]], ["Numa", "8", "0"]);
    let numa = json!({"type": "Numa", "name": "1", "attributes": [{"name": "numa_distance", "value": "21,10,30"}], "resources": {
        "capacity": {"cpu": "32", "memory": "64Gi", "hugepages-2Mi": "1Gi"},
        "allocatable": {"cpu": "32", "memory": "63Gi", "hugepages-2Mi": "1Gi"},
    }});
    assert_eq!(zones[2], json!({"type": "Socket", "name": "1", "children": [numa]}));
}

#[test]
fn a_missing_file_drops_only_its_own_fact() {
    for (path, label) in [
        ("/proc/meminfo", "memory-gib"),
        ("/sys/devices/system/cpu/online", "cpus"),
        ("/sys/devices/pci0/net/eth0/speed", "nic-mbps"),
        ("/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages", "hugepages-2Mi"),
        ("/sys/devices/system/node/node1/cpulist", "none"),
    ] {
        let host = machine();
        collect();
        host.remove(path);
        let mut expected = all_labels();
        expected.as_object_mut().unwrap().remove(&format!("lazaret.dev/{label}"));
        assert_eq!(collect()[0], expected, "{path}");
    }
}

#[test]
fn a_file_that_turns_unreadable_or_garbled_keeps_its_last_reading() {
    let host = machine();
    let before = collect();
    host.unreadable("/proc/meminfo")
        .file(&format!("{NODES}/node0/cpulist"), "9-3")
        .file(&format!("{NODES}/node1/distance"), "");
    assert_eq!(collect(), before);
    assert_eq!(host.logs().len(), 3, "{:?}", host.logs());
}

#[test]
fn a_machine_with_no_files_has_no_facts() {
    Host::new();
    assert_eq!(collect(), [json!({}), json!([]), json!([])]);
}

#[test]
fn the_custom_resource_can_be_turned_off() {
    machine();
    let contents = mock::plugin::<System>(json!({"customNodeResource": false})).unwrap().collect().unwrap();
    assert_eq!(contents.iter().map(|content| &content.kind).collect::<Vec<_>>(), [&Kind::node()]);
}
