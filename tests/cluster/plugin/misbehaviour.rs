use std::collections::BTreeSet;
use std::fs;

use lazaret_tests::eventually;
use rustix::fs::{CWD, Mode};

use super::*;

/// A plugin, its policy's config, and what `plugin list` says once it misbehaves.
const UNRULY: [(&str, &str, &str); 10] = [
    ("loop", "{act: loop, read: /in/told}", "timed out after limits.timeout"),
    ("recurse", "{act: recurse, read: /in/told}", "call stack exhausted"),
    ("memory", "{act: grow-memory, read: /in/told}", "limits.memory (8Mi)"),
    ("state", "{act: grow-state, read: /in/told}", "limits.state"),
    ("huge", "{act: huge-result, read: /in/told}", "limits.result (4Mi)"),
    ("miscount", "{act: miscount, read: /in/told}", "returned 3 verdicts for 2 devices"),
    ("panic", "{act: panic, read: /in/told}", "as asked"),
    ("flood", "{act: flood-log, read: /in/told}", "more than 10000 lines"),
    ("link", "{read: /in/link}", "leads out of grants.files"),
    ("blocked", "{read: /in/fifo}", "/in/fifo"),
];

async fn rule_uids(cluster: &Cluster) -> BTreeSet<String> {
    cluster.list(objects::RULES).await.iter().map(|rule| rule["metadata"]["uid"].to_string()).collect()
}

/// The policies for which the node has published a device as unknown.
async fn unknown_policies(cluster: &Cluster) -> BTreeSet<String> {
    let inspection = cluster.get(objects::INSPECTIONS, NODE).await.unwrap();
    let policies = inspection["spec"]["policies"].as_array().unwrap().iter();
    let unknown = policies.filter(|policy| policy["slices"][0]["devices"][0]["verdict"] != "match");
    unknown.map(|policy| policy["name"].as_str().unwrap().into()).collect()
}

fn threads_on_a_fifo(agent: &mut Agent) -> usize {
    let descriptors = fs::read_dir(proc_path(agent, "fd")).unwrap().flatten();
    descriptors.filter(|entry| fs::read_link(entry.path()).is_ok_and(|file| file.ends_with("in/fifo"))).count()
}

#[tokio::test]
async fn a_misbehaving_plugin_makes_only_its_own_verdicts_unknown_and_recovers() {
    let (cluster, mut agent) = one_node("all").await;
    let root = agent.host_root();
    let replace = |name: &str, make: &dyn Fn(&PathBuf)| {
        make(&root.join("draft"));
        fs::rename(root.join("draft"), root.join(name)).unwrap();
    };
    let write = |name: &str, text: &str| replace(name, &|draft| fs::write(draft, text).unwrap());
    let behave = || ["in/told", "in/link", "in/fifo"].into_iter().for_each(|name| write(name, "behave"));
    fs::create_dir(root.join("in")).unwrap();
    write("secret", "behave");
    behave();

    let wasm = fs::read(paths::guest("unruly")).unwrap();
    for (name, config, _) in UNRULY.into_iter().chain([("steady", "{act: forge-text}", "")]) {
        let limits = match name {
            "loop" | "blocked" => "{timeout: 500ms}",
            "memory" => "{memory: 8Mi}",
            _ => "{timeout: 1m, logRate: 1}",
        };
        agent
            .put(&format!("{name}.yaml"), format!("{{interval: 200ms, limits: {limits}, grants: {{files: [/in/*]}}}}"));
        agent.put(&format!("{name}.wasm"), &wasm);
        cluster.apply(&policy(name, name, objects::parse(config).remove(0))).await;
    }
    agent.start();
    eventually_eq("every policy has tainted both devices", 22, async || rule_uids(&cluster).await.len()).await;
    let rules = rule_uids(&cluster).await;

    write("in/told", "misbehave");
    replace("in/link", &|draft| std::os::unix::fs::symlink("../secret", draft).unwrap());
    rustix::fs::mkfifoat(CWD, root.join("draft"), Mode::RWXU).unwrap();
    // While both ends are held here, a reader waits for data with the FIFO open.
    let fifo = fs::File::options().read(true).write(true).open(root.join("draft")).unwrap();
    replace("in/fifo", &|_| ());
    cluster.apply(&policy("dots", "steady", json!({"read": "/in/../secret"}))).await;

    let expected: BTreeSet<_> = UNRULY.iter().map(|(name, ..)| *name).chain(["dots"]).map(String::from).collect();
    eventually_eq("only their verdicts are unknown", expected, async || unknown_policies(&cluster).await).await;
    for (name, _, words) in UNRULY.into_iter().chain([("steady", "", "no `.` or `..`")]) {
        eventually(&format!("plugin list says of {name}: {words}"), async || {
            let table = cluster.lazaret(&["plugin", "list", name]).await.success();
            (table.contains("Failing") && table.contains(words)).then_some(())
        })
        .await;
    }

    // While the steady plugin answers ten more calls, one that traps gets only its retries.
    let calls = async |agent: &Agent, labels| agent.metric("lazaret_plugin_calls_total", labels).await;
    let (steady, trapping) = (&["\"steady\"", "\"ok\""][..], &["\"panic\"", "\"trap\""][..]);
    let before = (calls(&agent, steady).await, calls(&agent, trapping).await);
    eventually("the steady plugin answers", async || (calls(&agent, steady).await > before.0 + 10.0).then_some(()))
        .await;
    assert!(calls(&agent, trapping).await < before.1 + 8.0);
    assert!(calls(&agent, &["\"link\"", "\"denied\""]).await > 0.0);
    eventually("the blocked plugin is retried", async || {
        (calls(&agent, &["\"blocked\"", "\"declined\""]).await > 1.0).then_some(())
    })
    .await;
    assert_eq!(threads_on_a_fifo(&mut agent), 1);
    assert_eq!(rule_uids(&cluster).await, rules);

    let log = agent.log();
    assert!(log.matches("flooding").count() < 1000 && log.contains("forged"));
    assert!(!log.contains("\u{1b}[2J") && !log.contains("\nERROR forged"));

    cluster.delete(objects::POLICIES, "dots").await;
    behave();
    drop(fifo);
    eventually_eq("all have recovered", BTreeSet::new(), async || unknown_policies(&cluster).await).await;
    eventually("plugin list shows no failure", async || {
        let groups = cluster.lazaret(&["plugin", "list", "-o", "json"]).await.json();
        let is_ready = |group: &&Value| group["state"] == "Ready" && group["nodes"] == json!([NODE]);
        (groups.as_array().unwrap().iter().filter(is_ready).count() == 11).then_some(())
    })
    .await;
    assert_eq!(rule_uids(&cluster).await, rules);
}

#[tokio::test]
async fn sigterm_is_clean_while_a_guest_sleeps_or_loops() {
    let (cluster, mut agent) = one_node("all").await;
    for (name, act) in [("sleeps", 1), ("loops", 3)] {
        // The line on stderr shows that the call has begun.
        let announced = "(call $write (call $stderr) (i32.const 0x140) (i32.const 17) (i32.const 0xc0))
            (local.set $length (i32.const 32))";
        let text = wasi_text("1")
            .replace("(i32.const 0)) ;; DEFAULT", &format!("(i32.const {act}))"))
            .replace("(local.set $length (i32.const 32))", announced);
        agent.put(&format!("{name}.yaml"), "{limits: {timeout: 1m}}");
        agent.put(&format!("{name}.wasm"), wat::parse_str(text).unwrap());
        cluster.apply(&policy(name, name, json!({}))).await;
    }
    agent.start();
    eventually("both calls have begun", async || (agent.log().matches("KeyError").count() >= 2).then_some(())).await;

    assert!(agent.stop().await.success());
    assert!(!agent.log().contains("panicked"), "{}", agent.log());
}
