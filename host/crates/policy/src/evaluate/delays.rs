//! Applies `raiseAfter` and `clearAfter` to the verdicts of an inspector.

use std::time::Instant;

use hashbrown::HashMap;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Device, DeviceId, Name, Slice};

use super::selectors::Finding;
use super::timers::{Pause, Timers};
use crate::model::policy::Policy;

/// A device's id and its identity, so that other hardware under the same name starts its delay afresh.
pub(crate) type Hardware = (DeviceId, Option<Name>);

pub(crate) fn hardware(policy: &Policy, slice: &Slice, device: &Device) -> Hardware {
    (slice.device_id(device), policy.identity_of(slice, device))
}

/// One policy's delays. Until a verdict has lasted for its delay, the device counts as unknown.
#[derive(Default)]
pub struct Delays {
    timers: Timers<Hardware, Verdict>,
    /// The verdicts that had already lasted before a restart, for as long as they stay the same.
    resumed: HashMap<Hardware, Verdict>,
    next_resumed: HashMap<Hardware, Verdict>,
    pause: Pause,
    due: Option<Instant>,
}

impl Delays {
    /// Takes over a verdict that was published before a restart.
    pub fn resume(&mut self, policy: &Policy, slice: &Slice, device: &Device, verdict: Verdict) {
        self.resumed.insert(hardware(policy, slice, device), verdict);
    }

    /// Freezes the delays until the next round, because a watch is out of sync.
    pub fn pause(&mut self, now: Instant) {
        self.pause.begin(now);
    }

    /// The finding to publish, given what the selectors say now.
    pub fn apply(&mut self, policy: &Policy, slice: &Slice, device: &Device, found: Finding, now: Instant) -> Finding {
        if let Some(gap) = self.pause.end(now) {
            self.timers.skip(gap);
        }
        let (verdict, delay) = (found.verdict, policy.delay(found.verdict));
        if delay.is_zero() {
            return found;
        }
        let key = hardware(policy, slice, device);
        if self.resumed.get(&key) == Some(&verdict) {
            self.next_resumed.insert(key, verdict);
            return found;
        }
        let due = self.timers.observe(key, verdict, now) + delay;
        if now >= due {
            return found;
        }
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        Finding::waiting_for(verdict)
    }

    /// Forgets the devices that had no verdict in this round, and says when the next delay ends.
    pub fn end_round(&mut self) -> Option<Instant> {
        self.timers.end_round();
        self.resumed = std::mem::take(&mut self.next_resumed);
        self.due.take()
    }
}
