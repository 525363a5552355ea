//! The offer module.
