//! The leader module.
