//! Tests of tracker.
