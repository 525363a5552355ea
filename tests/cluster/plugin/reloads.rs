use std::fs;

use lazaret_tests::eventually;

use super::*;

/// A valid plugin of some megabytes that takes minutes to compile.
fn slow_guest() -> Vec<u8> {
    let function = format!("(func (param i32) {})", "(loop (br_if 0 (local.get 0)))".repeat(2000));
    let ballast = format!("(core module {}) (core module $Heap", function.repeat(200));
    wat::parse_str(wasi_text("slow").replace("(core module $Heap", &ballast)).unwrap()
}

fn children(agent: &mut Agent) -> usize {
    let parent = format!("PPid:\t{}\n", agent.process().id());
    let statuses =
        fs::read_dir("/proc").unwrap().flatten().map(|entry| fs::read_to_string(entry.path().join("status")));
    statuses.flatten().filter(|status| status.contains(&parent)).count()
}

#[tokio::test]
async fn a_slow_compile_delays_no_other_plugin_and_a_restart_compiles_nothing() {
    let (cluster, mut agent) = one_node("node").await;
    agent.put("quick.wasm", wasi_guest("v1"));
    agent.start();
    until_published(&cluster, "quick", "version", "v1").await;

    agent.put("a-slow.wasm", slow_guest());
    eventually_eq("the compiler runs", 1, async || children(&mut agent)).await;
    agent.put("quick.wasm", wasi_guest("v2"));
    until_published(&cluster, "quick", "version", "v2").await;
    assert_eq!(agent.metric("lazaret_plugin_loads_total", &["a-slow"]).await, 0.0);
    fs::remove_file(agent.plugins().join("a-slow.wasm")).unwrap();
    eventually_eq("the compiler is ended", 0, async || children(&mut agent)).await;

    agent.start();
    agent.ready().await;
    eventually_eq("the plugin is loaded", 1.0, async || agent.metric("lazaret_plugin_healthy", &[]).await).await;
    assert_eq!(agent.metric("lazaret_plugin_compiles_total", &["cached"]).await, 1.0);
    assert_eq!(agent.metric("lazaret_plugin_compiles_total", &[]).await, 1.0);
    assert!(fs::read_to_string(proc_path(&mut agent, "maps")).unwrap().contains(".cwasm"));
}

/// Descriptors, mappings, and anonymous memory in KiB.
fn footprint(agent: &mut Agent) -> [usize; 3] {
    let status = fs::read_to_string(proc_path(agent, "status")).unwrap();
    let resident =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    let mappings = fs::read_to_string(proc_path(agent, "maps")).unwrap().lines().count();
    [fs::read_dir(proc_path(agent, "fd")).unwrap().count(), mappings, resident.unwrap()]
}

/// Reloading many plugins at once starts many threads. They must end even though a plugin stays busy.
async fn until_spare_threads_end(agent: &mut Agent) {
    let threads = proc_path(agent, "task");
    eventually("at most 20 threads are left", async || (fs::read_dir(&threads).unwrap().count() <= 20).then_some(()))
        .await;
}

#[tokio::test]
async fn a_thousand_reloads_lose_no_call_and_leave_memory_and_descriptors_flat() {
    const PLUGINS: usize = 50;
    const WARM_UP: usize = 3;
    let (cluster, mut agent) = one_node("node").await;
    let versions = [wasi_guest("even"), wasi_guest("odd")];
    agent.put("p0.yaml", "{interval: 10ms, limits: {timeout: 1m}}");
    agent.start();

    let mut warm = [0; 3];
    for round in 0..=WARM_UP + 1000 / PLUGINS {
        (0..PLUGINS).for_each(|plugin| agent.put(&format!("p{plugin}.wasm"), &versions[round % 2]));
        agent.ready().await;
        let loads = async || agent.metric("lazaret_plugin_loads_total", &["\"ok\""]).await as usize;
        eventually_eq("every plugin is reloaded", (round + 1) * PLUGINS, loads).await;
        if round == 0 {
            cluster.apply(&policy("busy", "p0", json!({}))).await;
            let calls = async || (agent.metric("lazaret_plugin_calls_total", &[]).await > 1.0).then_some(());
            eventually("the plugin is being called", calls).await;
        } else if round == WARM_UP {
            until_spare_threads_end(&mut agent).await;
            warm = footprint(&mut agent);
        }
    }
    until_spare_threads_end(&mut agent).await;

    // A leak of one descriptor, one mapping or 8 KiB at each reload would show.
    let allowed = [warm[0] + 20, warm[1] + 600, warm[2] + 8000];
    eventually_eq(&format!("nothing is beyond {allowed:?}"), [0; 3], async || {
        let now = footprint(&mut agent);
        std::array::from_fn(|index| now[index].saturating_sub(allowed[index]))
    })
    .await;
    for outcome in ["missing", "trap", "timeout"] {
        assert_eq!(agent.metric("lazaret_plugin_calls_total", &[outcome]).await, 0.0);
    }
}
