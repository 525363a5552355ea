//! Keeps a selector's trap on one device from hiding the faults of the others.
//!
//! After a trap, probes on ever smaller parts of the call find the devices that cause it. A probe leaves no trace.
//! The other devices are then evaluated together, in the one call that changes the state. So a plugin sees each kernel
//! record and each rise of a counter once, with all of those devices at hand.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use lazaret_core::api::Verdict;
use lazaret_core::text::truncate;

use super::version::Version;
use crate::capabilities::state::State;
use crate::hooks::{Reply, Request, unexpected_reply};
use crate::{CallError, CallErrorKind, Judgement};

/// For one evaluation. That is enough for any traps among 128 devices, or for a dozen among 1,024.
const MAX_PROBES: usize = 256;
/// Leaves room in an error's message for a device's id.
const MAX_TRAP_BYTES: usize = 340;

pub(super) struct Answers {
    pub replies: Vec<Reply>,
    /// The first call that succeeded, without the devices that were left out of it.
    pub answered: Arc<Request>,
    /// Set if some devices are unknown because of a trap.
    pub trap: Option<CallError>,
}

/// Makes the calls in a row. It fails at the first failure that no device can be blamed for, or if every device traps.
pub(super) async fn call_all(
    version: &Version,
    state: &State,
    requests: &[Arc<Request>],
) -> Result<Answers, CallError> {
    let mut search = Search { version, state, probes: 0, deadline: None, first_trap: None, left_out: 0 };
    let (mut replies, mut answered) = (Vec::with_capacity(requests.len()), None);
    for request in requests {
        let (reply, request) = match version.call(state, request).await {
            // Boxed, or every call's task would be allocated with room for a search.
            Err(trap) if trap.kind == CallErrorKind::Trap => {
                Box::pin(search.call_without_causes(request, trap)).await?
            }
            result => (result?, Some(request.clone())),
        };
        replies.push(reply);
        answered = answered.or(request);
    }
    match (answered, search.summary()) {
        (Some(answered), trap) => Ok(Answers { replies, answered, trap }),
        (None, trap) => Err(trap.unwrap_or_else(|| unexpected_reply())),
    }
}

struct Search<'a> {
    version: &'a Version,
    state: &'a State,
    probes: usize,
    /// `limits.timeout` after the first probe began.
    deadline: Option<Instant>,
    /// With the device that causes it, if the search came that far.
    first_trap: Option<(CallError, Option<String>)>,
    left_out: usize,
}

impl Search<'_> {
    /// Also returns the call that it made, unless no device was left for one.
    async fn call_without_causes(
        &mut self,
        request: &Request,
        trap: CallError,
    ) -> Result<(Reply, Option<Arc<Request>>), CallError> {
        let mut unknown = self.find_causes(request, &trap).await.filter(|found| !found.is_empty()).ok_or(trap)?;
        self.left_out += unknown.len();
        let positions = 0..request.devices().len();
        let rest = request.narrowed(positions.clone().filter(|position| !unknown.contains_key(position)));
        let rest = (!rest.devices().is_empty()).then(|| Arc::new(rest));
        let (mut judged, log_stopped_at) = match &rest {
            None => (Vec::new().into_iter(), None),
            Some(rest) => match self.version.call(self.state, rest).await? {
                Reply::Judgements { all, log_stopped_at } => (all.into_iter(), log_stopped_at),
                _ => unexpected_reply(),
            },
        };
        let all = positions.filter_map(|position| match unknown.remove(&position) {
            Some(reason) => Some(Judgement { verdict: Verdict::Unknown, reason }),
            None => judged.next(),
        });
        Ok((Reply::Judgements { all: all.collect(), log_stopped_at }, rest))
    }

    /// The devices to leave out, by position, each with its reason. `None` if a probe fails in another way.
    async fn find_causes(&mut self, request: &Request, trap: &CallError) -> Option<BTreeMap<usize, String>> {
        let mut found = BTreeMap::new();
        // Large parts go first, so that a search that is cut short has cleared as many devices as it could.
        let mut parts: VecDeque<_> = halves(0..request.devices().len()).collect();
        while let Some(part) = parts.pop_front() {
            if !self.take_probe() {
                self.first_trap.get_or_insert_with(|| (trap.clone(), None));
                let reason = CallError::new(CallErrorKind::Trap, format!("in a call that {trap}")).to_string();
                found.extend(part.map(|position| (position, reason.clone())));
                continue;
            }
            let Err(error) = self.version.probe(self.state, request.narrowed(part.clone())).await.ok()? else {
                continue;
            };
            match error.kind {
                CallErrorKind::Trap if part.len() > 1 => parts.extend(halves(part)),
                CallErrorKind::Trap => {
                    found.insert(part.start, error.to_string());
                    let (slice, index) = &request.devices()[part.start];
                    let id = slice.device_id(&slice.devices()[*index]).to_string();
                    self.first_trap.get_or_insert((error, Some(id)));
                }
                // The plugin returned, and may answer differently for more devices.
                CallErrorKind::Declined | CallErrorKind::Denied => {}
                _ => return None,
            }
        }
        Some(found)
    }

    fn take_probe(&mut self) -> bool {
        let now = Instant::now();
        let deadline = *self.deadline.get_or_insert(now + self.version.info.settings.limits.timeout.0);
        self.probes += 1;
        self.probes <= MAX_PROBES && now < deadline
    }

    fn summary(self) -> Option<CallError> {
        let (trap, device) = self.first_trap?;
        let devices = match (device, self.left_out) {
            (None, count) => format!("{count} devices"),
            (Some(device), 1) => format!("device {device}"),
            (Some(device), count) => format!("device {device}, and {} more", count - 1),
        };
        let message = format!("{} ({devices})", truncate(&trap.to_string(), MAX_TRAP_BYTES));
        Some(CallError::new(CallErrorKind::Trap, message))
    }
}

/// The halves that are not empty.
fn halves(Range { start, end }: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = start.midpoint(end);
    [start..middle, middle..end].into_iter().filter(|half| !half.is_empty())
}
