//! Offline plugin commands.
