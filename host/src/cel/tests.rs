use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::*;

#[derive(Deserialize)]
struct Samples {
    devices: BTreeMap<String, serde_json::Value>,
    cases: Vec<BTreeMap<String, String>>,
}

fn samples() -> Samples {
    serde_json::from_str(include_str!("../../../tests/data/cel-cases.json")).unwrap()
}

fn slice_of(sample: &serde_json::Value) -> Slice {
    let spec = json!({"driver": sample["driver"], "pool": {"name": "pool", "resourceSliceCount": 1}, "devices": [sample["device"]]});
    serde_json::from_value(json!({"metadata": {"name": "slice"}, "spec": spec})).unwrap()
}

#[test]
fn the_recorded_cases_give_the_results_of_kubernetes() {
    let Samples { devices, cases } = samples();
    assert_eq!(cases.len(), 225);
    for case in cases {
        let slice = slice_of(&devices[&case["device"]]);
        let program = Program::compile_with(&case["expression"], Options::default().list_attributes(false));
        let answer = program.map(|program| program.matches(&slice, &slice.devices()[0]));
        let found = match &answer {
            Ok(Ok(answer)) => &answer.to_string(),
            Ok(Err(_)) => "runtime-error",
            Err(_) => "compile-error",
        };
        assert_eq!(found, case["expect"], "{}: {answer:?}", case["expression"]);
    }
}
