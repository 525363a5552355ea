//! Tests of leader.
