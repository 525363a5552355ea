//! The `selector` hook, which says of each device whether a policy should taint it.

use std::sync::Arc;

use lazaret_core::api::Verdict;
use lazaret_core::devices::Slice;
use serde_json::Value;
use wasmtime::Store;

use super::{Reply, Request, convert_all, declined, unexpected_reply};
use crate::capabilities::devices::DeviceRef;
use crate::error::{into_one_line, one_line};
use crate::runtime::Context;
use crate::runtime::bindings::exports::lazaret::plugin::selector as wit;
use crate::settings::config_text;
use crate::{CallError, CallErrorKind, Plugin, Standing, StateKey, blocking};

/// The most devices in one call to the guest, so that a call's limits hold for a fleet of any size.
const BATCH: usize = 1024;
/// A plugin that keeps no cursor never catches up with the kernel log. One that keeps several starts each from behind.
const MAX_SETBACKS: u32 = 4;

/// Whether the devices in a call are on this machine. If not, the plugin sees neither its files nor its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileAccess {
    Granted,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// One short, printable line.
    pub reason: String,
}

impl Plugin {
    /// The inner error is the plugin's refusal of a policy's config.
    pub async fn check(&self, config: &Value) -> Result<Result<(), String>, CallError> {
        match self.call(Request::Check { config: config_text(config) }).await? {
            Reply::Checked(answer) => Ok(answer),
            _ => unexpected_reply(),
        }
    }

    /// Returns one judgement for each device, given as its slice and its index there. `standings` are in the same
    /// order, and nothing is known of the devices past its end.
    ///
    /// A plugin that cannot catch up with the kernel log in one call is called until it has.
    pub async fn judge(
        &self,
        policy: impl Into<StateKey>,
        config: &Value,
        devices: &[(Arc<Slice>, usize)],
        standings: &[Standing],
        files: FileAccess,
    ) -> Result<Vec<Judgement>, CallError> {
        let (policy, config) = (policy.into(), config_text(config));
        let log_end = match self.kernel_log().filter(|_| files == FileAccess::Granted) {
            Some(log) => Some(blocking(move || log.refresh().0).await),
            None => None,
        };
        let mut standings = standings.chunks(BATCH);
        let batches = devices.chunks(BATCH).map(|batch| {
            let (policy, config, standings) =
                (policy.clone(), config.clone(), standings.next().unwrap_or_default().into());
            Arc::new(Request::Judge { policy, config, devices: batch.into(), standings, log_end, files })
        });
        let requests: Vec<_> = batches.collect();
        let (mut reached, mut setbacks) = (0, 0);
        loop {
            let (mut judgements, mut stopped_at) = (Vec::with_capacity(devices.len()), None);
            for reply in self.call_all(requests.clone()).await? {
                let Reply::Judgements { all, log_stopped_at } = reply else { unexpected_reply() };
                judgements.extend(all);
                stopped_at = stopped_at.max(log_stopped_at);
            }
            let Some(stopped_at) = stopped_at.filter(|_| setbacks < MAX_SETBACKS) else { return Ok(judgements) };
            setbacks += u32::from(stopped_at <= reached);
            reached = stopped_at;
        }
    }
}

pub(super) async fn check(guest: &wit::Guest, store: &mut Store<Context>, config: &str) -> wasmtime::Result<Reply> {
    Ok(Reply::Checked(guest.call_check(store, config).await?.map_err(|refusal| one_line(&refusal))))
}

pub(super) async fn judge(
    guest: &wit::Guest,
    store: &mut Store<Context>,
    config: &str,
    devices: &[(Arc<Slice>, usize)],
) -> wasmtime::Result<Reply> {
    let refs = devices.iter().map(|(slice, index)| DeviceRef::Bare(slice.clone(), *index));
    let handles = store.data_mut().handles.register(refs).map_err(wasmtime::Error::msg)?;
    let judgements = guest.call_judge(&mut *store, config, &handles).await?.map_err(declined)?;
    if judgements.len() != devices.len() {
        let message = format!("returned {} verdicts for {} devices", judgements.len(), devices.len());
        return Err(CallError::new(CallErrorKind::BadResult, message).into());
    }
    let mut all: Vec<Judgement> = convert_all(judgements);
    let call = &store.data().call;
    let log_stopped_at = call.kernel_log.stopped_at;
    let unseen = match &call.hidden_in {
        Some(folder) => Some(one_line(&format!("grants.files hides what the plugin wants to read in {folder}"))),
        None => log_stopped_at.map(|_| "the plugin has not read the kernel log to its end".into()),
    };
    // The fault may be in what the plugin has not seen.
    if let Some(reason) = unseen {
        let clear = all.iter_mut().filter(|judgement| judgement.verdict == Verdict::Clear);
        clear.for_each(|judgement| *judgement = Judgement { verdict: Verdict::Unknown, reason: reason.clone() });
    }
    Ok(Reply::Judgements { all, log_stopped_at })
}

impl From<wit::Judgement> for Judgement {
    fn from(judgement: wit::Judgement) -> Self {
        let verdict = match judgement.verdict {
            wit::Verdict::Match => Verdict::Match,
            wit::Verdict::Clear => Verdict::Clear,
            wit::Verdict::Unknown => Verdict::Unknown,
        };
        Self { verdict, reason: into_one_line(judgement.reason) }
    }
}
