//! Small CRDs that are as strict as the real ones where it matters: required members, defaults and subresources.

use serde_json::{Value, json};

pub const CNRS: &str = "/apis/node.katalyst.kubewharf.io/v1alpha1/customnoderesources";
pub const NRTS: &str = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies";
pub const THINGS: &str = "/apis/example.com/v1/things";

fn crd(collection: &str, kind: &str, schema: Value, subresources: Value) -> Value {
    let [_, _, group, version, plural] = collection.split('/').collect::<Vec<_>>()[..] else { unreachable!() };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": {"openAPIV3Schema": schema}, "subresources": subresources,
            }],
        },
    })
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// A list of objects that have these members, and may have others.
fn list_with(required: &[&str]) -> Value {
    let mut items = anything();
    items["required"] = json!(required);
    list(items)
}

pub fn custom_node_resource() -> Value {
    let spec = json!({"nodeResourceProperties": list_with(&["propertyName"]), "taints": list_with(&["key", "effect", "qosLevel"])});
    let status = json!({
        "resources": anything(),
        "topologyZone": list_with(&["type", "name"]),
        "topologyPolicy": {"type": "string", "default": "none"},
        "conditions": list_with(&["type", "status"]),
        "nodeMetricStatus": anything(),
    });
    let schema = object(&[], json!({"spec": object(&[], spec), "status": object(&["topologyPolicy"], status)}));
    crd(CNRS, "CustomNodeResource", schema, json!({"status": {}}))
}

pub fn node_resource_topology() -> Value {
    let (text, amount) = (json!({"type": "string"}), json!({"x-kubernetes-int-or-string": true}));
    let pairs = |value: &Value| list(object(&["name", "value"], json!({"name": text, "value": value})));
    let resource = json!({"name": text, "capacity": amount, "allocatable": amount, "available": amount});
    let zone = json!({
        "name": text, "type": text, "parent": text, "attributes": pairs(&text), "costs": pairs(&json!({"type": "integer"})),
        "resources": list(object(&["name", "capacity", "allocatable", "available"], resource)),
    });
    let top = json!({"zones": list(object(&["name", "type"], zone)), "attributes": pairs(&text), "topologyPolicies": list(text.clone())});
    crd(NRTS, "NodeResourceTopology", object(&["zones"], top), json!({}))
}

/// It has a status but no subresource for it, and a required list whose items get a default.
pub fn thing() -> Value {
    let item = object(&[], json!({"name": {"type": "string"}, "size": {"type": "integer", "default": 1}}));
    let schema =
        object(&["spec"], json!({"spec": object(&["items"], json!({"items": list(item)})), "status": anything()}));
    crd(THINGS, "Thing", schema, json!({}))
}
