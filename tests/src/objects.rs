//! API paths, and the objects that many tests need.

use serde_json::{Value, json};

pub const CLASSES: &str = "/apis/resource.k8s.io/v1/deviceclasses";
pub const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub const EVENTS: &str = "/apis/events.k8s.io/v1/namespaces/default/events";
pub const INSPECTIONS: &str = "/apis/lazaret.dev/v1alpha1/nodeinspections";
pub const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const POLICIES: &str = "/apis/lazaret.dev/v1alpha1/devicetaintpolicies";
pub const RECORDS: &str = "/apis/lazaret.dev/v1alpha1/devicerecords";
pub const RULES: &str = "/apis/resource.k8s.io/v1alpha3/devicetaintrules";
pub const SLICES: &str = "/apis/resource.k8s.io/v1/resourceslices";

/// The driver of [`slice()`], and the name of [`class`].
pub const DRIVER: &str = "gpu.example.com";

/// Reads YAML documents.
pub fn parse(documents: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(documents).unwrap_or_else(|error| panic!("{error}"))
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// The object's API path. A namespaced object must name its namespace.
pub fn path_of(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    format!("/{root}/{version}{}/{plural}/{}", namespace.unwrap_or_default(), name(object))
}

/// A Ready node with 8 CPUs and 32 GiB.
pub fn node(name: &str) -> Value {
    let resources = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// The PCI address of [`gpu`] number `index`.
pub fn gpu_address(index: usize) -> String {
    format!("0000:{:02x}:00.0", 0x11 + 2 * index)
}

/// The device `gpu-INDEX`, with the attributes `uuid`, `faulty` and a PCI address.
pub fn gpu(index: usize, uuid: &str, faulty: bool) -> Value {
    json!({"name": format!("gpu-{index}"), "attributes": {
        "uuid": {"string": uuid},
        "faulty": {"bool": faulty},
        "resource.kubernetes.io/pciBusID": {"string": gpu_address(index)},
    }})
}

/// A whole pool in one slice. Slice and pool are named after the node.
pub fn slice(node: &str, devices: Vec<Value>) -> Value {
    json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": node},
        "spec": {
            "driver": DRIVER, "nodeName": node, "devices": devices,
            "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        },
    })
}

/// A [`slice()`] with one [`gpu`] for each entry, whose UUID is `NODE-INDEX`.
pub fn gpus(node: &str, faulty: &[bool]) -> Value {
    slice(
        node,
        faulty.iter().enumerate().map(|(index, faulty)| gpu(index, &format!("{node}-{index}"), *faulty)).collect(),
    )
}

/// The class of every device of [`DRIVER`].
pub fn class() -> Value {
    json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": DRIVER},
        "spec": {"selectors": [{"cel": {"expression": format!("device.driver == '{DRIVER}'")}}]},
    })
}

/// A policy that taints `example.com/NAME:NoSchedule` on every device of [`DRIVER`] that `selector` matches.
pub fn policy(name: &str, selector: Value) -> Value {
    json!({
        "apiVersion": "lazaret.dev/v1alpha1", "kind": "DeviceTaintPolicy", "metadata": {"name": name},
        "spec": {
            "deviceSelector": {"driver": DRIVER, "selectors": [selector]},
            "taint": {"key": format!("example.com/{name}"), "effect": "NoSchedule"},
            "maxTainted": "100%",
        },
    })
}

/// The selector for the devices whose attribute `faulty` is true.
pub fn is_faulty() -> Value {
    json!({"cel": {"expression": format!("device.attributes['{DRIVER}'].faulty")}})
}

/// A claim for one device of `class`, and a pod that uses it. Both are called `name`.
pub fn claim_and_pod(name: &str, class: &str) -> [Value; 2] {
    let metadata = json!({"name": name, "namespace": "default"});
    [
        json!({
            "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": metadata,
            "spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": class}}]}},
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": metadata,
            "spec": {
                "containers": [{"name": "main", "image": "example.com/train"}],
                "resourceClaims": [{"name": "gpu", "resourceClaimName": name}],
            },
        }),
    ]
}

/// What a rule selects, as `POOL/DEVICE` or `POOL/*`.
pub fn target(rule: &Value) -> String {
    let selector = &rule["spec"]["deviceSelector"];
    format!("{}/{}", selector["pool"].as_str().unwrap_or("*"), selector["device"].as_str().unwrap_or("*"))
}

/// The device that a claim was given, as `POOL/DEVICE`.
pub fn allocation(claim: &Value) -> Option<String> {
    let result = &claim["status"]["allocation"]["devices"]["results"][0];
    Some(format!("{}/{}", result["pool"].as_str()?, result["device"].as_str()?))
}

/// The condition of this type in an object's status, or null.
pub fn condition(object: &Value, kind: &str) -> Value {
    let conditions = object["status"]["conditions"].as_array();
    conditions.into_iter().flatten().find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
}
