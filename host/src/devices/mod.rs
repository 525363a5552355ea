//! The devices module.
