//! What the lifecycle asks of the leader, for one record and for all of them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use lazaret_core::devices::DeviceId;
use lazaret_policy::{Directives, ManagedRule, RuleDirective};

use crate::confirmations::Confirmation;
use crate::drain::{Order, Orders};
use crate::job::JobWrite;
use crate::store::RecordWrite;

/// What the leader should do now. The directives and the orders stay the same `Arc` until they change.
#[derive(Default)]
pub struct Plan {
    /// For the next decision of the policy engine.
    pub directives: Arc<Directives>,
    /// The most urgent first.
    pub records: Vec<RecordWrite>,
    pub jobs: Vec<JobWrite>,
    pub confirmations: Vec<Confirmation>,
    /// The nodes whose agents have to show that they are alive.
    pub pings: BTreeSet<String>,
    pub orders: Arc<Orders>,
    /// How many nodes count against `--max-draining`.
    pub draining: usize,
    /// When time alone will change the plan.
    pub next: Option<Instant>,
}

impl Plan {
    pub(crate) fn wake_at(&mut self, at: Instant) {
        self.next = self.next.into_iter().chain([at]).min();
    }

    /// Moves the record's requests into this plan, and returns whether it had any.
    pub(crate) fn take_requests(&mut self, own: &mut RecordPlan) -> bool {
        let has_any = own.write.is_some() || own.job.is_some() || !own.confirmations.is_empty() || own.ping.is_some();
        self.records.extend(own.write.take());
        self.jobs.extend(own.job.take());
        self.confirmations.append(&mut own.confirmations);
        self.pings.extend(own.ping.take());
        has_any
    }
}

/// One record's part of a plan.
#[derive(Default)]
pub(crate) struct RecordPlan {
    pub directives: RecordDirectives,
    pub write: Option<RecordWrite>,
    pub job: Option<JobWrite>,
    pub confirmations: Vec<Confirmation>,
    pub ping: Option<String>,
    pub order: Option<Order>,
    pub next: Option<Instant>,
}

impl RecordPlan {
    pub fn wake_at(&mut self, at: Instant) {
        self.next = self.next.into_iter().chain([at]).min();
    }
}

/// One record's part of the [`Directives`].
#[derive(Default, PartialEq)]
pub(crate) struct RecordDirectives {
    /// With the rule's UID.
    pub rules: Vec<(String, RuleDirective)>,
    pub exempted: Vec<(DeviceId, Option<String>)>,
    pub own_rules: Vec<ManagedRule>,
}

impl RecordDirectives {
    pub fn add_to(&self, all: &mut Directives) {
        for (uid, directive) in &self.rules {
            let known = all.rules.entry_ref(uid.as_str()).or_insert(*directive);
            *known = (*directive).max(*known);
        }
        for (device, policy) in &self.exempted {
            all.exempted.entry(device.clone()).or_default().push(policy.clone());
        }
        all.record_rules.get_or_insert_default().extend(self.own_rules.iter().cloned());
    }
}
