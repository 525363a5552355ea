//! The quantity module.
