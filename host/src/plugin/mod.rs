//! The plugin module.
