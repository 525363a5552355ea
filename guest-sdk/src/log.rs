//! The agent's log: `log::warn(format_args!("{path} is empty"))`. Lines past the plugin's rate are dropped.

use std::fmt::Display;

use crate::host::{self, Level};

/// Logs a detail, which is hidden by default.
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &format!("{message:#}"));
}

/// Logs an event.
pub fn info(message: impl Display) {
    host::log(Level::Info, &format!("{message:#}"));
}

/// Logs a problem that the plugin works around.
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &format!("{message:#}"));
}

/// Logs a failure.
pub fn error(message: impl Display) {
    host::log(Level::Error, &format!("{message:#}"));
}
