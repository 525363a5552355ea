//! The scheduler module.
