//! Stands in for the agents of all nodes but the first: it renews their heartbeats and answers the leader's pings.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ListParams, Patch, PatchParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use lazaret::api::NodeInspection;
use lazaret_tests::{Cluster, fleet};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

/// That of a real agent.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(120);
const PING_ANNOTATION: &str = "lazaret.dev/ping";
const ANSWERS_AT_ONCE: usize = 16;

pub struct Agents {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    inspections: Api<NodeInspection>,
    nodes: AtomicUsize,
    is_paused: AtomicBool,
}

/// The part of a NodeInspection's spec that every write renews.
pub fn heartbeat() -> Value {
    json!({"time": jiff::Timestamp::now()})
}

impl Agents {
    pub fn start(cluster: &Cluster, has_routine_heartbeats: bool) -> Self {
        let shared =
            Arc::new(Shared { inspections: Api::all(cluster.client()), nodes: 1.into(), is_paused: false.into() });
        let mut tasks = JoinSet::new();
        if has_routine_heartbeats {
            tasks.spawn(shared.clone().beat());
        }
        tasks.spawn(shared.clone().answer_pings());
        Self { shared, _tasks: tasks }
    }

    /// Says that this node has its NodeInspection, as have those before it.
    pub fn added(&self, number: usize) {
        self.shared.nodes.fetch_max(number + 1, Ordering::Relaxed);
    }

    /// Holds the heartbeats back during `work`, so that their cost is not taken for its own.
    pub async fn without_heartbeats<T>(&self, work: impl Future<Output = T>) -> T {
        self.shared.is_paused.store(true, Ordering::Relaxed);
        let result = work.await;
        self.shared.is_paused.store(false, Ordering::Relaxed);
        result
    }
}

impl Shared {
    async fn beat(self: Arc<Self>) {
        let (mut due, mut number) = (Instant::now(), 0);
        loop {
            let nodes = self.nodes.load(Ordering::Relaxed);
            due += HEARTBEAT_INTERVAL / u32::try_from(nodes.max(1000)).unwrap();
            sleep_until(due).await;
            while self.is_paused.load(Ordering::Relaxed) {
                sleep(Duration::from_millis(100)).await;
            }
            // A small fleet leaves some of the 1,000 turns of a round empty.
            number = (number + 1) % nodes.max(1000);
            if (1..nodes).contains(&number) {
                self.write(&fleet::node_name(number), heartbeat()).await;
            }
        }
    }

    async fn answer_pings(self: Arc<Self>) {
        let mut answered = HashMap::new();
        loop {
            // The listed objects go first, so no ping is missed when a watch ends.
            let list = self.inspections.list_metadata(&ListParams::default()).await.unwrap();
            let version = list.metadata.resource_version.unwrap_or_default();
            let events = self.inspections.watch_metadata(&WatchParams::default(), &version).await.unwrap();
            let events = futures::stream::iter(list.items).map(|it| Ok(WatchEvent::Added(it))).chain(events);
            let pings = events.filter_map(|event| {
                let ping = match event {
                    Ok(WatchEvent::Added(it) | WatchEvent::Modified(it)) if it.name_any() != fleet::node_name(0) => {
                        it.annotations().get(PING_ANNOTATION).map(|token| (it.name_any(), token.clone()))
                    }
                    Ok(WatchEvent::Error(error)) => panic!("the watch for pings has failed: {error:?}"),
                    Err(error) => panic!("the watch for pings has failed: {error}"),
                    _ => None,
                };
                let is_new = |(node, token): &(String, String)| {
                    answered.insert(node.clone(), token.clone()).as_ref() != Some(token)
                };
                std::future::ready(ping.filter(is_new))
            });
            pings.for_each_concurrent(ANSWERS_AT_ONCE, |(node, token)| self.answer(node, token)).await;
        }
    }

    async fn answer(&self, node: String, token: String) {
        let mut heartbeat = heartbeat();
        heartbeat["ping"] = token.into();
        self.write(&node, heartbeat).await;
    }

    /// A failure is only shown, since the next heartbeat makes up for it.
    async fn write(&self, node: &str, heartbeat: Value) {
        let patch = Patch::Merge(json!({"spec": {"heartbeat": heartbeat}}));
        if let Err(error) = self.inspections.patch_metadata(node, &PatchParams::default(), &patch).await {
            eprintln!("cannot write the heartbeat of {node}: {error}");
        }
    }
}
