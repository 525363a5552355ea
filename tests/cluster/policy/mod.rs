//! Device policies, with the real binary on a real control plane.

mod commands;
mod failover;
mod fleet;
mod main_job;
mod recipes;
mod schema;
mod start;
mod support;
