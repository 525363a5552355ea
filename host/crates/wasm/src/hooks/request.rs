//! A call to a plugin as a value, so that it can be queued, and repeated to test a new version.

use std::sync::Arc;

use lazaret_core::devices::Slice;
use lazaret_core::report::{Content, Kind, Rendering, SourcedField};

use super::discoverer::Listing;
use super::{Description, FileAccess, Judgement};
use crate::{Standing, StateKey};

pub(crate) enum Request {
    Describe,
    Configure,
    Check {
        config: String,
    },
    Judge {
        policy: StateKey,
        config: String,
        devices: Vec<(Arc<Slice>, usize)>,
        standings: Arc<[Standing]>,
        /// Where the kernel log ended when the evaluation began.
        log_end: Option<u64>,
        files: FileAccess,
    },
    Discover,
    Collect,
    Convert(Content),
    Render {
        kind: Kind,
        current: Option<String>,
        fields: Vec<SourcedField>,
    },
}

pub(crate) enum Reply {
    Description(Description),
    Configured,
    Checked(Result<(), String>),
    Judgements {
        all: Vec<Judgement>,
        /// Where the plugin stopped in the kernel log, if that was before the end.
        log_stopped_at: Option<u64>,
    },
    Listing(Listing),
    Contents(Vec<Content>),
    Rendering(Rendering),
}

impl Request {
    /// The export's name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Describe => "describe",
            Self::Configure => "configure",
            Self::Check { .. } => "check",
            Self::Judge { .. } => "judge",
            Self::Discover => "discover",
            Self::Collect => "collect",
            Self::Convert(_) => "convert",
            Self::Render { .. } => "render",
        }
    }

    /// The policy whose state the call sees.
    pub fn policy(&self) -> Option<&StateKey> {
        match self {
            Self::Judge { policy, .. } => Some(policy),
            _ => None,
        }
    }

    /// The devices that the call evaluates.
    pub fn devices(&self) -> &[(Arc<Slice>, usize)] {
        match self {
            Self::Judge { devices, .. } => devices,
            _ => &[],
        }
    }

    /// The same evaluation of only the devices at `positions`.
    pub fn narrowed(&self, positions: impl Iterator<Item = usize>) -> Self {
        let Self::Judge { policy, config, devices, standings, log_end, files } = self else {
            unreachable!("only an evaluation has devices")
        };
        let (devices, standings): (_, Vec<_>) =
            positions.map(|at| (devices[at].clone(), standings.get(at).cloned().unwrap_or_default())).unzip();
        let (policy, config, standings) = (policy.clone(), config.clone(), standings.into());
        Self::Judge { policy, config, devices, standings, log_end: *log_end, files: *files }
    }

    pub fn file_access(&self) -> FileAccess {
        match self {
            Self::Judge { files, .. } => *files,
            _ => FileAccess::Granted,
        }
    }

    /// Whether devices show the taints that rules add. A selector must not see them, or its verdicts would feed back.
    pub fn sees_rule_taints(&self) -> bool {
        matches!(self, Self::Collect | Self::Convert(_) | Self::Render { .. })
    }
}

pub(crate) fn unexpected_reply() -> ! {
    unreachable!("each kind of request has one kind of reply")
}
