//! Device policies, with the real binary on a real control plane.

mod main_job;
mod support;
