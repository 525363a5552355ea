//! What takes minutes, or what a real API server cannot be made to do. The cluster tests have the rest.

mod failures;
mod fake;
mod groups;
mod queues;
mod registrars;
mod relists;

use std::time::Duration;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Thing {
    metadata: Name,
    value: u64,
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Name {
    name: String,
}

fn things() -> Key {
    Key::new("example.com", "v1", "Thing")
}

/// Lets every task run for `period` of the paused clock, and describes the events that are then ready.
async fn events_after(period: Duration, subscription: &mut Subscription<Thing>) -> Vec<String> {
    tokio::time::sleep(period).await;
    let describe = |event: Event<Thing>| match event {
        Event::Added(new) => format!("+{}={}", new.metadata.name, new.value),
        Event::Updated { new, .. } => format!("{}={}", new.metadata.name, new.value),
        Event::Deleted(old) => format!("-{}", old.metadata.name),
        Event::Synced => "synced".into(),
        Event::Health(health) => health.state.to_string(),
    };
    std::iter::from_fn(|| subscription.try_next()).map(describe).collect()
}
