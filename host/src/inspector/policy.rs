//! The task that evaluates one policy again and again, and asks its plugins.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::select_all;
use lazaret_core::api::{PluginPhase, Verdict};
use lazaret_core::devices::{DeviceId, Slice};
use lazaret_policy::api::{PluginSelector, PolicyProblem, PolicyVerdicts};
use lazaret_policy::{Classes, DeviceRef, InspectionState, Policy, problem};
use lazaret_wasm::{CallErrorKind, FileAccess, Hook, Plugin, Plugins, StateKey};
use serde_json::Value;

use super::{Channels, Shared, Standings, is_same};

/// How often a policy is evaluated while none of its plugins is there to give an interval.
const IDLE_INTERVAL: Duration = Duration::from_secs(60);
/// In a flood of kernel records, a policy is evaluated once in this time. After a quiet spell it is evaluated at once.
const LOG_PAUSE: Duration = Duration::from_millis(100);
/// How many records in quick succession each get an evaluation at once.
const LOG_BURST: u32 = 10;

pub(crate) struct PolicyInspector {
    plugins: Plugins,
    access: FileAccess,
    state: InspectionState,
    /// For each of the policy's plugins, the revision that accepted its config, and that config.
    accepted: HashMap<usize, (u64, Value)>,
    /// If set, it gets the reasons of the last evaluation as the plugins gave them, before any delay.
    pub readings: Option<HashMap<DeviceId, Vec<String>>>,
}

impl PolicyInspector {
    pub fn new(plugins: Plugins, access: FileAccess, state: InspectionState) -> Self {
        Self { plugins, access, state, accepted: HashMap::new(), readings: None }
    }

    pub(super) async fn run(mut self, first: Arc<Policy>, mut channels: Channels) {
        // A plugin that is still being compiled is not missing, and what was published stands meanwhile.
        let mut plugin_changes = self.plugins.changes();
        self.plugins.scanned().await;
        while self.is_loading(&first) && plugin_changes.changed().await.is_ok() {}
        let published = channels.latest.lock().verdicts.clone();
        if let Some(published) = published {
            self.state.resume(&first, published, &channels.shared.borrow().inputs.slices);
        }

        let mut log_turn = Instant::now();
        loop {
            let Shared { inputs, standings, is_paused } = channels.shared.borrow_and_update().clone();
            if is_paused {
                self.state.pause(Instant::now());
                if channels.shared.changed().await.is_err() {
                    return;
                }
                continue;
            }
            let Some(policy) = inputs.policies.iter().find(|policy| is_same(policy, &first)) else { return };
            let versions = self.versions(policy);
            let plugins: Vec<_> = policy.plugins().filter_map(|wanted| self.plugins.get(&wanted.name)).collect();
            let mut log_changes = plugins.iter().find_map(Plugin::kernel_log).map(|log| log.changes());
            let watched: Vec<_> = plugins.into_iter().map(|plugin| Box::pin(plugin.watched_change())).collect();
            let (verdicts, due) = self.evaluate(policy, &inputs.classes, &inputs.slices, &standings).await;
            if channels.latest.lock().renew(verdicts) {
                channels.changed.notify_one();
            }

            let next = Instant::now() + self.interval(policy);
            // Our own calls change a plugin's state, so only another version is worth waking for.
            let reloaded =
                async { while self.versions(policy) == versions && plugin_changes.changed().await.is_ok() {} };
            let logged = async {
                log_changes.as_mut()?.changed().await.ok()?;
                let now = Instant::now();
                // Even a sleep of zero would wait for the timer's next tick.
                if log_turn > now + LOG_PAUSE * LOG_BURST {
                    tokio::time::sleep(LOG_PAUSE).await;
                }
                Some(log_turn.max(now) + LOG_PAUSE)
            };
            tokio::select! {
                Some(turn) = logged => log_turn = turn,
                _ = async { select_all(watched).await }, if !watched.is_empty() => {}
                () = tokio::time::sleep_until(due.map_or(next, |due| due.min(next)).into()) => {}
                () = reloaded => {}
                Ok(()) = channels.shared.changed() => {}
            }
        }
    }

    /// Returns the verdicts to publish, and when the next delay ends.
    pub async fn evaluate(
        &mut self,
        policy: &Policy,
        classes: &Classes,
        slices: &[Arc<Slice>],
        standings: &Standings,
    ) -> (PolicyVerdicts, Option<Instant>) {
        let mut round = self.state.begin(policy, classes, slices, self.plugins.instant());
        self.readings.iter_mut().for_each(HashMap::clear);
        for (position, wanted) in policy.plugins().enumerate() {
            let devices = round.remaining();
            if !devices.is_empty() {
                let answers = self.ask(policy, position, wanted, &devices, standings).await;
                if let (Some(readings), Ok(answers)) = (&mut self.readings, &answers) {
                    for ((slice, index), (_, reason)) in devices.iter().zip(answers) {
                        let id = slice.device_id(&slice.devices()[*index]);
                        readings.entry(id).or_default().push(format!("{}: {reason}", wanted.name));
                    }
                }
                round.answer(&wanted.name, answers);
            }
        }
        let (mut verdicts, due) = self.state.finish(round, self.plugins.instant());
        let acknowledged = standings.acknowledged.iter().map(|it| &it.published);
        verdicts.acknowledged = acknowledged.map(|it| (it.record.clone(), it.time.clone())).collect();
        (verdicts, due)
    }

    /// How often the policy is evaluated while nothing else calls for it.
    pub fn interval(&self, policy: &Policy) -> Duration {
        let intervals = policy.plugins().filter_map(|wanted| Some(self.plugins.get(&wanted.name)?.interval()));
        intervals.min().unwrap_or(IDLE_INTERVAL)
    }

    fn phase(&self, name: &str) -> Option<PluginPhase> {
        self.plugins.states().into_iter().find(|state| state.name == name).map(|state| state.state)
    }

    fn is_loading(&self, policy: &Policy) -> bool {
        policy.plugins().any(|wanted| self.phase(&wanted.name) == Some(PluginPhase::Loading))
    }

    /// Each plugin's revision, or its phase if it has no running version.
    fn versions(&self, policy: &Policy) -> Vec<Result<u64, Option<PluginPhase>>> {
        let version = |name| self.plugins.get(name).map(|plugin| plugin.revision()).ok_or_else(|| self.phase(name));
        policy.plugins().map(|wanted| version(&wanted.name)).collect()
    }

    async fn ask(
        &mut self,
        policy: &Policy,
        position: usize,
        wanted: &PluginSelector,
        devices: &[DeviceRef],
        standings: &Standings,
    ) -> Result<Vec<(Verdict, String)>, PolicyProblem> {
        let plugin = self.accepting(position, wanted).await?;
        let (_, config) = &self.accepted[&position];
        // Two uses of one plugin in a policy must not share its state.
        let is_repeat = policy.plugins().take(position).any(|earlier| earlier.name == wanted.name);
        let key = state_key(policy, is_repeat.then_some(position));
        let standings = standings.of(devices, |rule| policy.owns(rule));
        match plugin.judge(key, config, devices, &standings, self.access).await {
            Ok(answers) => Ok(answers.into_iter().map(|answer| (answer.verdict, answer.reason)).collect()),
            Err(error) => Err(problem("PluginFailed", format!("plugin {}: {error}", wanted.name))),
        }
    }

    /// The plugin, if it is there and accepts the config.
    async fn accepting(&mut self, position: usize, wanted: &PluginSelector) -> Result<Plugin, PolicyProblem> {
        let name = wanted.name.as_str();
        let Some(plugin) = self.plugins.get(name) else {
            return Err(match self.plugins.states().into_iter().find(|state| state.name == name) {
                Some(state) if state.state == PluginPhase::Refused => {
                    problem("PluginRefused", format!("plugin {name} was refused: {}", state.message))
                }
                _ => problem(
                    "PluginMissing",
                    format!("there is no plugin {name}: put {name}.wasm in the plugins folder"),
                ),
            });
        };
        if !plugin.has(Hook::Selector) {
            return Err(problem("PluginRefused", format!("plugin {name} has no selector")));
        }
        let revision = plugin.revision();
        if self.accepted.get(&position).is_none_or(|(accepted_by, _)| *accepted_by != revision) {
            let config = Value::Object(wanted.config.clone());
            match plugin.check(&config).await {
                Ok(Ok(())) => self.accepted.insert(position, (revision, config)),
                Ok(Err(why)) => {
                    return Err(problem("ConfigRefused", format!("plugin {name} refuses the config: {why}")));
                }
                Err(error) => {
                    let reason = if error.kind == CallErrorKind::Missing { "PluginMissing" } else { "PluginFailed" };
                    return Err(problem(reason, format!("plugin {name}: {error}")));
                }
            };
        }
        Ok(plugin)
    }
}

/// State is kept by the policy's name, so that it survives `kubectl replace --force` and a restore from backup.
/// Release 0.1.0 kept it by UID. `repeat` is the position of a plugin that the policy has already named.
fn state_key(policy: &Policy, repeat: Option<usize>) -> StateKey {
    // No policy's name has a slash.
    let key = |stem: &str, separator| repeat.map_or_else(|| stem.to_owned(), |at| format!("{stem}{separator}{at}"));
    let former_name = policy.spec.renamed_from.iter().map(|name| key(name, '/'));
    StateKey {
        current: key(&policy.name, '/'),
        earlier: [key(&policy.uid, '-')].into_iter().chain(former_name).collect(),
    }
}

/// The keys under which plugins may keep state for a policy.
pub(crate) fn state_keys(policy: &Policy) -> impl Iterator<Item = StateKey> {
    (1..policy.plugins().count()).map(Some).chain([None]).map(move |repeat| state_key(policy, repeat))
}
