use lazaret_sdk::Section::{Metadata, Spec, Status};
use lazaret_sdk::{Field, Section, mock};

use super::*;

/// Source b outranks source a.
fn render(section: Section, name: &str, b: Json, a: Json) -> (Json, Vec<String>) {
    let fields =
        [("b", b), ("a", a)].map(|(source, value)| SourcedField::new(source, 0, Field::new(section, name, value)));
    let mut reporter: CnrReporter = mock::plugin(json!({})).unwrap();
    let rendering = reporter.render(&custom_node_resource(), None, fields.into()).unwrap();
    (rendering.object, rendering.rejected.iter().map(|it| format!("{} {}", it.source, it.reason)).collect())
}

#[test]
fn go_and_json_spellings_name_the_same_field() {
    let rendered = |name| render(Status, name, json!("None"), json!(null));
    assert_eq!(rendered("TopologyPolicy"), (json!({"status": {"topologyPolicy": "None"}}), vec![]));
    assert_eq!(rendered("topologyPolicy"), rendered("TopologyPolicy"));
    assert_eq!(rendered("topologypolicy").0, json!({}));
}

#[test]
fn metadata_reaches_only_labels_and_annotations() {
    for name in ["OwnerReferences", "Finalizers", "Spec", "Taints", ""] {
        let (object, rejected) = render(Metadata, name, json!([]), json!({}));
        assert_eq!((object, rejected.len()), (json!({}), 2), "{name}");
    }
}

#[test]
fn a_property_appears_once_and_one_with_no_name_not_at_all() {
    let cpu = |amount| json!({"propertyName": "cpu", "propertyQuantity": amount});
    let (object, rejected) = render(Spec, "NodeResourceProperties", json!([cpu("8"), null]), json!([cpu("8000m"), {}]));
    assert_eq!(object["spec"]["nodeResourceProperties"], json!([cpu("8")]));
    assert_eq!(rejected, ["a nodeResourceProperties[1]: propertyName is missing"]);
}

#[test]
fn zones_fuse_at_every_depth_and_their_lists_are_sorted() {
    let attribute = |name, value| json!({"name": name, "value": value});
    let zone = |attributes: Json, consumer: &str, pool: Json| {
        let numa = json!({"type": "Numa", "name": "0", "attributes": attributes, "resources": {"resourcePools": [pool]},
            "allocations": [{"consumer": consumer, "requests": {"cpu": 1}}], "siblings": [{"type": "Numa", "name": consumer}]});
        json!([{"type": "Socket", "name": "0", "children": [numa]}])
    };
    let b = zone(
        json!([attribute("z", "1"), attribute("m", "1")]),
        "y",
        json!({"poolName": "p", "minAllocatable": {"cpu": 1}}),
    );
    let a = zone(
        json!([attribute("a", "2"), attribute("m", "2")]),
        "x",
        json!({"poolName": "p", "maxAllocatable": {"cpu": 2}}),
    );
    let (object, rejected) = render(Status, "TopologyZone", b, a);
    let fused = json!({"type": "Numa", "name": "0",
        "attributes": [attribute("a", "2"), attribute("m", "1"), attribute("z", "1")],
        "resources": {"resourcePools": [{"poolName": "p", "minAllocatable": {"cpu": "1"}, "maxAllocatable": {"cpu": "2"}}]},
        "allocations": [{"consumer": "x", "requests": {"cpu": "1"}}, {"consumer": "y", "requests": {"cpu": "1"}}],
        "siblings": [{"type": "Numa", "name": "x"}, {"type": "Numa", "name": "y"}]});
    assert_eq!(object["status"]["topologyZone"], json!([{"type": "Socket", "name": "0", "children": [fused]}]));
    assert_eq!(rejected, ["a topologyZone[Socket 0].children[Numa 0].attributes[m]: it clashes with b, which wins"]);
}

#[test]
fn zones_that_nest_too_deeply_are_cut_off() {
    let deep = (0..60).fold(json!(null), |children, _| json!([{"type": "T", "name": "n", "children": children}]));
    let (object, rejected) = render(Status, "TopologyZone", deep, json!(null));
    assert_eq!(object.to_string().matches('[').count(), 15);
    assert!(matches!(&rejected[..], [reason] if reason.ends_with("lists may nest 16 deep")), "{rejected:?}");
}

#[test]
fn a_taint_is_known_by_key_level_and_effect() {
    let taint = |key, level, value| json!({"key": key, "qosLevel": level, "effect": "NoSchedule", "value": value});
    let b = json!([taint("z", "shared_cores", "b"), taint("k", "shared_cores", "b")]);
    let a = json!([taint("k", "shared_cores", "a"), taint("k", "reclaimed_cores", "a"), taint("k", "gold", "a")]);
    let (object, rejected) = render(Spec, "Taints", b, a);
    let sorted = [taint("k", "reclaimed_cores", "a"), taint("k", "shared_cores", "b"), taint("z", "shared_cores", "b")];
    assert_eq!(object["spec"]["taints"], json!(sorted));
    assert_eq!(rejected.len(), 2, "{rejected:#?}");
}

#[test]
fn a_misspelt_member_or_bad_quantity_is_told_and_the_rest_is_kept() {
    let b = json!({"allocatable": {"cpu": "lots", "memory": "8192Mi"}, "capacty": {"cpu": 1}});
    let (object, rejected) = render(Status, "Resources", b, json!([]));
    assert_eq!(object["status"]["resources"], json!({"allocatable": {"memory": "8Gi"}}));
    let expected = [
        "b resources.allocatable[cpu]: expected a quantity, such as 8Gi",
        "b resources.capacty: there is no such member",
        "a resources: expected an object",
    ];
    assert_eq!(rejected, expected);
}

#[test]
fn metrics_merge_member_by_member() {
    let b = json!({"updateTime": "2026-01-02T04:04:05.5+01:00", "nodeMetric": {"genericUsage": {"cpu": 1}}});
    let a = json!({"updateTime": "2026-01-02T03:04:05Z", "groupMetric": [{"QoSLevel": "shared_cores", "podList": ["a/b"]}]});
    let (object, rejected) = render(Status, "NodeMetricStatus", b, a.clone());
    let expected = json!({"updateTime": a["updateTime"], "nodeMetric": {"genericUsage": {"cpu": "1"}}, "groupMetric": a["groupMetric"]});
    assert_eq!((&object["status"]["nodeMetricStatus"], rejected), (&expected, vec![]));
}

#[test]
fn default_labels_are_applied_at_creation_and_never_again() {
    let mut reporter: CnrReporter = mock::plugin(json!({"defaultLabels": {"pool": "a"}})).unwrap();
    let mut labels = |current| {
        reporter.render(&custom_node_resource(), current, vec![]).unwrap().object["metadata"]["labels"].clone()
    };
    assert_eq!(labels(None), json!({"pool": "a"}));
    assert_eq!(labels(Some(json!({"metadata": {"labels": {"pool": "b"}}}))), json!({"pool": "b"}));
    assert_eq!(labels(Some(json!({"metadata": {}}))), json!(null));
    assert!(mock::plugin::<CnrReporter>(json!({"defaultLabels": {"pool": "a b"}})).is_err());
}
