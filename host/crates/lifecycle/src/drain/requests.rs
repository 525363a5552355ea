//! The requests that drain sends, and what it remembers of each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use lazaret_core::answer::{Failure, FailureKind};

use super::notice::Notice;
use super::views::{Claim, Pod, PodId};

/// How soon a failed request is sent again. `kubectl drain` waits as long.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// An Event matters less, and a namespace may refuse Events for good.
const RETRY_NOTICE_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Read(Source),
    Tell(PodId, Notice),
    /// Through the Eviction API, with the pod's UID as a precondition.
    Evict {
        pod: PodId,
        record: String,
    },
    /// With the pod's UID as a precondition, and its own grace period.
    Delete {
        pod: PodId,
        record: String,
    },
}

/// Where the pods that may use a device are found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The pod of this name, if there is one.
    Pod(PodId),
    /// The pods in the claim's namespace, on this node if one is given. The read must fail if the claim has changed.
    Group { claim: Arc<Claim>, node: Option<String> },
    /// The pods on this node that request an extended resource.
    Node(String),
}

/// The pods that a read found. Any other request that succeeds gives none.
pub type Outcome = Result<Vec<Pod>, Failure>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Read(Source),
    /// By the Event's name.
    Tell(String),
    /// An eviction or a deletion.
    Remove(PodId),
}

impl Action {
    pub(super) fn topic(&self) -> Topic {
        match self {
            Self::Read(source) => Topic::Read(source.clone()),
            Self::Tell(_, notice) => Topic::Tell(notice.name.clone()),
            Self::Evict { pod, .. } | Self::Delete { pod, .. } => Topic::Remove(pod.clone()),
        }
    }
}

/// The latest request on one topic.
#[derive(Debug, Default)]
pub(super) struct Attempt {
    in_flight_since: Option<Instant>,
    retry_at: Option<Instant>,
    /// When the last request that has ended was sent, and how it ended.
    pub last: Option<(Instant, Outcome)>,
    /// Whether the current step has asked for it. What no order needs any more is forgotten.
    is_needed: bool,
}

impl Attempt {
    pub fn is_in_flight(&self) -> bool {
        self.in_flight_since.is_some()
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.last, Some((_, Ok(_))))
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.last.as_ref()?.1.as_ref().err()
    }
}

#[derive(Debug, Default)]
pub(super) struct Attempts(HashMap<Topic, Attempt>);

impl Attempts {
    pub fn get(&mut self, topic: Topic) -> &Attempt {
        let attempt = self.0.entry(topic).or_default();
        attempt.is_needed = true;
        attempt
    }

    pub fn forget_unneeded(&mut self) {
        self.0.retain(|_, attempt| std::mem::take(&mut attempt.is_needed) || attempt.is_in_flight());
    }

    pub fn last_sent(&self, action: &Action) -> Option<Instant> {
        Some(self.0.get(&action.topic())?.last.as_ref()?.0)
    }

    pub fn in_flight(&self) -> usize {
        self.0.values().filter(|attempt| attempt.is_in_flight()).count()
    }

    /// Returns false if a request on that topic is in flight already, as when two orders concern one pod.
    pub fn begin(&mut self, action: &Action, now: Instant) -> bool {
        let attempt = self.0.entry(action.topic()).or_default();
        let is_free = !attempt.is_in_flight();
        attempt.in_flight_since.get_or_insert(now);
        is_free
    }

    pub fn finish(&mut self, action: &Action, outcome: Outcome, now: Instant) {
        let Some(attempt) = self.0.get_mut(&action.topic()) else { return };
        let Some(sent) = attempt.in_flight_since.take() else { return };
        let is_notice = matches!(action, Action::Tell(..));
        let outcome = match outcome {
            Err(failure) if failure.is_gone() || (is_notice && failure.kind == FailureKind::AlreadyExists) => {
                Ok(Vec::new())
            }
            outcome => outcome,
        };
        let pause = if is_notice { RETRY_NOTICE_AFTER } else { RETRY_AFTER };
        attempt.retry_at = outcome.as_ref().err().map(|failure| now + pause.max(failure.retry_after));
        attempt.last = Some((sent, outcome));
    }
}

/// Whether the API server would not evict the pod, as against an eviction that failed or may yet happen.
pub fn is_refusal(failure: &Failure) -> bool {
    match failure.code {
        // Without a cause, a 429 is the server's own throttling, unless a webhook sent it.
        Some(429) => !failure.causes.is_empty() || failure.retry_after.is_zero(),
        Some(403) => !failure.causes.is_empty(),
        Some(500) => failure.message.contains("more than one PodDisruptionBudget"),
        _ => false,
    }
}

/// The causes name the budget, which the message does not.
pub(super) fn describe(failure: &Failure) -> String {
    let cause = failure.causes.iter().map(|cause| cause.message.as_str()).find(|message| !message.is_empty());
    lazaret_core::text::one_line(cause.unwrap_or(&failure.message))
}
