//! Why a plugin did not load, or a call gave no result.

use std::fmt::Display;

use lazaret_core::text::{is_plain_line, printable, truncate};

const MAX_MESSAGE_BYTES: usize = 512;

/// How a call failed. After any but the first two, the instance is dropped and the call is retried with backoff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallErrorKind {
    /// The plugin is gone, or lacks the hook.
    Missing,
    /// The plugin returned an error of its own.
    Declined,
    /// The plugin gave no result after a file read that its grant denied.
    Denied,
    Trap,
    Timeout,
    Memory,
    /// The result is too large, or has the wrong number of verdicts.
    BadResult,
    LogFlood,
}

impl CallErrorKind {
    pub(super) const ALL: [Self; 8] = [
        Self::Missing,
        Self::Declined,
        Self::Denied,
        Self::Trap,
        Self::Timeout,
        Self::Memory,
        Self::BadResult,
        Self::LogFlood,
    ];

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Declined => "declined",
            Self::Denied => "denied",
            Self::Trap => "trap",
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::BadResult => "bad_result",
            Self::LogFlood => "log_flood",
        }
    }

    pub(super) fn needs_backoff(self) -> bool {
        !matches!(self, Self::Missing | Self::Declined)
    }
}

/// Its message is one short, printable line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub kind: CallErrorKind,
    message: String,
}

impl CallError {
    pub(super) fn new(kind: CallErrorKind, message: impl Display) -> Self {
        Self { kind, message: one_line(&message.to_string()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// Loading the same files again would fail again.
    #[error("{0}")]
    Permanent(String),
    /// The same files may work later.
    #[error("{0}")]
    Retryable(String),
}

/// Makes text from a plugin fit for a log line, a status or a terminal.
pub(super) fn one_line(text: &str) -> String {
    truncate(&printable(&truncate(text.trim(), MAX_MESSAGE_BYTES)), MAX_MESSAGE_BYTES).into_owned()
}

/// As [`one_line`], without a copy if the text is fit already.
pub(super) fn into_one_line(text: String) -> String {
    let is_fit = text.len() <= MAX_MESSAGE_BYTES && is_plain_line(&text) && text.trim().len() == text.len();
    if is_fit { text } else { one_line(&text) }
}
