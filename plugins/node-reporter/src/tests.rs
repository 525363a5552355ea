use std::time::Duration;

use lazaret_sdk::{Field, mock};

use super::*;

fn field(source: &str, section: Section, name: &str, value: Json) -> SourcedField {
    SourcedField::new(source, 0, Field::new(section, name, value))
}

fn render(current: Option<&Json>, fields: &[SourcedField]) -> (Json, Vec<String>) {
    let rendering = NodeReporter.render(&Kind::node(), current.cloned(), fields.to_vec()).unwrap();
    (rendering.object, rendering.rejected.iter().map(|it| format!("{} {}", it.source, it.reason)).collect())
}

#[test]
fn invalid_keys_and_values_are_rejected_one_by_one() {
    let labels =
        json!({"a.io/good": "yes", "a.io/spaces": "a b", "A.io/upper": "x", "a.io/number": 7, "a.io/empty": ""});
    let taints = json!([{"key": "a.io/t", "effect": "NoSchedule", "value": ""}, {"key": "a.io/u", "effect": "Never"}, {"effect": "NoSchedule"}]);
    let (node, rejected) = render(
        None,
        &[
            field("s", Section::Metadata, "labels", labels),
            field("s", Section::Spec, "taints", taints),
            field(
                "s",
                Section::Status,
                "capacity",
                json!({"a.io/x": 2000, "a.io/half": "500m", "a.io/less": -1, "cpu": 1}),
            ),
            field("s", Section::Spec, "unschedulable", json!(true)),
        ],
    );
    let expected = json!({
        "metadata": {"labels": {"a.io/good": "yes", "a.io/empty": ""}},
        "spec": {"taints": [{"key": "a.io/t", "effect": "NoSchedule"}]},
        "status": {"capacity": {"a.io/x": "2k"}, "allocatable": {"a.io/x": "2k"}},
    });
    assert_eq!(node, expected);
    assert_eq!(rejected.len(), 9, "{rejected:#?}");
    assert!(rejected.contains(&"s taints[2]: key is missing".into()), "{rejected:#?}");
}

#[test]
fn the_first_source_wins_a_clash_and_agreement_is_none() {
    let labels = |source, value| field(source, Section::Metadata, "Labels", value);
    let (node, rejected) =
        render(None, &[labels("b", json!({"x": "1", "y": "1"})), labels("a", json!({"x": "2", "y": "1", "z": "2"}))]);
    assert_eq!(node["metadata"]["labels"], json!({"x": "1", "y": "1", "z": "2"}));
    assert_eq!(rejected, ["a labels[x]: it clashes with b, which wins"]);
}

#[test]
fn an_oversized_field_is_rejected_alone() {
    let many: Json = (0..1001).map(|index| (format!("k{index}"), "v")).collect();
    let (node, rejected) = render(
        None,
        &[
            field("c", Section::Metadata, "labels", many),
            field("b", Section::Metadata, "annotations", json!({"k": "v".repeat(70_000)})),
            field("a", Section::Metadata, "labels", json!({"k": "v"})),
        ],
    );
    assert_eq!(node, json!({"metadata": {"labels": {"k": "v"}}}));
    assert_eq!(rejected, ["c it has more than 1000 entries", "b it is larger than 64 KiB"]);
}

#[test]
fn the_field_that_takes_a_source_or_all_of_them_past_the_limit_is_rejected_alone() {
    let keys = |prefix: &str, count| (0..count).map(|index| (format!("{prefix}.io/k{index}"), "1")).collect::<Json>();
    let labels = |source, prefix, count| field(source, Section::Metadata, "labels", keys(prefix, count));
    let (node, rejected) = render(
        None,
        &[
            labels("d", "one", 700),
            labels("d", "two", 700),
            labels("d", "three", 300),
            field("c", Section::Status, "capacity", keys("four", 400)),
            labels("b", "five", 201),
            labels("a", "six", 200),
        ],
    );
    assert_eq!(node["metadata"]["labels"].as_object().unwrap().len(), 1200);
    let expected = ["d it would take its source past 1000 entries", "b it would take all sources past 2000 entries"];
    assert_eq!(rejected, expected);

    let note = |source, key: &str| field(source, Section::Metadata, "annotations", json!({key: "v".repeat(50_000)}));
    let (_, rejected) = render(None, &[note("c", "k1"), note("c", "k2"), note("b", "k3"), note("a", "k4")]);
    let expected = [
        "c it would take its source past 64 KiB of labels and annotations",
        "a it would take all sources past 128 KiB of labels and annotations",
    ];
    assert_eq!(rejected, expected);
}

#[test]
fn a_transition_time_moves_only_with_the_status() {
    let host = mock::Host::new();
    let step = |current: Option<&Json>, status: &str, message: &str| {
        host.advance(Duration::from_secs(60));
        let conditions = json!([{"type": "Good", "status": status, "message": message}]);
        render(current, &[field("s", Section::Status, "conditions", conditions)]).0
    };
    let times =
        |node: &Json| ["lastTransitionTime", "lastHeartbeatTime"].map(|it| node["status"]["conditions"][0][it].clone());
    let first = step(None, "False", "one");
    assert_eq!(step(Some(&first), "False", "one"), first);
    let reworded = step(Some(&first), "False", "two");
    assert_eq!(times(&reworded), [times(&first)[0].clone(), time::now().into()]);
    let healed = step(Some(&reworded), "True", "two");
    assert_eq!(times(&healed), [time::now(), time::now()]);
}

#[test]
fn an_evicting_taint_keeps_the_time_it_was_added() {
    let host = mock::Host::new();
    let fields = [field("s", Section::Spec, "taints", json!([{"key": "a.io/t", "effect": "NoExecute"}]))];
    let (first, _) = render(None, &fields);
    assert_eq!(first["spec"]["taints"][0]["timeAdded"], time::now());
    host.advance(Duration::from_secs(60));
    assert_eq!(render(Some(&first), &fields).0, first);
}
