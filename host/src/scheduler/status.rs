//! What is known of the scheduler.

use std::fmt;

/// Whether a scheduler is in charge, and which.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Whether pods are being scheduled.
    pub availability: Availability,
    /// Why, in one line.
    pub reason: String,
    /// The pod in charge. Managed control planes show none.
    pub pod: Option<Pod>,
    /// Set when `pod` is missing only because our own watch is not live.
    pub(super) blind: bool,
}

/// Whether pods are being scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Availability {
    /// The Lease is held and fresh or, where there is no Lease, a pod is ready.
    Available,
    /// The Lease expired or was released or, where there is no Lease, none of the pods is ready.
    Unavailable,
    /// There is neither a Lease nor a pod, or they cannot be watched. That does not mean down.
    Unknown,
}

/// A scheduler's pod.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pod {
    /// Its namespace.
    pub namespace: String,
    /// Its name, which a successor may have too.
    pub name: String,
    /// Its identity.
    pub uid: String,
    /// Its address. The stock scheduler listens on loopback only, so this need not be reachable.
    pub ip: Option<String>,
}

impl Status {
    pub(super) fn new(availability: Availability, reason: impl fmt::Display) -> Self {
        let reason = crate::text::printable(&crate::text::truncate(&reason.to_string(), 1024)).into_owned();
        Self { availability, reason, pod: None, blind: false }
    }

    pub(super) fn blind(reason: impl fmt::Display) -> Self {
        Self { blind: true, ..Self::new(Availability::Unknown, reason) }
    }

    pub(super) fn starting() -> Self {
        Self::blind("the watch is starting")
    }
}

impl Availability {
    /// The name in lower case, as metrics show it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Available => "available",
            Self::Unavailable => "unavailable",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
