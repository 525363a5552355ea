//! The archive's format. `make test-daemonset` loads and runs the real image.

use std::fs;
use std::time::SystemTime;

use lazaret_tests::{paths, scratch};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::support::*;

#[tokio::test]
async fn the_same_files_give_the_same_archive_and_its_digests_hold() {
    let folder = scratch();
    let mut archives = Vec::new();
    for (name, files, time) in [("one", ["a", "b"], SystemTime::UNIX_EPOCH), ("two", ["b", "a"], SystemTime::now())] {
        let (root, archive) = (folder.path().join(name), folder.path().join("image.tar"));
        fs::create_dir(&root).unwrap();
        files.iter().for_each(|file| fs::File::create(root.join(file)).unwrap().set_modified(time).unwrap());
        let args = [paths::text(&archive), "localhost:5000/a:1", paths::text(&root), r#"{"User": "7"}"#];
        run(in_repository("scripts/pack-image"), &args).await.success();
        archives.push(fs::read(&archive).unwrap());
    }
    assert!(archives[0] == archives[1]);

    let folder = paths::text(folder.path());
    run("tar", &["-C", folder, "-xf", &format!("{folder}/image.tar")]).await.success();
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
        let bytes = fs::read(format!("{folder}/blobs/sha256/{digest}")).unwrap();
        assert_eq!(Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>(), digest);
        assert_eq!(descriptor["size"], bytes.len());
        bytes
    };
    let parse = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).unwrap();
    let entry = &parse(fs::read(format!("{folder}/index.json")).unwrap())["manifests"][0];
    assert_eq!(entry["annotations"]["io.containerd.image.name"], "localhost:5000/a:1");
    let manifest = parse(blob(entry));
    assert_eq!(parse(blob(&manifest["config"]))["config"]["User"], "7");
    assert!(blob(&manifest["layers"][0]).starts_with(&[0x1f, 0x8b]));
}
