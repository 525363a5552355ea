//! Keeps an [`Index`] up to date from the cluster.

mod engine;
mod events;
mod feed;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, LazyLock};

use hashbrown::HashSet;
use k8s_openapi::api::core::v1::ObjectReference;
use lazaret_core::devices::Name;
use lazaret_core::text::printable;
use lazaret_kube::events::Recorder;
use lazaret_kube::watch::{Health, Manager};
use lazaret_kube::{metrics, watch};
use prometheus_client::metrics::counter::Counter;

use self::engine::Shared;
pub use self::engine::{Engine, Input};
pub use self::events::Events;
use self::feed::Feed;
use super::{Index, PatchedSlice, Warning};

static WARNINGS: LazyLock<Counter> = LazyLock::new(|| {
    metrics::register("rule_warnings", "Times that a DeviceTaintRule's selector failed", Counter::default())
});

/// How a [`Tracker`] works. The default tracks the whole cluster, applies rules and records no Events.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    rules: bool,
    consumable_capacity: bool,
    node: Option<String>,
    reporting_instance: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { rules: true, consumable_capacity: true, node: None, reporting_instance: None }
    }
}

impl Options {
    /// With `false`, only slices are watched, and they pass through with their drivers' taints alone.
    pub fn apply_rules(self, rules: bool) -> Self {
        Self { rules, ..self }
    }

    /// With `false`, `device.allowMultipleAllocations` reads false for every device.
    pub fn consumable_capacity(self, consumable_capacity: bool) -> Self {
        Self { consumable_capacity, ..self }
    }

    /// Watches only the slices whose `spec.nodeName` is `node`, the rules that Lazaret wrote for that
    /// node, and the rules that it did not write.
    pub fn node(self, node: impl Into<String>) -> Self {
        Self { node: Some(node.into()), ..self }
    }

    /// Records what is wrong with a rule as a rate-limited Event on it. `instance` names this process, as a pod's name does.
    pub fn record_events(self, instance: impl Into<String>) -> Self {
        Self { reporting_instance: Some(instance.into()), ..self }
    }
}

/// The cluster's ResourceSlices with the taints of its DeviceTaintRules applied.
///
/// It runs until [`Tracker::stop`], or until its last clone is dropped.
#[derive(Clone)]
pub struct Tracker(Arc<StopOnDrop>);

struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Tracker {
    /// Starts the watches and returns at once. It must be called inside a Tokio runtime.
    ///
    /// Trouble with the API server is no error here: it shows in [`Tracker::health`].
    pub fn start(manager: &Manager, options: Options) -> Result<Self, watch::Error> {
        let feed = Feed::new(manager.numbered_registrar("device-tracker"), &options)?;
        let (tracker, engine) = Self::unconnected(&options);
        let recorder = options.reporting_instance.map(|instance| Recorder::new(manager.client(), instance));
        let stopped = engine.shared.stopped.clone();
        tokio::spawn(stopped.run_until_cancelled_owned(run(feed, engine, recorder)));
        Ok(tracker)
    }

    /// A tracker without watches, which the caller feeds. Public only for the benchmarks.
    #[doc(hidden)]
    pub fn unconnected(options: &Options) -> (Self, Engine) {
        let shared = Arc::<Shared>::default();
        let index = Index::with_consumable_capacity(options.consumable_capacity);
        (Self(Arc::new(StopOnDrop(shared.clone()))), Engine { index, shared })
    }

    /// Whether the first lists of slices, rules and classes have been applied. Until then the tracker
    /// shows no slices, so none is ever seen without its taints. A kind that is not served counts as empty.
    pub fn has_synced(&self) -> bool {
        self.shared().synced.is_cancelled()
    }

    /// Waits for [`Tracker::has_synced`]. Returns `false` if the tracker stops first. Cancel-safe.
    pub async fn synced(&self) -> bool {
        self.shared().stopped.run_until_cancelled(self.shared().synced.cancelled()).await;
        self.has_synced()
    }

    /// Live while every watch follows the server. Otherwise the health of one that does not, and the
    /// slices are as they were last known.
    pub fn health(&self) -> Health {
        self.shared().published.lock().health.clone()
    }

    /// Every slice, sorted by name. [`pools`](lazaret_core::devices::pools) drops those of a pool's older generations.
    pub fn list(&self) -> Vec<PatchedSlice> {
        let mut slices: Vec<_> = self.shared().published.lock().slices.values().cloned().collect();
        slices.sort_unstable_by(|left, right| left.slice.name.cmp(&right.slice.name));
        slices
    }

    /// The slice with this name.
    pub fn get(&self, name: &str) -> Option<PatchedSlice> {
        self.shared().published.lock().slices.get(&Name::from(name)).cloned()
    }

    /// Replays each known slice as [`Added`](super::Event::Added), then sends
    /// [`Synced`](super::Event::Synced), then every change. The consumer may call the tracker freely.
    pub fn subscribe(&self) -> Events {
        self.shared().subscribe()
    }

    /// Ends the watches and every subscription, for all clones. The last slices stay readable.
    pub fn stop(&self) {
        self.shared().stop();
    }

    fn shared(&self) -> &Shared {
        &self.0.0
    }
}

impl fmt::Debug for Tracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker").field("health", &self.health()).finish_non_exhaustive()
    }
}

async fn run(mut feed: Feed, mut engine: Engine, recorder: Option<Recorder>) {
    while let Some((inputs, health)) = feed.next().await {
        // A costly expression over a whole fleet takes seconds, which a worker thread cannot spare.
        let applied = tokio::task::spawn_blocking(move || (engine.apply(inputs, health), engine));
        let Ok((mut warnings, returned)) = applied.await else { return };
        engine = returned;
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.rule.key().clone()));
        warnings.iter().for_each(|warning| report(warning, recorder.as_ref()));
    }
}

fn report(Warning { rule, problem }: &Warning, recorder: Option<&Recorder>) {
    tracing::debug!(rule = %printable(rule.name()), "{}", printable(&problem.to_string()));
    if let Some(recorder) = recorder {
        // Only the tracker that records Events counts, because a plugin's tracker finds the same warnings.
        WARNINGS.inc();
        let reference = ObjectReference {
            api_version: rule.api_version().map(str::to_owned),
            kind: Some("DeviceTaintRule".into()),
            name: Some(rule.name().into()),
            uid: Some(rule.uid().into()),
            ..Default::default()
        };
        recorder.warn(&reference, problem.reason(), problem.to_string());
    }
}
