//! Offline devices commands.
