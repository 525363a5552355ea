//! Offline policy commands.
