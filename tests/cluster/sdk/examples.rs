//! The plugins in other languages. They are slow to build and compile, so only `make test-examples` runs them.

use lazaret_tests::lazaret;
use lazaret_tests::paths::{self, text};
use serde_json::json;

use crate::selectors::Node;

#[tokio::test]
#[ignore = "make test-examples builds the plugin"]
async fn the_python_selector_reads_files() {
    let (node, plugin) = (Node::new("gpu-a01"), paths::repository().join("examples/python/wrong-driver.wasm"));
    for (address, driver) in [("0000:18:00.0", "nvidia"), ("0000:2a:00.0", "nouveau")] {
        let card = node.sysfs.add_card(address);
        node.sysfs.link(&format!("{card}/driver"), &format!("/sys/bus/pci/drivers/{driver}"));
    }
    let expected = [("gpu-1", "match"), ("gpu-0", "clear"), ("gpu-2", "unknown"), ("bond0", "unknown")];
    let reasons = node.expect(&plugin, json!({"drivers": ["nvidia"]}), &expected).await;
    assert_eq!(reasons[0], "it is bound to nouveau");
}

#[tokio::test]
#[ignore = "make test-examples builds the plugin"]
async fn the_javascript_selector_reads_attributes_and_refuses_a_misspelt_field() {
    let plugin = paths::repository().join("examples/javascript/denylist.wasm");
    let config = json!({"uuids": ["GPU-1710cf53-27ac-435a-ba97-c643656412a9"]});
    Node::new("gpu-a01").expect(&plugin, config, &[("gpu-0", "clear"), ("gpu-1", "match"), ("bond0", "unknown")]).await;

    let slices = paths::data("slices");
    let refused = lazaret(&["plugin", "run", text(&plugin), "-f", text(&slices), "--config", "uuid: []"]).await;
    assert!(refused.code == Some(2) && refused.stderr.contains("unknown field `uuid`"), "{}", refused.stderr);
}
