use std::time::Duration;

use common::time;
use lazaret_sdk::mock::Host;

use super::*;

fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

fn collect_with(plugin: &mut FeatureFiles) -> Json {
    let fields = plugin.collect().unwrap().remove(0).fields;
    fields.iter().flat_map(|field| field.parse::<BTreeMap<String, Json>>().unwrap()).collect()
}

fn collect() -> Json {
    collect_with(&mut FeatureFiles::default())
}

fn labels_of(content: impl AsRef<[u8]>) -> Json {
    Host::new().file(&path("f"), content);
    collect()
}

#[test]
fn a_line_is_a_label_with_defaults_for_its_prefix_and_value() {
    let labels = labels_of("# note\n\nfast\n  a.io/rack=r7  \na.io/empty=\na.io/sum=a=b\n#a.io/off=1");
    let expected =
        json!({"feature.node.kubernetes.io/fast": "true", "a.io/rack": "r7", "a.io/empty": "", "a.io/sum": "a=b"});
    assert_eq!(labels, expected);
}

#[test]
fn no_label_hides_one_line_and_no_feature_none() {
    let labels = labels_of("a/x=1\n# +no-label\n# note\na/x=2\na/y=1\n# +no-feature\na/z=1\n");
    assert_eq!(labels, json!({"a/y": "1", "a/z": "1"}));
}

#[test]
fn an_expiry_time_holds_until_the_next_one() {
    let host = Host::new();
    let now = time::now();
    let text = format!(
        "a/always\n# +expiry-time=2001-01-01T00:00:00Z\na/old\n# +expiry-time=soon\na/older\n# +expiry-time={now}\na/last\n\
         # +expiry-time=2999-01-01T02:00:00+02:00\na/new\n"
    );
    host.file(&path("f"), text);
    let mut plugin = FeatureFiles::default();
    assert_eq!(collect_with(&mut plugin), json!({"a/always": "true", "a/last": "true", "a/new": "true"}));
    host.advance(Duration::from_secs(1));
    assert_eq!(collect_with(&mut plugin), json!({"a/always": "true", "a/new": "true"}));
    assert!(matches!(&host.logs()[..], [line] if line.contains("/f:4: expiry-time")), "{:?}", host.logs());
}

#[test]
fn the_later_file_wins_and_hidden_or_oversized_ones_are_ignored() {
    let host = Host::new();
    host.file(&path("10"), "x=1\na/y=1").file(&path("20"), "feature.node.kubernetes.io/x=2").file(&path(".30"), "x=3");
    host.file(&path("40"), format!("x=4\n{}", "#".repeat(MAX_FILE_BYTES))).file(&path("folder/f"), "x=5");
    assert_eq!(collect(), json!({"feature.node.kubernetes.io/x": "2", "a/y": "1"}));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "a/x=1\n# +no-label\na/y\na/z=3\n";
    let marked = format!("\u{feff}{text}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let edits = [text.replace('\n', "\r\n"), text.replace('\n', "\r"), text.replace('=', " = "), marked.clone()];
    for saved in edits.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(labels_of(&saved), json!({"a/x": "1", "a/z": "3"}), "{saved:?}");
    }
}

#[test]
fn an_unreadable_file_keeps_its_labels_and_a_removed_one_does_not() {
    let host = Host::new();
    assert_eq!(collect(), json!({}), "there is no folder yet");
    host.file(&path("a"), "a/x").file(&path("b"), "a/y");
    collect();
    host.unreadable(&path("a")).remove(&path("b"));
    assert_eq!(collect(), json!({"a/x": "true"}));
    assert_eq!(lazaret_sdk::state::keys(), [path("a")]);
}
